"""Every command, grouped by what a person wants to do."""

from collections.abc import Callable
from typing import Annotated

import typer

from colony import __version__
from colony.cli import check, look, plan, share, start, steer

app = typer.Typer(
    help="Goal in, tested commits out.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

GROUPS: dict[str, list[Callable[..., None]]] = {
    "Start": [start.init, start.bootstrap, start.build, start.demo],
    "Look": [look.status, look.report, look.log, look.explain, check.health],
    "Decide": [steer.approve, steer.reject, steer.retry, steer.revert, share.pr],
    "Control": [steer.pause, steer.resume, steer.stop, check.doctor, check.clean, share.schema],
}
for panel, commands in GROUPS.items():
    for command in commands:
        app.command(rich_help_panel=panel)(command)
app.add_typer(plan.app, name="plan", rich_help_panel="Decide")
app.add_typer(steer.breaker, name="breaker", rich_help_panel="Control")


def _version(asked: bool) -> None:
    if asked:
        print(f"colony {__version__}")
        raise typer.Exit


@app.callback()
def _colony(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass
