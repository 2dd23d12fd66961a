"""How the branch stands: its base, how far behind it is, and which landings it still has.

`standing` alone decides this. Its answer is kept until a ref moves, so that commands
which only read seldom start git.
"""

from contextlib import suppress
from typing import TYPE_CHECKING

from colony.control import running_build
from colony.errors import ColonyError
from colony.files import write_atomic
from colony.journal import queries
from colony.journal.events import Record
from colony.journal.store import Journal
from colony.paths import ProjectPaths, file_signature
from colony.plan import lifecycle
from colony.plan.models import SELF, Actor, ChangeKind, Plan, Task
from colony.plan.operation import Operation
from colony.plan.tasks import comment
from colony.text import join_first, plural

if TYPE_CHECKING:
    from colony.git.repo import Repo

CACHE = "standing.json"
MERGED = "merged-landings"
OTHERS = 100
REMOVED = "A person took its commit off the branch."


class Standing(Record):
    """How the plan's branch compares with its base, and what has become of its landings."""

    tip: str
    """The commit that work builds on. For a deleted branch, its last commit."""
    deleted: bool = False
    base: str | None = None
    """The name of the base branch. None if there is none, or it is gone."""
    base_commit: str | None = None
    fork: str | None = None
    """The diff from this commit to the tip is what a merge would bring. None with no base."""
    behind: int = 0
    """How many commits of the base the branch lacks. 0 once it is merged or deleted."""
    squashed: bool = False
    """The base has `fork` only as a squash or a rebase, of which `git merge` knows nothing."""
    merged: bool = False
    """Something has landed, and the base has all of it, by any kind of merge."""
    in_base: set[str] = set()
    """The landings that the base has already, by the commit that they landed as."""
    removed: set[str] = set()
    """The landings that a person has taken off the branch, or reverted by hand."""
    rewritten: dict[str, str] = {}
    """The landings that a person has rebased or squashed, each with its present commit."""
    others: dict[str, str] = {}
    """The subjects of the newest commits that a merge would bring and that are no landing."""
    other_count: int = 0
    catch_up: list[str] = []
    """The arguments to git that bring the branch up to the tip, if it could not follow."""

    def commit_of(self, landed: str) -> str | None:
        """Returns the commit in which a merge would bring this landing; None if it would not."""
        gone = landed in self.removed or landed in self.in_base
        return None if gone else self.rewritten.get(landed, landed)

    def removed_tasks(self, plan: Plan) -> list[Task]:
        """Returns the tasks that count as done by a removed commit, unless a revert is queued."""
        gone = self.removed - {c.commit for c in plan.queue if c.kind == ChangeKind.REVERT}
        return [t for t in plan.tasks if t.done and t.done.commit in gone]


class _Merged(Record):
    landings: dict[str, set[str]] = {}
    """By a commit of the base: the landings that it was found to have."""


class _Cached(Record):
    key: str
    standing: Standing | None


def standing(paths: ProjectPaths, plan: Plan) -> Standing | None:
    """Returns how the plan's branch stands; None if it has never existed. It moves no ref."""
    if paths.git is None or plan.id is None:
        return None
    branches = [f"refs/heads/{name}" for name in (plan.branch_name, plan.base_branch) if name]
    stores = [f"refs/colony/{plan.id}/tip", "packed-refs", "reftable/tables.list"]
    signatures = [file_signature(paths.git / name) for name in (*branches, *stores)]
    if not any(signatures[len(branches) :]):
        return None
    key, cache = ascii([plan.id, branches, signatures]), paths.state / CACHE
    with suppress(OSError, ValueError):
        if (cached := _Cached.model_validate_json(cache.read_bytes())).key == key:
            return cached.standing
    found = standing_against(paths, plan, None)
    with suppress(OSError):
        write_atomic(
            cache, _Cached(key=key, standing=found).model_dump_json().encode(), durable=False
        )
    return found


def standing_at_rest(paths: ProjectPaths, plan: Plan) -> Standing | None:
    """Returns `standing` for a report: None if git fails, or while a run may move the branch."""
    with suppress(ColonyError):
        return None if running_build(paths) else standing(paths, plan)
    return None


def remember_merged(paths: ProjectPaths, branch: Standing) -> None:
    """Records which landings the base has, before work goes on from there without their commits.

    A later search could miss them, once the squashed lines have been changed again.
    """
    assert branch.base_commit
    with Journal(paths.state, create=True) as journal:
        known = (journal.load(MERGED, _Merged) or _Merged()).landings
        found = {branch.base_commit: branch.in_base - branch.removed}
        journal.save(MERGED, _Merged(landings=known | found))


def behind_text(branch: str, commits: int, base: str | None) -> str:
    return f"{branch} is {plural(commits, 'commit')} behind {base}"


class ReopenRemoved(Operation):
    """Opens again the tasks whose commits a person has taken off the branch."""

    standing: Standing

    def apply(self, plan: Plan, actor: Actor) -> str:
        tasks = self.standing.removed_tasks(plan)
        for task in tasks:
            lifecycle.undo(task)
            task.feedback = REMOVED
            comment(task, SELF, REMOVED)
        plan.unread = [each for each in plan.unread if each.commit not in self.standing.removed]
        if not tasks:
            return ""
        return (
            f"Open again, because {plan.branch_name} no longer has their work: "
            f"{join_first([task.id for task in tasks], 10)}. To do without one, run "
            f"`colony plan update {tasks[0].id} --status dropped`."
        )


def standing_against(paths: ProjectPaths, plan: Plan, base: str | None) -> Standing | None:
    """Asks git how the branch compares with the commit `base`, or else with the local base."""
    from colony.git import history
    from colony.git.branch import Branch
    from colony.git.refs import tip_ref
    from colony.git.repo import Repo

    assert paths.git
    repo = Repo(paths.checkout, paths.git)
    branch = Branch(repo, plan.branch_name, tip_ref(plan))
    head, tip = branch.peek()
    if tip is None:
        return None
    found = Standing(tip=tip, deleted=head is None)
    base = base or (repo.resolve(f"refs/heads/{plan.base_branch}") if plan.base_branch else None)
    if base:
        found.base, found.base_commit = plan.base_branch, base
        found.fork = history.shared_point(repo, tip, base)
        found.squashed = bool(found.fork) and found.fork != history.merge_base(repo, tip, base)
        found.behind = history.count_lacking(repo, tip, base) if head else 0
    if head and head != tip:
        found.catch_up = branch.catch_up_arguments(head, tip)
    landings, merged = _landings(paths, plan)
    if landings:
        for commit, had in merged.landings.items():
            if repo.resolve(commit) and repo.is_ancestor(commit, tip):
                found.in_base |= had
        _place_landings(repo, found, landings)
    if found.fork and not found.merged:
        ours = {*landings, *found.rewritten.values()}
        form = ("--no-merges", "--no-commit-header", "--format=%H %s")
        log = repo.store.text("rev-list", *form, tip, f"^{found.fork}", f"^{base}", "--")
        commits = (line.partition(" ") for line in log.split("\n") if line)
        others = [(commit, subject[:200]) for commit, _, subject in commits if commit not in ours]
        found.others, found.other_count = dict(others[:OTHERS]), len(others)
    return found


def _landings(paths: ProjectPaths, plan: Plan) -> tuple[list[str], _Merged]:
    """Returns the commits that have landed, oldest first, and those that are known to be merged.

    A plan that came with a clone has no journal.
    """
    with Journal(paths.state) as journal:
        ours = paths.state_owner == plan.id
        journalled = queries.landed_commits(journal) if ours else []
        merged = (journal.load(MERGED, _Merged) if ours else None) or _Merged()
    done = sorted((t.done.iteration, t.done.commit) for t in plan.tasks if t.done and t.done.commit)
    known = set(journalled)
    return [*(commit for _, commit in done if commit not in known), *journalled], merged


def _place_landings(repo: "Repo", found: Standing, landings: list[str]) -> None:
    """Fills in which landings were rewritten or removed, and which the base has."""
    from colony.git import history

    tip, base = found.tip, found.base_commit
    start = repo.parents(landings[0]) if repo.resolve(landings[0]) else []
    landings = [commit for commit in landings if commit not in found.in_base]
    places = history.find_commits(repo, landings, tip)
    found.rewritten = {landed: now for landed, now in places.items() if now}
    found.removed = places.keys() - found.rewritten.keys()
    reverted = history.reverted_by_hand(repo, tip, [*start, *filter(None, [base])])
    now = {c: found.rewritten.get(c, c) for c in landings if c not in found.removed}
    found.removed |= {landed for landed, commit in now.items() if commit in reverted}
    if found.fork:
        ahead = set(repo.store.text("rev-list", tip, f"^{found.fork}", "--").split())
        found.in_base |= {landed for landed, commit in now.items() if commit not in ahead}
        if found.in_base and not ahead:
            found.merged, found.behind = True, 0
    if found.deleted and not found.merged and (restart := base or repo.resolve("HEAD")):
        left = history.find_commits(repo, [c for c in now if c not in found.in_base], restart)
        found.removed |= {landed for landed, commit in left.items() if commit is None}
