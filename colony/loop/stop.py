"""How a run ends, and the ways in which it is told to: signals, `colony stop`, its own findings."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from colony import control
from colony.journal.events import Outcome
from colony.paths import ProjectPaths


@dataclass(frozen=True)
class RunResult:
    """Why a run ended, and what a person can do next."""

    outcome: Outcome
    reason: str
    fix: str = ""


class StopFlags:
    """What has been told to stop. Plain attributes, so signal handlers and jobs need no lock."""

    def __init__(self, paths: ProjectPaths, again: str = "colony build") -> None:
        """`again` is the command that goes on with the same options."""
        self._paths, fix = paths, f"Go on with `{again}`."
        self.interrupted = RunResult("interrupted", "Interrupted. All work is saved.", fix)
        self._stopped = RunResult("stopped", "Stopped by `colony stop`. All work is saved.", fix)
        self.reason: RunResult | None = None
        """Once set, nothing new is launched. The first reason stands."""
        self.agents = False
        """The agents in flight are to end now; their work is saved."""
        self.everything = False
        """The gate is to end now too."""
        self.batch = False
        """The test of the changes that are in the gate is to end, and nothing else."""
        self.paused = False

    def soon(self, reason: RunResult) -> None:
        """Ends the run once the work in flight is done."""
        self.reason = self.reason or reason

    def end_agents(self, reason: RunResult) -> None:
        """Ends the agents at once, and the run once the gate has decided what is waiting."""
        self.soon(reason)
        self.agents = True

    def now(self, reason: RunResult) -> None:
        """Ends the agents and the sensors at once."""
        self.end_agents(reason)
        self.everything = True

    def cancel_batch(self, cancelled: bool) -> None:
        """Ends the sensors on the gate's present batch, or lets them run again."""
        self.batch = cancelled

    def ends_sensors(self, slot: str) -> bool:
        """Whether the sensors that run in this slot are to end."""
        if control.asked(self._paths, "stop-now"):  # outside a build, no coordinator looks
            self.now(self._stopped)
        return self.everything or (self.batch and slot == "gate")

    def read_requests(self) -> None:
        """Takes in `colony pause`, `resume` and `stop`."""
        self.paused = control.asked(self._paths, "pause")
        if control.asked(self._paths, "stop-now"):
            self.now(self._stopped)
        elif control.asked(self._paths, "stop"):
            self.soon(self._stopped)

    @contextmanager
    def on_signals(self) -> Iterator[None]:
        """Makes Ctrl-C stop the run soon, and a second one or SIGTERM stop it now."""
        earlier = {
            signal.SIGINT: signal.signal(signal.SIGINT, self._interrupt),
            signal.SIGTERM: signal.signal(signal.SIGTERM, lambda *_: self.now(self.interrupted)),
        }
        # A dropped ssh connection is no reason to stop. A handler, as children inherit SIG_IGN.
        signal.signal(signal.SIGHUP, lambda *_: None)
        try:
            yield
        finally:
            for number, handler in earlier.items():
                signal.signal(number, handler)

    def _interrupt(self, *_: object) -> None:
        (self.now if self.reason else self.soon)(self.interrupted)
