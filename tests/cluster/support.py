"""Real Dask schedulers and workers, started by Dask's own commands with explicit addresses."""

import fcntl
import json
import os
import re
import subprocess
import sys
import textwrap
from contextlib import suppress
from pathlib import Path

import psutil

from colony.cluster.pool import open_cluster
from colony.journal.events import Noted, RunEnded, TurnEnded
from colony.project.open import job_context
from colony.settings import load_settings
from tests.support.colonies import until

DASK = str(Path(sys.executable).with_name("dask"))
LEASE = 6
"""For tests that wait one out. A shorter one can run out by itself on a busy machine."""
NO_DASHBOARD = ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
# For an agent's script: stays for good, holding a lock by which a test can tell that it lives.
STAY = """
stay() { flock "$SHARED/alive-$1" sh -c "touch '$SHARED/$1'; sleep 600"; }
"""


class Dask:
    def __init__(self, folder):
        self.folder = folder
        self.processes = []
        folder.mkdir(parents=True, exist_ok=True)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes:
            if process.poll() is None:
                family = [process, *psutil.Process(process.pid).children(recursive=True)]
                for relative in family:
                    with suppress(psutil.NoSuchProcess):
                        relative.kill()
            process.wait()

    def environment(self, home=None):
        home = home or self.folder / "home"
        home.mkdir(exist_ok=True)
        path = f"{Path(sys.executable).parent}:/usr/local/bin:/usr/bin:/usr/sbin:/bin:/sbin"
        return {"HOME": str(home), "PATH": path, "LANG": "C.UTF-8", "GIT_CONFIG_NOSYSTEM": "1"}

    def start_scheduler(self, *options, host="127.0.0.1", inside=()):
        file = self.folder / "scheduler.json"
        command = [DASK, "scheduler", "--host", host, "--port", "0", "--scheduler-file", file]
        self.scheduler = self._start([*inside, *command, *options], self.environment())
        until(lambda: file.exists() and file.read_text().strip().endswith("}"))
        self.address = json.loads(file.read_text())["address"]

    def start_worker(self, *options, host="127.0.0.1", inside=(), env=None, nanny=False):
        command = [DASK, "worker", self.address, "--host", host, "--nthreads", "1", *options]
        command += [] if nanny else ["--no-nanny"]
        return self._start([*inside, *command], env or self.environment())

    def joined(self, *workers):
        for worker in workers:
            until(lambda worker=worker: "Registered to" in worker.log.read_text())

    def _start(self, command, env):
        log = self.folder / f"{len(self.processes)}.log"
        with log.open("w") as file:
            process = subprocess.Popen(
                [*command, *NO_DASHBOARD],
                cwd=self.folder,
                env={**env, "DASK_TEMPORARY_DIRECTORY": env["HOME"]},
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
            )
        process.log = log
        self.processes.append(process)
        return process


def make_certificates(folder):
    """By the manual's own commands."""
    manual = (Path(__file__).parents[2] / "docs/machines.md").read_text()
    script = textwrap.dedent(re.search(r"```sh\n(.*?)```", manual, re.DOTALL)[1])
    folder.mkdir(parents=True, exist_ok=True)
    subprocess.run(["sh", "-ec", script], cwd=folder, check=True, capture_output=True)
    return folder


def tls_options(folder, name):
    files = ["--tls-cert", folder / f"{name}.pem", "--tls-key", folder / f"{name}.key"]
    return ["--protocol", "tls", "--tls-ca-file", folder / "ca.pem", *files]


def tls_settings(folder):
    files = {"tls_ca": "ca.pem", "tls_cert": "desk.pem", "tls_key": "desk.key"}
    return "[cluster]\n" + "".join(f'{key} = "{folder / name}"\n' for key, name in files.items())


def context(colony):
    return job_context(colony.paths, load_settings(colony.paths.settings), sandboxed=True)


def connect(colony, dask):
    """The pool that `colony build --cluster` would use, in this process."""
    here = context(colony)
    here.work.mkdir(parents=True, exist_ok=True)
    return open_cluster(dask.address, here, stopping=lambda: False)


def alive(colony, name):
    descriptor = os.open(colony.shared / f"alive-{name}", os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    finally:
        os.close(descriptor)
    return False


def noted(colony, text):
    return [note.text for note in colony.events(Noted) if text in note.text]


def endings(colony, task):
    return [turn.ending for turn in colony.events(TurnEnded) if turn.task == task]


def finished(colony, run, code):
    assert run.wait(90) == code, (colony.shared / "build.log").read_text()
    assert "Traceback" not in (colony.shared / "build.log").read_text()
    return colony.events(RunEnded)[-1]
