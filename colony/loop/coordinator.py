"""The loop: hear what happened, record it, feed the gate, launch what can run."""

import time
from dataclasses import replace

from colony.journal.events import Live, Noted
from colony.loop.agent_picker import AgentPicker
from colony.loop.budget import Budget
from colony.loop.clerk import Clerk
from colony.loop.gate_effects import MatchRepairs
from colony.loop.gate_runner import GateRunner
from colony.loop.run import Run
from colony.loop.schedule import Assignment, SchedulerInput, closing_turn, next_turn, waiting
from colony.loop.stop import RunResult
from colony.loop.throttle import Throttle
from colony.loop.turn_runner import TurnRunner
from colony.plan.models import SELF
from colony.project.disk import check_disk

TICK = 0.2
"""How often the loop looks up when nothing wakes it: for the clock, the goal and `colony stop`."""


class Coordinator:
    def __init__(self, run: Run, staff: AgentPicker, clerk: Clerk) -> None:
        self._run, self._staff, self._clerk = run, staff, clerk
        self._budget = Budget(run.options, time.time())
        self._crew = TurnRunner(run, staff, self._budget)
        self._feeder = GateRunner(run)
        self._governor = Throttle(run.options.workers)
        self._state = "running"

    def work(self) -> RunResult:
        self._start()
        while True:
            self._listen()
            self._clerk.settle()
            self._clerk.govern(self._governor)
            self._match_repairs()
            if not self._run.halt.everything:
                self._feeder.feed(waiting(self._run.store.read(), self._situation()))
            if stop := self._dispatch():
                return stop
            self._publish()
            self._run.mailbox.deliver(TICK)

    def _start(self) -> None:
        """No agent runs before every sensor has."""
        halt = self._run.halt
        self._feeder.start()
        while self._feeder.doing:
            self._listen()
            if halt.reason:
                halt.now(halt.reason)
            self._publish()
            self._run.mailbox.deliver(TICK)

    def _listen(self) -> None:
        halt = self._run.halt
        halt.listen()
        for notice in self._run.pool.notices():
            self._run.journal.add(Noted(text=notice, warning=True))
        if time.time() >= self._budget.deadline and (late := self._budget.spent(time.time())):
            halt.soon(late)
            halt.agents = True
        state = "stopping" if halt.reason else "paused" if halt.paused else "running"
        if state != self._state:
            self._state = state
            if state != "stopping" or (self._busy() and not halt.agents):
                self._run.journal.add(Noted(text=_ANNOUNCEMENTS[state]))

    def _dispatch(self) -> RunResult | None:
        """Launches what can be launched, or says why the run is over."""
        run = self._run
        if run.options.scope == "plan" and not self._crew.flights and run.store.read().tasks:
            return RunResult(
                "complete", "The plan is ready.", "Start the work with `colony build`."
            )
        if run.halt.reason or run.options.scope == "gate":
            done = RunResult("stopped", "The gate has decided.", "Go on with `colony build`.")
            return None if self._busy() else run.halt.reason or done
        if run.halt.paused:
            return None
        while self._may_launch() and (turn := next_turn(run.store.read(), self._situation())):
            if not self._launch(turn):
                break
        return None if self._busy() else self._when_idle()

    def _when_idle(self) -> RunResult | None:
        plan = self._run.store.read()
        situation = replace(self._situation(), available=lambda role, task: True)
        turn: Assignment | RunResult | None = next_turn(plan, situation)
        if turn is None:
            if not self._feeder.checked:
                self._feeder.check()
                return None
            if self._match_repairs(finishing=True):
                return self._when_idle()
            turn = self._stuck() or closing_turn(plan, situation)
        if isinstance(turn, RunResult):
            return turn
        if spent := self._budget.spent(time.time()):
            return spent
        if (back := self._staff.returns_at(turn.role, turn.task)) > self._budget.deadline:
            when = time.strftime("%a %H:%M", time.localtime(back))
            reason = f"The agent must wait until {when}, which is after this run's time limit."
            return RunResult("stopped", reason, "Run `colony build` again then.")
        self._launch(turn)
        return None

    def _stuck(self) -> RunResult | None:
        """Why the run cannot complete, whatever the plan says."""
        breaker, red = self._run.gate.breaker, self._run.gate.repairs_needed()
        if breaker.state == "open":
            reason = f"The circuit breaker is open: {breaker.reason}"
            return RunResult("needs-person", reason, "See `colony breaker` and `colony status`.")
        if red:
            reason = f"{red[0].name} does not hold on the branch, and no agent could repair it."
            return RunResult("needs-person", reason, "See `colony health` and `colony status`.")
        return None

    def _situation(self) -> SchedulerInput:
        run, now = self._run, time.time()
        gate = run.gate
        return SchedulerInput(
            options=run.options,
            workers=1 if gate.one_at_a_time else self._governor.pace.workers,
            tip=gate.tip,
            goal=self._clerk.goal().digest,
            repairs_only=gate.repairs_only,
            deferred=self._feeder.deferred(),
            changing={number: flight.files for number, flight in self._crew.flights.items()},
            available=lambda role, task: self._crew.available(role, task, now),
        )

    def _busy(self) -> bool:
        return bool(self._crew.flights or self._feeder.doing)

    def _may_launch(self) -> bool:
        in_flight = len(self._crew.flights)
        return not self._budget.spent(time.time()) and self._budget.affords_turn(in_flight)

    def _launch(self, turn: Assignment) -> bool:
        """False if the turn must wait."""
        choice = self._staff.choose(turn.role, turn.task, time.time())
        if choice is None or self._governor.delays(turn, time.time()):
            return False
        if self._feeder.catching_up(dependent=bool(turn.task and turn.task.depends_on)):
            return False
        check_disk(self._run.paths)
        self._feeder.checked = False
        self._crew.launch(turn, choice, self._clerk.goal())
        return True

    def _match_repairs(self, *, finishing: bool = False) -> bool:
        """A watch sensor's fall is the watcher's to judge, until nothing else can go on."""
        run = self._run
        red = run.gate.repairs_needed()
        stale = self._feeder.watching or run.gate.watch_due()  # the last landing may have mended it
        urgent = finishing or (run.gate.breaker.state == "open" and not stale)
        repairs = MatchRepairs(
            red=[sensor.name for sensor in red],
            file=[sensor for sensor in red if urgent or sensor.when == "merge"],
        )
        if self._feeder.doing or not any(repairs.pending(run.store.read())):
            return False
        run.store.apply([repairs], SELF)
        return True

    def _running_state(self) -> str:
        if self._state != "running":
            return self._state
        waits = self._staff.waiting(time.time()) or self._run.pool.waiting()
        return waits or self._governor.state or self._state

    def _publish(self) -> None:
        self._clerk.publish(
            Live(
                workers=[flight.worker for flight in self._crew.flights.values()],
                slots=self._run.options.workers,
                gate=self._feeder.doing or ("watching" if self._feeder.watching else ""),
                state=self._running_state(),
            )
        )


_ANNOUNCEMENTS = {
    "running": "Resumed.",
    "paused": "Paused: nothing new starts until `colony resume`.",
    "stopping": "Stopping after the current work. Ctrl-C again, or `colony stop --now`, ends it.",
}
