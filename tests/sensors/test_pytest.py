import os
import subprocess
import sys
import sysconfig
import venv

import pytest

from colony.sandbox.shell import run_shell

pytestmark = pytest.mark.slow


MIXED = """
import unittest
import pytest

def test_passes(): pass
def test_passes_too(): pass
def test_fails(): assert 1 + 1 == 3, "bad sum"
@pytest.mark.skip(reason="not today")
def test_skipped(): pass
@pytest.mark.xfail
def test_expected_to_fail(): assert False
@pytest.mark.parametrize(
    "text", ["a.b/c", "$(touch owned) 'x' or y", pytest.param("", id=__file__)]
)
def test_text(text): pass

@pytest.fixture
def leaky():
    yield
    raise RuntimeError
def test_fails_twice(leaky): assert False

class Old(unittest.TestCase):
    def test_style(self): self.assertTrue(True)
"""
OWN = 'python -m pytest -x -q tests --junitxml="$COLONY_REPORT"'


def test_a_project_with_no_dependencies_reports_every_test_offline(project):
    files = {"tests/test_a.py": MIXED, "tests/test_0.py": "import missing", "pytest.ini": ""}
    reading = project(files, sandbox={"network": False}).measure(OWN)
    assert (reading.ran, reading.ok) == (True, False)
    assert reading.tests == {
        "tests/test_0.py": "failed",
        "tests/test_a.py::test_passes": "passed",
        "tests/test_a.py::test_passes_too": "passed",
        "tests/test_a.py::test_fails": "failed",
        "tests/test_a.py::test_skipped": "skipped",
        "tests/test_a.py::test_expected_to_fail": "skipped",
        "tests/test_a.py::test_text[a.b/c]": "passed",
        "tests/test_a.py::test_text[$(touch owned) 'x' or y]": "passed",
        "tests/test_a.py::test_text[tests/test_a.py]": "passed",
        "tests/test_a.py::test_fails_twice": "failed",
        "tests/test_a.py::Old::test_style": "passed",
    }
    assert reading.files == {test: test.partition("::")[0] for test in reading.tests}
    assert "bad sum" in reading.failures["tests/test_a.py::test_fails"]
    assert "No module named 'missing'" in reading.failures["tests/test_0.py"]
    assert reading.failures["tests/test_a.py::test_skipped"] == "not today"


@pytest.mark.parametrize(
    "command",
    [None, OWN, 'PYTHONPATH=. pytest tests --junitxml="$COLONY_REPORT"', f"{OWN} -n 2"],
    ids=["detected", "names a folder", "own PYTHONPATH", "xdist"],
)
def test_only_the_selected_tests_run(project, command):
    other = "raise SystemExit('this module was imported')"
    made = project({"tests/test_a.py": MIXED, "tests/test_other.py": other})
    wanted = [
        "tests/test_a.py::test_passes",
        "tests/test_a.py::test_text[$(touch owned) 'x' or y]",
        "tests/test_a.py::test_text[tests/test_a.py]",
        "tests/test_a.py::Old::test_style",
    ]
    reading = made.measure(command, only=[*wanted, "tests/test_new.py::test_not_here_yet"])
    assert reading.tests == dict.fromkeys(wanted, "passed")
    assert "4 passed in" in reading.output
    assert not reading.ignored_selection


def test_a_selection_that_does_not_reach_the_runner_gives_a_whole_reading(project):
    made = project({f"tests/test_{name}.py": "def test_it(): pass" for name in "ab"})
    reading = made.measure(f"COLONY_ONLY= {OWN}", only=["tests/test_a.py::test_it"])
    assert (reading.ignored_selection, len(reading.tests)) == (True, 2)


def test_a_project_in_a_subfolder_gets_files_from_the_top(project):
    made = project({"api/tests/test_a.py": "def test_a(): pass", "api/pytest.ini": ""})
    reading = made.measure(f"cd api && {OWN}")
    assert reading.files == {"tests/test_a.py::test_a": "api/tests/test_a.py"}


def test_a_conftest_that_cannot_be_imported_is_the_changes_failure(project):
    made = project({"tests/test_a.py": "def test_a(): pass", "tests/conftest.py": "import gone"})
    reading = made.measure()
    assert (reading.ran, reading.ok, reading.tests) == (True, False, {})
    assert "No module named 'gone'" in reading.output


def test_no_tests_collected_is_a_result(project):
    reading = project({"tests/test_a.py": ""}).measure()
    assert (reading.ran, reading.tests) == (True, {})


def test_an_environment_without_pytest_could_not_run(project):
    setup = {"setup": "python -m venv --without-pip .venv"}
    reading = project({"test_a.py": "def test_a(): pass"}, workspace=setup).measure()
    assert not reading.ran
    assert "No module named pytest" in reading.output.splitlines()[0]


def test_colonys_python_stands_in_when_no_other_has_pytest(project, tmp_path, monkeypatch):
    venv.create(tmp_path / "bare", symlinks=True)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bare/bin'}{os.pathsep}{os.environ['PATH']}")
    test = f"import sys\ndef test_a(): assert sys.prefix == {sys.prefix!r}"
    assert project({"test_a.py": test}).measure().tests == {"test_a.py::test_a": "passed"}


def test_bytecode_of_an_earlier_candidate_is_not_used(project):
    # Python trusts a .pyc whose source has the same size and time.
    command = f"touch -t 202001010000 calc.py && {OWN}"
    test = "import calc\ndef test_a(): assert calc.N == 1"
    made = project({"calc.py": "N = 1", "tests/test_a.py": test, ".gitignore": "__pycache__"})
    assert made.measure(command).ok
    assert not made.measure(command, at=made.candidate({"calc.py": "N = 2"})).ok


PACKAGE = """
[build-system]
requires = ["setuptools"]
build-backend = "setuptools.build_meta"
[project]
name = "calc"
version = "1"
"""


@pytest.mark.parametrize(
    ("folder", "layout", "trace"),
    [
        ("src/calc", "", "*calc*.pth"),
        (
            "lib",
            "[tool.setuptools]\npackages = ['calc']\npackage-dir = {calc = 'lib'}",
            "*finder.py",
        ),
    ],
    ids=["pth", "finder"],
)
def test_the_users_editable_install_does_not_hide_the_candidate(project, folder, layout, trace):
    files = {
        "pyproject.toml": PACKAGE + layout,
        ".gitignore": ".venv\n*.egg-info\n",
        f"{folder}/__init__.py": "N = 1",
        f"{folder}/extra.py": "",
        "tests/test_a.py": "import calc, calc.extra\ndef test_a(): assert calc.N == 1",
    }
    made = project(files, workspace={"setup": ""})
    venv.create(made.path / ".venv", symlinks=True)
    python = made.path / ".venv/bin/python"
    install = [sys.executable, "-m", "pip", "--python", python, "install", "-q", "-e", made.path]
    subprocess.run(install, check=True)
    [packages] = (made.path / ".venv").glob("lib/*/site-packages")
    assert list(packages.glob(trace))
    (packages / "pytest.pth").write_text(sysconfig.get_path("purelib"))

    broken = made.candidate({f"{folder}/__init__.py": "N = 2"})
    assert made.measure().ok
    for command in (None, f"PYTHONPATH=. {OWN}", OWN.replace("python", str(python))):
        assert made.measure(command, at=broken).tests == {"tests/test_a.py::test_a": "failed"}
    assert not made.measure(at=made.candidate({f"{folder}/extra.py": None})).ok

    sandbox = made.slot(at=broken).sandbox()
    assert "assert 2 == 1" in run_shell("pytest -q", sandbox, 60, lambda: False).output


@pytest.mark.install
def test_a_src_layout_with_dependencies_gets_a_venv_that_stays_warm(project):
    files = {
        "pyproject.toml": PACKAGE + 'dependencies = ["six"]',
        "src/calc/__init__.py": "import six\nN = 1",
        "tests/test_a.py": "import calc\ndef test_a(): assert calc.N == 1",
    }
    made = project(files)
    assert made.measure().tests == {"tests/test_a.py::test_a": "passed"}
    marker = made.context.work / "gate/tree/.venv/pyvenv.cfg"
    installed = marker.stat().st_ctime_ns
    broken = made.candidate({"src/calc/__init__.py": "N = 2"})
    assert made.measure(OWN, at=broken).tests == {"tests/test_a.py::test_a": "failed"}
    assert marker.stat().st_ctime_ns == installed


def test_a_persons_pip_install_goes_into_the_worktree(project):
    test = "import os, six\ndef test_a(): assert six.__file__.startswith(os.getcwd())"
    made = project({"tests/test_a.py": test}, workspace={"setup": "pip install -q six  # why"})
    assert made.measure().tests == {"tests/test_a.py::test_a": "passed"}


def test_a_failure_starts_with_its_cause_however_long_the_test(project):
    long = "def test_it():\n" + "    x = 1\n" * 60 + "    assert x == 2\n"
    made = project({"test_a.py": long + "def test_list():\n    assert [1] == [2]\n"})
    message, with_diff = made.measure().failures.values()
    assert message.startswith(">       assert x == 2\nE       assert 1 == 2")
    assert with_diff.startswith("assert [1] == [2]\n>") and with_diff.count("At index 0") == 1
