"""The check for tests that a change removes, skips, weakens or makes expect something else.

It joins three views: the reports (missing_tests), the tests' source (weakened_tests), and a run of
the earlier tests on the new code (old_tests).
"""

import re

from colony.holds.hold import FoundHold, HoldKind
from colony.holds.inputs import SensorInput
from colony.holds.missing_tests import Moves, Names, gone_or_skipped
from colony.holds.old_tests import changed_expectations, may_run_tests
from colony.journal.events import Decided
from colony.sensors.testfiles import is_runnable_test

_SUITE = re.compile("test|spec|suite|e2e")


def lost_tests(given: SensorInput) -> list[FoundHold]:
    """Holds each lost test once: by what the reports show if they do, or else by its source."""
    if given.undoes:
        return _lost_by_revert(given, given.undoes)
    holds = _missing_from_reports(given) + _removed_test_files(given)
    lost = {hold.subject for hold in holds}
    holds += [hold for hold in changed_expectations(given) if hold.subject not in lost]
    in_source, names = dict(given.sources.holds), Names(given.sources.old)
    for hold in holds if in_source else ():
        case = names.find(hold.subject, given.file_of(hold.subject))
        seen = in_source.pop(case, None) if case else None
        if seen and hold.kind != HoldKind.EXPECTATION_CHANGED:
            hold.detail += f"\n{seen.detail}"
    return holds + list(in_source.values())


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


def _removed_test_files(given: SensorInput) -> list[FoundHold]:
    """Holds test files that go, where an exit code is all that a sensor tells of its tests."""
    reported = {file for old in given.before.values() for file in old.reading.files.values()}
    if not any(
        may_run_tests(name, given) and (not reported or _SUITE.search(name + old.sensor.command))
        for name, old in given.before.items()
        if old.sensor.kind == "exit"
    ):
        return []
    read = {case.path for case in given.sources.old if case.is_test}
    moves, holds = Moves(given.diff), []
    for file in given.diff.files:
        path = file.old_path or file.path
        if path in reported or not is_runnable_test(path):
            continue
        if file.status == "D" and path not in read and path not in moves.continued:
            detail = f"It was:\n{given.diff.texts(file)[0][:600]}"
            holds.append(FoundHold(HoldKind.TEST_GONE, path, detail))
        elif not is_runnable_test(file.path):
            detail = f"As {file.path} it is not named like a test."
            holds.append(FoundHold(HoldKind.TEST_GONE, path, detail))
    return holds
