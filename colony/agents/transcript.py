"""Writes and prunes transcripts: one JSON object a line, alike for every agent."""

import json
import os
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, Literal, Self

from colony.files import MB
from colony.sandbox.secrets import mask
from colony.text import clip, plural, strip_controls

Kind = Literal["prompt", "message", "command", "output", "edit", "notice", "stderr"]

ENTRY_BYTES = 256 * 1024
_NOTICE_BYTES = 200


class Transcript:
    """Writes a turn's transcript, with secrets masked, within a size limit.

    Entries are written as they come until the file is nearly full. From then on, only the last ones
    are kept, and they are written when the turn ends.
    """

    def __init__(self, path: Path, limit_mb: float, secrets: Sequence[str]) -> None:
        self._file = open_for_append(path)
        self._secrets = secrets
        self._limit = int(limit_mb * MB)
        self._end_limit = min(self._limit // 4, MB)
        self._end: deque[tuple[float, Kind, str]] = deque()
        self._end_size = 0
        self._left_out = 0

    def __enter__(self) -> Self:
        return self

    def add(self, kind: Kind, text: str) -> None:
        """Writes an entry or, once the file is nearly full, keeps it among the last ones."""
        if not text:
            return
        entry = (time.time(), kind, text)
        if not self._end:
            data = self._encode(*entry)
            if self._file.tell() + len(data) <= self._limit - self._end_limit:
                self._file.write(data)
                self._file.flush()
                return
        self._end.append(entry)
        self._end_size += _size(text)
        while self._end_size - _size(self._end[0][2]) > self._end_limit:
            self._end_size -= _size(self._end.popleft()[2])
            self._left_out += 1

    def __exit__(self, *_: object) -> None:
        with self._file:
            room = self._limit - self._file.tell() - _NOTICE_BYTES
            kept: list[bytes] = []
            while self._end and len(data := self._encode(*self._end[-1])) <= room:
                kept.append(data)
                room -= len(data)
                self._end.pop()
            if (left_out := self._left_out + len(self._end)) and room >= 0:
                notice = f"The transcript is full: {plural(left_out, 'record')} left out here."
                kept.append(self._encode(time.time(), "notice", notice))
            self._file.writelines(reversed(kept))

    def _encode(self, at: float, kind: Kind, text: str) -> bytes:
        limit = self._limit // 4 if kind == "prompt" else min(ENTRY_BYTES, self._end_limit // 3)
        text = clip(mask(strip_controls(text), self._secrets), limit)
        entry = {"at": round(at, 3), "kind": kind, "text": text}
        return json.dumps(entry, ensure_ascii=False).encode() + b"\n"


def open_for_append(path: Path) -> BinaryIO:
    """Opens a transcript's file, which only its owner can read.

    It appends because a bootstrap turn that cost no iteration is followed by one of its number.
    """
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    return open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), "ab")


def _size(text: str) -> int:
    """Returns roughly how many bytes an entry with this text takes in the file."""
    return len(text) + 50


def prune(folder: Path, limit_mb: float) -> list[Path]:
    """Removes the oldest transcripts until the rest fit, and returns them. The newest stays."""
    files = []
    for path in folder.glob("*.jsonl"):
        with suppress(FileNotFoundError):
            status = path.stat()
            files.append((status.st_mtime_ns, status.st_size, path))
    excess = sum(size for _, size, _ in files) - limit_mb * MB
    removed = []
    for _, size, path in sorted(files)[:-1]:
        if excess <= 0:
            break
        path.unlink(missing_ok=True)
        removed.append(path)
        excess -= size
    return removed
