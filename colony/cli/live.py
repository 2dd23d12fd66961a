"""The commands that stay open: watch, serve and mcp."""

import os
import secrets
import subprocess
import sys
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from colony.cli.output import echo
from colony.cli.plan_call import caller
from colony.errors import ColonyError
from colony.extras import require
from colony.paths import ProjectPaths, linked_worktrees


def watch() -> None:
    """Follow and steer a run in the terminal."""
    require("watch")
    if os.environ.get("COLONY_INBOX") or not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise ColonyError(
            "`colony watch` is for a person at a terminal.", "`colony status` prints the same once."
        )
    from colony.ui.watch.app import WatchApp

    app = WatchApp(ProjectPaths.find(), caller())
    app.run()
    raise typer.Exit(app.return_code or 0)


def serve(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = 7878,
) -> None:
    """Show the report as a live page, to you on this machine only."""
    require("serve")
    from colony.ui import server

    with server.listen(port) as listener:
        address = f"http://{server.ADDRESS}:{listener.getsockname()[1]}/"
        echo(f"Serving {address} until Ctrl-C. It changes nothing, and leaves a run alone.")
        password = secrets.token_hex(16)
        echo(f"If you are asked to log in, give any name and the password {password}")
        sys.stdout.flush()
        server.serve(ProjectPaths.find(), listener, password)


def mcp() -> None:
    """Let your own Claude Code or Codex read and steer the plan."""
    require("mcp")
    from colony.ui.mcp_server import server

    paths = ProjectPaths.find()
    server(paths, partial(_batch, paths)).run()


def _batch(paths: ProjectPaths, commands: str) -> str:
    """Runs `colony plan batch` as a process, so that MCP gets the same grammar and rules."""
    if _in_an_iteration(paths) and not os.environ.get("COLONY_INBOX"):
        raise ColonyError(
            "This server was started in an iteration's worktree, but without its COLONY_INBOX.",
            "Run `colony plan` in the shell instead.",
        )
    done = subprocess.run(
        # -P, or a folder called colony in the project would be run in Colony's place.
        [sys.executable, "-P", "-X", "utf8", "-m", "colony", "plan", "batch"],
        input=commands,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    if done.returncode:
        raise ColonyError(done.stderr.strip().removeprefix("colony: "))
    return done.stderr + done.stdout


def _in_an_iteration(paths: ProjectPaths) -> bool:
    """Returns whether this process runs in a turn's worktree.

    The variables cannot show that: Codex passes an MCP server almost none of its environment, so an
    agent would pass for a person.
    """
    linked = linked_worktrees(paths.git) if paths.git else []
    return any(each.is_colonys and Path.cwd().is_relative_to(each.folder) for each in linked)
