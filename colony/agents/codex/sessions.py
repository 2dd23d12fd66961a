"""Follows Codex's session files, which have the tokens and quotas that its stdout lacks.

Codex reads and writes them only in its own folder, so they are moved there and back for a turn.
"""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, timedelta
from pathlib import Path
from typing import Any

from colony.agents import conversations
from colony.errors import ColonyError
from colony.journal.events import Quota, Usage
from colony.sandbox.process import CHUNK, Lines

_HEAD_BYTES = 2000
"""How much of a session file's start holds the ids of its thread and of that thread's parent."""
_NAME = re.compile(r"rollout-(\d{4})-(\d\d)-(\d\d)T.*-([0-9a-f-]{36})")
_TOOL_RESULT = re.compile(r'"type":"(function_call|custom_tool_call)_output"')


class Session:
    """The tokens and quotas in the session files of one thread and of its subagents."""

    def __init__(self, home: Path, thread: str) -> None:
        self.compacted = False
        self.quotas: list[Quota] = []
        self.on_credits = False
        """Whether a window was used up, with credits to pay for what follows."""
        self.goes_on = False
        """Whether the last answer called a tool, so that another request follows."""
        self.thread = thread
        self._home = home
        self._began = date.today()
        self._earlier: dict[str, int] = {}
        """The main thread's tokens before this turn, which Codex counts on from."""
        self._files: dict[str, _SessionFile] = {}
        self._tokens: dict[str, dict[str, int]] = {}
        self._seen: set[str] = set()

    @classmethod
    def restore(cls, home: Path, stored: Path) -> "Session":
        """Moves a stored session back into Codex's folder, and counts only what is added to it."""
        if not (name := _NAME.fullmatch(stored.stem)):
            raise ColonyError(f"{stored} is not one of Codex's sessions.")
        *day, thread = name.groups()
        earlier, session = cls(home, thread), cls(home, thread)
        try:
            path = conversations.move(stored, home.joinpath("sessions", *day))
        except OSError as error:
            raise ColonyError(f"Cannot put {stored} back: {error.strerror}.") from error
        earlier._files[thread] = session._files[thread] = _SessionFile(path)
        earlier._read_files()
        session._earlier = session._tokens[thread] = earlier._tokens.get(thread, {})
        session._seen.add(path.name)
        return session

    def store(self, conversation: Path) -> None:
        """Moves the session's files from Codex's folder into the conversation's."""
        self.refresh()
        for thread, file in self._files.items():
            folder = conversation if thread == self.thread else conversation / "subagents"
            with suppress(OSError):
                conversations.move(file.path, folder)

    @property
    def usage(self) -> Usage:
        """The tokens that the main thread and its subagents have used in this turn."""
        if all(tokens is self._earlier or not tokens for tokens in self._tokens.values()):
            return Usage()
        fresh, cached, output = (
            sum(tokens.get(kind) or 0 for tokens in self._tokens.values())
            - (self._earlier.get(kind) or 0)
            for kind in ("input_tokens", "cached_input_tokens", "output_tokens")
        )
        return Usage(input_tokens=fresh, cached_tokens=cached, output_tokens=output)

    def count(self, tokens: dict[str, int] | None, thread: str | None = None) -> None:
        """Records the running total of a subagent's thread, or else of the main one."""
        before = self._tokens.get(thread := thread or self.thread, {})
        if tokens and tokens.get("input_tokens", 0) >= before.get("input_tokens", 0):
            self._tokens[thread] = tokens

    def refresh(self) -> None:
        """Reads what has been written since the last call."""
        self._find_files()
        self._read_files()

    def _read_files(self) -> None:
        for thread, file in self._files.items():
            for line in file.new_lines():
                # A quote inside a JSON string is escaped, so no tool's output can match these. A
                # compaction holds the whole history and may have been cut, so it is not parsed.
                if '"type":"compacted"' in line[:200]:
                    self.compacted |= thread == self.thread
                elif _TOOL_RESULT.search(line[:200]):
                    file.has_result = True
                elif '"type":"token_count"' in line[:200]:
                    with suppress(ValueError):
                        self._read_count(json.loads(line)["payload"], thread)
                    self.goes_on, file.has_result = file.has_result, False

    def _read_count(self, count: dict[str, Any], thread: str) -> None:
        self.count((count.get("info") or {}).get("total_token_usage"), thread)
        limits = count.get("rate_limits") or {}
        quotas = [
            Quota(
                used=window["used_percent"] / 100,
                minutes=window.get("window_minutes"),
                resets_at=window.get("resets_at"),
            )
            for window in (limits.get("primary"), limits.get("secondary"))
            if window and window.get("used_percent") is not None
        ]
        self.quotas = quotas or self.quotas
        credit = limits.get("credits") or {}
        if any(quota.used >= 1 for quota in quotas):
            self.on_credits |= bool(credit.get("has_credits") or credit.get("unlimited"))

    def _find_files(self) -> None:
        """Adds each new file that begins by naming a thread of this session."""
        for days in range(-1, (date.today() - self._began).days + 2):
            folder = self._home / f"sessions/{self._began + timedelta(days):%Y/%m/%d}"
            with suppress(OSError):
                for name in sorted(set(os.listdir(folder)) - self._seen):
                    self._examine(folder / name)

    def _examine(self, path: Path) -> None:
        """Follows the file from now on, if its first line names a thread of this session."""
        with suppress(OSError), path.open("rb") as file:
            head = file.readline(_HEAD_BYTES)
            if len(head) == _HEAD_BYTES or head.endswith(b"\n"):
                self._seen.add(path.name)
                if any(f'"{thread}"'.encode() in head for thread in (self.thread, *self._files)):
                    self._files[path.stem[-len(self.thread) :]] = _SessionFile(path)


class _SessionFile:
    """A session file that is read as it grows."""

    def __init__(self, path: Path) -> None:
        self.has_result = False
        """Whether a tool has answered since tokens were last counted."""
        self.path = path
        self._offset = 0
        self._lines = Lines(CHUNK)

    def new_lines(self) -> Iterator[str]:
        with suppress(FileNotFoundError), self.path.open("rb") as file:
            file.seek(self._offset)
            while data := file.read(CHUNK):
                self._offset += len(data)
                for lines in self._lines.add(data):
                    yield from lines.split("\n")
