"""How long to wait before an agent that has failed is tried again."""

from colony.agents.adapter import CREDIT_FIX, MODEL_FIX
from colony.agents.turn import TurnOutcome
from colony.settings import Limits

LONGEST_BACKOFF = 32
LOGIN_WAITS = 5
"""How many times in a row an agent whose login is refused is waited for and tried again."""


def backoff(limits: Limits, strikes: int) -> float:
    """Returns the seconds to wait after a failure that has `strikes` others before it."""
    return float(limits.backoff_seconds * min(2**strikes, LONGEST_BACKOFF))


def may_pass(fatal: TurnOutcome) -> bool:
    """Returns whether the cause of a fatal turn can go away with no person's help."""
    return fatal.fix not in (CREDIT_FIX, MODEL_FIX)
