"""Names the plan's branch, and follows what a person does to that branch and to its base."""

from itertools import count

from colony.errors import ColonyError
from colony.git.branch import Branch
from colony.git.history import renamed_to
from colony.git.refs import tip_ref
from colony.git.repo import Repo
from colony.paths import ProjectPaths
from colony.plan.models import Actor, Plan
from colony.plan.operation import Operation
from colony.project.archive import saved_plan
from colony.project.goal import Goal


class SetBranches(Operation):
    """Points the plan at its branch and its base."""

    branch: str
    base: str | None

    def apply(self, plan: Plan, actor: Actor) -> str:
        plan.branch_name, plan.base_branch = self.branch, self.base
        return ""


def default_name(repo: Repo, pattern: str, goal: Goal) -> str:
    """Returns the setting `branch.name`, filled in for this goal."""
    name = pattern.replace("{goal}", goal.slug)
    folder, _, rest = name.partition("/")
    # Git cannot have both a branch `colony` and a branch `colony/goal`.
    return f"{folder}-{rest}" if rest and folder in repo.branches() else name


def free_name(paths: ProjectPaths, repo: Repo, name: str) -> str:
    """Returns the name, with a number after it if it is in use."""
    taken = _taken(paths, repo)
    names = (name if n == 1 else f"{name}-{n}" for n in count(1))
    return next(name for name in names if name not in taken and not repo.published(name))


def require_free(paths: ProjectPaths, repo: Repo, name: str) -> None:
    """Raises unless the name that a person chose is valid, and no branch has it."""
    Branch(repo, name, "").check_name("Choose another with --branch.")
    if name in _taken(paths, repo) or repo.published(name):
        raise ColonyError(
            f"There is already a branch {name}, and Colony works on a branch of its own.",
            "Choose another name with --branch.",
        )


def require_base(repo: Repo, plan: Plan | None, name: str) -> None:
    """Raises unless the branch that a person chose can be the plan's base."""
    if name not in repo.branches():
        raise ColonyError(f"There is no local branch {name}.", "`git branch` lists them.")
    if plan and name == plan.branch_name:
        raise ColonyError(f"{name} is the plan's own branch.", "Name the one that it merges into.")


def after_renames(repo: Repo, plan: Plan) -> SetBranches:
    """Returns the operation that gives the plan the present names of its branch and base."""
    existing = repo.branches()

    def now(name: str) -> str:
        return name if name in existing else renamed_to(repo, name) or name

    # Before its first run the branch does not exist, and an earlier one may have had its name.
    branch = now(plan.branch_name) if repo.refs(tip_ref(plan)) else plan.branch_name
    if branch != plan.branch_name and not _has_landed_work(repo, plan, branch):
        branch = plan.branch_name
    return SetBranches(branch=branch, base=plan.base_branch and now(plan.base_branch))


def _has_landed_work(repo: Repo, plan: Plan, name: str) -> bool:
    """Returns whether a branch contains the commit at which the plan's branch was last seen."""
    agreed = repo.resolve(f"{tip_ref(plan)}-agreed")
    return bool(agreed and repo.is_ancestor(agreed, f"refs/heads/{name}"))


def _taken(paths: ProjectPaths, repo: Repo) -> set[str]:
    """Returns the local branches, and those that the plans of other checkouts have yet to make."""
    plans = (saved_plan(other.plan) for other in paths.other_checkouts())
    return {*repo.branches(), *(plan.branch_name for plan in plans if plan)}
