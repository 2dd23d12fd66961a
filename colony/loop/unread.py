"""The plan's record of the landings that nobody has read, and what their reader is told."""

from collections.abc import Iterator
from typing import NamedTuple

from colony.journal.events import UNCOUNTED, Decided, TurnEnded
from colony.plan.models import Actor, Change, ChangeKind, Plan, Turn, Unread
from colony.plan.operation import Operation
from colony.plan.roles import Role
from colony.text import join_first, one_line

REMARK_BYTES = 160


class Remark(NamedTuple):
    """One thing that the gate did not prove about a change."""

    doubt: int
    """The remark's weight. Landings with the highest sum are read first."""
    text: str


def remarks_on_tests(change: Change) -> Iterator[Remark]:
    """Yields a remark on what the tests do not notice of a change, if anything."""
    seen = change.noticing
    if seen is None or seen.extent in ("all", "no-code"):
        return
    doubt = {"none": 4, "unknown": 3, "some": 2}[seen.extent]
    if seen.unnoticed:
        yield Remark(doubt, f"No test notices {join_first(seen.unnoticed, 4)}.")
    elif seen.extent == "some":
        untried = join_first(seen.untried, 3) or "all of its functions"
        yield Remark(1, f"There was no time to see whether tests notice {untried}.")
    else:
        yield Remark(doubt, "No test was seen to notice it.")


def remarks_on_landing(decided: Decided) -> Iterator[Remark]:
    """Yields remarks on how a landing differs from what its author wrote."""
    if decided.change.kind == ChangeKind.REVERT:
        yield Remark(0, f"It only reverts {decided.change.commit[:10]}.")
    kept, made = join_first(decided.kept_both, 3), join_first(decided.regenerated, 3)
    merges = [kept and f"kept both sides' insertions in {kept}", made and f"regenerated {made}"]
    if kept or made:
        yield Remark(2 if kept else 1, f"Colony's merge {' and '.join(filter(None, merges))}.")


def remarks_text(remarks: list[Remark]) -> str:
    """Returns the remarks as a prompt has them."""
    return " ".join(one_line(remark.text, REMARK_BYTES) for remark in remarks)


def size(decided: Decided) -> int:
    """Returns the lines of code that there are to read in a landing."""
    return decided.added + decided.removed if decided.to_read is None else decided.to_read


def record_landing(plan: Plan, decided: Decided) -> None:
    """Lists a landing as unread, unless it has been in a reviewer's or a validator's hands.

    That is so for a change that landed just as a reviewer approved it, and for a validator's tests.
    An unread landing and its revert leave nothing to read.
    """
    change, since = decided.change, list(remarks_on_landing(decided))
    approval = change.approval
    judged = approval and approval.role == Role.REVIEWER and not change.approved_earlier
    only_tests = change.role == Role.VALIDATOR and not size(decided)
    if decided.commit is None or (judged and not since) or only_tests:
        return
    if change.kind == ChangeKind.REVERT and any(e.commit == change.commit for e in plan.unread):
        plan.unread = [each for each in plan.unread if each.commit != change.commit]
        return
    remarks = [*since, *remarks_on_tests(change)]
    plan.unread.append(
        Unread(
            commit=decided.commit,
            task=change.task,
            agent=change.agent,
            lines=size(decided),
            doubt=sum(remark.doubt for remark in remarks),
            remarks=remarks_text(remarks),
        )
    )


def end_reading(plan: Plan, turn: Turn, end: TurnEnded) -> None:
    """Counts the turn's landings as read if it finished, and else notes a reviewer's breakdown."""
    if end.ending == "finished" and turn.reads:
        plan.unread = [each for each in plan.unread if each.commit not in turn.reads]
    elif turn.role == Role.REVIEWER and end.ending not in UNCOUNTED:
        plan.unread = [
            each.model_copy(update={"misses": each.misses + 1})
            if each.commit in turn.reads
            else each
            for each in plan.unread
        ]


def forget_misses(plan: Plan) -> None:
    """Offers reviewers the landings again that an earlier run gave up on."""
    plan.unread = [e.model_copy(update={"misses": 0}) if e.misses else e for e in plan.unread]


class ListOldLandings(Operation):
    """Migrates a plan of Colony 0.1.0, which knew only the last tip that was reviewed."""

    decisions: list[Decided]
    """All of the gate's decisions in the journal."""

    def apply(self, plan: Plan, actor: Actor) -> str:
        cadence, listed = plan.cadence, {each.commit for each in plan.unread}
        landed = [decided for decided in self.decisions if decided.result == "landed"]
        after = (n for n, decided in enumerate(landed) if decided.parent == cadence.reviewed_tip)
        for decided in landed[next(after, max(len(landed) - cadence.unreviewed, 0)) :]:
            if decided.commit not in listed:
                record_landing(plan, decided)
        cadence.reviewed_tip, cadence.unreviewed = None, 0
        return ""
