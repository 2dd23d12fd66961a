"""What goes with `create`: pointing an agent to a task that exists, and linking related signals."""

from colony.errors import ColonyError
from colony.operations.commands import Create
from colony.plan import tasks
from colony.plan.limits import DESCRIPTION_BYTES, TEXT_BYTES, check_count, checked, checked_title
from colony.plan.models import FINISHED, PROBLEMS, Actor, Plan, Task, TaskKind
from colony.plan.permissions import has_claimed, is_agent, turn_of
from colony.plan.ranking import paused, shelved
from colony.plan.roles import Role
from colony.signals.bugs import find_problem, mark_reproduced
from colony.signals.consensus import covers
from colony.signals.signals import revise
from colony.signals.similarity import LINKS, related, signals_like, tasks_like
from colony.text import clip, join_first


def file_task(plan: Plan, actor: Actor, create: Create) -> tuple[Task, str]:
    """Creates a task unless one covers it already. Returns that task, and the reply."""
    signals = _reproduced(plan, actor, create)
    task, reply = _file(plan, actor, create)
    for id in signals:
        mark_reproduced(plan, find_problem(plan, id), task, actor)
    return task, reply + (f"\nIt stands for {join_first(signals)}." if signals else "")


def _reproduced(plan: Plan, actor: Actor, create: Create) -> list[str]:
    """Returns the ids of the signals that the new task names with `--signal`."""
    if create.signals and is_agent(actor) and actor.role not in (Role.VALIDATOR, Role.REVIEWER):
        raise ColonyError("Only the validator or a reviewer gives --signal.", "Leave it out.")
    check_count(len(create.signals), "signals")
    return list(dict.fromkeys(find_problem(plan, id).id for id in create.signals))


def _file(plan: Plan, actor: Actor, create: Create) -> tuple[Task, str]:
    if actor.role == Role.BOOTSTRAP and plan.cadence.planned_goal:
        for task in plan.tasks:
            if task.status != "dropped" and _repeated(task, create):
                return task, f"Not created: {task.id} says the same, and is {task.status}."
    is_compared = is_agent(actor) and actor.role != Role.BOOTSTRAP
    duplicates = _duplicates(plan, actor, create) if is_compared else []
    if duplicate := next((task for task in duplicates if _stands_in(plan, actor, task)), None):
        return duplicate, _point_to(plan, duplicate, actor, create)
    reply = create.apply(plan, actor)
    task = plan.tasks[-1]
    _link(plan, task)
    if duplicates:
        reply += f" (It is much like {duplicates[0].id}, which is {duplicates[0].status}.)"
    return task, reply


def _duplicates(plan: Plan, actor: Actor, create: Create) -> list[Task]:
    """Returns the existing tasks that ask for the same as the new one.

    Tasks that one author wrote together, or put in order, are meant to be different.
    """
    title, author = checked_title(create.title), tasks.stamp(actor)
    earlier = {tasks.find(plan, id).id for id in create.after}
    return [
        task
        for task in tasks_like(plan, title, create.paths)
        if task.id not in earlier and (task.created_by != author or _repeated(task, create))
        if covers(task, title, create.paths)
    ]


def _repeated(task: Task, create: Create) -> bool:
    """Returns whether the task has exactly the new one's title, description and paths."""
    return (task.title, task.description, task.paths) == (
        create.title,
        create.description,
        create.paths,
    )


def _stands_in(plan: Plan, actor: Actor, task: Task) -> bool:
    """Returns whether the existing task will get the work done, so that no new one is needed."""
    turn = turn_of(plan, actor)
    if task.status in FINISHED or has_claimed(turn, task):
        return False
    # What a validator or a search for the gap finds lacking must hold up completion.
    closing = actor.role == Role.VALIDATOR or (
        turn and turn.role == Role.IMPLEMENTER and not turn.task
    )
    return not (closing and (task.housekeeping or shelved(task)))


def _point_to(plan: Plan, task: Task, actor: Actor, create: Create) -> str:
    """Adds the new task's words and a vote to its duplicate, and returns the reply."""
    checked(create.description, "description", DESCRIPTION_BYTES, required=False)
    steps = [f"- {checked(text, 'subtask')}" for text in create.subtasks]
    if task.created_by != tasks.stamp(actor):
        filed = "\n".join(
            filter(None, [f"Filed again: {create.title}", create.description, *steps])
        )
        tasks.comment(task, actor, clip(filed, TEXT_BYTES))
        tasks.vote(task, actor, 1, "Filed it again.")
    if task.kind in PROBLEMS and actor.role == Role.REVIEWER and not paused(task, plan):
        task.kind = TaskKind.GOAL  # as the reviewer's own task would have been
    return (
        f"Not created: {task.id} already covers it ({task.title}). Your words are kept there. "
        "If yours is different work, create it with a title that says how."
    )


def _link(plan: Plan, task: Task) -> None:
    """Links the new task from the signals that are related to it."""
    for signal in signals_like(plan, task.title, task.paths)[:LINKS]:
        if related(task.title, task.paths, signal.text, signal.paths):
            revise(plan, signal, links=[*signal.links, task.id][-LINKS:])
