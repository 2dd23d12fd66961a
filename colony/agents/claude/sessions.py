"""Keeps the session of a Claude turn in Colony's store, and not among the user's own."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from colony.agents import conversations
from colony.agents.adapter import Event
from colony.git import folders


@contextmanager
def options(home: Path, conversation: Path | None) -> Iterator[list[str]]:
    """Yields the options that begin or continue a conversation, and stores it afterwards.

    Claude begins a session in `home`, under the working directory's name. Given the file's path it
    continues that file where it is, from any working directory.
    """
    if conversation is None:
        yield ["--no-session-persistence"]
        return
    projects, stored = home / "projects", conversations.record(conversation)
    with suppress(OSError):
        projects.mkdir(mode=0o700, exist_ok=True)  # Or a private view of `home` would lose it.
    try:
        yield ["--resume", str(stored)] if stored else ["--session-id", conversation.name]
    finally:
        for path in list(projects.glob(f"*/{conversation.name}*")):
            with suppress(OSError):
                if path.suffix == ".jsonl":
                    conversations.move(path, conversation)
                else:  # long outputs of tools, and subagents
                    folders.delete(path)
                path.parent.rmdir()


def earlier_totals(conversation: Path | None) -> Event:
    """Returns what a conversation has spent so far, in the form of a `result` event.

    A resumed session's totals include this, so the turn's own share is the difference.
    """
    state = {}
    if stored := conversations.record(conversation):
        with suppress(OSError, ValueError), stored.open("rb") as file:
            for line in file:
                if line.startswith(b'{"type":"cost-state"'):
                    state = json.loads(line)
    return {"modelUsage": state.get("modelUsage"), "total_cost_usd": state.get("totalCostUSD")}
