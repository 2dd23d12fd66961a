"""The roles in which an agent takes a turn."""

from enum import StrEnum


class Role(StrEnum):
    """A role that Colony gives out. Stored roles stay strings, since other tools write them too."""

    BOOTSTRAP = "bootstrap"
    IMPLEMENTER = "implementer"
    REVIEWER = "reviewer"
    SIMPLIFIER = "simplifier"
    VALIDATOR = "validator"
    SCOUT = "scout"
