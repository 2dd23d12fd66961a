"""Sums and formats what turns cost. An unknown cost is never shown as zero."""

from collections.abc import Iterable

from pydantic import computed_field

from colony.journal import queries
from colony.journal.events import Decided, TurnEnded
from colony.journal.store import Journal
from colony.reports.base import View
from colony.reports.document import Figure
from colony.text import plural


class Spend(View):
    """The dollars and tokens of some turns, and how many of those turns reported each."""

    turns: int = 0
    cost: float | None = None
    """Dollars, over the turns that reported any."""
    tokens: int | None = None
    turns_with_cost: int = 0
    turns_with_tokens: int = 0
    estimated: bool = False
    """Some of the cost is list price for what a subscription paid."""

    @property
    def cost_text(self) -> str:
        if self.cost is None:
            return "cost unknown" if self.turns else "nothing spent"
        dollars = f"${self.cost:,.4f}" if 0 < self.cost < 0.01 else f"${self.cost:,.2f}"
        least = "at least " if self.turns_with_cost < self.turns else ""
        return f"{least}{dollars}{' (estimate)' if self.estimated else ''}"

    @property
    def tokens_text(self) -> str:
        if self.tokens is None:
            return "tokens unknown" if self.turns else ""
        least = "at least " if self.turns_with_tokens < self.turns else ""
        for size, unit in ((10**9, "B"), (10**6, "M"), (10**3, "k")):
            if self.tokens >= size:
                return f"{least}{self.tokens * 10 // size / 10:g}{unit} tokens"
        return least + plural(self.tokens, "token")

    @computed_field  # type: ignore[prop-decorator]
    @property
    def text(self) -> str:
        if self.turns and self.cost is None and self.tokens is None:
            return "spend unknown"
        return ", ".join(filter(None, (self.cost_text, self.tokens_text)))


def total(parts: Iterable[Spend]) -> Spend:
    """Returns the sum of several spends."""
    parts = list(parts)
    costs = [part.cost for part in parts if part.cost is not None]
    tokens = [part.tokens for part in parts if part.tokens is not None]
    return Spend(
        turns=sum(part.turns for part in parts),
        cost=sum(costs) if costs else None,
        tokens=sum(tokens) if tokens else None,
        turns_with_cost=sum(part.turns_with_cost for part in parts),
        turns_with_tokens=sum(part.turns_with_tokens for part in parts),
        estimated=any(part.estimated for part in parts),
    )


def of_turn(turn: TurnEnded | None) -> Spend:
    """Returns the spend of one turn, which is unknown until the turn has ended."""
    if turn is None:
        return Spend(turns=1)
    usage = turn.usage
    return Spend(
        turns=1,
        cost=usage.cost,
        tokens=usage.tokens,
        turns_with_cost=int(usage.cost is not None),
        turns_with_tokens=int(usage.tokens is not None),
        estimated=usage.estimated and usage.cost is not None,
    )


def _by_role(usages: list[queries.RoleUsage]) -> dict[str, Spend]:
    return {
        usage.role: Spend(
            turns=usage.turns,
            cost=usage.cost,
            tokens=usage.tokens,
            turns_with_cost=usage.turns_with_cost,
            turns_with_tokens=usage.turns_with_tokens,
            estimated=bool(usage.estimated),
        )
        for usage in usages
    }


def of_run(journal: Journal, runs: queries.Runs) -> dict[str, Spend]:
    """Returns the spend of each role in a run, or in several."""
    return _by_role(queries.usage_of_run(journal, runs))


def together(*runs: dict[str, Spend]) -> dict[str, Spend]:
    """Returns the spend of each role, summed over several runs."""
    roles = sorted({role for run in runs for role in run})
    return {role: total(run[role] for run in runs if role in run) for role in roles}


def of_task(journal: Journal, task: str) -> Spend:
    """Returns the spend of every turn on a task, in any run."""
    return total(_by_role(queries.usage_of_task(journal, task)).values())


def of_landing(journal: Journal, landing: Decided) -> Spend:
    """Returns the spend of the turns that led to a landing, its reviews included."""
    return total(_by_role(queries.usage_of_landing(journal, landing)).values())


def spend_figure(spend: Spend) -> Figure:
    cost = spend.cost_text.removeprefix("cost ").removesuffix(" (estimate)")
    estimate = "an estimate: list price of what a subscription paid" if spend.estimated else ""
    return Figure("Cost", cost, "; ".join(filter(None, (spend.tokens_text, estimate))))
