"""The dependencies of imported items: those that a file states, and those that its order gives."""

import heapq
from collections import defaultdict
from collections.abc import Iterable

from colony.importers.items import ImportedItem
from colony.plan.dependencies import chains, on_cycles
from colony.plan.models import Task

_MAX_WIDTH = 50
_MAX_ANCESTORS = 10


def dependencies(items: dict[str, ImportedItem]) -> dict[str, list[str]]:
    """Returns the names that each item waits for, or raises if the file states a cycle.

    An implied dependency is left out where it would close a cycle. A stated one may name what is
    not among the items.
    """
    _add_parent_dependencies(items)
    given_up = {name for name, item in items.items() if item.state == "dropped"}
    graph = {
        name: [it for it in dict.fromkeys([*item.after, *item.implied]) if it not in given_up]
        for name, item in items.items()
    }
    if cyclic := on_cycles(graph):
        _break_cycles([item for name, item in items.items() if name in cyclic], graph)
    return graph


def wait_for(items: list[ImportedItem], names: list[str]) -> None:
    """Makes each of the items wait for the named ones, as an implied dependency.

    With many names, the first item waits for all and the rest for it, to keep the graph linear.
    """
    for item in items:
        item.implied += names if len(names) <= _MAX_WIDTH or item is items[0] else [items[0].name]


def in_order(steps: Iterable[list[ImportedItem]]) -> None:
    """Makes the open items of each step wait for those of the nearest earlier step that has any."""
    before: list[str] = []
    for step in steps:
        if members := [item for item in step if item.state == "open"]:
            wait_for(members, before)
            before = [item.name for item in members]


def _break_cycles(items: list[ImportedItem], graph: dict[str, list[str]]) -> None:
    """Takes implied dependencies out of the graph until these items can be put in an order.

    Whenever no item is free to come next, the first that has no stated dependency left gives up its
    implied ones. So one contradiction does not undo the order of the rest of the file.
    """
    places = {item.name: place for place, item in enumerate(items)}
    waits = {name: places.keys() & graph[name] for name in places}
    # What a finished item waited for is only history, and no reason to refuse the file.
    stated = {it.name: waits[it.name].intersection(() if it.finished else it.after) for it in items}
    chains([Task(id=name, title="", depends_on=sorted(others)) for name, others in stated.items()])
    dependents = defaultdict(list)
    for name, others in waits.items():
        for other in others:
            dependents[other].append(name)

    def rank(name: str) -> tuple[bool, bool, int]:
        return bool(waits[name]), not items[places[name]].finished, places[name]

    candidates = sorted(rank(name) for name in places if not stated[name])
    while candidates:
        name = items[heapq.heappop(candidates)[-1]].name
        if (unmet := waits.pop(name, None)) is None:
            continue
        graph[name] = [other for other in graph[name] if other not in unmet]
        for other in waits.keys() & dependents[name]:
            waits[other].discard(name)
            stated[other].discard(name)
            if not stated[other]:
                heapq.heappush(candidates, rank(other))


def _add_parent_dependencies(items: dict[str, ImportedItem]) -> None:
    """Makes a parent wait for its children, and the children for whatever blocks the parent."""
    children_of = defaultdict(list)
    for item in items.values():
        if item.parent in items:
            children_of[item.parent].append(item)
    for name, children in children_of.items():
        parent: ImportedItem | None = items[name]
        items[name].implied += [child.name for child in children]
        for _ in range(_MAX_ANCESTORS):
            if parent is None or parent.finished:
                break
            blockers = [it for it in parent.after if it in items and not items[it].finished]
            outside = [it for it in blockers if items[it].parent != parent.name]
            wait_for([child for child in children if not child.finished], outside)
            parent = items.get(parent.parent or "")
