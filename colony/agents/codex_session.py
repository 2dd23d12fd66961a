"""Codex's session file, the only place that has its tokens as it goes, quota and compaction."""

import json
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, timedelta
from pathlib import Path
from typing import Any

from colony.agents.output import Lines
from colony.agents.process import CHUNK
from colony.journal.events import Quota


class Session:
    def __init__(self, home: Path, thread: str) -> None:
        days = [date.today() + timedelta(days) for days in (0, -1, 1)]
        self._folders = [home / f"sessions/{day:%Y/%m/%d}" for day in days]
        self._pattern = f"*{thread}*.jsonl"
        self._path: Path | None = None
        self._offset = 0
        self._lines = Lines(CHUNK)

    def new_records(self) -> Iterator[dict[str, Any]]:
        """The `compacted` and `token_count` records written since the last call."""
        for line in self._new_lines():
            # A quote inside a JSON string is escaped, so no tool's output can match these. A
            # compaction holds the whole history and may have been cut, so it is not parsed.
            if '"type":"compacted"' in line[:200]:
                yield {"type": "compacted"}
            elif '"type":"token_count"' in line:
                with suppress(ValueError):
                    yield json.loads(line)

    def _new_lines(self) -> Iterator[str]:
        found = (path for folder in self._folders for path in folder.glob(self._pattern))
        self._path = self._path or next(found, None)
        if self._path is None:
            return
        with suppress(FileNotFoundError), self._path.open("rb") as file:
            file.seek(self._offset)
            while data := file.read(CHUNK):
                self._offset += len(data)
                for lines in self._lines.add(data):
                    yield from lines.split("\n")

    @staticmethod
    def quotas(count: dict[str, Any]) -> list[Quota]:
        limits = count.get("rate_limits") or {}
        return [
            Quota(
                used=window["used_percent"] / 100,
                minutes=window.get("window_minutes"),
                resets_at=window.get("resets_at"),
            )
            for window in (limits.get("primary"), limits.get("secondary"))
            if window and window.get("used_percent") is not None
        ]
