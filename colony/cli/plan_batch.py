"""Reads `colony plan batch`: words quoted as in a shell, with nothing expanded."""

import re
import sys
from collections.abc import Iterator

import typer
from typer.core import TyperGroup

from colony.errors import ColonyError
from colony.files import read_stream
from colony.operations.batch import Batch, at_line
from colony.plan.limits import BATCH_COMMANDS, REQUEST_BYTES, check_count
from colony.plan.operation import Operation
from colony.text import one_line

# Not shlex, which takes the # in `issue#12` for a comment and knows no line continuation.
_PIECE = re.compile(r"""'([^']*+)'|"((?:[^"\\]++|\\.)*+)"|\\(.)|([^ \t\n'"\\]++)""", re.DOTALL)
_GAP = re.compile(r"(?:[ \t]|\\\n)*+(?:#[^\n]*+)?")
_ESCAPE = re.compile(r'\\(?:\n|(["\\$`]))')
_HOW = "Give it commands on stdin, one a line: colony plan batch <<'EOF'"


def read_batch(context: typer.Context) -> Batch:
    """Parses each command on stdin with the grammar of `colony plan`, and runs none."""
    assert context.parent is not None and isinstance(context.parent.command, TyperGroup)
    group = context.parent.command
    lines = list(command_lines(read_stdin("batch")))
    if not lines:
        raise ColonyError("The batch is empty.", _HOW)
    check_count(len(lines), "commands in one batch", BATCH_COMMANDS)
    steps = []
    for number, words in lines:
        with at_line(number):
            steps.append((number, _parse(group, words)))
    return Batch.model_construct(steps=steps)


def read_stdin(what: str) -> str:
    """Returns stdin as text, up to the size of one request. Errors call it "the `what`"."""
    return read_stream(sys.stdin.buffer, REQUEST_BYTES, f"The {what}", "Send it in parts.")


def command_lines(text: str) -> Iterator[tuple[int, list[str]]]:
    """Yields, for each command, the line that it starts on and its words."""
    text += "\n"
    number, start = 1, 0
    while start < len(text):
        with at_line(number):
            words, end = _read_command(text, start)
        if words:
            yield number, words
        number += text.count("\n", start, end)
        start = end


def _read_command(text: str, position: int) -> tuple[list[str], int]:
    """Returns the words of the command at `position`, and where the next one starts."""
    words: list[str] = []
    while True:
        if gap := _GAP.match(text, position):
            position = gap.end()
        if text[position : position + 1] in ("\n", ""):
            return words, position + 1
        pieces = []
        while piece := _PIECE.match(text, position):
            single, double, escaped, bare = piece.groups(default="")
            pieces += [single, _ESCAPE.sub(r"\1", double), escaped.strip("\n"), bare]
            position = piece.end()
        if not pieces:
            raise ColonyError(f"The quote {text[position]} is never closed.")
        words.append("".join(pieces))


def _parse(group: TyperGroup, words: list[str]) -> Operation:
    if words[:2] == ["colony", "plan"]:
        words = words[2:]
    name, *arguments = words or [""]
    known = {key: value for key, value in group.commands.items() if key not in ("batch", "init")}
    if name not in known:
        raise ColonyError(
            f"`{one_line(name, 60)}` is not a command of a batch.", f"Use {', '.join(known)}."
        )
    try:
        with known[name].make_context(name, arguments, help_option_names=[]) as context:
            operation: Operation = known[name].invoke(context)
            return operation
    except typer.TyperException as error:
        raise ColonyError(one_line(error.format_message(), 500)) from error
