"""Finds a project's files and folders.

It reads git's pointer files, so that no command pays to start git.
"""

import hashlib
import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

FOLDER = "agent-colony"
PLAN = Path(FOLDER, "plan.json")
SETTINGS = "colony.toml"
MACOS_NAME_LENGTH = 16


@dataclass(frozen=True)
class ProjectPaths:
    """Where one plan's files are."""

    checkout: Path
    """The user's checkout: the goal, the settings and the plan are read from it."""
    git: Path | None
    """The repository's common git directory; None in a folder that is not a repository yet."""
    plan: Path

    @classmethod
    def find(cls, start: Path | None = None) -> "ProjectPaths":
        """Returns the paths of the repository around `start`, or around the current folder.

        A checkout in which Colony has not worked uses another's plan, the main one's first.
        """
        start = (start or Path.cwd()).resolve()
        override = os.environ.get("COLONY_PLAN_FILE")
        plan = Path(override).resolve() if override else None
        checkout, git = (plan and _repository(plan.parent)) or _repository(start) or (start, None)
        if plan is None and not (git and cls(checkout, git, checkout / PLAN)._has_own_colony()):
            homes = [start, *start.parents] if git is None else _checkouts(git, checkout)
            found = (cls(home, git, home / PLAN) for home in homes)
            checkout = next((each.checkout for each in found if each.has_plan()), checkout)
        return cls(checkout, git, plan or checkout / PLAN)

    def here(self) -> "ProjectPaths":
        """Returns the paths for the current folder's own checkout, even if it has no plan yet."""
        checkout, git = _repository(Path.cwd().resolve()) or (None, None)
        if git != self.git or self.plan != self.checkout / PLAN or "COLONY_PLAN_FILE" in os.environ:
            return self
        return next((other for other in self.other_checkouts() if other.checkout == checkout), self)

    def other_checkouts(self) -> list["ProjectPaths"]:
        """Returns the paths for each of the repository's other checkouts, with a plan or not."""
        folders = dict.fromkeys(_checkouts(self.git, self.checkout) if self.git else ())
        return [ProjectPaths(f, self.git, f / PLAN) for f in folders if f != self.checkout]

    def has_plan(self) -> bool:
        """Returns whether there is a plan here, or a run whose plan Colony can restore."""
        return self.plan.exists() or (self.git is not None and self.state_owner is not None)

    def _has_own_colony(self) -> bool:
        """Returns whether Colony has worked in this checkout.

        A plan file does not show that, since a tracked one is in every checkout.
        """
        return last_good(self.plan).exists() or self.state_owner is not None

    @property
    def folder(self) -> Path:
        return self.plan.parent

    @property
    def settings(self) -> Path:
        return self.checkout / SETTINGS

    @property
    def settings_copy(self) -> Path:
        """The copy of colony.toml as it was last read, kept while git does not track that file."""
        return self.state.with_suffix(".toml")

    @property
    def settings_in_force(self) -> Path:
        """The settings file to read: the checkout's, else its copy, else the main checkout's copy.

        `git clean` and `git stash -u` take an untracked file away, and a new worktree lacks it.
        """
        files = (self.settings, self.settings_copy, self.settings_copy.with_stem("current"))
        return next(filter(Path.exists, files), self.settings)

    @property
    def progress(self) -> Path:
        return self.folder / "progress.txt"

    @property
    def state(self) -> Path:
        """The folder of the journal, the transcripts and the coordinator's copy of the plan."""
        if self.git is None:
            return self.work / "state"
        # Each plan has its own folder, named by its relative path so that the repository can move.
        place = Path(os.path.relpath(self.plan, self.git.parent))
        return self.git / "colony" / ("current" if place == PLAN else _digest(place))

    @property
    def state_owner(self) -> str | None:
        """The id of the plan that the state folder belongs to, once one has adopted it."""
        owner = self.state / "owner"
        return owner.read_text() if owner.exists() else None

    @property
    def work(self) -> Path:
        """The folder of worktrees, scratch space and inboxes, outside the user's checkout.

        A folder of release 0.1.0 stays in use until `colony clean` has emptied it, since worktrees
        may hold a killed run's work, and what is installed in them does not survive a move.
        """
        old = _platform_state() / f"{self.checkout.name}-{_digest(self.plan)}"
        if old == (new := self._new_work):
            return new
        in_use = any(old.glob("*/tree")) or (self.git is None and (old / "state").exists())
        return old if in_use else new

    @property
    def _new_work(self) -> Path:
        name = "-".join(self.checkout.name.split())
        short = name[:MACOS_NAME_LENGTH] if sys.platform == "darwin" else name
        return work_home() / f"{short}-{_digest(self.plan)}"

    def work_advice(self) -> str | None:
        """Returns a warning with its fix, if the work folder has a space in its path."""
        if " " not in str(self.work):
            return None
        fix = f"After `colony clean`, runs use {self._new_work}."
        if " " in str(self._new_work):
            fix = "Set XDG_STATE_HOME to a folder without one."
        return (
            f"The path of the worktrees, {self.work}, has a space, which some builds fail on. {fix}"
        )

    def transcript(self, iteration: int) -> Path:
        return self.state / "transcripts" / f"{iteration}.jsonl"


def last_good(plan: Path) -> Path:
    """Returns the path of a plan's last good copy."""
    return plan.with_name(f"{plan.name}.last-good")


def work_home() -> Path:
    """Returns the folder that contains all this user's work folders.

    macOS's own place has a space, which breaks native builds, and is too long for Unix sockets.
    """
    if sys.platform == "darwin" and not os.environ.get("XDG_STATE_HOME"):
        return (Path.home() / ".colony").resolve()
    return _platform_state()


def _platform_state() -> Path:
    from platformdirs import user_state_path

    return user_state_path("colony").resolve()


def file_signature(path: Path) -> tuple[int, ...] | None:
    """Returns figures that change whenever the file does, or None if `stat` fails."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _digest(path: Path) -> str:
    return hashlib.sha256(os.fsencode(path)).hexdigest()[:10]


def _follow(pointer: Path) -> Path:
    """Returns the path that one of git's pointer files names."""
    target = os.fsdecode(pointer.read_bytes()).removeprefix("gitdir: ").rstrip("\r\n")
    return (pointer.parent / target).resolve()


def _repository(start: Path) -> tuple[Path, Path] | None:
    """Returns the top of the worktree around `start`, and its common git directory."""
    for folder in (start, *start.parents):
        git = folder / ".git"
        if git.is_file():
            git = _follow(git)
        if (git / "HEAD").is_file():
            shared = git / "commondir"
            return folder, _follow(shared) if shared.is_file() else git.resolve()
    return None


class LinkedWorktree(NamedTuple):
    """A worktree that `git worktree add` made, for the user or for Colony."""

    folder: Path
    admin: Path
    """Its own folder in the git directory."""
    is_colonys: bool


def linked_worktrees(git: Path) -> list[LinkedWorktree]:
    """Returns the repository's linked worktrees, as git's pointer files list them."""
    return [
        LinkedWorktree(
            _follow(pointer).parent,
            pointer.parent,
            (git / "colony" / "worktrees" / pointer.parent.name).exists(),
        )
        for pointer in sorted(git.glob("worktrees/*/gitdir"))
    ]


def _checkouts(git: Path, here: Path) -> list[Path]:
    """Returns the user's checkouts, the main one first, without Colony's own worktrees."""
    linked = [each.folder for each in linked_worktrees(git) if not each.is_colonys]
    main = [git.parent] if git.name == ".git" else []
    return [*main, here, *linked]
