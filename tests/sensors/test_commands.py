"""What the Python, Go, Rust and JVM toolchains make of a project's files and commands."""

import shlex

import pytest

from colony.sensors.toolchains import go, jvm, python, rust
from tests.sensors.files import Files

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("toolchain", "command", "purpose"),
    [
        (python, "uv run --with pytest-cov --frozen coverage run -p -m pytest tests", "tests"),
        (python, "poetry run python -W error src/manage.py test", "tests"),
        (python, "python3 -m unittest discover", "tests"),
        (python, "python tests.py", "tests"),
        (python, "tox -e py312", "tests"),
        (python, "nox -s lint", "lint"),
        (python, "uvx ruff@0.9 format --check .", "lint"),
        (python, ".venv/bin/ty check", "types"),
        (python, "python -m pip install -e .", "setup"),
        (python, "ruff format .", None),
        (python, "tox -e docs", None),
        (python, "python manage.py migrate", None),
        (python, "coverage report", None),
        (go, "go test -race ./...", "tests"),
        (go, "gofmt -s -l .", "lint"),
        (go, "gofmt -l -w .", None),
        (rust, "cargo +nightly nextest run", "tests"),
        (rust, "cargo fmt --all -- --check", "lint"),
        (rust, "cargo publish", None),
        (jvm, "./gradlew :app:test", "tests"),
        (jvm, "mvn package -DskipTests", "build"),
        (jvm, "mvn verify deploy", None),
    ],
)
def test_the_purpose_of_a_command(toolchain, command, purpose):
    assert toolchain.TOOLCHAIN.purpose_of(shlex.split(command)) == purpose


TOX = """
[testenv]
setenv = MODE = test
commands =
    old: python legacy.py
    {envpython} -m pytest {posargs:tests}
    coverage report
[testenv:lint]
commands = flake8 src
"""
NOX = """
@nox.session
def typecheck(session):
    session.run("mypy", "src", *session.posargs)
@nox.session
def lint(session):
    session.run("flake8", *FOLDERS)
"""


@pytest.mark.parametrize(
    ("command", "adapted"),
    [
        ("uv run --python 3.9 --locked pytest -p x", "uv run --no-sync pytest -p x"),
        ("poetry run ruff check --fix . && mypy", "ruff check --no-fix . && mypy"),
        ("tox -e py311", 'export MODE="test" && python -m pytest tests'),
        ("uv run tox -e lint && true", 'export MODE="test" && flake8 src && true'),
        ("poetry run nox -s typecheck", "mypy src"),
        ("nox -s lint", "nox -s lint"),
        ("flake8 --exclude env .", "flake8 --extend-exclude=.venv --exclude env ."),
        ("pip install flake8; flake8", "pip install flake8; flake8 --extend-exclude=.venv"),
        ("flake8 --extend-exclude=old .", "flake8 --extend-exclude=old ."),
        ("pdm run unit", "pytest unit"),
    ],
)
def test_a_python_check_runs_in_the_projects_venv(command, adapted):
    scripts = '[tool.pdm.scripts]\nunit = "pytest unit {args}"'
    files = Files({"tox.ini": TOX, "noxfile.py": NOX, "pyproject.toml": scripts})
    assert python.TOOLCHAIN.adapt_check(command, files) == adapted


@pytest.mark.parametrize(
    ("setup", "line"),
    [
        ("pip install --user .", "pip install -e ."),
        ("pip install six '.[test]'", "pip install six -e '.[test]'"),
        ("pip install -e . -r ./requirements.txt", "pip install -e . -r ./requirements.txt"),
        ("pip install -r ./requirements", "pip install -r ./requirements"),
        ("uv pip install --system .", "uv pip install -e ."),
    ],
)
def test_pip_installs_the_project_in_place_into_a_venv(setup, line):
    first, second, _ = python.TOOLCHAIN.adapt_setup(setup).splitlines()
    assert ("venv" in first, second) == (True, line)


@pytest.mark.parametrize(
    ("toolchain", "manifest", "root", "source"),
    [
        (python, "pyproject.toml", "pyproject.toml", '[tool.uv.workspace]\nmembers = ["p/*"]'),
        (rust, "Cargo.toml", "Cargo.toml", '[workspace]\nmembers = ["p/*"]'),
        (go, "go.mod", "go.work", "go 1.22\nuse (\n\t./p/a // why\n)"),
        (jvm, "pom.xml", "pom.xml", "<modules><module>p/a</module></modules>"),
    ],
)
def test_a_workspaces_members(toolchain, manifest, root, source):
    files = Files({root: source, f"p/a/{manifest}": "", f"other/{manifest}": ""})
    assert toolchain.TOOLCHAIN.find(files).members == ["p/a"]


@pytest.mark.parametrize(
    ("requirements", "start"),
    [("Django", "python manage.py test"), ("-r more.txt", "python -m pytest")],
)
def test_django_runs_under_pytest_only_if_the_project_has_its_plugin(requirements, start):
    files = {"manage.py": "import django", "shop/tests.py": "def test_a(): pass"}
    files |= {"requirements.txt": requirements, "more.txt": "pytest_django==4"}
    assert python.TOOLCHAIN.find(Files(files)).tests.command.startswith(start)


@pytest.mark.install
def test_the_last_setup_guess_passes_over_what_cannot_be_installed(project):
    files = {
        "requirements.txt": "six==0.0.1",
        "setup.py": "raise SystemExit(1)",
        "src/calc.py": "import six",
        "tests/test_a.py": "def test_a(): import calc",
    }
    last = python.TOOLCHAIN.find(Files(files)).other_setups[-1]
    reading = project(files, workspace={"setup": last}).measure()
    assert reading.tests == {"tests/test_a.py::test_a": "passed"}
