"""`colony diff`: what a task changed, landed or not, or the whole branch against its base."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from colony.control import running_build
from colony.errors import ColonyError
from colony.git.patch import temporary_objects
from colony.git.refs import attempt_ref
from colony.git.repo import Repo
from colony.jobs.attempt import Attempt
from colony.jobs.context import JobContext
from colony.jobs.slot import Slot
from colony.journal import queries
from colony.journal.events import Decided, RunStarted, TurnEnded
from colony.journal.store import Journal
from colony.paths import ProjectPaths
from colony.plan.models import Change, ChangeKind, Plan, Task
from colony.plan.roles import Role
from colony.plan.tasks import find, lookup
from colony.project.standing import Standing, standing, standing_at_rest
from colony.reports.base import read_plan, short
from colony.reports.diff_view import DEFAULT, ChangeDiff, DiffLimits, DiffReport
from colony.reports.patches import PatchReader
from colony.settings import load_settings
from colony.text import join_first, one_line, plural


def diff(paths: ProjectPaths, name: str = "", limits: DiffLimits = DEFAULT) -> DiffReport:
    """Reads the changes of a task or of a commit; with no name, those of the whole branch."""
    plan = read_plan(paths)
    with _reading(paths) as (context, objects), Journal(paths.state) as journal:
        if not name:
            view = _of_branch(paths, plan, journal)
        elif re.fullmatch("[0-9a-f]{7,64}", name) and not lookup(plan, name):
            view = _of_commit(context.repo, journal, standing_at_rest(paths, plan), name)
        else:
            task = find(plan, name)
            unlanded = _in_flight(paths, plan, task, context, objects) or _saved(plan, task)
            changes = _of_task(paths, plan, journal, task, unlanded)
            view = DiffReport(name=task.id, title=task.title, changes=changes)
        PatchReader(context, objects, limits).fill(view.changes[::-1])
    return view


def read_files(paths: ProjectPaths, changes: Sequence[ChangeDiff], limits: DiffLimits) -> None:
    """Fills in the files and patches of each change. All of the changes share the limits."""
    with _reading(paths) as (context, objects):
        PatchReader(context, objects, limits).fill(changes)


@contextmanager
def _reading(paths: ProjectPaths) -> Iterator[tuple[JobContext, Path]]:
    """Yields a job context, which has the secrets to mask, and a folder for temporary objects."""
    if paths.git is None:
        raise ColonyError(f"{paths.checkout} is not in a git repository.", "Run `colony init`.")
    repo, settings = Repo(paths.checkout, paths.git), load_settings(paths.settings_in_force)
    with temporary_objects(repo) as objects:
        yield JobContext(repo, paths.checkout, paths.git, paths.work, settings, False), objects


def landed_change(commit: str, change: Change | None = None) -> ChangeDiff:
    """Describes the landing of a change as this commit. Its files are yet to be read."""
    return ChangeDiff(
        state="landed",
        old=f"{commit}^",
        new=commit,
        commit=commit,
        iteration=change.iteration if change else None,
        note="It merges the base branch in." if change and change.merges else "",
        unnoticed=change.noticing.unnoticed if change and change.noticing else [],
    )


def queued_change(change: Change) -> ChangeDiff:
    """Describes a change in the gate's queue. Its files are yet to be read."""
    view = landed_change(change.commit, change)
    view.state, view.commit = "held" if change.held else "queued", None
    if change.kind == ChangeKind.REVERT:
        view.old, view.new, view.note = view.new, view.old, f"It reverts {short(change.commit)}."
    return view


def _of_branch(paths: ProjectPaths, plan: Plan, journal: Journal) -> DiffReport:
    """Describes what a merge of the whole branch would bring."""
    if (branch := standing(paths, plan)) is None:
        raise ColonyError("Colony has no branch here yet.", "`colony build` makes one.")
    first = next(iter(journal.events(RunStarted)), None)
    if (old := branch.fork or (first and first.tip)) is None:
        raise ColonyError(
            f"{plan.branch_name} has no base branch to be compared with.",
            "Name a task, as in `colony diff T-001`.",
        )
    change = ChangeDiff(state="branch", old=old, new=branch.tip)
    if branch.merged:
        change.note = f"{branch.base} has all that has landed."
    elif branch.behind:
        change.note = f"It lacks {plural(branch.behind, 'commit')} of {branch.base}."
    unnoticed: set[str] = set()
    for commit, found in queries.noticing_of_landings(journal):
        if branch.commit_of(commit):
            unnoticed.difference_update(found.noticed)
            unnoticed.update(found.unnoticed)
    change.unnoticed = sorted(unnoticed)
    title = f"against {branch.base}" if branch.fork else "since its first run"
    return DiffReport(name=plan.branch_name, title=title, changes=[change])


def _of_commit(repo: Repo, journal: Journal, branch: Standing | None, name: str) -> DiffReport:
    """Describes the landing with this commit, or those that a person rebased or squashed to it."""
    commit = repo.resolve(name) or name
    rewritten = [old for old, now in branch.rewritten.items() if now == commit] if branch else []
    landings = {c: one for c in (*rewritten, commit) if (one := queries.landing_of(journal, c))}
    if not landings:
        raise ColonyError(
            f"{name} is neither a task nor a commit that Colony landed.",
            "`colony report` lists the landings, and `git show` shows any other commit.",
        )
    changes = [landed_change(landed, one.change) for landed, one in landings.items()]
    _mark_undone(changes, journal, branch)
    title = join_first([one.change.title for one in landings.values()])
    return DiffReport(name=short(commit), title=title, changes=changes)


def _mark_undone(landings: Iterable[ChangeDiff], journal: Journal, branch: Standing | None) -> None:
    """Marks the landings that were reverted, or that a person took off the branch."""
    reverted = queries.reverted_after(journal, 0)
    for change in landings:
        if change.commit in reverted:
            change.state = "reverted"
        elif branch and change.commit in branch.removed:
            change.state = "removed"


def _of_task(
    paths: ProjectPaths, plan: Plan, journal: Journal, task: Task, unlanded: ChangeDiff | None
) -> list[ChangeDiff]:
    """Returns the task's landings that the branch still has, followed by its unlanded work.

    With neither, it returns the last landing that was undone, or else the last turn's work.
    """
    accepted = [one for one in journal.events(Decided, task=task.id) if one.result == "landed"]
    landings = {
        one.commit: landed_change(one.commit, one.change)
        for one in accepted
        if one.commit and one.change.kind != ChangeKind.REVERT
    }
    if task.done and task.done.commit:  # A plan that came with a clone has no journal.
        landings.setdefault(task.done.commit, landed_change(task.done.commit))
    _mark_undone(landings.values(), journal, standing_at_rest(paths, plan))
    current = [change for change in landings.values() if change.state == "landed"]
    if current or unlanded or landings:
        return [*current, *filter(None, [unlanded])] or [*landings.values()][-1:]
    turns = journal.events(TurnEnded, task=task.id)
    written = (t for t in reversed(turns) if t.files and t.role == Role.IMPLEMENTER)
    last = next(written, None)
    return [_unfinished(last.commit, last.iteration)] if last and last.commit else []


def _saved(plan: Plan, task: Task) -> ChangeDiff | None:
    """Returns the task's change in the queue, or the work that its next turn starts from."""
    if change := next((one for one in plan.queue if one.task == task.id), None):
        return queued_change(change)
    return _unfinished(task.work) if task.work else None


def _unfinished(commit: str, iteration: int | None = None) -> ChangeDiff:
    return ChangeDiff(state="unfinished", old=f"{commit}^", new=commit, iteration=iteration)


def _in_flight(
    paths: ProjectPaths, plan: Plan, task: Task, context: JobContext, objects: Path
) -> ChangeDiff | None:
    """Returns what the worktree of the task's turn holds at this moment."""
    turn = next((t for t in plan.turns if (t.task, t.role) == (task.id, Role.IMPLEMENTER)), None)
    if turn is None:
        return None
    attempt = Attempt(context, Slot(context, str(turn.slot)), attempt_ref(plan, turn.iteration))
    if (seen := attempt.peek(objects)) is None:
        change = _unfinished(task.work) if task.work else None
        change = change or ChangeDiff(state="in-flight", old=turn.base, new=turn.base)
        change.note = f"Iteration {turn.iteration} has it, with no worktree on this machine now."
        return change
    notes = [] if running_build(paths) else ["Its run was killed. The next one saves this work."]
    if seen.too_large:
        notes.append(f"Too large to read: {one_line(join_first(seen.too_large), 500)}.")
    return ChangeDiff(
        state="in-flight",
        old=seen.commit,
        new=seen.tree,
        iteration=turn.iteration,
        note=" ".join(notes),
    )
