"""Reads Task Master's tasks.json, which holds one list of tasks, or one for each tag."""

from typing import Any

from pydantic import AliasChoices, Field

from colony.errors import ColonyError
from colony.importers import ralph
from colony.importers.items import (
    ImportedItem,
    ImportedList,
    entries,
    note,
    paragraphs,
    unknown_states,
    unread_fields,
)
from colony.plan.models import Subtask
from colony.text import plural

_DEFAULT_TAG = "master"
_OWN_FIELDS = {"details", "testStrategy", "subtasks"}


class TaskMasterEntry(ralph.Story):
    """A task or a subtask. It has a Ralph story's keys, since version 0.1.0 imported it as one."""

    title: str
    details: str = ""
    test_strategy: str = Field("", alias="testStrategy")
    priority: float | str = "medium"
    parent: Any = Field(None, validation_alias=AliasChoices("parentId", "parentTaskId"))
    """Unused, as nesting says the same. Declared so that it is not reported as left out."""
    acceptance: str | list[str] = Field("", alias="acceptanceCriteria")
    criteria: list[str] = Field([], alias="steps")

    def body(self, start: str) -> str:
        """Returns `start`, followed by the entry's details, acceptance criteria and tests."""
        acceptance = [self.acceptance] if isinstance(self.acceptance, str) else self.acceptance
        return paragraphs(
            start, details=self.details, acceptance="\n".join(acceptance), tests=self.test_strategy
        )


class TaskEntry(TaskMasterEntry):
    id: str
    subtasks: list[TaskMasterEntry] = []


def recognises(values: list[Any]) -> bool:
    """Returns whether tasks under `tasks`, in a tag or not, have fields of Task Master's."""
    tags = _tags(values)
    tasks = [task for listed in tags.values() for task in listed if isinstance(task, dict)]
    fields = {name for task in tasks for name in task}
    tagged = bool(tags) and "tasks" not in values[0]
    marked = bool(fields & _OWN_FIELDS) or (tagged and _DEFAULT_TAG in tags)
    return marked and "passes" not in fields


def read(values: list[Any], tag: str = "") -> ImportedList:
    """Returns an item for each task of the tag, highest priority first."""
    tags = _tags(values) or {_DEFAULT_TAG: values}
    tag = _choose(tags, tag)
    tasks = entries(TaskEntry, tags[tag], "a Task Master task", "Correct that task.")
    ids = {task.id for task in tasks}
    items = [_item(task, tag, ids) for task in sorted(tasks, key=lambda task: task.rank)]
    every = [entry for task in tasks for entry in (task, *task.subtasks)]
    set_aside = (f"{task.id}.{it.id}" for task in tasks for it in task.subtasks if _set_aside(it))
    notes = [
        *note("Tags left out", (name for name in tags if name != tag and tags[name])),
        *note("Cancelled or deferred subtasks left out", set_aside),
        *unknown_states((entry.status for entry in every), ralph.STATES),
        *unread_fields(every),
    ]
    return ImportedList(items, notes=notes)


def _tags(values: list[Any]) -> dict[str, list[Any]]:
    """Returns each tag's tasks. A file from before tags has the default tag alone."""
    if len(values) != 1 or not isinstance(values[0], dict):
        return {}
    tags = {name: it.get("tasks") for name, it in values[0].items() if isinstance(it, dict)}
    found = [(_DEFAULT_TAG, values[0].get("tasks")), *tags.items()]
    return {name: tasks for name, tasks in found if isinstance(tasks, list)}


def _choose(tags: dict[str, list[Any]], wanted: str) -> str:
    """Returns the tag to import: the `wanted` one, or the only one with tasks. Else raises."""
    used = [name for name in tags if tags[name]]
    if wanted in tags or (not wanted and len(used) < 2):
        return wanted or (used or list(tags))[0]
    cause = f"It has no tag {wanted}." if wanted else "It has tasks under more than one tag."
    choices = note("Its tags", (f"{name} ({plural(len(tags[name]), 'task')})" for name in used))
    raise ColonyError(" ".join([cause, *choices]), "Choose one with --tag NAME.")


def _set_aside(subtask: TaskMasterEntry) -> bool:
    return subtask.state in ("dropped", "shelved")


def _item(task: TaskEntry, tag: str, ids: set[str]) -> ImportedItem:
    item = ralph.story_item(task, 0, "" if tag == _DEFAULT_TAG else f"{tag}:")
    unwanted = [f"Leave out, as {it.status}: {it.title}" for it in task.subtasks if _set_aside(it)]
    item.description = paragraphs(task.body(item.description), "\n".join(unwanted))
    item.subtasks += [
        Subtask(
            description=it.body(f"{it.title}\n{ralph.story_item(it, 0).description}"),
            done=it.state == "done",
        )
        for it in task.subtasks
        if not _set_aside(it)
    ]
    # A subtask, such as 3.2, stands for its task.
    item.after = [it if it in ids else it.partition(".")[0] for it in task.after]
    if any(it.startswith(f"{task.id}.") for it in task.after):
        item.after = [it for it in item.after if it != task.id]
    siblings = {it.id for it in task.subtasks}
    needs = (name for it in task.subtasks if it.state == "open" for name in it.after)
    others = (name.partition(".")[0] for name in needs if name not in siblings)
    # Two tasks' subtasks may wait for each other without a cycle among the subtasks.
    item.implied = [name for name in others if name in ids and name != task.id]
    return item
