"""What the start and the end of a turn do to the plan."""

from datetime import UTC, datetime

from colony.errors import ColonyError
from colony.journal.events import UNCOUNTED, TurnEnded
from colony.operations.decisions import send_back
from colony.plan.models import (
    SELF,
    Actor,
    Approval,
    Change,
    ChangeKind,
    LogEntry,
    Plan,
    Task,
    TaskKind,
    Turn,
)
from colony.plan.operation import Operation
from colony.plan.ranking import shelved
from colony.plan.roles import Role
from colony.plan.tasks import add_task, block, claim, comment, fail_attempt, find, lookup, release
from colony.settings import Limits
from colony.text import clip, join_first

TOUCHED = 50
NOTE_BYTES = 2000
FAILURES = {
    "finished": "The turn changed nothing and did not mark the task done.",
    "crashed": "The agent crashed.",
    "timeout": "The turn ran out of time. Do less at once, or split the task.",
    "idle": "The agent went silent and was ended.",
    "overflow": "The context overflowed. The work so far is kept; split the task.",
}
HANDED_TESTS = (
    "The worktree has the new tests of the turn that filed this task. Make this task's pass, keep "
    "those that pass already, and take out the other failing ones: their tasks have them too, and "
    "removing a test that never landed holds nothing."
)
TITLES: dict[str, str] = {
    Role.VALIDATOR: "Test the goal end to end",
    Role.IMPLEMENTER: "Close a gap to the goal",
}


class TakenMeanwhile(ColonyError):
    """A person changed the task between the scheduler's choice and the claim."""


class BeginTurn(Operation):
    turn: Turn

    def apply(self, plan: Plan, actor: Actor) -> str:
        turn, cadence = self.turn, plan.cadence
        if turn.role == Role.IMPLEMENTER and turn.task:
            task = lookup(plan, turn.task)
            if task is None or task.status != "open":
                raise TakenMeanwhile(f"{turn.task} is no longer open.")
            claim(task, Actor(iteration=turn.iteration, role=turn.role))
            cadence.housekeeping_turns = cadence.housekeeping_turns + 1 if task.housekeeping else 0
        elif turn.role == Role.REVIEWER:
            cadence.unreviewed = 0
        elif turn.role == Role.SIMPLIFIER:
            cadence.unsimplified = 0
        elif turn.role == Role.SCOUT:
            cadence.evolving = True
        cadence.reviewed_tip = cadence.reviewed_tip or turn.base
        cadence.simplified_tip = cadence.simplified_tip or turn.base
        plan.turns.append(turn)
        plan.metadata.last_iteration = max(plan.metadata.last_iteration, turn.iteration)
        return ""


def end_turn(plan: Plan, end: TurnEnded, limits: Limits) -> None:
    turn = next((turn for turn in plan.turns if turn.iteration == end.iteration), None)
    if turn is None:
        return
    plan.turns.remove(turn)
    if end.role == Role.BOOTSTRAP:
        return
    if end.ending not in UNCOUNTED:
        _log(plan, end)
    if end.task and lookup(plan, end.task) is None:  # a person has deleted it by hand
        return
    if end.role == Role.REVIEWER:
        _end_review(plan, turn, end, limits)
    elif end.role == Role.SCOUT:
        authors = (task.created_by for task in plan.tasks if task.signals)
        fruitful = any(author and author.iteration == end.iteration for author in authors)
        plan.cadence.empty_scouts += not fruitful and end.ending not in UNCOUNTED
    elif end.task:
        _end_task(plan, turn, end, limits)
    else:
        _end_without_task(plan, turn, end)


def unfinished(task: Task, reason: str, limits: Limits) -> None:
    """Partial work and conflicts cost no attempt, but they cannot go on for ever either."""
    task.turns += 1
    task.feedback = reason
    release(task)
    if task.turns >= limits.turns:
        block(task, "attempts", f"Not finished after {task.turns} turns. {reason}")


def task_for(plan: Plan, change: Change) -> Task:
    """A change that must go back to an agent needs a task to carry it."""
    if change.task:
        return find(plan, change.task)
    kind = TaskKind.CLEANUP if change.role == Role.SIMPLIFIER else TaskKind.GOAL
    task = add_task(plan, SELF, change.title, change.note, kind=kind, work=change.commit)
    change.task = task.id
    return task


def _log(plan: Plan, end: TurnEnded) -> None:
    plan.metadata.total_iterations += 1
    plan.metadata.iteration_log.append(
        LogEntry(
            iteration=end.iteration,
            role=end.role,
            task_worked=end.task,
            context_compacted=end.compacted,
            timestamp=f"{datetime.fromtimestamp(end.at, UTC):%Y-%m-%dT%H:%M:%SZ}",
            idle=not (end.edited or end.planned),
        )
    )


def _end_task(plan: Plan, turn: Turn, end: TurnEnded, limits: Limits) -> None:
    assert end.task
    task = find(plan, end.task)
    if task.status == "dropped" and end.files:  # split: the first part goes on with the work
        _keep(next((part for part in plan.tasks if part.split_from == task.id), task), end)
    mine = task.claimed_by is not None and task.claimed_by.iteration == end.iteration
    if mine or task.status in ("open", "blocked"):
        _keep(task, end)
    if not mine or task.status != "in-progress":
        return
    if end.ending == "finished" and turn.claims_done and end.commit:
        plan.queue.append(_change(end, task.title, task))
    elif end.ending in UNCOUNTED or shelved(task) or _waits_for_another(plan, task):
        release(task)
    elif end.ending == "finished" and end.edited:
        unfinished(task, "The last turn did not mark the task done.", limits)
    else:
        reason = f"{FAILURES[end.ending]} {end.detail}".strip()
        fail_attempt(task, end.iteration, reason, limits.attempts)


def _keep(task: Task, end: TurnEnded) -> None:
    if end.commit:
        task.work = end.commit if end.files else None
        task.touched = list(dict.fromkeys([*end.files, *task.touched]))[:TOUCHED]


def _waits_for_another(plan: Plan, task: Task) -> bool:
    return any(find(plan, id).status != "done" for id in task.depends_on)


def _end_review(plan: Plan, turn: Turn, end: TurnEnded, limits: Limits) -> None:
    if end.ending in UNCOUNTED:
        plan.cadence.unreviewed += 1
        return
    plan.cadence.reviewed_tip = turn.base
    for change in plan.queue:
        # A later change for the same task is not the one that this reviewer saw.
        if change.held and change.task == turn.task and change.iteration < turn.iteration:
            reviewer = Actor(iteration=end.iteration, role=end.role)
            verdict = end.verdict if end.ending == "finished" else None
            if verdict and verdict.passed:
                change.approval = Approval(**dict(reviewer), reason=verdict.evidence)
            else:
                reason = verdict.evidence if verdict else "The reviewer gave no verdict."
                send_back(plan, change, reviewer, reason, limits.attempts)
            return


def _end_without_task(plan: Plan, turn: Turn, end: TurnEnded) -> None:
    """A simplifier, a validator, or an implementer that looked for the gap."""
    cadence = plan.cadence
    if end.ending in UNCOUNTED:
        cadence.unsimplified += end.role == Role.SIMPLIFIER
        if end.files and end.commit:
            cadence.interrupted[end.role] = end.commit
        return
    cadence.interrupted.pop(end.role, None)
    finished = end.ending == "finished"
    if end.role == Role.SIMPLIFIER:
        cadence.simplified_tip = turn.base
        if finished and end.files:
            plan.queue.append(_change(end, f"Simplify {join_first(end.files, 2)}"))
        return
    passed = finished and end.verdict is not None and end.verdict.passed
    if end.role == Role.VALIDATOR:
        cadence.evolving &= end.goal == cadence.validated_goal
        cadence.failed_validations += 1  # until the run is seen to be complete
        cadence.validated_tip, cadence.validated_goal = (turn.base if passed else None), end.goal
    else:
        cadence.gap_sought = True
    if not end.files:
        return
    filed = [
        task
        for task in plan.tasks
        if task.status != "dropped" and task.created_by and not task.housekeeping
        if (task.created_by.iteration, task.created_by.role) == (end.iteration, end.role)
    ]
    if filed and not passed:
        for task in filed:
            _keep(task, end)
            comment(task, SELF, HANDED_TESTS)
    elif finished:
        plan.queue.append(_change(end, TITLES[end.role]))


def _change(end: TurnEnded, title: str, task: Task | None = None) -> Change:
    assert end.commit
    return Change(
        iteration=end.iteration,
        role=end.role,
        task=task.id if task else None,
        title=title,
        kind=ChangeKind.REPAIR if task and task.kind == TaskKind.REPAIR else ChangeKind.WORK,
        commit=end.commit,
        note=clip(end.summary, NOTE_BYTES),
        must_pass=task.must_pass if task else [],
    )
