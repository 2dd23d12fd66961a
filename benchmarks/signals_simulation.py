"""Measures what each mechanism of docs/signals.md buys, in a simulation with noisy agents.

Run `python -m benchmarks.signals_simulation [SEEDS]`. Each figure is a mean over the seeds.
"""

import sys
from collections import Counter
from contextlib import ExitStack
from statistics import mean
from unittest.mock import patch

from colony.operations import duplicates
from colony.plan import ranking
from colony.signals import consensus, outcomes, recording, signals
from tests.signals.noisy import NEVER, bad_spell, simulate

FIRST_SEED = 1000
"""The mechanisms were tuned on seeds below 48."""

WITHOUT = {
    "consensus": [(signals, "SOURCES", 1)],
    "rewordings": [(recording, "same", lambda a, paths_a, b, paths_b: a == b)],
    "resemblance": [(recording, "_possible_match", lambda *_: None)],
    "recognising faded signals": [(recording, "faded_like", lambda *_: [])],
    "waiting for a similar proposal": [(consensus, "_similar_proposal", lambda *_: None)],
    "duplicate check on create": [(duplicates, "_duplicates", lambda *_: [])],
    "goal first": [(ranking, "_tier", lambda task, person: (True, True, False))],
    "cap on proposals": [],
    "fading": [],
    "weights": [(outcomes, "GAIN", 0), (outcomes, "LOSS", 0)],
    "pausing a kind": [(outcomes, "FAILURES", NEVER)],
    "memory": [],
    "leads for scouts": [],
    "anything": [
        (ranking, "ITERATIONS_PER_VOTE", NEVER),
        (ranking, "ITERATIONS_AFTER_FAILURE", -NEVER),
    ],
}
"""The patches that take each mechanism out. The simulated world itself acts on those with none."""


def simulate_without(seed, mechanism, iterations=100, talk=1):
    """Returns the figures of one night with a mechanism taken out, or with all of them for None."""
    with ExitStack() as stack:
        for module, name, value in WITHOUT[mechanism] if mechanism else []:
            stack.enter_context(patch.object(module, name, value))
        return simulate(seed, mechanism, iterations, talk)


def table(rows):
    names = list(next(iter(rows.values()))[0])
    print("| |", " | ".join(names), "|\n" + "|---" * (len(names) + 1) + "|")
    for label, runs in rows.items():
        means = (f"{mean(run[name] for run in runs):.1f}" for name in names)
        print(f"| {label} |", " | ".join(means), "|")
    print()


def noisy(seeds, iterations, talk, removed):
    print(f"At most {iterations} iterations, {talk}x the remarks")
    rows = {"everything": [simulate_without(seed, None, iterations, talk) for seed in seeds]}
    for without in removed:
        runs = [simulate_without(seed, without, iterations, talk) for seed in seeds]
        rows[f"without {without}"] = runs
    table(rows)


def against_baseline(seeds, iterations):
    ours, baseline = Counter(), Counter()
    for seed in seeds:
        ours.update(simulate_without(seed, None, iterations))
        baseline.update(simulate_without(seed, "anything", iterations))
    print(
        f"{iterations} iterations, {len(seeds)} seeds: {ours['wasted'] / baseline['wasted']:.0%} "
        f"of the baseline's waste; {ours['dropped']} of {ours['seen twice']} dropped\n"
    )


def throttle(seeds):
    table(
        {
            f"{night}, {'throttled' if throttled else 'not throttled'}": [
                bad_spell(seed, throttled=throttled, odds=odds) for seed in seeds
            ]
            for night, odds in (("bad spell", 0.2), ("good night", 0.9))
            for throttled in (True, False)
        }
    )


if __name__ == "__main__":
    seeds = range(FIRST_SEED, FIRST_SEED + (int(sys.argv[1]) if len(sys.argv) > 1 else 12))
    busy = ["goal first", "cap on proposals"]
    long = [
        "fading",
        "recognising faded signals",
        "waiting for a similar proposal",
        "pausing a kind",
    ]
    noisy(seeds, 100, 1, [name for name in WITHOUT if name not in busy + long])
    noisy(seeds, 100, 4, [*busy, "anything"])
    noisy(seeds, 300, 1, [*long, "anything"])
    for iterations in (100, 300):
        against_baseline(range(FIRST_SEED, FIRST_SEED + 5 * len(seeds)), iterations)
    throttle(seeds)
