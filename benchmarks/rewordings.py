"""Precision and recall of rewording detection, on model-labelled pairs.

Run `python -m benchmarks.rewordings [--errors] [FILE...]`. The method was tuned on
rewordings-tuning.jsonl alone; whoever tunes it on another file must replace that file.
"""

import json
import sys
from collections import Counter
from pathlib import Path

from colony.signals.similarity import same

DATA = Path(__file__).parent / "data"


def judged(pair):
    """Returns whether Colony takes the pair's two texts for the same."""
    paths_a, paths_b = ([pair[key]] if pair.get(key) else [] for key in ("path_a", "path_b"))
    return same(pair["a"], paths_a, pair["b"], paths_b, titles=pair["kind"] == "task")


def load(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def score(pairs):
    """Returns precision, recall, and the counts of right merges, wrong merges and misses."""
    counts = Counter((judged(pair), pair["same"]) for pair in pairs)
    right, wrong, missed = counts[True, True], counts[True, False], counts[False, True]
    return right / max(right + wrong, 1), right / max(right + missed, 1), right, wrong, missed


def report(path, errors):
    pairs = load(path)
    for kind in ("all", "signal", "task"):
        chosen = [pair for pair in pairs if kind in ("all", pair["kind"])]
        precision, recall, right, wrong, missed = score(chosen)
        print(
            f"{path.name}, {kind}: {len(chosen)} pairs, precision {precision:.3f}, "
            f"recall {recall:.3f} ({right} found, {wrong} wrongly merged, {missed} missed)"
        )
    for pair in pairs if errors else []:
        if judged(pair) != pair["same"]:
            print("  missed" if pair["same"] else "  MERGED", pair["a"], "|", pair["b"])


if __name__ == "__main__":
    named = [Path(word) for word in sys.argv[1:] if word != "--errors"]
    for file in named or sorted(DATA.glob("rewordings*.jsonl")):
        report(file, "--errors" in sys.argv)
