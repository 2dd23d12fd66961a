"""`colony build --detach`: the same command again, in a session of its own."""

import os
import subprocess
import sys
import time
from contextlib import suppress

from colony.cli.output import echo
from colony.journal.events import TurnStarted
from colony.journal.store import Journal
from colony.paths import ProjectPaths

WATCH_SECONDS = 10


def detach(arguments: list[str]) -> int:
    """Starts the build in the background, and returns the exit code for this process.

    It stays until the first turn starts, so that a run which cannot start says so here.
    """
    paths, began = ProjectPaths.find(), time.time()
    paths.work.mkdir(mode=0o700, parents=True, exist_ok=True)
    path = paths.work / "build.log"
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), "ab") as log:
        earlier = path.stat().st_size
        child = subprocess.Popen(
            [sys.executable, "-P", "-u", "-m", "colony", *arguments],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    while child.poll() is None and time.time() < began + WATCH_SECONDS and not _working(began):
        with suppress(subprocess.TimeoutExpired):
            child.wait(0.1)
    echo(path.read_bytes()[earlier:].decode(errors="replace").rstrip())
    if child.returncode is not None:
        return child.returncode
    echo(f"Running in the background (pid {child.pid}), writing to {path}.")
    echo("Look in with `colony status`; end it with `colony stop`.")
    return 0


def _working(since: float) -> bool:
    """Whether a turn has started since then."""
    with Journal(ProjectPaths.find().state) as journal:
        turn = journal.latest(TurnStarted)
    return turn is not None and turn.at > since
