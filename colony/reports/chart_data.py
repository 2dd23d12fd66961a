"""The data behind the report's charts, bounded whatever the length of the run."""

import time
from collections.abc import Collection, Sequence

from colony.journal import queries
from colony.journal.events import UNCOUNTED, Waited
from colony.journal.store import Journal
from colony.plan.models import Plan
from colony.reports.base import Page, View, newest
from colony.reports.health import HealthPoint
from colony.reports.runs import RunView

TURNS = 300
POINTS = 100
NODES = 30


class Span(View):
    """A turn or a wait on the timeline."""

    start: float
    end: float
    slot: int | None = None
    """None for a wait."""
    role: str = ""
    label: str
    failed: bool = False
    running: bool = False
    """The turn or the wait had not ended when the report was made."""


class Mark(View):
    """A decision of the gate on the timeline."""

    at: float
    result: str
    iteration: int


class Timeline(View):
    """The turns, waits and gate decisions of a run, or of the last part of a long one."""

    start: float
    end: float
    turns: Page[Span]
    waits: list[Span]
    marks: list[Mark]


class Node(View):
    """A task in the graph of dependencies."""

    id: str
    title: str
    status: str
    depends_on: list[str]


def timeline(journal: Journal, run: RunView, decisions: Sequence[queries.DecidedRow]) -> Timeline:
    """Returns a run's last turns, with the waits and the gate's decisions of that time."""
    total, running = queries.count_turns(journal, run.number), run.state == "running"
    now = time.time() if running else run.ended
    spans = [
        Span(
            start=start.at,
            # The end of a killed run's turn is journalled only when the next run starts.
            end=min(end.at, now) if end else now,
            running=running and end is None,
            slot=start.slot,
            role=start.role,
            label=f"Iteration {start.iteration}, {start.role} {start.task or ''} {start.title}",
            failed=end is not None and end.ending not in ("finished", *UNCOUNTED),
        )
        for start, end in queries.turns(journal, TURNS, run=run.number)
    ]
    since = spans[0].start if total > len(spans) else run.started
    seqs = newest(queries.seqs_of(journal, Waited, run.number), TURNS)
    waits = [
        Span(
            start=max(wait.at, since),
            end=min(wait.until, now),
            label=wait.reason,
            running=running and wait.until > now,
        )
        for wait in queries.load(journal, seqs, Waited)
        if wait.until > since
    ]
    marks = [
        Mark(
            at=one.at,
            result="reverted" if one.undoes and one.result == "landed" else one.result,
            iteration=one.iteration,
        )
        for one in newest(decisions, 2 * TURNS)
        if one.at >= since and one.result not in ("empty", "deferred")
    ]
    shown = Page[Span](items=spans, total=total)
    return Timeline(start=since, end=now, turns=shown, waits=waits, marks=marks)


def health_curve(journal: Journal, run: int) -> list[HealthPoint]:
    """Returns a run's health scores. A long series keeps its lowest points, so no dip is lost."""
    rows = queries.scores_of_run(journal, run)
    # The last scores are thinned separately: a long run's timeline shows only those.
    kept = [*_thinned(rows[:-TURNS]), *_thinned(rows[-TURNS:])]
    return [HealthPoint(at=at, score=score) for at, score in kept]


def _thinned(rows: list[tuple[float, float]]) -> list[tuple[float, float]]:
    """Reduces a series to about POINTS rows: its two ends, and the lowest of each stretch."""
    if len(rows) <= POINTS:
        return rows
    step = len(rows) // (POINTS - 2) + 1
    groups = (rows[start : start + step] for start in range(1, len(rows) - 1, step))
    return [rows[0], *(min(group, key=lambda row: row[1]) for group in groups), rows[-1]]


def graph(plan: Plan, task_states: dict[str, str], also: Collection[str] = ()) -> Page[Node]:
    """Returns the tasks to draw: at most NODES, and those in `also`.

    Blocked tasks and those in progress are chosen first, then open ones, then the newest.
    """
    wanted = set(also)
    rank = {"blocked": 0, "in-progress": 0, "open": 1}
    tasks = plan.tasks
    chosen = sorted(
        range(len(tasks)),
        key=lambda i: (rank[tasks[i].status], i) if tasks[i].status in rank else (2, -i),
    )
    drawn = chosen[:NODES] + [i for i in chosen[NODES:] if wanted and tasks[i].id in wanted]
    nodes = [
        Node(id=task.id, title=task.title, status=task_states[task.id], depends_on=task.depends_on)
        for task in (tasks[i] for i in sorted(drawn))
    ]
    return Page[Node](items=nodes, total=len(tasks))
