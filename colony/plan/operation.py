"""The unit of change to a plan."""

from typing import ClassVar

from pydantic import ConfigDict

from colony.plan.models import Actor, Model, Plan


class Operation(Model):
    """One typed change. `PlanStore.apply` runs it, and saves nothing if it raises.

    Votes, comments and log entries are shared between versions of a plan: add to them, and never
    edit one in place.
    """

    model_config = ConfigDict(extra="forbid")

    reads_only: ClassVar[bool] = False

    @property
    def is_decision(self) -> bool:
        """Whether it goes into the journal when a person asks for it."""
        return False

    def apply(self, plan: Plan, actor: Actor) -> str:
        """Changes the plan and returns a line to print, or raises ColonyError."""
        raise NotImplementedError
