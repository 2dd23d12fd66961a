"""Brings the base branch into the plan's, and makes a task of a merge that needs an agent."""

from dataclasses import dataclass, field

from colony.errors import ColonyError
from colony.gate.entry import Rejection
from colony.gate.gate import Gate
from colony.gate.incoming import Incoming
from colony.git.history import count_lacking
from colony.git.merge import describe_landed, landed_since
from colony.git.refs import merge_ref
from colony.journal.events import Noted
from colony.journal.store import Journal
from colony.loop.stop import RunResult
from colony.plan import lifecycle
from colony.plan.models import FINISHED, SELF, Actor, Plan, Task, TaskKind
from colony.plan.operation import Operation
from colony.plan.tasks import add_task, comment
from colony.project.git_commands import on_branch
from colony.project.next_goal import unfinished
from colony.project.open import Project
from colony.project.standing import ReopenRemoved, standing
from colony.text import clip, join_first, one_line, plural

REASON_BYTES = 1200
DESCRIPTION = (
    "Your worktree has {name} merged in, uncommitted: that is all of `git diff HEAD`. Make the two "
    "sides work together, keeping what each was for and the tests of both, and change nothing "
    "else. Where their tests expect different things, say which you followed and why. The merge "
    "needs no new test, and Colony commits it.\n{reason}"
)


class AfterMerge(Operation):
    """Tells the plan that the branch has moved by a merge that no task made."""

    old: str
    new: str
    same_code: bool
    """Only the goal, the settings and the plan differ, so a validation still holds."""
    needless: list[str]
    """The tasks that were to merge what the branch now has."""

    def apply(self, plan: Plan, actor: Actor) -> str:
        cadence = plan.cadence
        if cadence.validated_tip == self.old and self.same_code:
            cadence.validated_tip = self.new
        if cadence.simplified_tip == self.old:  # Other people's code is not Colony's to simplify.
            cadence.simplified_tip = self.new
        for task in plan.tasks:
            if task.id in self.needless and task.status not in FINISHED:
                lifecycle.take_back(plan, task)
                lifecycle.drop(task)
                comment(task, SELF, "No longer needed: the branch has those commits.")
        return ""


class FileMerge(Operation):
    """Adds the task of resolving a merge. Like a repair, it goes before all other work."""

    title: str
    description: str
    commit: str
    work: str
    paths: list[str]

    def apply(self, plan: Plan, actor: Actor) -> str:
        fields = {"merges": self.commit, "work": self.work, "paths": self.paths}
        task = add_task(plan, SELF, self.title, self.description, kind=TaskKind.REPAIR, **fields)
        return f"{task.id} will resolve the merge."


@dataclass
class Sync:
    """The result of one attempt to bring the base in."""

    text: str = ""
    behind: bool = False
    """The branch still lacks the commits."""
    news: bool = False
    """The result is worth a line even if nobody asked for the sync."""
    operations: list[Operation] = field(default_factory=list)


@dataclass
class Syncer:
    """Follows the base for one run. Only `look` starts git, and only `record` writes."""

    project: Project
    gate: Gate
    journal: Journal
    _tried: dict[tuple[str, str], Sync] = field(default_factory=dict)
    """The merges that have failed, by the tip and the commit."""

    def look(self, *, merge: bool, revision: str | None = None) -> Sync:
        """Finds the landings that a person has removed. With `merge`, also merges the base in.

        `revision` stands in for the base.
        """
        self.gate.submit([])  # which follows whatever a person has done to the branch
        plan = self.project.store.read()
        if (branch := standing(self.project.paths, plan)) is None:
            return Sync()
        name = revision or branch.base
        commit = self.project.repo.resolve(revision) if revision else branch.base_commit
        found = self._merge(plan, name, commit) if merge and name and commit else Sync()
        found.operations.insert(0, ReopenRemoved(standing=branch))
        return found

    def record(self, found: Sync, *, say: bool = True) -> str:
        """Applies the result to the plan and returns its text. With `say`, news is journalled."""
        reopened, *replies = self.project.store.apply(found.operations, SELF) or [""]
        if reopened:
            self.journal.add(Noted(text=reopened))
        text = "\n".join(filter(None, [found.text, *replies]))
        if say and found.news:
            self.journal.add(Noted(text=text, warning=found.behind and not replies))
        return text

    def _merge(self, plan: Plan, name: str, commit: str) -> Sync:
        """Merges `commit` through the gate, unless a task is to do that or it has just failed."""
        repo, tip, branch = self.project.repo, self.gate.tip, plan.branch_name
        tasks = [task for task in plan.tasks if task.merges and repo.resolve(task.merges)]
        if repo.is_ancestor(commit, tip):
            return Sync(f"{branch} has all of {name}.", operations=[self._after(tasks, tip)])
        for task in tasks:
            if task.status == "in-progress" or (task.merges == commit and task.status != "done"):
                text = f"{name} is not merged: {task.id}, which is to do it, is {task.status}."
                return Sync(text, behind=True, news=task.status == "dropped")
        if (tip, commit) in self._tried:
            return Sync(self._tried[tip, commit].text, behind=True)
        title, commits = f"Merge {name} into {branch}", count_lacking(repo, tip, commit)
        try:
            self.gate.merge(commit, title)
        except Rejection as rejection:
            if rejection.result == "deferred" or any(t.status not in FINISHED for t in tasks):
                text = f"{name} is not merged. {rejection.reason}"
                found = Sync(text, behind=True, news=True)
            else:
                found = self._needs_work(plan, name, commit, title, rejection)
            self._tried[tip, commit] = found
            return found
        text = f"Merged {plural(commits, 'commit')} from {name}; the checks pass."
        return Sync(text, news=True, operations=[self._after(tasks, tip)])

    def _after(self, tasks: list[Task], old: str) -> AfterMerge:
        repo, new = self.project.repo, self.gate.tip
        ours = tuple(f"{path}/" for path in self.project.protected())
        return AfterMerge(
            old=old,
            new=new,
            same_code=old == new
            or all(f"{c.path}/".startswith(ours) for c in repo.changes(old, new)),
            needless=[t.id for t in tasks if t.merges and repo.is_ancestor(t.merges, new)],
        )

    def _needs_work(
        self, plan: Plan, name: str, commit: str, title: str, rejection: Rejection
    ) -> Sync:
        """Returns the task for a merge that conflicts or fails, if an agent may do it."""
        repo, conflicts = self.project.repo, rejection.conflicts
        if protected := list(filter(self.gate.protects, conflicts)):
            theirs = name if name == plan.base_branch else commit[:12]  # It may be HEAD.
            by_hand = on_branch(self.project.paths, plan.branch_name, "merge", theirs)
            text = (
                f"{name} is not merged: it conflicts in {join_first(protected)}, which agents may "
                f"not change. Merge it yourself: {by_hand}"
            )
            return Sync(text, behind=True, news=True)
        work = Incoming.of(repo, self.gate.tip, commit).as_work()
        repo.move(
            (merge_ref(plan, commit), commit, None), (f"{merge_ref(plan, commit)}-work", work, None)
        )
        if conflicts:
            text = f"{name} conflicts with landed work in {join_first(conflicts, 10)}."
            commits = describe_landed(landed_since(repo, self.gate.tip, commit, conflicts))
            reason = f"{text} The side marked `not landed` is {name}'s, from:\n{commits}"
        else:
            cause = f"{name} merges without a conflict, but the result fails."
            text = f"{cause} {one_line(rejection.reason, 200)}"
            reason = f"{cause}\n{clip(rejection.reason, REASON_BYTES)}"
        task = FileMerge(
            title=title,
            description=DESCRIPTION.format(name=name, reason=reason),
            commit=commit,
            work=work,
            paths=conflicts[:20],
        )
        return Sync(text, behind=True, news=True, operations=[task])


def nothing_to_sync(project: Project, revision: str | None) -> RunResult | None:
    """Returns a result if there is nothing to merge, which spares a run of the sensors.

    Raises unless there are both a branch and a base.
    """
    plan = project.store.read()
    branch = standing(project.paths, plan)
    if branch is None or branch.deleted:
        raise ColonyError(f"There is no branch {plan.branch_name}.", "`colony build` makes it.")
    if revision and project.repo.resolve(revision) is None:
        raise ColonyError(
            f"{one_line(revision)} is not a commit here.",
            "Colony fetches nothing: `git fetch` does.",
        )
    if not (revision or branch.base):
        lacks = f"'s base, {plan.base_branch}, is gone" if plan.base_branch else " has no base"
        raise ColonyError(f"{plan.branch_name}{lacks}.", "Name one: colony sync --base BRANCH")
    name = revision or f"refs/heads/{branch.base}"
    if branch.merged and not revision and not unfinished(plan):
        return RunResult("complete", f"{branch.base} has all the work of {plan.branch_name}.")
    if project.repo.is_ancestor(name, branch.tip):
        return RunResult("complete", f"{plan.branch_name} has all of {revision or branch.base}.")
    return None


def remote_hint(project: Project) -> str:
    """Returns a hint if the base's upstream, as last fetched, has commits that the branch lacks."""
    repo, plan = project.repo, project.store.read()
    upstream = f"{plan.base_branch}@{{upstream}}"
    asked = repo.user.run("rev-parse", "--abbrev-ref", upstream, ok=(0, 128))
    name = asked.out.decode(errors="replace").strip() if asked.code == 0 else ""
    commit = repo.resolve(name) if name else None
    if not commit or repo.is_ancestor(commit, f"refs/heads/{plan.base_branch}"):
        return ""
    if not (lacking := count_lacking(repo, project.branch().tip(), commit)):
        return ""
    return f"{name} has {plural(lacking, 'further commit')}: `colony sync {name}` merges them."
