"""The commands that examine and tidy the machine and the project."""

from typing import Annotated

import typer

from colony import control
from colony.cli.output import Agent, Json, NoSandbox, console, echo, emit, warn
from colony.loop.build import gate_outside_run
from colony.paths import ProjectPaths
from colony.preflight.doctor import examine
from colony.project.clean import clean as clean_project
from colony.project.open import open_project
from colony.project.options import Options
from colony.reports.health import health as read_health
from colony.ui import terminal


def health(as_json: Json = False, no_sandbox: NoSandbox = False) -> None:
    """Run the sensors, and show each, the score and its trend."""
    if control.running_build(ProjectPaths.find()):
        warn("A build is running, so this is its latest measurement.")
    else:
        with (
            open_project(Options(scope="gate")) as project,
            gate_outside_run(project, sandboxed=not no_sandbox) as gate,
        ):
            gate.health()
            gate.require_test_sensor()
    if as_json:
        emit(read_health(ProjectPaths.find()))
    else:
        console().print(terminal.health(ProjectPaths.find()), crop=False)


def doctor(agent: Agent = None, no_sandbox: NoSandbox = False, as_json: Json = False) -> None:
    """Check that a run could start here. Spends no token."""
    findings = examine(ProjectPaths.find(), Options(agent=agent, sandboxed=not no_sandbox))
    if as_json:
        emit(findings)
    else:
        for check in findings.checks:
            detail = check.detail.replace("\n", "\n" + " " * 19)
            echo(f"{check.result:<8} {check.name:<9} {detail}")
    raise typer.Exit(0 if findings.ready else 1)


def clean(
    days: Annotated[float, typer.Option(min=0, help="Keep transcripts this recent.")] = 7,
) -> None:
    """Remove worktrees, caches, old transcripts, and bulk in finished tasks' attempts."""
    echo(clean_project(ProjectPaths.find(), days))
