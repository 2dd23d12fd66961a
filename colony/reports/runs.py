"""One run of `colony build`: how it stands or how it ended."""

from typing import Literal

from colony.control import running_build
from colony.errors import ColonyError
from colony.journal.events import Outcome, RunEnded, RunStarted
from colony.journal.queries import field
from colony.journal.store import Journal
from colony.paths import ProjectPaths
from colony.reports.base import View, command

State = Outcome | Literal["running", "killed"]


class RunView(View):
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
        latest=start.run >= _last_with_agents(journal),
        state=end.outcome if end else "running" if alive else "killed",
        started=start.at,
        ended=end.at if end else _last_seen(journal, start.run),
        base=start.tip,
        again=start.again,
        tip=(end and end.tip) or _last_tip(journal, start.run) or start.tip,
        **start.model_dump(include={"scope", "branch", "goal", "agent", "workers", "sandboxed"}),
    )
    if end:
        run.reason, run.fix, run.catch_up = end.reason, end.fix, end.catch_up
    elif not alive:
        run.reason = "The run was killed before it could end. What landed is on the branch."
    return run


def main_run(paths: ProjectPaths, journal: Journal) -> RunView | None:
    """The latest run, passing over the brief ones of `colony approve` and `colony revert`."""
    return find_run(paths, journal, _last_with_agents(journal) or None)


def build_command(run: RunView | None) -> str:
    return run.again if run else command("build")


def _last_with_agents(journal: Journal) -> int:
    sql = (
        f"SELECT max(run) FROM events WHERE kind = 'RunStarted' AND {field('scope')} IS NOT 'gate'"
    )
    return journal.query(sql)[0][0] or 0


def _last_seen(journal: Journal, run: int) -> float:
    # The next run closes a killed one's turns, perhaps days later.
    sql = f"""SELECT {field("at")} FROM events WHERE run = ?
        AND {field("ending")} IS NOT 'interrupted' ORDER BY seq DESC LIMIT 1"""
    return float(journal.query(sql, (run,))[0][0])


def _last_tip(journal: Journal, run: int) -> str | None:
    rows = journal.query(
        f"""SELECT coalesce({field("tip")}, {field("commit")}) FROM events WHERE kind = 'Decided'
        AND run = ? AND {field("result")} = 'landed' ORDER BY seq DESC LIMIT 1""",
        (run,),
    )
    return str(rows[0][0]) if rows else None
