"""What limits 100 and 1,000 workers: python -m benchmarks.ceiling [WORKERS...]

The real scheduler runs in virtual time, on three independent tasks for each worker and turns of
5 minutes. Agents cost the coordinator's machine nothing, as on a cluster. Three costs are measured
here, in CPU time, and charged to the simulation:

- the coordinator's for each iteration, from a real build on a plan of that size;
- the scheduler's, call by call, with that many turns in flight;
- the gate's for each change of a batch, git included.
"""

import os
import random
import resource
import sys
import time
from dataclasses import dataclass

import psutil

from benchmarks.bench import scratch
from benchmarks.workload import Project, Shape, draw, simulation
from colony.journal.events import TurnEnded
from colony.sensors.reading import Reading
from tests.support.colonies import Colony, until
from tests.support.gates import Rig
from tests.support.repos import make_repo
from tests.support.simulation import Simulation

TURN = 300
ROUNDS = 3
RUNS_FOR_A_BAD_CHANGE = 2.5
"""Assumed: up to two whole runs, and the probes and reruns of its failing tests."""
CASES = [(10, 32, 0), (60, 32, 0), (60, 256, 0), (60, 32, 0.1), (600, 32, 0)]
"""The suite's seconds, gate.batch, and the share of changes that break a test."""


def iteration_cost(folder, tasks):
    colony = Colony(folder)
    colony.agent("on implementer && colony plan comment $COLONY_TASK Begun && colony plan summary")
    colony.tasks(*(f"task-{n}" for n in range(tasks)))
    build, used = colony.start(), []
    try:
        for turns in (2, 12):
            until(lambda n=turns: (colony.paths.transcript(n)).exists(), seconds=600)
            used.append(sum(psutil.Process(build.pid).cpu_times()[:2]))
        colony.run("stop", "--now")
        build.wait()
    finally:
        colony.close()
    assert all(turn.ending != "crashed" for turn in colony.events(TurnEnded))
    return (used[1] - used[0]) / 10


def cpu_seconds():
    return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def change_cost(folder):
    rig = Rig(
        make_repo(folder / "gate", {"a.txt": "a\n"}),
        {"sensors": {"check": {"command": "true"}}},
        measure=lambda repo, job: {"check": Reading(ok=True)},
    )
    rig.gate.start()
    changes = [rig.change({f"{n}.py": f"N = {n}\n"}) for n in range(32)]
    before = cpu_seconds()
    assert all(decided.result == "landed" for decided in rig.gate.submit(changes))
    return (cpu_seconds() - before) / len(changes)


class Gated(Project):
    def __init__(self, jobs, suite, change, bad):
        super().__init__(jobs, suite, TURN)
        self.change, self.times = change, []
        self.bad = set(random.Random(0).sample(list(jobs), round(bad * len(jobs))))

    def judge(self, plan, changes):
        seconds, verdicts = super().judge(plan, changes)
        for change, verdict in zip(changes, verdicts, strict=True):
            if change.task in self.bad and verdict["result"] == "landed":
                self.bad.remove(change.task)
                verdict["result"] = "refused"
                seconds += RUNS_FOR_A_BAD_CHANGE * self.gate
        return seconds + self.change * len(changes), verdicts

    def decided(self, plan, decided, now):
        super().decided(plan, decided, now)
        self.times += [now] * (decided.result == "landed")


@dataclass
class Coordinated(Simulation):
    """The coordinator does one thing at a time, so a turn starts only when it gets to it."""

    cost: float = 0
    busy: float = 0
    free_at: float = 0
    clock: float = 0

    def _situation(self):
        self.clock = time.process_time()  # the scheduler is called next
        return super()._situation()

    def _launch(self, assignment):
        seconds = self.cost + time.process_time() - self.clock
        self.busy += seconds
        now, self.free_at = self.now, max(self.free_at, self.now) + seconds
        self.now = self.free_at
        super()._launch(assignment)
        self.now = now


def row(workers, cost, change, suite, batch, bad):
    tasks = ROUNDS * workers
    project = Gated(draw(Shape(tasks, needs=0, files=10 * tasks), 0, TURN), suite, change, bad)
    run = simulation(project, workers, kind=Coordinated, batch=batch, cost=cost)
    assert run.run().outcome == "complete"
    # From the first round's end to the last one's start, when there is work for everyone.
    first, last = project.times[workers // 2], project.times[-workers]
    rate = 3600 * sum(first < at <= last for at in project.times) / (last - first)
    turn = run.busy / run.plan.metadata.total_iterations
    return (
        f"{suite:>4} s suite, batch {batch:>3}, {bad:>3.0%} bad: {rate:>6,.0f} landings an hour, "
        f"{rate * TURN / 3600 / workers:>4.0%} of the most; coordinator {turn:.3f} s a turn"
    )


def main():
    for workers in [int(argument) for argument in sys.argv[1:]] or (100, 1000):
        with scratch() as folder:
            cost, change = iteration_cost(folder, ROUNDS * workers), change_cost(folder)
        print(
            f"{workers} workers: {cost:.3f} s an iteration, {change:.3f} s a change in the gate, "
            f"load {os.getloadavg()[0]:.1f}"
        )
        for case in CASES:
            print(row(workers, cost, change, *case), flush=True)


if __name__ == "__main__":
    main()
