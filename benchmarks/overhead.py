"""Colony's own time per iteration: python -m benchmarks.overhead

The agent and the sensor each note when they begin and end. Everything else between two landings
is Colony's: scheduling, the plan, the journal, git, both sandboxes and the gate.
"""

import statistics
from itertools import pairwise

from benchmarks.bench import scratch
from colony.journal.events import Decided
from tests.support.colonies import FILES, SENSOR, Colony
from tests.support.repos import write

TARGETS = {100: 0.3, 50_000: 1.5}
TASKS = 22


def own_seconds(folder, files):
    colony = Colony(folder)
    write(colony.path, {f"src/{n // 100}/{n}.txt": f"{n}\n" for n in range(files - len(FILES))})
    colony.git("add", "src")
    colony.git("commit", "-qm", "Add the files")
    clock = f"perl -MTime::HiRes=time -E 'say time' >> {colony.shared}/clock"
    (colony.shared / "timed.sh").write_text(f'{clock}\nsh "$1"\ncode=$?\n{clock}\nexit $code\n')
    timed = f"sh {colony.shared}/timed.sh"
    colony.configure(sensors=SENSOR.replace("sh suite.sh", f"{timed} suite.sh"))
    colony.agent('on implementer && echo "$COLONY_TASK" >> src/0/1.txt')
    agent = colony.shared / "agent.sh"
    agent.rename(colony.shared / "untimed.sh")
    agent.write_text(f"{timed} {colony.shared}/untimed.sh")
    colony.tasks(*(f"task-{n}" for n in range(TASKS)))
    colony.build()
    times = [float(text) for text in (colony.shared / "clock").read_text().split()]
    spans = list(zip(times[::2], times[1::2], strict=True))
    return [
        end - start - sum(b - a for a, b in spans if start < a < end)
        for start, end in pairwise(decided.at for decided in colony.events(Decided))
    ]


def main():
    for files, target in TARGETS.items():
        with scratch() as folder:
            own = own_seconds(folder, files)
        median, worst = statistics.median(own), max(own)
        print(f"{files:>6} files: median {median:.3f} s, worst {worst:.3f} s (target {target} s)")


if __name__ == "__main__":
    main()
