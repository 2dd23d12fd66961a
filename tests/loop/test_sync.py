"""Following the base branch: `colony sync`, and what a run does of itself."""

import json
import os

import pytest

from colony import control
from colony.journal.events import Noted
from tests.support.colonies import BRANCH, until
from tests.support.merges import merge
from tests.support.repos import commit, git, write

pytestmark = pytest.mark.slow


def needs(colony):
    return [need["title"] for need in json.loads(colony.run("status", "--json"))["needs"]["items"]]


def test_the_cycle_from_one_goal_through_a_moving_main_to_the_next(colony, tmp_path):
    colony.tasks("one")
    colony.agent("""
        on T-001 && { echo "hello all" > greeting.txt; touch "$SHARED/working"; await go; }
        if on T-002; then
            grep -q '<<<<<<<' greeting.txt && told "main merged in" || exit 1
            told "is main's, from:" && told "Greet for the team" || exit 1
            echo "hello all, from the team" > greeting.txt; finish; exit
        fi
        on T-003 && told "Also wave" && echo waves > wave.txt
    """)
    build = colony.start()
    colony.reached("working")
    theirs = commit(colony.path, {"greeting.txt": "hello from the team\n"}, "Greet for the team")
    colony.release("go")
    assert build.wait(120) == 0

    assert colony.turns() == ["T-001", "T-002", "validator"]
    assert colony.git("rev-parse", f"{BRANCH}^2") == theirs
    assert colony.read("greeting.txt") == "hello all, from the team"
    assert "other people's work" in colony.run("revert", "T-002", code=1)

    theirs = commit(colony.path, {"team.txt": "more\n"})
    assert needs(colony) == [f"{BRANCH} is 1 commit behind main"]
    assert "1 commit behind main" in colony.run("report")
    assert "Merged 1 commit from main" in colony.run("sync")
    assert (needs(colony), colony.git("rev-parse", f"{BRANCH}^2")) == ([], theirs)
    colony.run("retry", "T-001", "Also wave")
    commit(colony.path, {"team.txt": "still more\n"})
    colony.build()
    assert colony.turns()[3:] == ["T-003", "validator"]
    assert (colony.read("wave.txt"), colony.read("team.txt")) == ("waves", "still more")

    remote, gh = tmp_path / "remote.git", tmp_path / "bin/gh"
    git(tmp_path, "clone", "-q", "--bare", "--single-branch", colony.path, remote)
    colony.git("remote", "add", "origin", remote)
    write(gh.parent, {"gh": '#!/bin/sh\n[ "$2" = list ] && echo [] || cat > "$0.body"\n'})
    gh.chmod(0o755)
    colony.run("pr", env=os.environ | {"PATH": f"{gh.parent}:{os.environ['PATH']}"})
    assert git(remote, "rev-parse", BRANCH) == colony.git("rev-parse", BRANCH)
    body = gh.with_suffix(".body").read_text()
    assert "Follow up" in body and "Greet for the team" not in body

    merge(colony.path, BRANCH, "retitled squash")
    assert "has all the work" in colony.run("sync")
    colony.agent("on T-001 && echo new > export.txt")
    write(colony.path, {"goal.md": "# Export to CSV\n"})
    colony.build()
    assert colony.turns() == ["bootstrap", "T-001", "validator"]
    assert colony.git("rev-parse", "colony/export-to-csv~") == colony.git("rev-parse", "main")


def test_sync_promises_no_merge_that_nothing_will_make(colony):
    colony.tasks("one")
    colony.agent('on T-001 && { touch "$SHARED/working"; await go; }')
    build = colony.start()
    colony.reached("working")
    colony.run("stop")
    assert "cannot take a merge now" in colony.run("sync", code=1)
    until(lambda: any("Stopping" in note.text for note in colony.events(Noted)))
    control.ask(colony.paths, "sync")  # as when it came just before the stop
    colony.release("go")
    assert build.wait(120) == 3
    assert any("Run `colony sync` again" in note.text for note in colony.events(Noted))

    control.accept_sync(colony.paths, True)  # as a killed build leaves it
    with control.only_run(colony.paths):  # as `approve` and `init` do
        assert "cannot take a merge now" in colony.run("sync", code=1)
        assert not control.asked(colony.paths, "sync")


def test_with_the_setting_off_only_a_person_brings_the_base_in(colony):
    assert "no plan" in colony.run("sync", code=1)
    colony.configure("[branch]\nfollow_base = false")
    colony.tasks("one", "two")
    colony.agent('on T-002 && { touch "$SHARED/working"; await go; }')
    colony.build("1", code=3)
    asked_for = commit(colony.path, {"team.txt": "theirs\n"})
    build = colony.start()
    colony.reached("working")
    assert "team.txt" not in colony.files()
    assert "A build is running" in colony.run("sync")
    until(lambda: any("Merged 1 commit" in note.text for note in colony.events(Noted)))
    commit(colony.path, {"T-001.txt": "a rival\n", "greeting.txt": "hello again\n"})
    colony.release("go")
    assert build.wait(120) == 0
    assert colony.git("merge-base", "main", BRANCH) == asked_for

    assert "is not a commit" in colony.run("sync", "origin/main", code=1)
    commit(colony.path, {"T-001.txt": None, "T-002.txt/inside": "a folder in its place\n"})
    assert "T-003 will resolve" in colony.run("sync", code=4)
    assert "T-003, which is to do it, is open" in colony.run("sync", code=4)
    commit(colony.path, {"T-002.txt/inside": None})
    colony.run("sync")
    assert colony.statuses() == ["done", "done", "dropped"]
