"""A throwaway git directory, in which set-up may change settings and install hooks."""

import os
import shutil
import time
from pathlib import Path

from colony.credentials import without_credentials
from colony.git import config, folders, worktree_admin
from colony.git.repo import Repo
from colony.git.run import Git

_KEPT_SETTINGS = (
    *("remote.", "url.", "submodule.", "filter.", "lfs.", "user."),
    *("extensions.objectformat", "extensions.partialclone"),
)


def create(repo: Repo, git: Path, commit: str, index: Path) -> None:
    """Makes `git` the directory of a clone at `commit`, which borrows the repository's objects."""
    folders.delete(git)
    for folder in ("objects/info", "refs", "hooks", "info"):
        (git / folder).mkdir(parents=True)
    (git / "HEAD").write_text(f"{commit}\n")
    (git / "objects/info/alternates").write_bytes(os.fsencode(repo.git / "objects") + b"\n")
    # Builds take their version from tags.
    listed = ("--format=%(objectname) %(refname)", "refs/heads", "refs/remotes", "refs/tags")
    (git / "packed-refs").write_bytes(repo.store.run("for-each-ref", *listed).out)
    for name in ("shallow", "info/exclude", "info/attributes"):
        if (repo.git / name).is_file():
            shutil.copyfile(repo.git / name, git / name)
    worktree_admin.link_filter_files(repo, git)
    (git / "config").write_bytes(os.fsencode(_settings(repo)))
    # With a later index and no trust in change times, `git status` reads no unedited file.
    shutil.copyfile(index, git / "index")
    os.utime(git / "index", (later := time.time() + 2, later))


def _settings(repo: Repo) -> str:
    settings = {"core.repositoryformatversion": "1", "core.trustctime": "false"}
    settings |= {k: value for k, value in repo.config.items() if k.startswith(_KEPT_SETTINGS)}
    if "core.hookspath" in repo.config:
        ask = ("config", "--global", "--includes", "core.hooksPath")
        if Git(repo.checkout).run(*ask, ok=(0, 1)).out:
            settings["core.hooksPath"] = ".git/hooks"  # Not the hooks of all the user's projects.
    return without_credentials(config.text(settings))
