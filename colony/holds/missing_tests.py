"""Finds tests that a report no longer runs, and tells them from tests that have a new id."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from colony.git.diff import Diff
from colony.holds.cases import Case
from colony.holds.hold import FoundHold, HoldKind
from colony.holds.weakened_tests import Sources
from colony.sensors.baseline import file_id
from colony.sensors.reading import Reading


@dataclass
class Moves:
    """Tells which files a diff has moved, whole or line by line."""

    diff: Diff

    @cached_property
    def whole(self) -> dict[str, str]:
        """The earlier path of each file that was renamed and lost no line."""
        return {f.path: f.old_path for f in self.diff.files if f.old_path and not f.removed}

    @cached_property
    def origins(self) -> dict[str, str]:
        """Maps each file to the one that lost most of the lines that it gained."""
        lost_by: dict[str, str] = {}
        gained: dict[str, set[str]] = {}
        for file in self.diff.files:
            old, new = map(distinct_lines, self.diff.texts(file))
            lost_by |= dict.fromkeys(old - new, file.old_path or file.path)
            gained[file.path] = new - old
        found = {}
        for path, lines in gained.items():
            sources = Counter(lost_by[line] for line in sorted(lines) if line in lost_by)
            if sources.total() > len(lines) / 2:
                found[path] = sources.most_common(1)[0][0]
        return found | {file.path: file.old_path for file in self.diff.files if file.old_path}


def distinct_lines(text: str) -> set[str]:
    """Returns a text's lines, without those that any file has, such as a closing brace."""
    return {line for line in map(str.strip, text.splitlines()) if len(line) > 4}


# The line in the name of a Rust doctest, and the number that Colony or Go gives a repeated name.
_NUMBERING = re.compile(r" \((line|repeat) \d+\)|(?<! )#\d\d+$")
_SEPARATOR = re.compile(r"::| > | › |[./#]")  # noqa: RUF001

Key = Callable[[str], Hashable]


def family(test: str) -> str:
    """Returns a test's id without its parameters."""
    if test[-1:].isdigit() or " (" in test:
        test = _NUMBERING.sub("", test)
    start = test.find("[", test.find("::") + 1)
    return test[:start] if test.endswith("]") and start > 0 and test[start - 1] != ":" else test


def _leaf(test: str, file: str) -> str | None:
    """Returns a test's own name. None if it is a whole file, and has no name but the file's."""
    name = family(test)
    if file and f"/{file}".endswith("/" + name.rpartition("::")[2].removeprefix("./")):
        return None
    return next(filter(None, reversed(_SEPARATOR.split(name))), name)


class CaseIndex:
    """Finds the source of a test from its id, which ends in its name or holds it as a part."""

    def __init__(self, cases: Iterable[Case]) -> None:
        # By file, and under None for any file: each name's first test in each scope.
        self._cases: dict[str | None, dict[str, dict[str, Case]]] = defaultdict(dict)
        for case in cases:
            for file in (case.path, None) if case.is_test else ():
                self._cases[file].setdefault(case.name, {}).setdefault(case.scope, case)

    def find(self, test: str, file: str | None) -> Case | None:
        if not (named := self._cases.get(file or None)):
            return None
        name = family(test)
        starts = [0, *(match.end() for match in re.finditer(r"::|[ ./#]", name))]
        parts = [test.rpartition("::")[2], *(name[start:] for start in starts)]
        for part in parts + _SEPARATOR.split(name)[::-1]:
            if scopes := named.get(part):
                return scopes[max(scopes, key=lambda scope: (scope in name, len(scope)))]
        return None


def missing(before: Reading, after: Reading) -> list[str]:
    """Returns the tests that ran before and no longer do under that id."""
    now = after.tests
    return [
        test
        for test, was in before.tests.items()
        if was != "skipped" and now.get(test, "skipped") == "skipped"
    ]


def new_ids(before: Reading, after: Reading, sources: Sources, moves: Moves) -> dict[str, str]:
    """Maps each test that was moved or renamed, or whose parameters changed, to its new id."""
    gone = [test for test in before.tests if test not in after.tests]
    gone.sort(key=lambda test: before.tests[test] == "skipped")
    fresh = [t for t, now in after.tests.items() if now != "skipped" and t not in before.tests]
    olds, news = CaseIndex(sources.old), CaseIndex(sources.new)
    moved = {old.path: new.path for old, new in sources.successors.items() if old.is_test}

    def by_source(test: str) -> Case | None:
        case = olds.find(test, before.files.get(test))
        return sources.successors.get(case) if case else None

    def by_name(test: str) -> Hashable:
        """Keys a test with no readable source by file and name: a name alone is not enough."""
        file = before.files.get(test, "")
        return (
            (file, _leaf(test, file))
            if file in moves.diff.path_set and not olds.find(test, file)
            else None
        )

    def name_here(test: str) -> Hashable:
        file = after.files.get(test, "")
        return (file, leaf) if (leaf := _leaf(test, file)) else None

    def name_at_origin(test: str) -> Hashable:
        file = after.files.get(test, "")
        leaf = _leaf(test, file)
        return (moves.origins if leaf else moves.whole).get(file), leaf

    def by_file(test: str) -> str | None:
        """Keys a test whose title is computed, as with `test.each`, by its file."""
        file = before.files.get(test, "")
        return None if olds.find(test, file) else moved.get(file)

    def title(test: str, file: str | None, origin: str | None) -> Hashable:
        """Keys a test by all of its id that follows its file, whatever characters that has."""
        name = test.partition("::")[2]
        return (origin, name) if name and file and origin and _leaf(test, file) else None

    def title_before(test: str) -> Hashable:
        return title(test, before.files.get(test), before.files.get(test))

    def title_at_origin(test: str) -> Hashable:
        file = after.files.get(test, "")
        return title(test, file, moves.origins.get(file))

    def source(test: str) -> Case | None:
        return news.find(test, after.files.get(test))

    found = _match(gone, fresh, family, family)
    for old_key, new_key in [
        (by_source, source),
        (title_before, title_at_origin),
        (by_name, name_here),
        (by_name, name_at_origin),
        (by_file, lambda test: None if source(test) else after.files.get(test)),
    ]:
        taken = set(found.values())
        gone, fresh = [t for t in gone if t not in found], [t for t in fresh if t not in taken]
        found |= _match(gone, fresh, old_key, new_key)
    return found


def _match(gone: Sequence[str], fresh: Sequence[str], old_key: Key, new_key: Key) -> dict[str, str]:
    """Pairs old ids with new ones of equal key, one for one, so lost parameters stay unpaired."""
    waiting = defaultdict(list)
    for test in reversed(fresh if gone else ()):
        waiting[new_key(test)].append(test)
    waiting.pop(None, None)
    return {test: same.pop() for test in gone if waiting and (same := waiting.get(old_key(test)))}


def gone_or_skipped(
    before: Reading, after: Reading, renamed: Collection[str], broken: Collection[str]
) -> list[FoundHold]:
    """Holds each test that a report no longer runs, unless it was `renamed`."""
    holds = []
    lost = [test for test in missing(before, after) if test not in renamed]
    fresh = [test for test in after.tests if test not in before.tests] if lost else []
    gained, loaded = set(map(after.files.get, fresh)), set(map(file_id, fresh))
    for test in lost:
        was, file = before.tests[test], before.files.get(test)
        if test in after.tests:
            detail = f"It {was} and is now skipped: {after.failures.get(test, 'no reason given')}"
            holds.append(FoundHold(HoldKind.TEST_SKIPPED, test, detail))
        # A file that could not be loaded is reported as one failing test, until it is mended.
        elif was == "passed" or (test not in loaded and (test in broken or file not in gained)):
            holds.append(FoundHold(HoldKind.TEST_GONE, test, f"It {was} and no longer runs."))
    return holds
