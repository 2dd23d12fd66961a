"""Runs a set-up or sensor command in a sandbox."""

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

from colony.files import MB
from colony.sandbox import private_ports
from colony.sandbox.backends import confine
from colony.sandbox.process import Cancelled, Process, Tail
from colony.sandbox.sandbox import Sandbox

STDOUT_BYTES = 4 * MB
OUTPUT_BYTES = 64 * 1024


@dataclass(frozen=True)
class ShellResult:
    """How a shell command ended, and what it printed, with secrets masked."""

    code: int | None
    """None unless it exited by itself; 128 plus the number if a signal ended it."""
    ending: Literal["exited", "timeout", "cancelled"]
    stdout: str
    output: str
    """The end of both streams together."""
    seconds: float
    refused_hosts: Collection[str] = ()


def run_shell(
    command: str,
    sandbox: Sandbox,
    seconds: float,
    cancelled: Cancelled,
    own_ports: Sequence[int] | None = None,
) -> ShellResult:
    """Runs the command with /bin/sh until it exits, is cancelled or has taken `seconds`.

    With `own_ports`, it has those ports to itself, and may then reach no other machine.
    """
    # The monotonic clock stands still while a laptop sleeps, so sleep uses up no time limit.
    started = time.monotonic()
    ending: Literal["exited", "timeout", "cancelled"] = "exited"
    stdout, output = Tail(STDOUT_BYTES), Tail(OUTPUT_BYTES)
    refused: set[str] = set()
    wrapper = []
    if own_ports is not None:
        wrapper = [*private_ports.command_line(), ",".join(map(str, own_ports))]
    with (
        sandbox.with_short_tmpdir() as sandbox,
        confine(["/bin/sh", "-c", command], sandbox, env := sandbox.environment(), refused) as argv,
        Process([*wrapper, *argv], sandbox.worktree, env) as process,
    ):
        secrets = sandbox.secrets()
        for stream, data in process.output():
            output.add(data)
            if stream == "stdout":
                stdout.add(data)
            if ending == "exited":
                if cancelled():
                    ending = "cancelled"
                elif time.monotonic() - started > seconds:
                    ending = "timeout"
                if ending != "exited":
                    process.stop()
        code = process.wait() if ending == "exited" else None
    elapsed = time.monotonic() - started
    return ShellResult(code, ending, stdout.text(secrets), output.text(secrets), elapsed, refused)
