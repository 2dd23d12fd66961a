"""What the reports say after real runs, with a scripted agent and a person's decisions."""

import json

from colony.ui.watch import state

SCRIPT = """
on T-002 && first break && echo goodbye > greeting.txt
on T-002 && told "tests/greeting.sh" && echo hello > greeting.txt
on T-003 && rm -f tests/greeting.sh && echo true > tests/other.sh
"""


def as_json(colony, *arguments):
    return json.loads(colony.run(*arguments, "--json"))


def as_text(colony, *arguments):
    return " ".join(colony.run(*arguments).split())


def results(colony):
    return [(one["task"], one["result"]) for one in as_json(colony, "log")["iterations"]["items"]]


def test_landings_a_refusal_and_each_decision_of_a_person_are_reported(colony):
    colony.tasks("Lands", "Breaks --after T-001", "Deletes --after T-002")
    colony.agent(SCRIPT)
    colony.build("4", code=3)
    first = [("T-001", "landed"), ("T-002", "refused"), ("T-002", "landed")]
    assert results(colony) == [*first, ("T-003", "held")]
    (need,) = as_json(colony, "status")["needs"]["items"]
    assert (need["kind"], need["commands"][1]) == ("held", "colony reject T-003")

    colony.run("reject", "T-003", "Keep that test")
    rejection = 'A person refused the held change of T-003 "Deletes" Keep that test'
    report = as_json(colony, "report")
    assert (report["totals"]["landed"], report["totals"]["refused"]) == (2, 2)
    assert [one["attempts"] for one in report["landings"]["items"]] == [1, 2]
    assert (report["needs"]["total"], report["decisions"]["total"]) == (0, 0)
    for command in (["report"], ["report", "--all"], ["log", "4"], ["explain", "T-003"]):
        assert rejection in as_text(colony, *command)
    assert results(colony) == [*first, ("T-003", "refused")]
    assert "held" not in as_text(colony, "log")
    assert as_json(colony, "explain", "T-003")["state"] == "refused"
    assert state.read(colony.paths).lists["log"][0].label == "refused"

    colony.build("1", code=3)
    colony.run("approve", "T-003", "It is obsolete")
    colony.run("revert", "T-001", "Wrong file")
    colony.run("plan", "update", "T-001", "--status", "dropped")
    totals = as_json(colony, "report")["totals"]
    assert (totals["landed"], totals["reverted"], totals["refused"]) == (3, 1, 2)
    report = as_json(colony, "report", "--run", "2")
    assert (report["run"]["number"], report["totals"]["refused"]) == (2, 0)
    assert [(one["text"], one["detail"]) for one in report["decisions"]["items"]] == [
        ('A person approved the held change of T-003 "Deletes"', "It is obsolete"),
        ('A person asked to revert T-001 "Lands"', "Wrong file"),
        ("A person decided: T-001 is dropped", ""),
    ]
    assert [one["kind"] for one in report["since"]["items"]] == ["landed", "reverted"]
    assert "Your decisions (3)" in as_text(colony, "report")
    earlier = as_json(colony, "report", "--run", "1")
    assert (earlier["totals"]["refused"], earlier["totals"]["reverted"]) == (2, 1)
    assert earlier["decisions"]["total"] == 0
    assert results(colony) == [*first, ("T-003", "refused"), ("T-003", "landed")]
    assert "approved by a person: It is obsolete" in as_text(colony, "explain", "T-003")
    history = as_json(colony, "explain", "T-001")["history"]["items"]
    assert [one["kind"] for one in history[-4:]] == ["landed", "decision", "reverted", "decision"]
    assert "Tasks done 2 of 2" in as_text(colony, "status")


def test_a_reviewers_refusal_reads_like_a_persons(colony):
    colony.tasks("Deletes")
    colony.agent("""
        on T-001 && rm -f tests/greeting.sh && echo true > tests/other.sh
        on reviewer && colony plan verdict fail "Keep that test"
    """)
    assert "(1 refused)" in colony.build("2", code=3)
    refusal = "(reviewer, T-001) refused the held change Keep that test"
    for command in (["report"], ["log", "1"], ["explain", "T-001"]):
        assert refusal in as_text(colony, *command)
    assert [one["kind"] for one in as_json(colony, "report")["refusals"]["items"]] == ["refused"]
    assert results(colony)[0] == ("T-001", "refused")
    assert as_json(colony, "explain", "T-001")["state"] == "refused"
