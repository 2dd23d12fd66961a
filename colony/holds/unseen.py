"""Holds a change to the code of a project that no proven sensor sees."""

from colony.holds.hold import FoundHold, HoldKind
from colony.holds.inputs import SensorInput
from colony.text import join_first


def unseen(given: SensorInput) -> list[FoundHold]:
    """Holds the change once for each such project. A revert only takes code back, and passes."""
    if given.undoes:
        return []
    return [
        FoundHold(
            HoldKind.UNSEEN,
            project,
            f"No sensor fails when the code of {project} is broken, so nothing has checked this "
            f"change to {join_first(paths)}. Read it, and run it. A test that uses the code would "
            "let such changes land without this.",
        )
        for project, paths in given.unseen.items()
    ]
