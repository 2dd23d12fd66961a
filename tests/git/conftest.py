import pytest

from colony.git.repo import Repo
from colony.git.worktree import Worktree

# Each of these changes what some git command does or prints.
AWKWARD_SETTINGS = """
[color]
ui = always
[core]
autocrlf = true
safecrlf = true
quotepath = true
ignoreStat = true
splitIndex = true
untrackedCache = true
bigFileThreshold = 1
abbrev = 4
[diff]
renames = false
noprefix = true
external = false
suppressBlankEmpty = true
ignoreSubmodules = all
autoRefreshIndex = false
[status]
showUntrackedFiles = no
[merge]
conflictStyle = diff3
renames = false
[i18n]
commitEncoding = latin1
logOutputEncoding = utf-16
[submodule]
recurse = true
[clean]
requireForce = true
"""


@pytest.fixture
def awkward(home):
    """Call it once the test has made its commits."""

    def apply():
        with (home / ".gitconfig").open("a") as file:
            file.write(AWKWARD_SETTINGS)

    return apply


@pytest.fixture
def store(repo):
    return Repo(repo, repo / ".git")


@pytest.fixture
def worktree(store, tmp_path):
    return Worktree(store, tmp_path / "work" / "tree")


@pytest.fixture
def tripwire(tmp_path):
    """A program for settings that must never take effect. The test fails if it ran."""
    program, mark = tmp_path / "tripwire", tmp_path / "tripped"
    program.write_text(f'#!/bin/sh\necho "$0 $*" >> {mark}\n')
    program.chmod(0o755)
    yield program
    assert not mark.exists(), mark.read_text()
