"""The lock that allows one run of a plan at a time, and a person's requests to that run."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Literal

from colony.errors import ColonyError
from colony.paths import ProjectPaths

Request = Literal["pause", "stop", "stop-now", "sync"]
_ACCEPTS_SYNC = "accepts-sync"


@contextmanager
def only_run(paths: ProjectPaths) -> Iterator[None]:
    """Takes the plan's run lock and clears old requests, or raises if another process has it.

    The system releases the lock however this process ends.
    """
    paths.state.parent.mkdir(parents=True, exist_ok=True)
    # Beside the state folder, which archiving moves while the lock is held.
    with paths.state.with_suffix(".lock").open("a+") as lock:
        for _ in range(5):  # a reader holds it for an instant to see whether it is free
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                time.sleep(0.02)
        else:
            raise ColonyError(
                f"Colony is already running on this plan ({running_build(paths)}).",
                "See it with `colony status`, or end it with `colony stop`.",
            )
        lock.truncate(0)
        name = f"pid {os.getpid()}, since {time.strftime('%a %H:%M')}"
        with suppress(OSError):  # `colony clean` must work on a full disk
            os.write(lock.fileno(), name.encode())
        paths.state.mkdir(mode=0o700, exist_ok=True)
        for stale in (*paths.state.glob("asked-*"), paths.state / _ACCEPTS_SYNC):
            stale.unlink(missing_ok=True)
        yield


def running_build(paths: ProjectPaths) -> str | None:
    """Returns the pid and start time of the process that runs this plan, or None."""
    try:
        with paths.state.with_suffix(".lock").open() as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return lock.read() or "starting"
    except FileNotFoundError:
        pass
    return None


def ask(paths: ProjectPaths, request: Request) -> None:
    """Leaves a request for the running build, or raises if there is none."""
    if running_build(paths) is None:
        raise ColonyError("No build is running here.", "Start one with `colony build`.")
    (paths.state / f"asked-{request}").touch()


def accept_sync(paths: ProjectPaths, accepted: bool) -> None:
    """Records whether the process that has the run lock will act on a request to sync."""
    with suppress(OSError):  # Without the file, `colony sync` refuses, which is safe.
        if accepted:
            (paths.state / _ACCEPTS_SYNC).touch()
        else:
            (paths.state / _ACCEPTS_SYNC).unlink()


def accepts_sync(paths: ProjectPaths) -> bool:
    """Returns whether the process that has the run lock is a build that is not stopping."""
    stopping = asked(paths, "stop") or asked(paths, "stop-now")
    return (paths.state / _ACCEPTS_SYNC).exists() and not stopping


def resume(paths: ProjectPaths) -> None:
    """Withdraws a request to pause."""
    (paths.state / "asked-pause").unlink(missing_ok=True)


def take(paths: ProjectPaths, request: Request) -> bool:
    """Returns whether a person has made this request, and clears it."""
    with suppress(FileNotFoundError):
        (paths.state / f"asked-{request}").unlink()
        return True
    return False


def asked(paths: ProjectPaths, request: Request) -> bool:
    """Returns whether a person has made this request of the running build."""
    return (paths.state / f"asked-{request}").exists()
