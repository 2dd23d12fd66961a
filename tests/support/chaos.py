"""Kills `colony build` at random instants until it completes, and checks that nothing was lost."""

import os
import subprocess
import time
from collections import Counter
from contextlib import suppress

import psutil

from colony.journal.events import Decided
from tests.support.colonies import Colony, until

# Each turn leaves a word in its task's file and in a comment, and notes each once it is made.
AGENT = """
setsid sleep 600 > /dev/null 2>&1 &
word="word-$COLONY_ITERATION"
if on implementer; then
    echo "$word" >> "$COLONY_TASK.txt" && echo "$COLONY_TASK $word" >> "$SHARED/written"
    colony plan comment "$COLONY_TASK" "$word" && echo "$COLONY_TASK $word" >> "$SHARED/answered"
    [ $((COLONY_ITERATION % 5)) = 0 ] || finish
    exit
fi
"""
MARK = "CHAOS_LAUNCH"
SURVIVAL_SECONDS = 5


def survivors(marks):
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get(MARK) in marks:
                found.append(process.cmdline())
    return found


def run_with_kills(folder, chance, *, workers=1, tasks=6, longest=3.0, most_kills=10**6):
    """One plan, from start to completion. Counts its kills by what they cut short."""
    colony = Colony(folder)
    colony.agent(AGENT)
    after = [f"--after T-{chance.randrange(1, n):03}" for n in range(2, tasks + 1)]
    colony.tasks("first", *(f"task-{n} {a * (chance.random() < 0.3)}" for n, a in enumerate(after)))
    colony.run("init")
    if chance.random() < 0.5:
        colony.git("switch", "-c", colony.plan().branch_name)
    arguments = ["1000", "--workers", str(workers), "--review-every", "3"]
    arguments += ["--no-sandbox"] * (chance.random() < 0.5)
    killed, cut_short = {}, Counter()
    try:
        while True:
            mark = f"{folder}:{len(killed)}"
            handed_out = colony.plan().metadata.last_iteration
            build = colony.start(*arguments, env=os.environ | {MARK: mark})
            try:
                build.wait(chance.uniform(0, longest) if len(killed) < most_kills else 300)
                break
            except subprocess.TimeoutExpired:
                assert len(killed) < most_kills, "the run hangs"
                build.kill()
                build.wait()
                killed[mark] = time.monotonic()
                cut_short[_phase(colony, handed_out)] += 1
            due = {m for m, at in killed.items() if time.monotonic() - at > SURVIVAL_SECONDS}
            assert survivors(due) == []
    finally:
        colony.close()
    assert build.returncode == 0, (colony.shared / "build.log").read_text()[-3000:]
    until(lambda: not survivors({mark, *killed}), SURVIVAL_SECONDS)
    _check(colony)
    return cut_short


def _phase(colony, handed_out):
    plan = colony.plan()
    if plan.metadata.last_iteration == handed_out:
        return "start-up or recovery"
    return "the gate" if plan.queue else "a turn" if plan.turns else "between turns"


def _check(colony):
    plan = colony.plan()
    ids = [task.id for task in plan.tasks]
    assert sorted(colony.landed()) == ids, "each task landed exactly once"
    landings = [d.change.task for d in colony.events(Decided) if d.result == "landed"]
    assert sorted(landings) == ids
    assert {(task.status, task.attempts) for task in plan.tasks} == {("done", 0)}
    assert not plan.turns and not plan.queue
    for line in (colony.shared / "answered").read_text().splitlines():
        task, word = line.split()
        assert [c.message for c in colony.task(task).comments].count(word) == 1, line
    landed = {id: colony.read(f"{id}.txt").split() for id in ids}
    for line in (colony.shared / "written").read_text().splitlines():
        task, word = line.split()
        assert landed[task].count(word) == 1, f"{line}: an attempt's work was lost"
    assert colony.git("status", "--porcelain") == "?? colony.toml"
    colony.git("fsck", "--no-dangling")
