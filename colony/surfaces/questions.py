"""The read models that HTTP and MCP give out, which are those that `--json` prints."""

import re
from collections.abc import Callable

from colony.errors import ColonyError
from colony.places import Places
from colony.plan.models import Actor, Model
from colony.plan.signal_reading import listing
from colony.views.area import area, is_task
from colony.views.base import read_plan
from colony.views.explain import explain
from colony.views.status import status
from colony.views.triage import triage


def _explain(places: Places, name: str, limit: int | None) -> Model:
    if not name:
        raise ColonyError("Name a task, a signal or a path.", "For instance, name=T-001.")
    if re.fullmatch(r"[Ss]-[0-9]+", name):
        return listing(read_plan(places), Actor(), name)
    return explain(places, name, limit) if is_task(places, name) else area(places, name, limit)


QUESTIONS: dict[str, Callable[[Places, str, int | None], Model]] = {
    "status": lambda places, _, limit: status(places, limit),
    "triage": lambda places, _, limit: triage(places, limit),
    "explain": _explain,
}
