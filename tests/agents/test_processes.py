import os
import signal
import subprocess
import sys
import time
import tracemalloc

import pytest

from colony.sandbox.process import keep_awake
from colony.sandbox.shell import run_shell

pytestmark = pytest.mark.slow


linux = pytest.mark.skipif(sys.platform != "linux", reason="needs a subreaper")
either_way = pytest.mark.parametrize("enabled", [True, False], ids=["sandbox", "no-sandbox"])


def never():
    return False


def until(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def escapers(nap):
    return f"trap '' TERM; nohup {nap.command} & (setsid {nap.command} &); "


def test_a_command_gives_its_code_and_streams(bench):
    done = run_shell("echo out; echo err >&2; cat; exit 3", bench.sandbox, 30, never)
    assert (done.code, done.ending, done.stdout) == (3, "exited", "out\n")
    assert sorted(done.output.split()) == ["err", "out"]


@linux
@either_way
def test_nothing_outlives_a_command(bench, nap, enabled):
    bench.change(enabled=enabled)
    with subprocess.Popen(["sleep", "60"]) as bystander:
        done = run_shell(escapers(nap) + "sleep 0.2", bench.sandbox, 30, never)
        assert (done.code, nap.alive(), bystander.poll()) == (0, [], None)
        bystander.kill()


@linux
def test_a_command_that_ignores_the_signal_is_killed_at_its_time_limit(bench, nap):
    bench.change(enabled=False)
    done = run_shell(escapers(nap) + f"echo begun; {nap.command}", bench.sandbox, 0.5, never)
    assert (done.code, done.ending, done.stdout, nap.alive()) == (None, "timeout", "begun\n", [])


@either_way
def test_a_cancelled_command_can_clean_up_first(bench, enabled):
    bench.change(enabled=enabled)
    script = "trap 'echo bye; exit' TERM; touch ready; sleep 60 & wait"
    done = run_shell(script, bench.sandbox, 30, (bench.tree / "ready").exists)
    assert (done.ending, done.stdout) == ("cancelled", "bye\n")


COORDINATOR = """
import fcntl, os, sys
from pathlib import Path
from colony.sandbox.environment import Withheld
from colony.sandbox.sandbox import Sandbox
from colony.sandbox.shell import run_shell
from colony.settings import Settings
top = Path(sys.argv[1])
lock = open(top / "lock", "w")
os.set_inheritable(lock.fileno(), True)
fcntl.flock(lock, fcntl.LOCK_EX)
sandbox = Sandbox(*(top / name for name in "wscpg"), Settings(), Withheld(), sys.argv[2] == "True")
run_shell(sys.argv[3], sandbox, 60, lambda: False)
"""


@linux
@either_way
def test_nothing_outlives_a_killed_coordinator_or_keeps_its_lock(tmp_path, nap, enabled):
    import fcntl

    argv = [sys.executable, "-c", COORDINATOR, tmp_path, str(enabled), escapers(nap) + nap.command]
    with subprocess.Popen(argv, start_new_session=True) as coordinator:
        until(lambda: len(nap.alive()) == 3)
        os.killpg(coordinator.pid, signal.SIGKILL)
    with (tmp_path / "lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    until(lambda: not nap.alive(), 5)


def test_a_job_that_signals_its_own_group_is_still_cleaned_up(bench, nap):
    bench.change(enabled=False)
    done = run_shell(f"{nap.command} & kill -9 0", bench.sandbox, 30, never)
    assert (done.code, nap.alive()) == (137, [])


def test_a_closed_pipe_ends_a_writer_as_in_a_terminal(bench):
    assert run_shell("yes | head -1", bench.sandbox, 30, never).output == "y\n"


@pytest.mark.parametrize("flood", ["tr '\\0' x </dev/zero", "yes"], ids=["one-line", "many"])
def test_a_flood_of_output_does_not_grow_memory(bench, flood):
    script = f"{flood} | head -c 150000000; echo; echo the end"
    tracemalloc.start()
    try:
        done = run_shell(script, bench.sandbox, 60, never)
        outcome = bench.command(script, limits={"transcript_mb": 1})
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 40_000_000
    assert done.stdout.endswith("the end\n")
    assert outcome.summary.endswith("the end")
    assert bench.transcript.stat().st_size <= 2**20
    assert bench.entries()[-1][1].endswith("the end")


@linux
def test_the_machine_is_kept_awake_only_for_the_run(tmp_path, monkeypatch, nap):
    fake = tmp_path / "caffeinate"
    fake.write_text(f"#!/bin/sh\nexec {nap.command}\n")
    fake.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    with keep_awake():
        until(nap.alive)
    assert not nap.alive()
