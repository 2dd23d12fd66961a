"""What the gate's findings do to the plan."""

from posixpath import dirname

from colony.journal.events import Decided, Regressed, SensorState
from colony.loop.turn_effects import task_for, unfinished
from colony.plan.models import (
    COLONY,
    PERSON,
    SELF,
    Actor,
    Change,
    ChangeKind,
    Done,
    Pause,
    Plan,
    Task,
    TaskKind,
)
from colony.plan.operation import Operation
from colony.plan.roles import Role
from colony.plan.tasks import add_task, comment, fail_attempt, find, release
from colony.settings import Limits
from colony.text import clip, join_first

EVIDENCE_BYTES = 3000


def decide(plan: Plan, decided: Decided, limits: Limits) -> None:
    if decided.result == "deferred":
        return
    queued = next((change for change in plan.queue if same(change, decided.change)), None)
    if queued and decided.result == "held":
        _hold(plan, queued, decided)
        return
    if queued:
        plan.queue.remove(queued)
    # What landed is a fact, even if a person withdrew the change while it was being tested.
    if decided.result == "landed" or (queued and decided.result == "empty"):
        _accept(plan, decided, limits)
    elif queued:
        _refuse(plan, queued, decided, limits)


def same(one: Change, other: Change) -> bool:
    return (one.iteration, one.kind, one.commit) == (other.iteration, other.kind, other.commit)


def regress(plan: Plan, fall: Regressed) -> None:
    evidence = clip(f"{join_first(fall.sensors)} fell. {fall.detail}", EVIDENCE_BYTES)
    if fall.action == "revert" and fall.commit:
        if not any(change.commit == fall.commit for change in plan.queue):
            revert = Change(
                iteration=plan.metadata.last_iteration,
                role=COLONY,
                task=fall.task,
                title=fall.title,
                kind=ChangeKind.REVERT,
                commit=fall.commit,
                note=evidence,
            )
            plan.queue.insert(0, revert)
        if fall.task:
            task = find(plan, fall.task)
            task.must_pass = sorted({*task.must_pass, *fall.sensors})
    elif fall.action == "repair":
        repair = _repair(plan, f"Repair {join_first(fall.sensors)}", evidence, fall.sensors)
        repair.paths = fall.files[:20]
        for area in sorted({dirname(path) or path for path in repair.paths}):
            plan.pauses.append(Pause(path=area, reason=repair.title, until_task=repair.id))


class MatchRepairs(Operation):
    """One repair for each sensor in `file`; Colony's repairs of sensors that hold again go."""

    red: list[str]
    file: list[SensorState]

    def pending(self, plan: Plan) -> tuple[list[SensorState], list[Task]]:
        repairs = [
            t
            for t in plan.tasks
            if t.kind == TaskKind.REPAIR and t.status not in ("done", "dropped")
        ]
        covered = {name for task in repairs for name in task.must_pass}
        reverting = any(change.kind == ChangeKind.REVERT for change in plan.queue)
        missing = [s for s in self.file if s.name not in covered and not reverting]
        # A fall that only repeats now and then is not mended by one good reading.
        suspected = {pause.until_task for pause in plan.pauses}
        needless = [
            task
            for task in repairs
            if task.status != "in-progress" and task.created_by == SELF and task.must_pass
            if set(task.must_pass).isdisjoint(self.red) and task.id not in suspected
        ]
        return missing, needless

    def apply(self, plan: Plan, actor: Actor) -> str:
        missing, needless = self.pending(plan)
        for sensor in missing:
            evidence = clip(f"It does not hold on the branch.\n{sensor.detail}", EVIDENCE_BYTES)
            _repair(plan, f"Repair {sensor.name}", evidence, [sensor.name])
        for task in needless:
            task.status, task.blocked = "dropped", None
            comment(task, SELF, "No longer needed: the sensor holds again.")
        return ""


def _hold(plan: Plan, change: Change, decided: Decided) -> None:
    change.holds, change.approval = decided.holds, None
    # Past the goal, nothing calls for a weaker test or check, so no agent may allow one.
    change.needs_person = plan.cadence.evolving and any(h.kind != "no-change" for h in change.holds)
    task_for(plan, change).status = "in-progress"
    if change.role == Role.VALIDATOR:
        plan.cadence.validated_tip = None


def _accept(plan: Plan, decided: Decided, limits: Limits) -> None:
    change, cadence = decided.change, plan.cadence
    if decided.result == "landed":
        cadence.unreviewed += 1
        cadence.unsimplified += change.role != Role.SIMPLIFIER
        if change.role == Role.VALIDATOR and cadence.validated_tip == decided.parent:
            cadence.validated_tip = decided.tip
        if change.role != Role.VALIDATOR and change.task:
            cadence.failed_validations, cadence.gap_sought, cadence.empty_scouts = 0, False, 0
    if change.task is None:
        return
    task = find(plan, change.task)
    if change.kind == ChangeKind.REVERT:
        task.status, task.done, task.work = "open", None, None
        reason = f"{change.commit[:10]} was reverted; that patch cannot land again. {change.note}"
        limit = None if change.role == PERSON else limits.attempts
        fail_attempt(task, change.iteration, reason, limit)
        return
    task.status, task.blocked, task.work, task.feedback = "done", None, None, ""
    task.touched = task.touched or decided.files[:20]
    by_landing = decided.result == "landed"
    task.done = Done(
        by="landing" if by_landing else "review", commit=decided.commit, iteration=change.iteration
    )


def _refuse(plan: Plan, change: Change, decided: Decided, limits: Limits) -> None:
    if change.kind == ChangeKind.REVERT:
        reason = f"{change.note}\nA plain revert of {change.commit} failed: {decided.reason}"
        sensors = find(plan, change.task).must_pass if change.task else []
        verb = "Undo" if change.role == PERSON else "Repair"
        _repair(plan, f"{verb}: {change.title}", clip(reason, EVIDENCE_BYTES), sensors)
        return
    if change.role == Role.VALIDATOR:
        plan.cadence.validated_tip = None
    if change.task is None and change.role == Role.SIMPLIFIER and decided.result == "refused":
        return  # nobody asked for it, and it stays under its ref
    task = task_for(plan, change)
    if decided.result == "conflict":
        task.conflicts += 1
        task.conflicts_with = sorted({*task.conflicts_with, *decided.conflicts_with} - {task.id})
        unfinished(task, decided.reason, limits)
    else:
        release(task)
        fail_attempt(task, change.iteration, decided.reason, limits.attempts)


def _repair(plan: Plan, title: str, evidence: str, sensors: list[str]) -> Task:
    return add_task(plan, SELF, title, evidence, kind=TaskKind.REPAIR, must_pass=list(sensors))
