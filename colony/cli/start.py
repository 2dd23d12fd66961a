"""The commands that start work."""

import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from colony.cli import values
from colony.cli.detach import detach as run_detached
from colony.cli.output import Agent, Json, NoSandbox, console, echo, emit
from colony.demo.project import demo_project
from colony.journal.events import EXIT_CODES
from colony.loop.billing import DEFAULT_DOLLARS, DEFAULT_TOKENS
from colony.loop.build import build as run_build
from colony.loop.build import land_queue
from colony.plan.summary import table
from colony.preflight.survey import survey
from colony.project.open import NothingToRun, open_project
from colony.project.options import Options
from colony.ui import progress, terminal

Goal = Annotated[Path | None, typer.Option(help="The goal's file.", show_default="goal.md")]
Fresh = Annotated[bool, typer.Option("--fresh", help="Archive the earlier run first.")]
KeepPlan = Annotated[
    bool, typer.Option("--keep-plan", help="Take the goal as a change to the plan's goal.")
]
BranchName = Annotated[
    str | None,
    typer.Option("--branch", metavar="NAME", help="Work lands here.", show_default="colony/<goal>"),
]
Base = Annotated[
    str | None,
    typer.Option(
        metavar="BRANCH",
        help="The branch that the work is to be merged into, from now on.",
        show_default="the one that the plan started from",
    ),
]
_BUDGET = "Budgets"


def init(
    goal: Goal = None,
    fresh: Fresh = False,
    branch: BranchName = None,
    write: Annotated[
        bool, typer.Option("--write", help="Save the proven set-up and sensors in colony.toml.")
    ] = False,
    no_sandbox: NoSandbox = False,
    as_json: Json = False,
) -> None:
    """Find the goal, and find and prove the checks that will run. Needs no model."""
    with open_project(Options(scope="plan", goal=goal, fresh=fresh, branch=branch)) as project:
        found = survey(project, sandboxed=not no_sandbox, write=write)
    if as_json:
        emit(found)
        return
    rows = [
        f"{each.name:<9} {each.detail}".replace("\n", "\n" + " " * 10) for each in found.findings
    ]
    steps = " to see a plan, or ".join(f"`{command}`" for command in found.commands)
    echo("\n".join([*found.notes, *rows, f"\nNext: {steps}."]))


def bootstrap(
    goal: Goal = None,
    agent: Agent = None,
    fresh: Fresh = False,
    branch: BranchName = None,
    no_sandbox: NoSandbox = False,
) -> None:
    """Have an agent turn the goal into a plan."""
    options = Options(
        scope="plan", goal=goal, agent=agent, fresh=fresh, branch=branch, sandboxed=not no_sandbox
    )
    raise typer.Exit(run(options))


def build(
    max_iterations: Annotated[int, typer.Argument(min=0, help="The most agent turns.")] = 100,
    agent: Agent = None,
    goal: Goal = None,
    review_every: Annotated[
        int | None,
        typer.Option(
            min=0,
            metavar="N",
            help="Review every Nth iteration, and at the end. 0: only for held changes.",
            show_default="by how much is unread",
        ),
    ] = None,
    simplify_every: Annotated[
        int | None,
        typer.Option(
            min=0,
            metavar="N",
            help="Simplify every Nth iteration. 0: never.",
            show_default="by how much has landed",
        ),
    ] = None,
    workers: Annotated[int, typer.Option(min=1, max=1000, help="Turns side by side.")] = 1,
    cluster: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run them on this Dask cluster.")
    ] = None,
    no_sandbox: NoSandbox = False,
    fresh: Fresh = False,
    keep_plan: KeepPlan = False,
    branch: BranchName = None,
    base: Base = None,
    evolve: Annotated[
        bool, typer.Option("--evolve", help="Once the goal is met, keep improving within it.")
    ] = False,
    detach: Annotated[
        bool, typer.Option("--detach", help="Go on in the background once the model answers.")
    ] = False,
    ready_fd: Annotated[int | None, typer.Option(hidden=True)] = None,
    max_cost: Annotated[
        float | None,
        typer.Option(
            parser=values.dollars,
            metavar="USD",
            help="Such as 20.",
            show_default=f"{DEFAULT_DOLLARS} where tokens are billed",
            rich_help_panel=_BUDGET,
        ),
    ] = None,
    max_tokens: Annotated[
        int | None,
        typer.Option(
            parser=values.tokens,
            metavar="N",
            help="Such as 50m.",
            show_default=f"{DEFAULT_TOKENS // 10**6}m where tokens are billed at an unknown cost",
            rich_help_panel=_BUDGET,
        ),
    ] = None,
    max_quota: Annotated[
        float | None,
        typer.Option(
            parser=values.share,
            metavar="PERCENT",
            help="Of a subscription window. A short one is slept through.",
            show_default="90% of a weekly one",
            rich_help_panel=_BUDGET,
        ),
    ] = None,
    until: Annotated[
        float | None,
        typer.Option(
            parser=values.next_time, metavar="TIME", help="Such as 07:00.", rich_help_panel=_BUDGET
        ),
    ] = None,
    length: Annotated[
        float | None,
        typer.Option(
            "--for",
            parser=values.duration,
            metavar="LENGTH",
            help="Such as 8h.",
            show_default="12h",
            rich_help_panel=_BUDGET,
        ),
    ] = None,
) -> None:
    """Work through the plan, making one first if there is none."""
    if detach:
        raise typer.Exit(run_detached([word for word in sys.argv[1:] if word != "--detach"]))
    options = Options(
        max_iterations=max_iterations,
        agent=agent,
        goal=goal,
        review_every=review_every,
        simplify_every=simplify_every,
        workers=workers,
        cluster=cluster,
        sandboxed=not no_sandbox,
        fresh=fresh,
        keep_plan=keep_plan,
        branch=branch,
        base=base,
        evolve=evolve,
        max_cost=max_cost,
        max_tokens=max_tokens,
        max_quota=max_quota,
        deadline=min(filter(None, [until, length and time.time() + length]), default=None),
        ready_fd=ready_fd,
    )
    raise typer.Exit(run(options))


def demo() -> None:
    """Watch a scripted agent build a small program. No key, no network."""
    with demo_project(echo) as options:
        code = run(options)
    raise typer.Exit(code)


def run(options: Options) -> int:
    """Runs the loop in the foreground, and returns its exit code."""
    try:
        return _run(options)
    except NothingToRun as ending:
        echo(ending.cause)
        return EXIT_CODES[ending.outcome]


def _run(options: Options) -> int:
    with open_project(options, planning=options.scope == "plan") as project:
        try:
            work = land_queue if options.scope == "gate" else run_build
            ended = work(project, options, lambda journal: progress.follow(journal, console()))
        finally:
            for note in project.notes:  # left only if the run never began
                echo(note)
    if options.scope == "gate":
        return 0 if ended.outcome == "stopped" else EXIT_CODES[ended.outcome]
    with suppress(OSError, SystemExit):  # the terminal may have gone in the night
        if options.scope == "plan" and ended.outcome == "complete":
            echo(f"\n{table(project.store.read())}\n\n{ended.fix}")
        else:
            console().print(terminal.closing(project.paths), crop=False)
    return EXIT_CODES[ended.outcome]
