"""The standard shape of `benchmarks.schedule`, for real: python -m benchmarks.many_workers [SEED]

The agent is a shell script that sleeps for its turn and edits its sections, so the conflicts are
git's own. The sandbox is on. The time runs from the first launch to the validator's end.
"""

import os
import statistics
import sys
import time
from collections import Counter

import psutil

from benchmarks.bench import scratch
from benchmarks.workload import SECTIONS, TURN, Shape, draw, file_name, ideal
from colony.journal.events import Decided, TurnEnded, TurnStarted
from tests.support.colonies import FILES, Colony

WORKERS = 32
SHAPE = Shape()
EMPTY = "".join(f"section {n}\n" + f"end of {n}\n" * 3 for n in range(SECTIONS))
RESOLVE = r"s/^<{7}.*\n((?s:.*?))^={7}\n(?s:.*?)^>{7}.*\n/$1/mg"
"""Takes the side that has landed, on which the task then makes its edit again."""
AGENT = f"""
if on implementer; then
    mkdir "$SHARED/working-$COLONY_TASK" || echo "$COLONY_TASK" >> "$SHARED/duplicates"
    sh "$SHARED/$COLONY_TASK.sh"
    rmdir "$SHARED/working-$COLONY_TASK"
    finish
    exit
fi
sleep {TURN}
"""


def script(id, job):
    """It rewrites a line, since Colony would merge insertions alone."""
    edits = [
        f"perl -0pi -e '{RESOLVE}' {file}\n"
        f"grep -q {id} {file} || perl -pi -e 's/^section {section}.*/$& {id}/' {file}\n"
        for file, section in job.edits.items()
    ]
    return f"{''.join(edits)}sleep {job.seconds:.2f}\n"


def build(folder, jobs):
    """Returns the project and the coordinator's peak memory and CPU time."""
    colony = Colony(folder, FILES | {file_name(n): EMPTY for n in range(SHAPE.files)})
    colony.agent(AGENT)
    lines = []
    for id, job in jobs.items():
        (colony.shared / f"{id}.sh").write_text(script(id, job))
        options = [f"--after {need}" for need in job.needs] + [f"--path {f}" for f in job.edits]
        lines.append(" ".join([f"task-{id}", *options]))
    colony.tasks(*lines)
    roles = ["--review-every", "3", "--simplify-every", "7"]
    run = colony.start("1000", "--workers", str(WORKERS), *roles)
    process, memory = psutil.Process(run.pid), 0
    while run.poll() is None:
        memory, used = max(memory, process.memory_info().rss), process.cpu_times()
        time.sleep(0.25)
    assert run.returncode == 0, (colony.shared / "build.log").read_text()[-2000:]
    return colony, memory, used


def main():
    jobs = draw(SHAPE, int(sys.argv[1]) if sys.argv[1:] else 0)
    with scratch() as folder:
        colony, memory, used = build(folder, jobs)
        assert not (colony.shared / "duplicates").exists(), "two agents had one task"
        assert sorted(colony.landed()) == list(jobs)
        for id, job in jobs.items():
            assert all(colony.read(file).count(id) == 1 for file in job.edits), f"{id} was lost"
        started, ended = colony.events(TurnStarted)[0].at, colony.events(TurnEnded)
        results = Counter(decided.result for decided in colony.events(Decided))
    roles = Counter(turn.role for turn in ended)
    assert roles["implementer"] == results.total() - results["deferred"], (
        "every turn led to one decision"
    )
    best = ideal(jobs, WORKERS, roles["reviewer"] + roles["simplifier"], gate=0)
    seconds = ended[-1].at - started
    extra = statistics.median(t.seconds - jobs[t.task].seconds for t in ended if t.task)
    print(f"{seconds:.0f} s, ideal {best:.0f} s: {best / seconds:.0%}; no duplicate claim")
    print(f"Turns: {dict(roles)}, a median {extra:.1f} s longer than the agent slept")
    print(f"Gate: {dict(results)}")
    own, others = used.user + used.system, used.children_user + used.children_system
    print(
        f"Coordinator: {memory / 2**20:.0f} MB at most (target 250); CPU for each turn "
        f"{own / len(ended):.3f} s, and {others / len(ended):.3f} s in the processes that it starts"
    )
    print(f"Load: {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    main()
