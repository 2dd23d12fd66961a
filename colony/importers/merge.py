"""Adds imported items to the plan, leaving out those that an earlier import added."""

from collections import Counter, defaultdict, deque
from itertools import product

from pydantic import SkipValidation

from colony.errors import ColonyError
from colony.importers.graph import dependencies
from colony.importers.items import ImportedItem, ImportedList, note, paragraphs
from colony.plan import lifecycle, tasks
from colony.plan.limits import DESCRIPTION_BYTES, TEXT_BYTES, TITLE_BYTES, check_count, checked
from colony.plan.models import Actor, Done, Origin, Plan, Subtask, Task
from colony.plan.operation import Operation
from colony.plan.permissions import require_person
from colony.text import clip, join_first, one_line, plural, strip_controls


class Import(Operation):
    """Adds a task for each new item, and finishes the tasks whose items have since finished."""

    listing: SkipValidation[ImportedList]

    def apply(self, plan: Plan, actor: Actor) -> str:
        require_person(actor, "import tasks")
        listing = _as_imported_before(plan, self.listing)
        items = _by_name(listing.items)
        graph = dependencies(items)
        known = _recognise(plan, items)
        new = [item for name, item in items.items() if name not in known]
        first = max((tasks.number(task.id) for task in plan.tasks), default=0) + 1
        added = {item.name: _task(item, n, actor) for n, item in enumerate(new, first)}
        missing = _link(
            plan, graph, added, {**_earlier_dependencies(plan, listing), **known, **added}
        )
        if missing and not listing.partial:
            raise ColonyError(
                f"A dependency is neither in the file nor in the plan: {join_first(missing)}.",
                "Add the missing item, or remove the dependency.",
            )
        plan.tasks += added.values()
        closed = [
            task.id for name, task in known.items() if _follow_item_state(task, items[name], actor)
        ]
        retitled = [
            f"{one_line(name, 40)} as {task.id}"
            for name, task in known.items()
            if task.title != _title(items[name])
        ]
        grown = [
            it.id for name, it in known.items() if len(items[name].subtasks) > len(it.subtasks)
        ]
        remarks = {
            "Finished since the last import": closed,
            "In the plan under another title, which stays": retitled,
            "In the plan with fewer subtasks, and not changed": grown,
            "Left out, because what they wait for is not listed and may be closed": missing,
            "Dependencies left out, as on dropped work or closing a cycle": _unlinked(new, graph),
            "Done, though a subtask is not": [added[it.name].id for it in new if _done_early(it)],
            "Cut to the plan's limits": [cut for it in new for cut in _cuts(it, added[it.name])],
        }
        lines = [line for what, which in remarks.items() for line in note(what, which)]
        read_as = [f"Read as {listing.format}."] if new else []
        return "\n".join([_summary(new, added, len(known)), *read_as, *lines, *listing.notes])


def _as_imported_before(plan: Plan, listing: ImportedList) -> ImportedList:
    """Returns the plain-checklist form of the listing if the plan's tasks came from that form.

    Otherwise it returns the listing. Reading a file in another way than last time would add the
    same work again. Most items must match, since many lists have "Run the tests".
    """
    plain = listing.as_checklist
    imported = sum(task.origin is not None for task in plan.tasks)
    if not plain or not imported:
        return listing
    known, known_plain = (len(_recognise(plan, _by_name(it.items))) for it in (listing, plain))
    most = known_plain * 2 > min(len(plain.items), imported)
    return plain if known_plain > known and most else listing


def _earlier_dependencies(plan: Plan, listing: ImportedList) -> dict[str, Task]:
    """Returns the tasks from earlier imports that the listing's items depend on, by name."""
    tasks = {key: task for task in plan.tasks if task.origin for key in task.origin.keys}
    return {name: tasks[key] for name, key in listing.elsewhere.items() if key in tasks}


def _by_name(listed: list[ImportedItem]) -> dict[str, ImportedItem]:
    items: dict[str, ImportedItem] = {}
    for item in listed:
        if items.setdefault(item.name, item) != item:
            cause = f"Two different items have the id {one_line(item.name, 60)}."
            raise ColonyError(cause, "Keep one, or give each its own id.")
    return items


def _recognise(plan: Plan, items: dict[str, ImportedItem]) -> dict[str, Task]:
    """Returns the existing task of each item that was imported before, by the item's name.

    The more reliable keys are tried first, and no task is matched twice.
    """
    index: dict[tuple[str, str | None], deque[Task]] = defaultdict(deque)
    for task in plan.tasks:
        if task.origin:
            for place in product(task.origin.keys, (task.origin.state, None)):
                index[place].append(task)
    known: dict[str, Task] = {}
    taken: set[str] = set()
    ranks = range(max((len(item.keys) for item in items.values()), default=0))
    # Of two items with the same words, only the state tells which is which.
    for rank, same_state, item in product(ranks, (True, False), items.values()):
        if rank < len(item.keys):
            tasks = index.get((item.keys[rank], item.state if same_state else None))
            while tasks and item.name not in known:
                if (task := tasks.popleft()).id not in taken:
                    known[item.name] = task
                    taken.add(task.id)
    return known


def _title(item: ImportedItem) -> str:
    return one_line(item.title, TITLE_BYTES)


def _task(item: ImportedItem, number: int, actor: Actor) -> Task:
    name, title = one_line(item.name, 60), _title(item)
    whole = item.title if title != " ".join(strip_controls(item.title).split()) else ""
    description = clip(strip_controls(paragraphs(whole, item.description)), DESCRIPTION_BYTES)
    check_count(len(item.subtasks), f"subtasks of {name}")
    task = Task(
        id=f"T-{number:03}",
        title=checked(title, f"title of {name}"),
        description=checked(
            description, f"description of {name}", DESCRIPTION_BYTES, required=False
        ),
        subtasks=[
            Subtask(
                description=checked(
                    clip(strip_controls(one.description), TEXT_BYTES), f"subtask of {name}"
                ),
                done=one.done,
            )
            for one in item.subtasks
        ],
        created_by=tasks.stamp(actor),
    )
    _set_state(task, item, actor)
    task.origin = Origin(keys=item.keys, state=item.state)
    return task


def _cuts(item: ImportedItem, task: Task) -> list[str]:
    """Names the parts of the task that were too long to keep whole."""
    parts = [("the title", item.title, task.title)]
    parts += [("the description", item.description, task.description)]
    parts += [
        ("a subtask", whole.description, kept.description)
        for whole, kept in zip(item.subtasks, task.subtasks, strict=True)
    ]
    return [
        f"{what} of {task.id}"
        for what, whole, kept in parts
        if kept.endswith("…") and not whole.rstrip().endswith(kept[-20:])
    ]


def _done_early(item: ImportedItem) -> bool:
    return item.state == "done" and not all(one.done for one in item.subtasks)


def _unlinked(new: list[ImportedItem], graph: dict[str, list[str]]) -> list[str]:
    """Names the dependencies of unfinished items that the graph does not have."""
    return [
        f"{item.name} after {other}"
        for item in new
        if not item.finished
        for other in sorted({*item.after, *item.implied}.difference(graph[item.name]))
    ]


def _set_state(task: Task, item: ImportedItem, actor: Actor) -> None:
    if item.state == "done":
        lifecycle.finish(task, Done(by="import"))
    elif item.state == "dropped":
        lifecycle.drop(task)
    elif item.state == "blocked":
        lifecycle.block(task, "question", one_line(item.reason, 1000))
    elif item.state == "shelved":
        tasks.vote(task, actor, -1, one_line(item.reason))


def _follow_item_state(task: Task, item: ImportedItem, actor: Actor) -> bool:
    """Records an item's state on its task, and returns whether that finished the task.

    The task is finished if its item was finished since the last import, unless work has begun.
    """
    assert task.origin
    changed = task.origin.state != item.state
    task.origin = task.origin.model_copy(update={"state": item.state})
    begun = task.attempts or task.turns or task.work or task.touched or task.feedback
    if changed and item.finished and task.status in ("open", "blocked") and not begun:
        _set_state(task, item, actor)
        return True
    return False


def _link(
    plan: Plan, graph: dict[str, list[str]], added: dict[str, Task], tasks: dict[str, Task]
) -> list[str]:
    """Gives the new tasks their dependencies, and returns those that could not be found.

    A dependency on a task that was split becomes one on each of its parts.
    """
    parts = defaultdict(list)
    for task in plan.tasks:
        parts[task.split_from].append(task)
    missing = []
    for name, task in added.items():
        needed = {tasks[other].id: tasks[other] for other in graph[name] if other in tasks}
        waiting = list(needed.values())
        for whole in waiting:
            waiting += [part for part in parts[whole.id] if part.id not in needed]
            needed |= {part.id: part for part in parts[whole.id]}
        task.depends_on = [id for id in needed if not parts[id]]
        if task.status not in ("done", "dropped"):
            unknown = (other for other in graph[name] if other not in tasks)
            missing += [f"{one_line(name, 40)} after {one_line(other, 60)}" for other in unknown]
    return missing


def _summary(new: list[ImportedItem], added: dict[str, Task], known: int) -> str:
    already = f"{plural(known, 'item')} {'was' if known == 1 else 'were'} in the plan already."
    if not new:
        return f"Nothing new: {already}"
    first, last = added[new[0].name].id, added[new[-1].name].id
    span = first if first == last else f"{first} to {last}"
    states = ", ".join(f"{n:,} {state}" for state, n in Counter(it.state for it in new).items())
    imported = f"Imported {plural(len(new), 'task')} ({span}): {states}."
    return f"{imported} {already}" if known else imported
