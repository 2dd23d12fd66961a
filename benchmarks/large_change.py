"""How long a very large change waits for its verdict, and how long a stop takes in its midst.

    python benchmarks/large_change.py [--files 1000 10000 100000] [--shapes small ...] [--no-stop]

These are real sandboxed runs, with a script for an agent and a sensor that takes no time. A
verdict is timed from the agent's last write, so it includes saving the work and checking it out.
A held change is then approved, and that is timed too. Processor time is of Colony and all that it
starts, from the start of the run, less the agent's. Exits with 1 if a verdict takes over a minute
or a stop over five seconds.
"""

import argparse
import resource
import subprocess
import sys
import time
from pathlib import Path

from bench import scratch

from colony.journal.events import Decided, TurnEnded
from tests.support.colonies import Colony, until

VERDICT_SECONDS, STOP_SECONDS, PATIENCE = 60, 5, 1200
SHAPES = ("small", "empty", "tests", "large", "deleted", "renamed")
STEPS = ("saving", "screening", "checkout")
WRITER = r"""
import os, shutil, sys, time
shape, count, marker = sys.argv[1], int(sys.argv[2]), sys.argv[3]
if shape == "deleted":
    shutil.rmtree("out")
elif shape == "renamed":
    os.rename("out", "moved")
else:
    for n in range(count // 1000 if shape == "large" else count):
        name, text = f"{n}.txt", "" if shape == "empty" else f"file {n}\n"
        if shape == "tests":
            name, text = f"test_{n}.py", f"def test_it():\n    assert {n} + 1 == {n + 1}\n"
        elif shape == "large":
            text = f"line of file {n:06}\n" * 250_000  # 4.8 MB
        os.makedirs(f"out/{n // 100}", exist_ok=True)
        with open(f"out/{n // 100}/{name}", "w") as file:
            file.write(text)
with open(marker, "w") as file:
    file.write(str(time.process_time()))
"""


def processor_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def project(folder: Path, shape: str, count: int) -> Colony:
    """Returns a project with one task, whose agent makes a change of this shape."""
    colony = Colony(folder)
    writer, marker = colony.shared / "write.py", colony.shared / "written"
    writer.write_text(WRITER)
    if shape in ("deleted", "renamed"):
        command = [sys.executable, writer, "small", str(count), folder / "unused"]
        subprocess.run(command, cwd=colony.path, check=True)
        colony.git("add", "out")
        colony.git("-c", "gc.auto=0", "commit", "-qm", "Many files")
    write = f"'{sys.executable}' '{writer}' {shape} {count} '{marker}'"
    colony.agent(f"on T-001 && {{ finish; [ -e '{marker}' ] || {write}; exit; }}")
    colony.tasks("Generate")
    return colony


def time_verdict(folder: Path, shape: str, count: int) -> float:
    """Prints what the verdict and an approval took, and returns the verdict's seconds."""
    colony, processor = project(folder, shape, count), processor_seconds()
    colony.start("1").wait(PATIENCE)
    marker, (decided,) = colony.shared / "written", colony.events(Decided)
    processor = processor_seconds() - processor - float(marker.read_text())
    seconds = decided.at - marker.stat().st_mtime
    saving = colony.events(TurnEnded)[0].at - marker.stat().st_mtime
    line = (
        f"{count:>7,} {shape:8} {decided.result:8}{seconds:5.1f} s ({saving:.1f} s of it saving), "
        f"processor {processor:.1f} s, plan {colony.paths.plan.stat().st_size / 1000:.0f} kB"
    )
    if decided.result == "held":
        began, processor = time.time(), processor_seconds()
        colony.run("approve", "T-001")
        landed, processor = colony.events(Decided)[-1], processor_seconds() - processor
        assert landed.result == "landed", landed.reason
        line += f"; approved {landed.at - began:.1f} s, processor {processor:.1f} s"
    print(f"{line}; report {len(colony.run('report')) / 1000:.1f} kB", flush=True)
    return seconds


def time_stop(folder: Path, count: int, step: str) -> float:
    """Stops a run in one step, checks that its work is whole, and returns the seconds it took."""
    colony = project(folder, "small", count)
    reached = {
        "saving": (colony.shared / "written").exists,
        "screening": lambda: colony.plan().queue,
        "checkout": (colony.paths.work / "gate" / "tree" / "out").exists,
    }
    run = colony.start("1")
    until(reached[step], PATIENCE)
    began = time.time()
    if step == "screening":
        (colony.paths.state / "asked-stop-now").touch()  # As `colony stop --now` does.
    else:
        run.terminate()
    run.wait(PATIENCE)
    seconds = time.time() - began
    ended, worktree = colony.events(TurnEnded), colony.paths.work / "0" / "tree"
    kept = colony.files(ended[0].commit) if ended else list(worktree.rglob("*.txt"))
    assert len(kept) > count
    until(lambda: not list((colony.path / ".git" / "colony").rglob("index.lock")))
    print(f"{count:>7,} stopped in {step}: {seconds:.1f} s", flush=True)
    return seconds


def main() -> int:
    parser = argparse.ArgumentParser()
    parser.add_argument("--files", type=int, nargs="+", default=[1000, 10_000, 100_000])
    parser.add_argument("--shapes", choices=SHAPES, nargs="*", default=SHAPES)
    parser.add_argument("--no-stop", action="store_true")
    options, slow = parser.parse_args(), False
    for count in options.files:
        for shape in options.shapes:
            with scratch() as folder:
                slow |= time_verdict(folder, shape, count) > VERDICT_SECONDS
        for step in () if options.no_stop else STEPS:
            with scratch() as folder:
                slow |= time_stop(folder, count, step) > STOP_SECONDS
    return int(slow)


if __name__ == "__main__":
    sys.exit(main())
