"""The part of a prompt that names the landings to read, and the held changes to judge."""

from colony.holds.hold import HoldKind
from colony.loop.reviews import entry
from colony.loop.unread import remarks_on_tests, remarks_text
from colony.plan.models import Change, Plan, Turn
from colony.plan.permissions import judged_by
from colony.plan.roles import Role
from colony.text import join_first, one_line

HOLD_BYTES = 330
SEVERAL_HOLDS = (
    "These changes are held for your verdict. `colony plan show ID` has a task and all that its "
    "change loses. `colony plan checkout ID` swaps that change into your worktree, to read (`git "
    "diff HEAD`) and run; the first is there now. Each needs a verdict of its own, as in `verdict "
    'pass "why" --task ID`.'
)
LANDINGS = "Landings for you to read with `git show COMMIT`, the least proven first:"
SMALL_LANDINGS = (
    "No reviewer has read these small landings. Read each with `git show COMMIT`, and `create` a "
    "task for any defect:"
)


def review_section(plan: Plan, turn: Turn) -> str:
    """Returns the text on what to judge and read. A sole held change is in the assignment."""
    held = judged_by(plan, turn)
    if turn.judges:
        holds = "\n".join([SEVERAL_HOLDS, *map(_hold_entry, held)])
    else:
        holds = "".join(f"Of the held change: {text}" for text in map(_untested, held) if text)
    unread = {each.commit: each for each in plan.unread} if turn.reads else {}
    landings = [entry(unread[commit]) for commit in turn.reads if commit in unread]
    heading = LANDINGS if turn.role == Role.REVIEWER else SMALL_LANDINGS
    return "\n\n".join(filter(None, [holds, "\n".join([heading, *landings]) if landings else ""]))


def _hold_entry(change: Change) -> str:
    losses = join_first([f"{hold.kind} {one_line(hold.subject, 60)}" for hold in change.holds], 2)
    said = f"Its author says: {change.note or 'nothing'}"
    return one_line(f"- {change.task}: {losses}. {_untested(change)} {said}", HOLD_BYTES)


def _untested(change: Change) -> str:
    if any(hold.kind == HoldKind.UNPROVEN for hold in change.holds):  # which says so itself
        return ""
    return remarks_text(list(remarks_on_tests(change)))
