"""Lists signals for people, agents and scripts."""

from colony.errors import ColonyError
from colony.plan.models import LESSONS, Actor, Model, Plan, Signal
from colony.plan.permissions import is_agent
from colony.plan.roles import Role
from colony.signals.bugs import is_open_bug
from colony.signals.signals import find_signal, live, now, quotes, sources, state, strength
from colony.text import one_line, plural

AGENT_ROWS = 20
BUG_ROWS = 100
"""The most signals that an agent is asked about at once. The rest follow as these are answered."""


class SignalRow(Signal):
    """A signal with its strength as of now."""

    state: str
    sources: int

    def headline(self) -> str:
        place = f" ({one_line(self.path)})" if self.path else ""
        status = f"{self.state} as {self.task}" if self.state == "taken" else self.state
        facts = f"{self.kind}, {status}, {self.strength:.2f}, {plural(self.sources, 'source')}"
        return f"{self.id}  {facts}: {one_line(self.text, 2000)}{place}"

    def details(self) -> list[str]:
        return [
            *(f"  {one_line(quote, 2100)}" for quote in quotes(self)),
            *(f"  Made no task: {one_line(refusal.detail)}" for refusal in self.refusals),
            *([f"  May be the same as {one_line(self.resembles, 300)}"] if self.resembles else []),
            *([f"  Not reproduced: {self.not_reproduced}"] if self.not_reproduced else []),
            *([f"  Dismissed: {one_line(self.dismissed)}"] if self.dismissed else []),
            *([f"  Related: {', '.join(self.links)}"] if self.links else []),
        ]


class SignalList(Model):
    """The output of `colony plan signals`. A list of one signal also shows its details."""

    signals: list[SignalRow]

    def text(self) -> str:
        lines = [row.headline() for row in self.signals] or ["There are no signals."]
        return "\n".join(lines + (self.signals[0].details() if len(self.signals) == 1 else []))


def listing(plan: Plan, actor: Actor, id: str = "") -> SignalList:
    """Returns the live signals, strongest first, or only the one with this id.

    An agent is not shown what awaits a second source, because an echo would confirm nothing.
    The validator is shown the open bugs, and a reviewer the possible matches, which they answer.
    """
    signals = [find_signal(plan, id)] if id else live(plan)
    signals.sort(key=lambda signal: -strength(plan, signal))
    if is_agent(actor):
        asked = _asked_about(plan, actor.role, signals)[:BUG_ROWS]
        rest = [s for s in signals if s.task or (s.kind in LESSONS and not s.dismissed)]
        signals = asked + [s for s in rest[:AGENT_ROWS] if s not in asked]
        if id and not signals:
            raise ColonyError(
                f"{one_line(id)} is not shown to agents.", "Report what you see yourself."
            )
        tasks = {task.id for task in plan.tasks}  # A related signal may be one of the hidden.
        signals = [
            signal.model_copy(update={"links": [id for id in signal.links if id in tasks]})
            for signal in signals
        ]
    return SignalList(signals=[_row(plan, signal) for signal in signals])


def _asked_about(plan: Plan, role: str, signals: list[Signal]) -> list[Signal]:
    """Returns the signals that this role's prompt asks about."""
    if role == Role.REVIEWER:
        from colony.signals.matches import possible_matches  # most calls compare no text

        paired = {signal.id for pair in possible_matches(plan) for signal in pair}
        return [signal for signal in signals if signal.id in paired]
    return [signal for signal in signals if role == Role.VALIDATOR and is_open_bug(plan, signal)]


def _row(plan: Plan, signal: Signal) -> SignalRow:
    current = {"strength": round(strength(plan, signal), 3), "at": now(plan)}
    facts = {"state": state(plan, signal), "sources": sources(signal)}
    return SignalRow.model_validate({**dict(signal), **current, **facts})
