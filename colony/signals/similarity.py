"""Tells whether two texts say the same thing, and finds the few that are worth comparing."""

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

_TOKEN = re.compile(r"(?:--|-(?=\d)|\.(?=\w))?\w+(?:[./-]\w+)*(?:\(|\+\+|#)?|[<>=!]=|[<>]")
_FILE = re.compile(r".*(/|\.[a-z][a-z0-9]{0,4}$)")
_NAME = re.compile(r"_|[a-z][A-Z]|\($|^--|^[A-Z]{2,}$")
_PART = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+(?:\.\d+)*|[^\W\d_]+")
_ENDING = re.compile(r"(?<=...)(?:ations?|ions?|ing|ed|es|ly|(?<![su])s|e)$")
_PHRASE = re.compile(r"\b(log|sign)(?:s|ged|ging|ed|ing)?[ -](in|out|up)\b", re.IGNORECASE)
_UN = re.compile(r"\bun(?=tested|documented|covered|handled|checked|used)", re.IGNORECASE)


class Wording(NamedTuple):
    sequence: tuple[str, ...]
    """Every word, in order."""
    words: frozenset[str]
    """Those that carry meaning."""
    numbers: frozenset[str]
    files: frozenset[str]
    names: frozenset[frozenset[str]]
    """The words of each identifier."""
    negated: bool


def _stem(word: str) -> str:
    word = _ENDING.sub("", re.sub(r"(?<=..)i(?:es|ed)$", "y", word))
    return re.sub(r"(?<=..)(.)\1$|(?<=...)at$", r"\1", word)


@cache
def _synonyms() -> dict[str, str]:
    lines = [line.split() for line in vocabulary.SYNONYMS.splitlines()]
    numbers = {_stem(word): str(n) for n, word in enumerate(vocabulary.NUMBERS.split())}
    return {_stem(word): _stem(line[0]) for line in lines for word in line} | numbers


@lru_cache(maxsize=50_000)
def root(word: str) -> str:
    """What a word has in common with its inflections and synonyms."""
    stem = _stem(word.lower()) if word.isalpha() else word.lower()
    return _synonyms().get(stem, stem)


@cache
def roots(words: str) -> frozenset[str]:
    return frozenset(map(root, words.split()))


@lru_cache(maxsize=4096)
def wording(text: str) -> Wording:
    text = re.sub(r"n['\u2019]t\b", " not", _PHRASE.sub(r"\1\2", text))
    text = re.sub(r"['\u2019]s\b|(?<=\d),(?=\d{3})", "", text)
    text = _UN.sub("not ", text)
    sequence: list[str] = []
    numbers, files, names = set[str](), set[str](), set[frozenset[str]]()
    for token in _TOKEN.findall(text):
        symbolic = token[-1] in "+#<>="
        parts = [token.lower()] if symbolic else [root(part) for part in _PART.findall(token)]
        numbers.update("-" * (token[0] == "-") + part for part in parts if part[0].isdigit())
        if _FILE.match(token):
            files.add(token.lower())
            parts = parts[:-1] if "." in token[1:] else parts
        elif _NAME.search(token):
            names.add(frozenset(parts))
        sequence += parts
    negations = roots(vocabulary.NEGATIONS)
    words = frozenset(sequence) - roots(vocabulary.FILLER) - negations
    negated = not negations.isdisjoint(sequence)
    return Wording(
        tuple(sequence), words, frozenset(numbers), frozenset(files), frozenset(names), negated
    )


MARGIN = 1.5
"""By how many the words that two remarks share must outnumber those that they do not."""
ALIKE = 2
"""How many telling words two remarks share if they may be the same."""
SAME_FRAME = 0.6
"""From this likeness, word for word, one text reads as the other with something swapped."""

_ONTO = ("to", "for", "in", "of", "on")
_DIRECTIONS = ("to", "into", "from", "before", "after", "than", "over", "instead", "with", "not")


def same(
    one: str, paths: Sequence[str], other: str, other_paths: Sequence[str], *, titles: bool = False
) -> bool:
    """Each text comes with the paths that it is about, if it has any."""
    if paths and other_paths and not any(overlap(x, y) for x in paths for y in other_paths):
        return False
    if one.casefold().split() == other.casefold().split():
        return True
    a, b = wording(one), wording(other)
    if not (a.words and b.words) or _name_different_things(a, b):
        return False
    if a.sequence == b.sequence:
        return True
    place = wording(" ".join([*paths[:3], *other_paths[:3]])).words
    return not (_opposed(a, b) or _reversed(a, b)) and _agree(a, b, place, titles)


def alike(one: str, other: str, path: str) -> bool:
    """Whether two remarks on one path may be the same, which is far less than `same` asks."""
    a, b = wording(one), wording(other)
    only_a, only_b = _unmatched(a.words - b.words, b.words - a.words)
    if _name_different_things(a, b) or _opposed(a, b) or _swapped(a, b, only_a, only_b):
        return False
    weak = roots(vocabulary.GENERIC) | wording(path).words
    return _weight(a, b, a.words.difference(only_a, _ONTO), weak) >= ALIKE


def _weight(a: Wording, b: Wording, shared: frozenset[str], weak: frozenset[str]) -> float:
    # An identifier is one thing to agree on, however many words it has.
    named = [name for name in a.names | b.names if name & shared]
    loose = shared.difference(*named)
    return len(named) + len(loose - weak) + len(loose & weak) / 2


def _agree(a: Wording, b: Wording, place: frozenset[str], titles: bool) -> bool:
    only_a, only_b = _unmatched(a.words - b.words, b.words - a.words)
    if (only_a | only_b) - roots(vocabulary.TROUBLE) and _swapped(a, b, only_a, only_b):
        return False
    weak = roots(vocabulary.GENERIC) | place
    weight = _weight(a, b, a.words - only_a, weak)
    extra = (only_a | only_b) - weak
    contrary = a.negated != b.negated and root("fail") not in (only_b if a.negated else only_a)
    if not extra:
        return weight >= 1 and not contrary
    if not titles:
        return weight >= MARGIN + len(extra) + contrary
    # Every word of a title sets the scope of the work, where a remark has room for asides.
    narrows = any(text.sequence[0] in extra or _adds_to(text, extra) for text in (a, b))
    return weight >= 2 and len(extra) == 1 and not (narrows or contrary)


def _adds_to(text: Wording, extra: frozenset[str]) -> bool:
    """As "Add charts to the dashboard" does to "Add a dashboard"."""
    return any(word in extra and after in _ONTO for word, after in pairwise(text.sequence))


def _unmatched(a: frozenset[str], b: frozenset[str]) -> tuple[frozenset[str], frozenset[str]]:
    """Leaves out pairs of long words that differ by a slip or a spelling."""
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


def _name_different_things(a: Wording, b: Wording) -> bool:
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


@cache
def _rivals() -> dict[str, set[str]]:
    rivals: dict[str, set[str]] = {}
    for line in vocabulary.RIVALS.splitlines():
        sides = [roots(side) for side in line.split("|" if "|" in line else None)]
        for side in sides:
            for word in side:
                rivals.setdefault(word, set()).update(*(s for s in sides if s != side))
    return rivals


def _opposed(a: Wording, b: Wording) -> bool:
    only_a, only_b = set(a.sequence) - set(b.sequence), set(b.sequence) - set(a.sequence)
    if (only_a | only_b) & roots(vocabulary.PURPOSES):
        return True
    return any(not _rivals().get(word, set()).isdisjoint(only_b) for word in only_a) or any(
        prefix + word in others
        for words, others in ((only_a & a.words, only_b), (only_b & b.words, only_a))
        for word in words
        for prefix in ("un", "de", "dis", "in", "non")
    )


def _reversed(a: Wording, b: Wording) -> bool:
    """As "CSV to JSON" and "JSON to CSV": two words change places."""
    for pivot in map(root, _DIRECTIONS):
        if pivot in a.sequence and pivot in b.sequence:
            (left_a, right_a), (left_b, right_b) = _sides(a, pivot), _sides(b, pivot)
            if (set(right_a[:2]) - set(right_b)) & set(left_b) and (
                set(right_b[:2]) - set(right_a)
            ) & set(left_a):
                return True
    return False


def _sides(text: Wording, pivot: str) -> tuple[list[str], list[str]]:
    at = text.sequence.index(pivot)
    left, right = text.sequence[:at], text.sequence[at + 1 :]
    return [w for w in left if w in text.words], [w for w in right if w in text.words]


def _swapped(a: Wording, b: Wording, only_a: frozenset[str], only_b: frozenset[str]) -> bool:
    """Whether one text is much the other, with something else in the place of a word."""
    from rapidfuzz.distance import Levenshtein

    differs = bool(only_a and only_b) or a.negated != b.negated
    return differs and Levenshtein.normalized_similarity(a.sequence, b.sequence) >= SAME_FRAME


CANDIDATES = 20
POSTINGS = 300
"""Of the items that have a word, only the newest so many are looked at."""
LINKS = 5
_WORD = re.compile(r"[^\W_]+")


def _terms(text: str, paths: Sequence[str]) -> set[str]:
    words = set(map(root, _WORD.findall(text))) - roots(vocabulary.FILLER)
    return {*words, *(f"/{tidy(path)}" for path in paths if path), f"={text.casefold()}"}


class _Words(Index[T]):
    def __init__(self) -> None:
        self._places: dict[str, list[int]] = defaultdict(list)

    def _note(self, place: int, terms: Iterable[str]) -> None:
        for term in terms:
            self._places[term].append(place)

    def nearest(self, text: str, paths: Sequence[str]) -> list[T]:
        """Those that share most with it; a rare word counts for more."""
        scores: dict[int, float] = defaultdict(float)
        for term in sorted(_terms(text, paths)):
            if places := self._places.get(term):
                worth = len(places) ** -0.25
                for place in places[-POSTINGS:]:
                    scores[place] += worth
        return [self._items[place] for place, _ in Counter(scores).most_common(CANDIDATES)]


class _SignalWords(_Words[Signal]):
    def add(self, place: int, item: Signal) -> None:
        self._note(place, _terms(item.text, [item.path]))


class _FadedWords(_SignalWords):
    """An index is kept under the name of its class."""


class _TaskWords(_Words[Task]):
    def add(self, place: int, item: Task) -> None:
        self._note(place, _terms(item.title, item.paths))


def signals_like(plan: Plan, text: str, paths: Sequence[str]) -> list[Signal]:
    nearest = _SignalWords.of(plan, plan.signals).nearest(text, paths)
    return [signal for signal in nearest if not faded(plan, signal)]


def faded_like(plan: Plan, text: str, paths: Sequence[str]) -> list[Signal]:
    return _FadedWords.of(plan, plan.faded).nearest(text, paths)


def tasks_like(plan: Plan, text: str, paths: Sequence[str]) -> list[Task]:
    return _TaskWords.of(plan, plan.tasks).nearest(text, paths)


def related(one: str, paths: Sequence[str], other: str, other_paths: Sequence[str]) -> bool:
    """They name the same path, or share half of their words."""
    if not set(map(tidy, paths)).isdisjoint(map(tidy, other_paths)):
        return True
    a, b = (wording(text).words - roots(vocabulary.GENERIC) for text in (one, other))
    return len(a & b) >= max(2, (len(a) + len(b)) / 4)
