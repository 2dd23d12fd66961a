"""Reads what tox, nox, Poe, PDM, taskipy and Hatch would run, without running them.

Their commands then run in the project's `.venv`, where tox or nox would build an environment for
every version of Python on every run.
"""

import ast
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from colony.sensors.project_files import Files, at, section, strings, table, text
from colony.sensors.toolchains.python_settings import parse_without_docstrings
from colony.sensors.toolchains.toolchain import ProjectTask, Purpose, option_value

_PURPOSES = {
    Purpose.TYPES: r"mypy|pyright|typ(?:e|es|ing)(?:[-_]?check(?:ing)?)?",
    Purpose.LINT: r"lint(?:ers?|ing)?|flake8?|ruff|style|pep8|pylint",
    Purpose.TESTS: r"(?:py|unit[-_]?)?tests?(?:-.*)?|unit|(?:py)?[\d.]*(?:-.*)?",
}
_SELECTORS = ("-e", "-s", "--session", "--sessions")
_CALL = re.compile(
    r"(?:(?:(?:uv|poetry|pdm|pipenv|pipx) run|uvx)(?: +--?[\w=-]+(?: +tox-uv)?)* +|python3? -m +)?"
    r"(?<![\w./-])(tox|nox|poe|(?<=run )task|(?:pdm|hatch) run)(?![\w./-])([^;&|\n]*[^;&|\s])?"
)
_TOX_VALUES = {
    r"\{posargs(?::((?:[^{}]|\{[^{}]*\})*))?\}|\[\]": r"\1",
    r"\{env:\w+:([^{}]*)\}": r"\1",
    r"\{env_?python\}": "python",
    r"\{env_?bin_?dir\}/": "",
    r"\{(?:toxinidir|tox_root)\}": "$PWD",
    r"\{(?:env_?(?:tmp_?|log_?)?dir|toxworkdir|work_dir|temp_dir)\}": "$TMPDIR",
    r"\{env_?name\}": "py",
    r"\{([/:])\}": r"\1",
    r"\{tty:[^:{}]*:?([^{}]*)\}": r"\1",
}
_TEST_PROGRAM = re.compile(r"\b(?:py\.?test|unittest|test|run_?tests)\b")


@dataclass(frozen=True)
class Script:
    """What one task runs, and what it installs first."""

    runner: str
    name: str
    file: str
    command: str
    requirements: list[str] = field(default_factory=list)
    """Arguments for pip."""


def tasks(files: Files) -> list[ProjectTask]:
    """Returns the tasks of a folder, each as the commands that it would run."""
    return [ProjectTask(each.name, each.command, each.file) for each in scripts(files)]


def scripts(files: Files) -> list[Script]:
    """Returns the tasks whose commands can be worked out without running anything."""
    return [each for each in (*_tox(files), *_nox(files), *_tables(files)) if each.command]


def purpose_of_task_call(runner: str, arguments: list[str]) -> Purpose | None:
    """Returns what a task runner's command is for, going by the name of its task."""
    if {"--notest", "--install-only", "--list", "-l", "list"}.intersection(arguments):
        return None
    return purpose_of_task_name(_task_name(runner, arguments))


def purpose_of_task_name(name: str) -> Purpose | None:
    """Returns what a task, tox environment or nox session with this name is usually for."""
    return next((each for each, names in _PURPOSES.items() if re.fullmatch(names, name)), None)


def _task_name(runner: str, arguments: list[str]) -> str:
    if runner in ("tox", "nox"):
        return (option_value(arguments, *_SELECTORS) or "test").partition(",")[0]
    return next((word for word in arguments if not word.startswith("-")), "?")


def expand_tasks(command: str, files: Files) -> str:
    """Returns the command with each call of a known task replaced by what the task runs."""

    def expand(call: re.Match[str]) -> str:
        runner, arguments = call[1].removesuffix(" run"), (call[2] or "").split()
        name = _task_name(runner, arguments)
        known = [each for each in scripts(files) if each.runner == runner]
        found = [each for each in known if each.name == name]
        if runner in ("tox", "nox") and purpose_of_task_name(name) == Purpose.TESTS:
            found += [each for each in known if purpose_of_task_name(each.name) == Purpose.TESTS]
        return found[0].command if found else call[0]

    return _CALL.sub(expand, command)


def _tox(files: Files) -> Iterator[Script]:
    for path in ("tox.ini", "setup.cfg"):
        sections = table(files, path)
        for title, own in sections.items():
            if title.partition(":")[0] == "testenv":
                yield _tox_script(title.partition(":")[2], path, sections.get("testenv", {}) | own)
    for path, keys in (("tox.toml", ()), ("pyproject.toml", ("tool", "tox"))):
        settings = section(table(files, path), *keys)
        base = section(settings, "env_run_base")
        for name, own in {"": base, **section(settings, "env")}.items():
            values = {key: _as_ini(key, value) for key, value in (base | section(own)).items()}
            yield _tox_script(name, path, values)


def _as_ini(key: str, value: Any) -> str:
    """Returns a setting from tox's TOML as its INI file would have it."""
    if isinstance(value, dict):
        return "\n".join(f"{name}={item}" for name, item in value.items() if isinstance(item, str))
    if not isinstance(value, list):
        return str(value)
    if key != "commands":
        return "\n".join(item for item in value if isinstance(item, str))
    lines = []
    for command in (each for each in value if isinstance(each, list)):
        parts = ([word] if isinstance(word, str) else strings(word, "default") for word in command)
        words = (word for part in parts for word in part)
        lines.append(" ".join(word if "{" in word else shlex.quote(word) for word in words))
    return "\n".join(lines)


def _tox_script(name: str, path: str, settings: dict[str, str]) -> Script:
    def lines(*keys: str) -> list[str]:
        value = "\n".join(settings.get(key) or "" for key in keys).replace("\\\n", " ")
        for pattern, replacement in _TOX_VALUES.items():
            value = re.sub(pattern, replacement, value)
        found = (re.sub(r"(^|\s)#.*", "", line).strip() for line in value.splitlines())
        # A line such as `django42: Django<5` is for some of the environments only.
        found = (re.sub(r"^![\w.-]+: +", "", line) for line in found)
        return [line for line in found if line and not re.match(r"[\w!{},.-]+ ?:\s", line)]

    commands = [line for line in lines("commands") if not line.startswith("-")]
    if tests := [line for line in commands if _TEST_PROGRAM.search(line)]:
        commands = tests if purpose_of_task_name(name) == Purpose.TESTS else commands
    pairs = [re.fullmatch(r"(\w+) *= *([^{}\"`]*)", line) for line in lines("setenv", "set_env")]
    steps = [f'export {pair[1]}="{pair[2]}"' for pair in pairs if pair]
    steps += [f'cd "{folder}"' for folder in lines("changedir", "change_dir")]
    command = " && ".join([*steps, *commands])
    listed = [line.replace("$PWD/", "") for line in lines("deps") if "{" not in line]
    requirements = [re.sub(r"^(-[rce]) +", r"\1", line) for line in listed]
    is_known = commands and "{" not in command
    return Script("tox", name or "test", path, command if is_known else "", requirements)


def _nox(files: Files) -> Iterator[Script]:
    module = parse_without_docstrings(text(files, "noxfile.py"))
    for node in module.body if module else ():
        if isinstance(node, ast.FunctionDef) and "session" in _decorators(node).lower():
            named = re.search(r"\bname='([^']+)'", _decorators(node))
            runs = _session_calls(node, "run")
            is_known = all(runs)
            command = " && ".join(map(shlex.join, runs)) if is_known else ""
            installs = [word for call in _session_calls(node, "install") for word in call]
            yield Script("nox", named[1] if named else node.name, "noxfile.py", command, installs)


def _decorators(function: ast.FunctionDef) -> str:
    return " ".join(map(ast.unparse, function.decorator_list))


def _session_calls(function: ast.FunctionDef, method: str) -> list[list[str]]:
    """Returns the words of each call of a session's method; none where they are computed."""
    calls = [node for node in ast.walk(function) if isinstance(node, ast.Call)]
    found = []
    for call in sorted(calls, key=lambda each: each.lineno):
        if ast.unparse(call.func) == f"session.{method}":
            given = [word for word in call.args if "posargs" not in ast.unparse(word)]
            words = [str(word.value) for word in given if isinstance(word, ast.Constant)]
            found.append(words if len(words) == len(given) else [])
    return found


def _tables(files: Files) -> Iterator[Script]:
    """Yields the tasks of Poe, PDM, taskipy and Hatch, from their tables in pyproject.toml."""
    tools = section(table(files, "pyproject.toml"), "tool")
    places = {
        "poe": section(tools, "poe", "tasks"),
        "pdm": section(tools, "pdm", "scripts"),
        "task": section(tools, "taskipy", "tasks"),
        "hatch": section(tools, "hatch", "envs", "default", "scripts"),
    }
    for runner, defined in places.items():
        for name, value in defined.items():
            command = at(value, "cmd") or at(value, "shell") or value
            if isinstance(command, str):
                command = re.sub(r"\{args(?::([^{}]*))?\}", r"\1", command).strip()
                yield Script(runner, name, "pyproject.toml", command)
