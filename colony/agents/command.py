"""Runs a CLI that has no sandbox of its own, such as any command from `[agents]`, in Colony's."""

import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from colony.agents.adapter import Adapter, End, Entries, Launch, TurnSpec
from colony.sandbox import home
from colony.sandbox.backends import check_sandbox, confine
from colony.sandbox.process import probe
from colony.sandbox.sandbox import Sandbox


class Command(Adapter):
    """Any command as an agent. It gets the prompt on stdin, and exit code 0 means finished."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.install_fix = f"Install it, or correct [agents.{name}] command."

    def check(self, sandbox: Sandbox) -> str:
        program = self.executable(sandbox)[0]
        check_sandbox(sandbox)
        return program

    @contextmanager
    def launch(self, spec: TurnSpec, sandbox: Sandbox) -> Iterator[Launch]:
        argv, agent = self.executable(sandbox), sandbox.settings.agents[self.name]
        writable = sandbox.resolve_all(agent.writable)
        refused = self.progress.refused_hosts
        with launch_confined(argv, spec, sandbox, agent.keys, writable, refused) as launch:
            yield launch

    def run_command(self, script: str, sandbox: Sandbox) -> str:
        shell = os.environ.get("SHELL") or "/bin/sh"
        with sandbox.with_short_tmpdir() as sandbox:
            env = sandbox.environment()
            with confine([shell, "-c", script], sandbox, env) as argv:
                return probe(argv, sandbox.worktree, env)[1]

    def read(self, lines: str) -> Entries:
        yield "output", lines

    def exited(self, code: int, stderr: str) -> End:
        if code == 0:
            return End("finished")
        return End("crashed", f"{self.name} exited with code {code}. {stderr}")


@contextmanager
def launch_confined(
    argv: Sequence[str],
    spec: TurnSpec,
    sandbox: Sandbox,
    keys: Collection[str],
    writable: Sequence[Path],
    refused: set[str] | None = None,
) -> Iterator[Launch]:
    """Yields a launch of the whole CLI inside Colony's sandbox.

    The CLI and its commands get the model keys in `keys`. They may also write the folders in
    `writable`, and read the login files at the top of those.
    """
    # A script's own folder has its helpers.
    needs = (*sandbox.needs, *home.installation(Path(argv[0])), Path(argv[0]).resolve().parent)
    sandbox = replace(sandbox, writable=(*sandbox.writable, *writable), needs=needs).naming(argv)
    env = sandbox.environment(keys)
    chosen = {"COLONY_MODEL": spec.model, "COLONY_EFFORT": spec.effort}
    env |= {name: value for name, value in chosen.items() if value}
    with confine(argv, sandbox, env, refused) as confined:
        yield Launch(confined, env)
