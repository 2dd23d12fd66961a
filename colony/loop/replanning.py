"""Sends a goal to the planner: a first one, and any that has changed since it was planned."""

from colony.journal.events import UNCOUNTED, TurnEnded
from colony.journal.store import Journal
from colony.plan.models import Actor, Plan
from colony.plan.operation import Operation
from colony.project.goal import Goal
from colony.project.run_goal import changed_lines, earlier_goal


def needs_planner(plan: Plan, goal: str) -> bool:
    """Returns whether the plan is empty, or was not made for the goal with this digest."""
    cadence = plan.cadence
    changed = cadence.planned_goal and goal not in (cadence.planned_goal, cadence.unplanned_goal)
    return not plan.tasks or bool(changed)


class AdoptGoal(Operation):
    """Records the present goal as the planned one, for a plan that no planner wrote."""

    digest: str

    def apply(self, plan: Plan, actor: Actor) -> str:
        cadence = plan.cadence
        cadence.unplanned_goal = None
        if plan.tasks:
            cadence.planned_goal = cadence.planned_goal or cadence.validated_goal or self.digest
        return ""


def end_planning(plan: Plan, end: TurnEnded) -> None:
    """Applies the end of a planner's turn. One that broke down is not repeated in this run."""
    cadence = plan.cadence
    if end.ending in UNCOUNTED:
        return
    if end.ending == "finished" or not cadence.planned_goal:
        cadence.planned_goal = end.goal if plan.tasks else None
        cadence.unplanned_goal = None
    else:
        cadence.unplanned_goal = end.goal
    cadence.failed_validations, cadence.gap_sought, cadence.evolving = 0, False, False


def goal_diff(journal: Journal, plan: Plan, goal: Goal) -> str:
    """Returns the lines in which the goal differs from the planned one, if that was kept."""
    old = earlier_goal(journal, plan.cadence.planned_goal or "")
    return changed_lines(old, goal) if old else ""
