"""Tells what a Python project's commands are for, and rewrites them to run in its `.venv`."""

import re
from collections.abc import Sequence

from colony.sensors.project_files import Files, name_of, text
from colony.sensors.toolchains.python_tasks import expand_tasks, purpose_of_task_call
from colony.sensors.toolchains.toolchain import Purpose

_PROGRAMS = {
    Purpose.TESTS: r"pytest|py\.test|unittest|nose2|nosetests|trial|(?:run_?)?tests?\.py",
    Purpose.LINT: r"p?flake8|pylint|pyflakes|pycodestyle|pydocstyle",
    Purpose.TYPES: r"mypy|(?:based)?pyright|pytype",
}
_SUBCOMMANDS = {
    Purpose.TESTS: r"(?:manage\.py|django(?:-admin)?|hatch|rye) test",
    Purpose.LINT: r"ruff (?!format|version|--version|clean|rule|server).*",
    Purpose.TYPES: r"(?:ty|pyrefly|zuban) check",
    Purpose.SETUP: r"pip[\d.]* install|uv (?:sync|venv)|(?:poetry|pdm|pipenv|rye) (?:install|sync)",
}
_RUNNERS = ("uv", "poetry", "pdm", "pipenv", "hatch", "rye", "coverage")
_TAKES_VALUE = re.compile(
    r"-[pWXPC]|--(?:python|with|with-requirements|with-editable|(?:no-|only-)?(?:extra|group)"
    r"|package|project|directory|env-file|from|resolution|source|rcfile|include|omit|data-file"
    r"|concurrency|context)"
)
_UV_RUN = re.compile(rf"\buv run\b((?: +(?:{_TAKES_VALUE.pattern}) +\S+| +-\S+)*)")
_ARGUMENTS = r"(?:[^;&|\n]|(?<=>)&)*"
_PIP_INSTALL = re.compile(rf"\bpip3? install\b{_ARGUMENTS}")
_LOCAL_PROJECT = re.compile(
    r"""(?<!-e)(?<!--editable)(?<!-[rc]) (?=["']?\.(?:/[\w/-]*)?(?:[\["'\s)]|$))"""
)
_NAMES_AN_ENVIRONMENT = r"venv|virtualenv|conda|poetry|uv sync|/pip|/python|--target| -t |--prefix"


def purpose_of(words: Sequence[str]) -> Purpose | None:
    """Returns what a command is for, whichever runners stand before its program."""
    program, *arguments = _without_runners(list(words)) or [""]
    if {"--version", "--help", "--collect-only", "--co"}.intersection(arguments):
        return None
    if program in ("tox", "nox", "poe", "task") and (program != "task" or words[0] != "task"):
        return purpose_of_task_call(program, arguments)
    if program in ("black", "isort") or (program, *arguments[:1]) == ("ruff", "format"):
        flags = {"--check", "--diff"} if program == "ruff" else {"--check", "--check-only", "-c"}
        return Purpose.LINT if flags.intersection(arguments) else None
    if program == "uv" and arguments[:2] in (["pip", "install"], ["pip", "sync"]):
        return Purpose.SETUP
    start = " ".join([program, *arguments[:1]])
    found = [purpose for purpose, names in _PROGRAMS.items() if re.fullmatch(names, program)]
    found += [purpose for purpose, names in _SUBCOMMANDS.items() if re.fullmatch(names, start)]
    return next(iter(found), None)


def _without_runners(words: list[str]) -> list[str]:
    """Returns the words from the program on, without `uv run`, `python -m` and the like."""
    while words:
        program, rest = re.split("@|==", name_of(words[0]))[0], words[1:]
        if program in _RUNNERS and rest[:1] == ["run"]:
            words = _without_options(rest[1:], "-p" if program == "coverage" else "")
        elif program == "uv" and rest[:2] == ["tool", "run"]:
            words = _without_options(rest[2:])
        elif re.fullmatch(r"python[\d.]*|uvx", program):
            words = _without_options(rest)
        else:
            return [program, *rest]
    return []


def _without_options(words: list[str], flag: str = "") -> list[str]:
    """Returns the words after the leading options, of which `flag` takes no value."""
    while words and words[0].startswith("-"):
        takes_value = words[0] != flag and _TAKES_VALUE.fullmatch(words[0])
        words = words[2:] if takes_value else words[1:]
    return words


def adapt_check(command: str, files: Files) -> str:
    """Returns a check that runs in the environment that set-up made, and fixes nothing."""
    command = expand_tasks(command, files)
    command = re.sub(r"\b(?:poetry|pdm|pipenv|rye) run +(?:-- +)?(?!-)", "", command)
    command = _UV_RUN.sub(_uv_run, command)
    settings = "".join(text(files, name) for name in (".flake8", "setup.cfg", "tox.ini"))
    if not re.search(r"extend.exclude", command + settings):  # which a second one would replace
        command = re.sub(r"[^;&|\n]+", _without_venv, command)
    return re.sub(rf"\bruff check\b{_ARGUMENTS}", _without_fixes, command)


def _uv_run(found: re.Match[str]) -> str:
    options = re.sub(r" +(?:(?:-p|--python)[ =]+\S+|--(?:isolated|locked|no-sync)\b)", "", found[1])
    return f"uv run --no-sync{options}"


def _without_venv(found: re.Match[str]) -> str:
    """Returns a command whose flake8 skips `.venv`, which it would walk whatever git ignores."""
    program, *arguments = _without_runners(found[0].split()) or [""]
    if program != "flake8" or (arguments and "." not in arguments):
        return found[0]
    return re.sub(r"(.*\bflake8)(?!\S)", r"\1 --extend-exclude=.venv", found[0], count=1)


def _without_fixes(found: re.Match[str]) -> str:
    """Returns a `ruff check` that fixes nothing, even if its settings say so."""
    fixes = r" +--(?:(?:no-)?fix(?:-only)?|unsafe-fixes|exit-non-zero-on-fix|watch)(?![\w-])"
    return re.sub(fixes, "", found[0]).replace("ruff check", "ruff check --no-fix", 1)


def adapt_setup(setup: str) -> str:
    """Returns a set-up command whose `pip install` goes into `.venv`, and not the user's Python.

    The project is installed as editable, since a copy would hide every later change from tests.
    """
    adapted = _PIP_INSTALL.sub(_in_place, setup)
    if re.search(_NAMES_AN_ENVIRONMENT, setup):
        return adapted
    if re.search(r"(?<!uv )\bpip3? install", setup):
        return f"python -m venv .venv && (\n{adapted}\n) && python -m pip install -q pytest"
    if re.search(r"\buv pip (?:install|sync)", setup):
        return f"uv venv -q --allow-existing && (\n{adapted}\n) && uv pip install -q pytest"
    return re.sub(r" --no-editable\b", "", adapted)


def _in_place(found: re.Match[str]) -> str:
    """Returns a `pip install` that goes into the environment, with the project as editable."""
    line = re.sub(r" --(?:user|system|break-system-packages)(?![\w-])", "", found[0])
    return line if re.search(r"--target| -t |--prefix", line) else _LOCAL_PROJECT.sub(" -e ", line)
