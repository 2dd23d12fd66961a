"""Brings the plan up to date with the journal.

Whatever happens is first written to the journal and then applied to the plan, which remembers the
last event that it has seen. So a normal run and recovery from a crash are the same code.
"""

from colony.journal.events import Decided, Event, Faded, Regressed, TurnEnded
from colony.journal.store import Journal
from colony.loop.gate_effects import decide, regress
from colony.loop.turn_effects import end_turn
from colony.plan.models import SELF, Actor, Plan
from colony.plan.operation import Operation
from colony.plan.store import PlanStore
from colony.plan.tasks import lookup
from colony.settings import Limits
from colony.signals.outcomes import learn_from
from colony.signals.signals import faded, retire


class ApplyEvent(Operation):
    event: Event
    limits: Limits

    def apply(self, plan: Plan, actor: Actor) -> str:
        task = self.event.about[0]
        deleted = task is not None and lookup(plan, task) is None  # by a person, by hand
        match self.event:
            case TurnEnded():
                end_turn(plan, self.event, self.limits)
            case Decided() if not deleted:
                decide(plan, self.event, self.limits)
            case Regressed() if deleted:
                regress(plan, self.event.model_copy(update={"task": None}))
            case Regressed():
                regress(plan, self.event)
            case Faded():
                retire(plan, self.event.signals)
        learn_from(plan, self.event)
        plan.metadata.last_event = self.event.seq
        return ""


def apply_events(store: PlanStore, journal: Journal, limits: Limits) -> list[Event]:
    """Returns the events that were new to the plan."""
    seen = store.read().metadata.last_event
    events: list[Event] = journal.events(TurnEnded, Decided, Regressed, Faded, after=seen)
    if events:
        store.apply([ApplyEvent(event=event, limits=limits) for event in events], SELF)
        plan = store.read()
        # Nothing can revive a faded signal, so it is journalled once, wherever a crash falls.
        if gone := [signal for signal in plan.signals if faded(plan, signal)]:
            journal.add(Faded(signals=gone))
            events += apply_events(store, journal, limits)
    return events
