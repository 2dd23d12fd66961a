"""Decides whether a linked worktree shares another checkout's colony, or has one of its own."""

from contextlib import suppress
from dataclasses import replace

from colony.errors import ColonyError
from colony.git.repo import Repo
from colony.paths import ProjectPaths
from colony.project.archive import saved_plan
from colony.project.goal import Goal, find_goal, read_goal
from colony.project.options import Options
from colony.project.run_goal import saved_goal


def choose_checkout(options: Options) -> tuple[ProjectPaths, Options]:
    """Returns the paths of the colony to use, and the options to open it with.

    A linked worktree shares the colony that `ProjectPaths.find` gives, unless --fresh, --goal or a
    different goal file asks for one of its own.
    """
    shared = ProjectPaths.find()
    own = shared.here()
    if own == shared or own.git is None or options.scope == "gate":
        return shared, options
    theirs = saved_plan(shared.plan)
    if not (options.fresh or options.goal):
        if theirs is None or Repo(own.checkout, own.git).current_branch() == theirs.branch_name:
            return shared, options
        goal = _goal_if_any(own, theirs.goal_file)
        if goal in (None, _goal_if_any(shared, theirs.goal_file), saved_goal(shared)):
            return shared, options
    copy = saved_plan(own.plan)  # as git checks out a tracked one
    is_theirs = bool(copy and theirs and copy.id and copy.id == theirs.id)
    return own, replace(options, fresh=options.fresh or is_theirs)


def _goal_if_any(paths: ProjectPaths, planned: str) -> Goal | None:
    with suppress(ColonyError):
        return read_goal(paths.checkout / planned)
    with suppress(ColonyError):
        return read_goal(find_goal(paths.checkout))
    return None
