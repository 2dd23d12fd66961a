"""The commands that only read: status, log, explain and report."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from colony.cli.output import Json, console, echo, emit
from colony.paths import ProjectPaths

if TYPE_CHECKING:
    from colony.reports.document import Document

All = Annotated[bool, typer.Option("--all", help="Leave nothing out of long lists and texts.")]


def limit_of(everything: bool) -> dict[str, None]:
    return {"limit": None} if everything else {}


def show(document: "Document") -> None:
    from colony.ui.terminal import Drawn

    console().print(Drawn(document), crop=False)


def status(everything: All = False, json: Json = False) -> None:
    """Show what is running, how the plan stands and what needs you."""
    from colony.reports import answers
    from colony.reports.status import status

    view = status(ProjectPaths.find(), **limit_of(everything))
    emit(view) if json else show(answers.status(view, everything))


def log(
    iteration: Annotated[
        int | None, typer.Argument(min=0, max=2**62, help="0 is the bootstrap.", show_default=False)
    ] = None,
    everything: All = False,
    json: Json = False,
) -> None:
    """List the iterations, or show one with its gate steps and transcript."""
    from colony.reports import answers
    from colony.reports.log import iteration_log, log

    if iteration is None:
        listed = log(ProjectPaths.find(), **limit_of(everything))
        emit(listed) if json else show(answers.log(listed))
    else:
        one = iteration_log(ProjectPaths.find(), iteration, **limit_of(everything))
        emit(one) if json else show(answers.iteration(one, everything))


def explain(
    name: Annotated[
        str, typer.Argument(metavar="ID|PATH", help="T-001, S-001, a file or a folder.")
    ],
    everything: All = False,
    json: Json = False,
) -> None:
    """Tell why a task stands as it does, or what speaks for and against work on a path."""
    from colony.cli import plan, plan_call
    from colony.cli.plan_call import from_top
    from colony.reports import answers, priorities
    from colony.reports.area import Area
    from colony.reports.explain import Explanation
    from colony.reports.named import is_signal, named

    if is_signal(name):  # as `plan show`, which keeps unconfirmed signals from agents
        plan_call.run(plan.show(name, json))
        return
    view = named(ProjectPaths.find(), from_top(name), **limit_of(everything))
    if json:
        emit(view)
    elif isinstance(view, Explanation):
        show(answers.explanation(view, everything))
    elif isinstance(view, Area):
        show(priorities.area(view, everything))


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
    from colony.reports import morning
    from colony.reports.report import report

    if markdown and json:
        raise typer.BadParameter("Choose one of --markdown and --json.")
    view = report(ProjectPaths.find(), run, **limit_of(everything))
    if html:
        from colony.ui.html import save

        save(view, html, everything)
    if json:
        emit(view)
    elif markdown:
        from colony.ui.markdown import body

        echo(body(view, everything))
    elif html:
        echo(f"Wrote {html}")
    else:
        show(morning.report(view, everything))
