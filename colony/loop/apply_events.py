"""Brings the plan up to date with the journal.

The end of a turn and the gate's findings are first written to the journal and then applied to the
plan, which remembers the last event that it has seen. So a normal run and recovery from a crash
are the same code.
"""

from colony.journal.events import Decided, Event, Faded, Judged, PersonDecided, Regressed, TurnEnded
from colony.journal.store import Journal
from colony.loop.attempts import AttemptOutcome, attempt_outcome
from colony.loop.gate_effects import apply_decision, apply_regression
from colony.loop.turn_effects import apply_verdict, end_turn
from colony.plan.models import SELF, Actor, Plan
from colony.plan.operation import Operation
from colony.plan.store import PlanStore
from colony.plan.tasks import lookup
from colony.settings import Limits
from colony.signals.outcomes import learn_from
from colony.signals.signals import faded, retire

APPLIED = (TurnEnded, Judged, Decided, PersonDecided, Regressed, Faded)


class ApplyEvent(Operation):
    """Applies one event to the plan."""

    event: Event
    limits: Limits
    attempt: AttemptOutcome | None = None
    """Set by `apply`: the attempt that the event ended."""

    def apply(self, plan: Plan, actor: Actor) -> str:
        task = self.event.about[0]
        deleted = task is not None and lookup(plan, task) is None  # by a person, by hand
        match self.event:
            case TurnEnded():
                self.attempt = end_turn(plan, self.event, self.limits)
            case Judged():
                self.attempt = apply_verdict(plan, self.event, self.limits)
            case Decided() if not deleted:
                self.attempt = apply_decision(plan, self.event, self.limits)
            case PersonDecided():  # its command has changed the plan already
                self.attempt = attempt_outcome(plan, self.event)
            case Regressed() if deleted:
                apply_regression(plan, self.event.model_copy(update={"task": None}))
            case Regressed():
                apply_regression(plan, self.event)
            case Faded():
                retire(plan, self.event.signals)
        learn_from(plan, self.event)
        plan.metadata.last_event = self.event.seq
        return ""


def apply_events(store: PlanStore, journal: Journal, limits: Limits) -> list[AttemptOutcome]:
    """Applies the events that are new to the plan, and returns the attempts that they ended."""
    events: list[Event] = journal.events(*APPLIED, after=store.read().metadata.last_event)
    if not events:
        return []
    steps = [ApplyEvent(event=event, limits=limits) for event in events]
    store.apply(steps, SELF)
    attempts = [step.attempt for step in steps if step.attempt]
    plan = store.read()
    # Nothing can revive a faded signal, so it is journalled once, wherever a crash falls.
    if gone := [signal for signal in plan.signals if faded(plan, signal)]:
        journal.add(Faded(signals=gone))
        attempts += apply_events(store, journal, limits)
    return attempts
