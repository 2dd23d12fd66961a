"""Splits a CI step's script into commands that can each run alone."""

import posixpath
import re
import shlex
from collections.abc import Iterator

from colony.sensors.project_files import join_path
from colony.sensors.workflows import TOP, WorkflowStep

_PIECE = re.compile(r"""'[^']*'|"(?:\\.|[^"\\])*"|\\.|(?<!\S)#[^\n]*|&&|\|\||.""", re.S)
_COMPOUND = re.compile(r"(if|for|while|until|case|function|trap|eval)\b|\{|\w+ ?\(\)|.*<<")
_ASSIGNMENT = re.compile(r"""(?:export\s+)?(\w+)=("[^"]*"|'[^']*'|[^\s"'`(]*)""")
_TO_LATER_STEPS = re.compile(r"""echo ["']?(\w+)=([^"'>]*?)["']? *>> *"?\$\{?GITHUB_ENV\}?"?""")
_NEEDLESS = re.compile(r"(set|echo|printf)\b|(source|\.) \S*/activate$")
_VARIABLE = re.compile(r"\$\{?(\w+)")
_ALWAYS_SET = {"PWD", "HOME", "PATH", "CI", "PYTHONPATH"}
# These describe CI's machine, change what runners print, or would replace Colony's own.
_CI_ONLY = re.compile(
    r"CI|HOME|\w*(PATH|COLOR|CACHE|VERSION|_DIR|_HOME)\w*|NODE_OPTIONS|PYTEST_ADDOPTS|GOFLAGS"
    r"|VIRTUAL_ENV|(UV|PIP|POETRY|BUNDLE|CARGO|GIT|GITHUB|DOCKER|COLONY)_\w+|RUST(DOC)?FLAGS",
    re.I,
)


def commands_of(step: WorkflowStep, exported: dict[str, str]) -> Iterator[tuple[str, str, str]]:
    """Yields each command of a step as its variables (an `export` prefix), text and folder.

    `exported` has what the job's earlier steps set for later ones, and gains what this one sets.
    A command that needs a value which only CI has is left out.
    """
    env, folder = exported | step.env, step.folder
    earlier: list[str] = []
    script = step.script.replace("\\\n", " ").replace("${GITHUB_WORKSPACE}", TOP)
    for start, written in _statements(script):
        top = posixpath.relpath("/", f"/{folder}")
        statement = written.replace(TOP, top)
        program, _, argument = statement.partition(" ")
        if _COMPOUND.match(statement):
            # What follows may depend on it, so the rest stays one script.
            rest = script[start:].strip().replace(TOP, top)
            if "${{" not in rest and "GITHUB_" not in rest:
                yield _prefix(env, top, rest), f"bash -ec {shlex.quote(rest)}", folder
            return
        if setting := _TO_LATER_STEPS.fullmatch(statement):
            exported[setting[1]] = setting[2]
        elif setting := _ASSIGNMENT.fullmatch(statement):
            env[setting[1]] = setting[2].strip("\"'")
        elif program in ("cd", "pushd", "popd"):
            if program == "popd" or argument == "-":
                folder = earlier.pop() if earlier else folder
            else:
                earlier.append(folder)
                folder = join_path(folder, argument.strip("\"' "))
        elif not _NEEDLESS.match(statement) and "${{" not in statement:
            known = _ALWAYS_SET | {name for name, value in env.items() if _is_literal(value)}
            if known.issuperset(_VARIABLE.findall(statement)):
                yield _prefix(env, top, statement), statement, folder


def _statements(script: str) -> Iterator[tuple[int, str]]:
    """Yields where each statement starts, and its text without comments.

    Statements end at the newlines, `;` and `&&` that are outside quotes and parentheses.
    """
    pieces: list[str] = []
    start, depth, last = 0, 0, ""
    for match in _PIECE.finditer(f"{script}\n"):
        piece = match[0]
        depth += {"(": 1, ")": -1}.get(piece, 0)
        if piece in ("\n", ";", "&&") and depth <= 0 and last not in ("|", "||"):
            if statement := "".join(pieces).strip():
                yield start, statement
            pieces, start = [], match.end()
        elif not piece.startswith("#") and not (piece == " " and pieces[-1:] == [" "]):
            pieces.append(piece)
        last = piece.strip() or last


def _is_literal(value: str) -> bool:
    return not re.search("[$`]", value.replace(TOP, ""))


def _prefix(env: dict[str, str], top: str, command: str) -> str:
    """Returns the shell text that gives a command the variables which matter outside CI."""
    used = set(_VARIABLE.findall(command)) - _ALWAYS_SET
    settings = [
        f"{name}={shlex.quote(value.replace(TOP, top))}"
        for name, value in env.items()
        if re.fullmatch(r"[A-Za-z_]\w*", name) and _is_literal(value)
        if name in used or not _CI_ONLY.fullmatch(name)
    ]
    # The project's folders go after Colony's, which hold the hooks that make runners report.
    folders = env.get("PYTHONPATH", "").replace(TOP, top).replace("$PWD", ".").split(":")
    if own := ":".join(folder for folder in folders if folder and _is_literal(folder)):
        settings.append(f'PYTHONPATH="$PYTHONPATH":{shlex.quote(own)}')
    return f"export {' '.join(settings)}; " if settings else ""
