"""Adopts a plan that Colony has not run yet, which may come from the shell tool or a person."""

import os

from colony.plan import lifecycle
from colony.plan.models import Actor, Done, Plan
from colony.plan.operation import Operation
from colony.text import plural


class Adopt(Operation):
    """Gives the plan its id and branch. What is done counts as landed, and claims by agents end."""

    base_branch: str | None
    branch: str
    """Used if the plan names none."""

    def apply(self, plan: Plan, actor: Actor) -> str:
        if plan.id is not None:
            return "The plan is already adopted."
        plan.id = os.urandom(4).hex()
        plan.base_branch = self.base_branch
        plan.branch_name = plan.branch_name or self.branch
        plan.goal_file = plan.goal_file or "goal.md"
        for task in plan.tasks:
            if task.status == "done" and task.done is None:
                lifecycle.finish(task, Done(by="import"))
        lifecycle.release_stale_claims(plan)
        plan.metadata.last_iteration = _last_iteration(plan)
        return f"Adopted a plan of {plural(len(plan.tasks), 'task')}."


def _last_iteration(plan: Plan) -> int:
    """Returns the highest iteration in the plan, so that no new one shares a voter's number."""
    metadata = plan.metadata
    numbers = [metadata.last_iteration, metadata.total_iterations]
    numbers += [entry.iteration for entry in metadata.iteration_log]
    for task in plan.tasks:
        actors = (*task.votes, *task.comments, task.created_by, task.claimed_by)
        numbers += [actor.iteration for actor in actors if actor]
    return max(numbers)
