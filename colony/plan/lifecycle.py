"""The life cycle of a task: the only code that sets its status and the records that go with it.

    open -> in-progress -> done        claim, then submit to the gate, then land
    in-progress -> open                release, leave_unfinished, fail_attempt, take_back
    open, in-progress -> blocked       block: a question, too many attempts, or a dependency
    done -> open                       undo: its landing was reverted
    open -> in-progress -> any         add_approach, then end_fan_out: as its best approach left it
    any -> open, done, dropped         reopen, finish, drop: somebody's decision

A change that is held keeps its task's status: in-progress for work, done for a revert.
"""

from collections import defaultdict, deque
from typing import Literal

from colony.plan.approaches import approach_of
from colony.plan.limits import TEXT_BYTES
from colony.plan.models import (
    COLONY,
    FINISHED,
    PERSON,
    SELF,
    Actor,
    Approach,
    Blocked,
    Change,
    ChangeKind,
    Done,
    Message,
    Plan,
    Task,
)
from colony.plan.tasks import comment, stamp
from colony.plan.votes import tally
from colony.text import clip, one_line, plural, strip_controls

FAILED = "Attempt failed: "
REASON_BYTES = 500
FRESH_AFTER = 2
"""From this many failed attempts on, the next one starts without its author's conversation."""
_TAKEN_FROM_APPROACH = (
    *("status", "claimed_by", "blocked", "turns", "feedback", "new_comments", "conversation"),
    *("work", "left_out", "message", "touched", "asked_for_test", "approved"),
    *("conflicts", "conflicts_with", "contested"),
)
"""What a turn and the gate may change in a task, apart from its count of attempts."""


def claim(task: Task, actor: Actor) -> None:
    """Gives the task to an agent's turn or to a person."""
    task.status, task.claimed_by, task.blocked = "in-progress", stamp(actor), None


def release(task: Task) -> None:
    """Ends a claim. A task that was blocked or finished meanwhile stays so."""
    task.claimed_by = None
    if task.status == "in-progress":
        task.status = "open"


def add_approach(task: Task, actor: Actor) -> None:
    """Gives one more turn of a fan-out its own copy of the claimed task."""
    empty: dict[str, object] = {"approaches": [], "votes": [], "comments": [], "new_comments": []}
    own = task.model_copy(update=empty).model_copy(deep=True)
    claim(own, actor)
    if task.approaches:  # Only the first goes on with the design that the message describes.
        own.message = None
    task.approaches.append(Approach(iteration=actor.iteration, task=own))


def end_fan_out(plan: Plan, task: Task, iteration: int | None = None) -> None:
    """Makes the task what this iteration's approach left it, and takes it from the others."""
    if not task.approaches:
        return
    if iteration is not None and (kept := approach_of(task, iteration)):
        for name in _TAKEN_FROM_APPROACH:
            setattr(task, name, getattr(kept.task, name))
        ticked = {each.description: each for each in kept.task.subtasks if each.done}
        task.subtasks = [ticked.get(each.description, each) for each in task.subtasks]
    others = {each.iteration for each in task.approaches} - {iteration}
    for change in plan.queue[:]:
        if change.task == task.id and change.iteration in others:
            plan.queue.remove(change)
    for turn in plan.turns:
        if turn.iteration in others:
            turn.task, turn.claims_done = None, False
    task.approaches = []


def carry(task: Task, change: Change) -> None:
    """Attaches to a task a change that joins the queue without a turn of that task."""
    change.task = task.id
    if change.kind == ChangeKind.REVERT:
        finish(task, Done(by="landing", commit=change.commit, iteration=change.iteration))
    else:
        task.status, task.work = "in-progress", change.commit
        task.message = Message(text=change.message or change.note, complete=True)


def finish(task: Task, done: Done) -> None:
    """Marks the task as done, for the reason in `done`."""
    task.status, task.blocked, task.done = "done", None, done
    task.conversation, task.new_comments, task.refused = None, [], None


def land(task: Task, done: Done) -> None:
    """Finishes a task whose change the gate has accepted, and forgets its earlier attempts."""
    finish(task, done)
    task.work, task.message, task.feedback = None, None, ""


def undo(task: Task) -> None:
    """Opens a task again whose landing was reverted, unless a person has moved it meanwhile."""
    if task.status == "done":
        task.status, task.claimed_by, task.done, task.work = "open", None, None, None


def block(task: Task, cause: Literal["attempts", "question", "dependency"], reason: str) -> None:
    """Stops work on the task until a person, or the task that it needs, frees it."""
    task.status, task.claimed_by, task.done = "blocked", None, None
    task.blocked = Blocked(cause=cause, reason=reason)


def drop(task: Task) -> None:
    """Gives the task up."""
    task.status, task.claimed_by, task.blocked, task.done = "dropped", None, None, None
    task.refused = None


def reopen(task: Task) -> None:
    """Opens the task with a fresh set of attempts. Its feedback and unlanded work stay."""
    task.status, task.claimed_by, task.blocked, task.done = "open", None, None, None
    task.attempts = task.turns = task.conflicts = task.fanned_out_after = 0
    task.failed_at = None


def take_back(plan: Plan, task: Task) -> None:
    """Takes the task from its turn and from the gate, keeping a queued change as its work."""
    for change in plan.queue[:]:
        if change.task == task.id and change.kind != ChangeKind.REVERT:
            if task.status == "in-progress":  # else a person has edited the status by hand
                end_fan_out(plan, task, change.iteration)
            task.work = change.commit
            plan.queue.remove(change)
    end_fan_out(plan, task)
    for turn in plan.turns:
        if turn.task == task.id:
            turn.task, turn.claims_done, turn.verdict = None, False, None
    task.conversation = None
    release(task)


def leave_unfinished(task: Task, reason: str, limit: int) -> None:
    """Releases a task after partial work or a conflict, and blocks it after `limit` such turns.

    Neither costs an attempt, but they cannot go on for ever.
    """
    task.turns += 1
    task.feedback = reason
    release(task)
    if task.turns >= limit:
        block(task, "attempts", f"Not finished after {task.turns} turns. {reason}")


def fail_attempt(task: Task, iteration: int, reason: str, limit: int | None) -> None:
    """Counts a failed attempt, and blocks an open task that has had `limit` of them."""
    task.attempts += 1
    task.failed_at = iteration
    if task.attempts >= FRESH_AFTER:
        task.conversation = None
    task.feedback = clip(strip_controls(reason), TEXT_BYTES)
    comment(task, Actor(iteration=iteration, role=COLONY), FAILED + one_line(reason, REASON_BYTES))
    if limit is not None and task.attempts >= limit and task.status == "open":
        reasons = [
            f"Iteration {note.iteration}: {note.message.removeprefix(FAILED)}"
            for note in task.comments
            if note.role == COLONY and note.message.startswith(FAILED)
        ]
        heading = f"{plural(task.attempts, 'attempt')} failed."
        block(task, "attempts", "\n".join([heading, *reasons[-min(task.attempts, 10) :]]))


def release_stale_claims(plan: Plan) -> None:
    """Releases each unfinished task that neither a person nor the gate has. Call between runs."""
    at_gate = _at_gate(plan)
    for task in plan.tasks:
        by_person = task.claimed_by is not None and task.claimed_by.role == PERSON
        keeps_claim = task.status == "in-progress" and (by_person or task.id in at_gate)
        if task.status != "done" and not keeps_claim:
            end_fan_out(plan, task)
            release(task)


def block_dependents(plan: Plan) -> None:
    """Blocks each open task that waits on one that will not be done, and frees the rest."""
    dependents = defaultdict(list)
    for task in plan.tasks:
        if task.status == "blocked" and task.blocked and task.blocked.cause == "dependency":
            task.status, task.blocked = "open", None
        if task.status == "open":
            for needed in task.depends_on:
                dependents[needed].append(task)
    causes = deque(
        (task.id, cause) for task in plan.tasks if task.id in dependents and (cause := _stuck(task))
    )
    while causes:
        id, cause = causes.popleft()
        for task in dependents.pop(id, ()):
            if task.status == "open":
                block(task, "dependency", f"Needs {id}, which is {cause}.")
                causes.append((task.id, "blocked"))


def _stuck(task: Task) -> str:
    """Returns the word for why the task will not be done as things stand; empty if it may be."""
    if task.status == "done":
        return ""
    if task.status in ("dropped", "blocked"):
        return task.status
    return "shelved" if tally(task).shelved else ""


def lift_pauses(plan: Plan) -> None:
    """Frees each area that was paused until a repair which has now ended, however it did."""
    if plan.pauses:
        unfinished = {task.id for task in plan.tasks if task.status not in FINISHED}
        plan.pauses = [p for p in plan.pauses if p.until_task is None or p.until_task in unfinished]


def inconsistent(plan: Plan) -> list[Task]:
    """Returns the tasks whose status disagrees with their records. Colony never saves one."""
    at_gate, adopted = _at_gate(plan), plan.id is not None

    def agrees(task: Task) -> bool:
        status = task.status
        if (status == "blocked") != (task.blocked is not None):
            return False
        if task.approaches and status != "in-progress":
            return False
        if status == "done":
            return task.done is not None or not adopted
        taken = task.claimed_by is not None or task.id in at_gate
        # The shell tool's plans keep no records, and leave claims where they are.
        return task.done is None and (not adopted or taken == (status == "in-progress"))

    return [task for task in plan.tasks if not agrees(task)]


def follow_hand_edits(plan: Plan) -> None:
    """Brings the records of each task into line with a status that a person edited in the file.

    A comment on the task says so. Turns and changes of tasks that they deleted go too.
    """
    _keep_done_under_held_revert(plan)
    for task in inconsistent(plan):
        _follow_status(plan, task)
        if plan.id is not None:
            comment(task, SELF, f"Set to {task.status} by an edit of the plan's file.")
    if plan.turns or plan.queue:
        known = {None, *(task.id for task in plan.tasks)}
        plan.queue = [change for change in plan.queue if change.task in known]
        for turn in plan.turns:
            if turn.task not in known:
                turn.task, turn.claims_done = None, False


def _follow_status(plan: Plan, task: Task) -> None:
    """Makes one task's records agree with its status."""
    status = task.status
    if (task.done and status != "done") or (task.blocked and status != "blocked"):
        done, blocked = task.done, task.blocked
        reopen(task)
        task.status = status
        task.done = done if status == "done" else None
        task.blocked = blocked if status == "blocked" else None
    if status != "in-progress":
        take_back(plan, task)
    elif plan.id is not None and task.id not in _at_gate(plan):
        claim(task, Actor())
    if status == "done" and plan.id is not None:
        finish(task, task.done or Done(by="person"))
    elif status == "blocked" and task.blocked is None:
        block(task, "question", "Blocked by hand.")


def _keep_done_under_held_revert(plan: Plan) -> None:
    """Migrates a plan of Colony 0.1.0, which set a task in progress when its revert was held."""
    reverts = {c.task: c for c in plan.queue if c.kind == ChangeKind.REVERT and c.holds}
    for task in plan.tasks if reverts else ():
        if task.id in reverts and task.status == "in-progress" and task.done:
            finish(task, task.done)


def _at_gate(plan: Plan) -> set[str | None]:
    """Returns the ids of the tasks whose work is in the queue."""
    return {change.task for change in plan.queue if change.kind != ChangeKind.REVERT}
