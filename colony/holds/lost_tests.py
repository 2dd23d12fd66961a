"""The check for tests that a change removes, skips, weakens or makes expect something else.

It joins three views: the reports (missing_tests), the tests' source (weakened_tests), and a run of
the earlier tests on the new code (old_tests, expected_output).
"""

import re
from collections.abc import Container, Sequence

from colony.git.changes import FileChange
from colony.git.diff import Diff
from colony.holds.expected_output import changed_output, expected_output
from colony.holds.hold import LISTED, FoundHold, HoldKind, few_lines
from colony.holds.inputs import SensorInput
from colony.holds.missing_tests import Moves, Names, gone_or_skipped
from colony.holds.old_tests import changed_expectations, may_run_tests
from colony.holds.parsing import may_hold_tests
from colony.holds.stack_frames import without_stack_frames
from colony.journal.events import Decided
from colony.sensors.testfiles import is_runnable_test, may_be_test

_SUITE = re.compile("test|spec|suite|e2e")
ASSERTION = re.compile(r"(?i)assert|\b(?:expect|should|must_|check|verify|scenario|ok\b)|@test")
"""What a test says in most languages."""


def lost_tests(given: SensorInput) -> list[FoundHold]:
    """Holds each lost test once: by what the reports show if they do, or else by its source."""
    if given.undoes:
        return _lost_by_revert(given, given.undoes)
    holds = _missing_from_reports(given)
    _show_edits(holds, given)
    holds += _removed_test_files(given)
    lost = {hold.subject for hold in holds}
    holds += [hold for hold in _fail_as_they_were(given) if hold.subject not in lost]
    in_source, names = dict(given.sources.holds), Names(given.sources.old)
    for hold in holds if in_source else ():
        case = names.find(hold.subject, given.file_of(hold.subject))
        seen = in_source.pop(case, None) if case else None
        if seen and hold.kind != HoldKind.EXPECTATION_CHANGED:
            hold.detail += f"\n{seen.detail}"
    return holds + list(in_source.values())


def _fail_as_they_were(given: SensorInput) -> list[FoundHold]:
    """Holds the tests that fail on the new code in their earlier form. One run shows them all."""
    given = without_stack_frames(given)
    expected = expected_output(given.diff, given.before.values())
    return changed_output(given, expected) if expected else changed_expectations(given)


def _lost_by_revert(given: SensorInput, undoes: Decided) -> list[FoundHold]:
    """Holds the tests that a revert loses, beyond those that its landing added or edited."""
    holds = _missing_from_reports(given)
    if len(holds) <= undoes.tests_added:
        return []
    return [hold for hold in holds if given.file_of(hold.subject) not in given.diff.path_set]


def _missing_from_reports(given: SensorInput) -> list[FoundHold]:
    return [
        hold
        for name, old in given.before.items()
        for hold in gone_or_skipped(old.reading, given.after[name], given.renamed[name], old.broken)
    ]


def _show_edits(holds: Sequence[FoundHold], given: SensorInput) -> None:
    """Adds the lines that changed in the test, or else in its file, to each listed hold."""
    names, successors = Names(given.sources.old), given.sources.successors
    files = {file.old_path or file.path: file for file in given.diff.files}
    for kind in (HoldKind.TEST_GONE, HoldKind.TEST_SKIPPED):
        for hold in sorted((h for h in holds if h.kind == kind), key=lambda h: h.subject)[:LISTED]:
            path = given.file_of(hold.subject)
            case = names.find(hold.subject, path)
            if case in given.sources.holds:
                continue  # It gets the detail of what its source shows.
            lines = few_lines(case.source, successors[case].source) if case in successors else ""
            if not lines and path in files:
                lines = few_lines(*given.diff.texts(files[path]))
            hold.detail = f"{hold.detail}\n{lines}".rstrip()


def has_exit_code_suite(given: SensorInput) -> bool:
    """Whether a sensor runs tests and tells nothing of them but its exit code."""
    names_files = any(old.reading.files for old in given.before.values())
    return any(
        may_run_tests(name, given) and (not names_files or _SUITE.search(name + old.sensor.command))
        for name, old in given.before.items()
        if old.sensor.kind == "exit"
    )


def _removed_test_files(given: SensorInput) -> list[FoundHold]:
    """Holds the test files that go, of which neither a report nor the source shows the tests."""
    shown = {file for old in given.before.values() for file in old.reading.files.values()}
    read = {case.path for case in given.sources.old if case.is_test}
    holds = [
        FoundHold(HoldKind.TEST_GONE, file.path, f"It was:\n{given.diff.texts(file)[0][:600]}")
        for file in deleted_test_files(given.diff, shown | read)
    ]
    return holds + [
        FoundHold(HoldKind.TEST_GONE, path, f"As {file.path} it is not named like a test.")
        for file in (given.diff.files if has_exit_code_suite(given) else ())
        if (path := file.old_path) and path not in shown
        if is_runnable_test(path) and not is_runnable_test(file.path)
    ]


def deleted_test_files(diff: Diff, known: Container[str]) -> list[FileChange]:
    """Returns the deleted files that held tests, unless they are `known` or their lines moved."""

    def held_tests(file: FileChange) -> bool:
        if is_runnable_test(file.path):
            return bool(file.old_size)
        is_unread = may_be_test(file.path) and not may_hold_tests(file)
        return is_unread and bool(ASSERTION.search(diff.texts(file)[0]))

    moves = Moves(diff)
    deleted = (file for file in diff.files if file.status == "D" and file.path not in known)
    return [file for file in deleted if held_tests(file) and file.path not in moves.continued]
