"""The items that every format is read into."""

import hashlib
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, StringConstraints, ValidationError, model_validator

from colony.errors import ColonyError
from colony.plan.models import Subtask
from colony.plan.parsing import first_fault
from colony.text import join_first, one_line

State = Literal["open", "done", "dropped", "blocked", "shelved"]
Word = Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True)]

_MAX_NAMED = 12


@dataclass
class ImportedItem:
    """One task as another tool's file has it."""

    name: str
    """What the file's other items, and messages, call it."""
    keys: list[str]
    """The hashes by which a later import recognises the item, the most reliable first."""
    title: str
    description: str = ""
    subtasks: list[Subtask] = field(default_factory=list)
    state: State = "open"
    reason: str = ""
    """Why it is blocked or shelved."""
    after: list[str] = field(default_factory=list)
    """The names of the items that the file says it depends on."""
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
    """By name, the key of each dependency that an earlier import may have brought in."""
    partial: bool = False
    """The tool leaves finished items out, so a dependency that is missing is no fault."""
    notes: list[str] = field(default_factory=list)
    format: str = ""
    as_checklist: "ImportedList | None" = None
    """The same Markdown with a task for each outermost box, as a plan may have it already."""


class JsonEntry(BaseModel):
    """One object of a JSON format. Null stands for a missing key, and a number may be an id."""

    model_config = ConfigDict(coerce_numbers_to_str=True, extra="allow", defer_build=True)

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


def note(what: str, names: Iterable[str]) -> list[str]:
    """Returns a line for the person that lists the names, or no line if there are none."""
    listed = [one_line(name, 100) for name in dict.fromkeys(names)]
    return [f"{what}: {join_first(listed, _MAX_NAMED)}."] if listed else []


def unread_fields(found: Iterable[JsonEntry], *others: str) -> list[str]:
    """Returns a note of the fields that have a value, and that the format's model does not read."""
    names = (name for entry in found for name, value in (entry.model_extra or {}).items() if value)
    return note("Fields left out", [*others, *names])


def unknown_states(states: Iterable[str], known: Collection[str]) -> list[str]:
    """Returns a note of the states that are not among the `known` ones."""
    return note("Unknown states, taken as open", (it for it in states if it and it not in known))


def key(*parts: str) -> str:
    """Returns a hash of the parts that identifies an item in a later import.

    Case and spacing make no difference to it.
    """
    text = "\0".join(" ".join(part.casefold().split()) for part in parts)
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def paragraphs(*texts: str, **labelled: str) -> str:
    """Joins the texts that are not blank into paragraphs. `notes="x"` gives "Notes: x"."""
    more = [f"{label.capitalize()}: {text}" for label, text in labelled.items() if text.strip()]
    return "\n\n".join(filter(None, (text.strip() for text in (*texts, *more))))
