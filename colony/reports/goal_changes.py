"""How the goal has changed: while the branch was built, and since its last run."""

from contextlib import suppress
from itertools import pairwise

from colony.errors import ColonyError
from colony.journal import queries
from colony.journal.store import Journal
from colony.paths import ProjectPaths
from colony.plan.models import Plan
from colony.project.git_commands import checked_out
from colony.reports import phrases
from colony.reports.base import Page, View, newest
from colony.reports.document import Item, Quote, Section


class GoalChange(View):
    """An edit of the goal that went to the planner."""

    at: float
    run: int
    lines: str
    """The lines that differ, after + and -. Empty if the earlier text was not kept."""


def goal_changes(journal: Journal, runs: queries.Runs, limit: int | None) -> Page[GoalChange]:
    """Returns the edits that the planner was given in these runs, oldest first."""
    turns = [turn for turn in queries.goal_turns(journal) if turn.goal]
    numbers = [runs] if isinstance(runs, int) else runs
    edits = [(a, b) for a, b in pairwise(turns) if a.goal != b.goal and b.run in numbers]
    if not edits:
        return Page[GoalChange]()
    from colony.project.run_goal import changed_lines, earlier_goal  # slow to load

    items = []
    for before, after in newest(edits, limit):
        old, new = earlier_goal(journal, before.goal), earlier_goal(journal, after.goal)
        lines = changed_lines(old, new) if old and new else ""
        items.append(GoalChange(at=after.at, run=after.run, lines=lines))
    return Page[GoalChange](items=items, total=len(edits))


def is_edited(paths: ProjectPaths, plan: Plan, since: float) -> bool:
    """Returns whether the goal was edited after `since`, and now differs from the planned one.

    The goal file of an unrelated branch is no edit.
    """
    if paths.git is None or (planned := plan.cadence.planned_goal) is None:
        return False
    here, file = checked_out(paths).get(paths.checkout), paths.checkout / plan.goal_file
    if plan.base_branch and here not in (None, plan.base_branch, plan.branch_name):
        return False
    with suppress(OSError, ColonyError):
        if file.stat().st_ctime > since:  # Most calls end here, before the slow imports.
            from colony.git.repo import Repo
            from colony.project.goal import read_goal
            from colony.project.run_goal import goal_now

            if read_goal(file).digest != planned:
                _, goal = goal_now(paths, Repo(paths.checkout, paths.git), plan, None)
                return goal.digest != planned
    return False


def goal_changes_section(changes: Page[GoalChange], how: str, whole: bool) -> Section:
    items = [
        Item(
            f"Run {one.run} planned for an edited goal",
            phrases.clock(one.at, "%a %H:%M"),
            "warn",
            quotes=[Quote("The edit", phrases.cut(one.lines, whole), code=True)]
            if one.lines
            else [],
        )
        for one in changes.items
    ]
    title = f"Changes of the goal ({changes.total:,})"
    return Section(title, items, more=phrases.more(changes, how))
