"""The operations with which a validator and a reviewer answer questions about signals."""

from colony.errors import ColonyError
from colony.plan.limits import SIGNAL_BYTES, checked
from colony.plan.models import Actor, Plan
from colony.plan.operation import Operation
from colony.plan.permissions import is_agent, turn_of, validators_turn
from colony.plan.roles import Role
from colony.text import one_line


class NotReproduced(Operation):
    """Records why a validator makes no task of a reported bug."""

    id: str
    reason: str

    def apply(self, plan: Plan, actor: Actor) -> str:
        from colony.signals.bugs import find_bug, mark_not_reproduced

        action = "says that it could not reproduce a bug"
        validators_turn(plan, actor, action, "A person uses `colony dismiss`.")
        signal = find_bug(plan, self.id)
        reason = one_line(checked(self.reason, "reason", SIGNAL_BYTES), SIGNAL_BYTES)
        mark_not_reproduced(plan, signal, reason)
        return f"{signal.id} was not reproduced. The report will quote your reason."


class JudgeMatch(Operation):
    """Records whether a signal is the same as the earlier report that it resembles."""

    id: str
    same: bool

    def apply(self, plan: Plan, actor: Actor) -> str:
        from colony.signals import matches  # most calls compare no text
        from colony.signals.signals import find_signal

        turn = turn_of(plan, actor)
        if is_agent(actor) and not (turn and turn.role == Role.REVIEWER):
            raise ColonyError("Only a running reviewer or a person says that two reports are one.")
        signal = find_signal(plan, self.id)
        other = next((b for a, b in matches.possible_matches(plan) if a.id == signal.id), None)
        if other is None:  # No error, since it may have been settled while the turn ran.
            return f"{signal.id} has no possible match to settle. Give the later id of a pair."
        return (matches.merge if self.same else matches.keep_apart)(plan, signal, other, actor)
