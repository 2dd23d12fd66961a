"""Finding the goal, making the plan, and following the user from branch to branch."""

import itertools
import json
import shutil
from contextlib import suppress

import pytest

from colony.project import archive
from colony.project.open import NothingToRun, open_project
from colony.project.options import Options
from tests.support.colonies import BRANCH, FILES
from tests.support.repos import commit, git, write


def test_init_shows_what_was_detected(colony):
    commit(colony.path, {"test_it.py": "def test_it():\n    assert 1\n"})
    (colony.path / "colony.toml").unlink()
    output = colony.run("init")

    assert "goal.md" in output and "pytest" in output
    assert colony.plan().branch_name == BRANCH


def test_a_folder_with_no_goal_is_left_as_it_was(colony):
    shutil.rmtree(colony.path / ".git")
    (colony.path / "goal.md").unlink()

    assert "no goal.md" in colony.build(code=1)
    assert not (colony.path / ".git").exists()


def test_bootstrap_plans_once(colony):
    write(colony.path, {"design/big.md": "\ufeff# Big design\r\n" + "A line of it.\r\n" * 4000})

    assert "The only task" in colony.run("bootstrap", "--goal", "design/big.md")
    assert colony.prompt(0).count("A line of it.\n") == 4000
    assert colony.plan().branch_name == "colony/big-design"
    assert "already has tasks" in colony.run("bootstrap", code=1)
    assert colony.turns() == ["bootstrap"]


def test_a_planner_that_plans_nothing_is_not_paid_twice(colony):
    colony.agent("exit")
    assert "created no task" in colony.build(code=1)
    assert colony.turns() == ["bootstrap"]


def test_another_branch_archives_the_run_and_switching_back_restores_it(colony):
    colony.tasks("one", "two")
    colony.build("1", code=3)
    colony.git("switch", "-c", "other")

    assert "Archived" in colony.build(code=4)
    assert not colony.paths.plan.exists()
    colony.build()
    assert colony.turns() == ["bootstrap", "T-001", "validator"]
    assert colony.plan().branch_name == f"{BRANCH}-2"

    colony.git("switch", "main")
    first, *rest = colony.build("0", code=3).splitlines()
    assert "paid by" in first and "".join(rest).count("Restored") == 1
    assert colony.turns() == ["T-001"]
    assert "iteration 1" in colony.paths.progress.read_text()

    colony.git("switch", BRANCH)
    assert "Archived" not in colony.build()
    assert colony.landed() == ["T-001", "T-002"]


def test_fresh_archives_for_good(colony):
    colony.tasks("one")
    assert "Archived" in colony.run("init", "--fresh")

    assert colony.plan().tasks == []
    (archived,) = colony.paths.folder.glob("archive/*/plan.json")
    assert json.loads(archived.read_text())["tasks"][0]["title"] == "one"


def test_a_plan_of_the_shell_tool_goes_on_where_it_stopped(colony):
    claim = {"iteration": 2, "role": "implementer"}
    steps = [{"description": "Begin", "done": True}]
    tasks = [
        {"id": "T-001", "title": "one", "status": "done"},
        {
            "id": "T-002",
            "title": "two",
            "status": "in-progress",
            "claimedBy": claim,
            "subtasks": steps,
        },
    ]
    plan = {"branchName": "work", "tasks": tasks, "metadata": {"totalIterations": 6}}
    write(colony.paths.folder, {"plan.json": json.dumps(plan)})
    colony.build()

    assert colony.landed() == ["T-002"]
    assert colony.task("T-002").subtasks[0].done
    assert [entry.iteration for entry in colony.plan().metadata.iteration_log] == [7, 8]


def test_an_unknown_setting_names_the_nearest_right_one(colony):
    colony.configure("[limits]\natempts = 2")
    assert "Did you mean attempts?" in colony.build(code=1)


def test_doctor_names_each_problem_and_changes_nothing(colony):
    assert "sh suite.sh" in colony.run("doctor")
    colony.configure('[agents.gone]\ncommand = ["no-such-cli"]\n[roles.reviewer]\nagent = "gone"')

    assert "no-such-cli" in colony.run("doctor", code=1)
    assert not colony.paths.folder.exists()


def test_the_demo_builds_a_program_and_has_one_change_refused(colony, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    output = colony.run("demo")

    (demo,) = tmp_path.glob("colony-demo-*/roman")
    assert "no model is called" in output
    assert "test_four_is_one_before_five" in output
    log = colony.git("-C", str(demo), "log", "--format=%s", "colony/roman-numerals")
    assert log.splitlines()[1:4] == [
        "Add the command line",
        "Read Roman numerals",
        "Write numbers as Roman numerals",
    ]


def test_a_wrong_command_leaves_the_plan_as_it_was(colony):
    colony.tasks("one")
    colony.run("init")
    write(colony.path, {"other.md": "# Other\n"})
    before = colony.paths.plan.read_bytes()

    assert "no goal at" in colony.run("init", "--fresh", "--goal", "typo.md", code=1)
    assert "1 task left" in colony.run("bootstrap", "--goal", "other.md", code=1)
    assert colony.paths.plan.read_bytes() == before
    assert "Archived" in colony.build("--fresh", "--goal", "other.md")
    assert colony.turns() == ["bootstrap", "T-001", "validator"]


def test_a_hand_made_plan_finds_a_goal_in_another_case_and_a_free_branch(colony):
    colony.git("mv", "goal.md", "GOAL.md")
    colony.git("switch", "-c", "colony")
    colony.tasks("one")
    colony.run("doctor")
    colony.run("init")

    assert (colony.plan().goal_file, colony.plan().branch_name) == (
        "GOAL.md",
        "colony-a-small-goal",
    )


def test_a_folder_of_code_is_not_built_from_nothing(colony):
    shutil.rmtree(colony.path / ".git")
    assert "git init" in colony.build(code=1)
    assert "git init" in colony.run("doctor", code=1)
    assert not (colony.path / ".git").exists()

    write(colony.path, {"suite.sh": None, "tests/greeting.sh": None})
    assert "not committed: greeting.txt" in colony.run("init")


def test_a_goal_in_a_subfolder_is_used_only_if_the_repository_tracks_that_folder(colony):
    top = colony.path
    write(top, {"idea/goal.md": "# An idea\n", "tests/goal.md": "# Better tests\n"})
    colony.path = top / "idea"
    assert "git init" in colony.build(code=1)
    assert not colony.paths.folder.exists()

    colony.path = top / "tests"
    colony.run("init")
    assert colony.plan().goal_file == "tests/goal.md"


def test_a_linked_worktree_with_a_detached_head_and_a_goal_outside(colony, tmp_path):
    linked = tmp_path / "colony-by hand"
    colony.git("worktree", "add", "--detach", str(linked))
    shutil.copy(colony.paths.settings, linked)
    write(tmp_path, {"My Goal.MD": "# Outside\n"})
    top, colony.path = colony.path, linked
    colony.build("--goal", "../My Goal.MD")

    colony.path = top
    assert "T-001.txt" in colony.files("colony/outside")
    assert "The only task" in colony.run("plan", "summary")
    (top / "goal.md").unlink()
    assert f"The plan is in {linked}" in colony.run("init")


def test_a_fix_for_a_failed_start_takes_effect_and_later_commits_are_named(colony):
    colony.tasks("one")
    colony.configure(sensors='[sensors.tests]\nkind = "exit"\ncommand = "./check"\n')
    colony.build(code=1)
    write(colony.path, {"check": "#!/bin/sh\n"})
    (colony.path / "check").chmod(0o755)
    commit(colony.path, {"check": "#!/bin/sh\n"})
    colony.build()

    tip = colony.git("rev-parse", BRANCH)
    commit(colony.path, {"later.txt": "", "goal.md": "# A small goal\n\nAnd more.\n"})
    colony.paths.settings.write_text(
        f"{colony.paths.settings.read_text()}[branch]\nfollow_base = false\n"
    )
    assert "lacks, which change: later.txt. `colony sync`" in colony.run("init")
    assert colony.git("rev-parse", BRANCH) == tip


def test_an_unborn_branchs_first_commit_becomes_the_start(colony):
    shutil.rmtree(colony.path / ".git")
    colony.git("init", "-b", "main")
    assert "not committed: greeting.txt" in colony.build(code=1)
    commit(colony.path, FILES)
    colony.build()

    assert colony.git("merge-base", "main", BRANCH) == colony.git("rev-parse", "main")


def track_plan(colony):
    colony.git("add", "-f", "agent-colony/plan.json")
    colony.git("commit", "-m", "Keep the plan")


@pytest.mark.parametrize("adopted", [True, False])
def test_a_tracked_plan_that_git_rolls_back_loses_nothing(colony, adopted):
    colony.tasks("one")
    if adopted:
        colony.run("init")
    track_plan(colony)
    colony.agent('on T-001 && colony plan create --title "found later"')
    colony.build("1", code=3)
    colony.git("checkout", ".")
    colony.build()

    assert colony.landed() == ["T-001", "T-002"]
    assert [entry.iteration for entry in colony.plan().metadata.iteration_log] == [1, 2, 3]


def test_a_tracked_plan_that_git_takes_away_is_not_replaced_unasked(colony):
    colony.git("branch", "other")
    colony.tasks("one", "two")
    colony.build("1", code=3)
    track_plan(colony)

    colony.git("switch", BRANCH)
    assert "Run Colony from main" in colony.build(code=1)
    colony.git("switch", "other")
    assert "Archived" in colony.build(code=4)
    colony.git("switch", "main")
    assert "Restored" in colony.build()
    assert colony.turns() == ["T-001", "T-002", "validator"]
    assert "iteration 1" in colony.paths.progress.read_text()


def test_a_clone_goes_on_from_the_remotes_branch(colony, tmp_path):
    colony.tasks("one", "two")
    colony.build("1", code=3)
    track_plan(colony)
    colony.path.rename(tmp_path / "origin")
    git(tmp_path, "clone", "origin", str(colony.path))
    colony.configure()
    colony.build()

    assert colony.landed() == ["T-001", "T-002"]


@pytest.mark.parametrize("reuse", [("build",), ("clean",)])
def test_a_killed_runs_work_survives_its_time_in_the_archive(colony, reuse):
    colony.tasks("one")
    colony.agent('first turn && echo half > half.txt && touch "$SHARED/begun" && await never')
    process = colony.start()
    colony.reached("begun")
    process.kill()
    process.wait()
    colony.git("switch", "-c", "other")
    colony.build(code=4)
    colony.run(*reuse)
    colony.git("switch", "main")
    colony.build()

    assert "half.txt" in colony.files(BRANCH)


@pytest.mark.parametrize("steps", range(6))
def test_a_crash_while_archiving_or_restoring_loses_nothing(colony, monkeypatch, steps):
    colony.tasks("one")
    monkeypatch.chdir(colony.path)
    write(colony.paths.folder, {"progress.txt": "A night's log"})
    write(colony.paths.state, {"transcripts/1.jsonl": "A turn"})

    def visit(branch):
        colony.git("switch", "-C", branch)
        with suppress(NothingToRun), open_project(Options()):
            pass

    def move(source, target):
        if next(moves) == steps:
            raise KeyboardInterrupt
        real(source, target)

    visit("main")
    real, moves = archive._move, itertools.count()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(archive, "_move", move)
        visit("other")
        visit("main")
    visit("main")

    assert colony.task("T-001").title == "one"
    assert colony.paths.progress.read_text() == "A night's log"
    assert colony.paths.transcript(1).read_text() == "A turn"
    assert not list(colony.paths.folder.glob("archive/*"))


def test_fresh_gets_past_a_damaged_plan_and_keeps_it(colony):
    write(colony.paths.folder, {"plan.json": "{ broken"})
    colony.run("init", code=1)
    colony.run("init", "--fresh")

    (archived,) = colony.paths.folder.glob("archive/*/plan.json")
    assert (archived.read_text(), colony.plan().tasks) == ("{ broken", [])
