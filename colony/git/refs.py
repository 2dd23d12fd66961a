"""Reading and moving refs."""

import re
import time
from pathlib import Path

from colony.git.run import Git, GitError, join
from colony.plan.models import Plan

# Git holds a ref's lock for milliseconds. One this old was left by a process that was killed.
STALE_SECONDS = 5
_LOCKED = re.compile(r"Unable to create '(.+\.lock)': File exists|cannot lock references")

Move = tuple[str, str, str | None]
"""A ref, its new commit, and where it must be now: None for anywhere, "" for nowhere."""


def read(git: Git, *prefixes: str) -> dict[str, str]:
    """Maps the full name of each ref at or below these prefixes to its commit."""
    rows = git.text("for-each-ref", "--format=%(refname) %(objectname)", *prefixes).split("\n")
    return {name: commit for name, _, commit in (row.partition(" ") for row in rows if row)}


def move(git: Git, *moves: Move) -> bool:
    """Moves the refs in order. Returns False, and moves none, if one is not where it must be."""
    orders = join(
        field
        for ref, new, old in moves
        for field in ((f"create {ref}", new) if old == "" else (f"update {ref}", new, old or ""))
    )
    deadline = time.monotonic() + 3 * STALE_SECONDS
    while True:
        try:
            git.run("update-ref", "-m", "colony", "--no-deref", "-z", "--stdin", stdin=orders)
            return True
        except GitError as error:
            if (locked := _LOCKED.search(error.cause)) and time.monotonic() < deadline:
                _remove_if_stale(Path(locked[1] or git.folder / "reftable" / "tables.list.lock"))
                continue  # Git itself waits 100 ms for a lock.
            now = read(git, *(ref for ref, _, _ in moves))
            if any(old not in (None, now.get(ref, "")) for ref, _, old in moves):
                return False
            raise


def _remove_if_stale(lock: Path) -> None:
    try:
        if abs(time.time() - lock.stat().st_mtime) > STALE_SECONDS:
            lock.unlink()
    except FileNotFoundError:
        pass


def attempt_ref(plan: Plan, iteration: int) -> str:
    """Returns the ref that keeps the work of one turn."""
    return f"refs/colony/{plan.id}/attempts/{iteration}"


def plan_id_of(attempt: str) -> str:
    """Returns the id of the plan that an attempt's ref belongs to."""
    return attempt.split("/")[2]


def left_out_ref(attempt: str) -> str:
    """Returns the ref that keeps an attempt's ignored source files and submodule edits."""
    return f"{attempt}-left-out"


def merge_ref(plan: Plan, commit: str) -> str:
    """Returns the ref that keeps a commit which a task is to merge in."""
    return f"refs/colony/{plan.id}/merges/{commit[:12]}"


def tip_ref(plan: Plan) -> str:
    """Returns Colony's own ref for what has landed."""
    return f"refs/colony/{plan.id}/tip"
