"""The real scheduler and the real plan operations, in virtual time, with no git and no agent."""

import heapq
from dataclasses import dataclass, field
from itertools import count

from colony.journal.events import Decided, TurnEnded
from colony.loop.gate_effects import apply_decision
from colony.loop.schedule import (
    SchedulerInput,
    closing_turn,
    next_turn,
    validator_beside_reviews,
    waiting,
)
from colony.loop.stop import RunResult
from colony.loop.turn_effects import BeginTurn, apply_verdict, end_turn, verdict_events
from colony.plan.conflicts import resolving
from colony.plan.lifecycle import block_dependents
from colony.plan.models import SELF, Plan, Verdict
from colony.project.options import Options
from colony.settings import Escalation, Limits


class World:
    """Agents that always succeed and a gate that takes no time. Override what should differ."""

    lines = 60
    """The size of a landing, unless `judge` gives one."""

    def seconds(self, turn):
        return 1

    def act(self, plan, turn):
        """What the agent does before its turn ends; returns further fields of TurnEnded."""
        turn.claims_done = True
        fine = Verdict(passed=True, evidence="fine")
        turn.verdicts = dict.fromkeys(turn.judges, fine)
        if turn.role in ("validator", "reviewer"):
            return {} if turn.judges else {"verdict": fine}
        worked = turn.role == "implementer" and turn.task
        return {"files": [f"{turn.task}.py"], "edited": True} if worked else {}

    def judge(self, plan, changes):
        """The seconds that the gate takes, and for each change further fields of Decided."""
        return 0, [{"result": "landed"} for _ in changes]

    def launched(self, plan, turn, now):
        pass

    def attempted(self, attempt):
        pass

    def decided(self, plan, decided, now):
        pass


@dataclass
class Simulation:
    plan: Plan
    options: Options
    world: World = field(default_factory=World)
    limits: Limits = field(default_factory=Limits)
    escalation: Escalation | None = None
    batch: int = 32
    now: float = 0
    tip: str = "0"
    gate_busy: bool = False
    behind: dict = field(default_factory=dict)
    """By a deferred change's commit: the task that is resolving a conflict, and goes first."""

    def run(self):
        self.agenda, self.order = [], count()
        while True:
            self._feed_gate()
            while self._affordable() and (turn := next_turn(self.plan, self._situation())):
                self._launch(turn)
            if self._affordable() and (
                turn := validator_beside_reviews(self.plan, self._situation())
            ):
                self._launch(turn)
            if not self.agenda:
                if not self._affordable():
                    return RunResult("stopped", "Out of iterations.")
                turn = closing_turn(self.plan, self._situation())
                if isinstance(turn, RunResult):
                    return turn
                self._launch(turn)
            self.now, _, happen = heapq.heappop(self.agenda)
            happen()
            block_dependents(self.plan)

    def _affordable(self):
        used = self.plan.metadata.total_iterations + len(self.plan.turns)
        return used < self.options.max_iterations

    def _situation(self):
        if self.behind:
            ahead = {task.id for task in resolving(self.plan)}
            self.behind = {commit: task for commit, task in self.behind.items() if task in ahead}
        return SchedulerInput(
            self.options,
            self.options.workers,
            self.tip,
            deferred=self.behind,
            escalation=self.escalation,
        )

    def _after(self, seconds, happen):
        heapq.heappush(self.agenda, (self.now + seconds, next(self.order), happen))

    def _launch(self, assignment):
        turn = assignment.turn(self.plan.metadata.last_iteration + 1, self.tip)
        self.world.launched(self.plan, turn, self.now)
        BeginTurn(turn=turn).apply(self.plan, SELF)
        self._after(self.world.seconds(turn), lambda: self._end(turn))

    def _end(self, turn):
        fields = {"ending": "finished", "commit": f"work-{turn.iteration}"}
        fields |= self.world.act(self.plan, turn)
        who = turn.model_dump(include={"iteration", "role", "task", "slot", "agent"})
        end = TurnEnded(**who, **fields)
        for judged in verdict_events(self.plan, end):
            apply_verdict(self.plan, judged, self.limits)
        end_turn(self.plan, end, self.limits)

    def _feed_gate(self):
        if not self.gate_busy and (changes := waiting(self.plan, self._situation())[: self.batch]):
            self.gate_busy = True
            seconds, verdicts = self.world.judge(self.plan, changes)
            self._after(seconds, lambda: self._decide(changes, verdicts))

    def _decide(self, changes, verdicts):
        self.gate_busy = False
        for change, verdict in zip(changes, verdicts, strict=True):
            parent = self.tip
            if verdict["result"] == "landed":
                self.tip = str(int(parent) + 1)
            fields = {"to_read": self.world.lines} | verdict
            decided = Decided(change=change, commit=self.tip, parent=parent, tip=self.tip, **fields)
            if decided.result == "deferred":
                self.behind[change.commit] = decided.conflicts_with[0]
            if attempt := apply_decision(self.plan, decided, self.limits):
                self.world.attempted(attempt)
            self.world.decided(self.plan, decided, self.now)
