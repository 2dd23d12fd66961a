"""pytest, with pip, uv or Poetry. Dependencies go into `.venv` in the worktree."""

import re
import shlex
from dataclasses import dataclass
from typing import Any

from colony.sensors.project_files import Files, named, section, strings, table, text
from colony.sensors.toolchains.toolchain import Found, coverage, per_test
from colony.settings import Sensor

NAME = "python"
MANIFESTS: tuple[str, ...] = (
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
_HAS_A_PLACE = r"venv|virtualenv|conda|poetry|uv sync|/pip|/python|--target| -t |--prefix"
_is_collected = named("test_*.py", "*_test.py")
_is_unittest_only = named("tests.py", "test.py")


@dataclass(frozen=True)
class Install:
    command: str | None
    requirements: list[str]

    def brings(self, package: str) -> bool:
        return any(re.match(rf"{package}(?![\w.-])", line, re.I) for line in self.requirements)


def find(files: Files) -> Found:
    project = table(files, "pyproject.toml")
    sources = [path for path in files.paths if path.endswith(".py")]
    if "uv.lock" in files:
        install = _uv(project)
    elif "poetry.lock" in files or section(project, "tool", "poetry"):
        install = _poetry(project)
    else:
        install = _pip(files, project, any(map(marks_src_layout, sources)))
    tests = _test_command(files, project, sources)
    checks = _checks(files, project, install, bool(tests))
    return Found(install.command, per_test(tests) if tests else None, checks)


def in_own_environment(setup: str) -> str:
    """A person's bare `pip install` would go to their own Python, so it gets a `.venv` first."""
    if re.search(r"(?<!uv )\bpip3? install", setup) and not re.search(_HAS_A_PLACE, setup):
        return f"python -m venv .venv && (\n{setup}\n) && python -m pip install -q pytest"
    return setup


def marks_src_layout(path: str) -> bool:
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
    """The dependency groups for tests, and those that they include."""
    groups = section(project, "dependency-groups")
    names = [name for name in _FOR_TESTS if name in groups]
    for name in names:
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
    if install.brings("pytest"):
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
    if install.brings("ruff") and configured("ruff", "ruff.toml", ".ruff.toml"):
        checks["lint"] = Sensor(command="ruff check --no-fix .")
    elif install.brings("flake8") and configured("flake8", ".flake8"):
        checks["lint"] = Sensor(command="flake8 $(git ls-files '*.py')")
    if install.brings("mypy") and configured("mypy", "mypy.ini", ".mypy.ini"):
        options = [section(tools, "mypy")]
        options += [
            section(table(files, p), "mypy") for p in ("mypy.ini", ".mypy.ini", "setup.cfg")
        ]
        has_targets = any({"files", "packages", "modules"} & set(found) for found in options)
        folder = "src" if any(path.startswith("src/") for path in files.paths) else "."
        checks["types"] = Sensor(command="mypy" if has_targets else f"mypy {folder}")
    if has_tests and configured("coverage", ".coveragerc"):
        total = "coverage report --format=total --precision=2 --fail-under=0"
        if install.brings("pytest-cov"):
            checks["coverage"] = coverage(f"python -m pytest -q --cov >&2; {total}")
        elif install.brings("coverage"):
            run = "coverage run -m pytest -q >&2; coverage combine -q"
            checks["coverage"] = coverage(f"{run}; {total}")
    return checks
