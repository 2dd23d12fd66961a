"""The operations behind the `colony plan` commands that only read."""

import sys
from typing import ClassVar, Literal

from colony.plan.models import Actor, Model, Plan
from colony.plan.operation import Operation
from colony.plan.permissions import is_agent
from colony.plan.tasks import find, lookup

AGENT_SHOW_BYTES = 128_000
"""Room for the longest description."""


class Query(Operation):
    """Prints one view of the plan."""

    reads_only: ClassVar[bool] = True

    view: Literal["summary", "show", "stats", "health", "signals"]
    id: str = ""
    as_json: bool = False

    def apply(self, plan: Plan, actor: Actor) -> str:
        if self.view in ("stats", "health"):
            from colony.operations.stats import health, stats

            figures = stats(plan) if self.view == "stats" else health(plan)
            return _json(figures) if self.as_json else figures.text()

        if self.view == "signals" or (self.id[:1] in ("S", "s") and not lookup(plan, self.id)):
            from colony.signals.listing import listing

            listed = listing(plan, actor, self.id)
            return _json(listed) if self.as_json else listed.text()

        from colony.plan import summary

        if self.as_json:
            return _json(
                summary.show(plan, self.id) if self.view == "show" else summary.summary(plan)
            )
        if self.view == "show":
            budget = AGENT_SHOW_BYTES if is_agent(actor) else sys.maxsize
            task = find(plan, self.id)
            return summary.task_brief(task, budget, summary.held_changes(plan, task))
        return summary.agent_summary(plan) if is_agent(actor) else summary.table(plan)


def _json(model: Model) -> str:
    return model.model_dump_json(indent=2, ensure_ascii=True)
