"""Stores the CLIs' own records of turns, so that a later turn can continue a conversation.

Each conversation has a folder, with the record to continue from at its top. No job can read them,
since unlike transcripts they are not masked.
"""

import fcntl
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from colony.files import MB
from colony.git import folders

KEPT = 200
"""How many conversations are kept. A change that is sent back needs its own within a few turns."""


def store_in(work: Path) -> Path:
    """Returns the folder of a project's conversations, given its work folder."""
    return work.resolve() / "conversations"


def create(store: Path) -> Path:
    """Makes the folder for a new conversation. Its name is the conversation's id."""
    store.mkdir(mode=0o700, parents=True, exist_ok=True)
    (folder := store / str(uuid.uuid4())).mkdir(mode=0o700)
    return folder


def reopen(folder: Path) -> bool:
    """Marks a stored conversation as the newest, and returns whether it can be continued."""
    with suppress(OSError):
        os.utime(folder)
    return record(folder) is not None


def close(folder: Path) -> str | None:
    """Returns a conversation's id after its turn, or removes its folder if nothing was stored."""
    if record(folder):
        return folder.name
    folders.delete(folder)
    return None


@contextmanager
def locked(folder: Path | None) -> Iterator[None]:
    """Keeps any other turn from going on with a conversation until the block has ended."""
    with ExitStack() as stack:
        if folder:
            with suppress(OSError):  # It has been pruned, or the file system has no locks.
                stack.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
                fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


def record(folder: Path | None) -> Path | None:
    """Returns the file from which the conversation in this folder continues, if it has one."""
    return next(folder.glob("*.jsonl"), None) if folder else None


def move(file: Path, folder: Path) -> Path:
    """Moves a record into a folder, where only its owner can read it, and returns its path."""
    file.chmod(0o600)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return Path(shutil.move(file, folder / file.name))


def prune(store: Path, limit_mb: float) -> None:
    """Removes the oldest conversations until the rest are few enough and fit. The newest stays."""
    found = []
    for folder in store.iterdir():
        with suppress(FileNotFoundError):  # Other turns prune too.
            files = (Path(top, name) for top, _, names in os.walk(folder) for name in names)
            found.append((folder.stat().st_mtime_ns, sum(f.stat().st_size for f in files), folder))
    room = limit_mb * MB
    for newer, (_, size, folder) in enumerate(sorted(found, reverse=True)):
        room -= size
        if newer and (room < 0 or newer >= KEPT):
            with suppress(OSError):
                folders.delete(folder)
