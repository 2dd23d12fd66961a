"""Records a person's decisions in the journal, where the reports and a running build find them."""

from collections.abc import Sequence

from colony.journal.events import PersonDecided
from colony.journal.store import Journal
from colony.operations import decisions
from colony.operations.batch import Batch, Step
from colony.operations.commands import Update
from colony.plan.models import Actor, ChangeKind, Plan, Task
from colony.plan.operation import Operation
from colony.plan.store import PlanStore
from colony.plan.tasks import find


def decide(store: PlanStore, steps: Sequence[Step], actor: Actor) -> str:
    """Applies a person's steps to the plan, and journals the decisions among them.

    The plan is written inside the journal's transaction. A step that fails thus leaves no event,
    and nothing that follows from a decision can be journalled ahead of it.
    """
    batch = _RecordingBatch.model_construct(steps=list(steps), events=[])
    with Journal(store.paths.state) as journal, journal.together():
        (reply,) = store.apply([batch], actor)
        # Git may have swapped a tracked plan since the last run, and the journal is then another's.
        if store.paths.state_owner == store.read().id:
            for event in batch.events:
                journal.add(event)
    return reply


class _RecordingBatch(Batch):
    events: list[PersonDecided]

    def apply_step(self, plan: Plan, actor: Actor, operation: Operation) -> str:
        event = _event_for(plan, operation)
        reply = super().apply_step(plan, actor, operation)
        if event:
            event.reply = reply
            self.events.append(event)
        return reply


def _event_for(plan: Plan, operation: Operation) -> PersonDecided | None:
    """Returns the event for a decision that is about to be applied; None for other operations."""
    if isinstance(operation, decisions.Decision):
        event = PersonDecided(action=operation.action, reason=getattr(operation, "reason", ""))
    elif isinstance(operation, Update) and operation.status:
        event = PersonDecided(action="status", reason=operation.reason)
    else:
        return None
    if isinstance(operation, decisions.TaskDecision | Update):
        task = find(plan, operation.id)
        event.task, event.title = task.id, task.title
        if isinstance(operation, decisions.Approve) and (old := decisions.overruled(plan, task)):
            event.action, event.iteration = "overrule", old.iteration
        elif isinstance(operation, decisions.Retry) and task.status == "done":
            event.action = "change"
        else:
            event.iteration = _author(plan, task, operation)
    return event


def _author(plan: Plan, task: Task, operation: Operation) -> int | None:
    """Returns the iteration that wrote the change being decided on. A revert has none."""
    if isinstance(operation, decisions.Approve | decisions.Reject):
        change = decisions.held_change(plan, task.id)
        return None if change.kind == ChangeKind.REVERT else change.iteration
    return task.done.iteration if task.done and isinstance(operation, decisions.Revert) else None
