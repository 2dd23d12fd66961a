"""The explanation of whatever a person names: a task, a signal or a path."""

import re

from colony.errors import ColonyError
from colony.paths import ProjectPaths
from colony.plan.models import Actor
from colony.reports.area import Area, area, is_task
from colony.reports.base import LIMIT, read_plan
from colony.reports.explain import Explanation, explain
from colony.signals.listing import SignalList, listing


def is_signal(name: str) -> bool:
    return bool(re.fullmatch(r"[Ss]-[0-9]+", name))


def named(
    paths: ProjectPaths, name: str, limit: int | None = LIMIT
) -> Explanation | SignalList | Area:
    if not name:
        raise ColonyError("Name a task, a signal or a path.", "For instance, T-001.")
    if is_signal(name):
        return listing(read_plan(paths), Actor(), name)
    return explain(paths, name, limit) if is_task(paths, name) else area(paths, name, limit)
