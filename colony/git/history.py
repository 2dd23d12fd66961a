"""Finds a branch's commits in another history, where they may have been rebased or squashed."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from colony.git.repo import Repo
from colony.git.run import join, split

MOST_COMMITS = 5000
"""How far back a history is read."""
MOST_TRIALS = 30
"""How many commits are tried in a search for a squash."""
MOST_REPLAYS = 200
"""How many rewritten commits are looked for by their changes. Any more count as gone."""
_ITERATION = re.compile(r"^\W*Colony-Iteration: (\d+)\s*$", re.MULTILINE)
_REVERTS = re.compile(r"^This reverts commit ([0-9a-f]{40,64})", re.MULTILINE)


@dataclass(frozen=True)
class Commit:
    """A commit as the log shows it."""

    hash: str
    parents: list[str]
    message: str
    paths: frozenset[str]
    """What it changes. Empty for a merge."""


def merge_base(repo: Repo, a: str, b: str) -> str | None:
    """Returns the newest commit that both have, if there is one."""
    return repo.store.run("merge-base", a, b, ok=(0, 1)).out.decode().strip() or None


def count_lacking(repo: Repo, tip: str, other: str) -> int:
    """Counts the commits of `other` that `tip` lacks."""
    return int(repo.store.text("rev-list", "--count", other, f"^{tip}", "--"))


def shared_point(repo: Repo, tip: str, other: str) -> str | None:
    """Returns the newest commit behind `tip` whose changes `other` has, by any kind of merge.

    That is git's merge base, unless `other` took the commits in by a rebase or a squash. Such
    commits are recognised by their messages, or by a commit of `other` to which they add nothing.
    """
    fork = merge_base(repo, tip, other)
    if fork is None or fork in (tip, other):
        return fork
    ours, theirs = _log(repo, [tip, f"^{other}"]), _log(repo, [other, f"^{tip}"])
    line = _line(ours, fork)
    copies = _Copies(theirs)
    uncopied = next((c for c in ours if c.paths and not copies.find(c)), None)
    if uncopied is None and any(commit.paths for commit in ours):
        return tip
    copied = {commit.hash for commit in ours[: ours.index(uncopied)]} if uncopied else set()
    by_message = next((point for point in reversed(line) if point in copied), fork)
    later = line[line.index(by_message) + 1 :] if by_message in line else line
    for point, commit in islice(_possible_squashes(repo, fork, later, theirs), MOST_TRIALS):
        if _has_changes(repo, commit, point, fork, line[: line.index(point)]):
            return point
    return by_message


def find_commits(repo: Repo, commits: Sequence[str], head: str) -> dict[str, str | None]:
    """Returns what became of each of `commits`, given oldest first, that `head` does not contain.

    Each is mapped to its rebased or squashed copy, to `head` if only its changes are there, or to
    None if those are gone. A commit that this repository lacks is left out.
    """
    known = [commit for commit, size in repo.sizes(commits).items() if size]
    beyond = set(repo.store.text("rev-list", "--stdin", stdin=_lines([*known, f"^{head}"])).split())
    if not (wanted := [commit for commit in commits if commit in beyond]):
        return {}
    by_hash = {commit.hash: commit for commit in _log(repo, wanted, "--no-walk")}
    # What the oldest was made on cannot hold a copy of any of them.
    theirs = _log(repo, [head, f"^{wanted[0]}"])
    copies = _Copies(theirs)
    found = {commit: copies.find(by_hash[commit]) for commit in wanted if commit in by_hash}
    unmatched = [by_hash[commit] for commit, copy in found.items() if copy is None]
    if not unmatched or not theirs:
        return found
    point = shared_point(repo, unmatched[-1].hash, head)
    taken = set(repo.store.text("rev-list", point, f"^{head}", "--").split()) if point else set()
    touched, onto, trials = _touched(theirs), head, 0
    for commit in unmatched:
        if commit.hash in taken:
            found[commit.hash] = head
        elif commit.paths <= touched and commit.parents and (trials := trials + 1) <= MOST_REPLAYS:
            merged = repo.replay(commit.hash, onto)
            if merged.conflicts or merged.tree == repo.tree(onto):
                found[commit.hash] = head  # Perhaps edited since.
            else:
                onto = merged.tree  # So that a later commit on the same lines is seen to be gone.
    return found


def reverted_by_hand(repo: Repo, head: str, since: Sequence[str]) -> set[str]:
    """Returns the commits that a `git revert` after `since` has undone, and nothing has redone."""
    span = [head, *(f"^{commit}" for commit in since)]
    undone: set[str] = set()
    for commit in reversed(_log(repo, span, "--grep=^This reverts commit ")):
        if commit.hash not in undone and not _ITERATION.search(commit.message):
            undone.update(_REVERTS.findall(commit.message))
    for undid in [commit for commit, size in repo.sizes(sorted(undone)).items() if size]:
        if len(parents := repo.parents(undid)) == 2:
            undone.update(repo.first_parents(*parents))
    return undone


def renamed_to(repo: Repo, name: str) -> str | None:
    """Returns the present name of a branch that `git branch -m` has renamed."""
    search = ("--fixed-strings", f"--grep-reflog=renamed refs/heads/{name} to ")
    rows = repo.store.text(
        "log", "-g", "--branches", "--no-show-signature", *search, "--format=%gD"
    )
    names = {row.rpartition("@{")[0].removeprefix("refs/heads/") for row in rows.split()}
    return names.pop() if len(names) == 1 else None


class _Copies:
    """Finds the copy of one of Colony's commits by its message, which rebases and squashes keep."""

    def __init__(self, commits: Sequence[Commit]) -> None:
        self._by_iteration: dict[str, list[Commit]] = {}
        for commit in commits:
            for number in _ITERATION.findall(commit.message):
                self._by_iteration.setdefault(number, []).append(commit)

    def find(self, original: Commit) -> str | None:
        subject = original.message.partition("\n")[0]
        for number in _ITERATION.findall(original.message):
            for copy in self._by_iteration.get(number, ()):
                # Another plan numbers its iterations alike.
                if subject in copy.message and not copy.paths.isdisjoint(original.paths):
                    return copy.hash
        return None


def _line(commits: Sequence[Commit], fork: str) -> list[str]:
    """Returns the last commit's first-parent line, oldest first, as far as it contains `fork`."""
    parents, has_fork = {commit.hash: commit.parents for commit in commits}, {fork}
    for commit in commits:
        if not has_fork.isdisjoint(commit.parents):
            has_fork.add(commit.hash)
    line, point = [], commits[-1].hash
    while point in parents and point in has_fork:
        line.append(point)
        point = parents[point][0]
    return line[::-1]


def _has_changes(repo: Repo, commit: str, point: str, fork: str, earlier: Sequence[str]) -> bool:
    """Returns whether `commit` has all that `point` changed since `fork`, and nothing it undid.

    `earlier` is the line that leads to `point`.
    """

    def replayed(onto: str, since: str) -> str | None:
        merged = repo.replay(point, onto, base=since)
        return None if merged.conflicts else merged.tree

    tree = repo.tree(commit)
    if (on_itself := replayed(commit, fork)) not in (None, tree):
        return False
    # Replaying onto the squash itself can conflict, if the other side edited lines nearby.
    if repo.parents(commit) and replayed(repo.parent(commit), fork) == tree:
        return True
    # Seen from the fork, a revert of work that was squashed is no change at all.
    steps = reversed(earlier[-MOST_TRIALS:])
    return on_itself == tree and all(replayed(commit, step) in (None, tree) for step in steps)


def _possible_squashes(
    repo: Repo, fork: str, line: Sequence[str], theirs: Sequence[Commit]
) -> Iterator[tuple[str, str]]:
    """Yields each point of the line, newest first, with each commit that may have its changes.

    Those commits are the ones that touch every file that the point changes, the first by which all
    of those files have been touched, and the last of all.
    """
    touched = _touched(theirs)

    def changed(point: str) -> set[str]:
        return {change.path for change in repo.changes(fork, point)}

    reached = next((n for n, p in enumerate(line[:-1]) if not changed(p) <= touched), len(line))
    for point in dict.fromkeys([*line[-1:], *reversed(line[:reached])]):
        if not (paths := changed(point)) or not paths <= touched:
            continue
        left, commits = set(paths), []
        for commit in theirs:
            left -= commit.paths
            if not left and not paths.isdisjoint(commit.paths):
                commits.append(commit.hash)
        whole = [commit.hash for commit in theirs if paths <= commit.paths]
        likely = [*whole[: MOST_TRIALS // 2 if point == line[-1] else 2], *commits[:2]]
        yield from ((point, commit) for commit in dict.fromkeys([*likely, theirs[-1].hash]))


def _touched(commits: Sequence[Commit]) -> set[str]:
    return {path for commit in commits for path in commit.paths}


def _lines(revisions: Sequence[str]) -> bytes:
    return join(revisions, "\n")


def _log(repo: Repo, revisions: Sequence[str], *options: str) -> list[Commit]:
    """Reads these commits, parents before their children."""
    listed = repo.store.run(
        *("log", "--stdin", "-z", "--no-show-signature", "--format=%H %P%n%B", "--reverse"),
        *(options or ("--topo-order", f"--max-count={MOST_COMMITS}")),
        stdin=_lines(revisions),
    )
    entries = [entry.partition("\n") for entry in split(listed.out)]
    hashes = [first.split() for first, _, _ in entries]
    paths: dict[str, set[str]] = {own: set() for own, *_ in hashes}
    if paths:
        command = ("diff-tree", "--stdin", "--root", "-r", "-z", "--name-only", "--no-renames")
        current: set[str] = set()
        for field in os.fsdecode(repo.store.run(*command, stdin=_lines([*paths])).out).split("\0"):
            if field in paths:
                current = paths[field]
            elif field:
                current.add(field)
    return [
        Commit(own, parents, message, frozenset(paths[own]))
        for (own, *parents), (_, _, message) in zip(hashes, entries, strict=True)
    ]
