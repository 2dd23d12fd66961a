"""Who pays for a run's turns, and the cap on billed turns that a run has by default."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from colony.agents.adapter import Login
from colony.agents.registry import reports
from colony.agents.turn import DOLLARS_PER_TOKEN, dollars
from colony.errors import ColonyError
from colony.jobs.pool import Logins
from colony.journal.events import Event, TurnEnded
from colony.loop.budget import SpendCap, turned_away
from colony.loop.stop import RunResult
from colony.project.options import Options
from colony.settings import Settings

DEFAULT_DOLLARS = 50
DEFAULT_TOKENS = round(DEFAULT_DOLLARS / DOLLARS_PER_TOKEN)


def payer(logins: Sequence[Login | None]) -> str:
    """Returns the words for who pays for one agent, given its login on each machine."""
    names = (login.payer if login else "a login that Colony cannot see" for login in logins)
    return " or ".join(dict.fromkeys(names))


class Billing:
    """Counts billed turns against the default cap, which applies where no option sets one.

    Whether a turn is billed is decided where it runs, since machines have logins of their own and
    a subscription may go over to paid overage. Only the coordinator's thread changes the counts.
    """

    def __init__(self, options: Options, settings: Settings, logins: Callable[[], Logins]) -> None:
        """Sets up the count. `logins` returns the agents' logins, which change with the workers."""
        self._options, self._settings, self._logins = options, settings, logins
        self._cap = SpendCap(DEFAULT_DOLLARS)
        self._reports = {agent: reports(agent, settings) for agent in logins()}
        given = {"cost": options.max_cost, "tokens": options.max_tokens}
        self._given = {figure for figure, cap in given.items() if cap is not None}
        self._seen_billed: set[str] = set()
        """The agents that have met the cap in a turn, and that have been billed ever since."""
        self._in_flight: set[int] = set()
        self._told = {(agent, login) for agent, each in logins().items() for login in each}
        self._told_of_cap = False

    def check_caps(self) -> None:
        """Raises if a cap was given in a unit that one of the agents does not report.

        Such a cap passes if another binds that agent, or if it replaces the default cap of a billed
        agent while this one is not known to be billed. Else that cap could never be raised.
        """
        for agent, figures in self._reports.items():
            lacking = set() if self._given & figures else self._given - figures
            if not self._is_billed(agent):
                lacking -= {f for name in self._billable() for f in self._reports[name]}
            if self._options.max_quota is not None:
                lacking |= {"quota"} - figures
            if figure := min(lacking, default=None):
                usable = [f"--max-{other}" for other in sorted(figures)]
                raise ColonyError(
                    f"--max-{figure} cannot be enforced: {agent} does not report its {figure}.",
                    f"Use {', '.join([*usable, '--for'])} or a number of iterations instead.",
                )

    def payers(self) -> dict[str, str]:
        """Returns who pays for each agent."""
        return {agent: payer(logins) for agent, logins in self._logins().items()}

    def statement(self) -> str:
        """Returns a sentence for each cap on spending; "" if nothing is billed or capped."""
        options, capped, parts = self._options, self._under_default_cap(), []
        if options.max_cost is not None:
            parts.append(f"The cost limit is ${options.max_cost:,.2f}.")
        if options.max_tokens is not None:
            parts.append(f"The limit is {options.max_tokens:,} tokens.")
        if capped:
            option = "--max-cost" if self._all_report_cost(capped) else "--max-tokens"
            what = "Billed turns" if any(map(self._is_billed, capped)) else "Turns on paid overage"
            parts.append(f"{what} stop at {self._amount()}; {option} sets another cap.")
        if parts and (unseen := [name for name, figures in self._reports.items() if not figures]):
            parts.append(f"No cap counts {', '.join(unseen)}, which reports no spend.")
        return " ".join(parts)

    def lend(self, iteration: int, agent: str, free_slots: int) -> float | None:
        """Returns what a turn may spend if it is billed; None if the cap does not bind it."""
        if not self._has_default_cap(agent):
            return None
        self._in_flight.add(iteration)
        if agent not in self._billable() or self._cap.empty:
            return max(DEFAULT_DOLLARS - self._cap.spent, 0)  # in case it is billed after all
        return self._cap.lend(iteration, free_slots)

    def on_event(self, event: Event) -> None:
        """Counts what a turn was billed, as it ends."""
        if isinstance(event, TurnEnded) and event.iteration in self._in_flight:
            self._in_flight.remove(event.iteration)
            self._settle(event)

    def affords(self, agent: str) -> bool:
        """Returns whether a turn of this agent fits beside those in flight."""
        if agent not in self._under_default_cap():
            return True
        return not self.exhausted(agent) and (self._cap.empty or self._cap.affords_turn)

    def exhausted(self, agent: str) -> bool:
        """Returns whether the default cap keeps this agent from working for the rest of the run."""
        return self._cap.empty and self._has_default_cap(agent) and self._is_billed(agent)

    def reached(self) -> RunResult:
        """Returns the result of a run that the default cap stops, with how to raise the cap."""
        if self._all_report_cost(self._under_default_cap()):
            raised = replace(self._options, max_cost=2 * DEFAULT_DOLLARS)
        else:
            raised = replace(self._options, max_tokens=2 * DEFAULT_TOKENS)
        return RunResult(
            "stopped",
            f"The default cap on billed turns, {self._amount()}, was reached.",
            f"Spend as much again with `{self._options.again()}`, "
            f"or raise the cap: `{raised.again()}`.",
        )

    def notices(self) -> list[str]:
        """Returns new notices: of a login that has joined, or a cap that stops only some agents."""
        found = [(agent, login) for agent, logins in self._logins().items() for login in logins]
        new = [pair for pair in found if pair not in self._told]
        self._told.update(new)
        notices = [f"On another worker, {payer([login])} pays for {agent}." for agent, login in new]
        if any(login is None or login.billed for _, login in new):
            notices += filter(None, [self.statement()])
        stopped = list(filter(self.exhausted, self._reports))
        if 0 < len(stopped) < len(self._reports) and not self._told_of_cap:
            self._told_of_cap = True
            end = self.reached()
            notices.append(f"{end.reason} The run goes on without {', '.join(stopped)}. {end.fix}")
        return notices

    def _settle(self, turn: TurnEnded) -> None:
        billed = turn.usage.billed
        if billed is None:  # it was lost with its worker, or never began
            billed = self._is_billed(turn.agent)
        elif not billed:
            self._seen_billed.discard(turn.agent)
        spent = dollars(turn.usage) if billed and not turned_away(turn) else 0
        self._cap.settle(turn.iteration, spent)
        # A turn can pass the cap with its last response, and then it ends as finished.
        if turn.usage.billed and (turn.ending == "budget" or self._cap.empty):
            self._seen_billed.add(turn.agent)

    def _is_billed(self, agent: str) -> bool:
        """Returns whether the agent's next turn may be billed. An unknown login counts as such."""
        logins = self._logins().get(agent, []) if self._reports[agent] else []
        return agent in self._seen_billed or any(not login or login.billed for login in logins)

    def _billable(self) -> list[str]:
        """Returns the agents that are billed, or are allowed to go over to paid overage."""
        overage = self._settings.limits.paid_overage
        return [a for a, seen in self._reports.items() if seen and (overage or self._is_billed(a))]

    def _has_default_cap(self, agent: str) -> bool:
        return bool(self._reports[agent]) and not self._given & self._reports[agent]

    def _under_default_cap(self) -> list[str]:
        return list(filter(self._has_default_cap, self._billable()))

    def _all_report_cost(self, agents: list[str]) -> bool:
        return all("cost" in self._reports[agent] for agent in agents)

    def _amount(self) -> str:
        """Returns the default cap in the units that the billed agents report."""
        agents = self._under_default_cap()
        unpriced = [agent for agent in agents if "cost" not in self._reports[agent]]
        if not unpriced:
            return f"${DEFAULT_DOLLARS}"
        if unpriced == agents:
            return f"{DEFAULT_TOKENS:,} tokens"
        rate = f"${DOLLARS_PER_TOKEN * 10**6:g} for a million tokens of {', '.join(unpriced)}"
        return f"${DEFAULT_DOLLARS} (counting {rate})"
