"""Manages placeholders: empty files and folders that a CLI's sandbox makes and mounts over."""

import fcntl
import json
import os
import re
import stat
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from colony.git.config import parameter
from colony.git.run import Git
from colony.sandbox.sandbox import Sandbox

TRIES = 100


@contextmanager
def tidying(sandbox: Sandbox, placeholders: Sequence[str]) -> Iterator[None]:
    """Removes, after the block, the placeholders that an ended sandbox left in the worktree."""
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


def hide_from_git(sandbox: Sandbox, placeholders: Sequence[str], folder: Path) -> str:
    """Returns the GIT_CONFIG_PARAMETERS that keep placeholders out of the job's `git status`.

    Its files go in `folder`. It applies to no other repository, such as one that a test makes.
    """
    asked = Git(sandbox.checkout).run("config", "--path", "core.excludesFile", ok=(0, 1)).out
    usual = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git/ignore")
    absent = [name for name in placeholders if not os.path.lexists(sandbox.worktree / name)]
    rules = "".join(f"/{name}\n" for name in absent).encode()
    with suppress(OSError):  # Git has one such file, so this one takes in the user's.
        rules += (sandbox.checkout / (os.fsdecode(asked.rstrip(b"\n")) or usual)).read_bytes()
    (folder / "ignore").write_bytes(rules)

    def quoted(text: object) -> bytes:
        return os.fsencode(json.dumps(str(text), ensure_ascii=False))

    (folder / "ignore.cfg").write_bytes(b"[core]\nexcludesFile = %s\n" % quoted(folder / "ignore"))
    pattern = re.sub(r"[][*?\\]", r"\\\g<0>", str(sandbox.git.resolve()))
    condition = b"[includeIf %s]\npath = ignore.cfg\n" % quoted(f"gitdir:{pattern}/")
    (folder / "git.cfg").write_bytes(condition)
    return parameter("include.path", folder / "git.cfg")


@contextmanager
def sharing(sandbox: Sandbox, placeholders: Sequence[str]) -> Iterator[None]:
    """Keeps placeholders in the folders that jobs share, until the last of those jobs ends.

    Left to itself, one sandbox removes them while another is mounting over them, and that one's
    command fails. A sandbox leaves alone what it did not make. The worktree is tidied too.
    """
    shared: set[Path] = set()
    if sandbox.enabled and sys.platform == "linux":
        shared = set(sandbox.writable_folders()) - set(map(Path.resolve, sandbox.own_folders()))
    with tidying(sandbox, placeholders), ExitStack() as stack:
        for path in (folder / name for folder in shared for name in placeholders):
            if (descriptor := _lock(path)) is not None:
                stack.callback(_unlock, path, descriptor)
        yield


def _lock(path: Path) -> int | None:
    """Makes the placeholder and returns a shared lock on it, or None if the path is the user's."""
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
    """Releases the lock, and removes the placeholder unless another job has locked it."""
    with suppress(OSError):
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        path.rmdir()
    os.close(descriptor)
