"""The turns in flight: launching each, answering its plan calls, and recording its end."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from colony.agents.adapter import TurnSpec
from colony.agents.transcript import prune
from colony.agents.turn import TOOL_USE
from colony.gate.gate import Gate
from colony.git.refs import attempt_ref
from colony.jobs.attempt import Start
from colony.jobs.handover import Handover, Lesson
from colony.jobs.pool import Pool
from colony.jobs.turn import Answer, FollowUp, TurnJob, TurnResult
from colony.journal.events import UNCOUNTED, Measured, Noted, TurnEnded, TurnStarted, Waited, Worker
from colony.journal.store import Journal
from colony.loop.agent_picker import AgentPicker, Choice, Outages
from colony.loop.billing import Billing
from colony.loop.budget import Budget
from colony.loop.follow_up import HeedComments, comments_objection, conversation_to_continue
from colony.loop.mailbox import Mailbox
from colony.loop.prompts import Prompts, starting_work
from colony.loop.role_notes import named_tests_note, role_notes
from colony.loop.schedule import Assignment
from colony.loop.stop import RunResult, StopFlags
from colony.loop.turn_effects import BeginTurn, TakenMeanwhile, record_end
from colony.operations.requests import marks_done, respond, with_note
from colony.paths import ProjectPaths
from colony.plan.approaches import own_copy
from colony.plan.models import SELF, Actor, Plan, Task, Turn
from colony.plan.roles import Role, rules
from colony.plan.store import PlanStore
from colony.plan.tasks import find, lookup
from colony.project.disk import check_disk, full_disk
from colony.project.goal import Goal
from colony.project.goal_links import linked_files
from colony.project.options import Options
from colony.settings import Limits
from colony.signals.gaps import rank
from colony.signals.lessons import recall
from colony.text import clip, one_line

SUMMARY_BYTES = 4000
PRUNE_SECONDS = 300
SUPERSEDED = "Another approach landed first, or a person took the task. Its work is saved."
WITHDRAWN = "Its task was dropped or taken back. Its work is saved."


@dataclass
class RunningTurn:
    """One turn in flight. Its job reaches the coordinator through it."""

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
    comments_shown: tuple[str, int] | None = None
    """The task that it last called done, and how many new comments it was then shown."""
    withdrawn: bool = False
    """Its task has been taken from it, so its agent is to end."""

    def report_activity(self, activity: str) -> None:
        self.worker.activity = one_line(activity)
        if activity.startswith(tuple(TOOL_USE.values())):
            self.answered()

    def report_files(self, files: list[str]) -> None:
        self.files = files


@dataclass
class TurnRunner:
    """Launches turns as jobs, and journals their ends. Only the coordinator's thread calls it."""

    paths: ProjectPaths
    options: Options
    limits: Limits
    store: PlanStore
    journal: Journal
    gate: Gate
    pool: Pool
    picker: AgentPicker
    budget: Budget
    billing: Billing
    mailbox: Mailbox
    stop: StopFlags

    def __post_init__(self) -> None:
        self.running: dict[int, RunningTurn] = {}
        """The turns in flight, by iteration."""
        self._prompts = Prompts(self.paths.folder)
        self._outages = Outages()
        self._pruned_at = -float("inf")
        self._told: set[str] = set()
        """The advice on what the sandbox withholds that this run has given."""

    def workers(self) -> list[Worker]:
        """Returns who is doing what, for people."""
        return [turn.worker for turn in self.running.values()]

    def waiting(self) -> str:
        """Returns why no turn can start now, if that is so."""
        return self.pool.waiting()

    def obstacle(self, role: str, task: Task | None, now: float) -> str:
        """Returns what the agent for this role and task must wait for; empty if nothing."""
        choice = self.picker.choose(role, task, now)
        if choice is None:
            return self.picker.obstacle(role, task, now)
        skip = self._outages.should_skip(choice.agent, role, task.id if task else None)
        return f"other work to show whether {choice.agent} is down" if skip else ""

    def end_withdrawn(self) -> None:
        """Ends the agent of each turn that has lost its task, and has nothing else to do."""
        for running in self.running.values():
            if running.worker.task and (turn := self._turn(running)):
                running.withdrawn |= not (turn.task or turn.reads or turn.judges)

    def launch(self, assignment: Assignment, choice: Choice, goal: Goal, free: list[int]) -> None:
        """Records the turn in the plan and the journal, and starts its job in a `free` slot."""
        check_disk(self.paths)
        task = assignment.task
        own = task if assignment.role == Role.IMPLEMENTER and not assignment.approach else None
        earlier = conversation_to_continue(own, choice, goal.digest) if own else None
        slot = earlier.slot if earlier and earlier.slot in free else free[0]
        turn = self._new_turn(assignment, choice, slot)
        begin = BeginTurn(turn=turn)
        try:
            self.store.apply([begin], SELF)
        except TakenMeanwhile:
            return
        plan = self.store.read()
        task = task and lookup(plan, task.id)
        job = self._job(plan, turn, task, choice, goal)
        if task and earlier:
            message = self._prompts.render_follow_up(turn, task, begin.comments)
            job.follow_up = FollowUp(conversation=earlier.id, slot=earlier.slot, message=message)
        started = TurnStarted(
            **turn.model_dump(include={"iteration", "role", "task", "slot", "agent", "reads"}),
            approach=turn.approach,
            title=assignment.title,
            model=choice.model,
        )
        self.journal.add(started)
        self.picker.launched(choice.agent, started.at)
        running = self.running[turn.iteration] = RunningTurn(
            worker=Worker(**started.model_dump(), started=started.at),
            choice=choice,
            goal=goal.digest,
            transcript=self.paths.transcript(turn.iteration),
            ask=lambda id, request: self.mailbox.call(lambda: self._answer(running, id, request)),
            cancelled=lambda: self.stop.agents or running.withdrawn,
            answered=lambda: self.picker.answered(choice.agent),
        )
        self.mailbox.start(
            lambda: self.pool.run_turn(job, running), lambda end: self._end(running, end)
        )

    def _new_turn(self, assignment: Assignment, choice: Choice, slot: int) -> Turn:
        numbers = self.store.read().metadata
        number = max(numbers.last_iteration, numbers.total_iterations) + 1
        return assignment.turn(
            iteration=number if rules(assignment.role).counted else 0,
            slot=slot,
            agent=choice.agent,
            base=self.gate.tip,
        )

    def _job(
        self, plan: Plan, turn: Turn, task: Task | None, choice: Choice, goal: Goal
    ) -> TurnJob:
        """Returns the job for a turn, with its prompt and its share of the budget."""
        prompt = self._prompt(plan, turn, task, goal)
        free_slots = (
            1 if rules(turn.role).runs_alone else max(self.options.workers - len(self.running), 1)
        )
        tokens = self.budget.tokens.lend(turn.iteration, free_slots)
        return TurnJob(
            iteration=turn.iteration,
            role=turn.role,
            slot=turn.slot,
            start=Start(
                task=turn.task,
                tip=turn.base,
                work=starting_work(plan, turn, task),
                left_out=_left_out(task) if turn.role == Role.IMPLEMENTER else None,
            ),
            ref=attempt_ref(plan, turn.iteration),
            turn=TurnSpec(
                agent=choice.agent,
                model=choice.model,
                effort=choice.effort,
                prompt=prompt,
                max_cost=self.budget.lend_cost(turn.iteration, choice.agent, free_slots),
                max_tokens=None if tokens is None else max(int(tokens), 1),
                max_billed=self.billing.lend(turn.iteration, choice.agent, free_slots),
            ),
            handover=None if turn.role == Role.SETUP else self._handover(plan, turn, task),
            setup=self.gate.proven.setup,
            plan_file=str(self.paths.plan),
            linked_files=linked_files(
                self.paths.checkout / plan.goal_file, self.paths.checkout, goal.text
            ),
            report_files=self.options.workers > 1,
        )

    def _prompt(self, plan: Plan, turn: Turn, task: Task | None, goal: Goal) -> str:
        if turn.role == Role.SETUP:
            return self._prompts.render_setup(turn, self.gate.proven)
        prompt = self._prompts.render(
            plan,
            turn,
            task,
            goal,
            sensors=self.gate.sensors,
            needs_tests=self.gate.needs_tests,
            folder=self.gate.proven.setup.scope,
            verdict=self._failed_verdict() if turn.role == Role.IMPLEMENTER and not task else "",
            gaps=self._gaps() if turn.role == Role.SCOUT else "",
        )
        return prompt.rstrip("\n") + role_notes(plan, turn.role, goal, self.journal, task) + "\n"

    def _handover(self, plan: Plan, turn: Turn, task: Task | None) -> Handover:
        """Returns the task's paths and the lessons, which the job checks against the code."""
        known = Handover()
        if task and turn.role == Role.IMPLEMENTER:
            known.paths = [*task.paths, *task.touched][:20]
        for signal in recall(plan, task):
            seen = signal.seen_by[-1]
            ends = self.journal.events(TurnEnded, iteration=seen.iteration, last=1)
            commit = next((end.commit for end in ends if end.role == seen.role), None)
            known.lessons.append(Lesson(signal=signal, learned_on=commit))
        return known

    def _failed_verdict(self) -> str:
        """Returns the evidence of the latest verdict, for the turn that looks for the gap."""
        recent = self.journal.events(TurnEnded, last=10)
        return next((turn.verdict.evidence for turn in reversed(recent) if turn.verdict), "")

    def _gaps(self) -> str:
        last = self.journal.latest(Measured)
        return "\n".join(f"- {gap.text()}" for gap in rank(last.sensors if last else []))

    def _answer(self, running: RunningTurn, request_id: str, request: str) -> Answer:
        """Carries out an agent's plan call. One that a relay sends twice is applied once."""
        if request_id not in running.answers:
            store, worker = self.store, running.worker
            writes_before, plan_before = store.writes, store.read()
            answer = Answer(
                text=respond(store, request, Actor(iteration=worker.iteration, role=worker.role))
            )
            running.planned |= store.writes != writes_before
            note = named_tests_note(plan_before, store.read(), self.journal)
            answer.text = with_note(answer.text, note)
            turn = self._turn(running)
            if turn and turn.task and turn.task != worker.task:
                task = find(store.read(), turn.task)
                worker.task, worker.title = task.id, task.title
                answer.start = Start(
                    task=task.id,
                    tip=self.gate.tip,
                    work=starting_work(store.read(), turn, task),
                    left_out=_left_out(task) if turn.role == Role.IMPLEMENTER else None,
                )
            if turn and turn.task and turn.claims_done and marks_done(request, answer.text):
                answer.done, answer.objection = turn.task, self._new_comments(running, turn.task)
            running.answers[request_id] = answer
        return running.answers[request_id]

    def _new_comments(self, running: RunningTurn, id: str) -> str:
        """Returns the objection to `--status done` if its author has new comments to read."""
        iteration = running.worker.iteration
        if (shown := running.comments_shown) and shown[0] == id:
            self.store.apply([HeedComments(task=id, iteration=iteration, count=shown[1])], SELF)
        task = own_copy(find(self.store.read(), id), iteration)
        running.comments_shown = (id, len(task.new_comments)) if task.new_comments else None
        return comments_objection(task) if task.new_comments else ""

    def _turn(self, running: RunningTurn) -> Turn | None:
        turns = self.store.read().turns
        return next((turn for turn in turns if turn.iteration == running.worker.iteration), None)

    def _end(self, running: RunningTurn, result: TurnResult) -> None:
        """Journals the turn's end, and tells the budget and the picker."""
        outcome, turn = result.outcome, self._turn(running)
        del self.running[running.worker.iteration]
        ended = TurnEnded(
            **running.worker.model_dump(),
            **result.work.model_dump(),
            **outcome.model_dump(include={"ending", "detail", "usage", "compacted"}),
            model=running.choice.model,
            seconds=time.time() - running.worker.started,
            summary=clip(outcome.summary, SUMMARY_BYTES),
            verdict=turn.verdict if turn else None,
            planned=running.planned,
            goal=running.goal,
            continued=result.continued,
            conversation=result.conversation,
        )
        if running.withdrawn and ended.ending == "interrupted":
            ended.superseded = bool(turn and turn.approach)
            ended.detail = SUPERSEDED if ended.superseded else WITHDRAWN
        delivered = ended.ending == "finished" and turn is not None and turn.claims_done
        if (
            ended.ending not in UNCOUNTED
            and not delivered
            and (full := full_disk(self.paths, self.options.again()))
        ):
            ended.ending, ended.detail = "interrupted", full.cause
            self.stop.soon(RunResult("failed", full.cause, full.fix))
        elif self._outages.is_task_specific_outage(ended):
            ended.ending = outcome.ending = "crashed"
            ended.detail = f"Its model keeps failing on this work and no other. {ended.detail}"
        record_end(self.store, self.journal, ended, result.work.left_out)
        if outcome.withheld and not delivered and outcome.withheld not in self._told:
            self._told.add(outcome.withheld)
            text = f"A command failed in iteration {ended.iteration}. {outcome.withheld}"
            self.journal.add(Noted(text=text, warning=True))
        self.budget.record(ended, outcome.quotas)
        match self.picker.record(running.choice.agent, outcome, ended.at, edited=ended.edited):
            case RunResult() as stop:
                self.stop.soon(stop)
            case Waited() as wait:
                self.journal.add(wait)
        if ended.role == Role.BOOTSTRAP and ended.ending not in UNCOUNTED:
            self._require_tasks(ended)
        if time.monotonic() - self._pruned_at > PRUNE_SECONDS:
            self._pruned_at = time.monotonic()
            prune(running.transcript.parent, self.limits.logs_mb)

    def _require_tasks(self, planning: TurnEnded) -> None:
        """Ends the run if the planning turn has left the plan empty."""
        if not self.store.read().tasks:
            said = one_line(planning.detail or planning.summary, 300)
            reason = f"The planning turn created no task. {said}"
            self.stop.soon(RunResult("failed", reason, "Read its transcript with `colony log 0`."))


def _left_out(task: Task | None) -> str | None:
    return task.left_out.commit if task and task.left_out else None
