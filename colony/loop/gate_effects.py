"""What the gate's decisions and regressions do to the plan."""

from posixpath import dirname

from colony.holds.hold import HoldKind
from colony.journal.events import Decided, Regressed, SensorState
from colony.loop import unread
from colony.loop.attempts import AttemptOutcome, attempt_outcome
from colony.loop.fan_out import end_approach
from colony.loop.follow_up import file_late_comments
from colony.plan import lifecycle
from colony.plan.approaches import own_copy
from colony.plan.conflicts import remember_merges
from colony.plan.models import (
    COLONY,
    FINISHED,
    PERSON,
    SELF,
    Actor,
    ApproachResult,
    Approved,
    Change,
    ChangeKind,
    Done,
    Pause,
    Plan,
    Task,
    TaskKind,
)
from colony.plan.operation import Operation
from colony.plan.roles import Role, rules
from colony.plan.tasks import add_task, comment, find
from colony.settings import Limits
from colony.text import clip, join_first

EVIDENCE_BYTES = 3000
CONTESTED = 50


def apply_decision(plan: Plan, decided: Decided, limits: Limits) -> AttemptOutcome | None:
    """Applies the gate's decision on one change, and returns the attempt that it ends, if any."""
    attempt = attempt_outcome(plan, decided)
    queued = next((change for change in plan.queue if change.same_as(decided.change)), None)
    if queued and queued.task and decided.result != "deferred":
        task = own_copy(find(plan, queued.task), queued.iteration)
        task.contested, task.approved = [], None
    if queued and decided.result == "held":
        _hold(plan, queued, decided)
    elif queued and decided.result != "deferred":
        plan.queue.remove(queued)
    # What landed is a fact, even if a person withdrew the change while it was being tested.
    if decided.result == "landed" or (queued and decided.result == "empty"):
        _accept(plan, decided)
    elif queued and decided.result in ("refused", "returned", "conflict"):
        _send_back(plan, queued, decided, limits)
    if queued and queued.task and queued.kind != ChangeKind.REVERT and decided.result != "deferred":
        result: ApproachResult = "refused" if attempt else "returned"
        attempt = end_approach(plan, find(plan, queued.task), queued.iteration, result, attempt)
    if attempt and attempt.failed:
        change = queued or decided.change
        limit = None if change.role == PERSON else limits.attempts
        lifecycle.fail_attempt(_task_for(plan, change), attempt.iteration, attempt.reason, limit)
    return attempt


def apply_regression(plan: Plan, regression: Regressed) -> None:
    """Queues the revert, or files the repair, that a regression calls for."""
    sensors = regression.sensors
    evidence = clip(f"{join_first(sensors)} fell. {regression.detail}", EVIDENCE_BYTES)
    if regression.action == "revert" and regression.commit:
        if not any(change.commit == regression.commit for change in plan.queue):
            revert = Change(
                iteration=plan.metadata.last_iteration,
                role=COLONY,
                task=regression.task,
                title=regression.title,
                kind=ChangeKind.REVERT,
                commit=regression.commit,
                note=evidence,
            )
            plan.queue.insert(0, revert)
        if regression.task:
            task = find(plan, regression.task)
            task.must_pass = sorted({*task.must_pass, *sensors})
    elif regression.action == "repair":
        repair = _file_repair(plan, f"Repair {join_first(sensors)}", evidence, sensors)
        repair.paths = regression.files[:20]
        for area in sorted({dirname(path) or path for path in repair.paths}):
            plan.pauses.append(Pause(path=area, reason=repair.title, until_task=repair.id))


class MatchRepairs(Operation):
    """Files one repair for each sensor in `file`, and drops Colony's repairs of passing sensors."""

    red: list[str]
    """The names of all the sensors that fail."""
    file: list[SensorState]

    def pending(self, plan: Plan) -> tuple[list[SensorState], list[Task]]:
        """Returns the sensors that lack a repair, and the repairs that are no longer needed."""
        repairs = [t for t in plan.tasks if t.kind == TaskKind.REPAIR and t.status not in FINISHED]
        covered = {name for task in repairs for name in task.must_pass}
        reverting = any(change.kind == ChangeKind.REVERT for change in plan.queue)
        missing = [s for s in self.file if s.name not in covered and not reverting]
        # A failure that only repeats now and then is not mended by one good reading.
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
            evidence = clip(f"It fails on the branch.\n{sensor.detail}", EVIDENCE_BYTES)
            _file_repair(plan, f"Repair {sensor.name}", evidence, [sensor.name])
        for task in needless:
            lifecycle.drop(task)
            comment(task, SELF, "No longer needed: the sensor passes again.")
        return ""


def _hold(plan: Plan, change: Change, decided: Decided) -> None:
    """Marks a queued change as held, and makes sure that it has a task."""
    change.holds, change.approval, change.approved_earlier = decided.holds, None, False
    change.held_after = plan.metadata.last_iteration
    change.noticing = decided.change.noticing
    # Past the goal, nothing calls for a weaker test or check, so no agent may allow one.
    change.needs_person = plan.cadence.evolving and any(
        hold.kind != HoldKind.NO_CHANGE for hold in change.holds
    )
    _task_for(plan, change)
    if change.role == Role.VALIDATOR:
        plan.cadence.validated_tip = None


def _accept(plan: Plan, decided: Decided) -> None:
    """Applies a change that landed or was empty: to the scheduler's counts, and to its task."""
    change, cadence = decided.change, plan.cadence
    if decided.result == "landed":
        unread.record_landing(plan, decided)
        remember_merges(plan, [*decided.kept_both, *decided.regenerated], [])
        if change.role != Role.SIMPLIFIER:
            cadence.unsimplified += 1
            cadence.unsimplified_lines += unread.size(decided)
        if change.role == Role.VALIDATOR and cadence.validated_tip == decided.parent:
            cadence.validated_tip = decided.tip
        if change.role != Role.VALIDATOR and change.task:
            cadence.failed_validations, cadence.gap_sought, cadence.empty_scouts = 0, False, 0
    if change.task is None:
        return
    task = find(plan, change.task)
    if change.kind == ChangeKind.REVERT:
        if change.drops_task and task.status == "done":
            lifecycle.drop(task)
        lifecycle.undo(task)
        return
    lifecycle.end_fan_out(plan, task, change.iteration)
    task.touched = decided.files[:20] or task.touched
    by_landing = decided.result == "landed"
    done = Done(
        by="landing" if by_landing else "review", commit=decided.commit, iteration=change.iteration
    )
    if task.new_comments:
        file_late_comments(plan, task)
    lifecycle.land(task, done)


def _send_back(plan: Plan, change: Change, decided: Decided, limits: Limits) -> None:
    """Hands a change that was refused, or that conflicts, to whoever must go on with it."""
    if change.kind == ChangeKind.REVERT:
        reason = f"{change.note}\nA plain revert of {change.commit} failed: {decided.reason}"
        sensors = find(plan, change.task).must_pass if change.task else []
        verb = "Undo" if change.role == PERSON else "Repair"
        undo = _file_repair(plan, f"{verb}: {change.title}", clip(reason, EVIDENCE_BYTES), sensors)
        if change.drops_task and change.task:  # the run cannot complete without that repair
            task = find(plan, change.task)
            lifecycle.take_back(plan, task)
            lifecycle.drop(task)
        elif change.role == PERSON and change.task:
            task = find(plan, change.task)
            lifecycle.undo(task)
            task.depends_on = [*task.depends_on, undo.id]
            task.feedback = f"A person had its first landing undone by {undo.id}. {change.note}"
        return
    if change.role == Role.VALIDATOR:
        plan.cadence.validated_tip = None
    if change.task is None and change.role == Role.SIMPLIFIER and decided.result == "refused":
        return  # nobody asked for it, and it stays under its ref
    task = own_copy(_task_for(plan, change), change.iteration)
    if change.approval:
        task.approved = Approved(holds=change.holds, approval=change.approval)
    if decided.result == "conflict":
        task.conflicts += 1
        task.contested = decided.conflicts[:CONTESTED]
        remember_merges(plan, [], task.contested)
        task.conflicts_with = sorted({*task.conflicts_with, *decided.conflicts_with} - {task.id})
        lifecycle.leave_unfinished(task, decided.reason, limits.turns)
    else:
        lifecycle.release(task)
    if decided.result == "returned":
        task.feedback, task.asked_for_test = decided.reason, True


def _task_for(plan: Plan, change: Change) -> Task:
    """Returns the change's task, making one if needed, since only a task can go to an agent."""
    if change.task:
        return find(plan, change.task)
    is_revert = change.kind == ChangeKind.REVERT
    kind = TaskKind.CLEANUP if is_revert else rules(change.role).creates
    task = add_task(plan, SELF, change.title, change.note, kind=kind)
    lifecycle.carry(task, change)
    return task


def _file_repair(plan: Plan, title: str, evidence: str, sensors: list[str]) -> Task:
    return add_task(plan, SELF, title, evidence, kind=TaskKind.REPAIR, must_pass=list(sensors))
