"""Gives a turn its starting files, and saves what it leaves, even after a crash."""

import secrets
import shutil
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from posixpath import dirname

from colony.errors import ColonyError
from colony.files import MB, write_atomic
from colony.git.refs import left_out_ref, plan_id_of
from colony.git.worktree import Peeked
from colony.jobs import left_out
from colony.jobs.context import JobContext
from colony.jobs.handwritten import Typed
from colony.jobs.merge import Carried, Regenerate, carry, merge_note
from colony.jobs.regenerate import regenerate
from colony.jobs.slot import Slot
from colony.journal.events import Record
from colony.plan.models import LeftOut
from colony.text import escape_surrogates

FULL_DISK = 16 * MB
UNSAVED = "unsaved"
"""The folder, beside the slots, of the worktrees whose work is under no ref."""
BEFORE_SWITCH = "Before it changed task"
"""The message of a commit whose parent is what the turn was handed, rather than its tip."""


class Start(Record):
    """The commit, and any unlanded work, that a turn starts from."""

    task: str | None = None
    tip: str
    work: str | None = None
    """A commit of unlanded work, to appear as uncommitted changes."""
    left_out: str | None = None
    """A commit of the ignored files and submodule edits that go with that work."""


class Work(Record):
    """What a turn left in its worktree."""

    commit: str | None = None
    """The worktree as one commit on its tip. None if the turn never got as far as a worktree."""
    files: list[str] = []
    edited: bool = False
    problem: str = ""
    left_out: LeftOut | None = None


@dataclass(frozen=True)
class Prepared:
    """What an agent must know of the worktree that it starts in."""

    broken_setup: str | None
    not_restored: list[str]
    """The earlier turn's left-out files that could not be put back."""
    merge_note: str = ""
    """What became of the earlier work on the newer tip, for the prompt."""


class _StartRecord(Record):
    """The files that a turn was given, stored in its slot.

    It is written once the worktree is ready, so that a half-prepared one is never taken for work.
    """

    ref: str
    tip: str
    tree: str
    left_out: str | None = None
    keeps_left_out: bool = True
    """False for a role whose files never land."""
    saved: bool = False


def displaced_folder(work: Path, plan_id: str) -> Path:
    """Returns the folder for a plan's slots once another repository is at its repository's path."""
    return work / UNSAVED / plan_id


class Attempt:
    """One turn's files in a slot, which are saved under `ref`."""

    def __init__(
        self, context: JobContext, slot: Slot, ref: str, transcript: Path | None = None
    ) -> None:
        """Takes the turn's `transcript`, which shows which ignored files the agent wrote itself."""
        self._context, self._repo, self._slot, self._ref = context, context.repo, slot, ref
        self._transcript = transcript
        self._record = slot.scratch.with_name("handed.json")

    def begin(
        self,
        start: Start,
        cancelled: Callable[[], bool],
        *,
        clean: bool = False,
        lands: bool = True,
    ) -> Prepared:
        """Prepares the worktree. Unless the turn's work `lands`, no ignored file of it is saved."""
        self.rescue()
        self._record.unlink(missing_ok=True)
        carried = self._carry(start, partial(regenerate, self._slot, cancelled=cancelled))
        tree = carried.tree
        work = tree if start.work else None
        problems = self._slot.prepare(start.tip, work, clean=clean, cancelled=cancelled)
        not_restored = left_out.restore(self._slot, start.left_out)
        self._record_start(start, tree, lands=lands)
        return Prepared(
            merge_note=merge_note(carried),
            broken_setup="\n".join(problems.values()) or None,
            not_restored=not_restored,
        )

    def switch(self, start: Start) -> None:
        """Replaces the turn's starting files with another task's, and keeps the agent's edits."""
        given = self._recorded_start()
        assert given
        tree = self._carry(start).tree
        if (start.tip, tree, start.left_out) == (given.tip, given.tree, given.left_out):
            return
        before = self._repo.commit(given.tree, [given.tip], "What the turn was handed")
        edits = self._repo.commit(self._slot.capture(), [before], BEFORE_SWITCH)
        self._repo.save(f"{self._ref}-{edits[:8]}", edits)
        if beside := left_out.store(self._slot, self.find_left_out()):
            self._repo.save(left_out_ref(f"{self._ref}-{edits[:8]}"), beside)
        handed, present = (left_out.saved(self._repo, each) for each in (given.left_out, beside))
        untouched = [path for path, entry in handed.items() if present.get(path) == entry]
        after = self._repo.commit(tree, [start.tip], "What the turn was handed")
        merged = self._repo.replay(edits, after).tree
        self._record.unlink()
        try:
            left_out.remove(self._slot, untouched)
            self._slot.reset(start.tip, merged)
            left_out.restore(self._slot, start.left_out, but=present.keys() - untouched)
            left_out.restore(self._slot, beside, but=untouched)
        finally:  # the agent works on whatever happens here, and that work must be saved
            self._record_start(start, tree, lands=given.keeps_left_out)

    def find_left_out(self) -> list[left_out.LeftOutFile]:
        """Lists the agent's files that its commit would lack. The agent may still be running."""
        given = self._recorded_start()
        if not (given and given.keeps_left_out):
            return []
        handed = list(left_out.saved(self._repo, given.left_out))
        return left_out.find(self._slot, Typed.read(self._transcript), handed)

    def peek(self, objects: Path) -> Peeked | None:
        """Stores the turn's files so far in `objects`. None if the slot does not have them."""
        if self._recorded_start() is None:
            return None
        return self._slot.worktree.peek(self._slot.not_work(), objects)

    def save(self) -> Work:
        """Commits the worktree, saves it under the ref if it has changes, and returns it."""
        given = self._recorded_start()
        if given is None:
            return self._saved_earlier()
        try:
            tree = self._slot.capture()
            beside = left_out.store(self._slot, self.find_left_out())
        except ColonyError as error:
            return Work(problem=self._set_aside(error))
        commit = self._repo.commit(tree, [given.tip], f"Attempt {self._ref.rpartition('/')[2]}")
        work = Work(commit=commit, edited=tree != given.tree)
        if beside:
            self._repo.save(left_out_ref(self._ref), beside)
            work.left_out = left_out.describe(self._repo, left_out_ref(self._ref), beside)
        handed, present = (left_out.saved(self._repo, each) for each in (given.left_out, beside))
        work.edited |= handed != present
        if tree != self._repo.tree(given.tip):
            self._repo.save(self._ref, commit)
            changes = self._repo.changes(given.tip, commit)
            work.files = [escape_surrogates(change.path) for change in changes]
        with suppress(OSError):  # The work is safe, so a full disk is no failure here.
            record = given.model_copy(update={"saved": True}).model_dump_json()
            write_atomic(self._record, record.encode())
        return work

    def rescue(self, transcripts: Mapping[str, Path] = {}) -> str:
        """Saves what a killed run of another plan left in the slot, before the slot is reused.

        `transcripts` are by ref. Returns what went wrong, if git could not save the work.
        """
        if not self._record.exists():
            return ""
        given = _StartRecord.model_validate_json(self._record.read_bytes())
        if given.saved or self._repo.refs(given.ref):  # Colony 0.1.0 left only the ref.
            return ""
        if not self._slot.worktree.is_registered():
            self._displace(given)
        elif dirname(given.ref) != dirname(self._ref):
            theirs = Attempt(self._context, self._slot, given.ref, transcripts.get(given.ref))
            return theirs.save().problem
        return ""

    def _displace(self, given: _StartRecord) -> None:
        """Moves aside a slot of the repository that used to be at this path, to keep its work."""
        aside = displaced_folder(self._context.work, plan_id_of(given.ref)) / self._slot.name
        if self._slot.worktree.path.exists() and not aside.exists():
            aside.parent.mkdir(parents=True, exist_ok=True)
            self._slot.folder.rename(aside)

    def _saved_earlier(self) -> Work:
        """Returns the work that is already under the attempt's refs, if there is any."""
        beside = left_out_ref(self._ref)
        work = Work()
        saved = self._repo.refs(self._ref, beside)
        if commit := saved.get(self._ref):
            changes = self._repo.changes(self._repo.parent(commit), commit)
            files = [escape_surrogates(change.path) for change in changes]
            work = Work(commit=commit, files=files, edited=True)
        if beside in saved:
            work.left_out = left_out.describe(self._repo, beside, saved[beside])
            work.edited = True
        return work

    def _set_aside(self, error: ColonyError) -> str:
        """Moves away a worktree that git cannot save, so that it is kept and stops no task."""
        git = self._context.git
        if not git.is_dir() or shutil.disk_usage(git).free < FULL_DISK:  # A later run can save it.
            raise error
        kept = self._context.work / UNSAVED / secrets.token_hex(4)
        kept.parent.mkdir(exist_ok=True)
        if self._slot.worktree.path.exists():
            self._slot.worktree.path.rename(kept)
        self._record.unlink()
        return f"git could not save the worktree, which is now at {kept}: {error.cause}"

    def _carry(self, start: Start, run: Regenerate | None = None) -> Carried:
        """Applies the start's unlanded work, if this repository has it, to the start's tip."""
        if start.work is None or self._repo.resolve(start.work) is None:  # a plan from elsewhere
            return Carried(self._repo.tree(start.tip), [])
        label = f"not landed: {start.task or 'the earlier work'}"
        return carry(self._repo, self._context.settings, start.work, start.tip, run, label=label)

    def _record_start(self, start: Start, tree: str, *, lands: bool) -> None:
        record = _StartRecord(
            ref=self._ref, tip=start.tip, tree=tree, left_out=start.left_out, keeps_left_out=lands
        )
        write_atomic(self._record, record.model_dump_json().encode())

    def _recorded_start(self) -> _StartRecord | None:
        """Returns the slot's record of its starting files, if that record is this attempt's."""
        if not self._record.exists():
            return None
        given = _StartRecord.model_validate_json(self._record.read_bytes())
        return given if given.ref == self._ref else None
