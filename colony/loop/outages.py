"""Tells a provider that is down from one piece of work that it always fails on."""

from collections import Counter
from dataclasses import dataclass

from colony.journal.events import TurnEnded

RETRIES = 2
"""Tries in a row that the same work gets before other work goes first."""
PROOFS = 3
"""How often it must fail after other work has succeeded, before the fault is taken for its own."""


@dataclass
class _Streak:
    failures: int = 0
    proofs: int = 0
    successes: int = 0
    """How many turns its agent had finished when it last failed."""


class Outages:
    def __init__(self) -> None:
        self._streaks: dict[tuple[str, str, str | None], _Streak] = {}
        self._successes: Counter[str] = Counter()

    def singles_out(self, turn: TurnEnded) -> bool:
        """Hears of a turn's end, and says whether it was an outage of that work's own making."""
        key = (turn.agent, turn.role, turn.task)
        if turn.ending == "finished":
            self._successes[turn.agent] += 1
            self._streaks.pop(key, None)
        if turn.ending not in ("outage", "usage-limit"):
            return False
        successes = self._successes[turn.agent]
        streak = self._streaks.setdefault(key, _Streak(successes=successes))
        proof = turn.ending == "outage" and not turn.edited and successes > streak.successes
        streak.failures += 1
        streak.proofs += proof
        streak.successes = successes
        return proof and streak.proofs >= PROOFS

    def gives_way(self, agent: str, role: str, task: str | None) -> bool:
        streak = self._streaks.get((agent, role, task), _Streak())
        return streak.failures >= RETRIES and streak.successes == self._successes[agent]
