"""A sensor is trusted only once it has passed, and has failed on broken code."""

import pytest

from colony.errors import ColonyError
from colony.journal.events import Proved
from tests.support.gates import Rig
from tests.support.repos import make_repo

pytestmark = pytest.mark.slow


CODE = "def add(a, b):\n    return a + b\n"
TEST = "from calc import add\n\n\ndef test_add():\n    assert add(1, 2) == 3\n"
PYTHON = {"calc.py": CODE, "test_calc.py": TEST}
BROKEN = {"calc.py": CODE.replace("+", "-")}
HARMLESS = {"calc.py": CODE + "# A note.\n"}
WEB = {"web/package.json": '{"scripts": {"test": "node --test"}}', "web/one.js": "exports.n = 1\n"}
WEB_TEST = {
    "web/one.test.js": 'require("node:test")("one", () => '
    'require("node:assert").equal(require("./one").n, 1))\n'
}
TOP_TEST = {"one.test.js": WEB_TEST["web/one.test.js"]}
NO_SETUP = {"workspace": {"setup": ""}}


@pytest.fixture
def started(tmp_path):
    def start(files, settings=None):
        rig = Rig(make_repo(tmp_path / "project", files), NO_SETUP | (settings or {}))
        rig.gate.start()
        return rig

    return start


def workflow(command):
    text = f"on: push\njobs:\n  t:\n    runs-on: ubuntu-latest\n    steps:\n    - run: {command}\n"
    return {".github/workflows/ci.yml": text}


def test_the_proof_costs_one_further_run_and_is_remembered(started):
    rig = started(PYTHON)
    assert [job.broken for job in rig.jobs] == [[], ["calc.py"]]
    (proof,) = rig.journal.latest(Proved).sensors
    assert (proof.summary, proof.sees) == ("1 of 1 test pass; fails on broken code", [". (python)"])
    assert rig.submit(HARMLESS).result == "landed"
    rig.jobs.clear()
    rig.open().start()
    assert [job.broken for job in rig.jobs] == [[]]
    assert rig.submit(BROKEN).result == "refused"


@pytest.mark.parametrize(
    ("recipe", "cause"),
    [
        ("echo ok | grep ok", "does not run the tests"),
        ("python -c 'import calc'", "does not run the tests"),
        ("python -m pytest; exit 3", "fails, though no test does"),
        ("no-such-runner", "could not run"),
    ],
)
def test_a_guess_that_fails_its_proof_gives_way_to_the_next(started, recipe, cause):
    rig = started(PYTHON | {"Makefile": f"test:\n\t{recipe}\n"})
    (failed,) = rig.gate.proven.evidence.failed
    assert failed.command == "make test" and cause in failed.cause
    assert rig.gate.repairs_needed() == []
    assert rig.submit(BROKEN).result == "refused"


def test_tests_that_pass_on_a_copy_of_the_code_prove_nothing(started):
    copy = "import sys\nsys.path.insert(0, 'build.zip.d')\n"
    files = {"calc.py": CODE, "test_calc.py": copy + "exec(open('calc.txt').read())\n"}
    files["test_calc.py"] += "def test_add():\n    assert add(1, 2) == 3  # of calc\n"
    rig = started(files | {"calc.txt": CODE})
    assert rig.gate.wants_setup_turn
    with pytest.raises(ColonyError, match="does not fail when the project's code is broken"):
        rig.gate.require_test_sensor()


@pytest.mark.parametrize("kind", [None, "junit", "exit"])
def test_a_suite_that_is_all_skipped_is_no_sensor(started, kind):
    skipped = PYTHON | {"test_calc.py": "import pytest\npytestmark = pytest.mark.skip\n" + TEST}
    sensors = {"tests": {"kind": kind, "command": "pytest"}} if kind else {}
    with pytest.raises(ColonyError, match="Every test is skipped"):
        started(skipped, {"sensors": sensors}).gate.require_test_sensor()


def test_a_suite_that_starts_all_red_must_turn_green_with_the_first_landing(started):
    rig = started(PYTHON | BROKEN)
    rig.gate.require_test_sensor()
    health = rig.gate.health()
    assert (health.score, health.sensors[0].passing) == (0, False)
    assert rig.gate.repairs_needed(finishing=False) == []
    assert "must make one pass" in rig.submit({"notes.txt": "first"}).reason
    assert rig.submit({"calc.py": CODE}).result == "landed"
    assert rig.gate.repairs_needed() == []
    assert rig.submit({"notes.txt": "second"}).result == "landed"


def test_test_files_that_did_not_run_are_listed_with_the_cause(started):
    files = {
        "test_load.py": "import not_installed\n",
        "test_skip.py": "import pytest\n@pytest.mark.skip('slow')\ndef test_it(): pass\n",
        "old/test_old.py": "def test_old(): pass\n",
        "pytest.ini": "[pytest]\nnorecursedirs = old\n",
    }
    causes = started(PYTHON | files).journal.latest(Proved).not_run
    assert sorted(causes) == ["old/test_old.py", "test_load.py", "test_skip.py"]
    assert causes["old/test_old.py"] == "no sensor ran a test in it"
    assert causes["test_skip.py"].startswith("its tests are skipped")
    assert causes["test_load.py"].startswith("it fails to load")


def test_code_that_no_sensor_sees_is_held_until_its_first_tests_come(started):
    rig = started(PYTHON | WEB)
    edit = {"web/one.js": "exports.n = 1 // a note\n"}
    held = rig.submit(edit)
    assert [(hold.kind, hold.subject) for hold in held.holds] == [("unseen", "web (node)")]
    assert rig.submit({"web/README.md": "Words.\n"} | HARMLESS).result == "landed"
    assert rig.submit(edit | WEB_TEST).result == "landed"
    assert rig.submit({"web/one.js": "exports.n = 2\n"}).result == "refused"
    sensors = rig.gate.sensors
    rig.open().start()
    assert rig.gate.sensors == sensors


def test_a_configured_sensor_stays_and_what_it_does_not_see_is_held(started):
    settings = {"sensors": {"mine": {"command": "python -m pytest -q"}}}
    rig = started(PYTHON | WEB | WEB_TEST, settings)
    assert list(rig.gate.sensors) == ["mine"]
    assert rig.submit(HARMLESS).result == "landed"
    held = rig.submit({"web/one.js": "exports.n = 2\n"})
    assert [hold.kind for hold in held.holds] == ["unseen"]
    assert rig.approve(held).result == "landed"


def test_taking_a_sensor_s_command_out_of_its_workflow_is_held(started):
    rig = started(PYTHON | workflow("python -m pytest -v"))
    assert rig.gate.proven.evidence.sensors[0].origin == ".github/workflows/ci.yml"
    held = rig.submit(workflow("python -m pytest -v test_calc.py"))
    assert [hold.kind for hold in held.holds] == ["sensor-changed"]


def test_a_red_linter_blocks_only_new_findings(started):
    sensors = {
        "tests": {"kind": "junit", "command": "pytest"},
        "lint": {"command": "! grep -Hn TODO *.py"},
    }
    rig = started(PYTHON | {"old.py": "# TODO: old\n"}, {"sensors": sensors})
    assert rig.gate.repairs_needed() == [] and not rig.gate.repairs_only
    assert rig.submit({"old.py": "N = 1\n# TODO: old\n"}).result == "landed"
    refused = rig.submit({"calc.py": CODE + "# TODO: new\n"})
    assert refused.result == "refused" and "calc.py: # TODO: new" in refused.reason
    assert rig.submit({"old.py": None, "moved.py": "N = 1\n# TODO: old\n"}).result == "landed"
    assert rig.submit({"moved.py": "N = 1\n"}).result == "landed"
    assert rig.submit({"moved.py": "# TODO: old\n"}).result == "refused"


def test_a_red_linter_that_lists_nothing_does_not_stop_the_work(started):
    sensors = {"tests": {"kind": "junit", "command": "pytest"}, "lint": {"command": "false"}}
    assert started(PYTHON, {"sensors": sensors}).submit(HARMLESS).result == "landed"


def test_tests_that_want_an_ignored_file_stop_the_start(tmp_path):
    test = "def test_env():\n    assert open('.env').read()\n"
    checkout = make_repo(tmp_path / "project", PYTHON | {"test_env.py": test, ".gitignore": ".env"})
    (checkout / ".env").write_text("NAME=shop\n")
    with pytest.raises(ColonyError, match=r'copy = \[".env"\]'):
        Rig(checkout, NO_SETUP).gate.start()
    supplied = Rig(checkout, {"workspace": {"setup": "", "copy": [".env"]}})
    assert supplied.gate.start().sensors[0].passed == 2
    without = Rig(checkout, {"workspace": {"setup": "", "copy": []}})
    assert without.gate.start().sensors[0].failed == 1


def test_a_tracked_example_stands_in_for_the_ignored_env_file(started):
    test = "def test_env():\n    assert 'example' in open('.env').read()\n"
    rig = started(PYTHON | {"test_env.py": test, ".gitignore": ".env", ".env.example": "A=example"})
    assert rig.gate.health().sensors[0].passed == 2


def test_a_package_whose_manifest_lands_first_is_a_project_of_its_own(started):
    rig = started(
        {
            "package.json": '{"scripts": {"test": "node --test one.test.js"}}',
            "one.js": "exports.n = 1\n",
        }
        | TOP_TEST
    )
    assert rig.submit({"web/package.json": WEB["web/package.json"]}).result == "landed"
    assert rig.submit({"web/one.js": "exports.n = 1\n"}).result == "held"
    assert rig.submit({"web/one.js": "exports.n = 2\n"} | WEB_TEST).result == "refused"


def test_neither_a_demo_nor_a_linter_stands_in_for_tests(started):
    makefile = "test:\n\tpython demo.py\nlint:\n\tpython -m py_compile calc.py\n"
    rig = started({"calc.py": CODE, "demo.py": "import calc\n", "Makefile": makefile})
    assert rig.gate.needs_tests
    assert "no tests" in rig.submit(BROKEN).reason
    assert rig.submit(BROKEN | {"test_calc.py": TEST}).result == "refused"
    assert rig.submit({"test_calc.py": TEST}).result == "landed"


def test_a_sensor_that_a_person_breaks_during_a_run_stays_and_needs_a_repair(started):
    script = {"Makefile": "test:\n\tpython test_calc.py\n"}
    rig = started({"calc.py": CODE, "test_calc.py": TEST + "test_add()\n"} | script)
    rig.person_commits(BROKEN | {"Makefile": "test:\n\tpython -B test_calc.py\n"})
    rig.gate.health()
    assert [sensor.command for sensor in rig.gate.sensors.values()] == ["make test"]
    assert [sensor.name for sensor in rig.gate.repairs_needed()] == ["tests"]


def test_a_side_project_whose_tests_cannot_load_is_unseen_and_needs_no_repair(started):
    side = {"web/one.test.js": 'require("./one"); require("not-installed")\n'}
    rig = started(PYTHON | WEB | side)
    assert (list(rig.gate.sensors), rig.gate.repairs_needed()) == (["tests"], [])
    for files in ({"web/one.js": None}, {"web/one.js": "exports.n = 2\n"}):
        assert [hold.kind for hold in rig.submit(files).holds] == ["unseen"]


@pytest.mark.parametrize("red", ["import not_built", "def test_it(): assert False"])
def test_a_project_with_no_passing_test_in_a_shared_suite_is_unseen(started, red):
    files = {"pyproject.toml": "", "lib/pyproject.toml": "", "lib/words.py": "N = 1\n"}
    sensor = {"kind": "junit", "command": "pytest --continue-on-collection-errors"}
    files["lib/test_words.py"] = f"import words\n{red}\n"
    rig = started(PYTHON | files, {"sensors": {"tests": sensor}})
    assert [hold.kind for hold in rig.submit({"lib/words.py": "N = 2\n"}).holds] == ["unseen"]
    assert rig.submit(HARMLESS).result == "landed"


def test_a_nested_project_without_tests_does_not_run_the_outer_suite_again(started):
    files = {
        "test_calc.py": TEST + "\n\ntest_add()\n",
        "Makefile": "test:\n\tpython test_calc.py\n",
        "pyproject.toml": "",
        "site/pyproject.toml": "",
        "site/pages.py": "",
    }
    rig = started(PYTHON | files)
    assert [sensor.command for sensor in rig.gate.sensors.values()] == ["make test"]


def test_a_test_file_that_lands_and_never_runs_reaches_the_evidence(started):
    rig = started(PYTHON | {"pytest.ini": "[pytest]\nnorecursedirs = old\n"})
    held = rig.submit({"old/test_old.py": "def test_old(): assert False\n"})
    assert [hold.kind for hold in held.holds] == ["test-uncollected"]
    assert rig.approve(held).result == "landed"
    rig.gate.health()
    assert list(rig.journal.latest(Proved).not_run) == ["old/test_old.py"]


def test_a_sensor_that_many_projects_share_is_run_twice_more_at_most(started):
    files = {}
    for name in "abc":
        files |= {f"{name}/{path}": text for path, text in PYTHON.items()}
        files[f"{name}/pyproject.toml"] = ""
    command = "for p in a b; do (cd $p && python test_calc.py) >/dev/null 2>&1 || exit 1; done"
    rig = started(files, {"sensors": {"tests": {"command": command}}})
    assert [len(job.broken) for job in rig.jobs] == [0, 3]  # as it is, and with every test broken
    assert rig.submit({"b/calc.py": CODE + "# A note.\n"}).result == "landed"
    assert rig.submit({"c/calc.py": CODE + "# A note.\n"}).result == "held"


def test_tests_that_need_a_withheld_variable_do_not_pass_for_red(started, monkeypatch, tmp_path):
    monkeypatch.setenv("DATABASE_URL", "postgres://127.0.0.1/test")
    needs = "import os\n\n\ndef test_db():\n    assert os.environ['DATABASE_URL']\n"
    with pytest.raises(ColonyError, match=r'(?s)KeyError.*\[sandbox\]\nenv = \["DATABASE_URL"\]'):
        started(PYTHON | {"test_db.py": needs})
