"""Starts `colony build --detach` again as a background process, in a session of its own."""

import os
import select
import subprocess
import sys
from typing import BinaryIO

from colony.cli.output import echo
from colony.paths import ProjectPaths

POLL_SECONDS = 0.1


def detach(arguments: list[str]) -> int:
    """Starts the build in the background, and returns the exit code for this process.

    It shows the run's output until a model has answered, so that a run which cannot work says so
    while the person is still there. `arguments` begin with the command's name.
    """
    work = ProjectPaths.find().work
    work.mkdir(mode=0o700, parents=True, exist_ok=True)
    path = work / "build.log"
    reader, writer = os.pipe()
    command = [arguments[0], f"--ready-fd={writer}", *arguments[1:]]
    with (
        open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), "ab") as log,
        path.open("rb") as output,
        open(reader, "rb") as pipe,
    ):
        output.seek(0, os.SEEK_END)
        child = subprocess.Popen(
            [sys.executable, "-P", "-u", "-m", "colony", *command],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
            pass_fds=[writer],
        )
        os.close(writer)
        try:
            return _await_answer(child, pipe, output)
        finally:  # after Ctrl-C too, which ends only the waiting
            if child.returncode is None:
                echo(f"Running in the background (pid {child.pid}), writing to {path}.")
                echo("Look in with `colony status`; end it with `colony stop`.")


def _await_answer(child: subprocess.Popen[bytes], pipe: BinaryIO, output: BinaryIO) -> int:
    """Shows the output until the run writes to the pipe, or ends. Returns the exit code."""
    while not select.select([pipe], [], [], POLL_SECONDS)[0]:
        _show(output)
    news = pipe.read().decode()
    code = 0 if news else child.wait()
    _show(output)
    if code < 0:
        echo(f"The run was ended by signal {-code}.")
        return 128 - code
    if news:
        echo(news)
    return code


def _show(output: BinaryIO) -> None:
    """Prints the whole lines that have been added since the last call."""
    lines, newline, unfinished = output.read().rpartition(b"\n")
    output.seek(-len(unfinished), os.SEEK_CUR)
    if newline:
        echo(lines.decode(errors="replace"))
