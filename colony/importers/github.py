"""Reads the output of `gh issue list --json`."""

import re
from typing import Any

from pydantic import Field

from colony.importers.items import (
    ImportedItem,
    ImportedList,
    JsonEntry,
    Word,
    entries,
    key,
    paragraphs,
    unread_fields,
)

HOW = "Write the file with: gh issue list --limit 1000 --json number,title,body,state,url"

_STATED = re.compile(
    r"\b(?<!not )(?<!n't )(?<!no longer )(?:depends[ -]on|blocked[ -]by)\b"
    r"((?:(?:[\s:*_,&(-]|and\b|issues?\b|\[[ xX]\]){0,12}+#[0-9]++\b)++)",
    re.IGNORECASE,
)
_UNSEEN = re.compile(r"<!--.*?(?:-->|\Z)|```.*?(?:```|\Z)", re.DOTALL)


class Reference(JsonEntry):
    """An issue as another issue refers to it."""

    number: int
    url: str = ""
    state: Word = ""

    @property
    def repository(self) -> str:
        return self.url.rpartition("/issues/")[0]


class References(JsonEntry):
    nodes: list[Reference] = []


class GitHubIssue(Reference):
    title: str
    body: str = ""
    closed: bool = False
    state_reason: Word = Field("", alias="stateReason")
    blocked_by: References = Field(References.model_construct(), alias="blockedBy")
    parent: Reference | None = None


def read(values: list[Any]) -> ImportedList:
    """Returns an item for each issue, oldest first."""
    issues = entries(GitHubIssue, values, "a GitHub issue", HOW)
    # gh lists the newest first; work is done in the order in which it was filed.
    issues.sort(key=lambda issue: issue.number)
    listed = {_name(issue, issue) for issue in issues}
    listing = ImportedList([], partial=True, notes=unread_fields(issues))
    for issue in issues:
        item = _item(issue, listed)
        listing.items.append(item)
        listing.elsewhere |= {name: key("github", issue.repository, name) for name in item.after}
    return listing


def _name(other: Reference, issue: GitHubIssue) -> str:
    """Returns what `issue` calls `other`: #3 in its own repository, and the URL in another."""
    foreign = other.repository and issue.repository and other.repository != issue.repository
    return other.url if foreign else f"#{other.number}"


def _item(issue: GitHubIssue, listed: set[str]) -> ImportedItem:
    name = _name(issue, issue)
    blockers = {_name(other, issue): other.state for other in issue.blocked_by.nodes}
    stated = " ".join(_STATED.findall(_UNSEEN.sub("", issue.body)))
    item = ImportedItem(
        name=name,
        keys=[key("github", issue.repository, name), key("github", name, issue.title)],
        title=issue.title,
        description=paragraphs(issue.body, issue.url),
        parent=_name(issue.parent, issue) if issue.parent else None,
    )
    for other in dict.fromkeys([*blockers, *re.findall("#[0-9]+", stated)]):
        if other in listed or other not in blockers:
            item.after.append(other)
        elif blockers[other] != "closed":
            item.state, item.reason = "blocked", f"It waits for {other}, which was not listed."
    if issue.closed or issue.state in ("closed", "merged"):
        given_up = issue.state_reason in ("not_planned", "duplicate")
        item.state = "dropped" if given_up else "done"
    return item
