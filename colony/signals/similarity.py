"""Tells whether two texts say the same thing, and finds the few that are worth comparing.

`wording` reduces a text to words. `same`, `alike` and `related` compare two texts, from strict to
loose. `signals_like`, `faded_like` and `tasks_like` search the plan for candidates.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from itertools import pairwise
from typing import NamedTuple

from colony.plan.areas import overlap, tidy
from colony.plan.index import Index, T
from colony.plan.models import Plan, Signal, Task
from colony.signals import vocabulary
from colony.signals.signals import faded

MARGIN = 1.5
"""Two signals are the same if their shared words outnumber the differing ones by this much."""
ALIKE = 2
"""How many meaningful words two signals must share to be possibly the same."""
SWAP_LIKENESS = 0.6
"""At this word-for-word similarity or above, one text is the other with something swapped."""
CANDIDATES = 20
"""How many of the nearest items a search returns."""
POSTINGS = 300
"""Of the items that have a word, only the newest so many are looked at."""
LINKS = 5
"""The most tasks and signals that one signal is linked to."""

_TOKEN = re.compile(r"(?:--|-(?=\d)|\.(?=\w))?\w+(?:[./-]\w+)*(?:\(|\+\+|#)?|[<>=!]=|[<>]")
_FILE = re.compile(r".*(/|\.[a-z][a-z0-9]{0,4}$)")
_NAME = re.compile(r"_|[a-z][A-Z]|\($|^--|^[A-Z]{2,}$")
_PART = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+(?:\.\d+)*|[^\W\d_]+")
_ENDING = re.compile(r"(?<=...)(?:ations?|ions?|ing|ed|es|ly|(?<![su])s|e)$")
_PHRASE = re.compile(r"\b(log|sign)(?:s|ged|ging|ed|ing)?[ -](in|out|up)\b", re.IGNORECASE)
_UN = re.compile(r"\bun(?=tested|documented|covered|handled|checked|used)", re.IGNORECASE)
_TERM = re.compile(r"[^\W_]+")
_ONTO = ("to", "for", "in", "of", "on")
_DIRECTIONS = ("to", "into", "from", "before", "after", "than", "over", "instead", "with", "not")


class Wording(NamedTuple):
    """A text reduced to what comparisons look at, with each word replaced by its root."""

    sequence: tuple[str, ...]
    """Every word, in order."""
    words: frozenset[str]
    """The words that carry meaning."""
    numbers: frozenset[str]
    files: frozenset[str]
    names: frozenset[frozenset[str]]
    """The words of each identifier."""
    negated: bool


@lru_cache(maxsize=4096)
def wording(text: str) -> Wording:
    """Splits a text into its words, numbers, file names and identifiers."""
    text = re.sub(r"n['\u2019]t\b", " not", _PHRASE.sub(r"\1\2", text))
    text = re.sub(r"['\u2019]s\b|(?<=\d),(?=\d{3})", "", text)
    text = _UN.sub("not ", text)
    sequence: list[str] = []
    numbers, files, names = set[str](), set[str](), set[frozenset[str]]()
    for token in _TOKEN.findall(text):
        symbolic = token[-1] in "+#<>="
        parts = [token.lower()] if symbolic else [_root(part) for part in _PART.findall(token)]
        sign = "-" if token[0] == "-" else ""
        numbers.update(sign + part for part in parts if part[0].isdigit())
        if _FILE.match(token):
            files.add(token.lower())
            parts = parts[:-1] if "." in token[1:] else parts
        elif _NAME.search(token):
            names.add(frozenset(parts))
        sequence += parts
    negations = _roots(vocabulary.NEGATIONS)
    words = frozenset(sequence) - _roots(vocabulary.FILLER) - negations
    negated = not negations.isdisjoint(sequence)
    return Wording(
        tuple(sequence), words, frozenset(numbers), frozenset(files), frozenset(names), negated
    )


@lru_cache(maxsize=50_000)
def _root(word: str) -> str:
    """Returns the form that a word shares with its inflections and synonyms."""
    stem = _stem(word.lower()) if word.isalpha() else word.lower()
    return _synonyms().get(stem, stem)


@cache
def _roots(words: str) -> frozenset[str]:
    return frozenset(map(_root, words.split()))


def _stem(word: str) -> str:
    word = _ENDING.sub("", re.sub(r"(?<=..)i(?:es|ed)$", "y", word))
    return re.sub(r"(?<=..)(.)\1$|(?<=...)at$", r"\1", word)


@cache
def _synonyms() -> dict[str, str]:
    lines = [line.split() for line in vocabulary.SYNONYMS.splitlines()]
    numbers = {_stem(word): str(n) for n, word in enumerate(vocabulary.NUMBERS.split())}
    return {_stem(word): _stem(line[0]) for line in lines for word in line} | numbers


def same(
    one: str, paths: Sequence[str], other: str, other_paths: Sequence[str], *, titles: bool = False
) -> bool:
    """Returns whether two texts say the same thing, surely enough to merge them.

    Each text comes with the paths that it is about, if it has any. `titles` applies the stricter
    rule for the titles of tasks.
    """
    if paths and other_paths and not any(overlap(x, y) for x in paths for y in other_paths):
        return False
    if one.casefold().split() == other.casefold().split():
        return True
    a, b = wording(one), wording(other)
    if not (a.words and b.words) or _name_different_things(a, b):
        return False
    if a.sequence == b.sequence:
        return True
    path_words = wording(" ".join([*paths[:3], *other_paths[:3]])).words
    return not (_opposed(a, b) or _reversed(a, b)) and _share_enough(a, b, path_words, titles)


def alike(one: str, other: str, path: str) -> bool:
    """Returns whether two texts about one path may be the same. It asks far less than `same`."""
    a, b = wording(one), wording(other)
    only_a, only_b = _unmatched(a.words - b.words, b.words - a.words)
    if _name_different_things(a, b) or _opposed(a, b) or _swapped(a, b, only_a, only_b):
        return False
    weak = _roots(vocabulary.GENERIC) | wording(path).words
    return _shared_weight(a, b, a.words.difference(only_a, _ONTO), weak) >= ALIKE


def related(one: str, paths: Sequence[str], other: str, other_paths: Sequence[str]) -> bool:
    """Returns whether two texts name the same path, or share half of their words."""
    if not set(map(tidy, paths)).isdisjoint(map(tidy, other_paths)):
        return True
    a, b = (wording(text).words - _roots(vocabulary.GENERIC) for text in (one, other))
    return len(a & b) >= max(2, (len(a) + len(b)) / 4)


def _name_different_things(a: Wording, b: Wording) -> bool:
    """Returns whether each text has a number, file or identifier that the other lacks."""

    def has_own_file(one: Wording, other: Wording) -> bool:
        return any(
            not any(f"/{x}".endswith(f"/{y}") or f"/{y}".endswith(f"/{x}") for y in other.files)
            for x in one.files
        )

    def has_own_name(one: Wording, other: Wording) -> bool:
        return any(not name.issubset(other.sequence) for name in one.names)

    return (
        bool(a.numbers - b.numbers and b.numbers - a.numbers)
        or (has_own_file(a, b) and has_own_file(b, a))
        or (has_own_name(a, b) and has_own_name(b, a))
    )


def _opposed(a: Wording, b: Wording) -> bool:
    """Returns whether the texts use opposite words, or only one is about testing, speed or such."""
    only_a, only_b = set(a.sequence) - set(b.sequence), set(b.sequence) - set(a.sequence)
    if (only_a | only_b) & _roots(vocabulary.PURPOSES):
        return True
    return any(not _opposites().get(word, set()).isdisjoint(only_b) for word in only_a) or any(
        prefix + word in others
        for words, others in ((only_a & a.words, only_b), (only_b & b.words, only_a))
        for word in words
        for prefix in ("un", "de", "dis", "in", "non")
    )


@cache
def _opposites() -> dict[str, set[str]]:
    opposites: dict[str, set[str]] = {}
    for line in vocabulary.OPPOSITES.splitlines():
        sides = [_roots(side) for side in line.split("|" if "|" in line else None)]
        for side in sides:
            for word in side:
                opposites.setdefault(word, set()).update(*(s for s in sides if s != side))
    return opposites


def _reversed(a: Wording, b: Wording) -> bool:
    """Returns whether two words change places, as in "CSV to JSON" and "JSON to CSV"."""
    for pivot in map(_root, _DIRECTIONS):
        if pivot in a.sequence and pivot in b.sequence:
            (left_a, right_a), (left_b, right_b) = _words_around(a, pivot), _words_around(b, pivot)
            moved_left = (set(right_a[:2]) - set(right_b)) & set(left_b)
            moved_right = (set(right_b[:2]) - set(right_a)) & set(left_a)
            if moved_left and moved_right:
                return True
    return False


def _words_around(text: Wording, pivot: str) -> tuple[list[str], list[str]]:
    at = text.sequence.index(pivot)
    left, right = text.sequence[:at], text.sequence[at + 1 :]
    return [w for w in left if w in text.words], [w for w in right if w in text.words]


def _share_enough(a: Wording, b: Wording, path_words: frozenset[str], titles: bool) -> bool:
    """Returns whether the words that the texts share outweigh those that they do not."""
    only_a, only_b = _unmatched(a.words - b.words, b.words - a.words)
    if (only_a | only_b) - _roots(vocabulary.TROUBLE) and _swapped(a, b, only_a, only_b):
        return False
    weak = _roots(vocabulary.GENERIC) | path_words
    weight = _shared_weight(a, b, a.words - only_a, weak)
    extra = (only_a | only_b) - weak
    contrary = a.negated != b.negated and _root("fail") not in (only_b if a.negated else only_a)
    if not extra:
        return weight >= 1 and not contrary
    if not titles:
        differences = len(extra) + 1 if contrary else len(extra)
        return weight >= MARGIN + differences
    # Every word of a title sets the scope of the work, where a signal has room for asides.
    narrows = any(text.sequence[0] in extra or _adds_to(text, extra) for text in (a, b))
    return weight >= 2 and len(extra) == 1 and not (narrows or contrary)


def _unmatched(a: frozenset[str], b: frozenset[str]) -> tuple[frozenset[str], frozenset[str]]:
    """Returns both sets without the pairs of words that differ by a typo, a spelling or "re"."""
    from rapidfuzz.distance import OSA

    pairs = [
        (x, y)
        for x in a
        for y in b
        if x == f"re{y}"
        or y == f"re{x}"
        or (min(len(x), len(y)) > 4 and x[:4] == y[:4] and x.isalpha() and OSA.distance(x, y) < 2)
    ]
    return a - {x for x, _ in pairs}, b - {y for _, y in pairs}


def _swapped(a: Wording, b: Wording, only_a: frozenset[str], only_b: frozenset[str]) -> bool:
    """Returns whether two texts are nearly equal, but one swaps a word or adds a negation."""
    from rapidfuzz.distance import Levenshtein

    differs = bool(only_a and only_b) or a.negated != b.negated
    return differs and Levenshtein.normalized_similarity(a.sequence, b.sequence) >= SWAP_LIKENESS


def _shared_weight(a: Wording, b: Wording, shared: frozenset[str], weak: frozenset[str]) -> float:
    """Counts the shared words, a weak one as a half."""
    # An identifier is one thing to agree on, however many words it has.
    named = [name for name in a.names | b.names if name & shared]
    loose = shared.difference(*named)
    return len(named) + len(loose - weak) + len(loose & weak) / 2


def _adds_to(text: Wording, extra: frozenset[str]) -> bool:
    """Returns whether an extra word is added to something, as in "Add charts to the dashboard"."""
    return any(word in extra and after in _ONTO for word, after in pairwise(text.sequence))


def signals_like(plan: Plan, text: str, paths: Sequence[str]) -> list[Signal]:
    """Returns the live signals that share most words and paths with the text, nearest first."""
    nearest = _SignalIndex.of(plan, plan.signals).nearest(text, paths)
    return [signal for signal in nearest if not faded(plan, signal)]


def faded_like(plan: Plan, text: str, paths: Sequence[str]) -> list[Signal]:
    """Returns the remembered faded signals that are nearest to the text, nearest first."""
    return _FadedIndex.of(plan, plan.faded).nearest(text, paths)


def tasks_like(plan: Plan, text: str, paths: Sequence[str]) -> list[Task]:
    """Returns the tasks whose titles and paths are nearest to the text, nearest first."""
    return _TaskIndex.of(plan, plan.tasks).nearest(text, paths)


class _WordIndex(Index[T]):
    """An index from each word and path to the items that have it."""

    def __init__(self) -> None:
        self._positions: dict[str, list[int]] = defaultdict(list)

    def _add_terms(self, position: int, terms: Iterable[str]) -> None:
        for term in terms:
            self._positions[term].append(position)

    def nearest(self, text: str, paths: Sequence[str]) -> list[T]:
        """Returns the items that share most with the text. A rare word counts for more."""
        scores: dict[int, float] = defaultdict(float)
        for term in sorted(_terms(text, paths)):
            if positions := self._positions.get(term):
                worth = len(positions) ** -0.25
                for position in positions[-POSTINGS:]:
                    scores[position] += worth
        best = Counter(scores).most_common(CANDIDATES)
        return [self._items[position] for position, _ in best]


class _SignalIndex(_WordIndex[Signal]):
    def add(self, position: int, item: Signal) -> None:
        self._add_terms(position, _terms(item.text, [item.path]))


class _FadedIndex(_SignalIndex):
    """The index of `plan.faded`. It needs a class of its own, as an index is cached by class."""


class _TaskIndex(_WordIndex[Task]):
    def add(self, position: int, item: Task) -> None:
        self._add_terms(position, _terms(item.title, item.paths))


def _terms(text: str, paths: Sequence[str]) -> set[str]:
    words = set(map(_root, _TERM.findall(text))) - _roots(vocabulary.FILLER)
    return {*words, *(f"/{tidy(path)}" for path in paths if path), f"={text.casefold()}"}
