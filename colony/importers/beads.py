"""Reads the JSONL export of the beads issue tracker."""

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
    note,
    paragraphs,
    unknown_states,
    unread_fields,
)

_STATES: dict[str, State] = {
    **dict.fromkeys(("open", "in_progress", "hooked", "blocked"), "open"),
    "closed": "done",
    "tombstone": "dropped",
    "deferred": "shelved",
    "pinned": "shelved",
}
_WAITS = ("blocks", "blocked-by", "waits-for", "conditional-blocks")


class BeadsLink(JsonEntry):
    target: str = Field(validation_alias=AliasChoices("depends_on_id", "id"))
    type: Word = Field("blocks", validation_alias=AliasChoices("type", "dependency_type"))


class BeadsIssue(JsonEntry):
    id: str
    title: str
    description: str = ""
    design: str = ""
    acceptance_criteria: str = ""
    notes: str = ""
    status: Word = "open"
    priority: int = 0
    """0 is the highest, and some versions leave it out."""
    dependencies: list[BeadsLink] = []


def recognises(values: list[Any]) -> bool:
    """Returns whether the records have beads' `issue_type` field, or only beads' states."""
    records = [value for value in values if isinstance(value, dict) and "id" in value]
    states = {str(record.get("status")).strip().lower() for record in records}
    return any("issue_type" in it for it in records) or (bool(states) and states <= _STATES.keys())


def read(values: list[Any]) -> ImportedList:
    """Returns an item for each issue, highest priority first."""
    work = [value for value in values if not _other_record(value)]
    issues = entries(BeadsIssue, work, "a beads issue", "Write the file with `bd export`.")
    unfinished = {
        issue.id for issue in issues if _STATES.get(issue.status) not in ("done", "dropped")
    }
    items = [_item(issue, unfinished) for issue in sorted(issues, key=lambda it: it.priority)]
    skipped = (str(it.get("id") or it.get("_type")) for it in values if _other_record(it))
    links = (link.type for issue in issues for link in issue.dependencies)
    return ImportedList(
        items,
        {name: key("beads", name) for item in items for name in item.after},
        notes=[
            *note("Records left out, as templates, ephemeral or no issues", skipped),
            *note("Links left out", (it for it in links if it not in (*_WAITS, "parent-child"))),
            *unknown_states((issue.status for issue in issues), _STATES),
            *unread_fields(issues),
        ],
    )


def _other_record(value: Any) -> bool:
    """Returns whether a record is to be skipped: a template, ephemeral or not an issue."""
    return isinstance(value, dict) and bool(
        value.get("_type", "issue") != "issue" or value.get("ephemeral") or value.get("is_template")
    )


def _item(issue: BeadsIssue, unfinished: set[str]) -> ImportedItem:
    waits = [link.target for link in issue.dependencies if link.type in _WAITS]
    outside = [name for name in waits if name.startswith("external:")]
    parents = (link.target for link in issue.dependencies if link.type == "parent-child")
    item = ImportedItem(
        name=issue.id,
        keys=[key("beads", issue.id)],
        title=issue.title,
        description=paragraphs(
            issue.description,
            design=issue.design,
            acceptance=issue.acceptance_criteria,
            notes=issue.notes,
        ),
        state=_STATES.get(issue.status, "open"),
        reason=f"It is {issue.status} in beads.",
        after=[name for name in waits if not name.startswith("external:")],
        parent=next(parents, None),
    )
    if item.state == "open" and outside:
        item.state, item.reason = "blocked", f"It waits for {', '.join(outside)}."
    elif issue.status == "blocked" and unfinished.isdisjoint(waits):
        item.state = "blocked"
    return item
