"""Builds commands for a person to paste, which work whichever branch is checked out."""

import shlex
from pathlib import Path

from colony.git.head import branch_at
from colony.paths import ProjectPaths, linked_worktrees
from colony.plan.models import Plan


def checked_out(paths: ProjectPaths) -> dict[Path, str]:
    """Returns the branch of each of the user's checkouts that is on one."""
    if paths.git is None:
        return {}
    admins = {one.folder: one.admin for one in linked_worktrees(paths.git) if not one.is_colonys}
    main = paths.git.parent if paths.checkout in admins else paths.checkout
    admins = {main: paths.git, **admins}
    return {folder: name for folder, admin in admins.items() if (name := branch_at(admin))}


def on_branch(paths: ProjectPaths, branch: str, *arguments: str) -> str:
    """Returns a git command that acts on this branch and no other, wherever it is pasted.

    Git lets only one checkout have a branch, so the command goes to that one.
    """
    folder = next((folder for folder, name in checked_out(paths).items() if name == branch), None)
    git = _git(paths, folder)
    return f"{shlex.join([*git, 'switch', branch])} && {shlex.join([*git, *arguments])}"


def from_own_branch(paths: ProjectPaths, plan: Plan, build: str) -> str:
    """Returns `build`, after a switch to the base if the checkout is on an unrelated branch.

    On such a branch, a build would archive the plan.
    """
    branches, base = checked_out(paths), plan.base_branch
    if base is None or branches.get(paths.checkout, base) in (base, plan.branch_name):
        return build
    taken = ["--detach"] if base in branches.values() else []
    return f"{shlex.join([*_git(paths, paths.checkout), 'switch', *taken, base])} && {build}"


def _git(paths: ProjectPaths, folder: Path | None) -> list[str]:
    return ["git"] if folder in (None, paths.here().checkout) else ["git", "-C", str(folder)]
