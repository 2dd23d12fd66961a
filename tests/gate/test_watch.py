import pytest

from colony.gate.regression import SuspectFacts, action, total, weigh
from colony.journal.events import BreakerMoved, Regressed
from colony.settings import GateSettings

pytestmark = pytest.mark.slow


CHECKS = {"junit": "slow: f('b') != 'bad'", "exit": "x: f('b') != 'bad'"}
CHECKS["number"] = "x: 10 if f('b') == 'bad' else 100"


def watched(project, kind="junit", check=None, **files):
    sensors = {"slow": {"kind": kind, "when": "watch"}}
    return project({"checks/slow": check or CHECKS[kind], **files}, sensors)


def regressions(rig):
    rig.gate.watch()
    assert not rig.gate.watch_due()
    return rig.journal.events(Regressed)


@pytest.mark.parametrize("kind", CHECKS)
def test_a_regression_is_traced_into_a_batch_and_a_revert_lets_the_night_go_on(project, kind):
    rig = watched(project, kind)
    rig.submit({"c": "1"})
    _, culprit, _ = rig.gate.submit([rig.change(e) for e in ({"d": "1"}, {"b": "bad"}, {"e": "1"})])
    rig.submit({"f": "1"})
    assert rig.gate.watch_due()
    (found,) = regressions(rig)
    assert (found.action, found.commit, found.task) == (
        "revert",
        culprit.commit,
        culprit.change.task,
    )
    assert (rig.gate.breaker.state, rig.submit({"g": "1"}).result) == ("open", "deferred")
    assert rig.revert(culprit).result == "landed"
    assert (rig.read("b"), rig.read("e"), len(regressions(rig))) == (None, "1", 1)

    rig.open().start()
    assert rig.gate.breaker.state == "half-open"
    again = rig.submit({"b": "bad"})
    assert (again.result, again.steps[-1].name) == ("refused", "oscillation")
    assert rig.submit({"b": "bad", "h": "1"}, must_pass=["slow"]).result == "refused"
    decisions = rig.gate.submit([rig.change({name: "1"}) for name in "ijkl"])
    assert [decided.commit == decided.tip for decided in decisions] == [True, True, False, False]
    assert [e.state for e in rig.journal.events(BreakerMoved)] == ["open", "half-open", "closed"]


def test_the_same_fall_is_reported_once_and_holds_up_completion(project):
    rig = watched(project, check="\n".join([CHECKS["junit"], *(f"t{n}: True" for n in range(9))]))
    rig.submit({"b": "bad"})
    assert len(regressions(rig)) == 1
    assert rig.submit({"c": "1"}).result == "landed"
    assert [sensor.result for sensor in rig.open().health().sensors] == ["held", "failed"]
    assert len(regressions(rig)) == 1


def test_two_culprits_in_one_window_are_both_found(project):
    rig = watched(project, check="one: not f('b')\ntwo: not f('d')")
    landed = [rig.submit({name: "1"}) for name in "bcd"]
    assert [found.commit for found in regressions(rig)] == [landed[0].commit, landed[2].commit]


def test_a_landed_test_that_never_passed_is_a_fall(project):
    rig = watched(project)
    landed = rig.submit({"checks/slow.new": "new: False"})
    assert [(found.action, found.commit) for found in regressions(rig)] == [
        ("revert", landed.commit)
    ]
    assert rig.gate.repairs_needed()[0].red == ["new"]


def test_a_persons_commit_gets_a_repair_and_never_a_revert(project):
    rig = watched(project)
    theirs = rig.person_commits({"b": "bad"})
    rig.submit({"c": "1"})
    assert [(f.action, f.commit, f.task) for f in regressions(rig)] == [("repair", theirs, None)]


def test_a_failure_that_comes_and_goes_with_a_landing_gets_a_repair(project, toy):
    rig = watched(project, check="b: not f('b') or world['turns'].pop()\nother: True")
    toy.world["turns"] = [True, False, False] * 20
    rig.submit({"b": "racy"})
    assert [(found.action, found.score) for found in regressions(rig)] == [("repair", 0.8)]


@pytest.mark.parametrize("kind", ["junit", "exit"])
def test_a_failure_that_does_not_come_back_is_only_noted(project, toy, kind):
    rig = watched(project, kind, check="x: world.pop('ok', True)")
    rig.gate.submit([rig.change({name: "1"}) for name in "cd"])
    toy.world["ok"] = False
    assert [found.action for found in regressions(rig)] == ["note"]
    assert (rig.gate.repairs_needed(), rig.gate.breaker.state) == ([], "closed")


def test_a_revert_does_not_land_over_work_that_needs_it(project):
    rig = project()
    edited, needed = rig.submit({"b": "one\n"}), rig.submit({"c": "1"})
    rig.submit({"b": "two\n", "checks/tests.c": "c: f('c') == '1'"})
    tip = rig.tip
    assert [rig.revert(d).result for d in (edited, needed)] == ["conflict", "refused"]
    assert rig.tip == tip


def test_a_revert_may_give_back_what_its_change_gained(project):
    rig = project({"checks/size": "x: 50 + len(f('b'))"}, {"size": {"kind": "number"}})
    assert rig.revert(rig.submit({"b": "12345"})).result == "landed"
    assert rig.gate.repairs_needed() == []


@pytest.mark.parametrize(
    ("repeats", "text", "sensors", "landings", "expected"),
    [
        ("always", "nothing", 1, 30, "revert"),
        ("often", "from shop import cart", 2, 1, "revert"),
        ("often", "from shop import cart", 1, 30, "repair"),
        ("often", "nothing", 1, 1, "note"),
        ("no", "from shop import cart", 2, 1, "note"),
    ],
)
def test_evidence_adds_up_to_each_tier(repeats, text, sensors, landings, expected):
    facts = SuspectFacts(repeats, ["shop/cart.py"], ["tests/test_all.py"], text, sensors, landings)
    assert action(total(weigh(facts)), GateSettings(), revertible=True) == expected


def test_a_test_that_fails_only_among_the_others_is_traced_too(project):
    rig = watched(project, check="order: not (full and f('b'))\nother: True")
    culprit = rig.submit({"b": "pollutes"})
    rig.submit({"c": "1"})
    assert [(found.action, found.commit) for found in regressions(rig)] == [
        ("revert", culprit.commit)
    ]


def test_a_flake_during_bisection_does_not_excuse_the_tip(project, toy):
    rig = watched(project, "exit", check="x: not f('b') and world.pop('ok', True)")
    rig.submit({"c": "1"})
    culprit = rig.submit({"b": "1"})
    toy.world["ok"] = False
    assert [(f.action, f.commit) for f in regressions(rig)][-1] == ("revert", culprit.commit)


@pytest.mark.parametrize("kind", ["junit", "exit"])
def test_an_edit_to_a_watch_sensors_own_tests_is_judged_before_it_lands(project, kind):
    files = {"checks/test/slow/expected": "one", "b": "one"}
    rig = watched(project, kind, "x: f('b') == f('checks/test/slow/expected')", **files)
    held = rig.submit(dict.fromkeys(files, "two"))
    assert [hold.kind for hold in held.holds] == ["expectation-changed"]
    rig.jobs.clear()
    assert rig.submit({"tests/quick/expected": "1", "c": "1"}).result == "landed"
    assert not any("slow" in job.sensors for job in rig.jobs)
