"""The check for a resolved merge that throws away one side's work."""

from colony.git import changes
from colony.git.repo import Repo
from colony.holds.hold import FoundHold, HoldKind, few_lines


def dropped_sides(repo: Repo, fork: str, tip: str, base: str, resolved: str) -> list[FoundHold]:
    """Holds each file that one side changed since `fork`, and that ends as the other side has it.

    No test need notice that, and the merge would undo the change for good.
    """

    def changed(old: str, new: str) -> set[str]:
        return set(changes.entries(repo.store, repo.tree(old), repo.tree(new)))

    holds, differing = [], changed(tip, base)
    plain = repo.replay(base, tip, base=fork)
    for name, side, other in (("base", base, tip), ("branch", tip, base)):
        # Git's own merge ends so too where the other side made the same change among others.
        kept_by_git = changed(other, plain.tree) | set(plain.conflicts)
        lost = (differing & changed(fork, side) & kept_by_git) - changed(other, resolved)
        for path in sorted(lost):
            old, new = (repo.snapshot(commit).read(path) or "" for commit in (fork, side))
            detail = f"The merge drops the {name}'s change to it:\n{few_lines(old, new)}"
            holds.append(FoundHold(HoldKind.SIDE_DROPPED, path, detail))
    return holds
