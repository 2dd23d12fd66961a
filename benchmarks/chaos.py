"""kill -9 at random instants: python -m benchmarks.chaos [--kills 1000] [--workers 1] [--seed 0]"""

import argparse
import random
import time
from collections import Counter

from benchmarks.bench import scratch
from tests.support.chaos import run_with_kills


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--longest", type=float, default=2, help="seconds before a kill, at most")
    asked = parser.parse_args()
    kills, runs, began = Counter(), 0, time.monotonic()
    while kills.total() < asked.kills:
        with scratch() as folder:
            kills += run_with_kills(
                folder,
                random.Random(f"{asked.seed}:{runs}"),
                workers=asked.workers,
                tasks=max(6, 2 * asked.workers),
                longest=asked.longest,
                most_kills=30,
            )
        runs += 1
        print(
            f"{runs} runs complete in {time.monotonic() - began:.0f} s: {dict(kills)}", flush=True
        )
    print("No acknowledged write or attempt was lost, nothing landed twice, nothing survived.")


if __name__ == "__main__":
    main()
