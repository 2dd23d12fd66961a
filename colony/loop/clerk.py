"""The coordinator's paperwork: the plan, progress.txt, the live state, and the goal as it reads."""

import time
from contextlib import suppress
from pathlib import Path

from colony.agents.transcript import prune
from colony.errors import ColonyError
from colony.gate import breaker
from colony.journal.events import UNCOUNTED, Decided, Event, Live, Measured, Noted, TurnEnded
from colony.loop.apply_events import apply_events
from colony.loop.notify import Notifier
from colony.loop.run import Run
from colony.loop.stop import RunResult
from colony.loop.throttle import Throttle
from colony.plan.roles import Role
from colony.project.goal import Goal, read_goal
from colony.text import one_line, strip_controls

LIVE_SECONDS = 0.15
PRUNE_SECONDS = 300


class Clerk:
    def __init__(self, run: Run, notifier: Notifier) -> None:
        self._run, self._notifier = run, notifier
        plan = run.store.read()
        self._goal_file = run.paths.checkout / plan.goal_file
        self._goal_saved = _signature(self._goal_file)
        self._goal = read_goal(self._goal_file)
        self._blocked = {task.id for task in plan.tasks if task.status == "blocked"}
        self._live = ""
        self._governed = run.journal.last
        self._published = self._pruned = -float("inf")

    def settle(self) -> None:
        run = self._run
        events = apply_events(run.store, run.journal, run.settings.limits)
        for notice in (*run.store.notices(), *run.branch.notices()):
            run.journal.add(Noted(text=notice, warning=True))
        for event in events:
            self._append_progress(event)
            if isinstance(event, TurnEnded):
                self._after_turn(event)
            if (
                isinstance(event, Decided)
                and event.change.kind != "revert"
                and event.result != "deferred"
            ):
                self._attempted(event.change.task or event.change.role, event.result == "refused")
        if events:
            self._announce_blocked()

    def goal(self) -> Goal:
        """A goal that is half saved, or gone for a moment, leaves the last good one in force."""
        if (saved := _signature(self._goal_file)) != self._goal_saved:
            earlier, self._goal_saved = self._goal, saved
            try:
                self._goal = read_goal(self._goal_file)
            except ColonyError as error:
                text = f"{error.cause} The goal as it last read stays in force."
                self._run.journal.add(Noted(text=text, warning=True))
            if self._goal.digest != earlier.digest:
                text = "The goal has changed. Later turns get the new one, and it is validated."
                self._run.journal.add(Noted(text=text))
        return self._goal

    def govern(self, governor: Throttle) -> None:
        """Tells the governor what has happened in this run, and the person what it makes of it."""
        journal = self._run.journal
        kinds = (TurnEnded, Decided, Measured)
        for event in journal.events(*kinds, run=journal.run, after=self._governed):
            self._governed = event.seq
            if text := governor.hear(event):
                journal.add(Noted(text=text, warning=governor.pace.share < 1))
                if governor.pace.share < 0.5:
                    self._notifier.send("slowed", text)

    def publish(self, live: Live) -> None:
        now = time.monotonic()
        if now - self._published > LIVE_SECONDS and (text := live.model_dump_json()) != self._live:
            self._live, self._published = text, now
            self._run.journal.save("live", live)

    def _after_turn(self, turn: TurnEnded) -> None:
        run = self._run
        plan = run.store.read()
        if turn.role == Role.BOOTSTRAP and turn.ending not in UNCOUNTED and not plan.tasks:
            reason = (
                f"The planning turn created no task. {one_line(turn.detail or turn.summary, 300)}"
            )
            run.halt.soon(RunResult("failed", reason, "Read its transcript with `colony log 0`."))
        if turn.role == Role.IMPLEMENTER and turn.task and turn.ending not in UNCOUNTED:
            task = next((task for task in plan.tasks if task.id == turn.task), None)
            # An attempt that left something to go on from has not failed outright.
            if task and task.failed_at == turn.iteration and not turn.edited:
                self._attempted(task.id, failed=True)
        if time.monotonic() - self._pruned > PRUNE_SECONDS:
            self._pruned = time.monotonic()
            prune(run.paths.transcript(0).parent, run.settings.limits.logs_mb)

    def _attempted(self, task: str, failed: bool) -> None:
        limits, workers = self._run.settings.breaker, self._run.options.workers
        breaker.move(
            self._run.journal, lambda s: breaker.attempted(s, limits, workers, task, failed)
        )

    def _announce_blocked(self) -> None:
        blocked = [task for task in self._run.store.read().tasks if task.status == "blocked"]
        for task in blocked:
            if task.id not in self._blocked and task.blocked and task.blocked.cause != "dependency":
                text = f"{task.id} is blocked: {one_line(task.blocked.reason, 300)}"
                self._run.journal.add(Noted(text=text, warning=True, task=task.id))
                if not task.housekeeping:
                    self._notifier.send("needs-person", text)
        self._blocked = {task.id for task in blocked}

    def _append_progress(self, event: Event) -> None:
        match event:
            case TurnEnded():
                when = time.strftime("%Y-%m-%d %H:%M", time.localtime(event.at))
                what = " ".join(filter(None, [event.role, event.task]))
                entry = f"\n## {when}  iteration {event.iteration}: {what}, {event.ending}\n"
                lines = strip_controls(f"{event.summary}\n{event.detail}").strip().splitlines()
                entry += "".join(f"  {text}\n" for text in lines)
            case Decided() if event.result != "deferred":
                what = event.change.task or f"iteration {event.change.iteration}"
                entry = (
                    f"Gate: {what} {event.result}. {one_line(event.reason, 300)}".rstrip() + "\n"
                )
            case _:
                return
        # A log for people; the journal has all of it, so failing to write it stops nothing.
        with suppress(OSError), self._run.paths.progress.open("a", encoding="utf-8") as progress:
            progress.write(entry)


def _signature(path: Path) -> tuple[int, int] | None:
    with suppress(OSError):
        status = path.stat()
        return status.st_ctime_ns, status.st_size
    return None
