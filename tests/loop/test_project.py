"""Finding the goal, making the plan, and following the user from branch to branch."""

import json
import shutil

from tests.support.colonies import BRANCH
from tests.support.repos import commit, write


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
    assert not colony.places.plan.exists()
    colony.build()
    assert colony.turns() == ["bootstrap", "T-001", "validator"]
    assert colony.plan().branch_name == f"{BRANCH}-2"

    colony.git("switch", "main")
    assert "Restored" in colony.build("0", code=3)
    assert colony.turns() == ["T-001"]
    assert "iteration 1" in colony.places.progress.read_text()

    colony.git("switch", BRANCH)
    assert "Archived" not in colony.build()
    assert colony.landed() == ["T-001", "T-002"]


def test_fresh_archives_for_good(colony):
    colony.tasks("one")
    assert "Archived" in colony.run("init", "--fresh")

    assert colony.plan().tasks == []
    (archived,) = colony.places.folder.glob("archive/*/plan.json")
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
    write(colony.places.folder, {"plan.json": json.dumps(plan)})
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
    assert not colony.places.folder.exists()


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
