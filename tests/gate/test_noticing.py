"""Whether the tests notice a change, and what the gate makes of the answer."""

import shutil

import pytest

from colony.gate import noticing, noticing_runs
from colony.plan.models import Noticing
from colony.reports.noticing import noticing_facts
from colony.sensors.layout import is_product_code
from colony.sensors.reading import Reading
from tests.support.gates import Rig
from tests.support.repos import make_repo

CALC = "def add(a, b):\n    return a + b\n"
DOUBLE = "def double(n):\n    return 2 * n\n"
CHECKS = "checks/tests.calc"


def python_test(body, name="test_new"):
    heading = "import unittest\nimport calc\n\nclass T(unittest.TestCase):\n"
    return f"{heading}    def {name}(self):\n{body}\n"


def checked(rig, files, **fields):
    change = rig.change(files, **fields)
    return change.model_copy(update={"noticing": rig.gate.check_noticing(change, "0")})


def found(rig, files):
    return checked(rig, files).noticing


@pytest.fixture
def toy_project(project, toy):
    """A project for the toy runner, whose checks have ids with a file, and call `calc.py`."""

    def value(source, expression):
        scope = {}
        try:
            exec(source, scope)
            return bool(eval(expression, scope)) and not toy.world["broken"]
        except Exception:
            return False

    toy.world["value"] = value
    toy.before_run = lambda job: toy.world.update(broken=job.broken)

    def start(*checks, **options):
        rows = [check("add", "add(1, 2) == 3"), *checks]
        return project({"calc.py": CALC, CHECKS: "\n".join(rows)}, **options)

    return start


def check(name, expression):
    return f"t::{name}: world['value'](f('calc.py'), {expression!r})"


def test_an_unnoticed_change_is_returned_once_then_held_and_lands_when_approved(toy_project):
    rig = toy_project()
    change = checked(rig, {"calc.py": CALC + DOUBLE})
    assert change.noticing == Noticing(unnoticed=["calc.py::double"])
    assert [job.slot for job in rig.jobs] == ["0"]
    good = checked(rig, {"notes.txt": "Text needs no run."})
    assert (good.noticing.extent, len(rig.jobs)) == ("no-code", 1)

    returned, landed = rig.gate.submit([change, good])
    assert (returned.result, landed.result) == ("returned", "landed")
    assert "calc.py::double does nothing" in returned.reason
    (held,) = rig.gate.submit([change.model_copy(update={"asked_for_test": True})])
    assert [(hold.kind, hold.subject) for hold in held.holds] == [("unproven", "calc.py::double")]
    landed = rig.approve(held)
    assert (landed.result, landed.change.noticing) == ("landed", change.noticing)
    assert rig.revert(landed).result == "landed"


def test_a_change_without_a_task_has_nobody_to_ask(toy_project):
    rig = toy_project()
    change = checked(rig, {"calc.py": CALC + DOUBLE}, task=None, role="simplifier")
    assert rig.gate.submit([change])[0].result == "held"


def test_a_refactoring_that_old_tests_notice_lands_and_the_rest_is_named(toy_project):
    rig = toy_project()
    change = checked(rig, {"calc.py": CALC.replace("a + b", "b + a") + DOUBLE})
    assert noticing_facts(change.noticing) == [
        "tests notice 1 function",
        "no test notices calc.py::double",
    ]
    assert rig.gate.submit([change])[0].result == "landed"


def test_one_noticed_function_is_found_among_many_with_no_time_left(toy_project, monkeypatch):
    monkeypatch.setattr(noticing, "LEAST_SECONDS", 0)
    rig = toy_project()
    many = "".join(f"def f{n}(x):\n    return [x, {n}, x, x]\n" for n in range(40))
    result = found(rig, {"calc.py": many + CALC.replace("a + b", "b + a")})
    assert (result.noticed, len(result.untried) + result.unlisted) == (["calc.py::add"], 40)
    assert len(rig.jobs) < 10


def test_red_tests_count_only_if_the_change_turns_them_green(toy_project):
    rig = toy_project(check("double", "double(2) == 4"), check("never", "False"))
    assert found(rig, {"calc.py": CALC + DOUBLE}).extent == "all"
    (wrong,) = rig.gate.submit([checked(rig, {"calc.py": CALC + DOUBLE.replace("2 *", "3 *")})])
    assert wrong.result == "returned"
    assert "These tests fail with the change too: t::double, t::never." in wrong.reason


@pytest.mark.parametrize(
    ("code", "result"),
    [
        (CALC + DOUBLE, "returned"),
        (CALC.replace("a + b", "b + a"), "landed"),
        (CALC.replace("a + b", "a - b") + DOUBLE, "refused"),
    ],
)
def test_a_test_that_was_red_where_the_change_began_decides_nothing(toy_project, code, result):
    rig = toy_project("t::later: f('later') == 'ok'")
    change = rig.change({"calc.py": code})
    assert rig.submit({"later": "ok"}).result == "landed"
    rig.jobs.clear()
    change.noticing = rig.gate.check_noticing(change, "0")
    assert (len(rig.jobs), result == "landed") in ((2, False), (3, True))
    assert rig.gate.submit([change])[0].result == result


def test_an_unchecked_change_can_be_refused_and_lands_on_the_same_run_once_checked(
    toy_project, toy, monkeypatch
):
    toy.world["results"] = []
    rig = toy_project("t::shaky: world['results'].pop() if world['results'] else True")
    red, green = (rig.change({"calc.py": CALC.replace("a + b", c)}) for c in ("a - b", "b + a"))
    assert [each.result for each in rig.gate.submit([red], only_checked=True)] == ["refused"]
    tip, toy.world["results"] = rig.tip, [False]
    assert rig.gate.awaits_first_run(green)
    assert (rig.gate.submit([green], only_checked=True), rig.tip) == ([], tip)
    assert not rig.gate.awaits_first_run(green)
    green.noticing = rig.gate.check_noticing(green, "0")
    rig.jobs.clear()
    monkeypatch.setattr("colony.gate.merging.merge", lambda *_: pytest.fail("merged again"))
    (landed,) = rig.gate.submit([green], only_checked=True)
    assert (landed.result, landed.flaky, rig.jobs) == ("landed", ["t::shaky"], [])


def test_a_change_is_merged_again_if_the_tip_moves_during_its_check(toy_project):
    rig = toy_project()
    change = rig.change({"calc.py": CALC.replace("a + b", "b + a")})
    assert rig.gate.submit([change], only_checked=True) == []
    rig.person_commits({"theirs": "kept"})
    change.noticing = rig.gate.check_noticing(change, "0")
    assert rig.gate.submit([change], only_checked=True)[0].result == "landed"
    assert rig.read("theirs") == "kept" and "b + a" in rig.read("calc.py")


def test_a_test_that_fails_by_chance_notices_nothing(toy_project, toy):
    toy.world["results"] = []
    rig = toy_project("t::shaky: world['results'].pop() if world['results'] else True")
    toy.world["results"] = [False]
    assert found(rig, {"calc.py": CALC + DOUBLE}).extent == "none"


def test_a_sensor_that_cannot_run_neither_approves_nor_accuses(toy_project, toy):
    rig = toy_project()
    toy.world["cannot-run"] = True
    change = checked(rig, {"calc.py": CALC + DOUBLE})
    toy.world["cannot-run"] = False
    assert (change.noticing.untried, change.noticing.unnoticed) == (["calc.py::double"], [])
    assert rig.gate.submit([change])[0].result == "returned"  # The gate's own check could tell.
    toy.world["cannot-run"] = True
    (held,) = rig.gate.submit([change])
    assert held.result == "held"
    assert "could not tell" in held.holds[0].detail and "toy: not found" in held.holds[0].detail


def test_a_change_that_breaks_policy_is_not_run(toy_project):
    rig = toy_project()
    change = checked(rig, {"calc.py": CALC + DOUBLE, "goal.md": "Less."})
    assert (rig.jobs, rig.gate.submit([change])[0].result) == ([], "refused")


def test_a_change_that_policy_allows_only_later_does_not_land_unchecked(toy_project):
    rig = toy_project()
    change = rig.change({"calc.py": CALC + DOUBLE}, noticing=Noticing(trouble="It breaks a rule."))
    assert rig.gate.submit([change])[0].result == "returned"


def test_a_package_that_is_named_example_is_product_code_and_a_fuzz_target_is_not():
    assert not is_product_code("ossfuzz/fuzz.go")
    assert is_product_code("app/src/main/java/com/example/Cart.java")
    assert not is_product_code("examples/shop/src/main/java/com/example/Cart.java")


@pytest.fixture
def real_project(tmp_path):
    def start(files, **sensor):
        settings = {"sensors": {"tests": {"kind": "junit"} | sensor}} if sensor else {}
        rig = Rig(make_repo(tmp_path / "project", files), settings)
        rig.gate.start()
        return rig

    return start


PYTHON = {
    "calc.py": CALC,
    "test_calc.py": python_test("        self.assertEqual(calc.add(1, 2), 3)", "test_add"),
}


@pytest.mark.slow
def test_hollow_tests_notice_nothing_and_a_bug_fix_is_shown(real_project, monkeypatch):
    rig = real_project(PYTHON, command="python -m unittest")

    def with_test(code, body):
        return found(rig, {"calc.py": code, "test_new.py": python_test(f"        {body}")})

    chain = CALC + DOUBLE + "def quadruple(n):\n    return double(n) * 2\n"
    assert with_test(chain, "assert calc.quadruple(1) == 4").extent == "all"
    assert with_test(chain, "calc.quadruple(1)").extent == "none"  # It only crashes.
    stub = CALC + "def export():\n    raise NotImplementedError\n"
    assert with_test(stub, "self.assertRaises(NotImplementedError, calc.export)").extent == "none"

    # With no assertion, a test shows the end of a crash, but not a parameter that is merely there.
    fixed = with_test("def add(a, b):\n    return a + (b or 0)\n", "calc.add(1, None)")
    extended = with_test("def add(a, b, c=0):\n    return a + b\n", "calc.add(1, 2, c=3)")
    assert (fixed.fails_without, extended.fails_without) == (True, None)

    monkeypatch.setattr(noticing_runs, "PATIENCE_SECONDS", 1)
    waits = "while not calc.double(1): __import__('time').sleep(0.1)\n        assert calc.double(1)"
    assert with_test(CALC + DOUBLE, waits).noticed == ["calc.py::double"]


@pytest.mark.slow
def test_an_exit_code_is_enough_and_other_languages_get_the_second_check(real_project):
    files = {
        "calc.py": CALC,
        "greet.sh": "echo hi\n",
        "tests/runs.sh": "sh greet.sh\n",
        "tests/add.sh": "python -Sc 'import calc; assert calc.add(1, 2) == 3'\n",
    }
    rig = real_project(files, kind="exit", command="for t in tests/*.sh; do sh $t || exit; done")
    result = found(rig, {"calc.py": CALC.replace("a + b", "b + a") + DOUBLE})
    assert (result.noticed, result.unnoticed) == (["calc.py::add"], ["calc.py::double"])
    greeting = {"greet.sh": "echo hello\n", "tests/greet.sh": "sh greet.sh | grep -q hello\n"}
    assert noticing_facts(found(rig, greeting)) == [
        "its tests fail without it",
        "functions in .sh files are not tried",
    ]
    untested = checked(rig, {"greet.sh": "echo hello\n"})
    assert (untested.noticing.extent, rig.gate.submit([untested])[0].result) == (
        "unknown",
        "landed",
    )


@pytest.mark.slow
def test_a_projects_first_tests_are_checked_once_the_gate_has_found_them(real_project):
    rig = real_project({"README.md": "New.\n"})
    skipped = python_test("        self.skipTest('later')")
    change = checked(rig, PYTHON | {"calc.py": CALC + DOUBLE, "test_new.py": skipped})
    (landed,) = rig.gate.submit([change])
    assert (landed.result, landed.tests_added) == ("landed", 1)
    assert landed.change.noticing == Noticing(
        noticed=["calc.py::add"], unnoticed=["calc.py::double"]
    )


@pytest.mark.install
@pytest.mark.skipif(not shutil.which("cargo"), reason="needs cargo")
def test_rust_falls_back_on_a_panic_where_a_type_has_no_default(real_project):
    tests = "#[cfg(test)]\nmod tests {\n#[test]\nfn a() { assert_eq!(super::one(), 1); }\n%s}\n"
    code = "pub fn one() -> u8 { 1 }\n"
    manifest = '[package]\nname = "calc"\nversion = "0.1.0"\n[lib]\ndoctest = false\n'
    command = 'cargo test --offline > "$COLONY_REPORT" 2>&1'
    rig = real_project({"Cargo.toml": manifest, "src/lib.rs": code + tests % ""}, command=command)
    code += "pub struct S(pub u8);\npub fn used() -> S { S(2) }\npub fn unused() -> S { S(3) }\n"
    test = "#[test]\nfn b() { assert_eq!(super::used().0, 2); }\n"
    result = found(rig, {"src/lib.rs": code + tests % test})
    assert (result.noticed, result.unnoticed) == (["src/lib.rs::used"], ["src/lib.rs::unused"])


@pytest.mark.slow
@pytest.mark.parametrize(("red", "runs"), [(0, [20]), (25, [20, 0, 0])])
def test_pytest_stops_after_a_few_failures_if_one_of_them_counts(real_project, red, runs):
    rows = "import calc, pytest\n\n@pytest.mark.parametrize('n', range({}))\ndef test_{}(n):\n"
    tests = rows.format(red, "red") + "    assert False\n"
    tests += rows.format(200, "add") + "    assert calc.add(n, 1) == n + 1\n"
    rig = real_project({"calc.py": CALC, "test_calc.py": tests}, command="python -m pytest -q")
    rig.jobs.clear()
    assert found(rig, {"calc.py": CALC.replace("a + b", "b + a")}).noticed == ["calc.py::add"]
    assert [job.most_failures for job in rig.jobs] == runs


def test_a_hang_is_noticed_in_a_slot_that_is_slower_than_the_gates(toy_project, monkeypatch):
    rig = toy_project()
    change = rig.change({"calc.py": CALC.replace("a + b", "b + a")})

    def measure(self, commit, name, tests, limit, most=0):
        hangs = commit != change.commit
        return Reading(ran=not hangs, seconds=limit if hangs else 10)

    monkeypatch.setattr(noticing_runs.NoticingRuns, "_measure", measure)
    assert rig.gate.check_noticing(change, "0").noticed == ["calc.py::add"]
