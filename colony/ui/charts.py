"""Lays out the report's charts.

Positions across are percentages and positions down are pixels, so a chart fills any screen while
its text keeps its size.
"""

import time
from collections import defaultdict
from dataclasses import dataclass

from colony.reports import phrases
from colony.reports.base import Page
from colony.reports.chart_data import Mark, Node, Span
from colony.reports.report import Report
from colony.text import join_first, one_line, plural

STEPS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400)
COLUMNS = 48
"""The timeline's width has this many columns. Decisions in one share a mark, so none overlap."""
THINNEST = 0.5
"""The least width of a bar: over a pixel on a phone."""


@dataclass
class ChartElement:
    """A bar, a mark, a tick or a level, with its position."""

    x: float
    kind: str = ""
    label: str = ""
    width: float = 0.0
    y: float = 0.0
    """A level's distance from the top, or a mark's height."""


@dataclass
class Axis:
    """A span of time, mapped to percentages of a chart's width."""

    start: float
    end: float

    def x(self, at: float) -> float:
        """Returns a time's position, as a percentage of the width."""
        return min(max(100 * (at - self.start) / max(self.end - self.start, 1e-3), 0.0), 100.0)

    def bar(self, span: Span, kind: str) -> ChartElement:
        end = self.end if span.running else min(span.end, self.end)
        length = phrases.duration(end - span.start) + (" so far" if span.running else "")
        left = min(self.x(span.start), 100 - THINNEST)
        width = max(self.x(end) - left - 0.2, THINNEST)  # A gap tells neighbours apart.
        return ChartElement(left, kind, f"{one_line(span.label)}, {length}", width)

    def marks(self, marks: list[Mark]) -> dict[str, list[ChartElement]]:
        """Lays out a row of marks for each result. A mark for more decisions is taller."""
        columns: dict[tuple[str, int], list[str]] = defaultdict(list)
        for mark in marks:
            column = min(int(self.x(mark.at) * COLUMNS / 100), COLUMNS - 1)
            columns[mark.result, column].append(str(mark.iteration))
        most = max(map(len, columns.values()), default=1)
        width = 100 / COLUMNS
        rows: dict[str, list[ChartElement]] = {}
        for (result, column), iterations in columns.items():
            count = len(iterations)
            noun = "iterations" if count > 1 else "iteration"
            label = f"{count:,} {result}: {noun} {join_first(iterations)}"
            height = 12.0 if most == 1 else 6 + 9 * (count - 1) / (most - 1)
            mark_at = ChartElement((column + 0.2) * width, result, label, 0.6 * width, height)
            rows.setdefault(result, []).append(mark_at)
        return dict(sorted(rows.items(), key=lambda row: (row[0] != "landed", row[0])))

    def ticks(self) -> list[ChartElement]:
        """Returns the axis's ticks, at round times of day. A phone hides the minor ones."""
        length = self.end - self.start
        step = next(
            (step for step in STEPS if length <= 5 * step), int(length // 345600 + 1) * 86400
        )
        if step >= 86400:
            form = "%d %b"
        elif step < 60:
            form = "%H:%M:%S"
        else:
            form = "%H:%M" if length < 86400 else "%a %H:%M"
        first = int(self.start - (self.start + time.localtime(self.start).tm_gmtoff) % step)
        ticks = (
            ChartElement(self.x(at), label=phrases.clock(at, form))
            for at in range(first, int(self.end) + 1, step)
        )
        shown = [tick for tick in ticks if 3 < tick.x < 95]
        for tick in shown[1::2] if len(shown) > 3 else ():
            tick.kind = "minor"
        return shown


def time_axis(report: Report) -> Axis | None:
    """Returns the axis that the timeline and the health chart share. A live run's ends now."""
    if report.run is None or report.timeline is None:
        return None
    end = time.time() if report.run.state == "running" else report.timeline.end
    return Axis(report.timeline.start, end)


@dataclass
class TimelineChart:
    lanes: dict[str, list[ChartElement]]
    lane_height: int
    marks: dict[str, list[ChartElement]]
    ticks: list[ChartElement]
    legend: list[str]
    note: str


def timeline(report: Report, axis: Axis) -> TimelineChart | None:
    """Lays out a lane for each worker, the waits and the gate's decisions."""
    data = report.timeline
    if data is None or not data.turns.items:
        return None
    lanes: dict[str, list[ChartElement]] = {}
    # Failed turns are drawn last, so that their neighbours do not cover them.
    for span in sorted(data.turns.items, key=lambda span: (span.slot or 0, span.failed)):
        kind = "failed" if span.failed else span.role
        lanes.setdefault(f"worker {(span.slot or 0) + 1}", []).append(axis.bar(span, kind))
    if data.waits:
        lanes["waits"] = [axis.bar(wait, "wait") for wait in data.waits]
    legend = dict.fromkeys(bar.kind for bars in lanes.values() for bar in bars)
    marks = axis.marks(data.marks)
    notes = []
    if data.turns.left_out:
        notes.append(f"The last {len(data.turns.items):,} of {plural(data.turns.total, 'turn')}.")
    if sum(map(len, marks.values())) < len(data.marks):
        notes.append("A taller mark is for more decisions of the gate.")
    height = 26 if len(lanes) < 10 else 14
    return TimelineChart(lanes, height, marks, axis.ticks(), list(legend), " ".join(notes))


@dataclass
class Curve:
    """The health chart."""

    path: str
    """The curve as an SVG path, in a box of 100 by 100."""
    levels: list[ChartElement]
    ticks: list[ChartElement]
    summary: str


def health(report: Report, axis: Axis) -> Curve | None:
    """Lays out the health of a run over time; None with fewer than two measurements."""
    if len(report.health) < 2:
        return None
    scores = [p.score for p in report.health]
    floor = next(floor for floor in (0.8, 0.5, 0.0) if floor < min(scores) or not floor)

    def y(score: float) -> float:
        return 100 * (1 - score) / (1 - floor)

    earlier = sum(point.at < axis.start for point in report.health)
    first, *rest = report.health[max(earlier - 1, 0) :]
    steps = "".join(f"H{axis.x(p.at):.2f}V{y(p.score):.2f}" for p in rest)
    levels = [
        ChartElement(0, label=f"{level:.2f}", y=y(level)) for level in (1, (1 + floor) / 2, floor)
    ]
    summary = (
        f"Over the whole run, from {scores[0]:.2f} to {scores[-1]:.2f} out of 1; "
        f"the lowest was {min(scores):.2f}."
    )
    if f"{min(scores):.2f}" == f"{max(scores):.2f}":
        summary = f"{scores[0]:.2f} out of 1 throughout."
    path = f"M{axis.x(first.at):.2f} {y(first.score):.2f}{steps}H100"
    return Curve(path, levels, axis.ticks(), summary)


@dataclass
class Arc:
    """A line between two rows of the graph, which count from 1. A row is as tall as its text."""

    first: int
    last: int
    width: int


@dataclass
class Graph:
    """The chart of tasks and their dependencies."""

    nodes: list[Node]
    arcs: list[Arc]
    width: int
    note: str


def graph(tasks: Page[Node]) -> Graph | None:
    """Lays out tasks in a column, each joined by an arc to those that it depends on."""
    nodes = tasks.items
    if not nodes:
        return None
    rows = {node.id: row for row, node in enumerate(nodes, 1)}
    edges = [sorted((rows[id], rows[n.id])) for n in nodes for id in n.depends_on if id in rows]
    arcs = [Arc(first, last, min(6 + 4 * (last - first), 34)) for first, last in edges]
    notes = ["A task opens to its attempts."]
    if arcs:
        notes.append("A line joins it to one that it depends on.")
    if tasks.left_out:
        notes.append(f"These are {len(nodes)} of {tasks.total:,}, mostly unfinished or new.")
    return Graph(nodes, arcs, max((arc.width for arc in arcs), default=4), " ".join(notes))


def spend(report: Report) -> dict[str, ChartElement]:
    """Lays out a bar for each role: dollars or tokens, whichever more of the turns reported."""
    by_cost = report.spend.turns_with_cost >= report.spend.turns_with_tokens
    amounts = {
        role: (one.cost if by_cost else one.tokens) or 0
        for role, one in report.spend_by_role.items()
    }
    most = max(amounts.values(), default=0)
    spent = report.spend_by_role
    return {
        role: ChartElement(
            0,
            role,
            f"{spent[role].text}, {plural(spent[role].turns, 'turn')}",
            100 * amount / most if most else 0.0,
        )
        for role, amount in sorted(amounts.items(), key=lambda pair: -pair[1])
    }
