"""A worktree's folder under .git/worktrees, which lets an agent's own git commands work."""

import os
import re
from pathlib import Path

from colony.git import folders, job_view
from colony.git.repo import Repo

# The entries of a git directory that are git's own or Colony's; see gitrepository-layout(5).
_OWN_ENTRY = re.compile(
    r"[A-Z_]+|(config|index|sharedindex|packed-refs|gc|fsmonitor|rebase|colony)\b.*|.*\.lock"
    r"|branches|common|commondir|description|gitdir|hooks|info|lfs|locked|logs|modules|objects"
    r"|refs|reftable|remotes|rr-cache|sequencer|shallow|worktrees"
)


def renew(repo: Repo, admin: Path, worktree: Path, commit: str, index: Path) -> None:
    """Writes what `git worktree add` would, in place of whatever is there.

    The folder is made beside `index` and then moved, because a half-made one stops other git
    commands.
    """
    draft, old = index.with_name("draft"), index.with_name("old")
    folders.delete(draft)
    folders.delete(old)
    draft.mkdir()
    (draft / "gitdir").write_bytes(os.fsencode(worktree / ".git") + b"\n")
    folders.link(index, draft / "index")
    if (repo.git / "reftable").is_dir():
        _detach_in_reftable(repo, draft, commit)
    else:
        (draft / "HEAD").write_text(f"{commit}\n")
    (draft / "commondir").write_text(os.path.relpath(job_view.common_directory(repo), admin) + "\n")
    link_filter_files(repo, draft)

    admin.parent.mkdir(exist_ok=True)
    if os.path.lexists(admin):
        admin.rename(old)
    draft.rename(admin)
    folders.delete(old)
    folders.delete(worktree / ".git")
    (worktree / ".git").write_bytes(b"gitdir: " + os.fsencode(admin) + b"\n")


def link_filter_files(repo: Repo, git: Path) -> None:
    """Links what filters keep in the user's git directory, such as git-crypt's key, into `git`."""
    if any(name.startswith("filter.") and ".lfs." not in name for name in repo.config):
        for entry in repo.git.iterdir():
            if not _OWN_ENTRY.fullmatch(entry.name):
                (git / entry.name).symlink_to(entry)


def _detach_in_reftable(repo: Repo, draft: Path, commit: str) -> None:
    (draft / "reftable").mkdir()
    (draft / "HEAD").write_text("ref: refs/heads/.invalid\n")
    (draft / "commondir").write_bytes(os.fsencode(repo.git) + b"\n")
    git = repo.store.using({"core.logAllRefUpdates": "false"}, GIT_DIR=draft)
    git.run("update-ref", "--no-deref", "HEAD", commit)
