"""The run's own copy of its goal, which follows a person's edits, and not git's checkouts."""

import re
import time
from collections import Counter
from contextlib import suppress
from difflib import unified_diff
from itertools import pairwise
from pathlib import Path

from colony.errors import ColonyError
from colony.git.head import head_of
from colony.git.history import merge_base
from colony.git.repo import Repo
from colony.journal.events import Noted, Record
from colony.journal.store import Journal
from colony.paths import ProjectPaths, file_signature
from colony.plan.models import Plan
from colony.project.goal import Goal, choose_goal, read_goal

MOST = 0.75
"""The share of a goal's wording that another must keep, to be taken for an edit of it."""


class _SavedGoal(Record):
    text: str


def saved_goal(paths: ProjectPaths) -> Goal | None:
    """Returns the goal as the plan last had it. Colony 0.1.0 kept none."""
    with Journal(paths.state) as journal:
        return _load(journal, "goal")


def earlier_goal(journal: Journal, digest: str) -> Goal | None:
    """Returns the goal with this digest, if a run has read it."""
    return _load(journal, f"goal:{digest}")


def keep_goal(journal: Journal, goal: Goal) -> None:
    """Saves the goal as the plan's, and by its digest, to show a later planner what has changed."""
    if goal != _load(journal, "goal"):
        for key in (f"goal:{goal.digest}", "goal"):
            journal.save(key, _SavedGoal(text=goal.text))


def _load(journal: Journal, key: str) -> Goal | None:
    saved = journal.load(key, _SavedGoal)
    return Goal(saved.text) if saved else None


def committed_goal(repo: Repo, plan: Plan, revision: str | None) -> Goal | None:
    """Returns the plan's goal as a commit has it, if it does."""
    commit = repo.resolve(revision) if revision else None
    text = repo.snapshot(commit).read(plan.goal_file) if commit else None
    return Goal(text.removeprefix("\ufeff").replace("\r\n", "\n").strip()) if text else None


def goal_now(paths: ProjectPaths, repo: Repo, plan: Plan, asked: Path | None) -> tuple[str, Goal]:
    """Returns the goal's file and the goal in force.

    That is the plan's saved copy if the file is gone, or git has checked out an older version.
    """
    saved = None if asked else saved_goal(paths)
    try:
        goal_file = choose_goal(paths, asked, plan.goal_file)
    except ColonyError:
        if saved is None or (paths.checkout / plan.goal_file).exists():
            raise
        return plan.goal_file, saved
    goal = read_goal(paths.checkout / goal_file)
    if saved and plan.base_branch and repo.current_branch() in (plan.branch_name, None):
        base, head = repo.resolve(f"refs/heads/{plan.base_branch}"), repo.resolve("HEAD")
        older = committed_goal(repo, plan, base and head and merge_base(repo, base, head))
        if goal == older and head != base:
            return goal_file, saved
    return goal_file, goal


def same_title(old: Goal, new: Goal) -> bool:
    """Returns whether both goals have the same title, other than just "Goal"."""
    return _words(old.title) == _words(new.title) not in ([], ["goal"])


def keeps_most(old: Goal, new: Goal) -> bool:
    """Returns whether the new goal has most of the old one's wording, counted in pairs of words."""
    before, after = (Counter(pairwise(_words(goal.text))) for goal in (old, new))
    return bool(before) and (before & after).total() >= MOST * before.total()


def changed_lines(old: Goal, new: Goal) -> str:
    """Returns the lines in which two goals differ, each after + or -."""
    lines = list(unified_diff(old.text.splitlines(), new.text.splitlines(), n=0, lineterm=""))
    return "\n".join(line for line in lines[2:] if line[0] != "@" and line[1:].strip())


def _words(text: str) -> list[str]:
    # Scripts that have no spaces are counted by character.
    return re.findall(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+", text.casefold())


class GoalFile:
    """The goal during a run, read again whenever a person edits it."""

    def __init__(self, paths: ProjectPaths, plan: Plan, repo: Repo, journal: Journal) -> None:
        self._journal = journal
        self._path = paths.checkout / plan.goal_file
        self._signature = file_signature(self._path)
        self._goal = _load(journal, "goal") or read_goal(self._path)
        self._admin = Path(repo.user.text("rev-parse", "--absolute-git-dir"))
        self._own_branch = plan.branch_name
        self._homes = {self._head(), plan.branch_name, plan.base_branch}
        self._switchable = self._path.is_relative_to(paths.checkout)
        committed = (committed_goal(repo, plan, rev) for rev in ("HEAD", plan.branch_name))
        self._older = {goal.digest for goal in committed if goal} - {self._goal.digest}
        """The versions that `git stash` or a switch to the run's own branch would bring back."""
        self._earlier: set[str] = set()
        self._warned = False

    def read(self) -> Goal:
        """Returns the goal in force. A file that cannot be read leaves the last good one."""
        signature = file_signature(self._path)
        if signature == self._signature or self._git_is_at_work():
            return self._goal
        head = self._head()
        if self._switchable and head not in self._homes:
            if not self._warned:
                self._warn("Your checkout is on another branch, which has its own goal file.")
            self._warned = True
            return self._goal
        self._signature, self._warned = signature, False
        try:
            found = read_goal(self._path)
        except ColonyError as error:
            self._warn(error.cause)
            return self._goal
        if found.digest == self._goal.digest:
            self._goal = found
        elif found.digest in self._older or (
            head == self._own_branch and found.digest in self._earlier
        ):
            self._warn(f"{self._path.name} has gone back to a version that git has.")
        else:
            self._earlier.add(self._goal.digest)
            self._goal = found
            keep_goal(self._journal, found)
            text = "The goal has changed. It goes to the planner before any other turn starts."
            self._journal.add(Noted(text=text))
        return self._goal

    def _warn(self, cause: str) -> None:
        text = f"{cause} The goal as it last read stays in force."
        self._journal.add(Noted(text=text, warning=True))

    def _head(self) -> str:
        return head_of(self._admin).removeprefix("refs/heads/")

    def _git_is_at_work(self) -> bool:
        """Returns whether git may be switching: it writes files, then the index, then HEAD."""
        for name, seconds in (("index.lock", 60), ("index", 0.3)):
            with suppress(OSError):
                if 0 <= time.time() - (self._admin / name).stat().st_mtime < seconds:
                    return True
        return False
