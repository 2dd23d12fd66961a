"""The real scheduler against the ideal, in virtual time: python -m benchmarks.schedule [SEED]

Each shape is drawn 20 times, from SEED on. The share is the ideal time over the time taken; see
`workload.ideal`. The turns that conflicts cost count against the scheduler. Every overlap of a
section is a real conflict here: none is of the kind that Colony merges alone.
"""

import statistics
import sys

from benchmarks.workload import Project, Shape, draw, ideal, simulation

WORKERS = 32
GATE = 1
DRAWS = 20
SHAPES = {
    "standard": Shape(),
    "no dependencies": Shape(needs=0),
    "many dependencies": Shape(needs=4),
    "deep": Shape(needs=3, reach=30),
    "equal turns": Shape(spread=0),
    "400 files": Shape(files=400),
    "100 files": Shape(files=100),
    "50 files": Shape(files=50),
    "paths not declared": Shape(declared=False),
}


def outcome(shape, seed):
    project = Project(draw(shape, seed), GATE)
    run = simulation(project, WORKERS, declared=shape.declared)
    assert run.run().outcome == "complete"
    assert project.counts["landed"] == shape.tasks
    reviews = project.counts["reviewer"] + project.counts["simplifier"]
    share = ideal(project.jobs, WORKERS, reviews, GATE) / run.now
    return share, project.counts["conflict"], reviews


def main():
    first = int(sys.argv[1]) if sys.argv[1:] else 0
    print(f"{'200 tasks, 32 workers':<22} share  worst  conflicts  reviews   (target 85%)")
    for name, shape in SHAPES.items():
        outcomes = [outcome(shape, seed) for seed in range(first, first + DRAWS)]
        share, conflicts, reviews = map(statistics.mean, zip(*outcomes, strict=True))
        worst = min(outcomes)[0]
        print(f"{name:<22}{share:6.1%}{worst:7.1%}{conflicts:11.1f}{reviews:9.1f}", flush=True)


if __name__ == "__main__":
    main()
