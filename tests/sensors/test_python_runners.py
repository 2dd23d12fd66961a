"""A project's own command reports each test, in whichever folder and behind whatever script."""

import sys
import sysconfig
import venv

import pytest

from colony.sandbox.shell import run_shell

pytestmark = pytest.mark.slow


NESTED = """
import subprocess, sys
def test_passes(tmp_path):
    (tmp_path / "test_inner.py").write_text("def test_inner(): assert False")
    subprocess.run([sys.executable, "-m", "pytest"], cwd=tmp_path)
    subprocess.run([sys.executable, "-m", "unittest", "no_such_module"], cwd=tmp_path)
def test_fails(): assert 1 == 2
"""
API = {
    "api/tests/test_a.py": NESTED,
    "api/tests/test_gone.py": "import gone",
    "api/Makefile": "test:\n\tPYTHONPATH=. pytest -x",
    "tests/test_a.py": "def test_passes(): pass",
}
CASES = """
import unittest

class Sum(unittest.TestCase):
    def test_adds(self): unittest.TextTestRunner().run(Inner("check"))
    def test_breaks(self): self.assertEqual(1, 2)
    def test_each(self):
        for number in (1, 2):
            with self.subTest(number): self.assertEqual(number, 1)
    @unittest.skip("not today")
    def test_later(self): pass

class Inner(unittest.TestCase):
    def check(self): self.fail()

class Unready(unittest.TestCase):
    @classmethod
    def setUpClass(cls): raise OSError("no server")
    def test_it(self): pass

if __name__ == "__main__":
    unittest.main()
"""
RESULTS = {
    "app/tests.py::Sum::test_adds": "passed",
    "app/tests.py::Sum::test_breaks": "failed",
    "app/tests.py::Sum::test_each": "failed",
    "app/tests.py::Sum::test_later": "skipped",
    "app/tests.py::Unready::test_it": "failed",
}


@pytest.mark.parametrize(
    ("command", "folder"),
    [
        ("make test", "api"),
        ("cd api && pytest -n 1 --junitxml=own.xml && test -s own.xml", ""),
        ('python -m pytest --junitxml="$COLONY_REPORT"', "api"),
    ],
)
def test_pytest_in_a_subfolder_has_ids_from_the_top(project, command, folder):
    made = project(API)
    reading = made.measure(command, folder=folder)
    assert reading.tests == {
        "api/tests/test_gone.py": "failed",
        "api/tests/test_a.py::test_passes": "passed",
        "api/tests/test_a.py::test_fails": "failed",
    }
    assert reading.files == {test: test.partition("::")[0] for test in reading.tests}
    assert reading.failures["api/tests/test_a.py::test_fails"].startswith(">   def test_fails")

    again = made.measure(command, folder=folder, only=["api/tests/test_a.py::test_fails"])
    assert again.tests == {"api/tests/test_a.py::test_fails": "failed"}
    assert "1 failed in" in again.output


def test_several_runners_give_each_of_their_tests_once(project):
    made = project({"tests/test_a.py": "def test_a(): pass", "app/tests.py": CASES})
    command = 'pytest tests --junitxml=r.xml; cp r.xml "$COLONY_REPORT"; python app/tests.py'
    assert made.measure(command).tests == {"tests/test_a.py::test_a": "passed", **RESULTS}


def test_unittest_reports_selects_and_names_a_file_that_does_not_load(project):
    made = project({"app/tests.py": CASES, "app/test_gone.py": "import gone"})
    command = "python -m unittest --failfast"
    reading = made.measure(command, folder="app")
    assert reading.tests == {"app/test_gone.py": "failed", **RESULTS}
    assert reading.files == {test: test.partition("::")[0] for test in reading.tests}
    assert "1 != 2" in reading.failures["app/tests.py::Sum::test_breaks"][:200]
    assert "no server" in reading.failures["app/tests.py::Unready::test_it"]

    wanted = {"app/test_gone.py": "failed", "app/tests.py::Sum::test_adds": "passed"}
    again = made.measure(command, folder="app", only=list(wanted))
    assert again.tests == wanted
    assert "Ran 2 tests" in again.output


MANAGE = """
import os, sys
from django.core.management import execute_from_command_line
os.environ.setdefault("DJANGO_SETTINGS_MODULE", "settings")
execute_from_command_line(sys.argv)
"""
SHOP = """
from django.test import SimpleTestCase
class Cart(SimpleTestCase):
    def test_adds(self): pass
class Till(SimpleTestCase):
    def test_pays(self): pass
"""


@pytest.mark.install
def test_a_django_site_below_its_requirements_is_installed_and_run(project):
    files = {"manage.py": MANAGE, "settings.py": "", "shop/__init__.py": "", "shop/tests.py": SHOP}
    made = project({"requirements.txt": "Django"} | {f"site/{p}": t for p, t in files.items()})
    adds, pays = "site/shop/tests.py::Cart::test_adds", "site/shop/tests.py::Till::test_pays"
    [sensor] = made.detected().sensors.values()
    assert made.measure(sensor.command, folder=sensor.folder).tests == {
        adds: "passed",
        pays: "passed",
    }

    parallel = "cd site && python manage.py test --parallel 2"
    again = made.measure(parallel, only=[pays])
    assert (again.tests, "Ran 1 test" in again.output) == ({pays: "passed"}, True)
    broken = made.candidate({"site/shop/tests.py": SHOP.replace("pass", "assert False", 1)})
    assert made.measure(parallel, at=broken).tests[adds] == "failed"


def test_each_folder_gets_its_own_python(project):
    test = "import sys\ndef test_a(): print(sys.prefix)"
    slot = project({"api/tests/test_a.py": test, "jobs/lib/a.py": ""}).slot()
    top = slot.worktree.path
    for folder in ("api", "jobs"):
        venv.create(top / folder / ".venv", symlinks=True)
        [packages] = (top / folder).glob(".venv/lib/*/site-packages")
        (packages / "pytest.pth").write_text(sysconfig.get_path("purelib"))

    def output(command, folder=""):
        return run_shell(command, slot.sandbox(folder=folder), 60, lambda: False).output

    prefix = "python -c 'import sys; print(sys.prefix)'"
    assert output(f"cd jobs/lib && {prefix}").strip() == str(top / "jobs/.venv")
    assert output(f'cd "$TMPDIR" && {prefix}', "api").strip() == str(top / "api/.venv")
    assert str(top / "api/.venv") in output("pytest -s api/tests/test_a.py::test_a")
    assert str(top) not in output(prefix)


def test_a_venv_is_made_from_a_python_that_the_project_accepts(project, tmp_path, monkeypatch):
    other = tmp_path / "bin/python3.19"
    other.parent.mkdir()
    other.write_text('#!/bin/sh\n[ "$1" = -c ] && echo 19 || echo chosen')
    other.chmod(0o755)
    monkeypatch.setenv("PATH", str(other.parent), prepend=":")
    wanted = f'[project]\nrequires-python = ">=3.{sys.version_info[1] + 5}"'
    made = project({"pyproject.toml": wanted}, sandboxed=False)
    assert made.measure("python -m venv .venv", kind="exit").output == "chosen"
