"""A random project for the benchmarks of many workers, and the least time that it can take."""

import random
from collections import Counter
from dataclasses import dataclass

from colony.plan.conflicts import resolving
from colony.plan.models import Plan, Task
from colony.project.options import Options
from tests.support.simulation import Simulation, World

TURN = 20
"""The mean length of a turn, in seconds."""
SECTIONS = 4
"""Two changes conflict if they rewrite the same section of a file, which nothing can foresee."""
FILES_IN_A_FOLDER = 10


@dataclass(frozen=True)
class Shape:
    tasks: int = 200
    needs: int = 2
    """A task depends on up to this many earlier ones."""
    reach: int | None = None
    """How far back those may be. A short reach makes a deep graph."""
    files: int = 200
    """A task edits one to three of these."""
    spread: float = 0.5
    """How far a turn's length may be from the mean, as a share of it."""
    declared: bool = True
    """Whether the plan names each task's files."""


@dataclass(frozen=True)
class Job:
    needs: list[str]
    edits: dict[str, int]
    """The section that it edits in each of its files."""
    seconds: float


def file_name(number):
    return f"src/{number // FILES_IN_A_FOLDER}/{number}.txt"


def draw(shape, seed, turn=TURN):
    chance, jobs = random.Random(seed), {}
    for number in range(1, shape.tasks + 1):
        earlier = list(jobs)[-(shape.reach or shape.tasks) :]
        files = chance.sample(range(shape.files), chance.randint(1, 3))
        jobs[f"T-{number:03}"] = Job(
            needs=chance.sample(earlier, min(chance.randint(0, shape.needs), len(earlier))),
            edits={file_name(file): chance.randrange(SECTIONS) for file in files},
            seconds=turn * chance.uniform(1 - shape.spread, 1 + shape.spread),
        )
    return jobs


def ideal(jobs, workers, reviews, gate):
    """A bound that no schedule beats: no conflict, no idle worker, no wait at the gate.

    It is the longest chain with a run of the gate for each link or, if that is more, all the work
    shared evenly. The work includes `reviews` turns of reviewers and simplifiers. Then the
    validator runs alone.
    """
    landed = {}
    for id, job in jobs.items():
        landed[id] = max((landed[need] for need in job.needs), default=0) + job.seconds + gate
    work = sum(job.seconds for job in jobs.values()) + reviews * TURN
    return max(*landed.values(), work / workers) + TURN


class Project(World):
    """Agents that do their job at the first try. Resolving a conflict takes a whole turn again."""

    def __init__(self, jobs, gate, turn=TURN):
        self.jobs, self.gate, self.turn = jobs, gate, turn
        self.counts = Counter()
        self.landings = 0
        self.edited = {}
        """For each section, the landings that have changed it: their number and task."""
        self.bases = {}

    def launched(self, plan, turn, now):
        self.counts[turn.role] += 1
        self.bases[turn.iteration] = self.landings

    def seconds(self, turn):
        return self.jobs[turn.task].seconds if turn.task else self.turn

    def act(self, plan, turn):
        files = {"files": list(self.jobs[turn.task].edits)} if turn.task else {}
        return super().act(plan, turn) | files

    def judge(self, plan, changes):
        verdicts, merged, ahead = [], {}, resolving(plan)
        for change in changes:
            sections, base = self.jobs[change.task].edits.items(), self.bases[change.iteration]
            rivals = [(s[0], merged[s]) for s in sections if s in merged]
            rivals += [
                (s[0], id) for s in sections for at, id in self.edited.get(s, ()) if at > base
            ]
            if rivals:
                files, tasks = zip(*rivals, strict=True)
                verdicts.append({"result": "conflict", "conflicts": files, "conflicts_with": tasks})
            elif first := self.goes_first(ahead, change.task):
                verdicts.append({"result": "deferred", "conflicts_with": [first]})
            else:
                merged |= dict.fromkeys(sections, change.task)
                verdicts.append({"result": "landed"})
        return self.gate if merged else 0, verdicts

    def goes_first(self, ahead, id):
        """The task, if any, that is resolving a conflict and would get another from this one."""
        edits = self.jobs[id].edits
        for task in ahead if id not in [task.id for task in ahead] else ():
            if edits.keys() & task.contested or edits.items() & self.jobs[task.id].edits.items():
                return task.id
        return None

    def decided(self, plan, decided, now):
        self.counts[decided.result] += 1
        if decided.result == "landed":
            self.landings += 1
            for section in self.jobs[decided.change.task].edits.items():
                self.edited.setdefault(section, []).append((self.landings, decided.change.task))


def simulation(project, workers, *, declared=True, kind=Simulation, **fields):
    tasks = [
        Task(id=id, title=id, depends_on=job.needs, paths=list(job.edits) if declared else [])
        for id, job in project.jobs.items()
    ]
    options = Options(workers=workers, max_iterations=10 * len(tasks))
    return kind(Plan(tasks=tasks), options, project, **fields)
