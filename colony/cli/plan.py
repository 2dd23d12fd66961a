"""The `colony plan` commands. Each returns an operation, so the same grammar serves `batch`.

To add a command: write its Operation, return it from a function here, and, if agents may use it,
list it in `requests.AGENT_OPERATIONS`.
"""

import re
from typing import Annotated, Literal

import typer

from colony.cli import plan_call, plan_import
from colony.cli.output import Json
from colony.cli.plan_call import from_top
from colony.errors import ColonyError
from colony.operations import commands, findings, promises
from colony.operations.commands import LeaveSignal
from colony.operations.queries import Query
from colony.operations.verdicts import CheckOut, GiveVerdict
from colony.plan.models import SignalKind, Status
from colony.plan.operation import Operation

app = typer.Typer(
    help="Read and change the plan.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    result_callback=plan_call.run,
)
subtask = typer.Typer(help="Add, finish, reword or remove a subtask.", no_args_is_help=True)
app.add_typer(subtask, name="subtask")
promise = typer.Typer(help="List the goal's promises, and what shows each.", no_args_is_help=True)
app.add_typer(promise, name="promise")

# A text may start with a dash, and so does a vote against.
DASHES = {"ignore_unknown_options": True}

Id = Annotated[str, typer.Argument(metavar="ID", help="A task, such as T-001.")]
SignalId = Annotated[str, typer.Argument(metavar="ID", help="A signal, such as S-001.")]
Index = Annotated[int, typer.Argument(help="Counted from 0.")]
After = Annotated[
    list[str] | None, typer.Option(metavar="ID", help="A task that must land first. Repeatable.")
]
Paths = Annotated[
    list[str] | None, typer.Option(metavar="GLOB", help="Files that it will change. Repeatable.")
]


@app.command()
def init() -> None:
    """Make an empty plan."""
    plan_call.create_plan()


@app.command()
def summary(as_json: Json = False) -> Operation:
    """List the tasks, with the next one to be worked on first among the ready."""
    return Query(view="summary", as_json=as_json)


@app.command()
def show(id: Id, as_json: Json = False) -> Operation:
    """Show a task with its subtasks, comments and votes, or a signal."""
    return Query(view="show", id=id, as_json=as_json)


@app.command()
def stats(as_json: Json = False) -> Operation:
    """Count tasks and iterations."""
    return Query(view="stats", as_json=as_json)


@app.command()
def health(as_json: Json = False) -> Operation:
    """Show no-ops, stuck tasks, the role mix and the health of the colony."""
    return Query(view="health", as_json=as_json)


@app.command()
def create(
    title: Annotated[str, typer.Option(help="One line.")],
    desc: Annotated[str, typer.Option(help="What to do, and how to tell that it is done.")] = "",
    subtask: Annotated[list[str] | None, typer.Option(help="A step. Repeatable.")] = None,
    after: After = None,
    path: Paths = None,
    name: Annotated[
        str | None, typer.Option("--as", metavar="NAME", help="In a batch: stands for its id.")
    ] = None,
    signal: Annotated[
        list[str] | None,
        typer.Option(metavar="ID", help="A reported problem that it settles. Repeatable."),
    ] = None,
) -> Operation:
    """Add a task."""
    return commands.Create(
        title=title,
        description=desc,
        subtasks=subtask or [],
        after=after or [],
        paths=path or [],
        name=name,
        signals=signal or [],
    )


@app.command()
def update(
    id: Id,
    status: Annotated[Status | None, typer.Option(help="An agent's `done` is a claim.")] = None,
    reason: Annotated[str, typer.Option(help="Why; with `blocked`, the question.")] = "",
    title: Annotated[str | None, typer.Option(help="A new title.")] = None,
    desc: Annotated[str | None, typer.Option(help="A new description.")] = None,
    after: After = None,
    not_after: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="A dependency to remove. Repeatable.")
    ] = None,
    path: Paths = None,
) -> Operation:
    """Change a task's status or wording, or add dependencies and paths."""
    return commands.Update(
        id=id,
        status=status,
        reason=reason,
        title=title,
        description=desc,
        after=after or [],
        not_after=not_after or [],
        paths=path or [],
    )


@app.command()
def claim(id: Id) -> Operation:
    """Take a task, so that nobody else works on it."""
    return commands.Claim(id=id)


@app.command(context_settings=DASHES)
def vote(id: Id, value: Literal["+1", "-1"], reason: str) -> Operation:
    """Vote a task up or down. A voter's latest vote replaces their earlier one."""
    return commands.CastVote(id=id, value=1 if value == "+1" else -1, reason=reason)


@app.command(context_settings=DASHES)
def comment(id: Id, text: str) -> Operation:
    """Leave a note on a task. A person's note answers a question that blocks it."""
    return commands.AddComment(id=id, text=text)


@app.command(context_settings=DASHES)
def split(id: Id, titles: list[str]) -> Operation:
    """Replace a task with two or more smaller ones."""
    for title in titles:
        if re.fullmatch(r"--[a-z-]+", title):
            raise ColonyError(f"split has no option {title}.", 'Use: split ID "TITLE" "TITLE"')
    return commands.Split(id=id, titles=titles)


@app.command(context_settings=DASHES)
def verdict(
    result: Literal["pass", "fail"],
    evidence: str,
    task: Annotated[
        str | None, typer.Option(metavar="ID", help="Whose held change, in a review of several.")
    ] = None,
) -> Operation:
    """Judge the goal (a validator) or a held change (its reviewer)."""
    return GiveVerdict(passed=result == "pass", evidence=evidence, task=task)


@app.command()
def checkout(id: Id) -> Operation:
    """Swap another of a reviewer's held changes into its worktree."""
    return CheckOut(id=id)


@app.command(context_settings=DASHES)
def signal(
    kind: SignalKind,
    text: str,
    path: Annotated[str, typer.Option(metavar="FILE", help="The file or folder concerned.")] = "",
) -> Operation:
    """Record an observation. It fades, unless a second source makes it a task."""
    return LeaveSignal(kind=kind, text=text, path=from_top(path))


@app.command()
def signals(as_json: Json = False) -> Operation:
    """List the signals, strongest first."""
    return Query(view="signals", as_json=as_json)


@app.command()
def accept(id: SignalId) -> Operation:
    """Make a task of a signal, without waiting for a second source."""
    from colony.operations.decisions import Accept

    return Accept(id=id)


@app.command(context_settings=DASHES)
def dismiss(id: SignalId, reason: Annotated[str, typer.Argument()] = "") -> Operation:
    """Set a signal aside, so that further reports of it make no task."""
    from colony.operations.decisions import Dismiss

    return Dismiss(id=id, reason=reason)


@app.command(context_settings=DASHES)
def not_reproduced(id: SignalId, reason: str) -> Operation:
    """Say why a reported bug gets no task (a validator)."""
    return findings.NotReproduced(id=id, reason=reason)


@app.command()
def same(id: SignalId, answer: Literal["yes", "no"]) -> Operation:
    """Say whether a signal is the same as the earlier one that it resembles."""
    return findings.JudgeMatch(id=id, same=answer == "yes")


@promise.command("list")
def list_promises(as_json: Json = False) -> Operation:
    """List the promises and the assumptions, with their indexes."""
    return promises.ListPromises(as_json=as_json)


@promise.command("add", context_settings=DASHES)
def add_promise(text: str) -> Operation:
    """Add something that the goal promises."""
    return promises.AddPromise(text=text)


@promise.command("assume", context_settings=DASHES)
def assume(text: str) -> Operation:
    """Record how the plan reads the goal where that is unclear."""
    return promises.AddPromise(text=text, assumed=True)


@promise.command("update", context_settings=DASHES)
def update_promise(index: Index, text: str) -> Operation:
    """Reword a promise or an assumption. The promise loses its tests."""
    return promises.EditPromise(action="update", index=index, text=text)


@promise.command("remove", context_settings=DASHES)
def remove_promise(index: Index) -> Operation:
    """Remove a promise or an assumption. The others keep their indexes."""
    return promises.EditPromise(action="remove", index=index)


@promise.command("show", context_settings=DASHES)
def show_promise(
    index: Index, tests: Annotated[list[str], typer.Argument(metavar="TEST-ID...")]
) -> Operation:
    """Name the tests that show a promise, in place of any that were named before."""
    return promises.NameTests(index=index, tests=tests)


@promise.command("tried", context_settings=DASHES)
def tried_promise(index: Index, evidence: str) -> Operation:
    """Say how a promise that no test can show was seen to hold (a validator)."""
    return promises.NoteTried(index=index, evidence=evidence)


@subtask.command("add", context_settings=DASHES)
def add_subtask(id: Id, text: str) -> Operation:
    """Add a subtask."""
    return commands.EditSubtask(id=id, action="add", text=text)


@subtask.command("done", context_settings=DASHES)
def finish_subtask(id: Id, index: Index) -> Operation:
    """Mark a subtask as done."""
    return commands.EditSubtask(id=id, action="done", index=index)


@subtask.command("update", context_settings=DASHES)
def update_subtask(id: Id, index: Index, text: str) -> Operation:
    """Reword a subtask."""
    return commands.EditSubtask(id=id, action="update", index=index, text=text)


@subtask.command("remove", context_settings=DASHES)
def remove_subtask(id: Id, index: Index) -> Operation:
    """Remove a subtask; those after it move up."""
    return commands.EditSubtask(id=id, action="remove", index=index)


@app.command()
def batch(context: typer.Context) -> Operation:
    """Run the commands on stdin, one a line: all of them, or none."""
    from colony.cli.plan_batch import read_batch

    return read_batch(context)


app.command("import")(plan_import.import_tasks)
