"""Iterations: all of them in brief, or one with its gate steps and transcript."""

from collections import deque
from pathlib import Path

from pydantic import ConfigDict, ValidationError

from colony.control import running_build
from colony.errors import ColonyError
from colony.journal.events import Decided, Step, TurnEnded, TurnStarted
from colony.journal.queries import field
from colony.journal.store import Journal
from colony.paths import ProjectPaths
from colony.plan.models import Verdict
from colony.reports.base import LIMIT, Page, View
from colony.reports.event_text import Moment, decided
from colony.reports.runs import find_run
from colony.reports.spend import Spend, of_turn

ENTRIES = 100


class Iteration(View):
    iteration: int
    """0 is the bootstrap."""
    run: int
    started: float
    seconds: float | None
    role: str
    task: str | None
    title: str
    agent: str
    model: str | None
    ending: str
    """As in the journal; or running; or killed, if its run died first."""
    result: str | None
    """What the gate last made of its change."""
    verdict: Verdict | None
    spend: Spend

    @property
    def outcome(self) -> str:
        if self.ending == "finished" and self.verdict:
            return f"verdict {'pass' if self.verdict.passed else 'fail'}"
        return self.result or self.ending


class Log(View):
    iterations: Page[Iteration]


class TranscriptEntry(View):
    model_config = ConfigDict(extra="ignore")

    at: float
    kind: str
    text: str


class Passage(View):
    """One pass of a change through the gate."""

    outcome: Moment
    steps: list[Step]


class IterationLog(Iteration):
    detail: str = ""
    summary: str = ""
    compacted: bool = False
    commit: str | None = None
    files: list[str] = []
    gate: list[Passage]
    transcript: Page[TranscriptEntry] | None
    """Its last entries; None if it is no longer kept."""


def turns(
    journal: Journal, limit: int | None, column: str | None = None, value: int = 0
) -> list[tuple[TurnStarted, TurnEnded | None]]:
    """The last turns, oldest first, each with its end if it has one."""
    rows = journal.query(
        f"""SELECT body, (SELECT body FROM events AS ended INDEXED BY by_iteration
            WHERE ended.iteration = events.iteration AND ended.kind = 'TurnEnded'
            AND ended.seq > events.seq ORDER BY ended.seq LIMIT 1)
        FROM events WHERE kind = 'TurnStarted' AND {column or 0} = ?
        ORDER BY run DESC, seq DESC LIMIT ?""",
        (value, -1 if limit is None else limit),
    )
    return [
        (TurnStarted.model_validate_json(start), end and TurnEnded.model_validate_json(end))
        for start, end in reversed(rows)
    ]


def log(paths: ProjectPaths, limit: int | None = 2 * LIMIT) -> Log:
    with Journal(paths.state) as journal:
        alive = _running(paths, journal)
        items = [_brief(journal, start, end, alive) for start, end in turns(journal, limit)]
        (total,) = journal.query("SELECT count(*) FROM events WHERE kind = 'TurnStarted'")[0]
    return Log(iterations=Page[Iteration](items=items, total=total))


def iteration_log(paths: ProjectPaths, number: int, limit: int | None = ENTRIES) -> IterationLog:
    with Journal(paths.state) as journal:
        alive = _running(paths, journal)
        found = turns(journal, 1, "iteration", number)
        if not found:
            raise ColonyError(f"There is no iteration {number}.", "`colony log` lists them.")
        start, end = found[0]
        kept = {"detail", "summary", "compacted", "commit", "files"}
        return IterationLog(
            **dict(_brief(journal, start, end, alive)),
            **(end.model_dump(include=kept) if end else {}),
            gate=[
                Passage(outcome=decided(event), steps=event.steps)
                for event in journal.events(Decided, iteration=number)
            ],
            transcript=_transcript(paths.transcript(number), limit),
        )


def _running(paths: ProjectPaths, journal: Journal) -> int | None:
    """The number of the run whose turns may still end; the first bootstrap belongs to run 0."""
    run = find_run(paths, journal)
    if run is None:
        return 0 if running_build(paths) else None
    return run.number if run.state == "running" else None


def _brief(
    journal: Journal, start: TurnStarted, end: TurnEnded | None, alive: int | None
) -> Iteration:
    results = journal.query(
        f"""SELECT {field("result")}, {field("change.kind")}, {field("change.title")} FROM events
        WHERE +kind = 'Decided' AND iteration = ? ORDER BY seq""",
        (start.iteration,),
    )
    own = [(result, title) for result, kind, title in results if kind != "revert"]
    # An implementer may have claimed another task than the one it was handed.
    task = end.task if end else start.task
    title = start.title if task == start.task else ""
    return Iteration(
        iteration=start.iteration,
        run=start.run,
        started=start.at,
        seconds=end.seconds if end else None,
        role=start.role,
        task=task,
        title=title or (own[-1][1] if own else ""),
        agent=start.agent,
        model=(end and end.model) or start.model,
        ending=end.ending if end else "running" if start.run == alive else "killed",
        result=own[-1][0] if own else None,
        verdict=end.verdict if end else None,
        spend=of_turn(end),
    )


def _transcript(path: Path, limit: int | None) -> Page[TranscriptEntry] | None:
    entries, total = deque[TranscriptEntry](maxlen=limit), 0
    try:
        with path.open("rb") as file:
            for raw in file:
                try:
                    entries.append(TranscriptEntry.model_validate_json(raw))
                except ValidationError:  # a line that is still being written, or a kill cut short
                    continue
                total += 1
    except FileNotFoundError:
        return None
    return Page[TranscriptEntry](items=list(entries), total=total)
