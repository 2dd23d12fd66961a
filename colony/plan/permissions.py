"""Who may do what to a task."""

from colony.errors import ColonyError
from colony.plan.approaches import is_superseded
from colony.plan.models import COLONY, FINISHED, PERSON, Actor, Change, Outsider, Plan, Task, Turn
from colony.plan.roles import Role


def is_agent(actor: Actor) -> bool:
    """Returns whether the actor is neither a person nor Colony."""
    return actor.role not in (PERSON, COLONY)


def turn_of(plan: Plan, actor: Actor) -> Turn | None:
    """Returns the turn of a run's agent, and raises if it has ended. None for any other caller."""
    if not is_agent(actor) or isinstance(actor, Outsider):
        return None
    for turn in plan.turns:
        if (turn.iteration, turn.role) == (actor.iteration, actor.role) and not is_superseded(turn):
            return turn
    raise ColonyError(f"Iteration {actor.iteration} has ended, so it cannot change the plan.")


def has_claimed(turn: Turn | None, task: Task) -> bool:
    """Returns whether the turn is an implementer's, and this is its task."""
    return turn is not None and turn.role == Role.IMPLEMENTER and turn.task == task.id


def judged_by(plan: Plan, turn: Turn) -> list[Change]:
    """Returns the held changes that a reviewer's turn judges: those held before it began."""
    if turn.role != Role.REVIEWER:
        return []
    tasks = {turn.task, *turn.judges}
    return [
        change
        for change in plan.queue
        if change.held and change.task in tasks
        if max(change.iteration, change.held_after) < turn.iteration
    ]


def other_claimant(plan: Plan, task: Task, actor: Actor) -> str:
    """Returns the words for who has the task; empty if it is free or the actor's own."""
    own = turn_of(plan, actor)
    for turn in plan.turns:
        if has_claimed(turn, task):
            return "" if turn is own else f"iteration {turn.iteration}"
    if any(change.task == task.id for change in plan.queue):
        return "the gate, where its change is waiting"
    claimant = task.claimed_by
    if task.status != "in-progress" or claimant is None:
        return ""
    if claimant.role == PERSON:
        return "" if actor.role == PERSON else "a person"
    same = (claimant.iteration, claimant.role) == (actor.iteration, actor.role)
    return "" if same else f"iteration {claimant.iteration}"


def check_free(plan: Plan, task: Task, actor: Actor) -> None:
    """Raises if the task is claimed by anyone but the actor."""
    if claimant := other_claimant(plan, task, actor):
        fix = (
            "Leave a comment on it instead."
            if is_agent(actor)
            else f"`colony plan update {task.id} --status open` takes it back."
        )
        raise ColonyError(f"{task.id} is claimed by {claimant}.", fix)


def check_may_rewrite(plan: Plan, task: Task, actor: Actor) -> None:
    """Raises if the actor may not change what the task asks for."""
    if not is_agent(actor):
        return
    if isinstance(actor, Outsider):
        # The shell tool lets one iteration carry on with a task that an earlier one claimed.
        in_run = {turn.task for turn in plan.turns} | {change.task for change in plan.queue}
        if task.id not in in_run and (task.claimed_by is None or is_agent(task.claimed_by)):
            return
    elif task.status in FINISHED:
        raise ColonyError(f"{task.id} is {task.status}.", "Create a task for what is left.")
    if (turn := turn_of(plan, actor)) and has_claimed(turn, task):
        require_sole_turn(turn, "split or rewrite it")
    check_free(plan, task, actor)


def require_sole_turn(turn: Turn, action: str) -> None:
    """Raises if the turn is one of several that may be trying its task side by side."""
    if turn.approach:
        raise ColonyError(
            f"Other agents may be trying {turn.task} beside you, so you cannot {action}.",
            f'Leave that out, and say what is needed with `comment {turn.task} "..."`.',
        )


def validators_turn(plan: Plan, actor: Actor, action: str, persons_way: str = "") -> Turn:
    """Returns the actor's turn, and raises unless the actor is a running validator."""
    turn = turn_of(plan, actor)
    if not turn or turn.role != Role.VALIDATOR:
        fix = "" if is_agent(actor) else persons_way
        raise ColonyError(f"Only a running validator {action}.", fix)
    return turn


def require_person(actor: Actor, action: str) -> None:
    """Raises if an agent tries what only a person may do."""
    if is_agent(actor):
        raise ColonyError(f"Only a person can {action}.", "Say why in a vote or a comment.")
