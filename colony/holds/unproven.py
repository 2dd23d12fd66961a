"""Holds a change of which no test notices anything, and says what its author can do about it."""

from colony.holds.hold import FoundHold, HoldKind
from colony.holds.inputs import DiffInput
from colony.plan.models import Change, Noticing
from colony.plan.roles import Role
from colony.settings import GateSettings
from colony.text import join_first

LISTED = 10
ASK = (
    "Add a test that runs the real code and asserts on what it does, so that it fails without "
    "your change, and finish any stub. If no test can show this change, leave it as it is and say "
    "why in your last message: a reviewer will then decide. Either way, mark the task done again."
)
JUDGE = (
    "Read it and run it. Approve it only if it does its task, and needs no test or can have none."
)


def unproven(given: DiffInput) -> list[FoundHold]:
    """Holds a change whose noticing check found no test that notices any of it."""
    return unproven_holds(given.change.noticing, given.settings.gate) if given.sensors else []


def unproven_holds(found: Noticing | None, settings: GateSettings) -> list[FoundHold]:
    """Returns the hold that these findings call for, if any."""
    if not (found and settings.require_tests and (finding := _finding(found))):
        return []
    subject = join_first(sorted(found.unnoticed or found.untried or found.other_languages))
    return [FoundHold(HoldKind.UNPROVEN, subject, f"{finding}\n{JUDGE}")]


def _finding(found: Noticing) -> str:
    """Returns why nothing shows that the change works. Empty if a test does, or none has to."""
    if found.noticed or found.fails_without:
        return ""
    if functions := found.unnoticed:
        return (
            f"No test notices this change. Every test that passes with it still passes when "
            f"{join_first(functions, LISTED)} {'does' if len(functions) == 1 else 'do'} nothing. "
            "A test does not count if it is skipped, asserts nothing, mocks what it tests, or only "
            f"expects a stub's error. {found.trouble}"
        ).strip()
    if functions := found.untried:
        return (
            f"Colony could not tell whether any test notices {join_first(functions, LISTED)}, so "
            f"nothing has shown that this change works. {found.trouble}"
        ).strip()
    if found.extent == "none":
        return "No test notices this change: the tests that it adds pass without the rest of it."
    return ""


def request_for_test(change: Change) -> str | None:
    """Returns what to ask of the author of an unproven change, who is asked only once.

    Nobody is asked about a check that told nothing, or about a change that has no task.
    """
    has_author = change.task and change.role == Role.IMPLEMENTER
    was_held = any(hold.kind == HoldKind.UNPROVEN for hold in change.holds)
    if change.asked_for_test or was_held or not has_author:
        return None
    if change.noticing is None or change.noticing.extent != "none":
        return None
    return f"{_finding(change.noticing)}\n{ASK}"
