"""`colony report`, and the summary that ends a build: what one run did."""

import shlex

from colony.journal import queries
from colony.journal.events import (
    BreakerMoved,
    Decided,
    Event,
    Judged,
    Noted,
    PersonDecided,
    Regressed,
    TurnEnded,
    Waited,
)
from colony.journal.store import Journal
from colony.paths import ProjectPaths
from colony.reports import chart_data, phrases
from colony.reports.base import LIMIT, Page, View, command, newest, read_plan, short
from colony.reports.document import Document, Figure, Item, Section
from colony.reports.event_text import EventText, describe_events, event_items
from colony.reports.health import HealthPoint, breaker_in
from colony.reports.landings import (
    ApprovalView,
    GateDecisions,
    LandingView,
    Totals,
    approvals_section,
    landings_section,
)
from colony.reports.needs import (
    Need,
    findings,
    findings_section,
    need_item,
    needs,
    needs_section,
    shelved_page,
)
from colony.reports.promises import Promises, assumptions_section, promises, promises_section
from colony.reports.proof import ProofView, doubts_section, health_figure, proof, proof_section
from colony.reports.runs import RunView, find_run, main_run, run_facts, run_outcome, run_reason
from colony.reports.spend import Spend, of_run, spend_figure, total
from colony.reports.status import (
    counted_states,
    held_tasks,
    resume_commands,
    task_counts,
    tasks_figure,
)
from colony.text import one_line, plural

APPROVALS = 100
"""Approvals are what a person must audit, so far more of them are shown than of anything else."""


class Report(View):
    """The JSON of `colony report`."""

    project: str
    run: RunView | None
    """None if there has been no run; then only the plan has anything to tell."""
    promises: Promises
    totals: Totals
    needs: Page[Need]
    """Like `findings`, `tasks`, `shelved` and `graph`, as things stand now, whichever the run."""
    findings: Page[Need]
    tasks: dict[str, int]
    held: int = 0
    """How many of the tasks in progress wait for a second opinion."""
    shelved: Page[Need]
    proof: ProofView
    landings: Page[LandingView]
    approvals: Page[ApprovalView]
    since: Page[EventText]
    """What `colony approve` and `colony revert` have landed after the latest run."""
    decisions: Page[EventText]
    """A person's, in this run or before the next. Rejections are among the refusals."""
    reverts: Page[EventText]
    """With the regressions that were found, reverted or not."""
    refusals: Page[EventText]
    """By the gate; or, of a held change, by a reviewer or a person."""
    waits: Page[EventText]
    incidents: Page[EventText]
    """Turns that did not finish, moves of the breaker and warnings, if not a wait or a need."""
    spend: Spend
    spend_by_role: dict[str, Spend]
    timeline: chart_data.Timeline | None
    health: list[HealthPoint]
    graph: Page[chart_data.Node]
    commands: list[str]


def report(
    paths: ProjectPaths,
    run: int | None = None,
    limit: int | None = LIMIT,
    approvals: int | None = APPROVALS,
) -> Report:
    """Reports on the run with that number, or on the latest that launched agents."""
    plan = read_plan(paths)
    task_states = counted_states(plan)
    tasks = task_counts(task_states)
    shelved = [task for task in plan.tasks if task_states[task.id] == "shelved"]
    blocked = {task.id for task in plan.tasks if task.status == "blocked"}
    with Journal(paths.state) as journal:
        chosen = main_run(paths, journal) if run is None else find_run(paths, journal, run)
        number = chosen.number if chosen else 0
        decisions, roles = GateDecisions(journal, number), of_run(journal, number)
        return Report(
            project=plan.project or paths.checkout.name,
            run=chosen,
            promises=promises(paths, plan, journal),
            totals=decisions.totals(),
            needs=needs(plan, find_run(paths, journal), breaker_in(journal), limit),
            findings=findings(plan, limit),
            tasks=tasks,
            held=len(held_tasks(plan)),
            shelved=shelved_page(shelved, limit),
            proof=proof(plan, journal, number, decisions.flaky(), limit),
            landings=decisions.landings(limit),
            approvals=decisions.approvals(limit and approvals),
            **_event_pages(journal, chosen, decisions, blocked, limit),
            spend=total(roles.values()),
            spend_by_role=roles,
            timeline=chosen and chart_data.timeline(journal, chosen, decisions.all),
            health=chart_data.health_curve(journal, number),
            graph=chart_data.graph(plan, task_states),
            commands=[*_git_commands(chosen), *resume_commands(chosen, tasks)],
        )


def _git_commands(run: RunView | None) -> list[str]:
    """The git commands to read what a run landed, and to merge it if the run is complete."""
    if run is None or run.tip == run.base:
        return []
    log = shlex.join(["git", "log", "--stat", f"{short(run.base)}..{short(run.tip)}"])
    in_doubt = run.catch_up or run.removed
    finished = run.state == "complete" and run.latest and not (run.merged or in_doubt)
    return [log, shlex.join(["git", "merge", run.branch])] if finished else [log]


def _event_pages(
    journal: Journal, run: RunView | None, gate: GateDecisions, blocked: set[str], limit: int | None
) -> dict[str, Page[EventText]]:
    """The report's lists of events, by the name of their field."""
    number = run.number if run else 0

    def of_kind(kind: type[Event]) -> list[int]:
        return queries.seqs_of(journal, kind, number)

    def page(*seqs: int) -> Page[EventText]:
        kinds = (Decided, PersonDecided, TurnEnded, Judged, Regressed, Waited, BreakerMoved, Noted)
        events: list[Event] = queries.load(journal, newest(sorted(seqs), limit), *kinds)
        return Page[EventText](items=describe_events(events), total=len(seqs))

    later = queries.accepted_after(journal, number) if run and run.latest else []
    unfinished = queries.unfinished_turns(journal, number)
    warnings = [seq for seq, task in queries.warnings(journal, number) if task not in blocked]
    return {
        "since": page(*later),
        "decisions": page(*queries.other_person_decisions(journal, number)),
        "reverts": page(*of_kind(Regressed), *(one.seq for one in gate.reverts)),
        "refusals": page(*gate.refusals),
        "waits": page(*of_kind(Waited)),
        "incidents": page(*unfinished, *of_kind(BreakerMoved), *warnings),
    }


def report_document(view: Report, whole: bool = False) -> Document:
    """The full report for a person. With `whole`, no text is cut short."""
    how = _show_all(view)

    def events_section(title: str, events: Page[EventText]) -> Section:
        items = event_items(events.items, whole)
        return Section(f"{title} ({events.total:,})", items, more=phrases.more(events, how))

    sections = [
        *_promises_sections(view, whole),
        _needs_section(view, whole),
        events_section("Approved or reverted since the run", view.since),
        proof_section(view.proof, whole) if view.run else Section(""),
        doubts_section(view.proof),
        landings_section(view.landings, how),
        approvals_section(view.approvals, how, view.approvals.total if whole else LIMIT, whole),
        events_section("Regressions and reverts", view.reverts),
        events_section("Refused", view.refusals),
        events_section("Your decisions", view.decisions),
        _shelved_section(view),
        findings_section(view.findings, how, whole),
        events_section("Waits", view.waits),
        events_section("Other trouble", view.incidents),
        _spend_section(view),
        Section("Next", commands=view.commands, name="next"),
    ]
    return _with_heading(view, sections)


def closing_document(view: Report) -> Document:
    """The short summary that ends a build."""
    landed = [
        Item(phrases.named(one.task, one.title), short(one.commit), "good")
        if not one.reverted
        else Item(phrases.named(one.task, one.title), "reverted", "bad")
        for one in view.landings.items
    ]
    sections = [
        *(_promises_sections(view, brief=True) if view.promises.items else []),
        Section("What landed", landed, more=phrases.more(view.landings, _show_all(view))),
        approvals_section(view.approvals, _show_all(view), detailed=0),
        _shelved_section(view),
        doubts_section(view.proof),
        needs_section(view.needs, _show_all(view)),
        Section("Next", commands=[command("report"), *view.commands]),
    ]
    return _with_heading(view, sections)


def _show_all(view: Report) -> str:
    """The command that shows this report with nothing left out."""
    earlier = ("--run", view.run.number) if view.run and not view.run.latest else ()
    return command("report", *earlier, "--all")


def _with_heading(view: Report, sections: list[Section]) -> Document:
    """A document of these sections, under the run's outcome and its figures."""
    run, totals = view.run, view.totals
    tone, title = run_outcome(run)
    size = (
        f"+{totals.added:,} -{totals.removed:,} lines, {plural(totals.tests_added, 'test')} added"
    )
    lost = [f"{totals.reverted:,} of them reverted"] if totals.reverted else []
    figures = [
        Figure("Landed", plural(totals.landed, "change"), "; ".join([*lost, size])),
        *([tasks_figure(view.tasks, view.held)] if any(view.tasks.values()) else []),
        health_figure(view.proof),
        spend_figure(view.spend),
    ]
    if not totals.landed:
        figures[0] = Figure(
            "Landed", "nothing", f"{totals.refused:,} refused" if totals.refused else ""
        )
    facts = [one_line(view.project), *run_facts(run)]
    return Document(title, tone, facts, run_reason(run), figures if run else [], sections)


def _promises_sections(view: Report, whole: bool = False, *, brief: bool = False) -> list[Section]:
    """The promises and the assumptions. Before any run, an empty list is not worth a word."""
    if not (view.run or view.promises.items):
        return []
    return [promises_section(view.promises, whole, brief=brief), assumptions_section(view.promises)]


def _needs_section(view: Report, whole: bool) -> Section:
    section = needs_section(view.needs, _show_all(view), whole)
    if view.run and not view.run.latest:
        later = "There has been a later run. This, and the tasks, are as they stand now."
        section.text = later if section else f"Nothing. {later}"
    elif view.run and view.run.state == "complete" and not section:
        section.text = "Nothing."
    if not view.needs.total:
        section.title = "What needs you"
    return section


def _shelved_section(view: Report) -> Section:
    items = [need_item(need) for need in view.shelved.items]
    more = phrases.more(view.shelved, _show_all(view), "more")
    return Section(f"Shelved, and not done ({view.shelved.total:,})", items, more=more)


def _spend_section(view: Report) -> Section:
    rows = [
        [role, f"{spend.turns:,}", spend.cost_text, spend.tokens_text]
        for role, spend in view.spend_by_role.items()
    ]
    heading = ["Role", "Turns", "Cost", "Tokens"]
    return Section("Spend", table=[heading, *rows] if rows else [], name="spend")
