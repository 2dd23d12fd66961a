"""The circuit breaker: pure steps from one state to the next, and the function that saves them."""

from collections.abc import Callable
from typing import Literal

from colony.journal.events import BreakerMoved, BreakerState
from colony.journal.store import Journal
from colony.settings import BreakerSettings
from colony.text import join_first, plural

KEY = "breaker"
FEWEST_TASKS = 3
LANDINGS_TO_CLOSE = 2
KEPT_FAILURES = 5000


def _opened(
    state: BreakerState, cause: Literal["health", "reverts", "attempts"], reason: str
) -> BreakerState:
    return (
        state if state.state == "open" else BreakerState(state="open", cause=cause, reason=reason)
    )


def measured(
    state: BreakerState, limits: BreakerSettings, score: float, passing: bool
) -> BreakerState:
    """Records a health score, and opens the breaker if health has fallen too far.

    A fall does not count while every sensor is `passing`.
    """
    if state.scores and not passing:
        last, peak = state.scores[-1], max(state.scores)
        if last >= limits.floor > score:
            reason = f"Health fell from {last:.2f} to {score:.2f}, through {limits.floor:g}."
            return _opened(state, "health", reason)
        if round(peak - score, 9) > limits.drop:
            reason = f"Health fell from {peak:.2f} to {score:.2f}, by more than {limits.drop:g}."
            return _opened(state, "health", reason)
    # The last entry stands for the latest landing, whose watch sensors report after it.
    earlier = [] if passing else state.scores[:-1] or state.scores
    return state.model_copy(update={"scores": [*earlier, score]})


def recovered(state: BreakerState) -> BreakerState:
    """Half-opens the breaker, now that every sensor has seen the tip and passes."""
    if state.state != "open" or state.cause == "attempts":
        return state
    return state.model_copy(update={"state": "half-open", "scores": state.scores[-1:]})


def landed(state: BreakerState, limits: BreakerSettings, revert: bool) -> BreakerState:
    """Counts a landing: too many reverts open the breaker, and good ones close it."""
    reverts = [*state.reverts, revert][-limits.window :]
    scores = [*state.scores, *state.scores[-1:]][-limits.window - 1 :]
    state = state.model_copy(update={"reverts": reverts, "scores": scores})
    if revert and sum(reverts) >= limits.reverts:
        reason = f"{sum(reverts)} of the last {plural(len(reverts), 'landing')} were reverts."
        return _opened(state, "reverts", reason)
    if state.state != "half-open":
        return state
    good = 0 if revert else state.good + 1
    return closed(state) if good >= LANDINGS_TO_CLOSE else state.model_copy(update={"good": good})


def attempted(
    state: BreakerState, limits: BreakerSettings, workers: int, task: str, failed: bool
) -> BreakerState:
    """Counts an attempt, and opens the breaker after too many failures in a row."""
    failures = [*state.failures, task][-KEPT_FAILURES:] if failed else []
    state = state.model_copy(update={"failures": failures})
    tasks = list(dict.fromkeys(failures))
    if len(failures) >= limits.failures and len(tasks) >= max(FEWEST_TASKS, workers):
        reason = f"{len(failures)} attempts in a row failed, on {join_first(tasks)}."
        return _opened(state, "attempts", reason)
    return state


def restarted(state: BreakerState) -> BreakerState:
    """Forgets failed attempts at the start of a build, and closes a breaker that they opened."""
    state = state.model_copy(update={"failures": []})
    return closed(state) if state.cause == "attempts" else state


def rebased(state: BreakerState) -> BreakerState:
    """Forgets the health scores, because the sensors that gave them have changed."""
    return state.model_copy(update={"scores": []})


def closed(state: BreakerState) -> BreakerState:
    """Returns the closed state, which remembers only the latest score."""
    return BreakerState(scores=state.scores[-1:])


def load(journal: Journal) -> BreakerState:
    """Returns the breaker's saved state."""
    return journal.load(KEY, BreakerState) or BreakerState()


def move(journal: Journal, step: Callable[[BreakerState], BreakerState]) -> None:
    """Applies one step to the saved state, and journals it if the breaker opens or closes.

    It reads and writes in one transaction, since another process may reset the breaker.
    """
    with journal.together():
        old = load(journal)
        new = step(old)
        if new != old:
            journal.save(KEY, new)
        if new.state != old.state:
            journal.add(BreakerMoved(state=new.state, cause=new.cause, reason=new.reason))


def reset(journal: Journal) -> None:
    """Closes the breaker."""
    move(journal, closed)
