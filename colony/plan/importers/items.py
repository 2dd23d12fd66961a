"""What every format is read into."""

import hashlib
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, StringConstraints, ValidationError, model_validator

from colony.errors import ColonyError
from colony.plan.document import first_fault
from colony.plan.models import Subtask

State = Literal["open", "done", "dropped", "blocked", "shelved"]
Word = Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True)]


@dataclass
class Item:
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
class Listing:
    items: list[Item]
    elsewhere: dict[str, str] = field(default_factory=dict)
    """The key of each name that an earlier import may have brought in."""
    partial: bool = False
    """The tool leaves finished items out, so a dependency that is missing is no fault."""
    notes: list[str] = field(default_factory=list)


class Entry(BaseModel):
    """One object of a JSON format. Null stands for a missing key, and a number may be an id."""

    model_config = ConfigDict(coerce_numbers_to_str=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, data: Any) -> Any:
        if isinstance(data, dict):
            return {key: value for key, value in data.items() if value is not None}
        return data


E = TypeVar("E", bound=Entry)


def entries(model: type[E], values: list[Any], what: str, fix: str) -> list[E]:
    found = []
    for number, value in enumerate(values, 1):
        try:
            found.append(model.model_validate(value))
        except ValidationError as error:
            cause = f"Entry {number} is not {what}: {first_fault(error)}."
            raise ColonyError(cause, fix) from error
    return found


def key(*parts: str) -> str:
    """Blind to case and spacing."""
    text = "\0".join(" ".join(part.casefold().split()) for part in parts)
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def paragraphs(*texts: str, **labelled: str) -> str:
    more = [f"{label.capitalize()}: {text}" for label, text in labelled.items() if text.strip()]
    return "\n\n".join(filter(None, (text.strip() for text in (*texts, *more))))
