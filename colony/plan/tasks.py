"""The steps that operations are made of."""

import os
import re
import time
from functools import cache
from typing import Any, Literal

from colony.errors import ColonyError
from colony.plan.index import Index
from colony.plan.limits import TEXT_BYTES
from colony.plan.models import (
    COLONY,
    FINISHED,
    PERSON,
    Actor,
    Blocked,
    ChangeKind,
    Comment,
    Done,
    Metadata,
    Plan,
    Task,
    Vote,
)
from colony.plan.operation import Operation
from colony.text import clip, one_line, plural, strip_controls

FAILED = "Attempt failed: "


def new_plan(project: str, branch: str, goal_file: str) -> Plan:
    """An empty plan, not yet adopted."""
    metadata = Metadata(created_at=time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()))
    return Plan(
        project=project, branch_name=branch, goal_file=goal_file, tasks=[], metadata=metadata
    )


@cache
def number(id: str) -> int:
    """12 for T-012, t-12 or t12; 0 for anything else."""
    match = re.fullmatch(r"[Tt]-?([0-9]{1,18})", id)
    return int(match[1]) if match else 0


class _Ids(Index[Task]):
    def __init__(self) -> None:
        self.exact: dict[str, Task] = {}
        self.numbered: dict[int, list[Task]] = {}
        self.highest = 0

    def add(self, place: int, item: Task) -> None:
        self.exact[item.id] = item
        self.numbered.setdefault(number(item.id), []).append(item)
        self.highest = max(self.highest, number(item.id))


def lookup(plan: Plan, id: str) -> Task | None:
    wanted = number(id[:30])
    if 0 < wanted <= len(plan.tasks) and plan.tasks[wanted - 1].id == id:
        return plan.tasks[wanted - 1]
    ids = _Ids.of(plan, plan.tasks)
    alike = ids.numbered.get(wanted, []) if wanted else []
    return ids.exact.get(id) or (alike[0] if len(alike) == 1 else None)


def find(plan: Plan, id: str) -> Task:
    if (task := lookup(plan, id)) is None:
        raise ColonyError(
            f"There is no task {one_line(id, 60)}.", "`colony plan summary` lists them."
        )
    return task


def add_task(plan: Plan, actor: Actor, title: str, description: str = "", **fields: Any) -> Task:
    highest = _Ids.of(plan, plan.tasks).highest
    task = Task(
        id=f"T-{highest + 1:03}",
        title=title,
        description=description,
        created_by=stamp(actor),
        **fields,
    )
    plan.tasks.append(task)
    return task


def stamp(actor: Actor) -> Actor:
    """Just the iteration and role, as the plan records them."""
    return Actor(iteration=actor.iteration, role=actor.role)


def comment(task: Task, actor: Actor, text: str) -> None:
    task.comments.append(Comment(iteration=actor.iteration, role=actor.role, message=text))


def vote(task: Task, actor: Actor, value: int, reason: str) -> None:
    task.votes.append(Vote(iteration=actor.iteration, role=actor.role, value=value, reason=reason))


def claim(task: Task, actor: Actor) -> None:
    task.status, task.claimed_by = "in-progress", stamp(actor)


def release(task: Task) -> None:
    """Ends a claim. A task that was blocked or finished meanwhile stays so."""
    task.claimed_by = None
    if task.status == "in-progress":
        task.status = "open"


def block(task: Task, cause: Literal["attempts", "question", "dependency"], reason: str) -> None:
    task.status, task.claimed_by = "blocked", None
    task.blocked = Blocked(cause=cause, reason=reason)


def reopen(task: Task) -> None:
    """Opens the task with a fresh set of attempts. Its feedback and unlanded work stay."""
    task.status, task.claimed_by, task.blocked, task.done = "open", None, None, None
    task.attempts = task.turns = task.conflicts = 0
    task.failed_at = None


def take_back(plan: Plan, task: Task) -> None:
    """Takes the task from whoever holds it, keeping a queued change as its unlanded work."""
    for change in plan.queue[:]:
        if change.task == task.id and change.kind != ChangeKind.REVERT:
            task.work = change.commit
            plan.queue.remove(change)
    for turn in plan.turns:
        if turn.task == task.id:
            turn.task, turn.claims_done, turn.verdict = None, False, None
    release(task)


def fail_attempt(task: Task, iteration: int, reason: str, limit: int | None) -> None:
    """Counts a failed attempt, and blocks the task when it has had `limit` of them."""
    task.attempts += 1
    task.failed_at = iteration
    task.feedback = clip(strip_controls(reason), TEXT_BYTES)
    comment(task, Actor(iteration=iteration, role=COLONY), FAILED + one_line(reason, 500))
    release(task)
    if limit is not None and task.attempts >= limit and task.status == "open":
        reasons = [
            f"Iteration {note.iteration}: {note.message.removeprefix(FAILED)}"
            for note in task.comments
            if note.role == COLONY and note.message.startswith(FAILED)
        ]
        heading = f"{plural(task.attempts, 'attempt')} failed."
        block(task, "attempts", "\n".join([heading, *reasons[-min(task.attempts, 10) :]]))


class Adopt(Operation):
    """Colony's first meeting with a plan: done counts as landed, and agents' claims end."""

    base_branch: str | None
    branch: str
    """Used if the plan names none."""

    def apply(self, plan: Plan, actor: Actor) -> str:
        if plan.id is not None:
            return "The plan is already adopted."
        plan.id = os.urandom(4).hex()
        plan.base_branch = self.base_branch
        plan.branch_name = plan.branch_name or self.branch
        plan.goal_file = plan.goal_file or "goal.md"
        for task in plan.tasks:
            if task.status == "done" and task.done is None:
                task.done = Done(by="import")
            by_person = task.claimed_by is not None and task.claimed_by.role == PERSON
            if task.status not in FINISHED and not by_person:
                release(task)
        plan.metadata.last_iteration = _last_iteration(plan)
        return f"Adopted a plan of {plural(len(plan.tasks), 'task')}."


def _last_iteration(plan: Plan) -> int:
    """The highest number anywhere, so that no new iteration passes for an earlier voter."""
    metadata = plan.metadata
    numbers = [metadata.last_iteration, metadata.total_iterations]
    numbers += [entry.iteration for entry in metadata.iteration_log]
    for task in plan.tasks:
        actors = (*task.votes, *task.comments, task.created_by, task.claimed_by)
        numbers += [actor.iteration for actor in actors if actor]
    return max(numbers)
