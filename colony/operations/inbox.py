"""How an agent reaches the coordinator: a file for the request, and a file for the reply."""

import os
import re
import stat
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from pathlib import Path

from colony.errors import ColonyError
from colony.files import MB, write_atomic
from colony.plan.limits import REQUEST_BYTES

PICKUP_SECONDS = 30.0
REPLY_SECONDS = 120.0
REQUESTS_PER_PASS = 32
NAMES_PER_PASS = 10_000
_REQUEST = re.compile(r"([0-9A-Za-z-]{1,64})\.request")


def ask(inbox: Path, request: str) -> str:
    """Leaves the request and waits for its reply."""
    data = request.encode()
    if len(data) > REQUEST_BYTES:
        raise ColonyError(f"The request is over {REQUEST_BYTES / MB:g} MB.", "Send it in parts.")
    name = f"{time.time_ns()}-{os.urandom(6).hex()}"
    question, reply = inbox / f"{name}.request", inbox / f"{name}.reply"
    try:
        write_atomic(question, data, durable=False)
    except OSError as error:
        raise ColonyError(
            f"Cannot leave a request in {inbox}: {error.strerror}.",
            "If this is not an iteration of a running colony, unset COLONY_INBOX.",
        ) from error
    if not _appears(reply, PICKUP_SECONDS):
        # Whichever side removes the request owns it, so a withdrawn one is never applied.
        with suppress(FileNotFoundError):
            question.unlink()
            raise ColonyError(
                f"No coordinator answered within {PICKUP_SECONDS:g} seconds; nothing was changed.",
                "The run has probably ended. Outside an iteration, unset COLONY_INBOX.",
            )
        if not _appears(reply, REPLY_SECONDS):
            raise ColonyError(
                "The coordinator took the request but did not answer.",
                "It may have been applied: check with `colony plan show` before repeating it.",
            )
    answer = reply.read_text(encoding="utf-8")
    reply.unlink()
    return answer


def _appears(path: Path, seconds: float) -> bool:
    """Waits up to `seconds` for the file, and returns whether it came."""
    start = time.monotonic()
    while not path.exists():
        if (waited := time.monotonic() - start) > seconds:
            return False
        time.sleep(min(0.002 + waited / 20, 0.1))
    return True


def serve(inbox: Path, answer: Callable[[str, str], str]) -> None:
    """Answers the waiting requests, once each, without blocking on anything in the inbox.

    The agent can put anything there at any time, so all work is relative to one open folder
    and follows no link.
    """
    try:
        folder = os.open(inbox, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    except OSError:
        return
    try:
        for id in _waiting(folder):
            if (request := _take(folder, f"{id}.request")) is not None:
                _leave(folder, f"{id}.reply", answer(id, request))
    finally:
        os.close(folder)


def _waiting(folder: int) -> list[str]:
    ids = []
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in islice(entries, NAMES_PER_PASS):
            if (match := _REQUEST.fullmatch(entry.name)) and entry.is_file(follow_symlinks=False):
                ids.append(match[1])
    return sorted(ids)[:REQUESTS_PER_PASS]


def _take(folder: int, name: str) -> str | None:
    """Removes a request and returns its text, which is empty if it cannot be a real one."""
    data = b""
    with suppress(OSError):
        flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
        descriptor = os.open(name, flags, dir_fd=folder)
        try:
            status = os.fstat(descriptor)
            if stat.S_ISREG(status.st_mode) and status.st_size <= REQUEST_BYTES:
                data = os.read(descriptor, status.st_size)
        finally:
            os.close(descriptor)
    try:
        os.unlink(name, dir_fd=folder)
    except OSError:
        return None
    return data.decode(errors="replace")


def _leave(folder: int, name: str, reply: str) -> None:
    """Writes a reply under a temporary name and renames it, so that none is read half written."""
    draft = f".{os.urandom(8).hex()}.tmp"
    with suppress(OSError):
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
        with open(os.open(draft, flags, 0o600, dir_fd=folder), "wb") as file:
            file.write(reply.encode(errors="replace"))
        os.replace(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
    with suppress(OSError):
        os.unlink(draft, dir_fd=folder)
