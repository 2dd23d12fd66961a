"""The commands with which a person decides on tasks and controls a run."""

from typing import Annotated

import typer

from colony import control
from colony.cli import plan_call
from colony.cli.output import Json, NoSandbox, console, echo, emit
from colony.cli.plan_call import from_top
from colony.errors import ColonyError
from colony.gate.breaker import reset as reset_breaker
from colony.journal.events import Decided
from colony.journal.store import Journal
from colony.operations.decisions import Approve, PauseWork, Reject, ResumeWork, Retry, Revert
from colony.paths import ProjectPaths
from colony.plan.store import PlanStore
from colony.plan.tasks import find
from colony.project.options import Options
from colony.reports import health
from colony.reports.runs import build_command, main_run
from colony.settings import load_settings

Id = Annotated[str, typer.Argument(metavar="ID", help="A task, such as T-003.")]
Reason = Annotated[str, typer.Argument(help="Why; it is recorded, and agents are told.")]
Kind = Annotated[str | None, typer.Option(help="Only tasks of this kind, such as docs.")]
Area = Annotated[str | None, typer.Option(help="Only tasks for this file, folder or glob.")]

breaker = typer.Typer(help="Show or reset the circuit breaker.")


def approve(id: Id, reason: Reason = "", no_sandbox: NoSandbox = False) -> None:
    """Let a held change land, even if a reviewer has refused it."""
    plan_call.run(Approve(id=id, reason=reason))
    _land(id, sandboxed=not no_sandbox)


def reject(id: Id, reason: Reason = "") -> None:
    """Send a held change back to its author."""
    limit = load_settings(ProjectPaths.find().settings_in_force).limits.attempts
    plan_call.run(Reject(id=id, reason=reason, attempts_limit=limit))


def retry(
    id: Id,
    change: Annotated[
        str, typer.Argument(help="What to do differently. A task that is done needs it.")
    ] = "",
) -> None:
    """Ask for a change to a landed task, or reopen a blocked, dropped or shelved one."""
    plan_call.run(Retry(id=id, reason=change))
    if not control.running_build(paths := ProjectPaths.find()):
        with Journal(paths.state) as journal:
            echo(f"Go on with `{build_command(main_run(paths, journal))}`.")


def revert(
    id: Id,
    reason: Reason = "",
    drop: Annotated[bool, typer.Option("--drop", help="Give the task up as well.")] = False,
    no_sandbox: NoSandbox = False,
) -> None:
    """Undo a task's landing, through the gate, and reopen or drop the task."""
    plan_call.run(Revert(id=id, reason=reason, drop=drop))
    _land(id, sandboxed=not no_sandbox)


def pause(kind: Kind = None, path: Area = None) -> None:
    """Start nothing new until `resume`, or nothing of one kind or in one place."""
    if kind is not None or path is not None:
        plan_call.run(PauseWork(kind=kind, path=path and from_top(path)))
        return
    control.ask(ProjectPaths.find(), "pause")
    echo("Paused. The current work goes on, and nothing new starts until `colony resume`.")


def resume(kind: Kind = None, path: Area = None) -> None:
    """Go on after `pause`."""
    if kind is not None or path is not None:
        plan_call.run(ResumeWork(kind=kind, path=path and from_top(path)))
        return
    paths = ProjectPaths.find()
    if not (control.running_build(paths) and control.asked(paths, "pause")):
        raise ColonyError("No build is paused here.", "`colony status` shows what is running.")
    control.resume(paths)
    echo("Resumed.")


def stop(
    now: Annotated[bool, typer.Option("--now", help="End the agents too; work is saved.")] = False,
) -> None:
    """End the run after the current work."""
    control.ask(ProjectPaths.find(), "stop-now" if now else "stop")
    echo("Stopping now." if now else "Stopping after the current work.")


@breaker.callback(invoke_without_command=True)
def _show_breaker(context: typer.Context, as_json: Json = False) -> None:
    if context.invoked_subcommand:
        return
    if as_json:
        emit(health.breaker(ProjectPaths.find()))
    else:
        from colony.ui import terminal  # loads Rich

        console().print(terminal.breaker(ProjectPaths.find()), crop=False)


@breaker.command()
def reset() -> None:
    """Close the breaker and forget what opened it."""
    with Journal(ProjectPaths.find().state) as journal:
        reset_breaker(journal)
    echo("The breaker is closed.")


def _land(id: str, *, sandboxed: bool) -> None:
    """Runs the gate on a task's queued change, and raises if the change does not land.

    If a build is running, this does nothing, since that build takes the change from the queue.
    """
    paths = ProjectPaths.find()
    if control.running_build(paths):
        return
    from colony.cli.start import run  # the loop takes a while to load, and `stop` must be quick

    known = {one.id for one in PlanStore(paths).read().tasks}
    if code := run(Options(scope="gate", sandboxed=sandboxed)):
        raise typer.Exit(code)
    plan = PlanStore(paths).read()
    task = find(plan, id).id
    with Journal(paths.state) as journal:
        decisions = journal.events(Decided, run=journal.run, task=task)
    if not any(decided.result in ("landed", "empty") for decided in decisions):
        filed = [one.id for one in plan.tasks if one.id not in known]
        fix = f"{filed[0]} gives it to an agent, in the next `colony build`. " if filed else ""
        fix += f"See `colony explain {task}`."
        raise ColonyError(f"The change for {task} did not land.", fix)
