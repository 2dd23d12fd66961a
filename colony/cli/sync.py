"""The command `colony sync`, which merges the base branch into the plan's branch."""

from typing import Annotated

import typer

from colony import control
from colony.cli.output import NoSandbox, console, echo
from colony.cli.start import Base
from colony.errors import ColonyError
from colony.journal.events import EXIT_CODES
from colony.loop.build import sync_branch
from colony.loop.syncing import remote_hint
from colony.paths import ProjectPaths
from colony.plan.store import PlanStore
from colony.project.open import open_project
from colony.project.options import Options
from colony.ui import progress


def sync(
    revision: Annotated[
        str | None,
        typer.Argument(
            metavar="[REVISION]", help="Merge this instead, just once, such as origin/main."
        ),
    ] = None,
    base: Base = None,
    no_sandbox: NoSandbox = False,
) -> None:
    """Merge the base branch into the colony's, through the gate. Fetches and pushes nothing."""
    paths = ProjectPaths.find()
    if PlanStore(paths).read().id is None:
        raise ColonyError("No run has made a branch yet.", "Run `colony build`.")
    if (runner := control.running_build(paths)) and not (revision or base):
        if not control.accepts_sync(paths):
            raise ColonyError(
                f"Colony is running on this plan ({runner}), and cannot take a merge now.",
                "Run `colony sync` again once that has ended; `colony status` shows it.",
            )
        control.ask(paths, "sync")
        echo("A build is running, and will merge the base branch as soon as its gate is free.")
        return
    options = Options(scope="gate", base=base, sandboxed=not no_sandbox)
    with open_project(options) as project:
        ended = sync_branch(
            project, options, revision, lambda journal: progress.follow(journal, console())
        )
        hint = "" if revision else remote_hint(project)
    echo("\n".join(filter(None, [*project.notes, ended.reason, hint, ended.fix, ended.catch_up])))
    raise typer.Exit(EXIT_CODES[ended.outcome])
