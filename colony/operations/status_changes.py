"""What a claim or a change of status means, which depends on who asks."""

from colony.errors import ColonyError
from colony.plan import lifecycle, tasks
from colony.plan.approaches import own_copy
from colony.plan.models import Actor, Done, Plan, Status, Task, TaskKind, Turn
from colony.plan.permissions import (
    check_free,
    check_may_rewrite,
    has_claimed,
    is_agent,
    require_person,
    require_sole_turn,
    turn_of,
)
from colony.plan.ranking import paused, ready
from colony.plan.roles import Role
from colony.plan.votes import tally
from colony.text import join_first, one_line


def claim(plan: Plan, task: Task, actor: Actor) -> str:
    """Gives the task to the actor. An implementer's turn swaps its own for it."""
    turn = turn_of(plan, actor)
    if has_claimed(turn, task) and task.status == "in-progress":
        return f"{task.id} is already yours."
    check_free(plan, task, actor)
    if task.status not in ("open", "in-progress"):
        why = f": {one_line(task.blocked.reason)}" if task.blocked else "."
        raise ColonyError(f"{task.id} is {task.status}{why}")
    if turn and not has_claimed(turn, task):
        _check_may_swap(plan, task, turn)
        if turn.task:
            lifecycle.release(tasks.find(plan, turn.task))
        turn.task, turn.claims_done = task.id, False
    lifecycle.claim(task, actor)
    return f"Claimed {task.id}: {task.title}"


def _check_may_swap(plan: Plan, task: Task, turn: Turn) -> None:
    if turn.role != Role.IMPLEMENTER:
        raise ColonyError(f"Only an implementer can claim a task, and you are the {turn.role}.")
    require_sole_turn(turn, "claim another task")
    author = task.created_by
    if author and (author.iteration, author.role) == (turn.iteration, turn.role):
        raise ColonyError(
            f"{task.id} was created in this iteration.", "Leave it for a later one to judge."
        )
    if not any(candidate is task for candidate in ready(plan)):
        waits = [id for id in task.depends_on if tasks.find(plan, id).status != "done"]
        why = "paused" if paused(task, plan) else "shelved" if tally(task).shelved else "not ready"
        raise ColonyError(
            f"{task.id} waits for {join_first(waits)}." if waits else f"{task.id} is {why}.",
            "`colony plan summary` lists the tasks that are ready.",
        )


def set_status(plan: Plan, task: Task, actor: Actor, status: Status, reason: str) -> str:
    """Does what `update --status` means for this actor, and returns the reply."""
    turn = turn_of(plan, actor)
    if status == "dropped" and not _planner_may_drop(turn, task):
        require_person(actor, "drop a task")
    if status == "dropped" and turn and not reason.strip():
        raise ColonyError("Dropping a task needs a reason.", 'Add --reason "why".')
    if status == "blocked" and not reason.strip():
        raise ColonyError("Blocking a task needs a question.", 'Add --reason "the question".')
    if is_agent(actor) and task.status in ("blocked", "dropped"):
        require_person(actor, f"change the status of {task.id}, which is {task.status}")
    if reason.strip():
        tasks.comment(task, actor, reason)
    if turn and has_claimed(turn, task):
        return _set_own(own_copy(task, turn.iteration), actor, turn, status, reason)
    if status == "in-progress":
        return claim(plan, task, actor)
    if turn and not (status == "dropped" or (status == "blocked" and _is_own_new(task, actor))):
        return _set_anothers(plan, task, actor, status, reason)
    check_may_rewrite(plan, task, actor)
    if status == "done" and task.status == "done":
        return f"{task.id} is already done."
    if status == "done" and is_agent(actor) and plan.id is not None:
        tasks.comment(task, actor, "Reported as done, with nothing landed.")
        return f"Noted, but {task.id} is done only when its change lands or a person says so."
    return _set_directly(plan, task, actor, status, reason)


def _planner_may_drop(turn: Turn | None, task: Task) -> bool:
    """Returns whether the turn is the planner's, and the task an open one of the goal."""
    plans = turn is not None and turn.role == Role.BOOTSTRAP
    return plans and task.status == "open" and task.kind == TaskKind.GOAL


def _is_own_new(task: Task, actor: Actor) -> bool:
    """Returns whether the actor's turn created the task, and nobody has taken it up."""
    return task.status == "open" and task.created_by == tasks.stamp(actor)


def _set_own(task: Task, actor: Actor, turn: Turn, status: Status, reason: str) -> str:
    """Applies the status that an implementer gives to its own task."""
    turn.claims_done = status == "done"
    if status == "blocked":
        lifecycle.block(task, "question", reason)
        return f"{task.id} is blocked until a person answers."
    lifecycle.claim(task, actor)
    if turn.claims_done:
        return f"{task.id} will be done once your change has passed the gate and landed."
    return f"{task.id} is unfinished; your work will carry over to its next attempt."


def _set_anothers(plan: Plan, task: Task, actor: Actor, status: Status, reason: str) -> str:
    """Applies a turn's status for a task that it has not claimed: only a shelved one reopens."""
    if status != "open":
        raise ColonyError(
            f"You have not claimed {task.id}, so you cannot mark it {status}.",
            "Say what you found in a vote or a comment.",
        )
    check_may_rewrite(plan, task, actor)
    votes = tally(task)
    if not votes.shelved:
        return f"{task.id} is already open."
    if votes.person < 0:
        raise ColonyError(f"A person shelved {task.id}, and only a person can reopen it.")
    if actor.role != Role.VALIDATOR:
        raise ColonyError(f"{task.id} is shelved.", "Vote +1 on it if the goal needs it.")
    tasks.vote(task, actor, 1, reason or "The goal needs it.")
    return f"{task.id} is open again."


def _set_directly(plan: Plan, task: Task, actor: Actor, status: Status, reason: str) -> str:
    """Sets the status at once, taking the task from any turn and from the gate."""
    lifecycle.take_back(plan, task)
    if status == "open":
        return reopen(task, actor)
    if status == "blocked":
        lifecycle.block(task, "question", reason)
    elif status == "done":
        done = Done(by="import" if is_agent(actor) else "person", iteration=actor.iteration)
        lifecycle.finish(task, done)
    else:
        lifecycle.drop(task)
    return f"{task.id} is {status}."


def reopen(task: Task, actor: Actor) -> str:
    """Opens the task afresh, and for a person takes it off the shelf."""
    if task.blocked and task.blocked.cause == "dependency":
        raise ColonyError(
            f"{task.id} is blocked by another task. {task.blocked.reason}",
            f"Retry that task, or run `colony plan update {task.id} --not-after ID`.",
        )
    lifecycle.reopen(task)
    if tally(task).shelved and not is_agent(actor):
        tasks.vote(task, actor, 1, "Taken off the shelf.")
    return f"{task.id} is open."
