import itertools
import os
import shutil

import pytest

from colony.errors import ColonyError
from colony.git.branch import Branch
from colony.git.repo import Repo
from colony.git.run import Git
from colony.git.worktree import Worktree
from tests.support.repos import commit, git, write

NAME, OWN = "colony/goal", "refs/colony/plan/tip"


def open_branch(repo, name=NAME):
    branch = Branch(Repo(repo, repo / ".git"), name, OWN)
    branch.ensure()
    return branch


def candidate(branch, files):
    worktree = Worktree(branch.repo, branch.repo.checkout.parent / "slot")
    tip = branch.tip()
    worktree.reset(tip)
    write(worktree.path, files)
    return tip, branch.repo.commit(worktree.capture(), [tip], "Work")


def land(branch, files):
    old, new = candidate(branch, files)
    assert branch.advance(old, new)
    return new


def head(repo, name=NAME):
    return git(repo, "rev-parse", name)


def test_lands_only_on_the_expected_tip(repo):
    branch = open_branch(repo)
    old, late = candidate(branch, {"b": ""})
    new = land(branch, {"a": ""})
    assert not branch.advance(old, late)
    assert head(repo) == head(repo, OWN) == new and head(repo, "main") == old
    assert not branch.catch_up() and not (repo / "a").exists()


@pytest.mark.parametrize("name", [NAME, "main"])
def test_an_empty_folder_with_no_identity_works(tmp_path, home, name):
    (home / ".gitconfig").write_text("[user]\nuseConfigOnly = true\n")
    write(tmp_path / "new", {"goal.md": "A goal."})
    store = Repo.create(tmp_path / "new")
    store.check()
    assert store.current_branch() == "main" and store.resolve("HEAD") is None
    land(open_branch(store.checkout, name), {"a": ""})
    assert git(store.checkout, "log", "--format=%an", name).split() == ["Colony", "Colony"]
    assert store.uncommitted() == ["goal.md"]


@pytest.mark.parametrize("name", ["main/x", "a..b", "-x"])
def test_an_impossible_name_is_explained(repo, name):
    with pytest.raises(ColonyError, match="--branch NAME"):
        open_branch(repo, name)


@pytest.mark.parametrize("linked", [False, True])
def test_a_checkout_follows_and_keeps_unrelated_edits(repo, tmp_path, linked, awkward):
    commit(repo, {"staged": "1", "file": "1", "folder/a": "1"})
    branch = open_branch(repo)
    folder = tmp_path / "linked" if linked else repo
    git(repo, *(["worktree", "add", "-q", str(folder)] if linked else ["switch", "-q"]), NAME)
    write(folder, {"README.md": "mine", "staged": "mine", "untracked": ""})
    git(folder, "add", "staged")
    before = git(folder, "status", "--porcelain")
    os.utime(folder / "file", (1, 1))
    awkward()
    new = land(branch, {"file": None, "file/inside": "2", "folder/a": "2"})
    assert head(folder, "HEAD") == new and (folder / "file/inside").read_text() == "2"
    assert git(folder, "status", "--porcelain", "-unormal") == before


IN_THE_WAY = {
    "edit": {"README.md": "mine"},
    "untracked": {"src/new": "mine"},
    "ignored": {".gitignore": "new", "src/new": "mine"},
    "ignored file for a folder": {".gitignore": "src", "src": "mine"},
    "ignored folder for a file": {".gitignore": "new", "src/new/a": "mine"},
    "merge": {".git/MERGE_HEAD": "0" * 40},
    "commit under way": {".git/index.lock": ""},
}


@pytest.mark.parametrize("obstacle", IN_THE_WAY)
def test_lands_aside_when_local_work_is_in_the_way(repo, obstacle):
    branch = open_branch(repo, "main")
    start, files = head(repo, "main"), IN_THE_WAY[obstacle]
    write(repo, files)
    land(branch, {"README.md": "landed", "src/new": "landed"})
    new = land(branch, {"more": ""})
    assert head(repo, "main") == start and open_branch(repo, "main").tip() == new
    assert {name: (repo / name).read_text() for name in files} == files
    arguments = branch.catch_up()
    write(repo, dict.fromkeys(files))
    git(repo, "checkout", "-q", "README.md")
    git(repo, *arguments)
    assert head(repo, "main") == new and not branch.catch_up()


def test_a_branch_that_is_being_rebased_is_left_alone(repo):
    start = commit(repo, {"a": ""})
    branch = open_branch(repo, "main")
    git(repo, "-c", "sequence.editor=echo break >>", "rebase", "-qi", "HEAD~")
    new = land(branch, {"b": ""})
    assert head(repo, "main") == start
    git(repo, "rebase", "--continue")
    assert not branch.catch_up() and head(repo, "HEAD") == new


def test_a_persons_commits_are_picked_up_or_merged(repo):
    branch = open_branch(repo, "main")
    old, stale = candidate(branch, {"a": ""})
    theirs = commit(repo, {"theirs": ""})
    assert not branch.advance(old, stale)
    assert branch.tip() == theirs and branch.diverged() is None
    write(repo, {"a": "mine"})
    ours = land(branch, {"a": "landed"})
    (repo / "a").unlink()
    theirs = commit(repo, {"later": ""})
    assert (branch.tip(), branch.diverged()) == (ours, theirs)
    merge = branch.repo.commit(branch.repo.replay(theirs, ours).tree, [ours, theirs], "Merge")
    assert branch.advance(ours, merge)
    assert head(repo, "main") == merge and branch.diverged() is None


@pytest.mark.parametrize("action", ["rewind", "rewrite", "delete"])
def test_follows_a_person_who_takes_commits_off_and_keeps_them(repo, action):
    branch = open_branch(repo)
    first, second = land(branch, {"a": ""}), land(branch, {"b": ""})
    wanted = first if action == "rewind" else commit(repo, {"other": ""})
    git(repo, "branch", *(["-D", NAME] if action == "delete" else ["-f", NAME, wanted]))
    again = open_branch(repo)
    assert again.tip() == head(repo) == wanted and again.diverged() is None
    [(kept, commit_kept)] = again.repo.refs(f"{OWN}-kept").items()
    assert commit_kept == second and kept in again.notices()[0]


def test_locks_left_by_a_killed_git_are_cleared(repo):
    branch = open_branch(repo)
    reftable = (repo / ".git/reftable").exists()
    for ref in ["reftable/tables.list"] if reftable else [OWN, f"refs/heads/{NAME}"]:
        write(repo / ".git", {f"{ref}.lock": ""})
        os.utime(repo / ".git" / f"{ref}.lock", (1, 1))
    assert land(branch, {"a": ""}) == head(repo)


@pytest.mark.parametrize("name", [NAME, "main"])
def test_a_crash_after_any_step_leaves_it_landed_or_not(repo, tmp_path, monkeypatch, name):
    commit(repo, {"gone": "x"})
    branch = open_branch(repo, name)
    named_like_a_commit = branch.tip()
    files = {"README.md": "landed", "src/new": "landed", "gone": None, named_like_a_commit: ""}
    old, new = candidate(branch, files)
    run, steps, copies = Git.run, itertools.count(), []

    def run_and_copy(*args, **options):
        """The copy holds what a kill at this instant would leave."""
        finished = run(*args, **options)
        copies.append(shutil.copytree(repo, tmp_path / f"crash{next(steps)}"))
        return finished

    with monkeypatch.context() as patch:
        patch.setattr(Git, "run", run_and_copy)
        assert branch.advance(old, new)
    tips = [open_branch(copy, name).tip() for copy in copies]
    assert set(tips) == {old, new}
    for copy, tip in zip(copies, tips, strict=True):
        assert head(copy, name) == tip and git(copy, "status", "--porcelain") == ""
        assert not (copy / ".git/index.lock").exists()
