"""Fans out on a task that has failed: one attempt that takes several approaches side by side.

Each approach is a turn with its own copy of the task, to which the usual rules apply. The queue has
one of their changes at a time. The first to land ends the fan-out. If none does, the task goes on
from the copy that got furthest, as if that had been its only turn.
"""

from typing import get_args

from colony.loop.attempts import AttemptOutcome, fan_out_outcome
from colony.plan import lifecycle
from colony.plan.approaches import approach_of
from colony.plan.models import Approach, ApproachResult, ChangeKind, Plan, Task
from colony.settings import Escalation


def next_approach(task: Task, settings: Escalation | None) -> int:
    """Returns the number, from 1, of the approach that the task's next turn takes; 0 for none."""
    if settings is None or settings.fan_out == 1:
        return 0
    if task.approaches:
        has_room = len(task.approaches) < settings.fan_out
        submitted = any(each.result == "submitted" for each in task.approaches)
        return len(task.approaches) + 1 if has_room and not submitted else 0
    is_due = task.attempts >= settings.after and task.attempts > task.fanned_out_after
    return int(is_due and task.status == "open" and not (task.housekeeping or task.contested))


def end_approach(
    plan: Plan,
    task: Task,
    iteration: int,
    result: ApproachResult,
    attempt: AttemptOutcome | None,
) -> AttemptOutcome | None:
    """Records how far an approach has got, and returns the attempt if that has now failed.

    `attempt` is how it would have come out with this approach alone.
    """
    approach = approach_of(task, iteration)
    if approach is None:
        return attempt
    queued = [c for c in plan.queue if c.task == task.id and c.kind != ChangeKind.REVERT]
    approach.change = next((change for change in queued if change.iteration == iteration), None)
    approach.result, approach.failure = result, attempt.reason if attempt else ""
    if approach.change:
        plan.queue.remove(approach.change)
        queued.remove(approach.change)
        approach.result = "held" if approach.change.held else "submitted"
    if approach.result == "held":  # Of several, the last goes on: its holds are the most recent.
        task.approaches.sort(key=lambda each: each is not approach)
    if queued:
        return None
    best = min(task.approaches, key=_rank)
    if best.result == "running":
        return None
    if best.change:
        plan.queue.append(best.change)
        best.change = None
        task.touched = best.task.touched[:]
    if best.result == "submitted":
        return None
    failed = fan_out_outcome(task, best)
    if best.result != "nothing":
        task.fanned_out_after = task.attempts
    lifecycle.end_fan_out(plan, task, best.iteration)
    return failed


def _rank(approach: Approach) -> tuple[int, bool]:
    """Returns a sort key: the furthest approach first, and among equals one that has work."""
    return get_args(ApproachResult).index(approach.result), approach.task.work is None
