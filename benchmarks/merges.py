"""Real conflicts, replayed: python -m benchmarks.merges [--show] REPOSITORY...

Takes each merge commit of HEAD's history whose two parents conflict, carries the second onto the
first as the gate would, and compares the files that Colony resolves with the person's. No tool is
run, so a conflict in a lock file or a generated file counts as not resolved. `--show` prints how
each resolution differs from the person's. The repositories are only read.
"""

import argparse
import difflib
import subprocess
from collections import Counter
from pathlib import Path

from benchmarks.bench import scratch
from colony.git.repo import Repo
from colony.jobs.merge import carry
from colony.settings import Settings

OUTCOMES = ("identical", "same lines", "different", "only generated", "left")


def git(folder, *arguments):
    return subprocess.run(["git", "-C", folder, *arguments], capture_output=True, text=True)


def conflicting_merges(repo, limit):
    """Yields the latest merges with one base that conflict, each with its base and parents."""
    for row in git(repo.git, "rev-list", "--merges", "--parents", "HEAD").stdout.splitlines():
        merge, *parents = row.split()
        if len(parents) == 2 and git(repo.git, "merge-tree", *parents).returncode == 1:
            bases = git(repo.git, "merge-base", "--all", *parents).stdout.split()
            if len(bases) == 1:
                yield merge, bases[0], *parents
                if not (limit := limit - 1):
                    return


def lines(text):
    return Counter(filter(str.strip, text.splitlines()))


def replay(repo, merge, base, ours, theirs, show):
    """Returns the merge's outcome, or None if it does not conflict under Colony's settings."""
    carried = carry(repo, Settings(), repo.commit(theirs, [base], "A change"), ours)
    if carried.conflicts:
        return "only generated" if set(carried.conflicts) == set(carried.generated) else "left"
    outcomes = []
    for path in carried.kept_both:
        colonys, persons = (repo.snapshot(tree).read(path) or "" for tree in (carried.tree, merge))
        same = lines(colonys) == lines(persons)
        outcomes.append("identical" if colonys == persons else OUTCOMES[1 if same else 2])
        if show and colonys != persons:
            rows = difflib.unified_diff(colonys.split("\n"), persons.split("\n"), n=2, lineterm="")
            print(f"=== {outcomes[-1]}: {merge[:10]} {path}", *list(rows)[2:], sep="\n")
    return max(outcomes, key=OUTCOMES.index, default=None)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repositories", nargs="+", type=Path)
    parser.add_argument("--merges", type=int, default=100, help="the most from each repository")
    parser.add_argument("--show", action="store_true")
    options = parser.parse_args()
    totals = Counter()
    with scratch() as folder:
        for number, source in enumerate(options.repositories):
            copy = folder / str(number)
            git(folder, "clone", "--bare", "--shared", source.resolve(), copy).check_returncode()
            repo = Repo(copy, copy)
            merges = conflicting_merges(repo, options.merges)
            found = Counter(filter(None, (replay(repo, *each, options.show) for each in merges)))
            print(f"{source}: {found.total()} conflicts, {dict(found)}", flush=True)
            totals += found
    alone = sum(totals[outcome] for outcome in OUTCOMES[:3])
    print(f"{totals.total()} conflicts, {alone} resolved alone: {dict(totals)}")


if __name__ == "__main__":
    main()
