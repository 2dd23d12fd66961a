"""Puts changes on the tip: a commit for each, and for several a merge commit over them."""

from collections.abc import Sequence

from colony.gate.entry import Entry, Rejection
from colony.git.diff import Diff
from colony.git.message import commit_message
from colony.git.repo import Repo
from colony.journal.events import Decided
from colony.journal.store import Journal
from colony.sandbox.secrets import mask
from colony.text import join_first

RECENT = 500


def merge(repo: Repo, entry: Entry, onto: str, secrets: Sequence[str]) -> Diff | None:
    """Makes the change one commit on `onto`. None if it adds nothing there."""
    change = entry.change
    merged = repo.undo(change.commit, onto) if entry.undoes else repo.replay(change.commit, onto)
    if merged.conflicts:
        reason = f"It conflicts with later work in {join_first(merged.conflicts)}."
        raise Rejection("merge", "conflict", reason, conflicts=merged.conflicts)
    if merged.tree == repo.tree(onto):
        return None
    trailers = {"Colony-Task": change.task} if change.task else {}
    trailers |= {"Colony-Role": change.role, "Colony-Iteration": str(change.iteration)}
    if entry.undoes:
        trailers["Colony-Reverts"] = change.commit
    body = change.message or change.note
    message = commit_message(mask(change.title, secrets), mask(body, secrets), trailers)
    return Diff(repo, onto, repo.commit(merged.tree, [onto], message, sign=True))


def batch_commit(repo: Repo, tip: str, batch: Sequence[Entry]) -> Diff:
    """Makes the one commit that is tested for a batch, and that lands if it passes."""
    if len(batch) == 1:
        return batch[0].merged
    last = batch[-1].merged.new
    names = [entry.change.task or entry.change.role for entry in batch]
    subjects = [repo.message(entry.merged.new).partition("\n")[0] for entry in batch]
    body = "\n".join(f"{name}: {subject}" for name, subject in zip(names, subjects, strict=True))
    message = commit_message(
        f"Land {join_first(names, 6)}", body, {"Colony-Batch": str(len(batch))}
    )
    return Diff(repo, tip, repo.commit(repo.tree(last), [tip, last], message, sign=True))


def merge_user_commits(repo: Repo, tip: str, head: str) -> Diff:
    """Merges into the tip the commits that a person made while Colony was landing aside."""
    merged = repo.replay(head, tip, base=repo.parent(repo.first_parents(tip, head)[0]))
    if merged.conflicts:
        raise Rejection(
            "merge",
            "conflict",
            f"They conflict with landed work in {join_first(merged.conflicts)}.",
        )
    message = commit_message("Merge the commits that were added to the branch", "", {})
    return Diff(repo, tip, repo.commit(merged.tree, [tip, head], message, sign=True))


def conflicting_tasks(
    repo: Repo, journal: Journal, entry: Entry, files: Sequence[str]
) -> list[str]:
    """Returns the tasks that have changed these files since the change was written."""
    since, conflicting = entry.written.old, set(files)
    tasks = [
        decided.change.task
        for decided in journal.events(Decided, last=RECENT)
        if decided.commit
        and not conflicting.isdisjoint(decided.files)
        and repo.resolve(decided.commit)
        and not repo.is_ancestor(decided.commit, since)
    ]
    return [task for task in dict.fromkeys(tasks) if task and task != entry.change.task]
