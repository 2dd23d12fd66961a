"""Takes the bulk that never landed out of the saved attempts of finished tasks.

Each attempt keeps its ref and its other files. Only the objects that this leaves unused are
deleted: a `git gc --prune=now` would take the user's dropped stashes along.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from posixpath import splitext
from typing import NamedTuple

from colony.files import MB
from colony.git.changes import entries
from colony.git.refs import attempt_ref, left_out_ref
from colony.git.repo import Repo
from colony.git.run import join
from colony.git.snapshot import ABSENT
from colony.jobs.attempt import BEFORE_SWITCH
from colony.journal.events import Decided, TurnEnded
from colony.journal.store import Journal
from colony.plan.models import FINISHED, SELF, Actor, Plan
from colony.plan.operation import Operation
from colony.plan.store import PlanStore
from colony.sensors.project_files import folder_of, join_path
from colony.text import escape_surrogates, join_first, one_line, plural

LARGE_FILE = MB
LARGE_TOGETHER = 10 * MB
MANY_FILES = 1000


class File(NamedTuple):
    path: str
    blob: str
    size: int


Bulk = dict[str, list[File]]
"""The files that are dropped, by their path or a glob for them."""


@dataclass
class DroppedBulk:
    """What was dropped from the attempts, to tell the person."""

    names: dict[str, list[str]] = field(default_factory=dict)
    """By the task, or the role where there was none: each path with its size."""
    freed: int = 0
    packed: bool = False
    """Some of the bulk could not be deleted: it is in a pack, or has another use."""

    def lines(self) -> list[str]:
        lines = [
            f"Dropped from the unlanded attempts of {author}: {join_first(names, 10)}."
            for author, names in self.names.items()
        ]
        rest = " Git has packed the rest or still uses it; `git gc` frees what it can in time."
        freed = f"That freed {self.freed / MB:,.1f} MB in .git." + (rest if self.packed else "")
        return [*lines, freed] if lines else []


class ReplaceWork(Operation):
    """Points tasks at the attempts that have taken the place of their unlanded work."""

    commits: dict[str, str]

    def apply(self, plan: Plan, actor: Actor) -> str:
        for task in plan.tasks:
            if task.work in self.commits:
                task.work = self.commits[task.work]
        return ""


def drop_bulk(repo: Repo, store: PlanStore, journal: Journal) -> DroppedBulk:
    """Rewrites the attempts that hold bulk, and deletes it. The caller has the run lock."""
    plan, dropped = store.read(), DroppedBulk()
    decisions: list[Decided] = journal.events(Decided)
    refused = {each.change.commit for each in decisions if each.result == "refused"}
    landed = {each.change.commit for each in decisions if each.result == "landed"}
    # Commits that a turn may yet start from: even a finished task's work, unless it was refused.
    wanted = {change.commit for change in plan.queue} | set(plan.cadence.interrupted.values())
    wanted |= {
        task.work
        for task in plan.tasks
        if task.work and not (task.status in FINISHED and task.work in refused)
    }
    staying = wanted | landed
    attempts = [
        (author, ref, commit)
        for author, ref, commit in _attempts(repo, plan, journal, refused)
        if commit not in staying and _bulk(repo, commit, set())
    ]
    if not attempts:
        return dropped
    kept = {
        blob
        for commit, size in repo.sizes(sorted(staying)).items()
        if size
        for _, _, blob in entries(repo.store, _base(repo, commit), commit).values()
    }
    moves, blobs = {}, set()
    for author, ref, commit in attempts:
        if bulk := _bulk(repo, commit, kept):
            moves[ref] = commit, _without(repo, commit, bulk)
            names = [_name(path, files) for path, files in bulk.items()]
            dropped.names[author] = list(dict.fromkeys([*dropped.names.get(author, []), *names]))
            blobs |= {file.blob for files in bulk.values() for file in files}
    if not moves:
        return dropped
    replaced = dict(moves.values())
    if any(task.work in replaced for task in plan.tasks):
        store.apply([ReplaceWork(commits=replaced)], SELF)
    repo.move(*((ref, new, old) for ref, (old, new) in moves.items()))
    deleted = _delete_unused(repo, replaced)
    dropped.freed, dropped.packed = sum(deleted.values()), not blobs <= deleted.keys()
    return dropped


def _attempts(
    repo: Repo, plan: Plan, journal: Journal, refused: set[str]
) -> Iterator[tuple[str, str, str]]:
    """Yields the author, ref and commit of each attempt whose bulk may go.

    Those are the attempts at finished tasks, and the refused changes that had no task.
    """
    finished = {task.id for task in plan.tasks if task.status in FINISHED}
    ends: list[TurnEnded] = journal.events(TurnEnded)
    authors = {
        attempt_ref(plan, end.iteration): end.task or f"the {end.role}"
        for end in ends
        if end.task in finished or (end.task is None and end.commit in refused)
    }
    for ref, commit in repo.refs(f"refs/colony/{plan.id}/attempts").items():
        folder, _, name = ref.rpartition("/")
        # A turn that changed task has further refs, whose names begin with its own.
        author = authors.get(f"{folder}/{name.partition('-')[0]}")
        if author and not ref.endswith(left_out_ref("")):
            yield author, ref, commit


def _base(repo: Repo, commit: str) -> str:
    """Returns the tip that an attempt was written on."""
    parent = repo.parent(commit)
    return repo.parent(parent) if repo.message(commit).startswith(BEFORE_SWITCH) else parent


def _bulk(repo: Repo, commit: str, kept: set[str]) -> Bulk:
    """Returns the large files of an attempt, and the new files of one type that are bulk together.

    Those are counted from the deepest folder upwards, so that the sources beside them stay.
    """
    changed = entries(repo.store, _base(repo, commit), commit)
    sizes = repo.sizes([blob for _, mode, blob in changed.values() if mode != ABSENT])
    bulk: Bulk = {}
    levels: dict[int, dict[tuple[str, str], list[File]]] = defaultdict(lambda: defaultdict(list))
    for path, (status, mode, blob) in changed.items():
        if mode == ABSENT or blob in kept:
            continue
        file = File(path, blob, sizes[blob])
        if file.size >= LARGE_FILE:
            bulk[path] = [file]
        elif status == "A":
            levels[path.count("/")][folder_of(path), splitext(path)[1]].append(file)
    for depth in range(max(levels, default=0), -1, -1):
        for (folder, ending), files in levels[depth].items():
            if len(files) >= MANY_FILES or sum(file.size for file in files) >= LARGE_TOGETHER:
                bulk[join_path(folder, f"**/*{ending}")] = files
            else:
                levels[depth - 1][folder_of(folder), ending] += files
    return bulk


def _name(path: str, files: list[File]) -> str:
    count = f"{plural(len(files), 'file')}, " if len(files) > 1 else ""
    size = sum(file.size for file in files) / MB
    return f"{one_line(escape_surrogates(path))} ({count}{size:,.1f} MB)"


def _without(repo: Repo, commit: str, bulk: Bulk) -> str:
    """Returns the attempt with those files as they were on its tip."""
    base = _base(repo, commit)
    tree = repo.overlay(commit, base, [file.path for files in bulk.values() for file in files])
    names = join_first([_name(path, files) for path, files in bulk.items()], 100)
    return repo.commit(tree, [base], f"Attempt {commit[:9]}, without its bulk\n\nDropped: {names}")


def _delete_unused(repo: Repo, replaced: dict[str, str]) -> dict[str, int]:
    """Deletes the loose objects that only the replaced commits used. Returns the size of each."""
    asked = join([*replaced, *(f"^{commit}" for commit in replaced.values())], "\n")
    theirs = repo.store.text("rev-list", "--objects", "--no-object-names", "--stdin", stdin=asked)
    # In the user's checkout, so that git counts their index among what is in use.
    rows = repo.user.text("prune", "--dry-run", "--expire=now").split("\n")
    unused = {row.partition(" ")[0] for row in rows}
    deleted = {}
    for name in filter(unused.__contains__, theirs.split()):  # commits first, blobs last
        file = repo.git / "objects" / name[:2] / name[2:]
        with suppress(FileNotFoundError):
            deleted[name] = file.stat().st_size
            file.unlink()
    return deleted
