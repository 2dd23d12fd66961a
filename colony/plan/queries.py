"""The operations behind the `colony plan` commands that only read."""

import sys
from typing import ClassVar, Literal

from colony.plan.editing import find, lookup
from colony.plan.models import Actor, Model, Plan
from colony.plan.operation import Operation
from colony.plan.rules import is_agent

AGENT_SHOW_BYTES = 128_000
"""Room for the longest description."""


class Query(Operation):
    reads_only: ClassVar[bool] = True

    view: Literal["summary", "show", "stats", "health", "signals"]
    id: str = ""
    as_json: bool = False

    def apply(self, plan: Plan, actor: Actor) -> str:
        if self.view in ("stats", "health"):
            from colony.plan.health import health, stats

            figures = stats(plan) if self.view == "stats" else health(plan)
            return _json(figures) if self.as_json else figures.text()

        if self.view == "signals" or (self.id[:1] in ("S", "s") and not lookup(plan, self.id)):
            from colony.plan.signal_reading import listing

            listed = listing(plan, actor, self.id)
            return _json(listed) if self.as_json else listed.text()

        from colony.plan import reading

        if self.as_json:
            return _json(
                reading.show(plan, self.id) if self.view == "show" else reading.summary(plan)
            )
        if self.view == "show":
            budget = AGENT_SHOW_BYTES if is_agent(actor) else sys.maxsize
            return reading.task_brief(find(plan, self.id), budget)
        return reading.agent_summary(plan) if is_agent(actor) else reading.table(plan)


def _json(model: Model) -> str:
    return model.model_dump_json(indent=2, ensure_ascii=True)
