"""The operations behind the `colony plan` commands that write."""

from typing import Literal

from colony.errors import ColonyError
from colony.operations import status_changes
from colony.plan import lifecycle, tasks
from colony.plan.approaches import own_copy
from colony.plan.lifecycle import block_dependents
from colony.plan.limits import (
    DESCRIPTION_BYTES,
    PATH_BYTES,
    SIGNAL_BYTES,
    TEXT_BYTES,
    check_count,
    checked,
    checked_path,
    checked_title,
)
from colony.plan.models import (
    FINISHED,
    PERSON,
    Actor,
    Plan,
    SignalKind,
    Status,
    Subtask,
    Task,
    TaskKind,
)
from colony.plan.operation import Operation
from colony.plan.permissions import (
    check_may_rewrite,
    has_claimed,
    is_agent,
    require_person,
    turn_of,
)
from colony.plan.roles import rules
from colony.plan.votes import tally
from colony.text import clip, join_first, plural


class TaskOperation(Operation):
    """An operation on one task, by a caller who may still write."""

    id: str

    def apply(self, plan: Plan, actor: Actor) -> str:
        turn_of(plan, actor)
        return self.change(plan, tasks.find(plan, self.id), actor)

    def change(self, plan: Plan, task: Task, actor: Actor) -> str:
        raise NotImplementedError


def _refresh(plan: Plan, task: Task) -> None:
    """Frees the task if an earlier line of the batch has removed what blocked it."""
    if task.blocked and task.blocked.cause == "dependency":
        block_dependents(plan)


class Create(Operation):
    """Adds a task."""

    title: str
    description: str = ""
    subtasks: list[str] = []
    after: list[str] = []
    paths: list[str] = []
    name: str | None = None
    """What later commands of the same batch may call it."""
    signals: list[str] = []
    """The reported bugs that it reproduces."""

    def apply(self, plan: Plan, actor: Actor) -> str:
        turn_of(plan, actor)
        check_count(len(self.subtasks), "subtasks")
        task = tasks.add_task(
            plan,
            actor,
            checked_title(self.title),
            checked(self.description, "description", DESCRIPTION_BYTES, required=False),
            subtasks=[Subtask(description=checked(text, "subtask")) for text in self.subtasks],
            depends_on=_with_dependencies(plan, [], self.after),
            paths=_with_paths([], self.paths),
            kind=rules(actor.role).creates,
        )
        return f"Created {task.id}: {task.title}"


def _with_dependencies(plan: Plan, present: list[str], added: list[str]) -> list[str]:
    ids = list(present)
    for id in dict.fromkeys(added):
        needed = tasks.find(plan, id)
        if needed.status == "dropped":
            parts = [task.id for task in plan.tasks if task.split_from == needed.id]
            fix = f"Depend on its parts: {join_first(parts)}." if parts else ""
            raise ColonyError(f"{needed.id} is dropped, so nothing can wait for it.", fix)
        ids.append(needed.id)
    return list(dict.fromkeys(ids))


def _with_paths(present: list[str], added: list[str]) -> list[str]:
    paths = list(dict.fromkeys([*present, *(checked(path, "path", PATH_BYTES) for path in added)]))
    check_count(len(paths), "paths")
    return paths


class Update(TaskOperation):
    """Changes a task's status, wording, dependencies or paths."""

    status: Status | None = None
    reason: str = ""
    title: str | None = None
    description: str | None = None
    after: list[str] = []
    not_after: list[str] = []
    paths: list[str] = []

    @property
    def is_decision(self) -> bool:
        return self.status is not None

    def change(self, plan: Plan, task: Task, actor: Actor) -> str:
        reworded = self.title is not None or self.description is not None
        rewritten = reworded or self.after or self.not_after or self.paths
        if self.status is None and (self.reason or not rewritten):
            raise ColonyError(
                "--reason goes with --status." if self.reason else "Nothing to update.",
                "Give --status, --title, --desc, --after, --not-after or --path.",
            )
        if rewritten:
            check_may_rewrite(plan, task, actor)
            self._rewrite(plan, task, actor)
        if self.status is None:
            return f"Updated {task.id}."
        reason = checked(self.reason, "reason", required=False)
        if is_agent(actor) or self.status in ("open", "in-progress"):
            _refresh(plan, task)
        return status_changes.set_status(plan, task, actor, self.status, reason)

    def _rewrite(self, plan: Plan, task: Task, actor: Actor) -> None:
        if self.title is not None:
            task.title = checked_title(self.title)
        if self.description is not None:
            text = checked(self.description, "description", DESCRIPTION_BYTES, required=False)
            task.description = text
        if self.paths:
            task.paths = _with_paths(task.paths, self.paths)
        if self.not_after and is_agent(actor):
            _refresh(plan, task)
            if task.status == "blocked":
                require_person(actor, "take a dependency from a blocked task")
        for id in self.not_after:
            if (needed := tasks.find(plan, id).id) not in task.depends_on:
                raise ColonyError(f"{task.id} does not depend on {needed}.")
            task.depends_on.remove(needed)
        if self.after:
            if task.kind == TaskKind.REPAIR:
                require_person(actor, "make a repair wait")
            task.depends_on = _with_dependencies(plan, task.depends_on, self.after)


class Claim(TaskOperation):
    """Takes a task."""

    def change(self, plan: Plan, task: Task, actor: Actor) -> str:
        _refresh(plan, task)
        return status_changes.claim(plan, task, actor)


class CastVote(TaskOperation):
    """Votes a task up or down."""

    value: Literal[1, -1]
    reason: str

    def change(self, plan: Plan, task: Task, actor: Actor) -> str:
        tasks.vote(task, actor, self.value, checked(self.reason, "reason"))
        votes = tally(task)
        shelved = ", shelved" if votes.shelved else ""
        return f"Voted {self.value:+} on {task.id} (net {votes.net:+}{shelved})."


class AddComment(TaskOperation):
    """Comments on a task. A person's comment answers its question."""

    text: str

    def change(self, plan: Plan, task: Task, actor: Actor) -> str:
        tasks.comment(task, actor, checked(self.text, "comment"))
        if actor.role == PERSON and task.blocked and task.blocked.cause == "question":
            lifecycle.reopen(task)
            return f"Answered the question, and {task.id} is open again."
        if actor.role == PERSON and task.status == "done" and task.left_out:
            ref, task.left_out = task.left_out.ref, None
            return f"Commented on {task.id}. Its left-out files stay under {ref}."
        if actor.role == PERSON and task.status == "done":  # perhaps only a moment ago
            ask = f'`colony retry {task.id} "..."` asks for a change'
            return f"Commented on {task.id}. It is done, so no agent will act on that: {ask}."
        return f"Commented on {task.id}."


class EditSubtask(TaskOperation):
    """Adds, ticks, rewords or removes a subtask."""

    action: Literal["add", "done", "update", "remove"]
    index: int = 0
    text: str = ""

    def change(self, plan: Plan, task: Task, actor: Actor) -> str:
        turn = turn_of(plan, actor)
        if self.action == "done" and turn and turn.approach and has_claimed(turn, task):
            task = own_copy(task, turn.iteration)
        else:
            check_may_rewrite(plan, task, actor)
        subtasks = task.subtasks
        if self.action == "add":
            check_count(len(subtasks) + 1, "subtasks")
            subtasks.append(Subtask(description=checked(self.text, "subtask")))
            return f"Added subtask {len(subtasks) - 1} to {task.id}."
        if not 0 <= self.index < len(subtasks):
            raise ColonyError(
                f"{task.id} has no subtask with index {self.index}.",
                f"It has {plural(len(subtasks), 'subtask')}, numbered from 0.",
            )
        if self.action == "remove":
            del subtasks[self.index]
            return f"Removed subtask {self.index} of {task.id}."
        if self.action == "update":
            text = checked(self.text, "subtask")
            subtasks[self.index] = subtasks[self.index].model_copy(update={"description": text})
            return f"Updated subtask {self.index} of {task.id}."
        subtasks[self.index] = subtasks[self.index].model_copy(update={"done": True})
        return f"Subtask {self.index} of {task.id} is done."


class Split(TaskOperation):
    """Replaces a task by its parts."""

    titles: list[str]

    def change(self, plan: Plan, task: Task, actor: Actor) -> str:
        _refresh(plan, task)
        self._check(plan, task, actor)
        if not is_agent(actor):
            lifecycle.take_back(plan, task)
        elif (turn := turn_of(plan, actor)) and turn.task == task.id:
            turn.claims_done = False
        parts = [_part(plan, task, actor, checked_title(title)) for title in self.titles]
        first, ids = parts[0], [part.id for part in parts]
        first.work, first.feedback, first.touched = task.work, task.feedback, task.touched[:]
        for other in plan.tasks:
            if task.id in other.depends_on:
                other.depends_on = [id for id in other.depends_on if id != task.id] + ids
        for pause in plan.pauses:
            if pause.until_task == task.id:
                pause.until_task = ids[-1]
        lifecycle.drop(task)
        first.left_out, task.left_out = task.left_out, None
        task.work = None
        tasks.comment(task, actor, f"Split into {', '.join(ids)}.")
        return f"Split {task.id} into {', '.join(ids)}."

    def _check(self, plan: Plan, task: Task, actor: Actor) -> None:
        if len(self.titles) < 2:
            raise ColonyError("A split needs at least two titles.")
        check_count(len(self.titles), "parts")
        if task.status in FINISHED:
            raise ColonyError(f"{task.id} is {task.status}, so there is nothing to split.")
        if task.status == "blocked" or tally(task).shelved:
            require_person(actor, "split a task that is blocked or shelved")
        check_may_rewrite(plan, task, actor)


def _part(plan: Plan, whole: Task, actor: Actor, title: str) -> Task:
    """Adds one part of a task that is split, with the whole's dependencies, paths and kind."""
    part = tasks.add_task(
        plan,
        actor,
        title,
        clip(f"One part of {whole.id}: {whole.title}\n\n{whole.description}".strip(), TEXT_BYTES),
        split_from=whole.id,
        depends_on=whole.depends_on,
        paths=whole.paths,
        kind=whole.kind,
        must_pass=whole.must_pass,
    )
    if tally(whole).person > 0:
        tasks.vote(part, Actor(), 1, f"Carried over from {whole.id}.")
    return part


class LeaveSignal(Operation):
    """Reports an observation."""

    kind: SignalKind
    text: str
    path: str = ""

    def apply(self, plan: Plan, actor: Actor) -> str:
        from colony.signals.recording import record_signal  # most calls compare no text

        turn_of(plan, actor)
        text = checked(self.text, "signal", SIGNAL_BYTES)
        return record_signal(plan, actor, self.kind, text, checked_path(self.path))
