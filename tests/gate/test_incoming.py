"""Merging the base branch through the gate, alone and as a task's resolution."""

import random
from contextlib import suppress
from itertools import pairwise

import pytest

from colony.gate.entry import Rejection
from colony.gate.incoming import Incoming
from colony.jobs.merge import carry
from colony.plan.models import ChangeKind
from colony.sensors.baseline import failing
from colony.sensors.reading import Reading
from tests.support.gates import BRANCH, Rig
from tests.support.merges import merge
from tests.support.repos import commit, git, make_repo

PYTHON = {"calc.py": "ONE = 1\n", "test_calc.py": "def test_it(): ...\n"}
NODE = {"package.json": '{"scripts": {"test": "node --test"}}', "a.test.js": ""}


def team(rig, files):
    return commit(rig.checkout, files, "The team's")


def sync(rig):
    rig.gate.merge(git(rig.checkout, "rev-parse", "main"), "Merge main")


def stopped(rig):
    tip = rig.tip
    with pytest.raises(Rejection) as caught:
        sync(rig)
    assert rig.tip == tip
    return caught.value


def resolve(rig, files):
    """Submits the merge of main as an agent would leave it, with these files written."""
    base = git(rig.checkout, "rev-parse", "main")
    work = Incoming.of(rig.repo, rig.tip, base).as_work()
    handed = rig.repo.commit(carry(rig.repo, rig.settings, work, rig.tip).tree, [rig.tip], "Start")
    change = rig.change(files, on=handed, kind=ChangeKind.REPAIR, merges=base)
    change.commit = rig.repo.commit(change.commit, [rig.tip], "Attempt")
    return rig.gate.submit([change])[0]


def test_what_the_gate_would_hold_or_refuse_from_an_agent_comes_in_from_the_base(project):
    rig = project({"goal.md": "A goal.", "log": "one\n"})
    ours = rig.submit({"b": "ours", "log": "one\nours\n"}).commit
    theirs = team(rig, {"checks/tests": "steady: True", "goal.md": "More.", "log": "one\ntheirs\n"})
    rig.jobs.clear()
    sync(rig)

    assert list(rig.repo.parents(rig.tip)) == [ours, theirs]
    assert [job.commit for job in rig.jobs] == [rig.tip]
    assert (rig.read("goal.md"), sorted(rig.read("log").split())) == (
        "More.",
        ["one", "ours", "theirs"],
    )
    assert rig.submit({"a": "no test minds"}).result == "landed"


def test_a_branch_with_nothing_of_its_own_is_fast_forwarded(project):
    rig = project()
    theirs = team(rig, {"c": "theirs"})
    sync(rig)
    assert rig.tip == rig.gate.tip == theirs


def test_tests_and_numbers_that_the_base_broke_are_not_the_branchs_to_repair(project):
    rig = project({"checks/size": "x: int(f('n'))", "n": "80"}, {"size": {"kind": "number"}})
    rig.submit({"b": "ours"})
    team(rig, {"a": "broken", "n": "60", "checks/tests.new": "red: False"})
    sync(rig)

    assert rig.read("a") == "broken"
    assert (rig.gate.repairs_needed(), rig.gate.breaker.state) == ([], "closed")
    assert rig.submit({"c": "more"}).result == "landed"
    assert rig.submit({"n": "50"}).result == "refused"


@pytest.mark.parametrize("files", [{"exit-1": ""}, {"cannot-run": ""}])
def test_a_base_that_would_hide_every_fault_waits(project, files):
    rig = project()
    rig.submit({"b": "ours"})
    team(rig, files)
    rejection = stopped(rig)
    assert (rejection.result, "on it alone" in rejection.reason) == ("deferred", True)


def test_a_red_base_does_not_excuse_undoing_what_the_branch_mended(project):
    rig = project({"checks/tests.old": "old: f('b') == 'mended' and not f('c')"})
    rig.submit({"b": "mended"})
    team(rig, {"c": "theirs"})
    assert stopped(rig).result == "refused"


def test_a_clean_merge_that_fails_is_resolved_by_a_task(project):
    rig = project()
    ours = rig.submit({"b": "old name"}).commit
    theirs = team(rig, {"checks/tests.names": "names: 'old' not in f('b')", "goal.md": "More."})
    assert stopped(rig).result == "refused"
    assert resolve(rig, {}).result == "refused"
    assert resolve(rig, {"b": "new name", "goal.md": "Less."}).result == "refused"
    gone = resolve(rig, {"checks/tests.names": None})
    assert {(hold.kind, hold.subject) for hold in gone.holds} == {
        ("test-gone", "names"),
        ("side-dropped", "checks/tests.names"),
    }

    landed = resolve(rig, {"b": "new name"})
    assert (landed.result, landed.files) == ("landed", ["b"])
    assert list(rig.repo.parents(rig.tip)) == [ours, theirs]


def test_a_conflict_is_resolved_with_both_sides_kept(project):
    rig = project({"c": "start\n"})
    rig.submit({"c": "ours\n", "checks/tests.ours": "ours: True"})
    team(rig, {"c": "theirs\n", "checks/tests": "steady: True"})
    assert (stopped(rig).result, stopped(rig).conflicts) == ("conflict", ["c"])
    assert "conflict markers" in resolve(rig, {}).reason
    for side in ("ours", "theirs"):
        held = resolve(rig, {"c": f"{side}\n"})
        assert [(hold.kind, hold.subject) for hold in held.holds] == [("side-dropped", "c")]

    assert rig.approve(held).result == "landed"
    assert rig.repo.is_ancestor("main", rig.tip)


def test_a_squash_of_the_first_landings_does_not_conflict_with_them(project):
    rig = project()
    rig.submit({"b": "first\n"})
    merge(rig.checkout, BRANCH, "retitled squash")
    team(rig, {"b": "edited since\n"})
    rig.submit({"c": "second"})
    sync(rig)
    assert (rig.read("b"), rig.read("c")) == ("edited since\n", "second")


def test_the_sensors_follow_a_base_that_changes_its_toolchain(tmp_path):
    def measure(repo, job):
        files = repo.snapshot(job.commit)

        def read(command):
            test = "test_calc.py" if "pytest" in command else "a.test.js"
            ok = not job.broken and not (test == "a.test.js" and "clash.txt" in files)
            result = {"t": "passed" if ok else "failed"}
            return Reading(ran=test in files, ok=ok, tests=result, files={"t": test})

        return {name: read(sensor.command) for name, sensor in job.sensors.items()}

    rig = Rig(make_repo(tmp_path / "project", PYTHON), measure=measure)
    rig.gate.start()
    landed = rig.submit({"clash.txt": "ours"})
    team(rig, dict.fromkeys(PYTHON) | NODE)
    assert stopped(rig).result in ("refused", "deferred")

    rig.revert(landed)
    sync(rig)
    assert ["pytest" in sensor.command for sensor in rig.gate.sensors.values()] == [False]
    assert rig.submit({"clash.txt": "again"}).result == "refused"


@pytest.mark.parametrize("seed", range(3))
def test_no_merge_lands_a_failure_that_neither_side_has(project, toy, seed):
    names, chance = "wxyz", random.Random(seed)
    pairs = [
        f"{a}{b}: not (f('{a}') == 'ours' and f('{b}') == 'theirs')" for a, b in pairwise(names)
    ]
    rig = project({"checks/tests.pairs": "\n".join(pairs)})

    def red(commit):
        return set(failing(toy.read(rig.repo.snapshot(commit), "tests", "junit", None)))

    for step in range(5):
        rig.submit({chance.choice(names): "ours"})
        base = team(rig, {chance.choice([*names, "a"]): "theirs", "step": str(step)})
        tip = rig.tip
        with suppress(Rejection):
            sync(rig)
            assert rig.repo.is_ancestor(base, rig.tip) and rig.repo.is_ancestor(tip, rig.tip)
        assert red(rig.tip) <= red(tip) | red(base)
        assert rig.gate.repairs_needed() == []
