"""Finds the few signals or tasks that are worth comparing with a text, however many there are."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from colony.plan import vocabulary
from colony.plan.areas import tidy
from colony.plan.index import Index, T
from colony.plan.models import Plan, Signal, Task
from colony.plan.signals import faded
from colony.plan.wording import root, roots, wording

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
