"""The turns in flight: launching each, answering its plan calls, and recording its end."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from colony.agents.adapter import TurnSpec
from colony.agents.turn import TOOL_USE
from colony.git.refs import attempt_ref
from colony.jobs.attempt import Start
from colony.jobs.turn import Answer, TurnJob, TurnResult
from colony.journal.events import UNCOUNTED, Measured, TurnEnded, TurnStarted, Waited, Worker
from colony.loop.agent_picker import AgentPicker, Choice, Outages
from colony.loop.budget import Budget
from colony.loop.prompts import Prompts, starting_work
from colony.loop.run import Run
from colony.loop.schedule import ALONE, Assignment
from colony.loop.stop import RunResult
from colony.loop.turn_effects import BeginTurn, TakenMeanwhile
from colony.operations.requests import respond
from colony.plan.models import SELF, Actor, Plan, Task, Turn
from colony.plan.roles import Role
from colony.plan.tasks import find, lookup
from colony.project.disk import full_disk
from colony.project.goal import Goal
from colony.signals.gaps import rank
from colony.text import clip, one_line

SUMMARY_BYTES = 4000


@dataclass
class RunningTurn:
    """One turn in flight. To its job, this is the line to the coordinator."""

    worker: Worker
    choice: Choice
    goal: str
    transcript: Path
    ask: Callable[[str, str], Answer]
    cancelled: Callable[[], bool]
    answered: Callable[[], None]
    files: list[str] = field(default_factory=list)
    answers: dict[str, Answer] = field(default_factory=dict)
    planned: bool = False

    def doing(self, activity: str) -> None:
        self.worker.activity = one_line(activity)
        if activity.startswith(tuple(TOOL_USE.values())):
            self.answered()

    def changing(self, files: list[str]) -> None:
        self.files = files


class TurnRunner:
    def __init__(self, run: Run, staff: AgentPicker, budget: Budget) -> None:
        self._run, self._staff, self._budget = run, staff, budget
        self._prompts = Prompts(run.paths.folder)
        self._outages = Outages()
        self.flights: dict[int, RunningTurn] = {}

    def available(self, role: str, task: Task | None, now: float) -> bool:
        choice = self._staff.choose(role, task, now)
        id = task.id if task else None
        return choice is not None and not self._outages.gives_way(choice.agent, role, id)

    def launch(self, assignment: Assignment, choice: Choice, goal: Goal) -> None:
        run, task = self._run, assignment.task
        turn = self._new_turn(assignment, choice)
        try:
            run.store.apply([BeginTurn(turn=turn)], SELF)
        except TakenMeanwhile:
            return
        plan = run.store.read()
        job = self._job(plan, turn, task and lookup(plan, task.id), choice, goal)
        started = TurnStarted(
            **turn.model_dump(include={"iteration", "role", "task", "slot", "agent"}),
            title=task.title if task else "",
            model=choice.model,
        )
        run.journal.add(started)
        self._staff.launched(choice.agent, started.at)
        flight = self.flights[turn.iteration] = RunningTurn(
            worker=Worker(**started.model_dump(), started=started.at),
            choice=choice,
            goal=goal.digest,
            transcript=run.paths.transcript(turn.iteration),
            ask=lambda id, request: run.mailbox.call(lambda: self._answer(flight, id, request)),
            cancelled=lambda: run.halt.agents,
            answered=lambda: self._staff.answered(choice.agent),
        )
        run.mailbox.start(lambda: run.pool.iterate(job, flight), lambda end: self._end(flight, end))

    def _new_turn(self, assignment: Assignment, choice: Choice) -> Turn:
        numbers = self._run.store.read().metadata
        number = max(numbers.last_iteration, numbers.total_iterations) + 1
        taken = {flight.worker.slot for flight in self.flights.values()}
        return Turn(
            iteration=0 if assignment.role == Role.BOOTSTRAP else number,
            role=assignment.role,
            slot=next(slot for slot in count() if slot not in taken),
            agent=choice.agent,
            task=assignment.task.id if assignment.task else None,
            base=self._run.gate.tip,
        )

    def _job(
        self, plan: Plan, turn: Turn, task: Task | None, choice: Choice, goal: Goal
    ) -> TurnJob:
        run = self._run
        prompt = self._prompts.render(
            plan,
            turn,
            task,
            goal,
            sensors=run.gate.sensors,
            needs_tests=run.gate.needs_tests,
            verdict=self._failed_verdict() if turn.role == Role.IMPLEMENTER and not task else "",
            gaps=self._gaps() if turn.role == Role.SCOUT else "",
        )
        free_slots = 1 if turn.role in ALONE else max(run.options.workers - len(self.flights), 1)
        tokens = self._budget.tokens.lend(turn.iteration, free_slots)
        return TurnJob(
            iteration=turn.iteration,
            role=turn.role,
            slot=turn.slot,
            start=Start(task=turn.task, tip=turn.base, work=starting_work(plan, turn, task)),
            ref=attempt_ref(plan, turn.iteration),
            turn=TurnSpec(
                agent=choice.agent,
                model=choice.model,
                effort=choice.effort,
                prompt=prompt,
                max_cost=self._budget.cost.lend(turn.iteration, free_slots),
                max_tokens=None if tokens is None else max(int(tokens), 1),
            ),
            plan_file=str(run.paths.plan),
            report_files=run.options.workers > 1,
        )

    def _failed_verdict(self) -> str:
        recent = self._run.journal.events(TurnEnded, last=10)
        return next((turn.verdict.evidence for turn in reversed(recent) if turn.verdict), "")

    def _gaps(self) -> str:
        last = self._run.journal.latest(Measured)
        return "\n".join(f"- {gap.text()}" for gap in rank(last.sensors if last else []))

    def _answer(self, flight: RunningTurn, request_id: str, request: str) -> Answer:
        """A request that a relay sends twice is applied once."""
        if request_id not in flight.answers:
            store, worker = self._run.store, flight.worker
            before = store.writes
            answer = Answer(
                text=respond(store, request, Actor(iteration=worker.iteration, role=worker.role))
            )
            flight.planned |= store.writes != before
            turn = self._turn(flight)
            if turn and turn.task and turn.task != worker.task:
                task = find(store.read(), turn.task)
                worker.task, worker.title = task.id, task.title
                answer.start = Start(task=task.id, tip=self._run.gate.tip, work=task.work)
            flight.answers[request_id] = answer
        return flight.answers[request_id]

    def _turn(self, flight: RunningTurn) -> Turn | None:
        turns = self._run.store.read().turns
        return next((turn for turn in turns if turn.iteration == flight.worker.iteration), None)

    def _end(self, flight: RunningTurn, result: TurnResult) -> None:
        run, outcome, turn = self._run, result.outcome, self._turn(flight)
        del self.flights[flight.worker.iteration]
        ended = TurnEnded(
            **flight.worker.model_dump(),
            **result.work.model_dump(),
            **outcome.model_dump(include={"ending", "detail", "usage", "compacted"}),
            model=flight.choice.model,
            seconds=time.time() - flight.worker.started,
            summary=clip(outcome.summary, SUMMARY_BYTES),
            verdict=turn.verdict if turn else None,
            planned=flight.planned,
            goal=flight.goal,
        )
        delivered = ended.ending == "finished" and turn is not None and turn.claims_done
        if ended.ending not in UNCOUNTED and not delivered and (full := full_disk(run.paths)):
            ended.ending, ended.detail = "interrupted", full.cause
            run.halt.soon(RunResult("failed", full.cause, full.fix))
        elif self._outages.singles_out(ended):
            ended.ending = outcome.ending = "crashed"
            ended.detail = f"Its model keeps failing on this work and no other. {ended.detail}"
        run.journal.add(ended)
        self._budget.record(ended, outcome.quotas)
        match self._staff.record(flight.choice.agent, outcome, ended.at, edited=ended.edited):
            case RunResult() as stop:
                run.halt.soon(stop)
            case Waited() as wait:
                run.journal.add(wait)
