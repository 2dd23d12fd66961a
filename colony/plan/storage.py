"""The plan's files, and the order of writes that keeps them in step. Callers hold the lock.

During a run the plan is compared with the coordinator's copy to notice edits, so a crash between
the two writes must not look like one. A save therefore goes:

1. write the draft beside the plan;
2. write the pending copy beside the coordinator's;
3. rename the draft to the plan, which is the moment that the save happens;
4. rename the pending copy to the coordinator's.

A pending copy that a crash left behind counts only if the draft is gone.
"""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from glob import escape
from pathlib import Path

from colony.errors import ColonyError
from colony.files import sync_folder, write_atomic, write_synced
from colony.paths import FOLDER, ProjectPaths, last_good
from colony.plan.parsing import load

LOCK_SECONDS = 60
DAMAGED_COPIES = 20
SPARE = "plan.spare"
"""The copy in the git directory that outlives `git clean -x`."""


def spare_in(state: Path) -> Path | None:
    """Returns the newest copy of the plan in a state folder. 0.1.0 left only the coordinator's."""
    copies = [copy for copy in (state / SPARE, state / "plan.json") if copy.is_file()]
    return max(copies, key=lambda copy: copy.stat().st_mtime_ns, default=None)


class PlanFiles:
    """The plan's file, the coordinator's copy, and the drafts of both."""

    def __init__(self, paths: ProjectPaths) -> None:
        self.plan = paths.plan
        self.state = paths.state
        self._git = paths.git
        self.draft = self.plan.with_name(f".{self.plan.name}.draft")
        self.trusted = self.state / "plan.json"
        self.pending = self.state / "plan.pending"
        self.marker = self.state / "plan.guard"
        self.notices = self.state / "plan.notices"

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Takes the plan's lock, and finishes a save that a crash cut short."""
        from filelock import FileLock, Timeout

        lock = self.plan.with_name(f"{self.plan.name}.lock")
        if self._git and not self._git.is_dir():  # Else a folder would appear in its old place.
            raise ColonyError(f"{self._git} is gone.")
        try:
            self.plan.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(lock).acquire(timeout=LOCK_SECONDS, poll_interval=0.005):
                self._recover()
                with suppress(OSError):
                    self._ignore_in_git()
                yield
        except Timeout as error:
            raise ColonyError(
                f"Another process has held {lock} for {LOCK_SECONDS} seconds.",
                "Look for a colony command that is suspended.",
            ) from error
        except OSError as error:
            raise ColonyError(
                f"Cannot write {error.filename or self.plan}: {error.strerror}.",
                "The plan is intact. Check the free space and permissions there, and try again.",
            ) from error

    def _recover(self) -> None:
        """Finishes or undoes a save that was cut short."""
        if self.pending.exists():
            if self.draft.exists() or self._matches(self.trusted):
                self.pending.unlink()
            else:
                self.pending.replace(self.trusted)
        self.draft.unlink(missing_ok=True)
        leftovers = f".{escape(self.plan.name)}.*.tmp"
        for file in (*self.plan.parent.glob(leftovers), *self.state.glob(".plan.*.tmp")):
            file.unlink(missing_ok=True)

    def _matches(self, copy: Path) -> bool:
        with suppress(ColonyError):
            return load(self.plan) == load(copy)
        return False

    def save(self, data: bytes) -> None:
        """Writes the plan, and during a run the coordinator's copy, in the order above."""
        guarded = self.marker.exists()
        try:
            write_synced(self.draft, data)
            if self.plan.is_file():
                self.draft.chmod(self.plan.stat().st_mode)
            if guarded:
                write_atomic(self.pending, data)
            self.draft.replace(self.plan)
        except OSError:
            self.pending.unlink(missing_ok=True)
            self.draft.unlink(missing_ok=True)
            raise
        sync_folder(self.plan.parent)
        if guarded:
            self.pending.replace(self.trusted)
        else:
            self.keep_good(data)

    def keep_good(self, data: bytes) -> None:
        """Writes the last good copies. During a run the coordinator's copy serves instead."""
        # The save has happened, so a disk that is now full must not make it look failed.
        with suppress(OSError):
            write_atomic(last_good(self.plan), data, durable=False, mode=self.plan.stat().st_mode)
            write_atomic(self.state / SPARE, data, durable=False)

    def spare(self) -> Path | None:
        """Returns the copy to restore the plan from, if `git clean -x` has emptied its folder."""
        if os.path.lexists(self.plan) or last_good(self.plan).exists():
            return None
        return spare_in(self.state) if (self.state / "owner").exists() else None

    def _ignore_in_git(self) -> None:
        """Makes git ignore what Colony writes, so that `git stash -u` leaves it where it is.

        A .gitignore outside Colony's folder is the user's.
        """
        if self.plan.parent.name == FOLDER:
            ignore = self.plan.with_name(".gitignore")
            present = ignore.read_bytes() if ignore.exists() else b"/.gitignore"
            name, lines = self.plan.name, present.splitlines()
            ours = (f"/{name}.*", f"/.{name}.*", f"/{name}", "/progress.txt", "/archive/")
            # A line that a person has turned into an exception stays one.
            known = {line.removeprefix(b"!") for line in lines}
            if lacking := [line for line in map(os.fsencode, ours) if line not in known]:
                ignore.write_bytes(b"\n".join([*lines, *lacking, b""]))

    def keep_damaged(self) -> Path:
        """Saves the damaged plan file under a new name, and returns that path."""
        stem = f"{self.plan.name}.damaged-"
        for old in sorted(self.plan.parent.glob(f"{escape(stem)}*"))[: 1 - DAMAGED_COPIES]:
            with suppress(OSError):
                old.unlink()
        kept = self.plan.with_name(f"{stem}{time.time_ns() // 1000}")
        try:
            # A link needs no space, and leaves the plan in place until it is replaced.
            os.link(self.plan, kept, follow_symlinks=False)
        except OSError:
            self.plan.rename(kept)
        return kept
