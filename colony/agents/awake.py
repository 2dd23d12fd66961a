"""Keeps the machine from going to sleep, where the system offers that."""

import os
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

from colony.agents.process import Process

_INHIBITORS = (
    ["caffeinate", "-i", "-s"],
    ["systemd-inhibit", "--what=idle:sleep", "--who=colony", "--why=A build is running"],
)


@contextmanager
def keep_awake() -> Iterator[None]:
    inhibitor = next((argv for argv in _INHIBITORS if shutil.which(argv[0])), None)
    # `cat` waits on a pipe that is never fed. If the system refuses, the run goes on regardless.
    holder: AbstractContextManager[object] = (
        Process([*inhibitor, "cat"], Path("/"), os.environ) if inhibitor else nullcontext()
    )
    with holder:
        yield
