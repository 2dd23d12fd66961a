"""A long run with one turn in ten going wrong: python -m benchmarks.soak [ITERATIONS]"""

import statistics
import sys
import time
from collections import Counter

import psutil

from benchmarks.bench import scratch
from colony.journal.events import Decided, TurnEnded, TurnStarted
from tests.support.colonies import Colony

# The faults: a crash, a hang, a broken test, an idle turn, and a flood of output.
AGENT = """
case $((COLONY_ITERATION % 50)) in
   7) exit 1 ;;
  17) sleep 600 ;;
  27) on implementer && echo bye > greeting.txt && { finish; exit; } ;;
  37) exit ;;
  47) head -c 20000000 /dev/zero | tr '\\0' x; exit 1 ;;
esac
if on implementer; then
    echo hello > greeting.txt
    echo "$COLONY_TASK" > "part-$((COLONY_ITERATION % 100)).txt"
    finish
fi
on validator || exit 0
"""


def soak(folder, iterations):
    colony = Colony(folder)
    colony.configure("[limits]\niteration_seconds = 3\nlogs_mb = 50")
    colony.agent(AGENT)
    colony.tasks(*(f"task-{n}" for n in range(iterations)))
    build = colony.start(str(iterations), "--review-every", "3", "--simplify-every", "7")
    process, samples = psutil.Process(build.pid), []
    while build.poll() is None:
        with process.oneshot():
            used = process.cpu_times()
            cpu = used.user + used.system + used.children_user + used.children_system
            samples.append((time.time(), process.memory_info().rss / 2**20, process.num_fds(), cpu))
        time.sleep(0.25)
    assert build.returncode == 3, (colony.shared / "build.log").read_text()[-2000:]
    starts = [turn.at for turn in colony.events(TurnStarted)]
    assert len(starts) == iterations
    print("Turns:", dict(Counter(end.ending for end in colony.events(TurnEnded))))
    print("Gate:", dict(Counter(decided.result for decided in colony.events(Decided))))
    return starts, samples


def figures(starts, samples):
    within = [sample for sample in samples if starts[0] <= sample[0] <= starts[-1]]
    return {
        "seconds per iteration": (starts[-1] - starts[0]) / (len(starts) - 1),
        "CPU seconds per iteration": (within[-1][3] - within[0][3]) / (len(starts) - 1),
        "memory, MB": statistics.median(sample[1] for sample in within),
        "open files": statistics.median(sample[2] for sample in within),
    }


def main():
    iterations = int(sys.argv[1]) if sys.argv[1:] else 2000
    with scratch() as folder:
        starts, samples = soak(folder, iterations)
    tenth = iterations // 10
    first, last = figures(starts[:tenth], samples), figures(starts[-tenth:], samples)
    for name in first:
        print(f"{name}: {first[name]:.3g} then {last[name]:.3g} ({last[name] / first[name]:.2f}x)")
    print(f"Peak memory: {max(sample[1] for sample in samples):.0f} MB")


if __name__ == "__main__":
    main()
