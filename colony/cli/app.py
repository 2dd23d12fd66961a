"""Every command, grouped by what a person wants to do, so that the help fits one screen."""

from collections.abc import Iterator, MutableMapping
from itertools import zip_longest
from pkgutil import resolve_name
from typing import Annotated, Any

import typer
from typer.core import TyperGroup
from typer.main import get_group

from colony import __version__

GROUPS: dict[str, dict[str, tuple[str, str]]] = {
    "Start": {
        "build": ("start:build", "work towards the goal"),
        "bootstrap": ("start:bootstrap", "only make the plan"),
        "init": ("start:init", "show what would run"),
        "doctor": ("check:doctor", "check this machine"),
        "demo": ("start:demo", "try it without a model"),
        "plan": ("plan:app", "read and change tasks"),
    },
    "See how it went": {
        "report": ("inspect:report", "the whole night"),
        "diff": ("inspect:diff", "what a task changed"),
        "status": ("inspect:status", "what is happening now"),
        "watch": ("live:watch", "live, in the terminal"),
        "serve": ("live:serve", "live, in a browser"),
        "log": ("inspect:log", "turns and transcripts"),
        "explain": ("inspect:explain", "why, for a task or path"),
        "health": ("check:health", "run the sensors"),
        "gaps": ("priorities:gaps", "sensors against targets"),
    },
    "Decide": {
        "triage": ("priorities:triage", "what needs you first"),
        "zones": ("priorities:zones", "where the trouble is"),
        "approve": ("decide:approve", "let a held change land"),
        "reject": ("decide:reject", "send a held change back"),
        "retry": ("decide:retry", "ask for a change"),
        "revert": ("decide:revert", "undo a landing"),
        "accept": ("priorities:accept", "make a signal a task"),
        "dismiss": ("priorities:dismiss", "set a signal aside"),
    },
    "Control and share": {
        "pause": ("decide:pause", "start nothing new"),
        "resume": ("decide:resume", "go on after a pause"),
        "stop": ("decide:stop", "end the run"),
        "breaker": ("decide:breaker", "show or reset it"),
        "sync": ("sync:sync", "merge the base branch in"),
        "pr": ("share:pr", "open a pull request"),
        "mcp": ("live:mcp", "steer from your agent"),
        "patterns": ("priorities:patterns", "carry lessons elsewhere"),
        "schema": ("share:schema", "print a JSON Schema"),
        "clean": ("check:clean", "free disk space"),
    },
}
"""By heading and name: where in `colony.cli` the command is defined, and its line in the help."""


class _LazyCommands(MutableMapping[str, Any]):
    """Imports a command's module when the command is first looked up.

    `colony --help` and `colony status` thus load neither the loop nor git.
    """

    def __init__(self) -> None:
        self._commands: dict[str, Any] = {
            name: place for group in GROUPS.values() for name, (place, _) in group.items()
        }

    def __getitem__(self, name: str) -> Any:
        if isinstance(place := self._commands[name], str):
            self._commands[name] = _load(name, place)
        return self._commands[name]

    def __setitem__(self, name: str, command: Any) -> None:
        self._commands[name] = command

    def __delitem__(self, name: str) -> None:
        del self._commands[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._commands)

    def __len__(self) -> int:
        return len(self._commands)


def _load(name: str, place: str) -> Any:
    """Imports the function or group at `place`, and returns it as the command `name`."""
    definition = resolve_name(f"colony.cli.{place}")
    parent = typer.Typer()
    if isinstance(definition, typer.Typer):
        parent.add_typer(definition, name=name)
    else:
        parent.command(name)(definition)
    return get_group(parent).commands[name]


class _OneScreen(TyperGroup):
    """The top-level command, with lazy subcommands and a help that fits one screen."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.commands = _LazyCommands()

    def format_help(self, ctx: Any, formatter: Any) -> None:
        lines = ["Usage: colony COMMAND [--help]  |  --version  |  --install-completion"]
        for heading, commands in GROUPS.items():
            cells = [f"  {name:<10} {gist:<25}" for name, (_, gist) in commands.items()]
            rows = zip_longest(cells[::2], cells[1::2], fillvalue="")
            lines += [f"{heading}:", *("".join(row).rstrip() for row in rows)]
        formatter.write("\n".join(lines))


app = typer.Typer(
    cls=_OneScreen,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _version(asked: bool) -> None:
    if asked:
        print(f"colony {__version__}")
        raise typer.Exit


@app.callback()
def _colony(
    version: Annotated[bool, typer.Option("--version", callback=_version, is_eager=True)] = False,
) -> None:
    pass
