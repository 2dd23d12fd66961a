"""What testing changes together saves: python -m benchmarks.batching [SEED]

Real runs with 16 workers, turns of 10 to 30 s and a suite of 10 s. A bad change breaks an existing
test, and its task's next turn mends it. Every start of the test command is counted: the first
measurement, probes and reruns too. pytest can run chosen tests; the shell suite cannot, so there
each probe and rerun takes the whole 10 s. A break here does not point at its change, and so
gets all its reruns, and one run on its own base. The runs mostly sleep, so they all go at once.
"""

import os
import random
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import product

from benchmarks.bench import scratch
from colony.journal.events import Decided
from tests.support.colonies import SUITE, Colony

TASKS = 50
TESTS = 20
SUITE_SECONDS = 10
TARGETS = {0: 1 / 3, 0.1: 3 / 4}
"""By the share of bad changes."""

PAUSE = SUITE_SECONDS / TESTS
PYTEST = f"""import os, time, pytest

@pytest.mark.parametrize("n", range({TESTS}))
def test_whole(n):
    time.sleep({PAUSE})
    assert not any(name.startswith(f"broken-{{n}}-") for name in os.listdir())
"""
SCRIPTS = {f"tests/{n}.sh": f"sleep {PAUSE}; ! ls broken-{n}-*\n" for n in range(TESTS)}
RUNNERS = {
    "pytest": ({"test_all.py": PYTEST}, 'python -m pytest -q --junitxml="$COLONY_REPORT"'),
    "shell": ({"suite.sh": SUITE, **SCRIPTS}, "sh suite.sh"),
}
TIMED = """now() { perl -MTime::HiRes=time -E 'say time'; }
start=$(now); "$@"; code=$?
echo "$start $(now)" >> "$(dirname "$0")/runs"
exit $code
"""
AGENT = """
if on implementer; then
    read seconds test < "$SHARED/$COLONY_TASK"
    sleep "$seconds"
    rm -f broken-*
    [ -z "$test" ] || ! first "$COLONY_TASK" || echo broken > "broken-$test-$COLONY_TASK"
fi
"""


@dataclass
class Cost:
    runs: list[float]
    """The seconds of each start of the test command."""
    minutes: float

    def __str__(self):
        whole = sum(seconds >= SUITE_SECONDS for seconds in self.runs)
        return (
            f"{whole} whole and {len(self.runs) - whole} partial runs, "
            f"{sum(self.runs) / TASKS:.1f} s of testing a landing, done in {self.minutes:.1f} min"
        )


def cost(folder, seed, runner, bad_share, batch):
    chance, (files, command) = random.Random(seed), RUNNERS[runner]
    colony = Colony(folder / f"{runner}-{bad_share}-{batch}", files)
    (colony.shared / "timed.sh").write_text(TIMED)
    timed = f"sh {colony.shared}/timed.sh {command}"
    sensor = f"[sensors.tests]\nkind = 'junit'\ncommand = '{timed}'\n"
    colony.configure("" if batch else "[gate]\nbatch = 1", sensor)
    colony.agent(AGENT)
    seconds = [chance.uniform(10, 30) for _ in range(TASKS)]
    bad = chance.sample(range(TASKS), round(TASKS * bad_share))
    for n in range(TASKS):
        test = chance.randrange(TESTS) if n in bad else ""
        (colony.shared / f"T-{n + 1:03}").write_text(f"{seconds[n]:.1f} {test}\n")
    colony.tasks(*(f"task-{n}" for n in range(TASKS)))
    assert colony.start("--workers", "16").wait() == 0, (colony.shared / "build.log").read_text()
    decisions = colony.events(Decided)
    refused = [decided.change.task for decided in decisions if decided.result != "landed"]
    assert sorted(refused) == sorted(f"T-{n + 1:03}" for n in bad), "only the bad ones go back"
    assert len(colony.landed()) == TASKS
    lines = (colony.shared / "runs").read_text().splitlines()
    spans = [[float(time) for time in line.split()] for line in lines]
    return Cost([end - start for start, end in spans], (decisions[-1].at - spans[0][0]) / 60)


def main():
    seed = int(sys.argv[1]) if sys.argv[1:] else 0
    arms = list(product(RUNNERS, TARGETS, (False, True)))
    with scratch() as folder, ThreadPoolExecutor(len(arms)) as threads:
        costs = {arm: threads.submit(cost, folder, seed, *arm) for arm in arms}
        for runner, bad in product(RUNNERS, TARGETS):
            alone, together = (costs[runner, bad, batch].result() for batch in (False, True))
            starts = len(together.runs) / len(alone.runs)
            seconds = sum(together.runs) / sum(alone.runs)
            print(
                f"{runner}, {bad:.0%} bad: {starts:.2f} of the runs and {seconds:.2f} of the "
                f"testing time (target {TARGETS[bad]:.2f}), load {os.getloadavg()[0]:.1f}\n"
                f"  one at a time: {alone}\n  together:      {together}",
                flush=True,
            )


if __name__ == "__main__":
    main()
