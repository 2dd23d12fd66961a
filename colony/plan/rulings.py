"""A person's decisions: approve, reject, retry and revert."""

from colony.errors import ColonyError
from colony.plan import editing, statuses
from colony.plan.learning import learn
from colony.plan.limits import checked
from colony.plan.models import PERSON, Actor, Approval, Change, Plan
from colony.plan.operation import Operation
from colony.plan.ranking import shelved
from colony.plan.rules import require_person
from colony.plan.traces import setback


def held_change(plan: Plan, id: str) -> Change:
    task = editing.find(plan, id)
    for change in plan.queue:
        if change.held and change.task == task.id:
            return change
    raise ColonyError(
        f"{task.id} has no held change.",
        "`colony status` lists those that wait for approval.",
    )


def send_back(
    plan: Plan, change: Change, actor: Actor, reason: str, attempts_limit: int | None
) -> None:
    """Refuses a held change. The task's next attempt starts from it, and is told why."""
    plan.queue.remove(change)
    if change.task and change.kind != "revert":
        task = editing.find(plan, change.task)
        task.work = change.commit
        who = "A person" if actor.role == PERSON else f"The {actor.role}"
        why = f"{who} refused the change: {reason}" if reason else f"{who} refused the change."
        editing.fail_attempt(task, change.iteration, why, attempts_limit)
        learn(plan, task, landed=False)
        setback(plan, "refusal", change, task.touched)


class Approve(Operation):
    id: str
    reason: str = ""

    def apply(self, plan: Plan, actor: Actor) -> str:
        require_person(actor, "approve a change this way")
        change = held_change(plan, self.id)
        reason = checked(self.reason, "reason", required=False)
        change.approval = Approval(iteration=actor.iteration, role=actor.role, reason=reason)
        return f"Approved the change of {change.task}. It lands once it has passed the gate."


class Reject(Operation):
    id: str
    reason: str = ""
    attempts_limit: int | None = None

    def apply(self, plan: Plan, actor: Actor) -> str:
        require_person(actor, "reject a change this way")
        change = held_change(plan, self.id)
        reason = checked(self.reason, "reason", required=False)
        send_back(plan, change, actor, reason, self.attempts_limit)
        return f"Rejected the change of {change.task}."


class Retry(Operation):
    id: str

    def apply(self, plan: Plan, actor: Actor) -> str:
        require_person(actor, "retry a task")
        task = editing.find(plan, self.id)
        if task.status not in ("blocked", "dropped") and not shelved(task):
            raise ColonyError(
                f"{task.id} is {task.status}.",
                "Only a blocked, dropped or shelved task can be retried.",
            )
        editing.take_back(plan, task)
        return statuses.reopen(task, actor)


class Revert(Operation):
    id: str
    reason: str = ""

    def apply(self, plan: Plan, actor: Actor) -> str:
        require_person(actor, "revert a task")
        task = editing.find(plan, self.id)
        if task.done is None or task.done.commit is None:
            raise ColonyError(f"Colony has landed no commit for {task.id}, so none can be undone.")
        if any(change.kind == "revert" and change.task == task.id for change in plan.queue):
            raise ColonyError(f"A revert of {task.id} is already waiting for the gate.")
        plan.queue.append(
            Change(
                iteration=task.done.iteration,
                role=actor.role,
                task=task.id,
                title=task.title,
                kind="revert",
                commit=task.done.commit,
                note=checked(self.reason, "reason", required=False) or "A person asked for it.",
            )
        )
        return f"Queued a revert of {task.id}. It lands once it has passed the gate."
