"""Which task comes next. Pure functions of the plan."""

from colony.plan.areas import overlap
from colony.plan.dependencies import chains
from colony.plan.models import FINISHED, FIRST_WEIGHT, ChangeKind, Pause, Plan, Task, TaskKind
from colony.plan.roles import Role
from colony.plan.votes import tally

ITERATIONS_PER_VOTE = 10
"""Waiting this long is worth one vote, so that newer tasks cannot starve an old one."""
ITERATIONS_AFTER_FAILURE = 3


def shelved(task: Task) -> bool:
    """Returns whether the task has been voted out."""
    return tally(task).shelved


def blocks_completion(task: Task) -> bool:
    """Returns whether a run cannot complete until this task is done."""
    return task.status not in FINISHED and not task.housekeeping and not shelved(task)


def paused(task: Task, plan: Plan) -> Pause | None:
    """Returns the pause that keeps the task from being dispatched."""
    if task.kind == TaskKind.REPAIR:
        return None
    return pause_for(plan, task.kind, task.paths + task.touched)


def pause_for(plan: Plan, kind: str, paths: list[str]) -> Pause | None:
    """Returns the pause, if any, that covers this kind or one of these paths."""
    for pause in plan.pauses:
        if pause.kind == kind or (pause.path and any(overlap(pause.path, path) for path in paths)):
            return pause
    return None


def weight(plan: Plan, kind: str) -> float:
    """Returns how well this kind's tasks have fared, which breaks ties in the ranking."""
    return plan.kinds[kind].weight if kind in plan.kinds else FIRST_WEIGHT


def rank_tier(task: Task, plan: Plan) -> tuple[bool, bool, bool]:
    """Returns the start of a task's sort key, which avoiding conflicts must not override."""
    return _tier(task, tally(task).person)


def _tier(task: Task, person: int) -> tuple[bool, bool, bool]:
    return person <= 0, task.kind != TaskKind.REPAIR, task.housekeeping


def ready(plan: Plan) -> list[Task]:
    """Returns the tasks that could start now, best first."""
    unfinished = [task for task in plan.tasks if task.status not in FINISHED]
    done = {task.id for task in plan.tasks if task.status == "done"}
    busy = {turn.task for turn in plan.turns} | {change.task for change in plan.queue}
    unblocks = chains(unfinished)
    now = plan.metadata.last_iteration
    # Other workers use up iteration numbers while an attempt is still running.
    recently = now - ITERATIONS_AFTER_FAILURE - 2 * len(plan.turns)
    ranked = []
    for position, task in enumerate(unfinished):
        if task.status != "open" or task.id in busy or not done.issuperset(task.depends_on):
            continue
        votes = tally(task)
        if votes.shelved or (plan.pauses and paused(task, plan)):
            continue
        waited = max(now - (task.created_by.iteration if task.created_by else 0), 0)
        ranked.append(
            (
                *_tier(task, votes.person),
                task.failed_at is not None and task.failed_at > recently,
                not _begun(task),
                -votes.net - waited // ITERATIONS_PER_VOTE,
                -weight(plan, task.kind),
                -unblocks.get(task.id, 0),
                position,
            )
        )
    ranked.sort()
    tasks = [unfinished[key[-1]] for key in ranked]
    return _with_stable_start(plan, tasks) if plan.turns or plan.queue else tasks


def _with_stable_start(plan: Plan, tasks: list[Task]) -> list[Task]:
    """Returns the tasks, without those whose starting point is about to change.

    A turn hands its work, when it ends, to the first part of a task that it split or, if it has no
    task, to the tasks that it filed. A revert takes a dependency away.
    """
    running = {turn.task for turn in plan.turns if turn.task}
    seeking = {
        turn.iteration for turn in plan.turns if turn.role == Role.IMPLEMENTER and not turn.task
    }
    first_parts = {
        t.split_from: t.id for t in reversed(plan.tasks) if t.split_from in running
    }.values()
    leaving = {change.task for change in plan.queue if change.kind == ChangeKind.REVERT}
    return [
        task
        for task in tasks
        if task.id not in first_parts and leaving.isdisjoint(task.depends_on)
        if not (task.created_by and task.created_by.iteration in seeking)
    ]


def _begun(task: Task) -> bool:
    return task.work is not None or True in [subtask.done for subtask in task.subtasks]
