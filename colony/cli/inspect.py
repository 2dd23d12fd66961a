"""The commands that only read: status, log, explain, diff and report."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from colony.cli import plan, plan_call
from colony.cli.output import Json, console, echo, emit
from colony.cli.plan_call import from_top
from colony.paths import ProjectPaths
from colony.reports.area import Area, area_document
from colony.reports.base import command
from colony.reports.diff_view import DEFAULT, EVERYTHING
from colony.reports.document import Document
from colony.reports.explain import Explanation, explain_name, explanation_document, is_signal
from colony.reports.log import iteration_document, iteration_log, log_document
from colony.reports.log import log as read_log
from colony.reports.report import report as read_report
from colony.reports.report import report_document
from colony.reports.status import status as read_status
from colony.reports.status import status_document
from colony.ui.markdown import body
from colony.ui.terminal import TerminalDocument

All = Annotated[bool, typer.Option("--all", help="Leave nothing out of long lists and texts.")]


def limit_of(everything: bool) -> dict[str, None]:
    """Returns the keyword argument that lifts a report's limit on lists, if --all was given."""
    return {"limit": None} if everything else {}


def show(document: Document) -> None:
    """Prints a document for a person."""
    console().print(TerminalDocument(document), crop=False)


def status(everything: All = False, json: Json = False) -> None:
    """Show what is running, how the plan stands and what needs you."""
    view = read_status(ProjectPaths.find(), **limit_of(everything))
    if json:
        emit(view)
    else:
        show(status_document(view, everything))


def log(
    iteration: Annotated[
        int | None, typer.Argument(min=0, max=2**62, help="0 is the bootstrap.", show_default=False)
    ] = None,
    everything: All = False,
    json: Json = False,
) -> None:
    """List the iterations, or show one with its gate steps and transcript."""
    if iteration is None:
        listed = read_log(ProjectPaths.find(), **limit_of(everything))
        if json:
            emit(listed)
        else:
            show(log_document(listed))
    else:
        one = iteration_log(ProjectPaths.find(), iteration, **limit_of(everything))
        if json:
            emit(one)
        else:
            show(iteration_document(one, everything))


def explain(
    name: Annotated[
        str, typer.Argument(metavar="ID|PATH", help="T-001, S-001, a file or a folder.")
    ],
    everything: All = False,
    json: Json = False,
) -> None:
    """Tell why a task stands as it does, or what speaks for and against work on a path."""
    if is_signal(name):  # as `plan show`, which keeps unconfirmed signals from agents
        plan_call.run(plan.show(name, json))
        return
    view = explain_name(ProjectPaths.find(), from_top(name), **limit_of(everything))
    if json:
        emit(view)
    elif isinstance(view, Explanation):
        show(explanation_document(view, everything))
    elif isinstance(view, Area):
        show(area_document(view, everything))


def diff(
    name: Annotated[
        str,
        typer.Argument(
            metavar="[ID]", help="A task, or the commit of a landing.", show_default=False
        ),
    ] = "",
    stat: Annotated[bool, typer.Option("--stat", help="List only the files.")] = False,
    everything: All = False,
    json: Json = False,
) -> None:
    """Show what a task changed, landed or not. With no ID, the whole branch against its base."""
    from colony.reports.diff import diff as read_diff  # only this command needs git
    from colony.ui.terminal_diff import TerminalDiff

    limits = EVERYTHING if everything else DEFAULT
    view = read_diff(ProjectPaths.find(), name, replace(limits, total=0) if stat else limits)
    more = "" if everything else command("diff", *filter(None, [name]), "--all")
    if json:
        emit(view)
    else:
        console().print(TerminalDiff(view, more), crop=False)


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
    if markdown and json:
        raise typer.BadParameter("Choose one of --markdown and --json.")
    view = read_report(ProjectPaths.find(), run, **limit_of(everything))
    if html:
        # Only this option needs git and Jinja, which are slow to load.
        from colony.reports.page_details import page_details
        from colony.ui.html import save

        save(view, html, everything, page_details(ProjectPaths.find(), view))
    if json:
        emit(view)
    elif markdown:
        echo(body(view, everything))
    elif html:
        echo(f"Wrote {html}")
    else:
        show(report_document(view, everything))
