"""A person's decisions, and control of a run."""

from typing import TYPE_CHECKING, Annotated

import typer

from colony import control
from colony.cli.output import Json, console, echo, emit
from colony.cli.plan_call import from_top
from colony.cli.start import NoSandbox, run
from colony.errors import ColonyError
from colony.paths import ProjectPaths
from colony.project.options import Options

if TYPE_CHECKING:
    from colony.plan.operation import Operation

Id = Annotated[str, typer.Argument(metavar="ID", help="A task, such as T-003.")]
Reason = Annotated[str, typer.Argument(help="Why; it is recorded, and agents are told.")]
Kind = Annotated[str | None, typer.Option(help="Only tasks of this kind, such as docs.")]
Area = Annotated[str | None, typer.Option(help="Only tasks for this file, folder or glob.")]

breaker = typer.Typer(help="Show or reset the circuit breaker.")


def approve(id: Id, reason: Reason = "", no_sandbox: NoSandbox = False) -> None:
    """Let a held change land."""
    from colony.operations.decisions import Approve

    _rule(Approve(id=id, reason=reason))
    _land(id, sandboxed=not no_sandbox)


def reject(id: Id, reason: Reason = "") -> None:
    """Send a held change back to its author."""
    from colony.operations.decisions import Reject
    from colony.settings import load_settings

    limit = load_settings(ProjectPaths.find().settings).limits.attempts
    _rule(Reject(id=id, reason=reason, attempts_limit=limit))


def retry(id: Id) -> None:
    """Reopen a blocked, dropped or shelved task."""
    from colony.operations.decisions import Retry

    _rule(Retry(id=id))


def revert(id: Id, reason: Reason = "", no_sandbox: NoSandbox = False) -> None:
    """Undo a task's landing, through the gate, and reopen the task."""
    from colony.operations.decisions import Revert

    _rule(Revert(id=id, reason=reason))
    _land(id, sandboxed=not no_sandbox)


def pause(kind: Kind = None, path: Area = None) -> None:
    """Start nothing new until `resume`, or nothing of one kind or in one place."""
    if kind is not None or path is not None:
        from colony.operations.decisions import PauseWork

        _rule(PauseWork(kind=kind, path=path and from_top(path)))
        return
    control.ask(ProjectPaths.find(), "pause")
    echo("Paused. The current work goes on, and nothing new starts until `colony resume`.")


def resume(kind: Kind = None, path: Area = None) -> None:
    """Go on after `pause`."""
    if kind is not None or path is not None:
        from colony.operations.decisions import ResumeWork

        _rule(ResumeWork(kind=kind, path=path and from_top(path)))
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
    from colony.reports import health
    from colony.ui import terminal

    if context.invoked_subcommand:
        return
    if as_json:
        emit(health.breaker(ProjectPaths.find()))
    else:
        console().print(terminal.breaker(ProjectPaths.find()), crop=False)


@breaker.command()
def reset() -> None:
    """Close the breaker and forget what opened it."""
    from colony.gate.breaker import reset
    from colony.journal.store import Journal

    with Journal(ProjectPaths.find().state) as journal:
        reset(journal)
    echo("The breaker is closed.")


def _rule(operation: "Operation") -> None:
    from colony.cli import plan_call

    plan_call.run(operation)


def _land(id: str, *, sandboxed: bool) -> None:
    """A running build takes the change from the queue; with none, the gate runs here."""
    from colony.journal.events import Decided
    from colony.journal.store import Journal
    from colony.plan.store import PlanStore
    from colony.plan.tasks import find

    paths = ProjectPaths.find()
    if control.running_build(paths):
        return
    if code := run(Options(scope="gate", sandboxed=sandboxed)):
        raise typer.Exit(code)
    task = find(PlanStore(paths).read(), id).id
    with Journal(paths.state) as journal:
        decisions = journal.events(Decided, run=journal.run, task=task)
    if not any(decided.result in ("landed", "empty") for decided in decisions):
        raise ColonyError(f"The change for {task} did not land.", f"See `colony explain {task}`.")
