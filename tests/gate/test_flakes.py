import random
import re

import pytest

from benchmarks.flakes import RATES, at_the_gate, with_both_sides_rerun
from colony.gate.flaky import Reruns, chance
from colony.journal.events import Decided
from colony.sensors.baseline import first_baseline
from colony.sensors.failure_line import failure_line
from colony.sensors.reading import Reading
from colony.settings import Sensor
from tests.support.colonies import Colony


class Coin:
    """A runner whose one doubtful test fails at a given rate on each commit."""

    def __init__(self, rates):
        self.rates, self.random, self.runs = rates, random.Random(7), 0

    def rerun(self, commit, name, sensor, tests, full):
        self.runs += 1
        result = "failed" if self.random.random() < self.rates[commit] else "passed"
        return Reading(tests={"t": result} | ({} if tests else {"other": "passed"}))


def simulate(change, parent, known=(), trials=2000):
    """The share that is refused and the mean number of reruns, given a first failure."""
    coin = Coin({"change": change, "parent": parent})
    old = first_baseline(
        Sensor(kind="junit", command="x"), "parent", Reading(tests={"t": "passed"})
    )
    failed = Reading(tests={"t": "failed", "other": "passed"})
    reruns = Reruns(coin, "tests", old, "change", failed, known, 20)
    refused = sum(bool(reruns.against("parent", ["t"]).broken) for _ in range(trials))
    return refused / trials, coin.runs / trials


def test_the_exact_test_gives_the_textbook_values():
    assert chance(4, 4, 0, 4) == pytest.approx(1 / 70)
    assert chance(3, 4, 1, 4) == pytest.approx(17 / 70)


def test_a_plain_break_is_always_refused_after_eight_small_reruns():
    assert simulate(1, 0, trials=1) == (1, 8)


@pytest.mark.parametrize("rate", [0.02, 0.1, 0.3, 0.5, 0.7])
def test_a_flake_almost_never_costs_an_attempt(rate):
    assert simulate(rate, rate)[0] < 0.015
    assert simulate(rate, rate, known=["t"])[0] < 0.005


@pytest.mark.parametrize(("rate", "least"), [(0.5, 0.93), (0.8, 0.99)])
def test_a_steady_test_made_clearly_flaky_is_refused(rate, least):
    assert simulate(rate, 0)[0] > least


@pytest.mark.parametrize("rate", [0.1, 0.3, 0.5])
def test_a_known_flake_that_now_always_fails_is_refused(rate):
    assert simulate(1, rate, known=["t"])[0] > 0.98


@pytest.mark.parametrize("whole", [True, False])
def test_fewer_reruns_of_plain_breaks_refuse_no_more_flakes(whole):
    slack = 1 if whole else 1.15
    for rate in RATES:
        assert at_the_gate(rate, whole) <= slack * with_both_sides_rerun(rate, whole)


def lint_runs(rig, change):
    """How often a refusal runs the exit sensor, in all and on the parent."""
    rig.jobs.clear()
    decided = rig.gate.submit([change])[0]
    assert (decided.result, decided.reason[:11]) == ("refused", "Sensor lint")
    assert [list(job.sensors) for job in rig.jobs[1:]] == [["lint"]] * len(rig.jobs[1:])
    return len(rig.jobs[1:]), [job.commit for job in rig.jobs].count(rig.tip)


def test_a_plain_break_costs_a_steady_exit_sensor_three_runs_and_later_sensors_none(project):
    rig = project(
        {"checks/lint": "x: not f('bad')", "checks/slow": "x: 1"}, {"lint": {}, "slow": {}}
    )
    old = rig.change({"bad": "on an older tip"})
    assert lint_runs(rig, rig.change({"bad": "1"})) == (6, 2)  # It has passed only once.
    rig.submit({"b": "its fourth pass"})
    assert lint_runs(rig, old) == (3, 0)
    assert lint_runs(rig, rig.change({"bad": "again on this tip"})) == (4, 1)
    rig.open().start()
    assert lint_runs(rig, rig.change({"bad": "in the next run"})) == (3, 0)


@pytest.mark.slow
def test_a_plain_break_runs_a_real_suite_six_times_and_three_once_it_is_steady(tmp_path):
    """Each run of `make test` notes the code that it saw, whichever slot it was in."""
    seen = tmp_path / "shared" / "seen"
    test = "import calc\ndef test_add():\n    assert calc.add(1, 2) == 3\ntest_add()\n"
    files = {"calc.py": "def add(a, b): return a + b\n", "test_calc.py": test}
    files["Makefile"] = f"test:\n\tcat calc.py >> {seen}; python -S -B test_calc.py\n"
    colony = Colony(tmp_path, files)
    colony.configure('[workspace]\nsetup = ""', sensors="")
    colony.tasks("One", "Two --after T-001")
    colony.agent("""
        case $COLONY_ITERATION in
          1) echo 'def add(a, b): return a - b' > calc.py ;;
          2) git show HEAD:calc.py > calc.py ;;
          3) echo 'def add(a, b): return a * b' > calc.py ;;
        esac
    """)
    colony.build("3", code=3)

    decisions = colony.events(Decided)
    assert [each.result for each in decisions] == ["refused", "landed", "refused"]
    assert "`make test`" in decisions[2].reason
    runs = "".join(re.findall("return a (.) b", seen.read_text()))
    assert runs[runs.index("-") :] == "----++" + "+" + "***"


def test_a_flake_that_refused_a_change_is_known_once_that_change_passes(project, toy):
    rig = project({"checks/lint": "x: world['runs'].pop() if world else True"}, {"lint": {}})
    for name in "bcd":
        rig.submit({name: "new"})
    toy.world["runs"] = [True] * 4 + [False] * 3
    first, again = (rig.submit({"e": "harmless"}) for _ in range(2))
    assert (first.result, again.result, again.flaky) == ("refused", "landed", ["lint"])


def test_a_failure_from_outside_costs_a_steady_exit_sensor_one_refusal(project, toy):
    rig = project({"checks/lint": "date: not world"}, {"lint": {}})
    for name in "bcd":
        rig.submit({name: "new"})
    toy.world["year"] = 2100
    assert [rig.submit({"e": n}).result for n in "12"] == ["refused", "deferred"]


def test_a_test_that_has_long_passed_is_rerun_only_once_on_the_parent(project):
    rig = project()
    for name in "bcde":
        rig.submit({name: "new"})
    rig.jobs.clear()
    assert rig.submit({"a": "bad"}).result == "refused"
    assert [job.only for job in rig.jobs] == [{}] + [{"tests": ["a"]}] * 5


def test_the_sensors_after_a_flake_still_judge(project, toy):
    files = {"checks/tests.x": "x: world.pop('ok', True)", "checks/lint": "x: not f('b')"}
    rig = project(files, {"lint": {}})
    toy.world["ok"] = False
    decided = rig.submit({"b": "new"})
    assert (decided.result, decided.flaky) == ("refused", ["x"])
    assert decided.reason.startswith("Sensor lint")


@pytest.mark.parametrize(
    "output",
    [
        "npm warn config old\n> test\n*not ok 1 - adds\n  error: 'x'\n# fail 1",
        "a.py:1: DeprecationWarning: error ahead\nTraceback (most recent call last):\n"
        "*AssertionError\nmake: *** [Makefile:2: test] Error 1",
        "warning: unused variable: `error`\n*error[E0308]: mismatched types\nerror: gave up",
        "==== FAILURES ====\nE  assert 1 == 2\n*FAILED test_a.py::test_a\n==== 1 failed ====",
        "0 errors in the settings\n*3 is not 4\nmake[1]: Leaving directory",
    ],
)
def test_a_refusal_starts_with_the_failure_and_not_a_warning(output):
    (expected,) = (line[1:] for line in output.splitlines() if line.startswith("*"))
    assert failure_line(output.replace("\n*", "\n"), "0 errors in the settings") == expected


def test_a_flake_costs_no_task_and_is_remembered(project):
    rig = project({"checks/tests.coin": "coin: chance(0.6)"})
    assert [rig.submit({f"f{n}": "new"}).result for n in range(8)] == ["landed"] * 8
    (tests,) = rig.open().start().sensors
    assert (tests.flaky, tests.failed, tests.passing) == (["coin"], 0, True)
    assert {tuple(job.only["tests"]) for job in rig.jobs if job.only} == {("coin",)}
    assert rig.submit({"checks/tests.coin": "coin: False"}).result == "refused"


def test_a_flaky_exit_code_costs_no_task(project, toy):
    rig = project({"checks/lint": "x: world.pop('ok', True)"}, {"lint": {}})
    toy.world["ok"] = False
    decided = rig.submit({"b": "new"})
    assert (decided.result, decided.flaky, rig.gate.repairs_needed()) == ("landed", ["lint"], [])


def test_a_starting_failure_that_is_a_flake_is_guarded_like_any_test(project, toy):
    toy.world["ok"] = False
    rig = project({"checks/tests.late": "late: world.pop('ok', not f('b'))"})
    assert rig.gate.health().sensors[0].flaky == ["late"]
    assert rig.submit({"b": "breaks it"}).result == "refused"


@pytest.mark.parametrize("check", ["not (full and f('b'))", "full and not f('b')"])
def test_what_a_test_does_alone_does_not_excuse_a_break_in_the_whole_run(project, check):
    rig = project({"checks/tests.order": f"order: {check}"})
    assert rig.submit({"b": "breaks it"}).result == "refused"


def test_a_new_test_must_pass_the_first_time(project, toy):
    rig = project()
    toy.world["ok"] = False
    assert rig.submit({"checks/tests.new": "new: world.pop('ok', True)"}).result == "refused"
    assert len(rig.jobs) == 1


def test_many_failures_are_not_all_rerun(project):
    rig = project({"checks/tests.all": "\n".join(f"t{n}: not f('b')" for n in range(500))})
    assert "500 failing tests" in rig.submit({"b": "breaks them"}).reason
    assert [len(job.only.get("tests", ())) for job in rig.jobs] == [0] + [20] * 8


@pytest.mark.parametrize("sensor", ["tests", "lint"])
def test_a_failure_from_outside_is_not_the_fault_of_the_change(project, toy, sensor):
    rig = project({f"checks/{sensor}.date": "date: not world"}, {"lint": {}})
    toy.world["year"] = 2100
    assert rig.submit({"b": "new"}).result == "deferred"
    rig.gate.health()
    assert [state.name for state in rig.gate.repairs_needed()] == [sensor]


def test_a_disturbance_never_lets_a_break_through(project, toy):
    rig = project({"checks/tests.port": "serves: not world and f('greeting') != 'broken'"})
    toy.world["port"] = "in use"
    change = rig.change({"greeting": "broken"})
    assert [rig.gate.submit([change])[0].result for _ in range(2)] == ["deferred"] * 2
    assert rig.gate.repairs_only and rig.gate.repairs_needed(finishing=False) == []
    toy.world.clear()
    assert rig.gate.health().score == 1 and not rig.gate.repairs_only
    assert rig.gate.submit([change])[0].result == "refused"


def test_a_flaky_test_under_a_new_id_is_rerun_against_its_old_one(project, toy):
    rig = project({"checks/tests.p": "p[1]: world.pop('ok', True) and not f('b')"})
    moved = {"checks/tests.p": "p[one]: world.pop('ok', True) and not f('b')"}
    assert rig.submit(moved | {"b": "1"}).result == "refused"
    toy.world["ok"] = False
    decided = rig.submit(moved)
    assert (decided.result, decided.flaky) == ("landed", ["p[one]"])
