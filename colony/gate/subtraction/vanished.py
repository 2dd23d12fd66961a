"""Finds tests that a report no longer runs, and tells them from tests under a new id. Pure."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable

from colony.gate.subtraction.case import Case
from colony.gate.subtraction.sources import Sources
from colony.plan.models import Hold
from colony.sensors.reading import Reading

# Parameters, a repeated name's number, and the line in the name of a Rust doctest.
_VARIANT = re.compile(r"(?<=\w)\[.*\]$| \(line \d+\)| ?#\d+$", re.DOTALL)
_SEPARATOR = re.compile(r"::| > | › |[./#]")  # noqa: RUF001


def family(test: str) -> str:
    return _VARIANT.sub("", test)


def _leaf(test: str) -> str:
    return _SEPARATOR.split(family(test))[-1]


class Names:
    """Finds the source of a test from its id, which ends in its name or holds it as a part."""

    def __init__(self, cases: Iterable[Case]) -> None:
        self._cases: dict[str, list[Case]] = defaultdict(list)
        for case in cases:
            if case.is_test:
                self._cases[case.name].append(case)

    def find(self, test: str, file: str | None) -> Case | None:
        name = family(test)
        starts = [0, *(match.end() for match in re.finditer(r"::|[ ./#]", name))]
        for part in [name[start:] for start in starts] + _SEPARATOR.split(name)[::-1]:
            found = self._cases.get(part, [])
            here = [case for case in found if case.path == file] if file else found
            if here:
                return max(here, key=lambda case: (case.scope in name, len(case.scope)))
        return None


def missing(before: Reading, after: Reading) -> list[str]:
    """Tests that ran and no longer do, under that id."""
    now = after.tests
    return [
        test
        for test, was in before.tests.items()
        if was != "skipped" and now.get(test, "skipped") == "skipped"
    ]


def new_ids(
    before: Reading, after: Reading, sources: Sources, changed: Collection[str]
) -> dict[str, str]:
    """The new id of each test that was moved or renamed, or whose parameters read differently."""
    gone = [test for test in before.tests if test not in after.tests]
    if not gone:
        return {}
    fresh = [
        t for t, result in after.tests.items() if t not in before.tests and result != "skipped"
    ]
    olds, news = Names(sources.old), Names(sources.new)
    files = {case.path for case in sources.successors if case.is_test}

    def old_keys(test: str) -> list[object]:
        file = before.files.get(test)
        if case := olds.find(test, file):
            return [family(test), sources.successors.get(case)]
        # With no source to go by: the same name elsewhere, or a title that its file computes.
        moved = file is None or file in changed
        return [family(test), moved and ("name", _leaf(test)), file in files and ("file", file)]

    waiting: dict[object, list[str]] = defaultdict(list)
    for test in reversed(fresh):
        file = after.files.get(test)
        case = news.find(test, file)
        for key in [family(test), *([case] if case else [("name", _leaf(test)), ("file", file)])]:
            waiting[key].append(test)
    found: dict[str, str] = {}
    taken = set()
    for test in sorted(gone, key=lambda test: before.tests[test] == "skipped"):
        for key in filter(None, old_keys(test)):
            while waiting[key] and test not in found:
                if (new := waiting[key].pop()) not in taken:
                    found[test] = new
                    taken.add(new)
    return found


def losses(
    before: Reading, after: Reading, renamed: Collection[str], owed: Collection[str]
) -> list[Hold]:
    holds = []
    lost = [test for test in missing(before, after) if test not in renamed]
    gained = (
        Counter(after.files.get(t) for t in after.tests if t not in before.tests) if lost else {}
    )
    for test in lost:
        was, file = before.tests[test], before.files.get(test)
        if test in after.tests:
            detail = f"It {was} and is now skipped: {after.failures.get(test, 'no reason given')}"
            holds.append(Hold(kind="test-skipped", subject=test, detail=detail))
        # A file that could not be loaded is reported as one failing test, until it is mended.
        elif was == "passed" or test in owed or not gained.get(file):
            holds.append(
                Hold(kind="test-gone", subject=test, detail=f"It {was} and no longer runs.")
            )
    return holds
