"""What each mechanism of docs/signals.md buys, in a simulation with noisy agents.

Run `python -m benchmarks.signals_simulation [SEEDS]`. Each figure is a mean over the seeds.
"""

import sys
from collections import Counter
from statistics import mean

from tests.signals.noisy import WITHOUT, bad_spell, simulate

FIRST_SEED = 1000
"""The mechanisms were tuned on seeds below 48."""


def table(rows):
    names = list(next(iter(rows.values()))[0])
    print("| |", " | ".join(names), "|\n" + "|---" * (len(names) + 1) + "|")
    for label, runs in rows.items():
        means = (f"{mean(run[name] for run in runs):.1f}" for name in names)
        print(f"| {label} |", " | ".join(means), "|")
    print()


def noisy(seeds, iterations, talk, removed):
    print(f"At most {iterations} iterations, {talk}x the remarks")
    rows = {"everything": [simulate(seed, None, iterations, talk) for seed in seeds]}
    for without in removed:
        rows[f"without {without}"] = [simulate(seed, without, iterations, talk) for seed in seeds]
    table(rows)


def targets(seeds, iterations):
    ours, baseline = Counter(), Counter()
    for seed in seeds:
        ours.update(simulate(seed, None, iterations))
        baseline.update(simulate(seed, "anything", iterations))
    print(
        f"{iterations} iterations, {len(seeds)} seeds: {ours['wasted'] / baseline['wasted']:.0%} "
        f"of the baseline's waste; {ours['dropped']} of {ours['seen twice']} dropped\n"
    )


def governor(seeds):
    table(
        {
            f"{night}, {'governed' if governed else 'not governed'}": [
                bad_spell(seed, governed=governed, odds=odds) for seed in seeds
            ]
            for night, odds in (("bad spell", 0.2), ("good night", 0.9))
            for governed in (True, False)
        }
    )


if __name__ == "__main__":
    seeds = range(FIRST_SEED, FIRST_SEED + (int(sys.argv[1]) if len(sys.argv) > 1 else 12))
    busy = ["goal first", "cap on proposals"]
    long = ["fading", "recognising faded signals", "waiting for a lookalike", "pausing a kind"]
    noisy(seeds, 100, 1, [name for name in WITHOUT if name not in busy + long])
    noisy(seeds, 100, 4, [*busy, "anything"])
    noisy(seeds, 300, 1, [*long, "anything"])
    for iterations in (100, 300):
        targets(range(FIRST_SEED, FIRST_SEED + 5 * len(seeds)), iterations)
    governor(seeds)
