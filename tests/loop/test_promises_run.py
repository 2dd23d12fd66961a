"""Promises, reported bugs and a changed goal in whole runs."""

import json

import pytest

from colony.journal.events import TurnEnded
from colony.journal.store import Journal
from colony.loop.replanning import AdoptGoal, end_planning, needs_planner
from colony.loop.role_notes import role_notes
from colony.plan.models import SELF, Plan, Promise, Task
from colony.project.goal import Goal

AGENT = """
if on bootstrap && ! told "The goal has changed"; then colony plan batch <<'END'
create --title Greet
promise add "It greets"
promise add "It takes a name"
promise add "It looks friendly"
promise assume "English is enough"
END
exit; fi
if on bootstrap; then told "+It waves" && told "1. It takes a name" && colony plan batch <<'END'
create --title Greet
create --title Wave
promise update 1 "It takes two names"
promise add "It waves"
END
exit; fi
on T-001 && colony plan signal bug "A long name is cut off" --path greeting.txt
on T-001 && colony plan signal bug "The suite forgets its exit code" --path suite.sh
if on validator && first look; then
    echo "test -e T-001.txt" > tests/name.sh
    told "S-001 (greeting.txt): A long name" && colony plan batch > "$SHARED/reply" <<'END'
promise show 0 tests/greting.sh
promise show 1 name.sh
promise tried 2 "Read the greeting"
not-reproduced S-002 "It exits with 1"
END
    colony plan promise show 0 greeting.sh
fi
"""


@pytest.mark.slow
def test_the_report_shows_each_promise_and_an_addition_plans_only_what_is_new(colony):
    def report():
        view = json.loads(colony.run("report", "--json"))
        return view, [(one["text"], one["state"]) for one in view["promises"]["items"]]

    colony.agent(AGENT)
    colony.build()
    view, promises = report()
    assert [state for _, state in promises] == ["shown", "shown", "tried"]
    assert view["promises"]["items"][1]["tests"][0]["ids"] == ["tests/name.sh"]
    assert view["promises"]["commit"] == colony.git("rev-parse", colony.plan().branch_name)
    assert (
        "tests/greting.sh is new, try: tests/greeting.sh" in (colony.shared / "reply").read_text()
    )
    assert [need["title"] for need in view["needs"]["items"]] == ["S-001 A long name is cut off"]
    assert "It exits with 1" in view["findings"]["items"][0]["why"]

    goal = colony.path / "goal.md"
    goal.write_text(goal.read_text() + "\nIt waves.\n")
    colony.build()
    view, promises = report()
    assert colony.turns()[3:] == ["bootstrap", "T-002", "validator"]
    assert not view["promises"]["outdated"]
    assert promises == [
        ("It greets", "shown"),
        ("It takes two names", "not-shown"),
        ("It looks friendly", "not-shown"),
        ("It waves", "not-shown"),
    ]


@pytest.mark.parametrize(
    ("ending", "now", "next_run"),
    [("finished", False, False), ("crashed", False, True), ("interrupted", True, True)],
)
def test_a_planner_that_breaks_down_is_asked_again_only_in_the_next_run(ending, now, next_run):
    plan = Plan(tasks=[Task(id="T-001", title="One")])
    AdoptGoal(digest="old").apply(plan, SELF)
    assert (needs_planner(plan, "old"), needs_planner(plan, "new")) == (False, True)
    who = {"iteration": 0, "role": "bootstrap", "slot": 0, "agent": "a"}
    end_planning(plan, TurnEnded(**who, ending=ending, goal="new"))
    assert needs_planner(plan, "new") == now
    AdoptGoal(digest="new").apply(plan, SELF)
    assert needs_planner(plan, "new") == next_run


@pytest.mark.parametrize("role", ["bootstrap", "validator"])
def test_a_long_list_is_bounded_in_the_prompt(tmp_path, role):
    tasks = [Task(id=f"T-{n}", title="Ünïcode " * 50, status="done") for n in range(500)]
    promises = [Promise(index=n, text="Ünïcode " * 50, tests=["t" * 900] * 20) for n in range(200)]
    with Journal(tmp_path) as journal:
        notes = role_notes(Plan(tasks=tasks, promises=promises), role, Goal("New"), journal)
    assert len(notes.encode()) < 2700 and "`colony plan promise list`" in notes
