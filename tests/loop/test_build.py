"""The main job, through the command line, on real git, with a script for an agent."""

import shutil
import subprocess

import pytest

from colony.journal.events import Decided, TurnEnded
from tests.support.colonies import BRANCH, Colony
from tests.support.repos import commit, make_repo, write


def test_a_goal_becomes_a_plan_and_tested_commits(colony):
    output = colony.build()

    assert colony.turns() == ["bootstrap", "T-001", "validator"]
    assert colony.statuses() == ["done"]
    assert colony.read("T-001.txt") == "T-001"
    message = colony.git("log", "-1", "--format=%B", BRANCH)
    assert message.startswith("The only task\n")
    assert message.endswith("Colony-Task: T-001\nColony-Role: implementer\nColony-Iteration: 1")
    assert "1 passed" in output and f"git merge {BRANCH}" in output
    assert "iteration 1: implementer T-001" in colony.paths.progress.read_text()
    assert all("# A small goal" in colony.prompt(iteration) for iteration in range(3))

    colony.build()
    assert len(colony.turns()) == 3, "a complete run costs nothing to run again"


def test_the_roles_keep_their_cadence_and_a_reviewers_edits_never_land(colony):
    colony.tasks(*"abcde")
    colony.agent("""
        on reviewer && echo no > reviewer.txt
        on simplifier && echo yes > simplifier.txt
    """)
    colony.run("build", "--review-every", "3", "--simplify-every", "7")

    assert colony.turns() == [
        *("T-001", "T-002", "reviewer", "T-003", "T-004", "reviewer"),
        *("simplifier", "T-005", "validator"),
    ]
    assert "simplifier.txt" in colony.files()
    assert "reviewer.txt" not in colony.files()
    assert "git show COMMIT" in colony.prompt(3) and "git log -p" in colony.prompt(7)


def test_a_change_that_breaks_a_test_never_lands_and_its_author_is_told_why(colony):
    colony.tasks("one")
    colony.agent("""
        if on T-001 && ! told tests/greeting.sh; then echo bye > greeting.txt; echo x > kept.txt
        elif on T-001; then echo hello again > greeting.txt; fi
    """)
    colony.build()

    assert [decided.result for decided in colony.events(Decided)] == ["refused", "landed"]
    assert colony.landed() == ["T-001"]
    assert colony.read("greeting.txt") == "hello again"
    assert "kept.txt" in colony.files(), "the second attempt went on from the first"
    refused = f"refs/colony/{colony.plan().id}/attempts/1"
    assert colony.git("show", f"{refused}:greeting.txt") == "bye"


def test_partial_work_carries_over_and_costs_no_attempt(colony):
    colony.tasks("one")
    colony.agent("on T-001 && [ ! -e half.txt ] && { echo half > half.txt; exit; }")
    colony.build()

    assert colony.turns() == ["T-001", "T-001", "validator"]
    assert colony.landed() == ["T-001"]
    assert {"half.txt", "T-001.txt"} <= set(colony.files())
    assert colony.task("T-001").attempts == 0


def test_a_task_that_cannot_be_done_is_set_aside_and_the_rest_go_on(colony):
    colony.tasks("impossible", "easy", "later --after T-001")
    colony.agent("on T-001 && { finish; exit 1; }")
    output = colony.build(code=4)

    assert colony.statuses() == ["blocked", "done", "blocked"]
    assert colony.turns() == ["T-001", "T-002", "T-001", "T-001"]
    assert "T-001" in output

    colony.agent()
    colony.run("retry", "T-001")
    colony.build()
    assert colony.landed() == ["T-002", "T-001", "T-003"]


def test_a_validator_that_crashes_or_says_nothing_never_completes_a_run(colony):
    colony.tasks("one")
    colony.agent("""
        on validator && first crash && { colony plan verdict pass "Looks fine"; exit 1; }
        on validator && { echo "All done. The goal is complete."; exit; }
    """)
    colony.build(code=4)

    assert colony.turns() == ["T-001", *["validator"] * 3, "implementer", "validator"]
    assert "with no task" in colony.prompt(5)


def test_a_validators_failing_tests_become_the_start_of_its_task(colony):
    colony.tasks("one")
    colony.agent("""
        if on validator && [ ! -e T-002.txt ]; then
            echo "test -e T-002.txt" > tests/second.sh
            colony plan create --title "Write the second file"
            colony plan verdict fail "The second file is missing"
            exit
        fi
    """)
    colony.build()

    assert colony.turns() == ["T-001", "validator", "T-002", "validator"]
    assert "tests/second.sh" in colony.git("show", "--name-only", "--format=", BRANCH)


def test_a_pass_does_not_count_when_the_validators_own_tests_fail(colony):
    colony.tasks("one")
    colony.agent('on validator && echo "test -e T-002.txt" > tests/second.sh')
    colony.build()

    assert colony.turns() == ["T-001", "validator", "T-002", "validator"]


def test_a_voted_down_task_does_not_hold_up_completion(colony):
    colony.tasks("one", "two", "unwanted")
    colony.agent('on implementer && colony plan vote T-003 -1 "Not in the goal"')
    output = colony.build()

    assert colony.landed() == ["T-001", "T-002"]
    assert "T-003" in output


def test_the_users_checkout_is_untouched_by_agents_and_by_their_tests(colony):
    colony.tasks("one")
    write(colony.path, {"greeting.txt": "my edit\n", "notes.txt": "mine\n"})
    before = colony.git("status", "--porcelain")
    colony.agent(f"""
        echo agent > {colony.path}/greeting.txt
        echo agent > {colony.path}/.git/agent
        on T-001 && echo "echo test > {colony.path}/notes.txt; true" > tests/rude.sh
    """)
    output = colony.build()

    assert "tests/rude.sh" in colony.files()
    assert (colony.path / "greeting.txt").read_text() == "my edit\n"
    assert (colony.path / "notes.txt").read_text() == "mine\n"
    assert not (colony.path / ".git/agent").exists()
    assert colony.git("status", "--porcelain") == before
    assert colony.git("branch", "--show-current") == "main"
    assert "greeting.txt, notes.txt" in output


def test_a_sensor_that_cannot_run_stops_the_run_before_any_agent(colony):
    colony.configure(sensors='[sensors.tests]\ncommand = "no-such-runner"')
    output = colony.build(code=1)

    assert "no-such-runner" in output
    assert colony.events(TurnEnded) == []


def test_an_implementer_may_claim_another_task_and_gets_that_tasks_files(colony):
    colony.tasks("one", "two")
    colony.agent("on T-001 && { echo half > half.txt; exit; }")
    colony.build("1", code=3)
    colony.agent("""
        if on T-001 && first swap; then
            colony plan claim T-002; COLONY_TASK=T-002
        fi
    """)
    colony.build()

    assert colony.landed() == ["T-002", "T-001"]
    assert "half.txt" not in colony.files(f"{BRANCH}~")
    assert "half.txt" in colony.files()


def test_a_split_hands_the_work_to_the_first_part(colony):
    colony.tasks("big", "later --after T-001")
    colony.agent("on T-001 && { echo x > begun.txt; colony plan split T-001 left right; exit; }")
    colony.build()

    assert colony.landed() == ["T-003", "T-004", "T-002"]
    assert "begun.txt" in colony.files(f"{BRANCH}~2")


def test_a_local_edit_in_the_way_costs_no_task_anything(colony):
    colony.tasks("one", "two")
    colony.run("init")
    colony.git("switch", "-c", BRANCH)
    write(colony.path, {"T-001.txt": "mine\n"})
    output = colony.build()

    assert colony.statuses() == ["done", "done"]
    assert (colony.path / "T-001.txt").read_text() == "mine\n"
    assert "T-002.txt" in colony.files(f"refs/colony/{colony.plan().id}/tip")
    assert "git " in output and "merge --ff-only" in output


def test_a_persons_commit_during_the_run_is_picked_up(colony):
    colony.tasks("one", "two")
    colony.run("init")
    colony.git("switch", "-c", BRANCH)
    colony.agent('on T-001 && { touch "$SHARED/working"; await committed; }')
    build = colony.start()
    colony.reached("working")
    theirs = commit(colony.path, {"person.txt": "mine\n"})
    colony.release("committed")

    assert build.wait(60) == 0
    assert colony.git("rev-parse", f"{BRANCH}~2") == theirs
    assert (colony.path / "T-002.txt").exists()


def test_a_project_can_override_a_prompt(colony):
    colony.tasks("one")
    write(
        colony.paths.folder,
        {"prompts/implementer.md": "Use {{ tabs }}.", "patterns.txt": "Be kind."},
    )
    colony.build("1", code=3)

    assert "Use {{ tabs }}." in colony.prompt(1)
    assert "Be kind." in colony.prompt(1)
    assert "You are the implementer" not in colony.prompt(1)


@pytest.mark.slow
def test_a_repository_with_hooks_signing_a_submodule_and_copied_files(tmp_path):
    (folder := tmp_path / "a folder").mkdir()
    colony = Colony(folder)
    library = make_repo(tmp_path / "library", {"part.txt": "part\n"})
    colony.git("-c", "protocol.file.allow=always", "submodule", "add", str(library), "vendor/lib")
    needs = "grep -q part vendor/lib/part.txt && grep -q TOKEN .env\n"
    commit(colony.path, {"tests/needs.sh": needs, ".gitignore": ".env\n"})
    write(colony.path, {".env": "TOKEN=Zq8vX2mN4pL7rT9wK3yB6dF1\n"})
    colony.configure('[workspace]\ncopy = [".env"]')
    subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", tmp_path / "key"], check=True)
    for setting in [("gpg.format", "ssh"), ("commit.gpgSign", "true"), ("user.signingKey", "/no")]:
        colony.git("config", *setting)
    for name in ("pre-commit", "commit-msg", "post-checkout", "reference-transaction"):
        write(colony.path, {f".git/hooks/{name}": f"#!/bin/sh\ntouch '{tmp_path}/hook'\n"})
        (colony.path / ".git/hooks" / name).chmod(0o755)
    assert "cannot sign unattended" in colony.build(code=1)

    colony.git("config", "user.signingKey", str(tmp_path / "key"))
    colony.agent("sh tests/needs.sh || exit 1; cat .env; git commit -qam mine --allow-empty")
    assert "2 passed, 0 failed" in colony.build()

    landed = colony.git("cat-file", "commit", BRANCH)
    assert colony.git("diff", "--name-only", "main", BRANCH) == "T-001.txt"
    assert "BEGIN SSH SIGNATURE" in landed
    assert "Zq8vX2" not in landed + colony.paths.progress.read_text()
    assert not (tmp_path / "hook").exists()


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="git-lfs is not installed")
def test_an_agent_can_read_change_and_compare_lfs_files(colony):
    colony.git("lfs", "install", "--local")
    colony.git("lfs", "track", "*.bin")
    colony.git("add", ".gitattributes")
    commit(colony.path, {"a.bin": "payload\n", "tests/lfs.sh": "grep -q payload a.bin\n"})
    colony.tasks("one")
    colony.agent("if on T-001; then echo more >> a.bin; git diff HEAD || exit 1; fi")

    assert "2 passed, 0 failed" in colony.build()
    assert colony.git("cat-file", "--filters", f"{BRANCH}:a.bin") == "payload\nmore"


def test_a_planner_may_begin_with_plan_init(colony):
    colony.agent("colony plan init || exit 1")
    assert "The only task" in colony.run("bootstrap")
