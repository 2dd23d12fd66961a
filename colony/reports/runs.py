"""One run of `colony build`: its state or its outcome, as JSON and in words."""

import time
from collections import Counter
from typing import Literal

from colony.control import running_build
from colony.errors import ColonyError
from colony.journal import queries
from colony.journal.events import Live, Outcome, RunEnded, RunStarted
from colony.journal.store import Journal
from colony.paths import ProjectPaths
from colony.project.git_commands import from_own_branch, on_branch
from colony.project.standing import standing_at_rest
from colony.reports import phrases
from colony.reports.base import Page, View, command, newest, plan_store
from colony.reports.document import Item, Section, Tone
from colony.text import clip, one_line, plural

State = Outcome | Literal["running", "killed"]

OUTCOMES: dict[State, tuple[Tone, str]] = {
    "complete": ("good", "Complete"),
    "running": ("plain", "Running"),
    "stopped": ("warn", "Stopped before the goal was met"),
    "interrupted": ("warn", "Interrupted"),
    "needs-person": ("warn", "Needs you"),
    "failed": ("bad", "Could not run"),
    "killed": ("bad", "Killed"),
}


class RunView(View):
    """One run, as `report` and `status` show it."""

    number: int
    scope: Literal["build", "plan", "gate"]
    latest: bool
    """No later run has launched agents."""
    state: State
    reason: str = ""
    fix: str = ""
    started: float
    ended: float
    """When the run ended; if it has no recorded end, the time of its last event."""
    branch: str
    base: str
    """The tip that it started from."""
    tip: str
    goal: str
    agent: str
    workers: int
    sandboxed: bool
    again: str
    """The command that goes on with the same options."""
    resume: str = ""
    """The `again` command, after a switch of branch if the checkout needs one."""
    catch_up: str = ""
    live_state: str = ""
    """While it is running: running, or why nothing new starts, such as paused or stopping."""
    base_branch: str | None = None
    """The base as it is now, like `behind`, `merged` and `removed`. Unset during a run."""
    behind: int = 0
    """How many commits of the base branch the branch lacks."""
    merged: bool = False
    """The base branch has all that has landed."""
    removed: list[str] = []
    """The tasks whose commits a person has taken off the branch since the last run."""


class RunBrief(View):
    """One of the runs that built the branch."""

    number: int
    state: State
    started: float
    ended: float
    landed: int
    live_state: str = ""


def find_run(paths: ProjectPaths, journal: Journal, number: int | None = None) -> RunView | None:
    """Returns the run with that number, or the latest; None if there has been none."""
    start = journal.latest(RunStarted, journal.run if number is None else number)
    if start is None:
        if number is None:
            return None
        known = f"The latest is run {journal.run}." if journal.run else "None has started yet."
        raise ColonyError(f"There is no run {number}.", known)
    # The lock is checked first, so that a run that ends meanwhile does not seem killed.
    alive = start.run == journal.run and running_build(paths) is not None
    end = journal.latest(RunEnded, start.run)
    run = RunView(
        number=start.run,
        latest=start.run >= queries.last_run_with_agents(journal),
        state=end.outcome if end else "running" if alive else "killed",
        started=start.at,
        ended=end.at if end else queries.last_activity(journal, start.run),
        base=start.tip,
        again=start.again,
        resume=start.again,
        tip=(end and end.tip) or queries.last_tip(journal, start.run) or start.tip,
        **start.model_dump(include={"scope", "branch", "goal", "agent", "workers", "sandboxed"}),
    )
    if end:
        run.reason, run.fix, run.catch_up = end.reason, end.fix, end.catch_up
    elif not alive:
        run.reason = "The run was killed before it could end. What landed is on the branch."
    else:
        run.live_state = (journal.load("live", Live) or Live()).state
    plan = plan_store(paths).read() if run.latest and plan_store(paths).exists() else None
    if plan and (branch := standing_at_rest(paths, plan)):
        run.branch, run.base_branch = plan.branch_name, branch.base
        run.behind, run.merged = branch.behind, branch.merged
        run.removed = [task.id for task in branch.removed_tasks(plan)]
        run.catch_up = on_branch(paths, run.branch, *branch.catch_up) if branch.catch_up else ""
        run.resume = from_own_branch(paths, plan, run.again) if branch.base else run.again
    return run


def main_run(paths: ProjectPaths, journal: Journal) -> RunView | None:
    """Returns the latest run with agents, so not one of `approve`, `revert` or `sync`."""
    return find_run(paths, journal, queries.last_run_with_agents(journal) or None)


def run_briefs(
    journal: Journal, runs: queries.Runs, last: RunView, landed: Counter[int], limit: int | None
) -> Page[RunBrief]:
    """Lists these runs' builds, oldest first. `landed` counts the landings of each run."""
    seqs, items = queries.starts_with_agents(journal, runs), []
    for start in queries.load(journal, newest(seqs, limit), RunStarted):
        end = journal.latest(RunEnded, start.run)
        unended = last.state if start.run == last.number else "killed"
        brief = RunBrief(
            number=start.run,
            state=end.outcome if end else unended,
            started=start.at,
            ended=end.at if end else queries.last_activity(journal, start.run),
            landed=landed[start.run],
            live_state=last.live_state if start.run == last.number else "",
        )
        items.append(brief)
    return Page[RunBrief](items=items, total=len(seqs))


def runs_section(runs: Page[RunBrief], how: str) -> Section:
    """Lists the runs, if there are several."""
    if runs.total < 2:
        return Section("")
    items = []
    for one in runs.items:
        tone, title = _outcome(one)
        facts = [_when(one.started, one.ended), f"{one.landed:,} landed"]
        items.append(Item(title, f"run {one.number}", tone, facts))
    text = f"`{command('report', '--run')} N` has one alone, with its waits and other trouble."
    return Section(f"Runs ({runs.total:,})", items, text, more=phrases.more(runs, how))


def _when(started: float, ended: float) -> str:
    return f"{phrases.clock(started, '%a %d %b %H:%M')}, {phrases.duration(ended - started)}"


def build_command(run: RunView | None) -> str:
    """Returns the command that goes on with a run's options."""
    return run.resume if run else command("build")


def run_outcome(run: RunView | None) -> tuple[Tone, str]:
    """Returns the tone and the headline for a run's state."""
    if run and run.state == "complete" and run.scope != "build":
        return "plain", "Planned" if run.scope == "plan" else "The gate has finished"
    return _outcome(run) if run else ("plain", "No run yet")


def _outcome(run: RunView | RunBrief) -> tuple[Tone, str]:
    if run.live_state in ("paused", "stopping"):
        return "warn", run.live_state.capitalize()
    return OUTCOMES[run.state]


def run_reason(run: RunView | None) -> str:
    """Returns why a run ended, and the fix if that is not listed under what needs a person."""
    if run is None:
        return ""
    # The fix of the latest failure stands under what needs a person.
    fix = "" if run.state == "failed" and run.latest else run.fix
    fix = fix.replace(f"`{run.again}`", f"`{run.resume}`")
    return f"{clip(run.reason, 2000)}\n{clip(fix, 2000)}".strip()


def run_facts(run: RunView | None, runs: int = 1) -> list[str]:
    """Returns the facts under a headline: the branch, and the last run's time and agents."""
    if run is None:
        return []
    ended = time.time() if run.state == "running" else run.ended
    return [
        f"{plural(runs, 'run') if runs > 1 else f'run {run.number}'} on {one_line(run.branch)}",
        f"{'the last ' if runs > 1 else ''}{_when(run.started, ended)}",
        run.agent and f"{one_line(run.agent)}, {plural(run.workers, 'worker')}",
        *([f"merged into {one_line(run.base_branch or '')}"] if run.merged else []),
        *([] if run.sandboxed else ["no sandbox"]),
    ]
