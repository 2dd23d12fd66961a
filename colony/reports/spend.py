"""What turns cost. Unknown is never zero."""

from collections.abc import Iterable, Sequence

from pydantic import computed_field

from colony.journal.events import TurnEnded
from colony.journal.queries import field
from colony.journal.store import Journal
from colony.reports.base import View
from colony.text import plural


class Spend(View):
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
    """A turn that has not ended has spent something, and nobody knows how much."""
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


UNENDED = """kind = 'TurnStarted' AND NOT EXISTS (
    SELECT 1 FROM events AS ended INDEXED BY by_iteration WHERE ended.iteration = events.iteration
    AND ended.kind = 'TurnEnded' AND ended.seq > events.seq)"""


def by_role(journal: Journal, where: str, values: Sequence[object]) -> dict[str, Spend]:
    """`of_turn`, summed in SQL over the turns whose events pass a test."""
    cost, read, written = (field(f"usage.{n}") for n in ("cost", "input_tokens", "output_tokens"))
    # The LIMIT keeps SQLite from flattening the query, which would parse each event twice.
    rows = journal.query(
        f"""SELECT role, count(*), sum(cost), sum(coalesce(read + written, read, written)),
            count(cost), count(coalesce(read, written)), max(estimated AND cost IS NOT NULL)
        FROM (SELECT {field("role")} AS role, {cost} AS cost, {read} AS read, {written} AS written,
                {field("usage.estimated")} AS estimated
            FROM events WHERE {where}
            AND (kind = 'TurnEnded' OR {UNENDED}) LIMIT -1)
        GROUP BY role""",
        values,
    )
    return {
        role: Spend(
            turns=turns,
            cost=dollars,
            tokens=tokens,
            turns_with_cost=priced,
            turns_with_tokens=counted,
            estimated=bool(estimated),
        )
        for role, turns, dollars, tokens, priced, counted, estimated in rows
    }


def of_run(journal: Journal, run: int) -> dict[str, Spend]:
    return by_role(journal, "kind IN ('TurnStarted', 'TurnEnded') AND run = ?", (run,))
