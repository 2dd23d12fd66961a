"""Asks a trusted program a short question."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from colony.agents.output import Tail
from colony.agents.process import Process
from colony.text import strip_controls

SECONDS = 60


def probe(argv: Sequence[str], folder: Path, env: Mapping[str, str]) -> tuple[int, str]:
    """The exit code, and the end of both streams."""
    output, deadline = Tail(2000), time.monotonic() + SECONDS
    with Process(argv, folder, env) as process:
        for _, data in process.output():
            output.add(data)
            if time.monotonic() > deadline:
                process.stop()
        return process.wait(), strip_controls(output.text(())).strip()
