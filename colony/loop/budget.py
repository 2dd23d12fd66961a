"""What a run may still spend. Checked before each launch; work in flight counts."""

import time
from dataclasses import dataclass, field

from colony.journal.events import UNCOUNTED, Quota, TurnEnded
from colony.loop.stop import RunResult
from colony.plan.roles import rules
from colony.project.options import DEFAULT_SECONDS, Options
from colony.text import plural

WEEK_MINUTES = 7 * 24 * 60
WEEKLY_QUOTA = 0.9


@dataclass
class SpendCap:
    """One cap, shared out so that the turns in flight cannot pass it together."""

    cap: float | None
    spent: float = 0
    turns: int = 0
    lent: dict[int, float] = field(default_factory=dict)

    @property
    def empty(self) -> bool:
        return self.cap is not None and self.spent >= self.cap

    @property
    def _usual(self) -> float:
        return self.spent / self.turns if self.turns else 0

    @property
    def _free(self) -> float:
        return (self.cap or 0) - self.spent - sum(self.lent.values())

    @property
    def affords_turn(self) -> bool:
        return self.cap is None or not self.lent or self._free > self._usual

    def lend(self, iteration: int, free_slots: int) -> float | None:
        """Sets a share of the cap aside for a turn, and returns it as the turn's own limit."""
        if self.cap is None:
            return None
        self.lent[iteration] = min(self._free, max(self._free / free_slots, 2 * self._usual))
        return self.lent[iteration]

    def settle(self, iteration: int, spent: float | None) -> None:
        """Replaces a turn's share by what it spent."""
        self.lent.pop(iteration, None)
        # A killed CLI reports nothing, and it would be wrong to take that for free.
        self.spent += self._usual if spent is None else spent
        if spent != 0:
            self.turns += 1


class Budget:
    """A run's limits on time, iterations, cost, tokens and quota."""

    def __init__(self, options: Options, now: float) -> None:
        self._options = options
        self.deadline = options.deadline or now + DEFAULT_SECONDS
        self.cost = SpendCap(options.max_cost)
        self.tokens = SpendCap(options.max_tokens)
        self._iterations = 0
        self._quotas: dict[str, list[Quota]] = {}

    def record(self, turn: TurnEnded, quotas: list[Quota]) -> None:
        """Counts what a turn has spent."""
        if turn.ending not in UNCOUNTED and rules(turn.role).counted:
            self._iterations += 1
        turned_away = turn.ending in ("usage-limit", "outage", "fatal") and not turn.usage.tokens
        self.cost.settle(turn.iteration, 0 if turned_away else turn.usage.cost)
        self.tokens.settle(turn.iteration, 0 if turned_away else turn.usage.tokens)
        if quotas:
            self._quotas[turn.agent] = quotas

    def affords_turn(self, in_flight: int) -> bool:
        """Whether one more turn fits beside those in flight."""
        within = self._iterations + in_flight < self._options.max_iterations
        return within and self.cost.affords_turn and self.tokens.affords_turn

    def spent(self, now: float) -> RunResult | None:
        """Why nothing more may be launched, if that is so."""
        reason = self._limit_reached(now)
        fix = f"Go on with `{self._options.again()}`."
        return RunResult("stopped", reason, fix) if reason else None

    def _limit_reached(self, now: float) -> str | None:
        options = self._options
        if now >= self.deadline:
            return f"The time limit ({time.strftime('%H:%M', time.localtime(self.deadline))}) came."
        if self._iterations >= options.max_iterations:
            return f"The limit of {plural(options.max_iterations, 'iteration')} was reached."
        if self.cost.empty:
            return f"The cost limit of ${options.max_cost:,.2f} was reached."
        if self.tokens.empty:
            return f"The limit of {options.max_tokens:,} tokens was reached."
        for agent, quotas in self._quotas.items():
            for quota in quotas:
                weekly = (quota.minutes or 0) >= WEEK_MINUTES
                cap = options.max_quota or (WEEKLY_QUOTA if weekly else None)
                if cap and quota.used >= cap and (quota.resets_at or now) >= now:
                    window = "weekly quota" if weekly else "quota"
                    return f"{agent} has used {quota.used:.0%} of its {window} (limit {cap:.0%})."
        return None
