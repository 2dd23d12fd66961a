"""Which tasks are resolving a conflict, and which must wait so as not to cause one. Pure."""

from collections import Counter
from collections.abc import Callable, Sequence

from colony.plan.models import Change, Plan, Task
from colony.plan.roles import Role

REMEMBERED = 50
CROWD = 5


def resolving(plan: Plan) -> list[Task]:
    """Returns the tasks whose conflict is being resolved, or whose resolution awaits the gate."""
    ids = {turn.task for turn in plan.turns if turn.role == Role.IMPLEMENTER}
    ids |= {change.task for change in plan.queue if not change.held}
    return [task for task in plan.tasks if task.contested and task.id in ids] if ids else []


def must_wait(plan: Plan, landing: Sequence[Change]) -> Callable[[Task], bool]:
    """Returns a predicate for the tasks that should start only once another change has landed.

    A task waits for one of the `landing` changes that shares a file with it, and for a conflict in
    one of its files. Tasks that have a conflict themselves go one at a time if they share any.
    Files that Colony can merge alone, such as a changelog, do not count. Nor is a landing awaited
    for a file that a `CROWD` of open tasks names, since those would then overlap with each other.
    """
    harmless = set(plan.cadence.merged_alone)

    def files(task: Task) -> set[str]:
        return {*task.paths, *task.touched}.difference(harmless).union(task.contested)

    ids = {change.task for change in landing}
    # A resolution that the gate defers may itself be waiting for one of these tasks, a repair.
    moving = ids | {turn.task for turn in plan.turns}
    resolvers = [task for task in resolving(plan) if task.id in moving]
    queued = [task for task in plan.tasks if task.id in ids] if ids else []
    named = Counter(p for t in plan.tasks if t.status == "open" for p in t.paths) if ids else {}
    soon = {path for task in queued for path in task.touched if named.get(path, 0) < CROWD}
    soon |= {path for task in resolvers for path in task.contested}
    taken = soon.union(*map(files, resolvers), *(task.touched for task in queued))
    return lambda task: (
        bool(taken) and not files(task).isdisjoint(taken if task.contested else soon)
    )


def remember_merges(plan: Plan, merged: Sequence[str], conflicting: Sequence[str]) -> None:
    """Notes the files that Colony has merged alone, and forgets those in which it could not."""
    latest = dict.fromkeys([*merged, *plan.cadence.merged_alone])
    plan.cadence.merged_alone = [path for path in latest if path not in conflicting][:REMEMBERED]
