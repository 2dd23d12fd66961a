"""A person's decisions: on held changes, tasks, signals, and paused kinds and areas."""

from typing import ClassVar

from colony.errors import ColonyError
from colony.journal.events import DecisionAction
from colony.operations import status_changes
from colony.plan import lifecycle, tasks
from colony.plan.areas import tidy
from colony.plan.limits import checked, checked_path
from colony.plan.models import (
    PERSON,
    PROBLEMS,
    Actor,
    Approval,
    Change,
    ChangeKind,
    Pause,
    Plan,
    Task,
    TaskKind,
)
from colony.plan.operation import Operation
from colony.plan.permissions import require_person
from colony.plan.ranking import paused, shelved
from colony.signals import consensus
from colony.signals.outcomes import learn, setback
from colony.signals.signals import find_signal, now, revise, state
from colony.text import one_line, plural


def held_change(plan: Plan, id: str) -> Change:
    """Returns the task's held change; raises if it has none."""
    task = tasks.find(plan, id)
    for change in plan.queue:
        if change.held and change.task == task.id:
            return change
    raise ColonyError(
        f"{task.id} has no held change.",
        "`colony status` lists those that wait for approval.",
    )


def overruled(plan: Plan, task: Task) -> Change | None:
    """Returns the refused change that approving the task would land, unless a later is queued."""
    superseded = task.refused and any(change.task == task.id for change in plan.queue)
    return None if superseded else task.refused


def send_back(plan: Plan, change: Change) -> Task | None:
    """Takes a refused, held change out of the queue, and returns the task that goes on from it.

    A refused revert leaves its task as it is, and gives None.
    """
    plan.queue.remove(change)
    if change.task is None or change.kind == ChangeKind.REVERT:
        return None
    task = tasks.find(plan, change.task)
    task.work, task.refused = change.commit, None
    lifecycle.release(task)
    learn(plan, task, landed=False)
    setback(plan, "refusal", change, task.touched)
    return task


def refusal_text(role: str, reason: str) -> str:
    """Returns what the next attempt is told of a held change that was refused."""
    who = "A person" if role == PERSON else f"The {role}"
    return f"{who} refused the change: {reason}" if reason else f"{who} refused the change."


class Decision(Operation):
    """Something that only a person may decide. It is journalled under `action`."""

    action: ClassVar[DecisionAction]

    @property
    def is_decision(self) -> bool:
        return True


class TaskDecision(Decision):
    """A decision about one task."""

    id: str


class Approve(TaskDecision):
    """Lets a held change land, or one that a reviewer has refused."""

    action = "approve"

    reason: str = ""

    def apply(self, plan: Plan, actor: Actor) -> str:
        require_person(actor, "approve a change this way")
        task = tasks.find(plan, self.id)
        reason = checked(self.reason, "reason", required=False)
        if refused := overruled(plan, task):
            change = refused.model_copy(deep=True)
            lifecycle.take_back(plan, task)
            status_changes.reopen(task, actor)
            lifecycle.carry(task, change)
            plan.queue.append(change)
            task.refused, task.feedback = None, ""
            which = f"that a reviewer refused, from iteration {change.iteration}"
        else:
            change, which = held_change(plan, task.id), ""
        change.approval = Approval(iteration=actor.iteration, role=actor.role, reason=reason)
        task.new_comments = []  # They approve of it as it is.
        approved = f"Approved the change of {task.id} {which}".rstrip()
        return f"{approved}. It lands once it has passed the gate."


class Reject(TaskDecision):
    """Sends a held change back to its author."""

    action = "reject"

    reason: str = ""
    attempts_limit: int | None = None

    def apply(self, plan: Plan, actor: Actor) -> str:
        require_person(actor, "reject a change this way")
        change = held_change(plan, self.id)
        reason = checked(self.reason, "reason", required=False)
        if task := send_back(plan, change):
            why = refusal_text(actor.role, reason)
            lifecycle.fail_attempt(task, change.iteration, why, self.attempts_limit)
        return f"Rejected the change of {change.task}."


class Retry(TaskDecision):
    """Opens a blocked, dropped or shelved task again, or asks for a change to one that is done."""

    action = "retry"

    reason: str = ""
    """What to change."""

    def apply(self, plan: Plan, actor: Actor) -> str:
        require_person(actor, "retry a task")
        task = tasks.find(plan, self.id)
        request = checked(self.reason, "request", required=False).strip()
        if task.status == "done":
            return _ask_for_change(plan, task, actor, request)
        if task.status not in ("blocked", "dropped") and not shelved(task):
            held = any(change.held and change.task == task.id for change in plan.queue)
            verb = "reject" if held else "plan comment"
            raise ColonyError(
                f"{task.id} is {'held' if held else task.status}, so there is nothing to retry.",
                f'Tell its author what to change with `colony {verb} {task.id} "..."`.',
            )
        lifecycle.take_back(plan, task)
        if request:
            tasks.comment(task, actor, request)
        return status_changes.reopen(task, actor)


def _ask_for_change(plan: Plan, task: Task, actor: Actor, request: str) -> str:
    """Files the request as a task of its own, so that each landing can be reverted alone."""
    if not request:
        raise ColonyError(
            f"{task.id} is done.",
            f'Say what to change: `colony retry {task.id} "..."`. `colony revert` undoes a task.',
        )
    _check_not_reverting(plan, task)
    text = (
        f"A person has read the work of {task.id}, which is on the branch, and asks for this "
        f"change to it:\n\n{request}\n\nChange that, with its tests, and keep the rest."
    )
    new = tasks.add_follow_up(plan, actor, task, text)
    return f"Created {new.id} for that change. {task.id} stays on the branch."


class Revert(TaskDecision):
    """Queues the revert of a task's landing."""

    action = "revert"

    reason: str = ""
    drop: bool = False

    def apply(self, plan: Plan, actor: Actor) -> str:
        require_person(actor, "revert a task")
        task = tasks.find(plan, self.id)
        if task.done is None or task.done.commit is None:
            raise ColonyError(f"Colony has landed no commit for {task.id}, so none can be undone.")
        if task.merges:
            raise ColonyError(
                f"{task.id} merged the base branch, and its revert would undo other people's work.",
                "Say what is wrong in a new task: `colony plan create --title ...`.",
            )
        _check_not_reverting(plan, task)
        plan.queue.append(
            Change(
                iteration=task.done.iteration,
                role=actor.role,
                task=task.id,
                title=task.title,
                kind=ChangeKind.REVERT,
                commit=task.done.commit,
                note=checked(self.reason, "reason", required=False) or "A person asked for it.",
                drops_task=self.drop,
            )
        )
        then = f"{task.id} is then {'dropped' if self.drop else 'open again'}"
        return f"Queued a revert of {task.id}. It lands once it has passed the gate, and {then}."


def _check_not_reverting(plan: Plan, task: Task) -> None:
    if any(change.kind == ChangeKind.REVERT and change.task == task.id for change in plan.queue):
        raise ColonyError(f"A revert of {task.id} is already waiting for the gate.")


class Accept(Decision):
    """Makes a task of a signal."""

    action = "accept"

    id: str

    def apply(self, plan: Plan, actor: Actor) -> str:
        require_person(actor, "accept a signal")
        signal = find_signal(plan, self.id)
        if signal.kind not in PROBLEMS:
            raise ColonyError(
                f"{signal.id} is a {signal.kind}, and those do not become tasks.",
                "`colony plan create` adds a task in your own words.",
            )
        if state(plan, signal) in ("taken", "resolved"):
            return f"{signal.id} is already task {signal.task}."
        task = consensus.make_task(plan, signal, actor)
        pause = paused(task, plan)
        waits = f" It waits while {pause.kind or pause.path} is paused." if pause else ""
        return f"{signal.id} is now task {task.id}.{waits}"


class Dismiss(Decision):
    """Sets a signal aside, with the task that was made of it."""

    action = "dismiss"

    id: str
    reason: str = ""

    def apply(self, plan: Plan, actor: Actor) -> str:
        require_person(actor, "dismiss a signal")
        signal = find_signal(plan, self.id)
        reason = checked(self.reason, "reason", required=False).strip() or "A person dismissed it."
        # At full strength, so that it is remembered for as long as any signal.
        revise(plan, signal, dismissed=reason, strength=1.0, at=now(plan))
        task = tasks.lookup(plan, signal.task) if signal.task else None
        if task and signal.id in task.signals and task.housekeeping and task.status != "done":
            lifecycle.take_back(plan, task)
            lifecycle.drop(task)
            tasks.comment(task, actor, f"{signal.id} was dismissed: {reason}")
            consensus.reconsider(plan)
            return f"Dismissed {signal.id} and dropped {task.id}."
        return f"Dismissed {signal.id}."


class _Pausing(Decision):
    kind: str | None = None
    path: str | None = None

    def _target(self, actor: Actor) -> tuple[str | None, str | None]:
        require_person(actor, "pause or resume work")
        kind, path = self.kind or None, checked_path(self.path or "") or None
        if (kind is None) == (path is None):
            raise ColonyError("Give one of --kind and --path.")
        return kind, path


class PauseWork(_Pausing):
    """Pauses the tasks of one kind or in one area."""

    action = "pause"

    def apply(self, plan: Plan, actor: Actor) -> str:
        kind, path = self._target(actor)
        kinds = sorted(
            {*PROBLEMS, TaskKind.CLEANUP, TaskKind.GOAL, *(t.kind for t in plan.tasks)}
            - {TaskKind.REPAIR}
        )
        if kind is not None and kind not in kinds:
            raise ColonyError(
                f"{one_line(kind)} is not a kind to pause.", f"Use {', '.join(kinds)}."
            )
        pause = Pause(kind=kind, path=path, reason="A person paused it.")
        if pause not in plan.pauses:
            plan.pauses.append(pause)
        waiting = sum(task.status == "open" and bool(paused(task, plan)) for task in plan.tasks)
        return (
            f"Paused {kind or path}; repairs go on. Waiting for a pause: {plural(waiting, 'task')}."
        )


class ResumeWork(_Pausing):
    """Lifts the pause of one kind or one area."""

    action = "resume"

    def apply(self, plan: Plan, actor: Actor) -> str:
        kind, path = self._target(actor)
        kept = [p for p in plan.pauses if (p.kind, p.path and tidy(p.path)) != (kind, path)]
        if len(kept) == len(plan.pauses):
            names = ", ".join(sorted({one_line(p.kind or p.path or "") for p in plan.pauses}))
            raise ColonyError(
                f"{one_line(kind or path or '')} is not paused.", names and f"Paused: {names}."
            )
        plan.pauses = kept
        if kind in plan.kinds:
            plan.kinds[kind].failures = []
        consensus.reconsider(plan)
        return f"Resumed {kind or path}."
