"""The commands about what deserves attention: triage, zones, gaps, signals and patterns."""

from pathlib import Path
from typing import Annotated

import typer

from colony.cli import plan, plan_call
from colony.cli.inspect import All, limit_of, show
from colony.cli.output import Json, echo, emit
from colony.cli.plan_batch import read_stdin
from colony.errors import ColonyError
from colony.files import read_text
from colony.paths import ProjectPaths
from colony.plan.limits import REQUEST_BYTES
from colony.plan.store import PlanStore
from colony.reports.gaps import gaps as read_gaps
from colony.reports.gaps import gaps_document
from colony.reports.triage import triage as read_triage
from colony.reports.triage import triage_document
from colony.reports.zones import zones as read_zones
from colony.reports.zones import zones_document
from colony.signals.lessons import ImportLessons, to_markdown

patterns = typer.Typer(help="Carry lessons between repositories.", no_args_is_help=True)


def triage(everything: All = False, json: Json = False) -> None:
    """List what needs you, the most pressing first."""
    view = read_triage(ProjectPaths.find(), **limit_of(everything))
    if json:
        emit(view)
    else:
        show(triage_document(view, everything))


def zones(everything: All = False, json: Json = False) -> None:
    """Rank folders as hot, contested or cooling."""
    view = read_zones(ProjectPaths.find(), **limit_of(everything))
    if json:
        emit(view)
    else:
        show(zones_document(view))


def gaps(json: Json = False) -> None:
    """Rank the sensors by how far each is from its target."""
    view = read_gaps(ProjectPaths.find())
    if json:
        emit(view)
    else:
        show(gaps_document(view))


def accept(id: plan.SignalId) -> None:
    """Make a task of a signal, without waiting for a second source."""
    plan_call.run(plan.accept(id))


def dismiss(id: plan.SignalId, reason: Annotated[str, typer.Argument(help="Why.")] = "") -> None:
    """Set a signal aside, so that further reports of it make no task."""
    plan_call.run(plan.dismiss(id, reason))


@patterns.command()
def export(
    file: Annotated[Path | None, typer.Argument(dir_okay=False, help="A new file.")] = None,
) -> None:
    """Print the patterns and dead ends as Markdown, or write them to a file."""
    markdown = to_markdown(PlanStore(ProjectPaths.find()).read())
    if file is None:
        echo(markdown)
        return
    if file.exists():
        raise ColonyError(f"{file} exists already.", "Name a new file, or redirect the output.")
    file.write_text(f"{markdown}\n", encoding="utf-8")
    echo(f"Wrote {file}")


@patterns.command("import")
def import_(file: Annotated[Path, typer.Argument(help="Markdown; - for stdin.")]) -> None:
    """Take each list item of a Markdown file as a pattern, or as a dead end under that heading."""
    text = read_stdin("input") if str(file) == "-" else read_text(file, REQUEST_BYTES)
    plan_call.run(ImportLessons(markdown=text))
