"""Opens what release 0.1.0 stored, finds all of it, and carries the run on.

Only the command line and git are used, so these tests hold however the package is laid out.
`record.py` tells how the state came about.
"""

import json

import pytest

from colony.journal.events import RunEnded
from tests.released import stored
from tests.released.interface import answers, outputs
from tests.support.colonies import BRANCH

pytestmark = pytest.mark.slow


PLAN = json.loads((stored.RELEASE / "agent-colony" / "plan.json").read_text())
REFS = (stored.RELEASE / "refs.txt").read_text()
COMMITS = {name: commit for commit, name in map(str.split, REFS.splitlines())}
TIP = COMMITS[f"refs/heads/{BRANCH}"]


@pytest.fixture
def released(colony):
    stored.restore(colony)
    return colony


def pick(item, keys):
    return tuple(item[key] for key in keys.split())


def rows(items, keys):
    """Returns these keys of each item, in a list or in a listing that also has a total."""
    return [pick(item, keys) for item in (items["items"] if isinstance(items, dict) else items)]


def within(old, new):
    """Returns `new` without the keys that `old` lacks, since a later release may add keys."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: within(old[key], new[key]) for key in old if key in new}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(within, old, new))
    return new


def test_the_plan_is_found(released):
    shows = [f"plan show {task['id']}" for task in PLAN["tasks"]]
    found = answers(released, [*shows, "plan summary", "plan signals"])

    assert within(PLAN["tasks"], [found[show] for show in shows]) == PLAN["tasks"]
    assert dict(rows(found["plan summary"]["tasks"], "id state")) == {
        "T-001": "done",
        "T-002": "done",
        "T-003": "paused",
        "T-004": "done",
        "T-005": "blocked",
        "T-006": "blocked",
        "T-007": "dropped",
        "T-008": "in-progress",
        "T-009": "held",
        "T-010": "shelved",
    }
    assert rows(found["plan show T-002"]["votes"], "value reason") == [(1, "It comes next")]
    assert rows(found["plan show T-002"]["comments"], "message") == [("Mind the greeting",)]
    assert sorted(rows(found["plan signals"]["signals"], "id kind path state strength")) == [
        ("S-001", "pattern", "tests", "lesson", 0.467),
        ("S-002", "docs", "greeting.txt", "open", 0.397),
        ("S-003", "revert", "T-004.txt", "setback", 0.435),
        ("S-004", "refusal", "T-005.txt", "setback", 0.955),
        ("S-005", "revert", "T-003.txt", "setback", 0.489),
    ]
    assert "Each test is one shell script" in released.run("patterns", "export")


def test_the_history_and_the_state_of_the_gate_are_found(released):
    reports = ["report --all", *(f"report --all --run {run}" for run in (1, 2, 3))]
    explains = ["explain T-003", "explain T-009"]
    found = answers(released, [*reports, *explains, "status", "log --all", "log 11", "breaker"])
    killed, first, second, third = (found[report] for report in reports)

    status = found["status"]
    assert pick(status["run"], "number state tip workers") == (5, "killed", TIP, 2)
    needs = [("held", "T-009"), ("question", "T-006"), ("attempts", "T-005"), ("paused", None)]
    assert rows(status["needs"], "kind task") == rows(killed["needs"], "kind task") == needs
    assert rows(found["log --all"]["iterations"], "iteration role task ending result") == [
        (0, "bootstrap", None, "finished", None),
        (1, "implementer", "T-001", "finished", "landed"),
        (2, "implementer", "T-002", "finished", "landed"),
        (3, "implementer", "T-003", "finished", "landed"),
        (4, "implementer", "T-004", "finished", "landed"),
        (5, "implementer", "T-004", "finished", "landed"),
        (6, "validator", None, "finished", None),
        (7, "implementer", "T-005", "finished", "refused"),
        (8, "implementer", "T-006", "finished", None),
        (9, "implementer", "T-005", "finished", "refused"),
        (10, "implementer", "T-008", "killed", None),
        (11, "implementer", "T-009", "finished", "held"),
        (12, "reviewer", "T-009", "killed", None),
    ]
    assert "The test is obsolete." in found["log 11"]["transcript"]["items"][1]["text"]

    assert rows(first["landings"], "task reverted") == [
        ("T-001", False),
        ("T-002", False),
        ("T-003", True),
    ]
    assert released.git("rev-list", "--merges", BRANCH) == first["run"]["tip"], "the batch"
    assert rows(second["landings"], "iteration reverted") == [(4, True), (5, False)]
    assert rows(second["reverts"], "kind task") == [("regression", "T-004"), ("reverted", "T-004")]
    assert pick(second["proof"]["validation"], "passed evidence") == (False, "More is needed")
    assert (third["run"]["state"], third["totals"]["refused"]) == ("needs-person", 2)
    assert found["explain T-003"]["state"] == "reverted"
    assert "It was the wrong file" in found["explain T-003"]["why"]
    held = found["explain T-009"]
    assert rows(held["holds"], "kind subject") == [("test-gone", "tests/greeting.sh")]
    assert pick(held["steps"][-1], "name passed") == ("baseline", False)

    assert found["breaker"]["state"] == "closed"
    assert len(found["breaker"]["moves"]) == 3
    assert "from 1.00 to 0.67" in found["breaker"]["moves"][0]["detail"]
    for health in (status["health"], answers(released, ["health"])["health"]):
        assert pick(health, "score commit") == (1, TIP)
        assert rows(health["sensors"], "name result passed value flaky") == [
            ("tests", "held", 3, None, ["tests/flaky.sh"]),
            ("size", "held", 0, 1, []),
            ("slow", "held", 0, None, []),
        ]
        assert min(point["score"] for point in health["history"]) == pytest.approx(2 / 3)
    assert stored.refs(released) == REFS


def test_the_killed_run_goes_on_to_completion(released):
    released.run("approve", "T-009", "I agree")
    assert "tests/greeting.sh" not in released.files(BRANCH)

    steering = ["resume --path T-003.txt", "plan update T-005 --status dropped --reason Wrong"]
    outputs(released, [*steering, "plan comment T-006 English"])
    released.agent("""
        on T-008 && told "Take your time" && told "one shell script" && echo more >> draft.txt
        on T-006 && { colony plan update T-006 --status blocked --reason "Which font?"; exit; }
    """)
    released.build(code=4)

    assert released.git("show", f"{BRANCH}:draft.txt") == "half done\nmore"
    assert released.git("show", f"refs/colony/{PLAN['id']}/attempts/10:draft.txt") == "half done"
    assert "T-003.txt" not in released.files(BRANCH)
    found = answers(released, ["explain T-003", "plan show T-003", "plan show T-006"])
    assert pick(found["explain T-003"]["steps"][-1], "name passed") == ("oscillation", False)
    assert pick(found["plan show T-003"], "status attempts") == ("blocked", 2)
    assert found["plan show T-006"]["blocked"]["reason"] == "Which font?"

    outputs(released, [f"plan update T-00{n} --status dropped --reason Enough" for n in (3, 6)])
    released.build()

    found = answers(released, ["report", "log --all", "plan summary"])
    assert found["report"]["run"]["state"] == "complete"
    assert found["plan summary"]["counts"] == {"done": 5, "dropped": 4, "shelved": 1}
    turns = rows(found["log --all"]["iterations"], "iteration ending")
    assert [number for number, _ in turns] == list(range(17))
    assert [number for number, ending in turns if ending == "interrupted"] == [10, 12]
    form = "--format=%(trailers:key=Colony-Task,valueonly)"
    assert released.git("log", "--reverse", form, f"{TIP}..{BRANCH}").split() == ["T-009", "T-008"]
    attempts = {line for line in REFS.splitlines() if "/attempts/" in line}
    assert attempts <= set(stored.refs(released).splitlines())


def test_the_archived_run_comes_back_on_its_branch(released):
    released.git("switch", "--quiet", "earlier")
    released.build()

    found = answers(released, ["plan summary", "log --all", "report --run 1"])
    assert found["plan summary"]["branchName"] == "colony/an-earlier-goal"
    assert rows(found["plan summary"]["tasks"], "title status") == [("The only task", "done")]
    roles = [role for (role,) in rows(found["log --all"]["iterations"], "role")]
    assert roles == ["bootstrap", "implementer", "validator"]
    tip = COMMITS["refs/heads/colony/an-earlier-goal"]
    assert pick(found["report --run 1"]["run"], "state tip") == ("complete", tip)
    assert "The only task" in (released.path / "agent-colony" / "progress.txt").read_text()


def test_every_kind_of_event_and_state_is_read(released):
    stored.add_samples(released)
    found = answers(released, ["report --all --run 6", "log 90", "breaker"])
    report, turn = found["report --all --run 6"], found["log 90"]

    # RunStarted and RunEnded
    started = ("Sample goal", "claude", 4, False, "colony build --workers 4")
    assert pick(report["run"], "goal agent workers sandboxed again") == started
    ended = (
        "needs-person",
        "Sample ending",
        "Sample fix",
        TIP,
        "",
    )  # The branch is up to date now.
    assert pick(report["run"], "state reason fix tip catchUp") == ended
    assert released.events(RunEnded)[-1].catch_up == "git merge sample"
    # TurnStarted and TurnEnded
    assert pick(turn, "task title model seconds") == ("T-010", "Sample turn", "sample-model", 42)
    assert pick(turn, "detail summary compacted") == ("Sample detail", "Sample summary", True)
    assert pick(turn, "commit files") == (TIP, ["sample.txt"])
    assert pick(turn["verdict"], "passed evidence") == (True, "Sample evidence")
    assert pick(turn["spend"], "cost tokens estimated") == (1.25, 970, True)
    # Decided
    results = [passage["outcome"]["kind"] for passage in turn["gate"]]
    assert results == ["deferred", "conflict", "refused", "held", "empty", "landed"]
    assert rows(turn["gate"][0]["steps"], "name passed detail") == [("policy", True, "Sample step")]
    assert rows(report["refusals"], "detail") == [("Sample refused",)]
    assert rows(report["conflicts"], "detail") == [("Sample conflict",)]
    assert "clash.txt" in str(report["conflicts"]["items"][0]["evidence"])
    assert rows(report["landings"], "commit files added removed testsAdded") == [(TIP, 1, 11, 5, 3)]
    (approval,) = report["approvals"]["items"]
    assert pick(approval, "reason authorReason") == ("Sample approval", "Sample note")
    hold = ("test-skipped", "skipped test", "Sample hold")
    assert rows(approval["holds"], "kind subject detail") == [hold]
    # Measured
    (sensor,) = report["proof"]["sensors"]
    assert pick(sensor, "name kind when result") == ("sample", "number", "watch", "failed")
    assert pick(sensor, "score weight passed failed skipped") == (0.25, 2, 7, 2, 1)
    assert pick(sensor, "value target direction seconds") == (12.5, 10, "lower", 1.5)
    assert pick(sensor, "red flaky detail") == (["red test"], ["flaky test"], "Sample reading")
    # Regressed
    assert rows(report["reverts"], "task detail") == [("T-010", "Sample regression")]
    assert "Sample suspicion" in report["reverts"]["items"][0]["evidence"][0]
    # Waited, BreakerMoved, Noted and the breaker's state
    assert rows(report["waits"], "detail") == [("Sample wait",)]
    moved, noted = report["incidents"]["items"]
    assert (moved["detail"], noted["text"]) == ("Sample opening", "Sample warning")
    assert pick(found["breaker"], "state cause reason") == ("open", "attempts", "Sample opening")

    # Faded, and a landing that a crash cut short: only the next run acts on these.
    released.build("0", code=3)
    found = answers(released, ["plan signals", "log 90"])
    assert ("S-002",) not in rows(found["plan signals"]["signals"], "id")
    assert found["log 90"]["gate"][-1]["outcome"]["detail"] == "Sample recovery"
