"""What to keep of a plan that was edited by hand during a run."""

from colony.plan.dependencies import check_graph
from colony.plan.lifecycle import block_dependents, finish, take_back
from colony.plan.models import COLONY, PERSON, Actor, Plan, Task, TaskKind
from colony.plan.parsing import editable
from colony.plan.tasks import comment

UNVERIFIED = "unverified"
WORDING = ("title", "description", "subtasks", "paths", "depends_on")


def is_stale(edited: Plan, trusted: Plan) -> bool:
    """Returns whether the edit was made to an older plan, as in an editor that was left open."""
    old, new = edited.metadata, trusted.metadata
    return old.last_event < new.last_event or old.last_iteration < new.last_iteration


def merge(edited: Plan, trusted: Plan, *, by_person: bool) -> Plan:
    """Returns the trusted plan, with the edit's wording and additions. Nothing in it is lost."""
    plan = editable(trusted)
    plan.project = edited.project
    _keep_unknown_keys(plan, edited)
    known = {task.id: task for task in plan.tasks}
    for theirs in edited.tasks:
        task = known.get(theirs.id)
        if task is None:
            task = Task(id=theirs.id, title=theirs.title, created_by=theirs.created_by)
            if by_person or theirs.kind != TaskKind.REPAIR:
                task.kind = theirs.kind
            plan.tasks.append(task)
        for name in WORDING:
            setattr(task, name, getattr(theirs, name))
        _keep_unknown_keys(task, theirs)
        _keep_additions(task, theirs, by_person)
        if by_person and theirs.done and theirs.done.by == PERSON and task.status != "done":
            take_back(plan, task)
            finish(task, theirs.done)
    check_graph(plan)
    block_dependents(plan)
    return plan


def _keep_unknown_keys(ours: Plan | Task, theirs: Plan | Task) -> None:
    ours.__pydantic_extra__ = {**(ours.model_extra or {}), **(theirs.model_extra or {})}


def _keep_additions(task: Task, theirs: Task, by_person: bool) -> None:
    if theirs.votes != task.votes:
        seen = {vote.model_dump_json() for vote in task.votes}
        task.votes += [
            vote
            for vote in theirs.votes
            if vote.model_dump_json() not in seen
            and (by_person or (vote.role != PERSON and abs(vote.value) == 1))
        ]
    if theirs.comments != task.comments:
        said = {(note.iteration, note.message) for note in task.comments}
        for note in theirs.comments:
            if (note.iteration, note.message) not in said:
                # Prompts give weight to what a person or Colony says, so nobody else may sign so.
                role = UNVERIFIED if note.role in (PERSON, COLONY) and not by_person else note.role
                comment(task, Actor(iteration=note.iteration, role=role), note.message)
