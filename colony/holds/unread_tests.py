"""Finds losses in test files whose tests Colony cannot tell apart, in whatever language."""

import re
from collections import Counter
from collections.abc import Container, Iterator

from colony.git.changes import FileChange
from colony.git.diff import Diff
from colony.holds.hold import LISTED, FoundHold, HoldKind, few_lines
from colony.holds.inputs import SensorInput
from colony.holds.missing_tests import distinct_lines
from colony.holds.old_tests import has_exit_code_suite
from colony.holds.parsing import may_hold_tests
from colony.sensors.testfiles import is_runnable_test, may_be_test

_ASSERTION = re.compile(
    r"(?i)assert|\b(?:expect(?!ed)|should|refute|must|wont_|check|verify|require_?(?:eq|that)|ok\b)"
    r"|\bREQUIRE\(|@test"
)
_COMMENT = re.compile(r"\s*(?:#|//|--|/?\*|;)")


def assertion_lines(text: str) -> int:
    """Counts the lines, comments aside, that have a word with which most languages assert."""
    return sum(bool(_ASSERTION.search(row)) for row in text.split("\n") if not _COMMENT.match(row))


def unread_losses(given: SensorInput, held: Container[str | None]) -> list[FoundHold]:
    """Holds the test files that are removed or lose assertions, other than those already `held`."""
    diff = given.diff
    shown = {file for old in given.before.values() for file in old.reading.files.values()}
    read = {case.path for case in given.sources.old if case.is_test}
    deleted = deleted_test_files(diff, shown | read)
    holds = [
        FoundHold(HoldKind.TEST_GONE, file.path, f"It was:\n{diff.texts(file)[0][:600]}")
        for file in deleted
    ]
    holds += [
        FoundHold(HoldKind.TEST_GONE, path, f"As {file.path} it is not named like a test.")
        for file in (diff.files if has_exit_code_suite(given) else ())
        if (path := file.old_path) and path not in shown
        if is_runnable_test(path) and not is_runnable_test(file.path)
    ]
    gone = {hold.subject for hold in holds}
    return holds + [
        h for h in lost_assertions(diff) if h.subject not in gone and h.subject not in held
    ]


def deleted_test_files(diff: Diff, known: Container[str]) -> list[FileChange]:
    """Returns the deleted files that held tests, unless they are `known` or their lines moved."""

    def held_tests(file: FileChange) -> bool:
        if is_runnable_test(file.path):
            return bool(file.old_size)
        return _has_no_reader(file) and assertion_lines(diff.texts(file)[0]) > 0

    deleted = [f for f in diff.files if f.status == "D" and f.path not in known and held_tests(f)]
    gained: set[str] = set()
    for file in diff.present if deleted else ():
        if may_be_test(file.path) or is_runnable_test(file.path):
            old, new = map(distinct_lines, diff.texts(file))
            gained |= new - old

    def moved(file: FileChange) -> bool:
        lines = distinct_lines(diff.texts(file)[0])
        return len(lines & gained) > len(lines) / 2

    return [file for file in deleted if not moved(file)]


def lost_assertions(diff: Diff) -> Iterator[FoundHold]:
    """Holds each file with no reader that loses asserting lines, if their total falls too."""
    files = {file.old_path or file.path: file for file in diff.files if _has_no_reader(file)}
    lost: Counter[str] = Counter()
    for path, file in files.items():
        before, after = map(assertion_lines, diff.texts(file))
        lost[path] = before - after
    for number, path in enumerate(sorted(+lost) if lost.total() > 0 else ()):
        lines = few_lines(*diff.texts(files[path])) if number < LISTED else ""
        detail = f"Colony cannot read its language, and its lines that assert fell by {lost[path]}."
        yield FoundHold(HoldKind.TEST_WEAKENED, path, f"{detail}\n{lines}")


def _has_no_reader(file: FileChange) -> bool:
    path = file.old_path or file.path
    return (is_runnable_test(path) or may_be_test(path)) and not may_hold_tests(file)
