"""Every command, grouped by what a person wants to do, so that the help fits one screen."""

from collections.abc import Callable
from itertools import zip_longest
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from colony import __version__
from colony.cli import check, decide, inspect, live, plan, priorities, share, start

Command = Callable[..., None] | typer.Typer

GROUPS: dict[str, dict[str, tuple[Command, str]]] = {
    "Start": {
        "build": (start.build, "work towards the goal"),
        "bootstrap": (start.bootstrap, "only make the plan"),
        "init": (start.init, "show what would run"),
        "doctor": (check.doctor, "check this machine"),
        "demo": (start.demo, "try it without a model"),
        "plan": (plan.app, "read and change tasks"),
    },
    "See how it went": {
        "report": (inspect.report, "the whole night"),
        "status": (inspect.status, "what is happening now"),
        "watch": (live.watch, "live, in the terminal"),
        "serve": (live.serve, "live, in a browser"),
        "log": (inspect.log, "turns and transcripts"),
        "explain": (inspect.explain, "why, for a task or path"),
        "health": (check.health, "run the sensors"),
        "gaps": (priorities.gaps, "sensors against targets"),
    },
    "Decide": {
        "triage": (priorities.triage, "what needs you first"),
        "zones": (priorities.zones, "where the trouble is"),
        "approve": (decide.approve, "let a held change land"),
        "reject": (decide.reject, "send a held change back"),
        "retry": (decide.retry, "reopen a blocked task"),
        "revert": (decide.revert, "undo a landing"),
        "accept": (priorities.accept, "make a signal a task"),
        "dismiss": (priorities.dismiss, "set a signal aside"),
    },
    "Control and share": {
        "pause": (decide.pause, "start nothing new"),
        "resume": (decide.resume, "go on after a pause"),
        "stop": (decide.stop, "end the run"),
        "breaker": (decide.breaker, "show or reset it"),
        "pr": (share.pr, "open a pull request"),
        "mcp": (live.mcp, "steer from your agent"),
        "patterns": (priorities.patterns, "carry lessons elsewhere"),
        "schema": (share.schema, "print a JSON Schema"),
        "clean": (check.clean, "free disk space"),
    },
}


class _OneScreen(TyperGroup):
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
for _commands in GROUPS.values():
    for _name, (_command, _) in _commands.items():
        if isinstance(_command, typer.Typer):
            app.add_typer(_command, name=_name)
        else:
            app.command(_name)(_command)


def _version(asked: bool) -> None:
    if asked:
        print(f"colony {__version__}")
        raise typer.Exit


@app.callback()
def _colony(
    version: Annotated[bool, typer.Option("--version", callback=_version, is_eager=True)] = False,
) -> None:
    pass
