"""One run, for the person who wakes up to it."""

import shlex

from colony.journal.events import BreakerMoved, Decided, Event, Noted, Regressed, TurnEnded, Waited
from colony.journal.queries import during, field, load, matching
from colony.journal.store import Journal
from colony.paths import ProjectPaths
from colony.reports import chart_data
from colony.reports.base import LIMIT, Page, View, newest, read_plan, short
from colony.reports.event_text import Moment, moments
from colony.reports.health import HealthPoint, breaker_in
from colony.reports.landings import Approved, Decisions, LandingView, Totals
from colony.reports.needs import Need, needs, shelf
from colony.reports.proof import Proof, proof
from colony.reports.runs import RunView, find_run, main_run
from colony.reports.spend import Spend, of_run, total
from colony.reports.status import going_on, task_counts

APPROVALS = 100
"""Approvals are what a person must audit, so far more of them are shown than of anything else."""


class Report(View):
    project: str
    run: RunView | None
    """None if there has been no run; then only the plan has anything to tell."""
    totals: Totals
    needs: Page[Need]
    """Like `tasks`, `shelved` and `graph`, as things stand now, whichever the run."""
    tasks: dict[str, int]
    shelved: Page[Need]
    proof: Proof
    landings: Page[LandingView]
    approvals: Page[Approved]
    since: Page[Moment]
    """What `colony approve` and `colony revert` have landed after the latest run."""
    reverts: Page[Moment]
    """With the regressions that were found, reverted or not."""
    refusals: Page[Moment]
    """By the gate, or by the reviewer of a held change."""
    waits: Page[Moment]
    incidents: Page[Moment]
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
    plan = read_plan(paths)
    tasks = task_counts(plan)
    blocked = {task.id for task in plan.tasks if task.status == "blocked"}
    with Journal(paths.state) as journal:
        chosen = main_run(paths, journal) if run is None else find_run(paths, journal, run)
        number = chosen.number if chosen else 0
        decisions, roles = Decisions(journal, number), of_run(journal, number)
        return Report(
            project=plan.project or paths.checkout.name,
            run=chosen,
            totals=decisions.totals(),
            needs=needs(plan, find_run(paths, journal), breaker_in(journal), limit),
            tasks=tasks,
            shelved=shelf(plan, limit),
            proof=proof(journal, number, decisions.flaky(), limit),
            landings=decisions.landings(limit),
            approvals=decisions.approvals(limit and approvals),
            since=_since(journal, chosen, limit),
            **_troubles(journal, number, decisions, blocked, limit),
            spend=total(roles.values()),
            spend_by_role=roles,
            timeline=chosen and chart_data.timeline(journal, chosen, decisions.all),
            health=chart_data.health_curve(journal, number),
            graph=chart_data.graph(plan),
            commands=[*_reading(chosen), *going_on(chosen, tasks)],
        )


def _reading(run: RunView | None) -> list[str]:
    if run is None or run.tip == run.base:
        return []
    log = shlex.join(["git", "log", "--stat", f"{short(run.base)}..{short(run.tip)}"])
    finished = run.state == "complete" and run.latest and not run.catch_up
    return [log, shlex.join(["git", "merge", run.branch])] if finished else [log]


def _since(journal: Journal, run: RunView | None, limit: int | None) -> Page[Moment]:
    if run is None or not run.latest:
        return Page[Moment]()
    sql = f"""SELECT seq FROM events WHERE kind = 'Decided' AND run > ?
        AND {field("result")} IN ('landed', 'empty') ORDER BY seq"""
    seqs = [seq for (seq,) in journal.query(sql, (run.number,))]
    return Page[Moment](items=moments(load(journal, newest(seqs, limit), Decided)), total=len(seqs))


def _troubles(
    journal: Journal, run: int, decisions: Decisions, blocked: set[str], limit: int | None
) -> dict[str, Page[Moment]]:
    def where(kind: type[Event]) -> list[int]:
        return matching(journal, kind, run)

    def told(*seqs: int) -> Page[Moment]:
        kinds = (Decided, TurnEnded, Regressed, Waited, BreakerMoved, Noted)
        events: list[Event] = load(journal, newest(sorted(seqs), limit), *kinds)
        return Page[Moment](items=moments(events), total=len(seqs))

    turns = journal.query(
        f"""SELECT seq, {field("ending")} = 'finished' AS finished FROM events
        WHERE kind = 'TurnEnded' AND run = ?
        AND (NOT finished OR NOT {field("verdict.passed")} AND {field("role")} = 'reviewer')
        AND NOT ({field("ending")} IN ('usage-limit', 'outage') AND EXISTS (
            SELECT 1 FROM events AS next WHERE next.seq = events.seq + 1 AND +next.kind = 'Waited'
        ))""",
        (run,),
    )
    sent_back = [seq for seq, finished in turns if finished]
    unfinished = [seq for seq, finished in turns if not finished]
    warnings = journal.query(
        f"""SELECT seq, task FROM events WHERE kind = 'Noted'
        AND {during(run)} AND {field("warning")}"""
    )
    noted = [seq for seq, task in warnings if task not in blocked]
    return {
        "reverts": told(*where(Regressed), *(one.seq for one in decisions.reverts)),
        "refusals": told(*sent_back, *(one.seq for one in decisions.refused)),
        "waits": told(*where(Waited)),
        "incidents": told(*unfinished, *where(BreakerMoved), *noted),
    }
