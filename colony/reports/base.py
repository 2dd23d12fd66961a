"""The base classes and helpers that every report shares."""

import shlex
from collections.abc import Sequence
from functools import lru_cache
from typing import Generic, TypeVar

from pydantic import ConfigDict

from colony.paths import ProjectPaths
from colony.plan.models import SELF, Model, Plan
from colony.plan.parsing import editable
from colony.plan.store import PlanStore
from colony.project.standing import ReopenRemoved, standing_at_rest
from colony.text import strip_controls

T = TypeVar("T")

LIMIT = 20
"""How many items of a long list are shown by default. A limit of None shows all."""


class View(Model):
    """A JSON model that a report prints."""

    model_config = ConfigDict(extra="forbid")


class Page(View, Generic[T]):
    """Part of a list, and the length of the whole."""

    items: list[T] = []
    total: int = 0

    @property
    def left_out(self) -> int:
        return self.total - len(self.items)


def newest(items: Sequence[T], limit: int | None) -> Sequence[T]:
    """Returns the last `limit` items, or all of them if the limit is None."""
    return items if limit is None else items[max(len(items) - limit, 0) :]


def command(*words: object) -> str:
    """Returns a `colony` command that is safe to paste into a shell."""
    return shlex.join(["colony", *(strip_controls(str(word)) for word in words)])


def short(commit: str | None) -> str:
    """Returns the abbreviated hash of a commit; empty for None."""
    return (commit or "")[:9]


@lru_cache(maxsize=1)
def plan_store(paths: ProjectPaths) -> PlanStore:
    """Returns a project's plan store, cached so that a live view parses only a changed plan."""
    return PlanStore(paths)


def read_plan(paths: ProjectPaths) -> Plan:
    """Returns the plan, or an empty one. Callers share it, so none may change it.

    A task whose commit a person has taken off the branch is open, as the next run will find it.
    """
    store = plan_store(paths)
    plan = store.read() if store.exists() else Plan(tasks=[])
    if (branch := standing_at_rest(paths, plan)) and branch.removed_tasks(plan):
        plan = editable(plan)
        ReopenRemoved(standing=branch).apply(plan, SELF)
    return plan
