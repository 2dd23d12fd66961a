"""The ways in which a run is told to end: signals, `colony stop`, and its own findings."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from colony import control
from colony.journal.events import Outcome
from colony.paths import ProjectPaths


@dataclass(frozen=True)
class RunResult:
    outcome: Outcome
    reason: str
    fix: str = ""


RESUME = "Go on with `colony build`."
INTERRUPTED = RunResult("interrupted", "Interrupted. All work is saved.", RESUME)
STOPPED = RunResult("stopped", "Stopped by `colony stop`. All work is saved.", RESUME)


class StopFlags:
    """Plain attributes, so that signal handlers and job threads can use it without a lock."""

    def __init__(self, paths: ProjectPaths) -> None:
        self._paths = paths
        self.reason: RunResult | None = None
        """Once set, nothing new is launched. The first reason stands."""
        self.agents = False
        """The agents in flight are to end now; their work is saved."""
        self.everything = False
        """The gate too."""
        self.batch = False
        """Only the test of the changes that are in the gate now."""
        self.paused = False

    def soon(self, reason: RunResult) -> None:
        self.reason = self.reason or reason

    def now(self, reason: RunResult) -> None:
        self.soon(reason)
        self.agents = self.everything = True

    def ends_sensors(self, slot: str) -> bool:
        return self.everything or (self.batch and slot == "gate")

    def listen(self) -> None:
        self.paused = control.asked(self._paths, "pause")
        if control.asked(self._paths, "stop-now"):
            self.now(STOPPED)
        elif control.asked(self._paths, "stop"):
            self.soon(STOPPED)

    @contextmanager
    def on_signals(self) -> Iterator[None]:
        earlier = {
            signal.SIGINT: signal.signal(signal.SIGINT, self._interrupt),
            signal.SIGTERM: signal.signal(signal.SIGTERM, lambda *_: self.now(INTERRUPTED)),
        }
        # A dropped ssh connection is no reason to stop. A handler, as children inherit SIG_IGN.
        signal.signal(signal.SIGHUP, lambda *_: None)
        try:
            yield
        finally:
            for number, handler in earlier.items():
                signal.signal(number, handler)

    def _interrupt(self, *_: object) -> None:
        (self.now if self.reason else self.soon)(INTERRUPTED)
