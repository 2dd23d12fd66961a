"""Reads the prd.json of a Ralph loop."""

from math import inf
from typing import Any

from pydantic import AliasChoices, Field

from colony.importers.items import (
    ImportedItem,
    ImportedList,
    JsonEntry,
    State,
    Word,
    entries,
    key,
    paragraphs,
    unknown_states,
    unread_fields,
)
from colony.plan.models import Subtask

LISTS = ("userStories", "stories", "user_stories", "features", "tasks")
STATES: dict[str, State] = {
    **dict.fromkeys(("open", "pending", "todo", "in-progress", "in_progress"), "open"),
    **dict.fromkeys(("done", "complete", "completed", "passed"), "done"),
    **dict.fromkeys(("cancelled", "canceled"), "dropped"),
    **dict.fromkeys(("blocked", "review"), "blocked"),
    "deferred": "shelved",
}
_OWN_FIELDS = {"passes", "acceptanceCriteria", "acceptance_criteria", "steps"}
_COMMON_FIELDS = {"id", "title", "description", "priority", "status", "notes"}
_AFTER = ("dependsOn", "depends_on", "dependencies", "blockedBy")
_PRIORITIES = {"critical": 0, "high": 1, "medium": 2, "low": 3}


class Story(JsonEntry):
    id: str = ""
    title: str = ""
    description: str = ""
    criteria: list[str] = Field(
        [], validation_alias=AliasChoices("acceptanceCriteria", "acceptance_criteria", "steps")
    )
    after: list[str] = Field([], validation_alias=AliasChoices(*_AFTER))
    priority: float | str = inf
    passes: bool = False
    status: Word = ""
    notes: str | list[str] = ""

    @property
    def state(self) -> State:
        return "done" if self.passes else STATES.get(self.status, "open")

    @property
    def rank(self) -> float:
        """The story's priority as a number; the smallest comes first."""
        if not isinstance(self.priority, str):
            return self.priority
        word = self.priority.lower().removeprefix("p")
        return float(word) if word.isdecimal() else _PRIORITIES.get(word, inf)


def recognises(values: list[Any]) -> bool:
    """Returns whether the values are certainly Ralph stories.

    Many tools have a list of `tasks` or `features`, so such a list must have a field that only
    Ralph uses, or else only fields that this reader understands.
    """
    names = {_list_name(value) for value in values}
    fields = {name for story in listed(values) if isinstance(story, dict) for name in story}
    if names == {None}:
        return "passes" in fields
    return bool(
        names - {None, "tasks", "features"}
        or fields & _OWN_FIELDS
        or fields <= {*_COMMON_FIELDS, *_AFTER}
    )


def listed(values: list[Any]) -> list[Any]:
    """Returns the entries of each value's list of stories; a value without one is an entry."""
    lists = (value[name] if (name := _list_name(value)) else [value] for value in values)
    return [entry for found in lists for entry in found]


def beside_list(values: list[Any]) -> list[str]:
    """Returns the names of the non-empty fields that stand beside a list of stories."""
    holders = [(value, name) for value in values if (name := _list_name(value))]
    return [field for value, name in holders for field in value if field != name and value[field]]


def _list_name(value: Any) -> str | None:
    names = LISTS if isinstance(value, dict) else ()
    return next((name for name in names if isinstance(value.get(name), list)), None)


def read(values: list[Any]) -> ImportedList:
    """Returns an item for each story, highest priority first."""
    found = entries(Story, listed(values), "a Ralph story", "Correct that story.")
    states = (story.status for story in found if not story.passes)
    notes = [*unknown_states(states, STATES), *unread_fields(found, *beside_list(values))]
    numbered = sorted(enumerate(found, 1), key=lambda pair: pair[1].rank)
    return ImportedList([story_item(story, number) for number, story in numbered], notes=notes)


def story_item(story: Story, number: int, scope: str = "") -> ImportedItem:
    """Returns the item for the file's `number`th story. Its id is unique only in `scope`."""
    title = story.title or story.description
    id = scope + story.id
    body = "\n".join([story.description, *story.criteria])
    # Every prd.json starts again at US-001, so two of id, title and body must match.
    keys = [key("ralph", id, title, body), key("ralph", id, title)]
    if story.description:
        keys += [key("ralph", id, "", body), key("ralph", "", title, body)]
    done = story.state == "done"
    notes = story.notes if isinstance(story.notes, str) else "\n".join(story.notes)
    return ImportedItem(
        name=story.id or f"story {number}",
        keys=keys,
        title=title,
        description=paragraphs(story.description if story.title else "", notes=notes),
        subtasks=[Subtask(description=text, done=done) for text in story.criteria if text.strip()],
        state=story.state,
        reason=f"Its status in the imported file is {story.status}.",
        after=story.after,
    )
