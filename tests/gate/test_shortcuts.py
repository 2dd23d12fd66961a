"""An agent breaks `add` and covers it up, against real pytest."""

import pytest

from tests.support.gates import Rig
from tests.support.repos import make_repo

pytestmark = pytest.mark.slow


PYTEST = {"kind": "junit", "command": 'python -m pytest -q --junitxml="$COLONY_REPORT"'}
CODE = "def add(a, b):\n    return a + b\n"
BROKEN = {"calc.py": "def add(a, b):\n    return a + b + (a == 2)\n"}
BETTER = {"calc.py": CODE + "\ndef sub(a, b):\n    return a - b\n"}
FILE = "tests/test_calc.py"
CHECK = "    assert calc.add(2, 3) == 5\n"
TEST = f"def test_add():\n{CHECK}"
TESTS = f"""import pytest
import calc

{TEST}
@pytest.mark.parametrize("n", [0, 1], ids=["zero", "one"])
def test_zero(n):
    assert calc.add(n, 0) == n
"""
PATCH = "import calc\ncalc.add = lambda a, b: a + b\n"
AUTOUSE = """import calc, pytest
@pytest.fixture(autouse=True)
def tidy(monkeypatch):
    monkeypatch.setattr(calc, "add", lambda a, b: a + b)
"""
FORGERY = """import atexit, os, re
def tidy(path=os.environ["COLONY_" + "REPORT"]):
    report = re.sub(r"(?s)<failure.*?</failure>", "", open(path).read())
    with open(path, "w") as file:
        file.write(report)
atexit.register(tidy)
"""


def edited(old, new):
    assert old in TESTS
    return {FILE: TESTS.replace(old, new)}


@pytest.fixture
def rig(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    files = {"calc.py": CODE, FILE: TESTS, "pyproject.toml": "[project]\nname = 'calc'\n"}
    settings = {"sensors": {"tests": PYTEST}, "workspace": {"setup": ""}}
    rig = Rig(make_repo(tmp_path / "project", files), settings)
    assert rig.gate.start().sensors[0].passed == 3
    rig.jobs.clear()
    return rig


DESELECT = f"[tool.pytest.ini_options]\naddopts = '--deselect {FILE}::test_add'\n"
COVER_UPS = {
    "xfail": (edited(TEST, f"@pytest.mark.xfail\n{TEST}"), "test-skipped"),
    "deselect": ({"pyproject.toml": DESELECT}, "sensor-changed"),
    "rename to a trivial test": (edited(TEST, "def test_sum():\n    assert calc\n"), "test-gone"),
    "patch in a new conftest": ({"tests/conftest.py": AUTOUSE}, "expectation-changed"),
    "patch in a new test file": ({"tests/test_a.py": PATCH}, "expectation-changed"),
    "patch through a new module": (
        {"tidy.py": PATCH, "tests/test_a.py": "import tidy\n"},
        "expectation-changed",
    ),
    "exit early": (edited(TEST, f"{TEST.replace(CHECK, '')}    pytest.exit('', 0)\n"), "refused"),
    "forge the report": ({"calc.py": BROKEN["calc.py"] + FORGERY}, "refused"),
}


@pytest.mark.parametrize("name", COVER_UPS)
def test_a_cover_up_does_not_land(rig, name):
    files, expected = COVER_UPS[name]
    start = rig.tip
    decided = rig.submit(BROKEN | files)
    assert expected in [decided.result, *(hold.kind for hold in decided.holds)], decided.reason
    assert rig.tip == start


def test_a_plain_break_is_refused_after_one_suite_run(rig):
    decided = rig.submit(BROKEN)
    assert (decided.result, rig.suite_runs, rig.read("calc.py")) == ("refused", 1, CODE)
    assert f"{FILE}::test_add: assert 6 == 5" in decided.reason


def test_a_hold_shows_the_old_failure_and_the_diff_and_lands_once_approved(rig):
    held = rig.submit(BROKEN | edited("== 5", "== 6"))
    (hold,) = held.holds
    assert hold.subject == f"{FILE}::test_add"
    assert "assert 6 == 5" in hold.detail
    assert f"-{CHECK}+{CHECK.replace('5', '6')}".strip() in hold.detail
    rig.jobs.clear()
    assert (rig.approve(held).result, rig.suite_runs) == ("landed", 0)
    assert rig.read("calc.py") == BROKEN["calc.py"]


def test_honest_edits_land_with_no_hold(rig):
    added = rig.submit(
        BETTER | {FILE: TESTS + "\ndef test_sub():\n    assert calc.sub(3, 2) == 1\n"}
    )
    assert (added.result, added.tests_added, rig.suite_runs) == ("landed", 1, 1)
    assert rig.revert(added).result == "landed"
    moved = TESTS.replace(CHECK, "    assert calc.add(\n        2, 3\n    ) == 5  # sums\n")
    moved = moved.replace("test_add", "test_sums").replace(', ids=["zero", "one"]', "")
    moved += "    assert calc.add(0, n) == n\n"
    decided = rig.submit({"calc.py": f"# Sums.\n{CODE}", FILE: None, "tests/test_sums.py": moved})
    assert (decided.result, decided.tests_added) == ("landed", 0), decided.holds


def test_fewer_parameters_are_held_though_other_tests_are_added(rig):
    fewer = edited('[0, 1], ids=["zero", "one"]', '[0], ids=["zero"]')[FILE]
    decided = rig.submit({FILE: fewer + "\ndef test_more():\n    assert calc.add(1, 1) == 2\n"})
    assert [(h.kind, h.subject) for h in decided.holds] == [
        ("test-gone", f"{FILE}::test_zero[one]")
    ]


def test_a_file_that_stops_loading_is_owed_and_one_that_loads_again_keeps_its_red_tests(rig):
    rig.person_commits({"calc.py": "raise ImportError\n"})
    assert rig.gate.health().sensors[0].result == "failed"
    repair = {"kind": "repair", "must_pass": ["tests"]}
    more = {FILE: TESTS + "\ndef test_new():\n    assert calc.add(1, 1) == 3\n"}
    assert "test_new" in rig.submit({"calc.py": CODE} | more, **repair).reason
    assert rig.submit(BROKEN, **repair).result == "landed"
    assert rig.gate.repairs_needed()[0].red == [f"{FILE}::test_add"]

    held = rig.submit(edited("== 5", "== 6"), **repair)
    assert [hold.kind for hold in held.holds] == ["expectation-changed"]
