"""Puts changes on the tip: a commit for each, and for several a merge commit over them."""

from collections.abc import Sequence

from colony.gate.entry import Entry, Rejection
from colony.git.diff import Diff
from colony.git.message import commit_message
from colony.git.repo import Repo
from colony.holds.hold import approved
from colony.journal.events import Decided
from colony.journal.store import Journal
from colony.plan.models import Hold
from colony.plan.roles import Role
from colony.sandbox.secrets import mask
from colony.text import join_first

RECENT = 500


def merge(repo: Repo, entry: Entry, onto: str, secrets: Sequence[str]) -> Diff:
    """The change as one commit on `onto`."""
    change = entry.change
    merged = repo.undo(change.commit, onto) if entry.undoes else repo.replay(change.commit, onto)
    if merged.conflicts:
        stop = Rejection(
            "merge", "conflict", f"It conflicts with later work in {join_first(merged.conflicts)}."
        )
        stop.conflicts = merged.conflicts
        raise stop
    if merged.tree == repo.tree(onto):
        raise _nothing(entry)
    trailers = {"Colony-Task": change.task} if change.task else {}
    trailers |= {"Colony-Role": change.role, "Colony-Iteration": str(change.iteration)}
    if entry.undoes:
        trailers["Colony-Reverts"] = change.commit
    message = commit_message(mask(change.title, secrets), mask(change.note, secrets), trailers)
    return Diff(repo, onto, repo.commit(merged.tree, [onto], message, sign=True))


def _nothing(entry: Entry) -> Rejection:
    change = entry.change
    what = "All that it changes is on the branch." if entry.written.files else "It changes nothing."
    detail = f"The task is called done. {what}"
    hold = Hold(kind="no-change", subject=change.task or change.title, detail=detail)
    if change.role != Role.IMPLEMENTER or entry.undoes or approved([hold], change):
        return Rejection("merge", "empty", what)
    stop = Rejection("merge", "held", f"{detail} That needs a second opinion.")
    stop.holds = [hold]
    return stop


def batch_commit(repo: Repo, tip: str, batch: Sequence[Entry]) -> Diff:
    """The commit to test, and to land if it passes."""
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
    """A merge of a person's commits, made while Colony was landing aside, into the tip."""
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
    """The tasks that have changed these files since the change was written."""
    since = entry.written.old
    tasks = [
        decided.change.task
        for decided in journal.events(Decided, last=RECENT)
        if decided.commit
        and not set(files).isdisjoint(decided.files)
        and repo.resolve(decided.commit)
        and not repo.is_ancestor(decided.commit, since)
    ]
    return [task for task in dict.fromkeys(tasks) if task and task != entry.change.task]
