"""Finding the approaches of a task that has fanned out. `loop/fan_out.py` has their rules."""

from colony.plan.models import Approach, Task, Turn


def approach_of(task: Task, iteration: int) -> Approach | None:
    """Returns the approach that this iteration takes, or took, while the fan-out lasts."""
    return next((each for each in task.approaches if each.iteration == iteration), None)


def own_copy(task: Task, iteration: int) -> Task:
    """Returns the task as this iteration has it: its approach's copy, or else the task itself."""
    approach = approach_of(task, iteration)
    return approach.task if approach else task


def is_superseded(turn: Turn) -> bool:
    """Returns whether the turn's fan-out is over: a rival landed, or a person took the task."""
    return bool(turn.approach) and turn.task is None
