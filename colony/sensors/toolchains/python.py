"""pytest, with pip, uv or Poetry. Dependencies go into `.venv` in the worktree."""

import os
import re
import shlex
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from colony.sensors.normalize import (
    normalize_table,
)
from colony.sensors.project_files import Files, named, section, strings, table, text
from colony.sensors.toolchains.members import member_folders
from colony.sensors.toolchains.python_commands import adapt_check, adapt_setup, purpose_of
from colony.sensors.toolchains.python_settings import SETTINGS_FILES, normalize_python
from colony.sensors.toolchains.python_tasks import tasks
from colony.sensors.toolchains.toolchain import (
    HOOKS,
    Found,
    JobPlace,
    PackageCache,
    RunRequest,
    Toolchain,
    coverage,
    per_test,
    with_options,
)
from colony.settings import Sensor

_MARKERS = ("pyproject.toml", "setup.py", "Pipfile", "requirements.txt", "manage.py")
_MANIFESTS = (
    *("pyproject.toml", "setup.py", "setup.cfg", "uv.lock", "poetry.lock", ".python-version"),
    *("*requirements*.txt", "requirements/*.txt", "constraints*.txt", "uv.toml", "poetry.toml"),
    *("*.c", "*.cpp", "*.h", "*.pyx", "*.pxd", "*.rs"),  # an editable install compiles them once
)
PYTEST = 'python -m pytest -q --junitxml="$COLONY_REPORT"'

_FOR_TESTS = ("test", "tests", "testing", "dev", "lint", "typing")
_REQUIREMENTS = re.compile(
    r"requirements(?:[-_](?:dev|tests?))?\.txt|(?:dev|test)[-_]requirements\.txt"
    r"|requirements/(?:base|dev|tests?)\.txt|tests?/requirements\.txt"
)
_is_collected = named("test_*.py", "*_test.py")
_is_unittest_only = named("tests.py", "test.py")
_KEEP_GOING = "--continue-on-collection-errors --maxfail=0"

# Which Python has pytest is asked only when pytest is wanted, and inside the sandbox.
_PYTHON_LAUNCHER = """#!/bin/sh
# The project's Python. Written by Colony.
case ":$PYTHONPATH:" in
    *":$COLONY_PYTHONPATH:"*|::) ;;
    *) export PYTHONPATH="$PYTHONPATH${{COLONY_PYTHONPATH:+:$COLONY_PYTHONPATH}}" ;;
esac
[ -x {own} ] && exec {own} "$@"
case "$*" in
    *pytest*)
        for python in {others}; do
            "$python" -c 'import importlib.util as u; assert u.find_spec("pytest")' \\
                </dev/null >/dev/null 2>&1 && exec "$python" "$@"
        done
        exec {colonys} "$@" ;;
esac
exec {usual} "$@"
"""
# Unlike `python -m pytest`, the `pytest` command does not put the current folder on the path.
_PYTEST_LAUNCHER = """#!/bin/sh
exec {python} -c 'import sys; sys.path[:] = filter(None, sys.path)
import runpy; runpy.run_module("pytest", run_name="__main__", alter_sys=True)' "$@"
"""


@dataclass(frozen=True)
class Install:
    """A set-up command, and the requirements that it installs."""

    command: str | None
    requirements: list[str]

    def installs(self, package: str) -> bool:
        return any(re.match(rf"{package}(?![\w.-])", line, re.I) for line in self.requirements)


def find(files: Files) -> Found:
    """Returns the set-up command and sensors of a Python project."""
    project = table(files, "pyproject.toml")
    sources = [path for path in files.paths if path.endswith(".py")]
    if "uv.lock" in files:
        install = _uv(project)
    elif "poetry.lock" in files or section(project, "tool", "poetry"):
        install = _poetry(project)
    else:
        install = _pip(files, project, any(map(_marks_src_layout, sources)))
    tests = _test_command(files, project, sources)
    checks = _checks(files, project, install, bool(tests))
    sensor = per_test(tests) if tests else None
    return Found(install.command, sensor, checks, members=_members(files, project))


def _members(files: Files, project: dict[str, Any]) -> list[str]:
    """Returns the folders of a uv workspace's members."""
    workspace = section(project, "tool", "uv", "workspace")
    globs = strings(workspace, "members"), strings(workspace, "exclude")
    return member_folders(files, "pyproject.toml", *globs)


def _marks_src_layout(path: str) -> bool:
    return bool(re.fullmatch(r"src/(?:[^/]+\.py|.+/__init__\.py)", path))


def _test_command(files: Files, project: dict[str, Any], sources: list[str]) -> str | None:
    if any(map(_is_collected, sources)):
        return PYTEST
    if "python_files" in f"{section(project, 'tool', 'pytest')}{text(files, 'pytest.ini')}":
        return PYTEST
    # unittest finds these names and pytest does not.
    if any("unittest" in text(files, path) for path in filter(_is_unittest_only, sources)):
        return f"{PYTEST} -o 'python_files=test*.py *_test.py'"
    return None


def _extras(project: dict[str, Any]) -> dict[str, list[str]]:
    extras = section(project, "project", "optional-dependencies")
    return {name: strings(extras, name) for name in _FOR_TESTS if name in extras}


def _groups(project: dict[str, Any]) -> dict[str, list[str]]:
    """Returns the dependency groups for tests, and those that they include."""
    groups = section(project, "dependency-groups")
    names = [name for name in _FOR_TESTS if name in groups]
    for name in names:  # grows as it is walked
        for item in groups[name] if isinstance(groups[name], list) else []:
            included = str(section(item).get("include-group"))
            if included in groups and included not in names:
                names.append(included)
    return {name: strings(groups, name) for name in names}


def _declared(project: dict[str, Any]) -> list[str]:
    lists = [*_extras(project).values(), *_groups(project).values()]
    return strings(project, "project", "dependencies") + [line for part in lists for line in part]


def _uv(project: dict[str, Any]) -> Install:
    words = ["uv", "sync"]
    words += ["--all-packages"] if "workspace" in section(project, "tool", "uv") else []
    words += [f"--extra={name}" for name in _extras(project)]
    words += [f"--group={name}" for name in _groups(project)]
    requirements = _declared(project) + strings(project, "tool", "uv", "dev-dependencies")
    return _with_pytest(shlex.join(words), requirements, "uv pip install --python .venv")


def _poetry(project: dict[str, Any]) -> Install:
    poetry = section(project, "tool", "poetry")
    requirements = [*_declared(project), *section(poetry, "dev-dependencies")]
    for group in section(poetry, "group").values():
        if not section(group).get("optional"):
            requirements += section(group, "dependencies")
    # Left alone, Poetry installs into whichever environment the user has active.
    command = "env -u VIRTUAL_ENV -u CONDA_PREFIX POETRY_VIRTUALENVS_CREATE=true"
    command += " POETRY_VIRTUALENVS_IN_PROJECT=true poetry install"
    command += "".join(f" --extras {name}" for name in _extras(project))
    return _with_pytest(command, requirements, ".venv/bin/python -m pip install")


def _with_pytest(command: str, requirements: list[str], installer: str) -> Install:
    install = Install(command, requirements)
    if install.installs("pytest"):
        return install
    return Install(f"{command} && {installer} -q pytest", requirements)


def _pip(files: Files, project: dict[str, Any], has_src: bool) -> Install:
    lists = [path for path in files.paths if _REQUIREMENTS.fullmatch(path)]
    lines = [line.strip() for path in lists for line in text(files, path).splitlines()]
    requirements = _declared(project) + [line for line in lines if line and line[0] != "#"]
    legacy = text(files, "setup.py") + text(files, "setup.cfg")
    buildable = "build-system" in project or "setup.py" in files
    buildable |= has_src and "project" in project
    # Any pytest will do for a project that asks for nothing else.
    needs = any(not re.fullmatch(r"pytest\s*(>=[\s\d.]+)?", line) for line in requirements)
    needs |= buildable and (has_src or bool(re.search("_requires?|ext_modules", legacy)))
    if not needs:
        return Install(None, [])
    words = [word for path in lists for word in ("-r", path)]
    if buildable:
        extras = [*_extras(project)] or [
            name for name in _FOR_TESTS if re.search(rf"""["']{name}["']\s*:|\n{name} =""", legacy)
        ]
        words += ["-e", f".[{','.join(extras)}]" if extras else "."]
        words += [line for group in _groups(project).values() for line in group]
    else:
        words += _declared(project)
    packages = shlex.join([word for word in words if word != "pytest"] + ["pytest"])
    command = f"python -m venv .venv && .venv/bin/python -m pip install -q {packages}"
    return Install(command, requirements)


def _checks(
    files: Files, project: dict[str, Any], install: Install, has_tests: bool
) -> dict[str, Sensor]:
    tools = section(project, "tool")
    sections = [*table(files, "setup.cfg"), *table(files, "tox.ini")]

    def configured(tool: str, *own_files: str) -> bool:
        shared = tool in tools or any(name.partition(":")[0] == tool for name in sections)
        return shared or any(path in files for path in own_files)

    checks = {}
    if install.installs("ruff") and configured("ruff", "ruff.toml", ".ruff.toml"):
        checks["lint"] = Sensor(command="ruff check --no-fix .")
    elif install.installs("flake8") and configured("flake8", ".flake8"):
        checks["lint"] = Sensor(command="flake8 $(git ls-files '*.py')")
    if install.installs("mypy") and configured("mypy", "mypy.ini", ".mypy.ini"):
        options = [section(tools, "mypy")]
        options += [
            section(table(files, p), "mypy") for p in ("mypy.ini", ".mypy.ini", "setup.cfg")
        ]
        has_targets = any({"files", "packages", "modules"} & set(found) for found in options)
        folder = "src" if any(path.startswith("src/") for path in files.paths) else "."
        checks["types"] = Sensor(command="mypy" if has_targets else f"mypy {folder}")
    if has_tests and configured("coverage", ".coveragerc"):
        total = "coverage report --format=total --precision=2 --fail-under=0"
        if install.installs("pytest-cov"):
            checks["coverage"] = coverage(f"python -m pytest -q --cov >&2; {total}")
        elif install.installs("coverage"):
            run = "coverage run -m pytest -q >&2; coverage combine -q"
            checks["coverage"] = coverage(f"{run}; {total}")
    return checks


def _launchers(place: JobPlace) -> dict[str, str]:
    """Returns the scripts `python`, `python3` and `pytest`, which pick the project's Python."""
    others = [str(place.checkout / ".venv/bin/python"), "python", "python3"]
    # These commands must not find themselves.
    path = os.pathsep.join(part for part in os.get_exec_path() if part != str(place.launchers))
    found = [python for name in others if (python := shutil.which(name, path=path))]
    python = _PYTHON_LAUNCHER.format(
        own=shlex.quote(str(place.worktree / ".venv/bin/python")),
        others=shlex.join(found),
        usual=shlex.quote([*found, sys.executable][0]),
        colonys=shlex.quote(sys.executable),
    )
    pytest = _PYTEST_LAUNCHER.format(python=shlex.quote(str(place.launchers / "python")))
    return {"python": python, "python3": python, "pytest": pytest}


def _job_environment(place: JobPlace) -> dict[str, str]:
    # A user's own setting would have every slot install in one place.
    env = {"UV_PROJECT_ENVIRONMENT": str(place.worktree / ".venv"), **_import_path(HOOKS)}
    if place.is_gate:
        # A hard link would let a test edit the package cache through the worktree.
        env |= {"UV_LINK_MODE": "copy", "UV_COMPILE_BYTECODE": "1"}
    return env


def _runner_environment(request: RunRequest) -> dict[str, str]:
    return {
        # These apply even where the plugin is not loaded.
        "PYTEST_ADDOPTS": with_options("PYTEST_ADDOPTS", _KEEP_GOING),
        "COLONY_PYTEST_OPTIONS": _KEEP_GOING,
        **_import_path(HOOKS, HOOKS / "pytest_plugin"),
    }


def _import_path(*folders: Path) -> dict[str, str]:
    """Returns the variables that put Colony's folders first on Python's import path."""
    hooks = os.pathsep.join(map(str, folders))
    path = os.pathsep.join(filter(None, [hooks, os.environ.get("PYTHONPATH")]))
    return {"COLONY_PYTHONPATH": hooks, "PYTHONPATH": path}


TOOLCHAIN = Toolchain(
    name="python",
    markers=_MARKERS,
    find=find,
    tasks=tasks,
    purpose_of=purpose_of,
    adapt_check=adapt_check,
    manifests=_MANIFESTS,
    other_manifests=("Pipfile", "environment.y*ml"),
    affects_setup=_marks_src_layout,
    installers=("uv", "poetry"),
    adapt_setup=adapt_setup,
    source_files=("*.py",),
    tool_files=(
        *("setup.py", "manage.py", "noxfile.py", "runtests.py", "run_tests.py", "fabfile.py"),
        *("conftest.py", "hatch_build.py", "doc*/conf.py", "doc*/source/conf.py"),
    ),
    test_files=("test_*.py", "*_test.py", "tests.py", "test.py"),
    test_support=("conftest.py",),
    dependency_folders=(".venv",),
    cache_folders=("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis"),
    ignored=("*.egg-info/", ".tox/", ".nox/", ".coverage", ".coverage.*"),
    output_markers=("venv/pyvenv.cfg", "env/pyvenv.cfg", "htmlcov/index.html"),
    package_caches=(
        PackageCache("PIP_CACHE_DIR", "pip", downloads_only=True),
        PackageCache("UV_CACHE_DIR", "uv", downloads_only=True),
        PackageCache("POETRY_CACHE_DIR", "poetry", downloads_only=True),
    ),
    job_environment=_job_environment,
    launchers=_launchers,
    bin_folders=(".venv/bin",),
    checkout_bin_folders=(".venv/bin",),
    runner_environment=_runner_environment,
    missing_command_output=(r"^/.*python[\d.]*: No module named .*",),
    build_failure_output=(
        "ImportError while loading conftest",
        "Error importing plugin",
        r"^ERROR: .*\.(?:toml|ini|cfg)\b",
        r"^\s*(?:Syntax|Indentation)Error\b",
    ),
    settings_files=SETTINGS_FILES,
    shared_settings=("pyproject.toml", "setup.cfg"),
    normalizers={
        normalize_python: ("*.py",),
        normalize_table: (".coveragerc", ".flake8", ".pylintrc"),
    },
    interpreters=(r"python[\d.]*",),
    command_prefixes=("uv", "poetry", "run"),
)
