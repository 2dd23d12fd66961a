"""A plan in memory, and short ways to act on it."""

from colony.journal.events import Decided
from colony.loop.apply_events import ApplyEvent
from colony.operations.batch import Batch
from colony.operations.commands import LeaveSignal
from colony.plan.lifecycle import claim
from colony.plan.models import SELF, Actor, Change, Outsider
from colony.plan.tasks import find
from colony.settings import Limits

PERSON = Actor()
CRASH = "parse_date crashes on an empty string"
REWORDED = "An empty string makes parse_date raise an exception"


def agent(iteration, role="reviewer"):
    return Outsider(iteration=iteration, role=role)


def do(plan, actor, *operations):
    return Batch(steps=list(enumerate(operations, 1))).apply(plan, actor)


def see(plan, iteration, text=CRASH, kind="bug", path="src/dates.py"):
    return do(plan, agent(iteration), LeaveSignal(kind=kind, text=text, path=path))


def confirm(plan, text=CRASH, **fields):
    see(plan, 1, text, **fields)
    return see(plan, 2, text, **fields)


def wait(plan, iterations):
    plan.metadata.total_iterations += iterations
    plan.metadata.last_iteration += iterations


def settle(plan, event):
    ApplyEvent(event=event, limits=Limits()).apply(plan, SELF)


def gate(plan, id, result, kind="work", files=("src/dates.py",), **fields):
    """One more iteration, whose change for the task meets this result."""
    wait(plan, 1)
    task, number = find(plan, id), plan.metadata.last_iteration
    if kind == "work":
        claim(task, Actor(iteration=number, role="implementer"))
    who = {"iteration": number, "role": "implementer", "task": id}
    change = Change(**who, title=task.title, kind=kind, commit=f"c{number}")
    plan.queue.append(change)
    settle(plan, Decided(change=change, result=result, commit="landed", files=files, **fields))
