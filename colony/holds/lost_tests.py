"""The check for tests that a change removes, skips, weakens or makes expect something else.

It joins three views: the reports (missing_tests), the tests' source (weakened_tests), and a run of
the earlier tests on the new code (old_tests). Files that have no reader are left to unread_tests.
"""

from collections.abc import Sequence

from colony.holds.hold import LISTED, FoundHold, HoldKind, few_lines
from colony.holds.inputs import SensorInput
from colony.holds.missing_tests import CaseIndex, gone_or_skipped
from colony.holds.old_tests import changed_expectations
from colony.holds.unread_tests import unread_losses
from colony.journal.events import Decided


def lost_tests(given: SensorInput) -> list[FoundHold]:
    """Holds each lost test once: as the reports show the loss, or else as its source does."""
    if given.undoes:
        return _lost_by_revert(given, given.undoes)
    holds = _missing_from_reports(given)
    _show_edits(holds, given)
    holds += unread_losses(given, {given.file_of(hold.subject) for hold in holds})
    lost = {hold.subject for hold in holds}
    holds += [hold for hold in changed_expectations(given) if hold.subject not in lost]
    in_source, names = dict(given.sources.holds), CaseIndex(given.sources.old)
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


def _show_edits(holds: Sequence[FoundHold], given: SensorInput) -> None:
    """Adds to each listed hold the lines that changed in the test, or else, once, in its file."""
    names, successors = CaseIndex(given.sources.old), given.sources.successors
    files = {file.old_path or file.path: file for file in given.diff.files}
    for kind in (HoldKind.TEST_GONE, HoldKind.TEST_SKIPPED):
        for hold in sorted((h for h in holds if h.kind == kind), key=lambda h: h.subject)[:LISTED]:
            path = given.file_of(hold.subject)
            case = names.find(hold.subject, path)
            if case in given.sources.holds:
                continue  # It gets the detail of what its source shows.
            lines = few_lines(case.source, successors[case].source) if case in successors else ""
            if not lines and path in files:
                lines = few_lines(*given.diff.texts(files.pop(path)))
            hold.detail = f"{hold.detail}\n{lines}".rstrip()
