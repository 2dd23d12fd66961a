"""Finds the reported bugs that nobody has answered, and records a validator's answers.

A bug's signal makes a task only on consensus, and that task may be left over as housekeeping. So
the validator is asked about each, and the report lists what remains.
"""

from colony.errors import ColonyError
from colony.plan import lifecycle
from colony.plan.models import PROBLEMS, Actor, Plan, Signal, Task
from colony.plan.tasks import comment, find, lookup
from colony.signals.signals import SIGHTING, find_signal, live, now, quotes, revise, sources, state


def is_open_bug(plan: Plan, signal: Signal) -> bool:
    """Returns whether a signal is an unanswered bug, which would not keep a run from completing."""
    if signal.kind != "bug" or signal.not_reproduced:
        return False
    found = state(plan, signal)
    if found == "taken":
        return find(plan, signal.task or "").housekeeping
    return found in ("open", "suppressed")


def open_bugs(plan: Plan) -> list[Signal]:
    """Returns the open bugs: those with the most sources first, and of those the oldest."""
    found = [signal for signal in live(plan) if is_open_bug(plan, signal)]
    return sorted(found, key=lambda signal: -sources(signal))


def find_bug(plan: Plan, id: str) -> Signal:
    """Returns the bug's signal with this id, answered or not, or raises."""
    if (signal := find_signal(plan, id)).kind != "bug":
        raise ColonyError(f"{signal.id} is no bug.", "Only a bug takes this answer: leave it out.")
    return signal


def find_problem(plan: Plan, id: str) -> Signal:
    """Returns the signal with this id, or raises unless it is of a kind that a task can settle."""
    if (signal := find_signal(plan, id)).kind not in PROBLEMS:
        raise ColonyError(f"{signal.id} is a {signal.kind}, not a problem.", "Leave it out.")
    return signal


def mark_reproduced(plan: Plan, signal: Signal, task: Task, actor: Actor) -> None:
    """Makes the task stand for the signal, in place of any housekeeping that was made of it."""
    earlier = lookup(plan, signal.task) if signal.task else None
    if earlier is task:
        return
    replaced = earlier and earlier.housekeeping and earlier.signals == [signal.id]
    if earlier and replaced and earlier.status in ("open", "blocked"):
        lifecycle.drop(earlier)
        comment(earlier, actor, f"{task.id} takes its place.")
    revise(plan, signal, task=task.id, not_reproduced="")
    comment(task, actor, "\n".join([f"It reproduces {signal.id}, reported by:", *quotes(signal)]))


def mark_not_reproduced(plan: Plan, signal: Signal, reason: str) -> None:
    """Records why a bug did not reproduce, and renews its signal so that the report lists it."""
    revise(plan, signal, not_reproduced=reason, strength=SIGHTING, at=now(plan))
