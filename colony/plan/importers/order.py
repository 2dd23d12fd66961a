"""Which item waits for which."""

from collections import defaultdict
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter

from colony.plan.dependencies import chains
from colony.plan.importers.items import Item
from colony.plan.models import Task

_WIDE = 50
_ANCESTORS = 10


def wait_for(items: list[Item], names: list[str]) -> None:
    """Past a width, the first item waits for all and the rest for it, to keep the graph linear."""
    for item in items:
        item.implied += names if len(names) <= _WIDE or item is items[0] else [items[0].name]


def dependencies(items: dict[str, Item]) -> dict[str, list[str]]:
    """By name, with no cycle. A stated dependency may name what is not among the items."""
    _add_families(items)
    given_up = {name for name, item in items.items() if item.state == "dropped"}
    # What a finished item waited for is only history, and no reason to refuse the file.
    stated = {name: [] if item.finished else item.after for name, item in items.items()}
    wanted = {name: [*item.after, *item.implied] for name, item in items.items()}
    tangled = _tangled(wanted)
    graph = {}
    for name, others in wanted.items():
        kept = (other for other in others if not (name in tangled and other in tangled))
        graph[name] = [it for it in dict.fromkeys([*stated[name], *kept]) if it not in given_up]
    if tangled:
        chains([Task(id=name, title="", depends_on=others) for name, others in graph.items()])
    return graph


def _add_families(items: dict[str, Item]) -> None:
    """A parent waits for its children, and they for whatever holds up the parent."""
    families = defaultdict(list)
    for item in items.values():
        if item.parent in items:
            families[item.parent].append(item)
    for name, children in families.items():
        parent: Item | None = items[name]
        items[name].implied += [child.name for child in children]
        for _ in range(_ANCESTORS):
            if parent is None or parent.finished:
                break
            blockers = [it for it in parent.after if it in items and not items[it].finished]
            outside = [it for it in blockers if items[it].parent != parent.name]
            wait_for([child for child in children if not child.finished], outside)
            parent = items.get(parent.parent or "")


def _tangled(graph: dict[str, list[str]]) -> set[str]:
    """The names on a cycle, or between two."""
    behind = _unsortable(graph)
    backwards = defaultdict(list)
    for name in behind:
        for other in graph[name]:
            backwards[other].append(name)
    return behind & _unsortable(backwards)


def _unsortable(graph: dict[str, list[str]]) -> set[str]:
    sorter, left = TopologicalSorter(graph), set(graph)
    with suppress(CycleError):
        sorter.prepare()
    while ready := sorter.get_ready():
        sorter.done(*ready)
        left.difference_update(ready)
    return left
