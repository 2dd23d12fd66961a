"""Empty files and folders that a CLI's sandbox mounts over, so that no command can make them."""

import fcntl
import os
import stat
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from colony.sandbox.sandbox import Sandbox

TRIES = 100


@contextmanager
def tidying(sandbox: Sandbox, placeholders: Sequence[str]) -> Iterator[None]:
    """Removes those that a CLI's sandbox leaves in the worktree when it is ended."""
    paths = [sandbox.worktree.resolve() / name for name in placeholders if sandbox.enabled]
    absent = [path for path in paths if not os.path.lexists(path)]
    try:
        yield
    finally:
        for path in absent:
            with suppress(OSError):
                if os.path.realpath(path) != str(path):
                    continue
                if path.is_dir():
                    path.rmdir()
                elif path.stat().st_size == 0:
                    path.unlink()


@contextmanager
def sharing(sandbox: Sandbox, placeholders: Sequence[str]) -> Iterator[None]:
    """Keeps Codex's placeholders in the folders that jobs share, until the last of those jobs ends.

    Left to itself, one Codex removes them while another is mounting over them, and that one's
    command fails. It leaves alone what it did not make.
    """
    own = {sandbox.worktree.resolve(), sandbox.scratch.resolve()}
    shared = (
        set(sandbox.writable_folders()) - own if sandbox.enabled and sys.platform == "linux" else ()
    )
    with tidying(sandbox, placeholders), ExitStack() as stack:
        for path in (folder / name for folder in shared for name in placeholders):
            if (descriptor := _lock(path)) is not None:
                stack.callback(_unlock, path, descriptor)
        yield


def _lock(path: Path) -> int | None:
    """A shared lock on the placeholder. None if something of the user's is there."""
    for _ in range(TRIES):
        try:
            with suppress(FileExistsError):
                # The sticky bit marks it as Colony's, also to the run that follows a crash.
                path.mkdir(stat.S_ISVTX | stat.S_IRWXU)
        except OSError:
            return None
        with ExitStack() as unless_locked:
            try:
                descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
                unless_locked.callback(os.close, descriptor)
                if not os.fstat(descriptor).st_mode & stat.S_ISVTX:
                    return None
                fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
                if os.path.samestat(os.fstat(descriptor), path.lstat()):
                    unless_locked.pop_all()
                    return descriptor
            except (FileNotFoundError, BlockingIOError):  # Its last user is removing it.
                time.sleep(0.01)
            except OSError:
                return None
    return None


def _unlock(path: Path, descriptor: int) -> None:
    with suppress(OSError):
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        path.rmdir()
    os.close(descriptor)
