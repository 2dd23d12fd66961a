"""The files of one turn: what it is handed, and saving what it leaves, even after a crash."""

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
    task: str | None = None
    tip: str
    work: str | None = None
    """A commit of unlanded work, to appear as uncommitted changes."""


class Work(Record):
    commit: str | None = None
    """The worktree as one commit on its tip. None if the turn never got as far as a worktree."""
    files: list[str] = []
    edited: bool = False
    problem: str = ""


class _Handed(Record):
    """Written once the worktree is ready, so that a half-prepared one is never taken for work."""

    ref: str
    tip: str
    tree: str


class Attempt:
    def __init__(self, context: JobContext, slot: Slot, ref: str) -> None:
        self._site, self._repo, self._slot, self._ref = context, context.repo, slot, ref
        self._note = slot.scratch.with_name("handed.json")

    def begin(self, start: Start, cancelled: Callable[[], bool]) -> tuple[list[str], str | None]:
        """Returns the files with conflict markers, and why set-up failed if it did."""
        self.rescue()
        self._note.unlink(missing_ok=True)
        tree, conflicts = self._starting_tree(start)
        carried = tree if start.work else None
        broken_setup = self._slot.prepare(start.tip, carried, clean=False, cancelled=cancelled)
        self._remember(start.tip, tree)
        return list(map(escape_surrogates, conflicts)), broken_setup

    def switch(self, start: Start) -> None:
        """Swaps what the turn was handed for another task's start. Its own edits stay."""
        handed = self._handed()
        assert handed
        tree, _ = self._starting_tree(start)
        if (start.tip, tree) == (handed.tip, handed.tree):
            return
        before = self._repo.commit(handed.tree, [handed.tip], "What the turn was handed")
        edits = self._repo.commit(self._slot.capture(), [before], "Before it changed task")
        self._repo.save(f"{self._ref}-{edits[:8]}", edits)
        after = self._repo.commit(tree, [start.tip], "What the turn was handed")
        merged = self._repo.replay(edits, after).tree
        self._note.unlink()
        try:
            self._slot.reset(start.tip, merged)
        finally:  # the agent works on whatever happens here, and that work must be saved
            self._remember(start.tip, tree)

    def save(self) -> Work:
        handed = self._handed()
        if handed is None:
            return self._rescued()
        try:
            tree = self._slot.capture()
        except ColonyError as error:
            return Work(problem=self._set_aside(error))
        commit = self._repo.commit(tree, [handed.tip], f"Attempt {self._ref.rpartition('/')[2]}")
        if tree == self._repo.tree(handed.tip):
            return Work(commit=commit, edited=tree != handed.tree)
        self._repo.save(self._ref, commit)
        files = [
            escape_surrogates(change.path) for change in self._repo.changes(handed.tip, commit)
        ]
        return Work(commit=commit, files=files, edited=tree != handed.tree)

    def rescue(self) -> None:
        """Saves what a killed run of another plan left in the slot, before the slot is reused."""
        if self._note.exists() and self._slot.worktree.admin.exists():
            ref = _Handed.model_validate_json(self._note.read_bytes()).ref
            if dirname(ref) != dirname(self._ref) and not self._repo.refs(ref):
                Attempt(self._site, self._slot, ref).save()

    def _rescued(self) -> Work:
        if (commit := self._repo.refs(self._ref).get(self._ref)) is None:
            return Work()
        changes = self._repo.changes(self._repo.parent(commit), commit)
        return Work(commit=commit, files=[change.path for change in changes], edited=True)

    def _set_aside(self, error: ColonyError) -> str:
        """Files that git cannot take must neither be lost nor stop the other tasks."""
        if shutil.disk_usage(self._site.git).free < FULL_DISK:
            raise error
        kept = self._site.work / "unsaved" / secrets.token_hex(4)
        kept.parent.mkdir(exist_ok=True)
        if self._slot.worktree.path.exists():
            self._slot.worktree.path.rename(kept)
        self._note.unlink()
        return f"git could not save the worktree, which is now at {kept}: {error.cause}"

    def _starting_tree(self, start: Start) -> tuple[str, list[str]]:
        if start.work is None or self._repo.resolve(start.work) is None:  # a plan from elsewhere
            return self._repo.tree(start.tip), []
        merged = self._repo.replay(start.work, start.tip)
        return merged.tree, merged.conflicts

    def _remember(self, tip: str, tree: str) -> None:
        write_atomic(
            self._note, _Handed(ref=self._ref, tip=tip, tree=tree).model_dump_json().encode()
        )

    def _handed(self) -> _Handed | None:
        if not self._note.exists():
            return None
        handed = _Handed.model_validate_json(self._note.read_bytes())
        return handed if handed.ref == self._ref else None
