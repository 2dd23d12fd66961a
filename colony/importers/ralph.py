"""Reads the prd.json of a Ralph loop."""

from math import inf
from typing import Any

from pydantic import AliasChoices, Field

from colony.importers.items import (
    ImportedItem,
    ImportedList,
    JsonEntry,
    Word,
    entries,
    key,
    paragraphs,
)
from colony.plan.models import Subtask

LISTS = ("userStories", "stories", "user_stories", "features", "tasks")
_PRIORITIES = {"critical": 0, "high": 1, "medium": 2, "low": 3}


class Story(JsonEntry):
    id: str = ""
    title: str = ""
    description: str = ""
    criteria: list[str] = Field(
        [], validation_alias=AliasChoices("acceptanceCriteria", "acceptance_criteria", "steps")
    )
    after: list[str] = Field(
        [], validation_alias=AliasChoices("dependsOn", "depends_on", "dependencies", "blockedBy")
    )
    priority: float | str = inf
    passes: bool = False
    status: Word = ""
    notes: str | list[str] = ""


def stories(value: Any) -> list[Any] | None:
    """Returns the list of stories in a JSON object, or None if it has no such list."""
    lists = (value.get(name) for name in LISTS) if isinstance(value, dict) else ()
    return next((found for found in lists if isinstance(found, list)), None)


def read(values: list[Any]) -> ImportedList:
    """Returns an item for each story, highest priority first."""
    listed = [story for value in values for story in stories(value) or _bare(value)]
    found = entries(Story, listed, "a Ralph story", "Correct that story.")
    numbered = sorted(enumerate(found, 1), key=lambda pair: _priority_number(pair[1].priority))
    return ImportedList([_item(story, number) for number, story in numbered])


def _bare(value: Any) -> list[Any]:
    """Returns the value as the only story, unless it is an object with a list of stories."""
    return [value] if stories(value) is None else []


def _priority_number(priority: float | str) -> float:
    if not isinstance(priority, str):
        return priority
    word = priority.lower().removeprefix("p")
    return float(word) if word.isdecimal() else _PRIORITIES.get(word, inf)


def _item(story: Story, number: int) -> ImportedItem:
    title = story.title or story.description
    body = "\n".join([story.description, *story.criteria])
    # Every prd.json starts again at US-001, so it takes two of id, title and body to know a story.
    keys = [key("ralph", story.id, title, body), key("ralph", story.id, title)]
    if story.description:
        keys += [key("ralph", story.id, "", body), key("ralph", "", title, body)]
    done = story.passes or story.status in ("done", "complete", "completed", "passed")
    notes = story.notes if isinstance(story.notes, str) else "\n".join(story.notes)
    return ImportedItem(
        name=story.id or f"story {number}",
        keys=keys,
        title=title,
        description=paragraphs(story.description if story.title else "", notes=notes),
        subtasks=[Subtask(description=text, done=done) for text in story.criteria if text.strip()],
        state="done" if done else "open",
        after=story.after,
    )
