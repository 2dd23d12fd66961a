"""Runs `colony` in a process forked from one that has already imported it.

Imports take a third of a short scripted run, and the tests make hundreds of those. Agents' plan
calls, `Colony.start` and any run with an environment of its own still start Python afresh.
"""

import importlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SECONDS = 300
_idle = []


def run_forked(arguments, cwd, stdin):
    """Returns the exit code and all the output of `colony ARGUMENTS`, run in this environment."""
    try:
        server = _idle.pop()
    except IndexError:
        server = subprocess.Popen(
            [sys.executable, "-P", __file__], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "in").write_text(stdin)
        request = [list(map(str, arguments)), str(cwd), dict(os.environ), folder]
        server.stdin.write(json.dumps(request).encode() + b"\n")
        server.stdin.flush()
        code = int(server.stdout.readline())
        _idle.append(server)
        return code, Path(folder, "out").read_text()


def serve():
    """Forks a child for each request, and prints its exit code. Ends when the tests do."""
    for module in ("cli.app", "cli.plan", "loop.build", "reports.report", "ui.terminal"):
        importlib.import_module(f"colony.{module}")
    for line in sys.stdin:
        if child := os.fork():
            print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
        else:
            return become_colony(*json.loads(line))
    return None


def become_colony(arguments, cwd, env, folder):
    from colony.cli.main import main

    signal.alarm(SECONDS)
    output = os.open(f"{folder}/out", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    for number, file in enumerate([os.open(f"{folder}/in", os.O_RDONLY), output, output]):
        os.dup2(file, number)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    time.tzset()
    tempfile.tempdir = None
    sys.argv[1:] = arguments
    main()


if __name__ == "__main__":
    serve()
