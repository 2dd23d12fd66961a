"""What a run may still spend. Checked before each launch; work in flight counts."""

import time
from dataclasses import dataclass, field

from colony.agents.registry import reports
from colony.journal.events import Quota, TurnEnded
from colony.loop.stop import RunResult
from colony.plan.roles import rules
from colony.project.options import DEFAULT_SECONDS, Options
from colony.settings import Settings
from colony.text import plural

WEEKLY_QUOTA = 0.9


def turned_away(turn: TurnEnded) -> bool:
    """Returns whether the provider refused the turn before it had spent anything."""
    # A cluster calls a turn lost when one worker's login is refused. Such a turn has a payer.
    on_one_worker = turn.ending == "lost" and turn.usage.billed is not None
    refused = on_one_worker or turn.ending in ("usage-limit", "outage", "fatal")
    return refused and not turn.usage.tokens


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
    """A run's limits on time, iterations, cost, tokens and weekly quota."""

    def __init__(self, options: Options, settings: Settings, now: float) -> None:
        self._options, self._settings = options, settings
        self.deadline = options.deadline or now + DEFAULT_SECONDS
        self.cost = SpendCap(options.max_cost)
        self.tokens = SpendCap(options.max_tokens)
        self._iterations = 0
        self._quotas: dict[str, list[Quota]] = {}

    def record(self, turn: TurnEnded, quotas: list[Quota]) -> None:
        """Counts what a turn has spent."""
        if turn.costs_iteration and rules(turn.role).counted:
            self._iterations += 1
        figures = () if turned_away(turn) else reports(turn.agent, self._settings)
        self.cost.settle(turn.iteration, turn.usage.cost if "cost" in figures else 0)
        self.tokens.settle(turn.iteration, turn.usage.tokens if "tokens" in figures else 0)
        if quotas:
            self._quotas[turn.agent] = quotas

    def lend_cost(self, iteration: int, agent: str, free_slots: int) -> float | None:
        """Returns a turn's share of `--max-cost`; None if its agent could not keep to one."""
        has_cost = "cost" in reports(agent, self._settings)
        return self.cost.lend(iteration, free_slots) if has_cost else None

    def affords_turn(self, in_flight: int) -> bool:
        """Returns whether one more turn fits beside those in flight."""
        within = self._iterations + in_flight < self._options.max_iterations
        return within and self.cost.affords_turn and self.tokens.affords_turn

    def spent(self, now: float) -> RunResult | None:
        """Returns the run's result if a limit has been reached, and else None."""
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
        # Whoever allows paid overage means to go past the subscription's limit.
        cap = options.max_quota or (None if self._settings.limits.paid_overage else WEEKLY_QUOTA)
        for agent, quotas in self._quotas.items():
            for quota in quotas:
                if cap and quota.weekly and quota.used >= cap and (quota.resets_at or now) >= now:
                    used = f"{agent} has used {quota.used:.0%} of its weekly quota"
                    return f"{used} (limit {cap:.0%})."
        return None
