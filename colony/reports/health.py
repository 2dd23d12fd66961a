"""The sensors, the weighted score and its trend, and the circuit breaker."""

from typing import Literal

from colony.journal.events import BreakerMoved, BreakerState, Measured, SensorState
from colony.journal.queries import field
from colony.journal.store import Journal
from colony.paths import ProjectPaths
from colony.reports.base import View, command
from colony.reports.event_text import Moment, moments

TREND = 20


class HealthPoint(View):
    at: float
    score: float


class Health(View):
    score: float | None = None
    """From 0 to 1; None if nothing has been measured."""
    commit: str | None = None
    at: float | None = None
    sensors: list[SensorState] = []
    trend: Literal["rising", "steady", "falling"] | None = None
    history: list[HealthPoint] = []
    """The measurements that the trend is taken over."""


class BreakerView(View):
    state: Literal["closed", "open", "half-open"] = "closed"
    cause: str | None = None
    reason: str = ""
    meaning: str
    moves: list[Moment] = []
    commands: list[str] = []


def health(paths: ProjectPaths) -> Health:
    with Journal(paths.state) as journal:
        return health_in(journal)


def health_in(journal: Journal) -> Health:
    last = journal.latest(Measured)
    if last is None or not last.sensors:
        return Health()
    rows = journal.query(
        f"""SELECT {field("at")}, {field("score")} FROM events WHERE kind = 'Measured'
        AND json_array_length(body, '$.sensors') ORDER BY run DESC, seq DESC LIMIT {TREND}"""
    )
    history = [HealthPoint(at=at, score=score) for at, score in reversed(rows)]
    view = Health(
        score=last.score, commit=last.commit, at=last.at, sensors=last.sensors, history=history
    )
    if len(history) > 1:
        change = round(last.score - history[0].score, 2)
        view.trend = "rising" if change > 0 else "falling" if change < 0 else "steady"
    return view


def breaker(paths: ProjectPaths) -> BreakerView:
    with Journal(paths.state) as journal:
        return breaker_in(journal)


def breaker_in(journal: Journal) -> BreakerView:
    saved = journal.load("breaker", BreakerState) or BreakerState()
    meaning = {
        "closed": "Work is dispatched and lands as usual.",
        "open": "Only repairs and reverts are dispatched and land.",
        "half-open": "One change is tried at a time; two good landings close it.",
    }
    return BreakerView(
        state=saved.state,
        cause=saved.cause,
        reason=saved.reason,
        meaning=meaning[saved.state],
        moves=moments(journal.events(BreakerMoved, last=5)),
        commands=[command("breaker", "reset")] if saved.state == "open" else [],
    )
