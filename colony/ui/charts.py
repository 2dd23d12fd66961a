"""Lays out the report's charts.

Positions across are percentages and positions down are pixels, so a chart fills any screen while
its text keeps its size.
"""

import time
from dataclasses import dataclass

from colony.reports import phrases
from colony.reports.chart_data import Node, Span
from colony.reports.report import Report
from colony.text import one_line, plural

STEPS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400)
ROW = 28
"""The height of a task in the graph."""


@dataclass
class ChartElement:
    """A bar, a mark, a tick or a level, with its position."""

    x: float
    kind: str = ""
    label: str = ""
    width: float = 0.0
    y: float = 0.0


@dataclass
class Axis:
    """A span of time, mapped to percentages of a chart's width."""

    start: float
    end: float

    def x(self, at: float) -> float:
        return min(max(100 * (at - self.start) / max(self.end - self.start, 1e-3), 0.0), 100.0)

    def bar(self, span: Span, kind: str) -> ChartElement:
        label = f"{one_line(span.label)}, {phrases.duration(span.end - span.start)}"
        left = min(self.x(span.start), 99.8)
        return ChartElement(left, kind, label, max(self.x(span.end) - left, 0.2))

    def ticks(self) -> list[ChartElement]:
        """The ticks of the axis: round times of day, few enough for a phone."""
        length = self.end - self.start
        step = next(
            (step for step in STEPS if length <= 5 * step), int(length // 345600 + 1) * 86400
        )
        form = "%H:%M:%S" if step < 60 else "%H:%M" if step < 86400 else "%d %b"
        first = int(self.start - (self.start + time.localtime(self.start).tm_gmtoff) % step)
        ticks = (
            ChartElement(self.x(at), label=phrases.clock(at, form))
            for at in range(first, int(self.end) + 1, step)
        )
        return [tick for tick in ticks if 3 < tick.x < 95]


@dataclass
class TimelineChart:
    lanes: dict[str, list[ChartElement]]
    lane_height: int
    marks: list[ChartElement]
    ticks: list[ChartElement]
    legend: list[str]
    note: str


def timeline(report: Report) -> TimelineChart | None:
    """Lays out a lane for each worker, the waits and the gate's decisions."""
    data = report.timeline
    if data is None or not data.turns.items:
        return None
    axis, lanes = Axis(data.start, data.end), dict[str, list[ChartElement]]()
    for span in sorted(data.turns.items, key=lambda span: span.slot or 0):
        kind = "failed" if span.failed else span.role
        lanes.setdefault(f"worker {(span.slot or 0) + 1}", []).append(axis.bar(span, kind))
    if data.waits:
        lanes["waits"] = [axis.bar(wait, "wait") for wait in data.waits]
    marks = [
        ChartElement(axis.x(mark.at), mark.result, f"Iteration {mark.iteration}: {mark.result}")
        for mark in data.marks
    ]
    legend = dict.fromkeys(
        element.kind for elements in (*lanes.values(), marks) for element in elements
    )
    shown = f"The last {len(data.turns.items):,} of {plural(data.turns.total, 'turn')}."
    height = 26 if len(lanes) < 10 else 14
    return TimelineChart(
        lanes, height, marks, axis.ticks(), list(legend), shown if data.turns.left_out else ""
    )


@dataclass
class Curve:
    """The health chart."""

    path: str
    """In a box of 100 by 100."""
    levels: list[ChartElement]
    ticks: list[ChartElement]
    summary: str


def health(report: Report) -> Curve | None:
    """Lays out the health of a run over time; None with fewer than two measurements."""
    if report.run is None or len(report.health) < 2:
        return None
    axis, scores = Axis(report.run.started, report.run.ended), [p.score for p in report.health]
    floor = next(floor for floor in (0.8, 0.5, 0.0) if floor < min(scores) or not floor)

    def y(score: float) -> float:
        return 100 * (1 - score) / (1 - floor)

    steps = "".join(f"H{axis.x(p.at):.2f}V{y(p.score):.2f}" for p in report.health[1:])
    levels = [
        ChartElement(0, label=f"{level:.2f}", y=y(level)) for level in (1, (1 + floor) / 2, floor)
    ]
    summary = f"From {scores[0]:.2f} to {scores[-1]:.2f}; the lowest was {min(scores):.2f}."
    path = f"M{axis.x(report.health[0].at):.2f} {y(scores[0]):.2f}{steps}H100"
    return Curve(path, levels, axis.ticks(), summary)


@dataclass
class Graph:
    """The chart of tasks and their dependencies."""

    nodes: list[Node]
    arcs: list[str]
    width: int
    note: str
    row: int = ROW


def graph(report: Report) -> Graph | None:
    """Lays out tasks in a column, each joined by an arc to those that it depends on."""
    nodes = report.graph.items
    if not nodes:
        return None
    rows = {node.id: ROW * index + ROW // 2 for index, node in enumerate(nodes)}
    edges = [(rows[other], rows[n.id]) for n in nodes for other in n.depends_on if other in rows]
    bulges = [min(10 + 7 * abs(end - start) // ROW, 60) for start, end in edges]
    x = 8 + max(bulges, default=0) * 3 // 4
    arcs = [
        f"M{x} {start}C{x - bulge} {start} {x - bulge} {end} {x} {end}"
        for (start, end), bulge in zip(edges, bulges, strict=True)
    ]
    notes = ["A line joins a task to one that it depends on."] if arcs else []
    if report.graph.left_out:
        notes.append(
            f"{len(nodes)} of {report.graph.total:,} tasks, unfinished ones before the rest."
        )
    return Graph(nodes, arcs, x + 8, " ".join(notes))


def spend(report: Report) -> dict[str, ChartElement]:
    """Lays out a bar for each role: dollars or tokens, whichever more of the turns reported."""
    by_cost = report.spend.turns_with_cost >= report.spend.turns_with_tokens
    amounts = {
        role: (one.cost if by_cost else one.tokens) or 0
        for role, one in report.spend_by_role.items()
    }
    most, spent = max(amounts.values(), default=0), report.spend_by_role
    return {
        role: ChartElement(
            0,
            role,
            f"{spent[role].text}, {plural(spent[role].turns, 'turn')}",
            100 * amount / most if most else 0.0,
        )
        for role, amount in sorted(amounts.items(), key=lambda pair: -pair[1])
    }
