"""Gives a turn its starting files, and saves what it leaves, even after a crash."""

import secrets
import shutil
from collections.abc import Callable
from posixpath import dirname

from colony.errors import ColonyError
from colony.files import MB, write_atomic
from colony.jobs.context import JobContext
from colony.jobs.slot import Slot
from colony.journal.events import Record
from colony.text import escape_surrogates

FULL_DISK = 16 * MB


class Start(Record):
    """The commit, and any unlanded work, that a turn starts from."""

    task: str | None = None
    tip: str
    work: str | None = None
    """A commit of unlanded work, to appear as uncommitted changes."""


class Work(Record):
    """What a turn left in its worktree."""

    commit: str | None = None
    """The worktree as one commit on its tip. None if the turn never got as far as a worktree."""
    files: list[str] = []
    edited: bool = False
    problem: str = ""


class _StartRecord(Record):
    """The files that a turn was given, stored in its slot.

    It is written once the worktree is ready, so that a half-prepared one is never taken for work.
    """

    ref: str
    tip: str
    tree: str


class Attempt:
    """One turn's files in a slot, which are saved under `ref`."""

    def __init__(self, context: JobContext, slot: Slot, ref: str) -> None:
        self._context, self._repo, self._slot, self._ref = context, context.repo, slot, ref
        self._record = slot.scratch.with_name("handed.json")

    def begin(
        self, start: Start, cancelled: Callable[[], bool], *, clean: bool = False
    ) -> tuple[list[str], str | None]:
        """Prepares the worktree. Returns the conflicting files, and why set-up failed if so."""
        self.rescue()
        self._record.unlink(missing_ok=True)
        tree, conflicts = self._starting_tree(start)
        carried = tree if start.work else None
        problems = self._slot.prepare(start.tip, carried, clean=clean, cancelled=cancelled)
        self._record_start(start.tip, tree)
        return list(map(escape_surrogates, conflicts)), "\n".join(problems.values()) or None

    def switch(self, start: Start) -> None:
        """Swaps what the turn was handed for another task's start. Its own edits stay."""
        given = self._recorded_start()
        assert given
        tree, _ = self._starting_tree(start)
        if (start.tip, tree) == (given.tip, given.tree):
            return
        before = self._repo.commit(given.tree, [given.tip], "What the turn was handed")
        edits = self._repo.commit(self._slot.capture(), [before], "Before it changed task")
        self._repo.save(f"{self._ref}-{edits[:8]}", edits)
        after = self._repo.commit(tree, [start.tip], "What the turn was handed")
        merged = self._repo.replay(edits, after).tree
        self._record.unlink()
        try:
            self._slot.reset(start.tip, merged)
        finally:  # the agent works on whatever happens here, and that work must be saved
            self._record_start(start.tip, tree)

    def save(self) -> Work:
        """Commits the worktree, saves it under the ref if it has changes, and returns it."""
        given = self._recorded_start()
        if given is None:
            return self._saved_earlier()
        try:
            tree = self._slot.capture()
        except ColonyError as error:
            return Work(problem=self._set_aside(error))
        commit = self._repo.commit(tree, [given.tip], f"Attempt {self._ref.rpartition('/')[2]}")
        if tree == self._repo.tree(given.tip):
            return Work(commit=commit, edited=tree != given.tree)
        self._repo.save(self._ref, commit)
        files = [escape_surrogates(change.path) for change in self._repo.changes(given.tip, commit)]
        return Work(commit=commit, files=files, edited=tree != given.tree)

    def rescue(self) -> None:
        """Saves what a killed run of another plan left in the slot, before the slot is reused."""
        if self._record.exists() and self._slot.worktree.admin.exists():
            ref = _StartRecord.model_validate_json(self._record.read_bytes()).ref
            if dirname(ref) != dirname(self._ref) and not self._repo.refs(ref):
                Attempt(self._context, self._slot, ref).save()

    def _saved_earlier(self) -> Work:
        if (commit := self._repo.refs(self._ref).get(self._ref)) is None:
            return Work()
        changes = self._repo.changes(self._repo.parent(commit), commit)
        return Work(commit=commit, files=[change.path for change in changes], edited=True)

    def _set_aside(self, error: ColonyError) -> str:
        """Moves away a worktree that git cannot save, so that it is kept and stops no task."""
        if shutil.disk_usage(self._context.git).free < FULL_DISK:
            raise error
        kept = self._context.work / "unsaved" / secrets.token_hex(4)
        kept.parent.mkdir(exist_ok=True)
        if self._slot.worktree.path.exists():
            self._slot.worktree.path.rename(kept)
        self._record.unlink()
        return f"git could not save the worktree, which is now at {kept}: {error.cause}"

    def _starting_tree(self, start: Start) -> tuple[str, list[str]]:
        if start.work is None or self._repo.resolve(start.work) is None:  # a plan from elsewhere
            return self._repo.tree(start.tip), []
        merged = self._repo.replay(start.work, start.tip)
        return merged.tree, merged.conflicts

    def _record_start(self, tip: str, tree: str) -> None:
        write_atomic(
            self._record, _StartRecord(ref=self._ref, tip=tip, tree=tree).model_dump_json().encode()
        )

    def _recorded_start(self) -> _StartRecord | None:
        if not self._record.exists():
            return None
        given = _StartRecord.model_validate_json(self._record.read_bytes())
        return given if given.ref == self._ref else None
