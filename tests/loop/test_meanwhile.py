"""What a person does to the plan, the goal and the branch while work is in flight."""

import json

import pytest

from colony.files import write_atomic
from colony.journal.events import Decided, Noted, TurnEnded
from tests.support.colonies import until

WAITS = 'on T-001 && first turn && { echo half > half.txt; touch "$SHARED/working"; await go; }\n'


def delete(colony, id):
    plan = json.loads(colony.paths.plan.read_bytes())
    plan["tasks"] = [task for task in plan["tasks"] if task["id"] != id]
    write_atomic(colony.paths.plan, json.dumps(plan).encode())


def test_deleting_the_task_in_flight_stops_no_other(colony):
    colony.tasks("one", "two")
    colony.agent(WAITS)
    build = colony.start()
    colony.reached("working")
    delete(colony, "T-001")
    colony.release("go")

    assert build.wait(60) == 0
    assert colony.landed() == ["T-002"]
    assert "half.txt" in colony.files(colony.events(TurnEnded)[0].commit)


@pytest.mark.parametrize("how", ["dropped", "deleted"])
def test_a_change_that_is_withdrawn_during_its_test_does_not_land(colony, how):
    colony.tasks("one", "two")
    slow = f"if [ -e T-001.txt ]; then touch {colony.shared}/testing; sleep 300; fi"
    colony.configure(sensors=f'[sensors.slow]\ncommand = "{slow}"')
    build = colony.start()
    colony.reached("testing")
    if how == "deleted":
        delete(colony, "T-001")
    else:
        colony.run("plan", "update", "T-001", "--status", "dropped")

    assert build.wait(60) == 0
    assert [decided.change.task for decided in colony.events(Decided)] == ["T-002"]
    assert "T-001.txt" not in colony.files()


def test_a_commit_reaches_the_next_agent_though_nothing_lands_in_between(colony):
    colony.tasks("one")
    colony.agent(WAITS + "on T-001 && [ ! -e mine.txt ] && exit 1")
    build = colony.start()
    colony.reached("working")
    colony.git("switch", "-q", colony.plan().branch_name)
    (colony.path / "mine.txt").write_text("mine\n")
    colony.git("add", "mine.txt")
    colony.git("commit", "-qm", "Help the agent")
    (colony.path / "goal.md").write_text("")
    until(lambda: any("stays in force" in note.text for note in colony.events(Noted)))
    colony.release("go")

    assert build.wait(60) == 0
    assert colony.turns() == ["T-001", "T-001", "validator"]
    assert {"half.txt", "mine.txt"} <= set(colony.files())
