"""How a run ends, and the ways in which it is told to: signals, `colony stop`, its own findings."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from colony import control, shutdown
from colony.journal.events import EXIT_CODES, Outcome, RunEnded, RunStarted
from colony.journal.store import Journal
from colony.paths import ProjectPaths

GRACE_SECONDS = 3.3
"""How long a run that is told to stop now has to end in order, before it is cut short."""
POLL_SECONDS = 0.1
CUT_SHORT = (
    "Stopped in the middle of a long step. No work is lost: what is not saved yet stays in its "
    "worktree, and the next run saves it."
)


@dataclass(frozen=True)
class RunResult:
    """Why a run ended, and what a person can do next."""

    outcome: Outcome
    reason: str
    fix: str = ""


class StopFlags:
    """What has been told to stop. Plain attributes, so signal handlers and jobs need no lock."""

    def __init__(self, paths: ProjectPaths, again: str = "colony build") -> None:
        """Starts with nothing stopped. `again` is the command that goes on with these options."""
        self._paths = paths
        fix = f"Go on with `{again}`."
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
        self._signalled = False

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
        """Returns whether the sensors that run in this slot are to end."""
        if control.asked(self._paths, "stop-now"):  # outside a build, no coordinator looks
            self.now(self._stopped)
        return self.everything or (self.batch and slot == "gate")

    def take_sync_request(self) -> bool:
        """Returns whether a person has run `colony sync` since the last call."""
        return control.take(self._paths, "sync")

    def read_requests(self) -> None:
        """Sets the flags from `colony pause`, `resume` and `stop`."""
        self.paused = control.asked(self._paths, "pause")
        if control.asked(self._paths, "stop-now"):
            self.now(self._stopped)
        elif control.asked(self._paths, "stop"):
            self.soon(self._stopped)
        if self.reason:
            control.accept_sync(self._paths, False)

    @contextmanager
    def on_signals(self) -> Iterator[None]:
        """Makes Ctrl-C stop the run soon, and a second one or SIGTERM stop it now.

        Told to stop now, the block gets `GRACE_SECONDS`. Then the process ends, whatever it does.
        """
        earlier = {
            signal.SIGINT: signal.signal(signal.SIGINT, self._interrupt),
            signal.SIGTERM: signal.signal(signal.SIGTERM, self._terminate),
        }
        # A dropped ssh connection is no reason to stop. A handler, as children inherit SIG_IGN.
        signal.signal(signal.SIGHUP, lambda *_: None)
        over = threading.Event()
        timer = threading.Thread(target=self._enforce, args=(over, time.time()), daemon=True)
        timer.start()
        try:
            yield
        finally:
            over.set()
            timer.join()
            for number, handler in earlier.items():
                signal.signal(number, handler)

    def _interrupt(self, *_: object) -> None:
        if self.reason:
            self._terminate()
        else:
            self.soon(self.interrupted)

    def _terminate(self, *_: object) -> None:
        self.now(self.interrupted)
        self._signalled = True

    def _enforce(self, over: threading.Event, began: float) -> None:
        """Ends the process if the run is told to stop now, and is not `over` in time."""
        while not (self._signalled or control.asked(self._paths, "stop-now")):
            if over.wait(POLL_SECONDS):
                return
        self.now(self._stopped)
        deadline = time.monotonic() + GRACE_SECONDS
        while time.monotonic() < deadline:
            if over.wait(POLL_SECONDS):
                return
            if shutdown.must_wait():
                deadline = time.monotonic() + GRACE_SECONDS
        result = self.reason or self._stopped
        if result in (self.interrupted, self._stopped):
            result = replace(result, reason=CUT_SHORT)
        shutdown.exit_now(
            EXIT_CODES[result.outcome],
            lambda: self._journal_end(result, began),
            lambda: print(f"\n{result.reason}\n{result.fix}", flush=True),
        )

    def _journal_end(self, result: RunResult, began: float) -> None:
        """Journals the end of the run, if its start is there and its end is not."""
        with Journal(self._paths.state) as journal, journal.together():
            start = journal.latest(RunStarted)
            if start and start.at >= began and not journal.latest(RunEnded, journal.run):
                journal.add(RunEnded(outcome=result.outcome, reason=result.reason, fix=result.fix))
