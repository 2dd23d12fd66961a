import random

import pytest

from colony.errors import ColonyError
from colony.gate import landing
from colony.journal.events import Decided, Noted, Regressed
from tests.support.gates import BRANCH
from tests.support.repos import commit, git, write


def test_the_branch_moves_to_the_very_commit_that_was_tested(project):
    rig = project()
    start = rig.tip
    decided = rig.submit({"b": "new\n", "checks/tests.b": "b: True"}, note="Because.")
    assert decided.result == "landed"
    assert [job.commit for job in rig.jobs] == [rig.tip] == [decided.commit] == [rig.gate.tip]
    assert rig.repo.parents(rig.tip) == [start]
    assert "Because.\n\nColony-Task: T-001\nColony-Role: implementer" in rig.repo.message(rig.tip)
    names = ["breaker", "policy", "oscillation", "merge", "sensors", "baseline", "land"]
    assert [step.name for step in decided.steps if step.passed] == names
    assert (decided.tests_added, decided.files) == (1, ["b", "checks/tests.b"])
    assert rig.journal.events(Decided) == [decided]


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"a": "bad"}, "a is false"),
        ({"checks/tests.new": "new: False"}, "new is false"),
        ({"cannot-run": ""}, "toy: not found"),
        ({"exit-1": ""}, "no failing test in its report"),
        ({"checks/tests": ""}, "ran no test"),
    ],
)
def test_a_bad_change_is_refused_with_the_reason(project, files, words):
    rig = project()
    start = rig.tip
    decided = rig.submit(files)
    assert (decided.result, rig.tip, decided.steps[-1].passed) == ("refused", start, False)
    assert words in decided.reason


def test_a_sensor_that_runs_nowhere_stops_the_run_and_blames_no_task(project, toy):
    rig = project()
    toy.world["cannot-run"] = True
    with pytest.raises(ColonyError, match="toy: not found"):
        rig.submit({"b": "new"})
    assert rig.journal.events(Decided) == []
    with pytest.raises(ColonyError, match="cannot run"):
        rig.open().start()


def test_tests_that_were_red_block_nothing_until_they_have_passed(project):
    rig = project({"checks/tests.old": "old: f('old') == 'ok'"})
    assert rig.submit({"b": "new"}).result == "landed"
    (tests,) = rig.gate.health().sensors
    assert (tests.passing, tests.red, rig.gate.repairs_needed()) == (True, ["old"], [])
    assert rig.submit({"checks/tests.old": None}).result == "held"
    assert rig.submit({"old": "ok"}).result == "landed"
    rig.open().start()
    assert rig.submit({"old": "bad"}).result == "refused"


def test_no_change_needs_a_second_opinion_only_from_an_implementer(project):
    rig = project()
    held = rig.submit({})
    assert (held.result, held.holds[0].kind) == ("held", "no-change")
    assert rig.approve(held).result == "empty"
    assert rig.submit({}, role="simplifier").result == "empty"
    assert rig.jobs == []


def test_each_red_sensor_without_tests_gets_its_own_repair_before_any_work(project):
    files = {f"checks/{name}": f"x: f('{name}') == 'ok'" for name in ("smoke", "unit")}
    rig = project(files, {"smoke": {}, "unit": {}})
    assert [sensor.name for sensor in rig.gate.repairs_needed()] == ["smoke", "unit"]
    work = rig.change({"b": "new"})
    assert rig.gate.submit([work])[0].result == "deferred"
    assert rig.submit({"c": "no repair"}, kind="repair").result == "refused"
    assert rig.submit({"smoke": "ok", "a": "bad"}, kind="repair").result == "refused"
    assert rig.submit({"smoke": "ok"}, kind="repair").result == "landed"
    assert rig.submit({"smoke": "bad", "unit": "ok"}, kind="repair").result == "refused"
    assert rig.submit({"unit": "ok"}, kind="repair").result == "landed"
    assert rig.gate.submit([work])[0].result == "landed"
    assert rig.gate.breaker.state == "closed"


@pytest.mark.parametrize("sign", [1, -1])
def test_small_losses_of_a_number_cannot_add_up(project, sign):
    number = {"kind": "number", "tolerance": 1, "direction": "higher" if sign > 0 else "lower"}
    rig = project({"checks/size": f"x: {sign} * float(f('n'))", "n": "80"}, {"size": number})
    assert [rig.submit({"n": n}).result for n in ("90", "89.4")] == ["landed"] * 2
    rig.open().start()
    decided = rig.submit({"n": "88.8"})
    assert (decided.result, rig.read("n")) == ("refused", "89.4")
    assert f"the best {sign * 90.0}" in decided.reason


def test_changed_settings_start_a_new_baseline(project):
    rig = project({"checks/size": "x: int(f('n'))", "n": "80"}, {"size": {"kind": "number"}})
    rig.person_commits({"n": "10"})
    assert rig.gate.health().sensors[1].result == "failed"
    rig.open({"sensors": {"size": {"kind": "number", "command": "another"}}}).start()
    assert [(s.name, s.passing) for s in rig.gate.health().sensors] == [("size", True)]


def test_health_is_weighted_and_cached_by_tree_across_restarts(project):
    rig = project({"checks/lint": "x: False"}, {"lint": {"weight": 3}})
    rig.person_commits({})
    assert rig.open().health().score == 0.25
    assert rig.jobs == []


def test_a_break_by_a_person_needs_a_repair_but_is_blamed_on_no_task(project):
    rig = project({"checks/tests.more": "\n".join(f"t{n}: True" for n in range(20))})
    change = rig.change({"b": "new"})
    theirs = rig.person_commits({"a": "bad"})
    assert rig.gate.submit([change])[0].result == "landed"
    assert rig.repo.parent(rig.tip) == theirs
    rig.open().start()
    assert [sensor.red for sensor in rig.gate.repairs_needed()] == [["a"]]
    assert rig.journal.events(Regressed) == []
    assert rig.submit({}, kind="revert").result == "refused"
    repair = {"kind": "repair", "must_pass": ["tests"]}
    assert rig.submit({"c": "beside the point"}, **repair).result == "refused"
    assert rig.submit({"checks/tests": "steady: True"}, **repair).result == "held"
    assert rig.submit({"a": "ok"}, **repair).result == "landed"
    assert rig.gate.repairs_needed() == []


def test_a_change_is_tested_again_if_the_tip_moves_meanwhile(project, toy):
    rig = project({"checks/tests.both": "both: not (f('b') and f('c'))"})
    theirs = []
    toy.before_run = lambda job: theirs or theirs.append(rig.person_commits({"c": "theirs"}))
    assert rig.submit({"b": "ours"}).result == "conflict"
    assert rig.tip == theirs[0]


@pytest.mark.parametrize("text", ["fine", "clash"])
def test_commits_made_while_colony_lands_aside_are_merged_if_they_pass(project, text):
    rig = project({"checks/tests.both": "both: not (f('b') and f('c') == 'clash')"})
    git(rig.checkout, "switch", "-q", BRANCH)
    write(rig.checkout, {"b": "in the way"})
    ours = rig.submit({"b": "ours"}).commit
    (rig.checkout / "b").unlink()
    theirs = commit(rig.checkout, {"c": text})
    assert rig.submit({"d": "more"}).result == "landed"
    assert rig.repo.is_ancestor(ours, rig.gate.tip)
    assert rig.repo.is_ancestor(theirs, rig.gate.tip) == (text == "fine")
    assert rig.repo.is_ancestor(theirs, rig.tip)
    assert len(rig.journal.events(Noted)) == (text == "clash")


class Killed(BaseException):
    pass


@pytest.mark.parametrize("size", [1, 3])
@pytest.mark.parametrize("instant", ["before the move", "after the move", "while recording"])
def test_a_crash_leaves_one_decision_for_each_landing(project, monkeypatch, instant, size):
    rig = project()
    changes = [rig.change({f"file{n}": "new"}) for n in range(size)]
    owner, name = (landing, "_record") if instant == "while recording" else (rig.branch, "advance")
    real = getattr(owner, name)

    def dying(*arguments):
        if instant != "before the move":
            real(*arguments)
        raise Killed

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(owner, name, dying)
        rig.gate.submit(changes)
    rig.open().start()
    rig.open().start()
    known = [decided.change for decided in rig.journal.events(Decided)]
    assert known == ([] if instant == "before the move" else changes)
    rig.gate.submit([change for change in changes if change not in known])
    assert [decided.result for decided in rig.journal.events(Decided)] == ["landed"] * size
    assert git(rig.checkout, "log", "--format=%B", BRANCH).count("Colony-Task") == size


@pytest.mark.parametrize("seed", range(2))
def test_no_landing_loses_a_test_that_its_parent_passed_unless_approved(project, toy, seed):
    dice, names = random.Random(seed), [f"m{n}" for n in range(6)]
    files = {f"checks/tests.{n}": f"{n}: f('{n}') != 'bad'" for n in names}
    rig = project(files | {"checks/tests.pair": "pair: not (f('m0') == f('m1') == 'clash')"})
    start, landed, waived = rig.tip, [], {}

    def something():
        name, fresh = dice.choice(names), f"n{dice.randrange(10**6)}"
        test = f"checks/tests.{name}"
        bad = [{name: "bad"}, {test: None}, {test: f"{name}: None"}, {name: "bad", test: None}]
        bad += [{"cannot-run": ""}, {"exit-1": ""}, {"m0": "clash"}, {"m1": "clash"}, {}]
        good = [{name: fresh}, {fresh: "new"}, {f"checks/tests.{fresh}": f"{fresh}: True"}]
        return rig.change(dice.choice(dice.choice([bad, good])))

    for _ in range(8):
        changes = [something() for _ in range(dice.randint(1, 5))]
        decisions = rig.gate.submit(changes)
        assert [decided.change for decided in decisions] == changes
        decisions += [rig.approve(d) for d in decisions if d.holds and dice.random() < 0.3]
        landed += [decided for decided in decisions if decided.result == "landed"]
        waived |= {d.tip: {hold.subject for hold in d.holds} for d in landed}
        if landed and dice.random() < 0.3:
            undone = dice.choice(landed)
            added = {path.partition(".")[2] for path in undone.files if ".n" in path}
            waived[rig.revert(undone).tip] = added
        if dice.random() < 0.3:
            rig.open().start()

    def passing(revision):
        reading = toy.read(rig.repo.snapshot(revision), "tests", "junit", None)
        assert reading.ok
        return {test for test, result in reading.tests.items() if result == "passed"}

    line = rig.repo.first_parents(start, rig.tip)
    assert len(line) >= 3
    for revision in line:
        assert passing(rig.repo.parent(revision)) - passing(revision) <= waived[revision]
