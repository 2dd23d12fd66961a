"""Gets a folder ready: a repository, the right plan for its branch, and a goal. Needs no model."""

import posixpath
import re
import shlex
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from colony.control import only_run
from colony.errors import ColonyError
from colony.files import write_atomic
from colony.git.branch import Branch
from colony.git.refs import tip_ref
from colony.git.repo import Repo
from colony.jobs.context import JobContext
from colony.journal import queries
from colony.journal.events import Outcome
from colony.journal.store import Journal
from colony.paths import FOLDER, SETTINGS, ProjectPaths, last_good
from colony.plan.adoption import Adopt
from colony.plan.models import SELF, Actor, Plan
from colony.plan.operation import Operation
from colony.plan.store import PlanStore
from colony.plan.tasks import new_plan
from colony.project.archive import (
    adopt_state,
    archive,
    has_archived_run,
    restore,
    saved_plan,
    undo_rollback,
)
from colony.project.branches import (
    SetBranches,
    after_renames,
    default_name,
    free_name,
    require_base,
    require_free,
)
from colony.project.checkouts import choose_checkout
from colony.project.goal import Goal, check_new, choose_goal, read_goal
from colony.project.moved import check_not_moved, mark_owner
from colony.project.next_goal import GoalIs, another_goal_text, carry_over, judge_goal, unfinished
from colony.project.options import Options
from colony.project.run_goal import goal_now, keep_goal, saved_goal
from colony.project.standing import ReopenRemoved, Standing, remember_merged, standing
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
    """What was done to open the project, to tell the person."""

    def context(self, *, sandboxed: bool) -> JobContext:
        """Returns what this machine's jobs need to know."""
        return job_context(self.paths, self.settings, sandboxed=sandboxed)

    def branch(self) -> Branch:
        plan = self.store.read()
        return Branch(self.repo, plan.branch_name, tip_ref(plan))

    def scope(self) -> str:
        """Returns the goal's folder; empty if that is a usual place for a whole project's goal."""
        folder = posixpath.dirname(self.store.read().goal_file)
        return "" if folder in ("docs", FOLDER) or posixpath.isabs(folder) else folder

    def protected(self) -> list[str]:
        """Returns the paths that agents may not change: the settings, the plan and the goal."""
        paths = self.paths
        goal = paths.checkout / self.store.read().goal_file
        ours = [paths.settings, paths.checkout / FOLDER, paths.plan, goal, goal.resolve()]
        inside = [path for path in ours if path.is_relative_to(paths.checkout)]
        return list(dict.fromkeys(path.relative_to(paths.checkout).as_posix() for path in inside))

    def unseen(self) -> list[str]:
        """Returns warnings about what the user's checkout has and agents will not see."""
        repo, plan, notes = self.repo, self.store.read(), []
        ours = tuple(f"{path}/" for path in self.protected())

        def tell(what: str, paths: list[str], fix: str = "") -> None:
            if paths := [path for path in paths if not f"{path}/".startswith(ours)]:
                notes.append(f"Agents will not see {what}: {join_first(paths, 10)}. {fix}".strip())

        tell("what is not committed", repo.uncommitted())
        head = repo.resolve("HEAD")
        on_base = plan.base_branch is not None and repo.current_branch() == plan.base_branch
        tip = repo.resolve(f"refs/heads/{plan.branch_name}")
        if head and tip and not (on_base and self.settings.branch.follow_base):
            later = f"your commits that {plan.branch_name} lacks, which change"
            tell(
                later,
                repo.touched(tip, head),
                f"`colony sync{'' if on_base else ' HEAD'}` merges them in.",
            )
        if head and ".gitmodules" in (files := repo.snapshot(head)):
            empty = [p for p in files.submodules if not (repo.checkout / p / ".git").exists()]
            tell("submodules that you lack", empty, "`git submodule update --init` gets them.")
        return notes


class NothingToRun(ColonyError):
    """Ends a command before any run begins, with the project's notes and the outcome."""

    def __init__(self, project: Project, outcome: Outcome, text: str) -> None:
        super().__init__("\n".join([*project.notes, text]))
        self.outcome = outcome


class SetGoal(Operation):
    """Points the plan at its goal."""

    goal_file: str

    def apply(self, plan: Plan, actor: Actor) -> str:
        plan.goal_file = self.goal_file
        return ""


def job_context(paths: ProjectPaths, settings: Settings, *, sandboxed: bool) -> JobContext:
    """Returns what this machine's jobs need to know, after making the folder of slots."""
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
    if options.fresh and options.keep_plan:
        raise ColonyError("--fresh and --keep-plan contradict each other.", "Give one of them.")
    paths, options = choose_checkout(options)
    settings = load_settings(paths.settings_in_force)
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
        _keep_settings(project)
        if _choose_plan(project, options).tasks and planning:
            raise ColonyError(
                "\n".join([*notes, f"{paths.plan} already has tasks."]),
                "Work through them with `colony build`, or start again with --fresh.",
            )
        _follow_goal(project, options)
        _follow_branch(project, options)
        try:
            yield project
        except Exception:  # of any kind, since everything that it had open is gone
            check_not_moved(paths)
            raise


def _keep_settings(project: Project) -> None:
    """Saves a copy of untracked settings, or notes that such a copy is in force."""
    paths, repo = project.paths, project.repo
    if (in_force := paths.settings_in_force) != paths.settings:
        project.notes.append(
            f"There is no {SETTINGS} here, so the last one stays in force: {in_force}. "
            f"For the defaults, make an empty {SETTINGS}."
        )
    elif (head := repo.resolve("HEAD")) and SETTINGS in repo.snapshot(head):
        paths.settings_copy.unlink(missing_ok=True)
    elif in_force.exists():
        write_atomic(paths.settings_copy, in_force.read_bytes(), durable=False, mode=0o600)


def _choose_plan(project: Project, options: Options) -> Plan:
    """Puts the plan that the person means in the checkout, and archives any other."""
    paths, store, here = project.paths, project.store, project.repo.current_branch()
    if options.goal:
        choose_goal(paths, options.goal, None)  # before anything is archived for its sake
    if options.base:
        require_base(project.repo, saved_plan(paths.plan), options.base)
    if options.fresh and store.exists():
        try:
            store.read()
        except ColonyError:
            folder = archive(
                paths, Plan(id="plan", branch_name="unreadable", tasks=[]), restorable=False
            )
            project.notes.append(f"Archived the plan, which cannot be read, in {folder}.")
    plan, vanished = _load_plan(project, here, options)
    if plan and options.scope == "gate":
        return plan
    if plan and not options.fresh and (vanished or _switched(plan, here)):
        plan = _leave(project, plan, options, vanished=vanished)
    elif not (plan or options.fresh) and _restored(project, here, None):
        plan = store.read()
    if plan is None:
        return _new_plan(project, options, None)
    if not options.fresh:
        match _judge(project, plan, options):
            case GoalIs.THE_SAME:
                return plan
            case GoalIs.ANOTHER:
                _, goal = goal_now(paths, project.repo, plan, options.goal)
                branch = standing(paths, plan)
                command = _command(options, options.goal)
                text = another_goal_text(project.repo, plan, goal, branch, command)
                planning = options.scope == "plan"
                raise NothingToRun(project, "failed" if planning else "needs-person", text)
    kept = _kept_goal(paths, plan)
    choose_goal(paths, options.goal, kept)  # raises before anything is archived
    if options.branch and (options.branch != plan.branch_name or standing(paths, plan)):
        require_free(paths, project.repo, options.branch)
    _archive_plan(project, "" if options.fresh else "Its work is finished, and the goal is new.")
    return _new_plan(project, options, kept)


def _leave(project: Project, plan: Plan, options: Options, *, vanished: bool) -> Plan | None:
    """Archives the run of another branch, or one whose plan was deleted.

    Returns the plan to compare with the goal next: this branch's own, or `plan` if it is finished.
    """
    paths, here = project.paths, project.repo.current_branch()
    switched = _switched(plan, here)
    if not has_archived_run(paths, here):
        with suppress(ColonyError):  # This branch may have no goal.
            if _judge(project, plan, options) == GoalIs.THE_NEXT:
                return plan
        if switched and not vanished and plan.base_branch not in project.repo.branches():
            command = _command(options, options.goal)
            raise NothingToRun(
                project,
                "needs-person",
                f"{plan.branch_name} was to be merged into {plan.base_branch}, which is gone.\n"
                f"`{command} --base {shlex.quote(str(here))}` goes on with {here} as its base, "
                f"and `{command} --fresh` archives the plan and starts from HEAD.",
            )
    why = f"It belongs to {plan.base_branch}, and this is {here}; switching back restores it."
    _archive_plan(project, why if switched else "Its plan had been deleted.", restorable=switched)
    if _restored(project, here, None):
        return project.store.read()
    kept = _kept_goal(paths, plan)
    if options.scope == "build":
        goal = options.goal or (paths.checkout / kept if kept and kept != "goal.md" else None)
        text = f"Nothing was spent. `{_command(options, goal)}` now makes a new plan from the goal."
        raise NothingToRun(project, "needs-person", text)
    return _new_plan(project, options, kept)


def _load_plan(project: Project, here: str | None, options: Options) -> tuple[Plan | None, bool]:
    """Returns the checkout's plan, and whether it was missing and came from its last good copy."""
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
    plan = _adopted(project, options)
    names = after_renames(project.repo, plan)
    for old, new in ((plan.branch_name, names.branch), (plan.base_branch, names.base)):
        if old != new:
            project.notes.append(f"{old} has been renamed to {new}.")
    if options.base and not options.fresh:
        names.base = options.base
    store.apply([names], SELF)
    return store.read(), vanished


def _archive_plan(project: Project, why: str, *, restorable: bool = False) -> None:
    """Archives the plan, and notes where and why."""
    with project.store.guard(sandboxed=True):  # heals the plan if a run crashed
        plan = project.store.read()
    folder = archive(project.paths, plan, restorable=restorable)
    project.notes.append(f"Archived the run on {plan.branch_name} in {folder}. {why}".strip())


def _restored(project: Project, here: str | None, present: Plan | None) -> bool:
    """Restores the archived run of the branch `here`, and returns whether there was one."""
    if restored := restore(project.paths, here, present):
        adopt_state(project.paths, project.store.read())
        project.notes.append(f"Restored the run on {project.store.read().branch_name}.")
    return restored


def _new_plan(project: Project, options: Options, goal_file: str | None) -> Plan:
    paths, store = project.paths, project.store
    if options.branch:
        require_free(paths, project.repo, options.branch)
    store.create(new_plan(paths.checkout.name, "", choose_goal(paths, options.goal, goal_file)))
    _adopted(project, options)
    project.notes += filter(None, store.apply([carry_over(paths)], SELF))
    return store.read()


def _adopted(project: Project, options: Options) -> Plan:
    """Returns the plan, after giving it an id and a branch if it has none."""
    paths, repo, plan = project.paths, project.repo, project.store.read()
    if plan.id is None:
        branch = plan.branch_name or options.branch
        if not branch:
            goal = read_goal(paths.checkout / choose_goal(paths, options.goal, plan.goal_file))
            branch = free_name(paths, repo, default_name(repo, project.settings.branch.name, goal))
        elif not plan.branch_name:
            require_free(paths, repo, branch)
        base = options.base or repo.current_branch()
        adopt = Adopt(base_branch=base if base != branch else None, branch=branch)
        project.store.apply([adopt], SELF)
    adopt_state(paths, project.store.read())
    return project.store.read()


def _judge(project: Project, plan: Plan, options: Options) -> GoalIs:
    if options.keep_plan:
        return GoalIs.THE_SAME
    goal = goal_now(project.paths, project.repo, plan, options.goal)[1]
    return judge_goal(project.paths, project.repo, plan, goal, standing(project.paths, plan))


def _follow_goal(project: Project, options: Options) -> None:
    """Saves the present goal as the plan's, except for a command that only runs the gate."""
    paths, plan = project.paths, project.store.read()
    if options.scope == "gate":
        return
    goal_file, goal = goal_now(project.paths, project.repo, plan, options.goal)
    if goal_file != plan.goal_file:
        project.store.apply([SetGoal(goal_file=goal_file)], SELF)
        if options.goal and plan.tasks:
            project.notes.append(
                f"The goal is now {goal_file}. The plan's tasks stay; --fresh starts a new plan."
            )
    if not (paths.checkout / goal_file).exists():
        project.notes.append(f"{goal_file} is gone, so the goal as it last read stays in force.")
    with Journal(paths.state, create=True) as journal:
        keep_goal(journal, goal)


def _follow_branch(project: Project, options: Options) -> None:
    """Brings the plan into line with what a person has asked for, or done to, its branch."""
    paths, repo, store = project.paths, project.repo, project.store
    plan, here = store.read(), repo.current_branch()
    name, base, branch = plan.branch_name, plan.base_branch, standing(paths, plan)
    if options.branch and options.branch != name:
        require_free(paths, repo, options.branch)
        name = options.branch
        project.branch().rename(name)
    # A plan without a base takes the current branch, unless that would bring in other commits.
    if base is None and here not in (None, plan.branch_name):
        head = repo.resolve("HEAD")
        unused = branch is None or project.branch().unused()
        base = here if unused or (head and branch and repo.is_ancestor(head, branch.tip)) else None
    store.apply([SetBranches(branch=name, base=base)], SELF)
    if branch:
        project.notes += filter(None, store.apply([ReopenRemoved(standing=branch)], SELF))
    if branch and branch.merged:
        if options.scope != "gate" or unfinished(store.read()):
            _after_merge(project, options, branch)
    elif options.scope == "gate":
        return
    elif here == base and project.branch().start_again():
        project.notes.append(f"Nothing has landed on {name} yet, so it now starts from HEAD.")
    elif base and branch and not branch.base and base != here:
        project.notes.append(
            f"The base branch, {base}, is gone. `colony sync --base BRANCH` names another."
        )


def _after_merge(project: Project, options: Options, branch: Standing) -> None:
    """Handles a merged branch: raises NothingToRun if the goal is met.

    Otherwise, if the branch was deleted or squashed, work moves to a new one from the base.
    """
    paths, repo, plan = project.paths, project.repo, project.store.read()
    name, goal = plan.branch_name, saved_goal(paths)
    assert branch.base_commit
    if options.scope == "build" and not options.evolve and goal and _is_met(paths, plan, goal):
        text = (
            f"The goal is met, and {branch.base} has all the work of {name}. Nothing was spent.\n"
            f"Write the next goal in {plan.goal_file}, and run `colony build`."
        )
        raise NothingToRun(project, "complete", text)
    # After a squash or a rebase, a second pull request would list the merged commits again.
    movable = project.settings.branch.follow_base and not project.branch().in_use()
    if branch.deleted or (branch.squashed and movable):
        usual = default_name(repo, project.settings.branch.name, goal) if goal else name
        stem = usual if re.fullmatch(rf"{re.escape(usual)}-\d+", name) else name
        names = SetBranches(branch=free_name(paths, repo, stem), base=plan.base_branch)
        remember_merged(paths, branch)
        project.store.apply([names], SELF)
        project.branch().start_at(branch.base_commit)
        project.notes.append(
            f"{name} has been merged, so work goes on from {branch.base}, on {names.branch}."
        )


def _is_met(paths: ProjectPaths, plan: Plan, goal: Goal) -> bool:
    """Returns whether a validator passed this goal, no task is left, and none has landed since."""
    cadence = plan.cadence
    if not cadence.validated_tip or cadence.validated_goal != goal.digest or unfinished(plan):
        return False
    with Journal(paths.state) as journal:
        return not queries.has_landed_since_goal_passed(journal)


def _kept_goal(paths: ProjectPaths, earlier: Plan) -> str | None:
    """Returns an earlier plan's goal file, if it still exists."""
    return earlier.goal_file if (paths.checkout / earlier.goal_file).exists() else None


def _command(options: Options, goal: Path | None) -> str:
    """Returns the build that the person asked for, to run again."""
    chosen = {"--goal": goal, "--branch": options.branch}
    words = [str(word) for pair in chosen.items() if pair[1] for word in pair]
    return f"{options.again()} {shlex.join(words)}".strip()


def _switched(plan: Plan, here: str | None) -> bool:
    """Returns whether the checkout is on a branch other than the plan's own and its base."""
    return bool(here and plan.base_branch) and here not in (plan.base_branch, plan.branch_name)
