"""How often a squashed branch is recognised, on the pull requests of a real repository.

Each merge commit of the history is made again as a squash with a new message, and the commits that
really followed are put on top. The branch must count as merged then, and not just before.

    python benchmarks/squashes.py CLONE [--merges 40] [--later 30]
"""

import argparse
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from colony.git.history import shared_point
from colony.git.repo import Repo


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone")
    parser.add_argument("--merges", type=int, default=40)
    parser.add_argument("--later", type=int, default=30)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["git", "clone", "-q", "-s", "-n", given.clone, folder], check=True)
        repo = Repo(Path(folder), Path(folder, ".git"))
        rows = repo.store.text("log", "--first-parent", "--reverse", "--format=%T %P", "HEAD")
        line = [row.split() for row in rows.splitlines()]
        merges = [at for at, row in enumerate(line[: -given.later]) if len(row) == 3]
        found = early = 0
        seconds = []
        for at in merges[-given.merges :]:
            _, before, branch = line[at]
            head = before
            for tree, *_ in line[at : at + 1 + given.later]:
                head = repo.commit(tree, [head], "A new message")
            began = time.monotonic()
            recognised = shared_point(repo, branch, head) == branch
            seconds.append(time.monotonic() - began)
            found += recognised
            early += shared_point(repo, branch, before) == branch
            if not recognised:
                merged = repo.user.run("merge-tree", "--write-tree", before, branch, ok=(0, 1))
                why = "it conflicted" if merged.code else "it merged cleanly"
                print(f"Missed {branch[:10]}: {why}.")
    print(
        f"{found} of {len(seconds)} recognised, {early} before their merge; "
        f"median {statistics.median(seconds):.2f} s, longest {max(seconds):.2f} s."
    )


if __name__ == "__main__":
    main()
