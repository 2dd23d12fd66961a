"""Prints plain text, JSON or Rich output, and defines the options that commands share."""

import sys
from functools import cache
from typing import TYPE_CHECKING, Annotated

import typer
from pydantic import BaseModel

from colony.text import strip_controls

if TYPE_CHECKING:
    from rich.console import Console


Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def echo(text: str) -> None:
    """Prints text without its control characters."""
    print(strip_controls(text))


def warn(text: str) -> None:
    """Prints text to stderr without its control characters."""
    print(strip_controls(text), file=sys.stderr)


def emit(model: BaseModel) -> None:
    """Prints a model as JSON."""
    # ASCII, because JSON leaves the controls above 0x7f raw and a terminal acts on them.
    print(model.model_dump_json(indent=2, by_alias=True, ensure_ascii=True))


@cache
def console() -> "Console":
    """Returns the Rich console, with markup off. The late import keeps `colony plan` quick."""
    from rich.console import Console

    return Console(markup=False, emoji=False, highlight=False)


Agent = Annotated[
    str | None,
    typer.Option(help="Such as codex or claude, or a name from colony.toml.", metavar="NAME"),
]


NoSandbox = Annotated[
    bool, typer.Option("--no-sandbox", help="Let agents and their tests do all that you can.")
]
