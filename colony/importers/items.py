"""The items that every format is read into, and the graph of their dependencies."""

import hashlib
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, StringConstraints, ValidationError, model_validator

from colony.errors import ColonyError
from colony.plan.dependencies import chains, on_cycles
from colony.plan.models import Subtask, Task
from colony.plan.parsing import first_fault

State = Literal["open", "done", "dropped", "blocked", "shelved"]
Word = Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True)]

_MAX_WIDTH = 50
_MAX_ANCESTORS = 10


@dataclass
class ImportedItem:
    """One task as another tool's file has it."""

    name: str
    """What the file's other items, and messages, call it."""
    keys: list[str]
    """The ways to know it in a later import, the surest first."""
    title: str
    description: str = ""
    subtasks: list[Subtask] = field(default_factory=list)
    state: State = "open"
    reason: str = ""
    """Why it is blocked or shelved."""
    after: list[str] = field(default_factory=list)
    implied: list[str] = field(default_factory=list)
    """Dependencies that follow from the file's structure. They give way to stated ones."""
    parent: str | None = None

    @property
    def finished(self) -> bool:
        return self.state in ("done", "dropped")


@dataclass
class ImportedList:
    """The items of one file, and notes for the person on what was not understood."""

    items: list[ImportedItem]
    elsewhere: dict[str, str] = field(default_factory=dict)
    """The key of each name that an earlier import may have brought in."""
    partial: bool = False
    """The tool leaves finished items out, so a dependency that is missing is no fault."""
    notes: list[str] = field(default_factory=list)


class JsonEntry(BaseModel):
    """One object of a JSON format. Null stands for a missing key, and a number may be an id."""

    model_config = ConfigDict(coerce_numbers_to_str=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, data: Any) -> Any:
        if isinstance(data, dict):
            return {key: value for key, value in data.items() if value is not None}
        return data


E = TypeVar("E", bound=JsonEntry)


def entries(model: type[E], values: list[Any], what: str, fix: str) -> list[E]:
    """Validates each value as a `model`, or raises an error that names the first bad entry."""
    found = []
    for number, value in enumerate(values, 1):
        try:
            found.append(model.model_validate(value))
        except ValidationError as error:
            cause = f"Entry {number} is not {what}: {first_fault(error)}."
            raise ColonyError(cause, fix) from error
    return found


def key(*parts: str) -> str:
    """Returns a hash of the parts that identifies an item in a later import.

    Case and spacing make no difference to it.
    """
    text = "\0".join(" ".join(part.casefold().split()) for part in parts)
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def paragraphs(*texts: str, **labelled: str) -> str:
    """Joins the texts that are not blank into paragraphs, a keyword's after its label."""
    more = [f"{label.capitalize()}: {text}" for label, text in labelled.items() if text.strip()]
    return "\n\n".join(filter(None, (text.strip() for text in (*texts, *more))))


def dependencies(items: dict[str, ImportedItem]) -> dict[str, list[str]]:
    """Returns the names that each item waits for, or raises if the file states a cycle.

    An implied dependency is left out where it would form a cycle. A stated one may name what is not
    among the items.
    """
    _add_parent_dependencies(items)
    given_up = {name for name, item in items.items() if item.state == "dropped"}
    # What a finished item waited for is only history, and no reason to refuse the file.
    stated = {name: [] if item.finished else item.after for name, item in items.items()}
    wanted = {name: [*item.after, *item.implied] for name, item in items.items()}
    cyclic = on_cycles(wanted)
    graph = {}
    for name, others in wanted.items():
        kept = (other for other in others if not (name in cyclic and other in cyclic))
        graph[name] = [it for it in dict.fromkeys([*stated[name], *kept]) if it not in given_up]
    if cyclic:
        chains([Task(id=name, title="", depends_on=others) for name, others in graph.items()])
    return graph


def wait_for(items: list[ImportedItem], names: list[str]) -> None:
    """Makes each of the items wait for the named ones, as an implied dependency.

    With many names, the first item waits for all and the rest for it, to keep the graph linear.
    """
    for item in items:
        item.implied += names if len(names) <= _MAX_WIDTH or item is items[0] else [items[0].name]


def _add_parent_dependencies(items: dict[str, ImportedItem]) -> None:
    """Makes a parent wait for its children, and them for whatever blocks the parent."""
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
