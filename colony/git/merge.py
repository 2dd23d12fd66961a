"""What git knows around a merge: attributes, the commits on the other side, conflict markers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from colony.git.repo import Merged, Repo
from colony.git.run import join, split
from colony.text import one_line

MOST_COMMITS = 50
MOST_PATHS = 200
_TRAILER = re.compile(r"[\w-]+: ")


@dataclass(frozen=True)
class Landed:
    """A commit that the branch gained while a change was being written."""

    task: str
    """Empty for a person's commit, and for a change without a task."""
    subject: str
    purpose: str
    """The first paragraph of its message's body."""

    @property
    def name(self) -> str:
        """Its task and subject, on one line."""
        return one_line(f'{self.task} "{one_line(self.subject, 80)}"')


def landed_since(repo: Repo, old: str, new: str, paths: Sequence[str]) -> list[Landed]:
    """Returns the commits after `old` up to `new` that change these paths, the latest first."""
    form = "--format=%(trailers:key=Colony-Task,valueonly,separator=%x20)%x00%s%x00%b"
    options = ("-z", "--no-merges", "--no-show-signature", "--no-follow", f"-n{MOST_COMMITS}", form)
    fields = repo.store.fields("log", *options, new, f"^{old}", "--", *paths[:MOST_PATHS])
    return [
        Landed(one_line(task), subject, "" if _TRAILER.match(body) else body.partition("\n\n")[0])
        for task, subject, body in zip(fields[::3], fields[1::3], fields[2::3], strict=True)
    ]


def describe_landed(commits: Sequence[Landed], limit: int = 3) -> str:
    """Returns a line for each of the first commits, which says what it was for."""
    rows = [f"- {c.name}: {one_line(c.purpose, 200)}".removesuffix(": ") for c in commits[:limit]]
    if len(commits) > limit:
        rows.append(f"- and {len(commits) - limit} more")
    return "\n".join(rows)


def attributes(repo: Repo, tree: str, paths: Sequence[str], *names: str) -> dict[str, list[str]]:
    """Maps each path to the values that the tree's .gitattributes give it, or to "unspecified"."""
    with repo.index_of(tree) as git:
        output = git.run("check-attr", "--cached", "-z", "--stdin", *names, stdin=join(paths)).out
    values = split(output)[2::3]
    return {path: values[at * len(names) :][: len(names)] for at, path in enumerate(paths)}


def label_markers(content: bytes, merged: Merged, ours: str, theirs: str) -> bytes:
    """Returns a conflicted file with these labels on its markers, in place of git's hashes."""
    for side, label in zip(merged.sides, (ours, theirs), strict=False):
        content = content.replace(f" {side}".encode(), f" {label}".encode())
    return content
