"""The graph of tasks. Everything here takes linear time and no recursion."""

from collections import Counter
from collections.abc import Mapping, Sequence

from colony.errors import ColonyError
from colony.plan.models import Plan, Task
from colony.text import join_first, one_line


class Cycle(ColonyError):
    """Tasks that wait for each other in a circle."""

    def __init__(self, edges: list[tuple[str, str]]) -> None:
        self.edges = edges
        """Each task of the cycle, and the one that it waits for."""
        steps = [f"{one_line(id, 40)} after {one_line(needed, 40)}" for id, needed in edges]
        super().__init__(
            f"A dependency cycle, in which no task could start: {join_first(steps, 12)}.",
            "Leave one of these dependencies out.",
        )


def chains(tasks: Sequence[Task]) -> dict[str, int]:
    """Returns the longest chain of dependents of each task that has any. Raises on a cycle."""
    needs = {task.id: task.depends_on for task in tasks if task.depends_on}
    lengths, stuck = _peel(needs)
    if stuck:
        raise Cycle(_cycle({id: ids for id, ids in needs.items() if id in stuck}))
    return lengths


def on_cycles(needs: Mapping[str, Sequence[str]]) -> set[str]:
    """Returns the names in a graph that are on a cycle, or between two."""
    needed_by_cycles = _peel(needs)[1]
    backwards: dict[str, list[str]] = {name: [] for name in needed_by_cycles}
    for name in needed_by_cycles:
        for other in needed_by_cycles.intersection(needs[name]):
            backwards[other].append(name)
    return _peel(backwards)[1]


def _peel(needs: Mapping[str, Sequence[str]]) -> tuple[dict[str, int], set[str]]:
    """Removes, again and again, the names that nothing waits on.

    Returns the longest chain that waits on each name, and the names that a cycle keeps in.
    """
    waiting = Counter(needed for ids in needs.values() for needed in ids)
    lengths: dict[str, int] = {}
    settled = [id for id in needs if id not in waiting]
    for id in settled:  # which grows as the loop goes
        length = lengths.get(id, 0) + 1
        for needed in needs[id]:
            if lengths.get(needed, 0) < length:
                lengths[needed] = length
            waiting[needed] -= 1
            if not waiting[needed] and needed in needs:
                settled.append(needed)
    return lengths, needs.keys() - set(settled)


def _cycle(needs: dict[str, list[str]]) -> list[tuple[str, str]]:
    """Finds a cycle among tasks that each have a dependent among them."""
    dependent = {needed: id for id, ids in needs.items() for needed in ids}
    path: dict[str, int] = {}
    id = next(iter(needs))
    while id not in path:
        path[id] = len(path)
        id = dependent[id]
    return [(dependent[id], id) for id in list(path)[path[id] :]]


def check_graph(plan: Plan) -> None:
    """Raises unless ids are unique, dependencies exist, and none is circular."""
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
