"""The one definition of a failed attempt, for a task's count, the breaker and the throttle."""

from dataclasses import dataclass

from colony.journal.events import UNCOUNTED, Decided, Event, Judged, PersonDecided, TurnEnded
from colony.operations.decisions import refusal_text
from colony.plan.approaches import own_copy
from colony.plan.models import Approach, Change, ChangeKind, Plan, Task, Verdict
from colony.plan.permissions import judged_by
from colony.plan.ranking import shelved
from colony.plan.roles import Role
from colony.plan.tasks import find, lookup
from colony.text import one_line

FAILURES = {
    "finished": "The turn changed nothing and did not mark the task done.",
    "crashed": "The agent crashed.",
    "timeout": "The turn ran out of time. Do less at once, or split the task.",
    "idle": "The agent went silent and was ended.",
    "overflow": "The context overflowed. The work so far is kept; split the task.",
}


@dataclass(frozen=True)
class AttemptOutcome:
    """How one attempt at a task ended."""

    task: str
    """The task's id, or the author's role for a change that has no task."""
    iteration: int
    failed: bool
    reason: str = ""
    """Why it failed, for the next prompt."""


def attempt_outcome(plan: Plan, event: Event) -> AttemptOutcome | None:
    """Returns how the attempt that this event ends came out, given the plan before the event.

    It succeeds when its change is accepted. It fails when its turn breaks down or brings nothing,
    when the gate, a reviewer or a person refuses its change, and when its landing is reverted.
    A hold, a conflict, partial work, a usage limit or an outage ends no attempt, and gives None.
    Nor does a follow-up that comes to nothing: a fresh turn takes its place.
    For one approach of a fan-out this is only its own outcome; `fan_out_outcome` is the attempt's.
    """
    match event:
        case TurnEnded() if event.ending in UNCOUNTED:
            return None
        case TurnEnded(role=Role.REVIEWER) | Judged():
            return _after_review(plan, event)
        case TurnEnded():
            return _after_turn(plan, event)
        case Decided():
            return _after_gate(plan, event)
        case PersonDecided(action="reject", task=str(task), iteration=int(iteration)):
            return AttemptOutcome(task, iteration, failed=True, reason=event.reason)
    return None


def fan_out_outcome(task: Task, furthest: Approach) -> AttemptOutcome | None:
    """Returns the failure of a fan-out that has ended, if even its furthest approach failed."""
    if furthest.result not in ("refused", "failed"):
        return None
    others = [
        f"Another approach, in iteration {each.iteration}: {one_line(each.failure, 200)}"
        for each in task.approaches
        if each.failure and each is not furthest
    ]
    reason = "\n".join([furthest.failure, *others])
    return AttemptOutcome(task.id, furthest.iteration, failed=True, reason=reason)


def reviewed_change(plan: Plan, event: TurnEnded | Judged) -> Change | None:
    """Returns the held change that the event settles: the one named, or a review's only one."""
    for turn in plan.turns:
        for change in judged_by(plan, turn) if turn.iteration == event.iteration else ():
            if change.task == event.task if isinstance(event, Judged) else not turn.judges:
                return change
    return None


def verdict_of(event: TurnEnded | Judged) -> Verdict:
    """Returns a reviewer's verdict on a change. Silence and a crash count as a refusal."""
    given = event.verdict if isinstance(event, Judged) or event.ending == "finished" else None
    return given or Verdict(passed=False, evidence="The reviewer gave no verdict.")


def submits(plan: Plan, end: TurnEnded) -> bool:
    """Returns whether an implementer's turn calls its task done, which hands it to the gate."""
    claims_done = any(turn.claims_done for turn in plan.turns if turn.iteration == end.iteration)
    return end.ending == "finished" and claims_done and end.commit is not None


def is_returned(plan: Plan, end: TurnEnded) -> bool:
    """Returns whether a task that is called done gets another turn for its left-out files.

    It does once, and only if the author has not said that the task is complete without them.
    """
    left = next((turn.left_out for turn in plan.turns if turn.iteration == end.iteration), None)
    task = lookup(plan, end.task) if end.task else None
    if not (left and task and submits(plan, end)):
        return False
    earlier = own_copy(task, end.iteration).left_out
    return not left.confirmed and not (earlier and earlier.returned)


def is_claimed_by(task: Task, end: TurnEnded) -> bool:
    """Returns whether the task is still that turn's, rather than blocked, split or taken back."""
    task = own_copy(task, end.iteration)
    claimant = task.claimed_by
    return task.status == "in-progress" and bool(claimant and claimant.iteration == end.iteration)


def is_set_aside(plan: Plan, task: Task) -> bool:
    """Returns whether the task was shelved, or made to wait for another, during its turn."""
    return shelved(task) or any(find(plan, id).status != "done" for id in task.depends_on)


def _after_review(plan: Plan, event: TurnEnded | Judged) -> AttemptOutcome | None:
    change, verdict = reviewed_change(plan, event), verdict_of(event)
    if change is None or change.task is None or change.kind == ChangeKind.REVERT or verdict.passed:
        return None
    reason = refusal_text(event.role, verdict.evidence)
    return AttemptOutcome(change.task, change.iteration, failed=True, reason=reason)


def _after_turn(plan: Plan, end: TurnEnded) -> AttemptOutcome | None:
    task = lookup(plan, end.task) if end.task else None
    if task is None or not is_claimed_by(task, end):
        return None
    partial_work = end.ending == "finished" and end.edited
    if submits(plan, end) or partial_work or end.continued or is_set_aside(plan, task):
        return None
    reason = f"{FAILURES[end.ending]} {end.detail}".strip()
    return AttemptOutcome(task.id, end.iteration, failed=True, reason=reason)


def _after_gate(plan: Plan, decided: Decided) -> AttemptOutcome | None:
    change = decided.change
    name, iteration = change.task or change.role, change.iteration
    if change.kind == ChangeKind.REVERT:
        if decided.result != "landed" or change.task is None:
            return None
        reason = f"{change.commit[:10]} was reverted; that patch cannot land again. {change.note}"
        return AttemptOutcome(name, iteration, failed=True, reason=reason)
    if decided.result in ("landed", "empty") and change.task:
        return AttemptOutcome(name, iteration, failed=False)
    withdrawn = not any(change.same_as(queued) for queued in plan.queue)
    unasked = change.task is None and change.role == Role.SIMPLIFIER
    if decided.result != "refused" or withdrawn or unasked:
        return None
    return AttemptOutcome(name, iteration, failed=True, reason=decided.reason)
