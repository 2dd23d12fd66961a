"""Finds which branch a checkout is on, from git's files where possible, and without a process."""

import os
from functools import lru_cache
from pathlib import Path

from colony.paths import file_signature


def head_of(admin: Path) -> str:
    """Returns the ref that a checkout is on, or its commit if detached; empty if it is gone.

    `admin` is the checkout's folder in the git directory. Git is run only where refs are in a
    reftable, and its answer is kept until the reftable changes.
    """
    try:
        head = os.fsdecode((admin / "HEAD").read_bytes()).rstrip("\r\n").removeprefix("ref: ")
    except OSError:
        return ""
    if head == "refs/heads/.invalid":
        return _from_reftable(admin, file_signature(admin / "reftable" / "tables.list"))
    return head


def branch_at(admin: Path) -> str | None:
    """Returns the name of the branch that a checkout is on, if it is on one."""
    return head_of(admin).partition("refs/heads/")[2] or None


@lru_cache(maxsize=64)
def _from_reftable(admin: Path, signature: tuple[int, ...] | None) -> str:
    from colony.git.run import Git

    git = Git(admin).using(GIT_DIR=admin)
    ref = git.run("symbolic-ref", "-q", "HEAD", ok=(0, 1)).out
    return os.fsdecode(ref).rstrip("\n") or git.text("rev-parse", "HEAD")
