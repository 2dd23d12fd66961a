"""The roles in which an agent takes a turn."""

from dataclasses import dataclass
from enum import StrEnum

from colony.plan.models import TaskKind


class Role(StrEnum):
    """A role that Colony gives out. Stored roles stay strings, since other tools write them too."""

    SETUP = "setup"
    BOOTSTRAP = "bootstrap"
    IMPLEMENTER = "implementer"
    REVIEWER = "reviewer"
    SIMPLIFIER = "simplifier"
    VALIDATOR = "validator"
    SCOUT = "scout"


@dataclass(frozen=True)
class RoleRules:
    """How the turns of one role differ from an implementer's."""

    runs_alone: bool = False
    """Nothing is launched beside it."""
    counted: bool = True
    """It has an iteration's number, and counts towards the limit on iterations."""
    only_signals: bool = False
    """It may write nothing to the plan but signals."""
    creates: TaskKind = TaskKind.GOAL
    """The kind of the tasks that it creates, or that carry its changes."""


_RULES: dict[str, RoleRules] = {
    Role.SETUP: RoleRules(runs_alone=True, only_signals=True),
    Role.BOOTSTRAP: RoleRules(runs_alone=True, counted=False),
    Role.SIMPLIFIER: RoleRules(creates=TaskKind.CLEANUP),
    Role.VALIDATOR: RoleRules(runs_alone=True),
    Role.SCOUT: RoleRules(runs_alone=True, only_signals=True),
}


def rules(role: str) -> RoleRules:
    """Returns the rules of a role. Any other author, such as a person, has the defaults."""
    return _RULES.get(role) or RoleRules()
