"""Builds the heading and the rows of each tab from the reports."""

import time

from rich.text import Text

from colony.journal.events import Live, Worker
from colony.plan import summary
from colony.plan.models import Change, Plan
from colony.plan.roles import Role
from colony.plan.votes import tally
from colony.reports import phrases
from colony.reports.base import Page, command
from colony.reports.document import Tone
from colony.reports.log import Iteration, Log
from colony.reports.needs import Need, need_item
from colony.reports.runs import run_facts
from colony.reports.status import Status, idle_lines, status_document, tasks_figure
from colony.reports.triage import Triage
from colony.reports.zones import Zone
from colony.text import one_line, plural
from colony.ui.terminal import COLOURS
from colony.ui.watch.listing import Row, RowSubject

NEEDS = 8
RECENT = 20
_TONES: dict[str, Tone] = {
    **dict.fromkeys(("done", "landed", "approved", "verdict pass", "closed", "cooling"), "good"),
    **dict.fromkeys(("held", "shelved", "paused", "conflict", "half-open", "hot"), "warn"),
    **dict.fromkeys(("blocked", "refused", "verdict fail", "killed", "open", "contested"), "bad"),
    **dict.fromkeys(("crashed", "timeout", "idle", "overflow", "fatal"), "bad"),
}


def heading(view: Status, live: Live | None) -> Text:
    """Returns the two lines at the top: the state of the run, and its figures."""
    document = status_document(view)
    title, tone = document.title, document.tone
    if live and view.live and live.state != "running":
        title, tone = one_line(live.state, 40), "warn"
    text = Text(f"{title[:1].upper()}{title[1:]}", no_wrap=True, overflow="ellipsis")
    text.stylize(f"bold {COLOURS[tone]}")
    facts = [view.project, *filter(None, run_facts(view.run))]
    if view.run and not view.run.sandboxed:  # the last fact, which a narrow screen would cut off
        text.append(f"  {facts.pop()}", COLOURS["warn"])
    text.append("  " + " · ".join(map(one_line, facts)), "dim")
    score, breaker, spend = view.health.score, view.breaker.state, view.spend
    figures = {
        "Done": (tasks_figure(view.tasks).value, ""),
        "Health": ("not measured" if score is None else f"{score:.2f}", ""),
        "Breaker": (breaker, COLOURS[_TONES[breaker]]),
        "Spend": (spend.cost_text if spend.cost is not None else spend.tokens_text or "none", ""),
    }
    text.append("\n")
    for label, (value, colour) in figures.items():
        text.append(f"{label} ", "dim").append(f"{value}  ", f"bold {colour}")
    text.rstrip()
    return text


def _part(title: str, rows: list[Row]) -> list[Row]:
    return [Row(title, style="bold"), *rows, Row()] if rows else []


def _dim(text: str) -> Row:
    return Row(text, style="dim")


def now(view: Status, live: Live | None, iterations: Log) -> list[Row]:
    """Returns the first tab's rows: the workers, what needs a person and the latest iterations."""
    why = view.now.reason
    needs = [row for need in view.needs.items[:NEEDS] for row in _need(need)]
    if view.needs.total > NEEDS:
        needs.append(_dim(f"and {view.needs.total - NEEDS:,} more, under Triage"))
    ended = [one for one in iterations.iterations.items if one.ending != "running"]
    return [
        *([*map(Row, why.splitlines()), Row()] if why else []),
        *_part("Workers", _workers(live) if live and view.live else []),
        *_part(f"What needs you ({view.needs.total:,})", needs),
        *_part("Latest iterations", [_iteration(one) for one in ended[::-1][:RECENT]]),
        *_part("Next", [Row(one, style="cyan") for one in view.commands]),
    ]


def _workers(live: Live) -> list[Row]:
    rows = [row for worker in live.workers for row in _worker(worker)]
    if (idle := live.slots - len(live.workers)) > 0:
        why, *more = idle_lines(live) or ["" if live.state == "running" else live.state]
        rows.append(Row(f"{plural(idle, 'worker')}{why and ': '}{why}", "idle", style="dim"))
        rows += [Row(line, " ", style="dim") for line in more]
    return [*rows, Row(live.gate or "idle", "gate", style="" if live.gate else "dim")]


def _worker(worker: Worker) -> list[Row]:
    note = f"#{worker.iteration} · {phrases.duration(time.time() - worker.started)}"
    subject = RowSubject(worker.task, worker.iteration)
    title = phrases.named(worker.task, worker.title) or "the whole project"
    return [
        Row(title, worker.role, note=note, subject=subject),
        Row(worker.activity or "starting", " ", style="dim"),
    ]


def _need(need: Need) -> list[Row]:
    item = need_item(need)
    below = [Row(phrases.hold_names(need.holds) or need.why, " ", style="dim")]
    if need.task:
        subject = RowSubject(need.task)
    elif need.kind in ("hot", "contested"):
        subject = RowSubject(path=need.title)
    else:
        subject = RowSubject(need=need)
        below += [Row(one, " ", style="cyan") for one in need.commands[:1]]
    return [Row(item.title, item.label, item.tone, subject=subject), *below]


def triage(view: Triage) -> list[Row]:
    def listed(page: Page[Need]) -> list[Row]:
        more = phrases.more(page, command("triage", "--all"), "more")
        return [*(row for need in page.items for row in _need(need)), _dim(more)]

    rows = listed(view.needs) if view.needs.total else [_dim("Nothing needs you.")]
    return [*rows, _dim("Worth a look"), *listed(view.findings)] if view.findings.total else rows


def zones(found: list[Zone]) -> list[Row]:
    rows = []
    for zone in found:
        counts = f"{plural(zone.signals, 'signal')} · {plural(zone.setbacks, 'setback')}"
        note, tone = f"{counts} · heat {zone.heat:.2f}, {zone.trend}", _TONES[zone.state]
        rows.append(Row(zone.path, zone.state, tone, note, RowSubject(path=zone.path)))
    return rows or [_dim("A folder is listed once a signal names a path in it.")]


def _iteration(one: Iteration) -> Row:
    facts = [f"#{one.iteration}", phrases.clock(one.started)]
    facts += [one.spend.cost_text] if one.spend.cost is not None else []
    named = phrases.named(one.task, one.title)
    text = named if named and one.role == Role.IMPLEMENTER else f"{one.role}{named and ': '}{named}"
    subject = RowSubject(one.task, one.iteration)
    return Row(text, one.outcome, _TONES.get(one.outcome, "plain"), " · ".join(facts), subject)


def log(view: Log) -> list[Row]:
    rows = [_iteration(one) for one in reversed(view.iterations.items)]
    more = phrases.more(view.iterations, command("log", "--all"))
    return [*rows, _dim(more if rows else "No iterations yet.")]


def plan(plan: Plan) -> list[Row]:
    """Returns a row for each task: those in progress, then the ready ones, the finished last."""
    rows = []
    for state, tasks in summary.states(plan).items():
        for task in tasks:
            votes = tally(task).net
            notes = (f"{votes:+}" if votes else "", summary.note(task, state))
            note, tone = " · ".join(filter(None, notes)), _TONES.get(state, "plain")
            rows.append(Row(f"{task.id} {task.title}", state, tone, note, RowSubject(task.id)))
    return rows or [_dim("The plan has no tasks. `colony bootstrap` makes them from the goal.")]


def queue(plan: Plan) -> list[Row]:
    """Returns the rows for the changes that wait for the gate or for a second opinion."""
    rows = [row for change in plan.queue for row in _change(change)]
    return rows or [_dim("No change is waiting for the gate.")]


def _change(change: Change) -> list[Row]:
    label = "held" if change.held else "approved" if change.approval else change.kind
    subject = RowSubject(change.task) if change.task else RowSubject(iteration=change.iteration)
    title = phrases.named(change.task, change.title)
    note = f"#{change.iteration} · {change.role}"
    rows = [Row(title, label, _TONES.get(label, "plain"), note, subject)]
    if change.holds:
        rows.append(Row(phrases.hold_names(change.holds), " ", style="dim"))
    return rows
