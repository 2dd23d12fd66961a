"""What the page has beyond the report: diffs, each task's attempts, and a list of all tasks."""

from dataclasses import dataclass, field
from functools import lru_cache

from colony.errors import ColonyError
from colony.journal import queries
from colony.journal.events import Decided, Event, Judged, PersonDecided, Regressed, TurnEnded
from colony.journal.store import Journal
from colony.paths import ProjectPaths, file_signature
from colony.plan.models import Plan, Task
from colony.plan.summary import note
from colony.reports import chart_data, phrases
from colony.reports.base import Page, command, newest, read_plan
from colony.reports.chart_data import Node
from colony.reports.diff import landed_change, queued_change, read_files
from colony.reports.diff_view import ChangeDiff, DiffLimits
from colony.reports.document import Document, Item, Section
from colony.reports.event_text import describe_events, event_items
from colony.reports.report import Report
from colony.reports.status import shown_states
from colony.text import one_line, plural

CHANGES = 30
"""How many landings open to their diffs, and likewise how many held changes."""
LIMITS = DiffLimits(files=40, line=300, file=20_000, change=60_000, total=500_000)
TASKS = 60
"""How many tasks that the report names are added to those of its graph."""
EVENTS = 8
FOUND = 200
"""The most tasks that a search lists."""


@dataclass
class PageDetails:
    """The page's data beyond the report. It is bounded, except for `index`'s line per task."""

    diffs: dict[str, ChangeDiff] = field(default_factory=dict)
    """The diffs that items open, by `Item.diff`."""
    graph: Page[Node] = field(default_factory=Page[Node])
    histories: dict[str, Section] = field(default_factory=dict)
    """The attempts and reasons of each task in `graph`, by its id."""
    index: list[tuple[str, str, str]] = field(default_factory=list)
    """The id, state and title of every task."""


def page_details(paths: ProjectPaths, report: Report) -> PageDetails:
    """Reads the diffs and task histories that the report's items open on the page."""
    plan = read_plan(paths)
    states = shown_states(plan)
    needs = [need.task for need in report.needs.items]
    named = [*needs, *(one.task for one in reversed(report.landings.items))]
    graph = chart_data.graph(plan, states, also=[id for id in named if id][:TASKS])
    drawn = {node.id for node in graph.items}
    with Journal(paths.state) as journal:
        return PageDetails(
            diffs=_diffs(paths, plan, journal, report),
            graph=graph,
            histories={
                t.id: _history(journal, t, states[t.id]) for t in plan.tasks if t.id in drawn
            },
            index=[(task.id, states[task.id], task.title[:150]) for task in plan.tasks],
        )


def _diffs(
    paths: ProjectPaths, plan: Plan, journal: Journal, report: Report
) -> dict[str, ChangeDiff]:
    """Reads the diffs of the held changes and then of the newest landings, while room lasts."""
    held = [change for change in plan.queue if change.held and change.task][:CHANGES]
    changes = {str(change.task): queued_change(change) for change in held}
    for one in reversed(newest(report.landings.items, CHANGES)):
        if one.commit:
            decided = queries.last_decided(journal, one.iteration)
            own = decided.change if decided and decided.commit == one.commit else None
            changes[one.commit] = landed_change(one.commit, own)
    if not changes:
        return {}
    try:
        unread = tuple(change.model_dump_json() for change in changes.values())
        return dict(zip(changes, _read(paths, unread, file_signature(paths.settings)), strict=True))
    except ColonyError as error:  # The rest of the page is still worth having.
        for change in changes.values():
            change.missing, change.note = True, str(error)
        return changes


@lru_cache(maxsize=1)
def _read(paths: ProjectPaths, unread: tuple[str, ...], _settings: object) -> list[ChangeDiff]:
    """Reads the files of the changes, given as JSON so that they can be a cache's key.

    With the cache, the live page starts git only when there is a new change to show.
    """
    changes = [ChangeDiff.model_validate_json(text) for text in unread]
    read_files(paths, changes, LIMITS)
    return changes


def _history(journal: Journal, task: Task, state: str) -> Section:
    """Returns a task's description, its state's reason and its last events, as a section."""
    kinds = (TurnEnded, Judged, Decided, PersonDecided, Regressed)
    events: list[Event] = journal.events(*kinds, task=task.id, last=EVENTS + 1)
    why = task.blocked.reason if task.blocked else note(task, "waiting" if state == "open" else "")
    votes = [vote.reason for vote in task.votes if vote.value < 0 and state == "shelved"]
    lines = [task.description, why[:1].upper() + why[1:], *votes[-3:]]
    return Section(
        task.title,
        event_items(describe_events(events[-EVENTS:])),
        "\n".join(phrases.cut(line, False) for line in lines if line),
        commands=[command("explain", task.id), *([command("diff", task.id)] if events else [])],
        more="Earlier events are left out." if len(events) > EVENTS else "",
    )


def found_tasks(paths: ProjectPaths, words: str) -> Document:
    """Lists the tasks that have all of these words in their id, state, title or description."""
    plan = read_plan(paths)
    states, wanted = shown_states(plan), words.casefold().split()
    found = [
        task
        for task in plan.tasks
        for text in [f"{task.id} {states[task.id]} {task.title} {task.description}".casefold()]
        if all(word in text for word in wanted)
    ]
    items = [
        Item(phrases.named(task.id, task.title), state, phrases.STATE_TONES.get(state, "plain"))
        for task in found[:FOUND]
        for state in [states[task.id]]
    ]
    more = f"{len(found) - FOUND:,} more; add a word to narrow them." if len(found) > FOUND else ""
    facts = [f"of {len(plan.tasks):,}", (wanted and f"with {one_line(words)}") or ""]
    section = Section("Tasks", items, more=more, name="found")
    return Document(plural(len(found), "task"), facts=facts, sections=[section])
