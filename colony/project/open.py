"""Gets a folder ready: a repository, the right plan for its branch, and a goal. Needs no model."""

import posixpath
import shlex
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from colony.control import only_run
from colony.errors import ColonyError
from colony.git.branch import Branch
from colony.git.refs import tip_ref
from colony.git.repo import Repo
from colony.jobs.context import JobContext
from colony.paths import FOLDER, ProjectPaths
from colony.plan.adoption import Adopt
from colony.plan.models import SELF, Actor, Plan
from colony.plan.operation import Operation
from colony.plan.parsing import last_good
from colony.plan.store import PlanStore
from colony.plan.tasks import new_plan
from colony.project.archive import adopt_state, archive, restore, saved_plan, undo_rollback
from colony.project.goal import check_new, choose_goal, read_goal
from colony.project.moved import check_not_moved, mark_owner
from colony.project.options import Options
from colony.sandbox.cluster_keys import hiding_keys
from colony.settings import Settings, load_settings
from colony.text import join_first


@dataclass
class Project:
    """The user's repository, with its settings and its plan."""

    paths: ProjectPaths
    settings: Settings
    repo: Repo
    store: PlanStore
    notes: list[str] = field(default_factory=list)
    """What was done to get here, for the person."""
    archived: bool = False
    """An earlier run was put away, and no other took its place."""

    def context(self, *, sandboxed: bool) -> JobContext:
        """What this machine's jobs need to know."""
        return job_context(self.paths, self.settings, sandboxed=sandboxed)

    def branch(self) -> Branch:
        plan = self.store.read()
        return Branch(self.repo, plan.branch_name, tip_ref(plan))

    def scope(self) -> str:
        """The goal's folder, unless it is a usual place for the goal of a whole repository."""
        folder = posixpath.dirname(self.store.read().goal_file)
        return "" if folder in ("docs", FOLDER) or posixpath.isabs(folder) else folder

    def protected(self) -> list[str]:
        """What belongs to the user and to Colony, from the top of the checkout."""
        paths = self.paths
        goal = paths.checkout / self.store.read().goal_file
        ours = [paths.settings, paths.checkout / FOLDER, paths.plan, goal, goal.resolve()]
        inside = [path for path in ours if path.is_relative_to(paths.checkout)]
        return list(dict.fromkeys(path.relative_to(paths.checkout).as_posix() for path in inside))

    def unseen(self) -> list[str]:
        """What the user has and agents do not get, as sentences."""
        repo, plan, notes = self.repo, self.store.read(), []
        ours = tuple(f"{path}/" for path in self.protected())

        def tell(what: str, paths: list[str], fix: str = "") -> None:
            if paths := [path for path in paths if not f"{path}/".startswith(ours)]:
                notes.append(f"Agents will not see {what}: {join_first(paths, 10)}. {fix}".strip())

        tell("what is not committed", repo.uncommitted())
        head = repo.resolve("HEAD")
        if head and (tip := repo.resolve(f"refs/heads/{plan.branch_name}")):
            later = f"your commits that {plan.branch_name} lacks, which change"
            tell(later, repo.touched(tip, head), "Merge them into it if they should.")
        if head and ".gitmodules" in (files := repo.snapshot(head)):
            empty = [p for p in files.submodules if not (repo.checkout / p / ".git").exists()]
            tell("submodules that you lack", empty, "`git submodule update --init` gets them.")
        return notes


class SetGoal(Operation):
    """Points the plan at its goal and its base branch."""

    goal_file: str
    base_branch: str | None

    def apply(self, plan: Plan, actor: Actor) -> str:
        plan.goal_file, plan.base_branch = self.goal_file, self.base_branch
        return ""


def job_context(paths: ProjectPaths, settings: Settings, *, sandboxed: bool) -> JobContext:
    if paths.git is None:
        raise ColonyError(f"{paths.checkout} is not in a git repository.", "Run `colony init`.")
    paths.work.mkdir(mode=0o700, parents=True, exist_ok=True)
    mark_owner(paths.work, paths.git, paths.checkout)
    return JobContext(
        repo=Repo(paths.checkout, paths.git),
        checkout=paths.checkout,
        git=paths.git,
        work=paths.work,
        settings=hiding_keys(settings),
        sandboxed=sandboxed,
    )


@contextmanager
def open_project(options: Options, *, planning: bool = False) -> Iterator[Project]:
    """Opens the project here, and keeps the run lock while it is open.

    With `planning`, the plan must have no tasks.
    """
    paths = ProjectPaths.find()
    settings = load_settings(paths.settings)
    notes = []
    if paths.git is None:  # checked first, so that a wrong folder is left as it was
        plan = saved_plan(paths.plan)
        goal_file = choose_goal(paths, options.goal, plan.goal_file if plan else None)
        check_new(paths.checkout, goal_file, settings)
        Repo.create(paths.checkout)
        notes.append(f"Made {paths.checkout} a git repository.")
        paths = ProjectPaths.find()
    elif options.scope != "gate" and not Path.cwd().resolve().is_relative_to(paths.checkout):
        notes.append(f"The plan is in {paths.checkout}, so the goal and settings are read there.")
    assert paths.git
    with only_run(paths):
        project = Project(paths, settings, Repo(paths.checkout, paths.git), PlanStore(paths))
        project.notes = notes
        project.repo.check()
        if plan := _choose_plan(project, options):
            if planning and plan.tasks:
                raise ColonyError(
                    "\n".join([*notes, f"{paths.plan} already has tasks."]),
                    "Work through them with `colony build`, or start again with --fresh.",
                )
            _follow_user(project, plan, options)
        try:
            yield project
        except Exception:  # of any kind, since everything that it had open is gone
            check_not_moved(paths)
            raise


def _choose_plan(project: Project, options: Options) -> Plan | None:
    paths, store, here = project.paths, project.store, project.repo.current_branch()
    if options.goal:
        choose_goal(paths, options.goal, None)  # before anything is archived for its sake
    if options.fresh and store.exists():
        try:
            store.read()
        except ColonyError:
            folder = archive(
                paths, Plan(id="plan", branch_name="unreadable", tasks=[]), restorable=False
            )
            project.notes.append(f"Archived the plan, which cannot be read, in {folder}.")
    earlier, vanished = _present(project, here, options)
    if earlier:
        if options.scope == "gate" or not (options.fresh or vanished or _switched(earlier, here)):
            return earlier
        _put_away(project, here, options.fresh)
    if not options.fresh and _restored(project, here, None):
        return store.read()
    kept = earlier.goal_file if earlier and (paths.checkout / earlier.goal_file).exists() else None
    if earlier and options.scope == "build":
        goal = options.goal or (paths.checkout / kept if kept and kept != "goal.md" else None)
        again = shlex.join(["colony", "build", *(["--goal", str(goal)] if goal else [])])
        project.notes.append(f"Nothing was spent. `{again}` now makes a new plan from the goal.")
        project.archived = True
        return None
    store.create(new_plan(paths.checkout.name, "", choose_goal(paths, options.goal, kept)))
    return _adopted(project, here, options)


def _present(project: Project, here: str | None, options: Options) -> tuple[Plan | None, bool]:
    """The plan in the checkout, and whether it had vanished and is now its last good copy."""
    paths, store = project.paths, project.store
    if vanished := not store.exists():
        last = saved_plan(last_good(paths.plan))
        if last is None or last.id is None:
            return None, False
        if options.scope == "gate" or (here == last.branch_name and not options.fresh):
            raise ColonyError(
                f"{paths.plan} is gone, as happens when another branch tracks it.",
                f"Run Colony from {last.base_branch or 'that one'}, or start again with --fresh.",
            )
        shutil.copy(last_good(paths.plan), paths.plan)
    _restored(project, here, store.read())
    if store.read().id:
        adopt_state(paths, store.read())
    undo_rollback(paths, store, project.repo.branches())
    project.notes += store.notices()
    return _adopted(project, here, options), vanished


def _put_away(project: Project, here: str | None, fresh: bool) -> None:
    with project.store.guard(sandboxed=True):  # heals what a crashed run left, then stands down
        plan = project.store.read()
    switched = _switched(plan, here)
    folder = archive(project.paths, plan, restorable=switched and not fresh)
    why = f" It belongs to {plan.base_branch}, and this is {here}; switching back restores it."
    why = "" if fresh else why if switched else " Its plan had been deleted."
    project.notes.append(f"Archived the run on {plan.branch_name} in {folder}.{why}")


def _restored(project: Project, here: str | None, present: Plan | None) -> bool:
    if restored := restore(project.paths, here, present):
        adopt_state(project.paths, project.store.read())
        project.notes.append(f"Restored the run on {project.store.read().branch_name}.")
    return restored


def _follow_user(project: Project, plan: Plan, options: Options) -> None:
    here = project.repo.current_branch()
    goal_file = choose_goal(project.paths, options.goal, plan.goal_file)
    base = plan.base_branch or (here if here != plan.branch_name else None)
    if (goal_file, base) != (plan.goal_file, plan.base_branch):
        project.store.apply([SetGoal(goal_file=goal_file, base_branch=base)], SELF)
    if options.goal and plan.tasks and goal_file != plan.goal_file:
        project.notes.append(
            f"The goal is now {goal_file}. The plan's tasks stay; --fresh starts a new plan."
        )
    if options.scope != "gate" and here == base and project.branch().start_again():
        project.notes.append(f"Nothing has landed yet, so {plan.branch_name} now starts from HEAD.")


def _switched(plan: Plan, here: str | None) -> bool:
    return bool(here and plan.base_branch) and here not in (plan.base_branch, plan.branch_name)


def _adopted(project: Project, here: str | None, options: Options) -> Plan:
    plan = project.store.read()
    if plan.id is None:
        branch = plan.branch_name or _free_branch(project, options.goal, plan.goal_file)
        adopt = Adopt(base_branch=here if here != branch else None, branch=branch)
        project.store.apply([adopt], SELF)
    adopt_state(project.paths, project.store.read())
    return project.store.read()


def _free_branch(project: Project, asked: Path | None, planned: str) -> str:
    """A branch name from the goal's title that no earlier run has, here or on a remote."""
    paths, repo = project.paths, project.repo
    slug = read_goal(paths.checkout / choose_goal(paths, asked, planned)).slug
    taken = repo.branches()
    name = f"colony-{slug}" if "colony" in taken else f"colony/{slug}"  # git cannot have both
    names = (name if n == 1 else f"{name}-{n}" for n in count(1))
    return next(name for name in names if name not in taken and not repo.published(name))
