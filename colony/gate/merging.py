"""Puts changes on the tip: a commit for each, and for several a merge commit over them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from posixpath import dirname

from colony.gate.entry import Entry, Rejection
from colony.gate.messages.subjects import Draft
from colony.gate.messages.writer import MessageWriter
from colony.git.diff import Diff
from colony.git.repo import Repo
from colony.jobs.merge import Regenerate, carry, merge_note
from colony.plan.models import ChangeKind
from colony.settings import Settings
from colony.text import join_first


@dataclass(frozen=True)
class Resolving:
    """A task that is resolving a conflict, and keeps its place in the queue meanwhile."""

    task: str
    work: str | None
    """The commit that has the task's work so far, if there is one."""
    contested: Sequence[str]
    """The files and folders that the task's conflict is about."""


def merge(
    repo: Repo,
    entry: Entry,
    onto: str,
    messages: MessageWriter,
    settings: Settings,
    regenerate: Regenerate,
) -> Diff | None:
    """Makes the change one commit on `onto`, and returns its diff. None if it adds nothing."""
    change = entry.change
    entry.kept_both = entry.regenerated = ()
    merged = carry(repo, settings, change.commit, onto, regenerate, undo=bool(entry.undoes))
    if merged.conflicts:
        rivals = join_first([commit.name for commit in merged.other_side], 3) or "later work"
        reason = f"It conflicts with {rivals} in {join_first(merged.conflicts)}."
        tasks = [commit.task for commit in merged.other_side]
        raise Rejection("merge", "conflict", reason, conflicts=merged.conflicts, rivals=tasks)
    entry.kept_both, entry.regenerated = merged.kept_both, merged.regenerated
    entry.notes["merge"] = merge_note(merged).strip().replace("\n", " ")
    if merged.tree == repo.tree(onto) and not change.merges:
        return None
    trailers = {"Colony-Task": change.task} if change.task else {}
    trailers |= {"Colony-Role": change.role, "Colony-Iteration": str(change.iteration)}
    draft = Draft(
        change.title, entry.written.paths, change.message or change.note, bool(change.merges)
    )
    if entry.undoes:
        trailers["Colony-Reverts"] = change.commit
        draft = replace(draft, title=repo.subject(change.commit), reverts=change.commit)
    parents = [onto, change.merges] if change.merges else [onto]
    return Diff(repo, onto, messages.commit(merged.tree, parents, draft, trailers))


def batch_commit(repo: Repo, tip: str, batch: Sequence[Entry], messages: MessageWriter) -> Diff:
    """Makes the one commit that is tested for a batch, and that lands if it passes."""
    if len(batch) == 1:
        return batch[0].merged
    last = batch[-1].merged.new
    names = [entry.change.task or entry.change.role for entry in batch]
    subjects = [repo.subject(entry.merged.new) for entry in batch]
    body = "\n".join(f"- {subject} ({name})" for name, subject in zip(names, subjects, strict=True))
    draft = Draft(f"Land {join_first(names, 6)}", body=body, is_merge=True)
    trailers = {"Colony-Batch": str(len(batch))}
    return Diff(repo, tip, messages.commit(repo.tree(last), [tip, last], draft, trailers))


def require_no_one_ahead(
    repo: Repo, settings: Settings, entry: Entry, ahead: Sequence[Resolving]
) -> None:
    """Defers a change whose landing would give another conflict to a task that is resolving one."""
    change, paths = entry.change, entry.merged.path_set
    if change.kind != ChangeKind.WORK or any(other.task == change.task for other in ahead):
        return
    places = paths | {f"{dirname(path)}/" for path in paths}
    for other in ahead:
        files = sorted(places.intersection(other.contested))
        if not files and other.work and repo.resolve(other.work):
            theirs = Diff(repo, repo.parent(other.work), other.work).path_set
            if not paths.isdisjoint(theirs):
                merged = carry(repo, settings, other.work, entry.merged.new)
                files = sorted(paths.intersection(merged.conflicts).difference(merged.generated))
        if files:
            reason = f"{other.task} is resolving a conflict and goes first in {join_first(files)}."
            raise Rejection("merge", "deferred", reason, rivals=[other.task])
