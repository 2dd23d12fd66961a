"""What a run tells people as it goes: its live state, and notes on what has changed."""

import time
from collections.abc import Callable, Sequence
from enum import StrEnum

from colony.journal.events import IdleReason, Live, Noted
from colony.journal.store import Journal
from colony.loop.notify import Notifier
from colony.loop.schedule import Wait
from colony.plan.models import Plan
from colony.text import one_line

SAVE_SECONDS = 0.15
REASONS = 20
TASKS = 50
"""How many of the tasks that one reason holds up are named."""


class RunState(StrEnum):
    RUNNING = "running"
    PAUSED = "paused"
    STOPPING = "stopping"


_ANNOUNCEMENTS = {
    RunState.RUNNING: "Resumed.",
    RunState.PAUSED: "Paused: nothing new starts until `colony resume`.",
    RunState.STOPPING: (
        "Stopping after the current work. Ctrl-C again, or `colony stop --now`, ends it."
    ),
}


def idle_reasons(waits: Sequence[Wait]) -> list[IdleReason]:
    """Groups the scheduler's waits by their reason, and bounds them."""
    groups: dict[str, list[str]] = {}
    for wait in waits:
        if wait.reason in groups or len(groups) < REASONS:
            groups.setdefault(wait.reason, []).extend(filter(None, [wait.task]))
    return [
        IdleReason(reason=why, tasks=ids[:TASKS], total=len(ids)) for why, ids in groups.items()
    ]


class LiveState:
    """Writes to the journal what `status`, `watch` and the progress lines show of a run."""

    def __init__(
        self,
        journal: Journal,
        notifier: Notifier,
        plan: Plan,
        warnings: Sequence[Callable[[], list[str]]],
    ) -> None:
        """Sets up the state. Each of `warnings` returns what has gone wrong since its last call."""
        self._journal, self._notifier, self._warnings = journal, notifier, warnings
        self._state = RunState.RUNNING
        self._plan = plan
        self._saved, self._saved_at = "", -float("inf")

    def enter(self, state: RunState, *, announce: bool = True) -> None:
        """Records that the run is running, paused or stopping."""
        if state != self._state and announce:
            self._journal.add(Noted(text=_ANNOUNCEMENTS[state]))
        self._state = state

    def save(self, live: Live, delay: str) -> None:
        """Saves who is doing what. `delay` is why turns wait, if they do."""
        live.state = delay if delay and self._state == RunState.RUNNING else self._state.value
        now = time.monotonic()
        if now - self._saved_at > SAVE_SECONDS and (text := live.model_dump_json()) != self._saved:
            self._saved, self._saved_at = text, now
            self._journal.save("live", live)

    def note_warnings(self) -> None:
        """Journals new warnings about the machines, the billing, the plan's file or the branch."""
        for source in self._warnings:
            for text in source():
                self._journal.add(Noted(text=text, warning=True))

    def note_blocked(self, plan: Plan) -> None:
        """Journals each task that has become blocked since the last call, and notifies of it."""
        if plan is self._plan:
            return
        known = {task.id for task in self._plan.tasks if task.blocked}
        self._plan = plan
        for task in plan.tasks:
            if task.blocked and task.blocked.cause != "dependency" and task.id not in known:
                text = f"{task.id} is blocked: {one_line(task.blocked.reason, 300)}"
                self._journal.add(Noted(text=text, warning=True, task=task.id))
                if not task.housekeeping:
                    self._notifier.send("needs-person", text)
