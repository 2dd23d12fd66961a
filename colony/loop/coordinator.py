"""The loop: apply what happened to the plan, feed the gate, and launch what can run."""

import time
from dataclasses import dataclass, field, replace

from colony.gate import breaker
from colony.gate.gate import Gate
from colony.journal.events import UNCOUNTED, Live, Noted, TurnEnded
from colony.journal.store import Journal
from colony.loop.agent_picker import AgentPicker
from colony.loop.apply_events import apply_events
from colony.loop.attempts import AttemptOutcome
from colony.loop.billing import Billing
from colony.loop.budget import Budget
from colony.loop.first_answer import FirstAnswer
from colony.loop.gate_effects import MatchRepairs
from colony.loop.gate_runner import GateRunner
from colony.loop.live import LiveState, RunState, idle_reasons
from colony.loop.mailbox import Mailbox
from colony.loop.noticing_runner import NoticingRunner
from colony.loop.notify import Notifier
from colony.loop.schedule import (
    Assignment,
    SchedulerInput,
    Wait,
    closing_turn,
    next_turn,
    next_turn_or_waits,
    validator_beside_reviews,
    waiting,
)
from colony.loop.stop import RunResult, StopFlags
from colony.loop.throttle import Throttle
from colony.loop.turn_runner import TurnRunner
from colony.plan.models import SELF
from colony.plan.roles import Role
from colony.plan.store import PlanStore
from colony.project.options import Options
from colony.project.run_goal import GoalFile
from colony.settings import Settings

TICK = 0.2
"""Seconds between the loop's checks of the clock, the goal and `colony stop`, when idle."""
ONE_AT_A_TIME = (
    "each change to land before the next begins, while no test passes or the breaker is half-open"
)


@dataclass
class Coordinator:
    """Decides what happens next. It starts no process: git, agents and sensors run in threads."""

    options: Options
    settings: Settings
    store: PlanStore
    journal: Journal
    goal: GoalFile
    gate: Gate
    gate_runner: GateRunner
    noticing: NoticingRunner
    turns: TurnRunner
    picker: AgentPicker
    budget: Budget
    billing: Billing
    first_answer: FirstAnswer
    throttle: Throttle
    notifier: Notifier
    live: LiveState
    mailbox: Mailbox
    stop: StopFlags
    _launched: bool = field(default=False, init=False)
    _waits: list[Wait] = field(default_factory=list, init=False)
    """Why the last round of launches left workers idle."""

    def work(self) -> RunResult:
        """Runs until the goal is met, a limit is reached, or nothing can go on."""
        self.gate_runner.start()
        self._await_gate()
        if self._follows_base() and not self.stop.reason:
            self.gate_runner.sync()
            self._await_gate()
        if result := self._settle_sensors():
            return result
        while True:
            self._read_requests()
            self._apply_events()
            self._match_repairs()
            self._feed_gate()
            if result := self._dispatch():
                return result
            self._wait()

    def _settle_sensors(self) -> RunResult | None:
        """Runs one setup turn if detection has failed. Raises if no tests can be run."""
        turn = Assignment(Role.SETUP)
        while self.gate.wants_setup_turn and not self.stop.reason:
            if result := self._out_of_budget(turn):
                self.gate.require_test_sensor()
                return result
            launched = not self.stop.paused and self._launch(turn)
            while True:
                self._wait()
                self._read_requests()
                if not self.turns.running:
                    break
            self._apply_events()
            ended = self.journal.latest(TurnEnded) if launched else None
            if ended and ended.ending not in UNCOUNTED:
                self.gate_runner.take_proposal(ended)
                self._await_gate()
                break
        if not self.stop.reason:
            self.gate.require_test_sensor()
        return None

    def _await_gate(self) -> None:
        """Waits for the gate's job. No agent runs meanwhile, so any stop takes effect at once."""
        while self.gate_runner.busy:
            self._read_requests()
            if self.stop.reason:
                self.stop.now(self.stop.reason)
            self._wait()

    def _wait(self) -> None:
        """Saves the live state, and sleeps until a job has news or the next tick."""
        self.gate_runner.end_launches(launched=self._launched)
        self._launched = False
        delay = self.picker.waiting(time.time()) or self.turns.waiting() or self.throttle.state
        workers, slots = self.turns.workers(), self.options.workers
        activity = "; ".join(filter(None, [self.gate_runner.activity, self.noticing.activity]))
        idle = idle_reasons(self._waits) if len(workers) < slots else []
        self._waits = []
        self.live.save(Live(workers=workers, slots=slots, gate=activity, idle=idle), delay)
        self.first_answer.update(workers, time.time(), idle=not (self.mailbox.jobs or self._busy()))
        self.mailbox.deliver(TICK)
        self.journal.announce()

    def _read_requests(self) -> None:
        """Acts on `colony pause` and `stop`, and on the time limit."""
        stop, now = self.stop, time.time()
        stop.read_requests()
        self.live.note_warnings()
        if now >= self.budget.deadline and (late := self.budget.spent(now)):
            stop.end_agents(late)
        if stop.reason:
            self.live.enter(RunState.STOPPING, announce=self._busy() and not stop.agents)
        else:
            self.live.enter(RunState.PAUSED if stop.paused else RunState.RUNNING)

    def _apply_events(self) -> None:
        """Brings the plan up to date, and the breaker and the throttle with the attempts."""
        for attempt in apply_events(self.store, self.journal, self.settings.limits):
            self._count(attempt)
        if text := self.throttle.update():
            self.journal.add(Noted(text=text, warning=self.throttle.pace.share < 1))
            if self.throttle.pace.share < 0.5:
                self.notifier.send("slowed", text)
        self.live.note_blocked(self.store.read())
        self.turns.end_withdrawn()

    def _count(self, attempt: AttemptOutcome) -> None:
        limits, workers = self.settings.breaker, self.options.workers
        breaker.move(
            self.journal,
            lambda state: breaker.attempted(state, limits, workers, attempt.task, attempt.failed),
        )
        self.throttle.count(attempt)

    def _feed_gate(self) -> None:
        """Starts a requested sync, and passes waiting changes to their check and the gate."""
        if not self.stop.everything:
            if not (self.gate_runner.job or self.stop.reason) and self.stop.take_sync_request():
                self.gate_runner.sync(asked=True)
            plan = self.store.read()
            checked = self.noticing.feed(waiting(plan, self._scheduler_input()), self._free_slots())
            self.gate_runner.feed(checked[: self.settings.gate.batch], plan)

    def _free_slots(self) -> list[int]:
        """Returns the workers' slots that neither a turn nor the check of a change is using."""
        taken = {*(worker.slot for worker in self.turns.workers()), *self.noticing.running}
        taken.update(self.noticing.kept)
        return [slot for slot in range(self.options.workers) if slot not in taken]

    def _dispatch(self) -> RunResult | None:
        """Launches what can be launched. Returns the run's result if it is over."""
        if self.options.scope == "plan" and not self.turns.running and self.store.read().tasks:
            fix = f"Start the work with `{self.options.again()}`."
            return RunResult("complete", "The plan is ready.", fix)
        if self.stop.reason:
            return None if self._busy() else self.stop.reason
        if self.stop.paused:
            return None
        self._launch_all()
        if not self._busy():
            return self._when_idle()
        if not self.gate_runner.busy and self._may_launch():
            self._validate_beside_reviews()
        return None

    def _launch_all(self) -> None:
        """Launches turns for as long as it can, and notes why it can launch no more."""
        while self._may_launch():
            turn = next_turn_or_waits(self.store.read(), self._scheduler_input())
            if not isinstance(turn, Assignment):
                self._waits = turn
                return
            if not self._launch(turn):
                return
        self._waits = [Wait("the work in flight, since the budget has no room for another turn")]

    def _validate_beside_reviews(self) -> None:
        """Checks the branch and launches the validator, without waiting for the last reviews."""
        if turn := validator_beside_reviews(self.store.read(), self._scheduler_input()):
            if not self.gate_runner.checked:
                self._check_branch()
            elif not self._match_repairs(finishing=True) and not self._stuck():
                self._launch(turn)

    def _when_idle(self) -> RunResult | None:
        """Checks the branch, launches a closing turn or ends the run, when nothing is in flight."""
        plan = self.store.read()
        # An agent that must wait is no reason to end the run.
        facts = replace(self._scheduler_input(), obstacle=lambda role, task: "")
        turn: Assignment | RunResult | None = next_turn(plan, facts)
        if turn is None:
            if not self.gate_runner.checked:
                self._check_branch()
                return None
            if self._match_repairs(finishing=True):
                return self._when_idle()
            turn = self._stuck() or closing_turn(plan, facts)
        if isinstance(turn, RunResult):
            return turn
        if result := self._out_of_budget(turn):
            return result
        self._launch(turn)
        return None

    def _follows_base(self) -> bool:
        return self.settings.branch.follow_base and self.options.scope == "build"

    def _check_branch(self) -> None:
        """Has the gate check the branch, and merge the base in first if a validation is to come.

        Merging after a validation too would let a busy base keep a run going for ever.
        """
        cadence = self.store.read().cadence
        now = (self.gate.tip, self.goal.read().digest)
        validated = (cadence.validated_tip, cadence.validated_goal) == now
        self.gate_runner.check(merge=self._follows_base() and not validated)

    def _out_of_budget(self, turn: Assignment) -> RunResult | None:
        """Returns why this turn can never be launched in this run, if that is so."""
        if spent := self.budget.spent(time.time()):
            return spent
        if self.billing.exhausted(self.picker.usual_agent(turn.role, turn.task)):
            return self.billing.reached()
        if (back := self.picker.returns_at(turn.role, turn.task)) > self.budget.deadline:
            when = time.strftime("%a %H:%M", time.localtime(back))
            reason = f"The agent must wait until {when}, which is after this run's time limit."
            return RunResult("stopped", reason, f"Run `{self.options.again()}` again then.")
        return None

    def _stuck(self) -> RunResult | None:
        """Returns why the run cannot complete, whatever the plan says."""
        self.gate.require_test_sensor()
        if (state := self.gate.breaker).state == "open":
            reason = f"The circuit breaker is open: {state.reason}"
            return RunResult("needs-person", reason, "See `colony breaker` and `colony status`.")
        if failing := self.gate.repairs_needed():
            reason = f"{failing[0].name} fails on the branch, and no agent could repair it."
            return RunResult("needs-person", reason, "See `colony health` and `colony status`.")
        return None

    def _scheduler_input(self) -> SchedulerInput:
        now, singly = time.time(), self.gate.one_at_a_time
        return SchedulerInput(
            options=self.options,
            workers=1 if singly else self.throttle.pace.workers,
            why_fewer=ONE_AT_A_TIME if singly else self._throttled(),
            tip=self.gate.tip,
            goal=self.goal.read().digest,
            repairs_only=self.gate.repairs_only,
            breaker_open=self.gate.breaker.state == "open",
            deferred=self.gate_runner.deferred(self.store.read()),
            changing={number: turn.files for number, turn in self.turns.running.items()},
            obstacle=lambda role, task: self.turns.obstacle(role, task, now),
            review_by_author=self.picker.other_cli_reviews,
            escalation=self.settings.escalation,
        )

    def _throttled(self) -> str:
        return self.throttle.state and f"the throttle: the run is {self.throttle.state}"

    def _busy(self) -> bool:
        return bool(self.turns.running or self.noticing.running) or self.gate_runner.busy

    def _may_launch(self) -> bool:
        budget = self.budget
        return not budget.spent(time.time()) and budget.affords_turn(len(self.turns.running))

    def _launch(self, turn: Assignment) -> bool:
        """Launches the turn; or notes what it must wait for, and returns False."""
        now = time.time()
        if (choice := self.picker.choose(turn.role, turn.task, now, turn.author)) is None:
            return self._hold_back(self.picker.obstacle(turn.role, turn.task, now, turn.author))
        if not self._free_slots():
            return self._hold_back("a slot: each is checking whether tests notice a change")
        if self.throttle.delays(turn, now):
            return self._hold_back(self._throttled())
        dependent = bool(turn.task and turn.task.depends_on)
        if not self.gate_runner.ready_for_launch(dependent=dependent):
            return self._hold_back("the gate to read the branch")
        self._launched = True
        self.turns.launch(turn, choice, self.goal.read(), self._free_slots())
        return True

    def _hold_back(self, reason: str) -> bool:
        """Notes why nothing can be launched, and returns False."""
        self._waits = [Wait(reason)]
        return False

    def _match_repairs(self, *, finishing: bool = False) -> bool:
        """Files a repair task for each failing sensor, and returns whether the plan changed.

        Background sensors wait for bisection, unless the run is ending or the breaker is open.
        """
        failing = self.gate.repairs_needed()
        due = self.gate.repairs_needed(finishing=finishing)
        # The last landing may have mended a background sensor that has not seen it yet.
        stale = self.gate_runner.in_background or self.gate.watch_due()
        urgent = finishing or (self.gate.breaker.state == "open" and not stale)
        repairs = MatchRepairs(
            red=[sensor.name for sensor in failing],
            file=[sensor for sensor in due if urgent or sensor.when == "merge"],
        )
        if self.gate_runner.job or not any(repairs.pending(self.store.read())):
            return False
        self.store.apply([repairs], SELF)
        return True
