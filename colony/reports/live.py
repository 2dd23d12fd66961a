"""What `watch`, `serve` and `mcp` share: the JSON reports by name, and a check for changes."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from colony.control import running_build
from colony.journal.events import BreakerState, Live, RunStarted
from colony.journal.store import Journal
from colony.paths import ProjectPaths, file_signature
from colony.plan.models import Model
from colony.project.git_commands import checked_out
from colony.reports.diff_view import DEFAULT, EVERYTHING
from colony.reports.explain import explain_name
from colony.reports.status import status
from colony.reports.triage import triage


def _diff(paths: ProjectPaths, name: str, limit: int | None) -> Model:
    from colony.reports.diff import diff  # only this report needs git, which is slow to load

    return diff(paths, name, EVERYTHING if limit is None else DEFAULT)


JSON_REPORTS: dict[str, Callable[[ProjectPaths, str, int | None], Model]] = {
    "status": lambda paths, _, limit: status(paths, limit),
    "triage": lambda paths, _, limit: triage(paths, limit),
    "explain": explain_name,
    "diff": _diff,
}
"""The reports that HTTP and MCP give out, as `--json` prints them."""


@dataclass(frozen=True)
class ChangeToken:
    """A cheap summary of the project's state, which differs when a view has something new."""

    stamp: tuple[object, ...]
    """Changes whenever a report may have. Take it before reading, so that no write is missed."""
    live: Live | None
    """The live state. It changes with each command that an agent runs, so it is kept apart."""


def change_token(paths: ProjectPaths) -> ChangeToken:
    """Reads the current token, in about a millisecond."""
    plan = None
    with suppress(FileNotFoundError):
        status = paths.plan.stat()
        plan = (status.st_ino, status.st_size, status.st_mtime_ns)
    running = running_build(paths)
    # The journal is read, since its files change before a write becomes visible.
    with Journal(paths.state) as journal:
        breaker = journal.load("breaker", BreakerState)
        live = journal.load("live", Live) if running else None
        stamp = (plan, running, journal.last, breaker, live and live.state, _branches(paths))
        start = journal.latest(RunStarted, journal.run)
        goal = start and file_signature(paths.checkout / start.goal)
        return ChangeToken((*stamp, goal, checked_out(paths)), live)


def _branches(paths: ProjectPaths) -> tuple[object, ...]:
    """Returns file signatures that change when any branch moves.

    Git moves a branch by renaming a file into the branch's folder, which changes that folder.
    """
    if paths.git is None:
        return ()
    folders = [Path(folder) for folder, _, _ in os.walk(paths.git / "refs" / "heads")]
    stores = [paths.git / "packed-refs", paths.git / "reftable" / "tables.list"]
    return tuple(map(file_signature, [*folders, *stores]))
