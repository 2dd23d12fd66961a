"""The command `colony plan import`, which adds the tasks of another tool's file to the plan."""

import os
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from colony.cli.output import echo, warn
from colony.cli.plan_call import caller
from colony.errors import ColonyError
from colony.files import MB, read_stream

LIMIT = 50 * MB


def import_tasks(
    context: typer.Context,
    file: Annotated[str, typer.Argument(metavar="FILE", help="A file, or - for stdin.")],
    format: Annotated[
        Literal["markdown", "spec-kit", "kiro", "ralphex", "taskmaster", "ralph", "beads", "github"]
        | None,
        typer.Option(help="Detected if left out."),
    ] = None,
    tag: Annotated[str, typer.Option(help="Which of Task Master's lists, if it has several.")] = "",
) -> None:
    """Add tasks from a Markdown plan, Task Master, a prd.json, beads or GitHub issues."""
    from colony.importers import formats
    from colony.importers.merge import Import
    from colony.paths import ProjectPaths
    from colony.plan.store import PlanStore
    from colony.plan.tasks import new_plan

    if context.parent is None:
        raise ColonyError("`import` is not a command of a batch.", "Run it by itself.")
    actor = caller()
    if os.environ.get("COLONY_INBOX"):
        raise ColonyError("Only a person can import tasks.", "Use `colony plan create`.")
    paths = ProjectPaths.find()
    store = PlanStore(paths)
    try:
        name = _source_name(file, paths.checkout)
        operation = Import(listing=formats.read(_read_source(file), name, format, tag))
        if store.exists():
            said = store.apply([operation], actor)[0]
        else:
            plan = new_plan(paths.checkout.name, "", "goal.md")
            said = f"Made a plan at {paths.plan}.\n{operation.apply(plan, actor)}"
            store.create(plan)
    except ColonyError as error:
        source = "stdin" if file == "-" else file
        raise ColonyError(f"Cannot import {source}. {error.cause}", error.fix) from error
    finally:
        for notice in store.healed:
            warn(notice)
    echo(said)


def _read_source(file: str) -> str:
    try:
        with sys.stdin.buffer if file == "-" else open(file, "rb") as stream:
            return read_stream(stream, LIMIT, "It", "Import it in parts.").replace("\r", "\n")
    except OSError as error:
        raise ColonyError(f"{error.strerror}.") from error


def _source_name(file: str, checkout: Path) -> str:
    """Returns the name that imported tasks give as their source, or "" for a pipe.

    It is the same from any folder, and never shows a path of this machine.
    """
    path = Path(file).resolve()
    if file == "-" or not path.is_file():
        return ""
    return path.relative_to(checkout).as_posix() if path.is_relative_to(checkout) else path.name
