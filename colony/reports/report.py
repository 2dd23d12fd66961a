"""`colony report`, and the summary that ends a build: what the branch has, or what one run did."""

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
    RunStarted,
    TurnEnded,
    Waited,
)
from colony.journal.store import Journal
from colony.paths import ProjectPaths
from colony.plan.models import Plan
from colony.project.git_commands import on_branch
from colony.project.standing import Standing, standing_at_rest
from colony.reports import chart_data, phrases
from colony.reports.base import LIMIT, Page, View, command, newest, read_plan, short
from colony.reports.document import Document, Figure, Item, Section
from colony.reports.event_text import EventText, describe_events, event_items
from colony.reports.goal_changes import GoalChange, goal_changes, goal_changes_section
from colony.reports.headline import Headline, as_it_ended, headline
from colony.reports.health import HealthPoint, breaker_in
from colony.reports.landings import (
    ApprovalView,
    GateDecisions,
    LandingView,
    OtherCommit,
    Totals,
    approvals_section,
    landing_label,
    landings_section,
    other_commits,
    other_commits_section,
    tests_added_facts,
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
from colony.reports.runs import (
    RunBrief,
    RunView,
    find_run,
    main_run,
    run_briefs,
    run_facts,
    runs_section,
)
from colony.reports.spend import Spend, of_run, spend_figure, together, total
from colony.reports.status import (
    counted_states,
    held_tasks,
    resume_commands,
    task_counts,
    tasks_figure,
)
from colony.text import one_line, plural

APPROVALS = 100
"""How many approvals are shown. A person must audit them, so this is far above LIMIT."""


class Report(View):
    """The JSON of `colony report`."""

    project: str
    run: RunView | None
    """The latest run, or the one asked for. None before the first."""
    whole_branch: bool = True
    """The report covers every run that has work to merge, and not `run` alone."""
    now: Headline
    """How things stand; for a single run, how that ended."""
    runs: Page[RunBrief]
    goal_changes: Page[GoalChange]
    promises: Promises
    totals: Totals
    needs: Page[Need]
    """The present needs. `findings`, `tasks`, `shelved` and `graph` are of the present too."""
    findings: Page[Need]
    tasks: dict[str, int]
    held: int = 0
    """How many of the tasks in progress wait for a second opinion."""
    shelved: Page[Need]
    proof: ProofView
    landings: Page[LandingView]
    other_commits: Page[OtherCommit]
    approvals: Page[ApprovalView]
    since: Page[EventText]
    """What `colony approve` and `colony revert` have landed after the latest run."""
    decisions: Page[EventText]
    """A person's decisions in these runs or before the next. Rejections are in `refusals`."""
    reverts: Page[EventText]
    """The reverts, and the regressions that were found, reverted or not."""
    refusals: Page[EventText]
    """The changes that the gate refused, and held ones that a reviewer or a person refused."""
    conflicts: Page[EventText]
    waits: Page[EventText]
    """The waits of `run` alone. So are `incidents`, `timeline` and `health`."""
    incidents: Page[EventText]
    """Turns that did not finish, moves of the breaker and warnings, if not a wait or a need."""
    spend: Spend
    spend_of_run: Spend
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
    """Reports on the branch, or on the run with that number."""
    plan = read_plan(paths)
    task_states = counted_states(plan)
    tasks = task_counts(task_states)
    shelved = [task for task in plan.tasks if task_states[task.id] == "shelved"]
    blocked = {task.id for task in plan.tasks if task.status == "blocked"}
    with Journal(paths.state) as journal:
        chosen = main_run(paths, journal) if run is None else find_run(paths, journal, run)
        number = chosen.number if chosen else 0
        branch = standing_at_rest(paths, plan)
        whole = run is None
        now = headline(paths, plan, journal, chosen) if whole else as_it_ended(chosen)
        decisions = GateDecisions(journal, run, branch)
        runs = decisions.runs
        own = [one for one in decisions.all if one.run == number]
        briefs = chosen and run_briefs(journal, runs, chosen, decisions.landed_by_run(), limit)
        unread = [one for one in plan.unread if one.commit not in decisions.left_out]
        roles_of_run = of_run(journal, number)
        earlier = range(runs[0], number) if isinstance(runs, range) else None
        roles = together(of_run(journal, earlier) if earlier else {}, roles_of_run)
        if whole:
            reading = _branch_commands(paths, plan, journal, branch, chosen, now)
        else:
            reading = [*_log_command(chosen.base, chosen.tip), command("report")] if chosen else []
        return Report(
            project=plan.project or paths.checkout.name,
            run=chosen,
            whole_branch=whole,
            now=now,
            runs=briefs or Page[RunBrief](),
            goal_changes=goal_changes(journal, runs, limit),
            promises=promises(paths, plan, journal),
            totals=decisions.totals(),
            needs=needs(plan, find_run(paths, journal), breaker_in(journal), limit),
            findings=findings(plan, limit),
            tasks=tasks,
            held=len(held_tasks(plan)),
            shelved=shelved_page(shelved, limit),
            proof=proof(unread, journal, runs, decisions.flaky(), limit),
            landings=decisions.landings(limit),
            other_commits=other_commits(branch if whole else None, limit),
            approvals=decisions.approvals(limit and approvals),
            **_event_pages(journal, chosen, decisions, blocked, limit),
            spend=total(roles.values()),
            spend_of_run=total(roles_of_run.values()),
            spend_by_role=roles,
            timeline=chosen and chart_data.timeline(journal, chosen, own),
            health=chart_data.health_curve(journal, number),
            graph=chart_data.graph(plan, task_states),
            commands=[*reading, *resume_commands(chosen, now, tasks)],
        )


def _branch_commands(
    paths: ProjectPaths,
    plan: Plan,
    journal: Journal,
    branch: Standing | None,
    run: RunView | None,
    now: Headline,
) -> list[str]:
    """Returns the commands to read what a merge would bring, and to merge it if no task is left."""
    if run is None or (branch and (branch.merged or branch.deleted)):
        return []
    first = journal.latest(RunStarted, 1)
    start = (branch and branch.fork) or (first.tip if first else run.base)
    if not (log := _log_command(start, branch.tip if branch else run.tip)):
        return []
    commands = [command("diff"), *log]
    if now.state in ("complete", "unvalidated") and run.scope == "build" and not run.catch_up:
        merge = ["merge", plan.branch_name]
        if branch and branch.base:
            # Until the branch has the squash, a merge would keep what has been reverted since.
            sync = f"{command('sync')} && " if branch.squashed else ""
            commands.append(sync + on_branch(paths, branch.base, *merge))
        else:
            commands.append(f"git switch YOUR-BRANCH && {shlex.join(['git', *merge])}")
    return commands


def _log_command(old: str, new: str) -> list[str]:
    return [] if old == new else [f"git log --stat {short(old)}..{short(new)}"]


def _event_pages(
    journal: Journal, run: RunView | None, gate: GateDecisions, blocked: set[str], limit: int | None
) -> dict[str, Page[EventText]]:
    """Returns the report's lists of events, by the name of their field."""
    number = run.number if run else 0

    def of_kind(kind: type[Event], runs: queries.Runs = number) -> list[int]:
        return queries.seqs_of(journal, kind, runs)

    def page(*seqs: int) -> Page[EventText]:
        kinds = (Decided, PersonDecided, TurnEnded, Judged, Regressed, Waited, BreakerMoved, Noted)
        events: list[Event] = queries.load(journal, newest(sorted(seqs), limit), *kinds)
        return Page[EventText](items=describe_events(events), total=len(seqs))

    later = queries.accepted_after(journal, number) if run and run.latest else []
    unfinished = queries.unfinished_turns(journal, number)
    warnings = [seq for seq, task in queries.warnings(journal, number) if task not in blocked]
    return {
        "since": page(*later),
        "decisions": page(*queries.other_person_decisions(journal, gate.runs)),
        "reverts": page(*of_kind(Regressed, gate.runs), *(one.seq for one in gate.reverts)),
        "refusals": page(*gate.refusals),
        "conflicts": page(*gate.conflicts),
        "waits": page(*of_kind(Waited)),
        "incidents": page(*unfinished, *of_kind(BreakerMoved), *warnings),
    }


def report_document(view: Report, whole: bool = False) -> Document:
    """Returns the full report for a person. With `whole`, no text is cut short."""
    how = _show_all(view)
    of_last = f" in run {view.run.number}" if view.run and view.runs.total > 1 else ""
    since = Page[EventText]() if view.whole_branch else view.since  # The branch's lists have them.

    def events_section(title: str, events: Page[EventText]) -> Section:
        items = event_items(events.items, whole)
        return Section(f"{title} ({events.total:,})", items, more=phrases.more(events, how))

    sections = [
        *_promises_sections(view, whole),
        _needs_section(view, whole),
        goal_changes_section(view.goal_changes, how, whole),
        events_section("Approved or reverted since the run", since),
        proof_section(view.proof, whole) if view.run else Section(""),
        doubts_section(view.proof),
        landings_section(view.landings, how, counts_tests=view.proof.counts_tests),
        other_commits_section(view.other_commits),
        approvals_section(view.approvals, how, view.approvals.total if whole else LIMIT, whole),
        events_section("Regressions and reverts", view.reverts),
        events_section("Refused", view.refusals),
        events_section("Conflicts", view.conflicts),
        events_section("Your decisions", view.decisions),
        _shelved_section(view),
        findings_section(view.findings, how, whole),
        events_section(f"Waits{of_last}", view.waits),
        events_section(f"Other trouble{of_last}", view.incidents),
        runs_section(view.runs, how),
        _spend_section(view),
        Section("Next", commands=view.commands, name="next"),
    ]
    return _with_heading(view, sections)


def closing_document(view: Report) -> Document:
    """Returns the short summary that ends a build."""
    landed = [
        Item(phrases.named(one.task, one.title), *landing_label(one)) for one in view.landings.items
    ]
    sections = [
        *(_promises_sections(view, brief=True) if view.promises.items else []),
        Section("What landed", landed, more=phrases.more(view.landings, _show_all(view))),
        other_commits_section(view.other_commits),
        approvals_section(view.approvals, _show_all(view), detailed=0),
        _shelved_section(view),
        doubts_section(view.proof),
        needs_section(view.needs, _show_all(view)),
        Section("Next", commands=[command("report"), *view.commands]),
    ]
    return _with_heading(view, sections)


def _show_all(view: Report) -> str:
    """Returns the command that shows this report with nothing left out."""
    earlier = ("--run", view.run.number) if view.run and not view.whole_branch else ()
    return command("report", *earlier, "--all")


def _with_heading(view: Report, sections: list[Section]) -> Document:
    """Returns a document of these sections, under the headline and the figures."""
    run, totals = view.run, view.totals
    tests = tests_added_facts(totals.tests_added, view.proof.counts_tests)
    size = ", ".join([f"+{totals.added:,} -{totals.removed:,} lines", *tests])
    lost = [f"{totals.reverted:,} of them reverted"] if totals.reverted else []
    lost += [f"{totals.removed_by_hand:,} removed by hand"] if totals.removed_by_hand else []
    cost = spend_figure(view.spend)
    if view.runs.total > 1 and view.spend_of_run.cost is not None:
        last = f"the last run {view.spend_of_run.cost_text}"
        cost.note = "; ".join(filter(None, [last, cost.note]))
    figures = [
        Figure("Landed", plural(totals.landed, "change"), "; ".join([*lost, size])),
        *([tasks_figure(view.tasks, view.held)] if any(view.tasks.values()) else []),
        health_figure(view.proof),
        cost,
    ]
    if not totals.landed:
        figures[0] = Figure(
            "Landed", "nothing", f"{totals.refused:,} refused" if totals.refused else ""
        )
    facts = [one_line(view.project), *run_facts(run, view.runs.total)]
    now = view.now
    return Document(now.title, now.tone, facts, now.reason, figures if run else [], sections)


def _promises_sections(view: Report, whole: bool = False, *, brief: bool = False) -> list[Section]:
    """Returns the sections on promises and assumptions; none if empty before any run."""
    if not (view.run or view.promises.items):
        return []
    return [promises_section(view.promises, whole, brief=brief), assumptions_section(view.promises)]


def _needs_section(view: Report, whole: bool) -> Section:
    section = needs_section(view.needs, _show_all(view), whole)
    if view.run and not view.run.latest:
        later = "There has been a later run. This, and the tasks, are as they stand now."
        section.text = later if section else f"Nothing. {later}"
    elif view.run and view.now.state in ("complete", "merged") and not section:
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
