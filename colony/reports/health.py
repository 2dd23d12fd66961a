"""`colony health` and `colony breaker`: the sensors, their score and the circuit breaker."""

from typing import Literal

from colony.journal import queries
from colony.journal.events import BreakerMoved, BreakerState, Measured, SensorState
from colony.journal.store import Journal
from colony.paths import ProjectPaths
from colony.reports import phrases
from colony.reports.base import View, command, short
from colony.reports.document import Document, Figure, Item, Quote, Section, Tone
from colony.reports.event_text import EventText, describe_events, event_items, reading
from colony.text import join_first, plural

TREND = 20


class HealthPoint(View):
    at: float
    score: float


class Health(View):
    """The JSON of `colony health`."""

    score: float | None = None
    """From 0 to 1; None if nothing has been measured."""
    commit: str | None = None
    at: float | None = None
    sensors: list[SensorState] = []
    trend: Literal["rising", "steady", "falling"] | None = None
    history: list[HealthPoint] = []
    """The measurements that the trend is taken over."""


class BreakerView(View):
    """The JSON of `colony breaker`."""

    state: Literal["closed", "open", "half-open"] = "closed"
    cause: str | None = None
    reason: str = ""
    meaning: str
    moves: list[EventText] = []
    commands: list[str] = []


def health(paths: ProjectPaths) -> Health:
    """Returns the latest measurement and its trend, without running a sensor."""
    with Journal(paths.state) as journal:
        return health_in(journal)


def health_in(journal: Journal) -> Health:
    """Returns the latest measurement and its trend, from a journal that is open."""
    last = journal.latest(Measured)
    if last is None or not last.sensors:
        return Health()
    rows = queries.last_scores(journal, TREND)
    history = [HealthPoint(at=at, score=score) for at, score in rows]
    view = Health(
        score=last.score, commit=last.commit, at=last.at, sensors=last.sensors, history=history
    )
    if len(history) > 1:
        change = round(last.score - history[0].score, 2)
        view.trend = "rising" if change > 0 else "falling" if change < 0 else "steady"
    return view


def breaker(paths: ProjectPaths) -> BreakerView:
    """Returns the state of the circuit breaker, and its last moves."""
    with Journal(paths.state) as journal:
        return breaker_in(journal)


def breaker_in(journal: Journal) -> BreakerView:
    """Returns the state of the circuit breaker, from a journal that is open."""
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
        moves=describe_events(journal.events(BreakerMoved, last=5)),
        commands=[command("breaker", "reset")] if saved.state == "open" else [],
    )


def sensor_item(sensor: SensorState, first: SensorState | None = None) -> Item:
    """Returns a sensor as an item, with its reading at the start of the run if that differs."""
    tone: Tone = "bad" if not sensor.passing else "good" if sensor.score else "warn"
    if sensor.passing:
        label = "passes" if sensor.score else "red"
    else:
        label = "failing" if sensor.result == "failed" else "unknown"
    facts = (
        [f"at the start: {reading(first)}"] if first and reading(first) != reading(sensor) else []
    )
    if sensor.target is not None:
        facts.append(f"target {sensor.target:,.10g}")
    if sensor.when == "watch":
        facts.append("runs in the background, after landings")
    text = "" if sensor.passing else phrases.cut(sensor.detail, False)
    return Item(f"{sensor.name}: {reading(sensor)}", label, tone, facts, text)


def health_document(view: Health) -> Document:
    if view.score is None or view.at is None:
        return Document("Health has not been measured", text="No sensor has run on this branch.")
    items = []
    for sensor in view.sensors:
        item = sensor_item(sensor)
        item.facts += [f"score {sensor.score:.2f}", f"weight {sensor.weight:g}"]
        item.facts.append(phrases.duration(sensor.seconds))
        listed = {"Failing": sensor.red, "Flaky": sensor.flaky}
        item.quotes = [
            Quote(label, join_first(names, 10)) for label, names in listed.items() if names
        ]
        items.append(item)
    figures = []
    if view.trend:
        bars = "".join("▁▂▃▄▅▆▇█"[min(max(int(p.score * 8), 0), 7)] for p in view.history)
        span = f"from {view.history[0].score:.2f} over {plural(len(view.history), 'measurement')}"
        figures.append(Figure("Trend", f"{bars} {view.trend}", span))
    tone: Tone = "good" if all(sensor.passing for sensor in view.sensors) else "bad"
    facts = [short(view.commit), phrases.clock(view.at, "%a %d %b %H:%M")]
    return Document(
        f"Health {view.score:.2f}", tone, facts, "", figures, [Section("Sensors", items)]
    )


def breaker_document(view: BreakerView) -> Document:
    sections = [
        Section("Its last moves", event_items(view.moves)),
        Section("Once the cause is fixed", commands=view.commands),
    ]
    tone = phrases.STATE_TONES.get(view.state, "bad")
    text = f"{view.reason}\n{view.meaning}".strip()
    return Document(f"The breaker is {view.state}", tone, [], text, [], sections)
