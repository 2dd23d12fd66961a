"""Runs a set-up or sensor command in a box."""

import time
from dataclasses import dataclass
from typing import Literal

from colony.agents.box import Box
from colony.agents.output import Tail
from colony.agents.process import Cancelled, Process
from colony.agents.sandbox import confine
from colony.files import MB

STDOUT_BYTES = 4 * MB
OUTPUT_BYTES = 64 * 1024


@dataclass(frozen=True)
class Finished:
    code: int | None
    """None unless it exited by itself; 128 plus the number if a signal ended it."""
    ending: Literal["exited", "timeout", "cancelled"]
    stdout: str
    output: str
    """The end of both streams together."""
    seconds: float


def run_shell(command: str, box: Box, seconds: float, cancelled: Cancelled) -> Finished:
    # The monotonic clock stands still while a laptop sleeps, so sleep uses up no time limit.
    started = time.monotonic()
    ending: Literal["exited", "timeout", "cancelled"] = "exited"
    stdout, output = Tail(STDOUT_BYTES), Tail(OUTPUT_BYTES)
    env = box.environment()
    with (
        confine(["/bin/sh", "-c", command], box, env) as argv,
        Process(argv, box.worktree, env) as process,
    ):
        secrets = box.secrets()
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
    return Finished(code, ending, stdout.text(secrets), output.text(secrets), elapsed)
