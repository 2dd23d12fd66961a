"""One run of `colony build`: its state or its outcome, as JSON and in words."""

import time
from typing import Literal

from colony.control import running_build
from colony.errors import ColonyError
from colony.journal import queries
from colony.journal.events import Live, Outcome, RunEnded, RunStarted
from colony.journal.store import Journal
from colony.paths import ProjectPaths
from colony.project.standing import standing_at_rest
from colony.reports import phrases
from colony.reports.base import View, command, plan_store
from colony.reports.document import Tone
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
    """For a run that has no end of its own, the time of its last event."""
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
    catch_up: str = ""
    live_state: str = ""
    """While it is running: running, or why nothing new starts, such as paused or stopping."""
    base_branch: str | None = None
    """Like `behind`, `merged` and `removed`, as things stand now. Unset while a run is going."""
    behind: int = 0
    """How many commits of the base branch the branch lacks."""
    merged: bool = False
    """The base branch has all that has landed."""
    removed: list[str] = []
    """The tasks whose commits a person has taken off the branch since the last run."""


def find_run(paths: ProjectPaths, journal: Journal, number: int | None = None) -> RunView | None:
    """The run with that number, or the latest; None if there has been none."""
    start = journal.latest(RunStarted, journal.run if number is None else number)
    if start is None:
        if number is None:
            return None
        known = f"The latest is run {journal.run}." if journal.run else "None has started yet."
        raise ColonyError(f"There is no run {number}.", known)
    # Asked before the end is looked for, so that a run that ends meanwhile does not seem killed.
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
    return run


def main_run(paths: ProjectPaths, journal: Journal) -> RunView | None:
    """The latest run, passing over the brief ones of `colony approve` and `colony revert`."""
    return find_run(paths, journal, queries.last_run_with_agents(journal) or None)


def build_command(run: RunView | None) -> str:
    """The command that goes on with a run's options."""
    return run.again if run else command("build")


def run_outcome(run: RunView | None) -> tuple[Tone, str]:
    """The tone and the headline for a run's state."""
    if run and run.state == "complete" and run.scope != "build":
        return "plain", "Planned" if run.scope == "plan" else "The gate has finished"
    if run and run.live_state in ("paused", "stopping"):
        return "warn", run.live_state.capitalize()
    if run and run.state == "complete" and run.removed:
        return "warn", "No longer complete"
    return OUTCOMES[run.state] if run else ("plain", "No run yet")


def run_reason(run: RunView | None) -> str:
    """Why a run ended, and the fix if that is not listed under what needs a person."""
    if run is None:
        return ""
    # The fix of the latest failure stands under what needs a person.
    fix = "" if run.state == "failed" and run.latest else run.fix
    return f"{clip(run.reason, 2000)}\n{clip(fix, 2000)}".strip()


def run_facts(run: RunView | None) -> list[str]:
    """The short facts under a headline: the branch, the time and the agents."""
    if run is None:
        return []
    ended = time.time() if run.state == "running" else run.ended
    return [
        f"run {run.number} on {one_line(run.branch)}",
        f"{phrases.clock(run.started, '%a %d %b %H:%M')}, {phrases.duration(ended - run.started)}",
        run.agent and f"{one_line(run.agent)}, {plural(run.workers, 'worker')}",
        *([f"merged into {one_line(run.base_branch or '')}"] if run.merged else []),
        *([] if run.sandboxed else ["no sandbox"]),
    ]
