"""The operation behind `colony plan signal`."""

from colony.plan.limits import SIGNAL_BYTES, checked, checked_path
from colony.plan.models import Actor, Plan, SignalKind
from colony.plan.operation import Operation
from colony.plan.rules import turn_of


class LeaveSignal(Operation):
    kind: SignalKind
    text: str
    path: str = ""

    def apply(self, plan: Plan, actor: Actor) -> str:
        from colony.plan.sightings import report  # most calls compare no text

        turn_of(plan, actor)
        text = checked(self.text, "signal", SIGNAL_BYTES)
        return report(plan, actor, self.kind, text, checked_path(self.path))
