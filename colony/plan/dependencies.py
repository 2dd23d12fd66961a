"""The graph of tasks. Everything here takes linear time and no recursion."""

from collections import Counter, defaultdict, deque
from collections.abc import Sequence

from colony.errors import ColonyError
from colony.plan.models import FINISHED, Blocked, Plan, Task
from colony.plan.votes import tally
from colony.text import join_first, one_line


class Cycle(ColonyError):
    def __init__(self, edges: list[tuple[str, str]]) -> None:
        self.edges = edges
        """Each task of the cycle, and the one that it waits for."""
        steps = [f"{one_line(id, 40)} after {one_line(needed, 40)}" for id, needed in edges]
        super().__init__(
            f"A dependency cycle, in which no task could start: {join_first(steps, 12)}.",
            "Leave one of these dependencies out.",
        )


def chains(tasks: Sequence[Task]) -> dict[str, int]:
    """For each task that others wait on, the length of the longest chain of them."""
    needs = {task.id: task.depends_on for task in tasks if task.depends_on}
    waiting = Counter(needed for ids in needs.values() for needed in ids)
    lengths: dict[str, int] = {}
    settled = [id for id in needs if id not in waiting]
    for id in settled:
        length = lengths.get(id, 0) + 1
        for needed in needs[id]:
            if lengths.get(needed, 0) < length:
                lengths[needed] = length
            waiting[needed] -= 1
            if not waiting[needed] and needed in needs:
                settled.append(needed)
    if len(settled) < len(needs):
        raise Cycle(_cycle({id: ids for id, ids in needs.items() if waiting[id]}))
    return lengths


def _cycle(needs: dict[str, list[str]]) -> list[tuple[str, str]]:
    """Each of these tasks has a dependent among them, so following dependents must loop."""
    dependent = {needed: id for id, ids in needs.items() for needed in ids}
    path: dict[str, int] = {}
    id = next(iter(needs))
    while id not in path:
        path[id] = len(path)
        id = dependent[id]
    return [(dependent[id], id) for id in list(path)[path[id] :]]


def check_graph(plan: Plan) -> None:
    """Ids are unique, dependencies exist, and none is circular."""
    ids = Counter(task.id for task in plan.tasks)
    if len(ids) < len(plan.tasks):
        repeated = one_line(ids.most_common(1)[0][0])
        raise ColonyError(f"More than one task has the id {repeated}.", "Give each its own id.")
    for task in plan.tasks:
        for needed in task.depends_on:
            if needed not in ids:
                raise ColonyError(
                    f"{one_line(task.id)} depends on {one_line(needed)}, which is not in the plan.",
                    "Correct its dependsOn.",
                )
    chains(plan.tasks)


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
                task.status = "blocked"
                task.blocked = Blocked(cause="dependency", reason=f"Needs {id}, which is {cause}.")
                causes.append((task.id, "blocked"))


def _stuck(task: Task) -> str:
    if task.status == "done":
        return ""
    if task.status in ("dropped", "blocked"):
        return task.status
    return "shelved" if tally(task).shelved else ""


def lift_pauses(plan: Plan) -> None:
    """An area that waits for a repair is free once that has ended, however it did."""
    if plan.pauses:
        unfinished = {task.id for task in plan.tasks if task.status not in FINISHED}
        plan.pauses = [p for p in plan.pauses if p.until_task is None or p.until_task in unfinished]
