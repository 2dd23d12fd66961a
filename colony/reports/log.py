"""`colony log`: all iterations in brief, or one with its gate steps and transcript."""

from collections import deque
from pathlib import Path

from pydantic import ConfigDict, ValidationError

from colony.control import running_build
from colony.errors import ColonyError
from colony.journal import queries
from colony.journal.events import (
    Decided,
    Event,
    Judged,
    PersonDecided,
    Step,
    TurnEnded,
    TurnStarted,
)
from colony.journal.store import Journal
from colony.paths import ProjectPaths
from colony.plan.models import Verdict
from colony.reports import phrases
from colony.reports.base import LIMIT, Page, View, command, short
from colony.reports.document import Document, Item, Quote, Section
from colony.reports.event_text import (
    EventText,
    describe_decided,
    describe_events,
    event_items,
    step_items,
)
from colony.reports.runs import find_run
from colony.reports.spend import Spend, of_turn
from colony.text import clip, join_first, one_line, plural

ENTRIES = 100


class Iteration(View):
    """One iteration in brief."""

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
    """The turn's ending in the journal; or running; or killed, if its run died first."""
    result: str | None
    """The gate's last result for its change. After a second opinion: approved or refused."""
    verdict: Verdict | None
    spend: Spend
    continued: bool = False
    """It was a follow-up in the conversation of its task's last turn."""

    @property
    def role_text(self) -> str:
        return f"{self.role}, follow-up" if self.continued else self.role

    @property
    def outcome(self) -> str:
        """The one word or two that the log shows for how the iteration turned out."""
        if self.ending == "finished" and self.verdict:
            return f"verdict {'pass' if self.verdict.passed else 'fail'}"
        return self.result or self.ending


class Log(View):
    """The JSON of `colony log`."""

    iterations: Page[Iteration]


class TranscriptEntry(View):
    model_config = ConfigDict(extra="ignore")

    at: float
    kind: str
    text: str


class GatePass(View):
    """One pass of a change through the gate."""

    outcome: EventText
    steps: list[Step]


class IterationLog(Iteration):
    """The JSON of `colony log ITERATION`."""

    detail: str = ""
    summary: str = ""
    compacted: bool = False
    commit: str | None = None
    files: list[str] = []
    gate: list[GatePass]
    reads: list[str] = []
    """The commits of the landings that it was given to read."""
    verdicts: list[EventText] = []
    """The verdicts of a reviewer that judged several held changes."""
    decisions: list[EventText]
    """The second opinions on its change, and a person's requests to revert it."""
    transcript: Page[TranscriptEntry] | None
    """The transcript's last entries; None if it is no longer kept."""


def log(paths: ProjectPaths, limit: int | None = 2 * LIMIT) -> Log:
    """Lists the latest iterations, oldest first."""
    with Journal(paths.state) as journal:
        alive = _running(paths, journal)
        items = [_brief(journal, start, end, alive) for start, end in queries.turns(journal, limit)]
        total = queries.count_turns(journal)
    return Log(iterations=Page[Iteration](items=items, total=total))


def iteration_log(paths: ProjectPaths, number: int, limit: int | None = ENTRIES) -> IterationLog:
    """Reads one iteration in full, with the last `limit` entries of its transcript."""
    with Journal(paths.state) as journal:
        alive = _running(paths, journal)
        found = queries.turns(journal, 1, iteration=number)
        if not found:
            raise ColonyError(f"There is no iteration {number}.", "`colony log` lists them.")
        start, end = found[0]
        passes = journal.events(Decided, iteration=number)
        kept = {"detail", "summary", "compacted", "commit", "files"}
        return IterationLog(
            **dict(_brief(journal, start, end, alive)),
            **(end.model_dump(include=kept) if end else {}),
            gate=[GatePass(outcome=describe_decided(event), steps=event.steps) for event in passes],
            reads=start.reads,
            verdicts=describe_events(journal.events(Judged, iteration=number)),
            decisions=describe_events(_decisions(journal, number, passes)),
            transcript=_transcript(paths.transcript(number), limit),
        )


def _decisions(journal: Journal, iteration: int, passes: list[Decided]) -> list[Event]:
    """Returns what reviewers and a person decided about a turn's change, oldest first."""
    opinions = [queries.second_opinion(journal, one) for one in passes if one.result == "held"]
    found: list[Event] = [
        *filter(None, opinions),
        *journal.events(PersonDecided, iteration=iteration),
    ]
    by_seq = {event.seq: event for event in found}
    return [by_seq[seq] for seq in sorted(by_seq)]


def _running(paths: ProjectPaths, journal: Journal) -> int | None:
    """Returns the number of the run whose turns may still end. The first bootstrap's is 0."""
    run = find_run(paths, journal)
    if run is None:
        return 0 if running_build(paths) else None
    return run.number if run.state == "running" else None


def _brief(
    journal: Journal, start: TurnStarted, end: TurnEnded | None, alive: int | None
) -> Iteration:
    last = queries.last_decided(journal, start.iteration)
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
        title=title or (last.change.title if last else ""),
        agent=start.agent,
        model=(end and end.model) or start.model,
        ending=end.ending if end else "running" if start.run == alive else "killed",
        result=_result(journal, last) if last else None,
        verdict=end.verdict if end else None,
        spend=of_turn(end),
        continued=bool(end and end.continued),
    )


def _result(journal: Journal, last: Decided) -> str:
    """Returns the gate's last result, or the second opinion's if the change was held."""
    match queries.second_opinion(journal, last) if last.result == "held" else None:
        case PersonDecided(action="approve"):
            return "approved"
        case TurnEnded(verdict=Verdict(passed=True)) | Judged(verdict=Verdict(passed=True)):
            return "approved"
        case None:
            return last.result
    return "refused"


def _transcript(path: Path, limit: int | None) -> Page[TranscriptEntry] | None:
    """Returns the last entries of a transcript; None if the file is no longer kept."""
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


def log_document(view: Log) -> Document:
    rows = [
        [
            str(one.iteration),
            phrases.clock(one.started, "%a %H:%M"),
            one.role_text,
            one.outcome,
            one.spend.cost_text if one.spend.cost is not None else one.spend.text,
            one_line(phrases.named(one.task, one.title), 60),
        ]
        for one in view.iterations.items
    ]
    if not rows:
        return Document(
            "No iterations yet", sections=[Section("Next", commands=[command("build")])]
        )
    table = [["#", "Started", "Role", "Outcome", "Spend", "Task"], *rows]
    sections = [
        Section("", table=table, more=phrases.more(view.iterations, command("log", "--all"))),
        Section("To see one", commands=[command("log", rows[-1][0])]),
    ]
    return Document(plural(view.iterations.total, "iteration"), sections=sections)


def iteration_document(view: IterationLog, whole: bool = False) -> Document:
    name = f"Iteration {view.iteration}" if view.iteration else "Bootstrap"
    facts = [
        view.role_text,
        " ".join(filter(None, (view.agent, view.model))),
        phrases.clock(view.started, "%a %d %b %H:%M"),
        "" if view.seconds is None else phrases.duration(view.seconds),
        view.spend.text,
        "its context was compacted" if view.compacted else "",
    ]
    sections = [
        Section("Its last message", text=view.summary),
        Section("Its verdict", text=view.verdict.evidence if view.verdict else ""),
        Section("Its verdicts", event_items(view.verdicts, whole)),
        Section("The landings that it was given to read", text=" ".join(map(short, view.reads))),
        Section(
            f"Its work, {short(view.commit)}",
            text=join_first(view.files, len(view.files) if whole else 20),
        ),
        *(
            Section("At the gate", step_items(one.steps) + event_items([one.outcome], True))
            for one in view.gate
        ),
        Section("Decisions on its change", event_items(view.decisions, whole)),
        _transcript_section(view, whole),
    ]
    text = f"{phrases.named(view.task, view.title)}\n{view.detail}".strip()
    tone = phrases.STATE_TONES.get(view.outcome, "plain")
    return Document(f"{name}: {view.outcome}", tone, facts, text, [], sections)


def _transcript_section(view: IterationLog, whole: bool) -> Section:
    if view.transcript is None:
        return Section(
            "Transcript", text="None is kept. The oldest go when logs outgrow their limit."
        )
    items = [
        Item(
            entry.kind,
            phrases.clock(entry.at, "%H:%M:%S"),
            quotes=[Quote("", entry.text if whole else clip(entry.text, 1000), code=True)],
        )
        for entry in view.transcript.items
    ]
    how = command("log", view.iteration, "--all")
    cut = not whole and any(clip(entry.text, 1000) != entry.text for entry in view.transcript.items)
    more = phrases.more(view.transcript, how) or (
        f"`{how}` shows long entries whole." if cut else ""
    )
    return Section("Transcript", items, more=more)
