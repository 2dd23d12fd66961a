"""`colony zones`: which folders draw reports or resist change, and which are settling."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache
from typing import Literal

from colony.paths import ProjectPaths
from colony.plan.areas import tidy, zone
from colony.plan.models import FINISHED, Plan, Signal, Task
from colony.reports import phrases
from colony.reports.base import LIMIT, Page, View, command, read_plan
from colony.reports.document import Document, Section
from colony.signals.signals import FADED, OWED, SIGHTING, now, state, strength
from colony.text import one_line

HOT = 0.4
"""The heat from which a zone is hot. One fresh report stays above it for a few iterations."""
CONTESTED = 0.6
"""The weight from which a zone is contested: two setbacks, a revert or a disputed task."""
TREND = 5
"""The trend compares now with this many iterations ago."""
ORDER = ("contested", "hot", "cooling")


class Zone(View):
    """A folder, with the strength and the trend of its signals."""

    path: str
    state: Literal["hot", "contested", "cooling"]
    heat: float
    """The strength of its unsettled signals, and of what makes it contested."""
    trend: Literal["rising", "steady", "falling"]
    signals: int
    """Problems that are reported and not yet settled."""
    setbacks: int
    """Changes that were refused, reverted or in conflict, and tasks with opposed votes."""


class Zones(View):
    """The JSON of `colony zones`."""

    zones: Page[Zone]


@dataclass
class _Tally:
    problems: list[float] = field(default_factory=list)
    setbacks: list[float] = field(default_factory=list)
    before: float = 0


def zones(paths: ProjectPaths, limit: int | None = LIMIT) -> Zones:
    """Lists the most troubled folders."""
    found = zones_in(read_plan(paths))
    return Zones(zones=Page[Zone](items=found[:limit], total=len(found)))


def zones_in(plan: Plan) -> list[Zone]:
    """Returns every folder that has signals or disputed tasks, the most troubled first."""
    tallies: dict[str, _Tally] = defaultdict(_Tally)
    zone_of = cache(zone)
    for signal in plan.signals:
        signal_state, level = state(plan, signal), strength(plan, signal)
        if (
            not signal.path
            or signal_state == "lesson"
            or (level < FADED and signal_state not in OWED)
        ):
            continue
        tally = tallies[zone_of(signal.path)]
        if signal_state in ("resolved", "dismissed"):
            tally.before += level
            continue
        factor = setback_factor(signal)
        (tally.setbacks if signal_state == "setback" else tally.problems).append(level * factor)
        tally.before += _earlier(plan, signal) * factor
    for task in filter(disputed, plan.tasks):
        for folder in {zone(tidy(path)) for path in (*task.paths, *task.touched)}:
            tallies[folder].setbacks.append(1)
            tallies[folder].before += 1
    found = [_zone(path, tally) for path, tally in tallies.items()]
    return sorted(found, key=lambda it: (ORDER.index(it.state), -it.heat, it.path))


def setback_factor(signal: Signal) -> int:
    """Returns how much more than its strength a signal counts: a revert counts double."""
    return 2 if signal.kind == "revert" else 1


def disputed(task: Task) -> bool:
    """Returns whether a task is unfinished and has votes both for and against it."""
    latest = {(vote.iteration, vote.role): vote.value > 0 for vote in task.votes}
    return task.status not in FINISHED and len(set(latest.values())) > 1


def _earlier(plan: Plan, signal: Signal) -> float:
    """Returns the strength that a signal had TREND iterations ago."""
    if signal.at <= now(plan) - TREND:
        return strength(plan, signal, ago=TREND)
    since = plan.metadata.last_iteration - TREND
    seen_then = len(signal.seen_by) > 1 and 0 < signal.seen_by[0].iteration <= since
    return SIGHTING if seen_then else 0


def _zone(path: str, tally: _Tally) -> Zone:
    contest = sum(tally.setbacks)
    heat = contest + sum(tally.problems)
    change = (heat - tally.before) / max(heat, tally.before, FADED)
    return Zone(
        path=path,
        state="contested" if contest >= CONTESTED else "hot" if heat >= HOT else "cooling",
        heat=round(heat, 2),
        trend="rising" if change > 0.05 else "falling" if change < -0.05 else "steady",
        signals=len(tally.problems),
        setbacks=len(tally.setbacks),
    )


def zones_document(view: Zones) -> Document:
    found = view.zones.items
    if not found:
        return Document("No zones yet", text="A folder is listed once a signal names a path in it.")
    table = [["Zone", "State", "Heat", "Trend", "Signals", "Setbacks"]]
    table += [
        [
            one_line(z.path, 60),
            z.state,
            f"{z.heat:.2f}",
            z.trend,
            f"{z.signals:,}",
            f"{z.setbacks:,}",
        ]
        for z in found
    ]
    more = phrases.more(view.zones, command("zones", "--all"), "more")
    sections = [
        Section("Folders", table=table, more=more),
        Section("Next", commands=[command("explain", f"{found[0].path}/")]),
    ]
    return Document("Zones", sections=sections)
