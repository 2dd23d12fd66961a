"""Finding tasks, and adding tasks, comments and votes."""

import re
import time
from functools import cache
from typing import Any

from colony.errors import ColonyError
from colony.plan.index import Index
from colony.plan.models import (
    PERSON,
    Actor,
    Comment,
    Metadata,
    Plan,
    Task,
    Vote,
)
from colony.text import one_line

FOLLOW_UP = "Follow up: "


def new_plan(project: str, branch: str, goal_file: str) -> Plan:
    """Returns an empty plan, not yet adopted."""
    metadata = Metadata(created_at=time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()))
    return Plan(
        project=project, branch_name=branch, goal_file=goal_file, tasks=[], metadata=metadata
    )


@cache
def number(id: str) -> int:
    """Returns an id's number: 12 for T-012, t-12 or t12; 0 for anything else."""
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
    """Returns the task with this id, however it is typed, if there is one."""
    wanted = number(id[:30])
    if 0 < wanted <= len(plan.tasks) and plan.tasks[wanted - 1].id == id:
        return plan.tasks[wanted - 1]
    ids = _Ids.of(plan, plan.tasks)
    alike = ids.numbered.get(wanted, []) if wanted else []
    return ids.exact.get(id) or (alike[0] if len(alike) == 1 else None)


def find(plan: Plan, id: str) -> Task:
    """Returns the task with this id; raises if there is none."""
    if (task := lookup(plan, id)) is None:
        raise ColonyError(
            f"There is no task {one_line(id, 60)}.", "`colony plan summary` lists them."
        )
    return task


def add_task(plan: Plan, actor: Actor, title: str, description: str = "", **fields: Any) -> Task:
    """Appends a task with the next id."""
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


def add_follow_up(plan: Plan, actor: Actor, task: Task, description: str) -> Task:
    """Appends a task that changes what another has landed."""
    title = f"{FOLLOW_UP}{task.title.removeprefix(FOLLOW_UP)}"
    return add_task(plan, actor, title, description, depends_on=[task.id], paths=task.paths[:])


def stamp(actor: Actor) -> Actor:
    """Returns only the actor's iteration and role, as the plan records them."""
    return Actor(iteration=actor.iteration, role=actor.role)


def comment(task: Task, actor: Actor, text: str) -> None:
    """Adds a comment. A person's is also kept for an author who began without it."""
    task.comments.append(Comment(iteration=actor.iteration, role=actor.role, message=text))
    by_hand = task.claimed_by is not None and task.claimed_by.role == PERSON
    if actor.role == PERSON and (
        task.conversation or (task.status == "in-progress" and not by_hand)
    ):
        for each in (task, *(approach.task for approach in task.approaches)):
            each.new_comments.append(text)


def vote(task: Task, actor: Actor, value: int, reason: str) -> None:
    task.votes.append(Vote(iteration=actor.iteration, role=actor.role, value=value, reason=reason))
