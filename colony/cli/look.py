"""The commands that only read: status, log, explain and report."""

import gc
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from colony.cli.output import Json, console, echo, emit
from colony.places import Places

if TYPE_CHECKING:
    from colony.surfaces.document import Document

All = Annotated[bool, typer.Option("--all", help="Leave nothing out of long lists and texts.")]


def _places() -> Places:
    # A large plan is many objects and no garbage, and this process is about to end.
    gc.disable()
    return Places.find()


def _limit(everything: bool) -> dict[str, None]:
    return {"limit": None} if everything else {}


def _show(document: "Document") -> None:
    from colony.surfaces.terminal import Drawn

    console().print(Drawn(document), crop=False)


def status(everything: All = False, json: Json = False) -> None:
    """Show what is running, how the plan stands and what needs you."""
    from colony.surfaces import answers
    from colony.views.status import status

    view = status(_places(), **_limit(everything))
    emit(view) if json else _show(answers.status(view, everything))


def log(
    iteration: Annotated[
        int | None, typer.Argument(min=0, max=2**62, help="0 is the bootstrap.", show_default=False)
    ] = None,
    everything: All = False,
    json: Json = False,
) -> None:
    """List the iterations, or show one with its gate steps and transcript."""
    from colony.surfaces import answers
    from colony.views.log import iteration_log, log

    if iteration is None:
        listed = log(_places(), **_limit(everything))
        emit(listed) if json else _show(answers.log(listed))
    else:
        one = iteration_log(_places(), iteration, **_limit(everything))
        emit(one) if json else _show(answers.iteration(one, everything))


def explain(
    task: Annotated[str, typer.Argument(metavar="ID", help="A task, such as T-001.")],
    everything: All = False,
    json: Json = False,
) -> None:
    """Tell why a task landed, or was refused, held, blocked, shelved or reverted."""
    from colony.surfaces import answers
    from colony.views.explain import explain

    view = explain(_places(), task, **_limit(everything))
    emit(view) if json else _show(answers.explanation(view, everything))


def report(
    html: Annotated[
        Path | None, typer.Option(metavar="PATH", dir_okay=False, help="Write one HTML file.")
    ] = None,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print Markdown.")] = False,
    run: Annotated[
        int | None, typer.Option(metavar="N", min=1, max=2**62, help="An earlier run.")
    ] = None,
    everything: All = False,
    json: Json = False,
) -> None:
    """Tell what landed, what proves it, what it cost and what needs you."""
    from colony.surfaces import morning
    from colony.views.report import report

    if markdown and json:
        raise typer.BadParameter("Choose one of --markdown and --json.")
    view = report(_places(), run, **_limit(everything))
    if html:
        from colony.surfaces.html import save

        save(view, html, everything)
    if json:
        emit(view)
    elif markdown:
        from colony.surfaces.markdown import body

        echo(body(view, everything))
    elif html:
        echo(f"Wrote {html}")
    else:
        _show(morning.report(view, everything))
