"""Gets a folder ready: a repository, the right plan for its branch, and a goal. Needs no model."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from colony.control import only_run
from colony.errors import ColonyError
from colony.jobs.cluster.keys import hiding_keys
from colony.jobs.site import Site
from colony.loop.archive import adopt_state, archive, restore
from colony.loop.goal import find_goal, read_goal
from colony.loop.options import Options
from colony.loop.run import tip_ref
from colony.loop.turns import SELF
from colony.places import FOLDER, Places
from colony.plan.editing import Adopt, new_plan
from colony.plan.models import Actor, Plan
from colony.plan.operation import Operation
from colony.plan.store import PlanStore
from colony.settings import Settings, load_settings
from colony.workspace.branch import Branch
from colony.workspace.repo import Repo


@dataclass
class Project:
    places: Places
    settings: Settings
    repo: Repo
    store: PlanStore
    notes: list[str] = field(default_factory=list)
    """What was done to get here, for the person."""
    archived: bool = False
    """An earlier run was put away, and no other took its place."""

    def site(self, *, sandboxed: bool) -> Site:
        return site_of(self.places, self.settings, sandboxed=sandboxed)

    def branch(self) -> Branch:
        plan = self.store.read()
        return Branch(self.repo, plan.branch_name, tip_ref(plan))

    def protected(self) -> list[str]:
        """What belongs to the user and to Colony, from the top of the checkout."""
        places = self.places
        goal = places.checkout / self.store.read().goal_file
        paths = [places.settings, places.checkout / FOLDER, places.plan, goal, goal.resolve()]
        inside = [path for path in paths if path.is_relative_to(places.checkout)]
        return list(dict.fromkeys(path.relative_to(places.checkout).as_posix() for path in inside))

    def unseen(self) -> list[str]:
        """Uncommitted files, which agents do not get."""
        ours = tuple(f"{path}/" for path in self.protected())
        return [path for path in self.repo.uncommitted() if not f"{path}/".startswith(ours)]


class Point(Operation):
    goal_file: str
    base_branch: str | None

    def apply(self, plan: Plan, actor: Actor) -> str:
        plan.goal_file, plan.base_branch = self.goal_file, self.base_branch
        return ""


def site_of(places: Places, settings: Settings, *, sandboxed: bool) -> Site:
    if places.git is None:
        raise ColonyError(f"{places.checkout} is not in a git repository.", "Run `colony init`.")
    places.work.mkdir(mode=0o700, parents=True, exist_ok=True)
    return Site(
        repo=Repo(places.checkout, places.git),
        checkout=places.checkout,
        git=places.git,
        work=places.work,
        settings=hiding_keys(settings),
        sandboxed=sandboxed,
    )


@contextmanager
def open_project(options: Options) -> Iterator[Project]:
    """Holds the run lock for as long as the project is open."""
    places = Places.find()
    settings = load_settings(places.settings)
    notes = []
    if places.git is None:
        _goal_file(places, options.goal, None)  # so that a wrong folder is left as it was
        Repo.create(places.checkout)
        notes.append(f"Made {places.checkout} a git repository.")
        places = Places.find()
    assert places.git
    with only_run(places):
        project = Project(places, settings, Repo(places.checkout, places.git), PlanStore(places))
        project.notes = notes
        project.repo.check()
        _choose_plan(project, options)
        yield project


def _choose_plan(project: Project, options: Options) -> None:
    places, store, here = project.places, project.store, project.repo.current_branch()
    plan = _adopted(project, here) if store.exists() else None
    earlier_goal = plan.goal_file if plan else None
    if plan and options.scope != "gate" and (options.fresh or _switched(plan, here)):
        with store.guard(sandboxed=True):  # heals what a crashed run left, then stands down
            plan = store.read()
        folder = archive(places, plan, restorable=not options.fresh)
        why = "" if options.fresh else f" It belongs to {plan.base_branch}; this is {here}."
        project.notes.append(f"Archived the run on {plan.branch_name} in {folder}.{why}")
        project.archived, plan = True, None
    if plan is None and not options.fresh and restore(places, here):
        project.archived, plan = False, store.read()
        project.notes.append(f"Restored the run on {plan.branch_name}.")
    if plan is None:
        if project.archived and options.scope == "build":
            return
        earlier = (
            earlier_goal if earlier_goal and (places.checkout / earlier_goal).exists() else None
        )
        goal_file = _goal_file(places, options.goal, earlier)
        store.create(new_plan(places.checkout.name, "", goal_file))
        plan = _adopted(project, here)
    adopt_state(places, plan)
    goal_file = _goal_file(places, options.goal, plan.goal_file)
    base = plan.base_branch or (here if here != plan.branch_name else None)
    if (goal_file, base) != (plan.goal_file, plan.base_branch):
        store.apply([Point(goal_file=goal_file, base_branch=base)], SELF)


def _switched(plan: Plan, here: str | None) -> bool:
    return bool(here and plan.base_branch) and here not in (plan.base_branch, plan.branch_name)


def _adopted(project: Project, here: str | None) -> Plan:
    plan = project.store.read()
    if plan.id is None:
        branch = plan.branch_name or _free_branch(project, plan)
        adopt = Adopt(base_branch=here if here != branch else None, branch=branch)
        project.store.apply([adopt], SELF)
    return project.store.read()


def _free_branch(project: Project, plan: Plan) -> str:
    """An earlier run's branch is left alone."""
    path = project.places.checkout / plan.goal_file
    name = f"colony/{read_goal(path).slug if path.is_file() else 'goal'}"
    names = (name if n == 1 else f"{name}-{n}" for n in count(1))
    return next(name for name in names if not project.repo.resolve(f"refs/heads/{name}"))


def _goal_file(places: Places, asked: Path | None, planned: str | None) -> str:
    """The goal's path as the plan keeps it, once it is known to be readable."""
    if asked:
        path = asked.parent.resolve() / asked.name
    else:
        path = places.checkout / planned if planned else find_goal(places.checkout)
    read_goal(path)
    return str(path.relative_to(places.checkout) if path.is_relative_to(places.checkout) else path)
