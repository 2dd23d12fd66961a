"""Carries out `colony plan` calls: through the inbox during a turn, and otherwise directly."""

import os
import re
from pathlib import Path

from colony.cli.output import echo, warn
from colony.errors import ColonyError
from colony.operations.batch import Batch
from colony.operations.requests import perform, send
from colony.plan.models import COLONY, PERSON, Actor, Outsider
from colony.plan.operation import Operation
from colony.plan.roles import Role
from colony.plan.tasks import new_plan


def caller() -> Actor:
    """Returns who is calling from outside a turn. During a turn, the coordinator decides that."""
    role, iteration = os.environ.get("COLONY_ROLE"), os.environ.get("COLONY_ITERATION")
    if role == PERSON or not (role or iteration):
        return Actor()
    if not re.fullmatch(r"[0-9]{1,9}", iteration or "0"):
        raise ColonyError("COLONY_ITERATION is not an iteration's number.", "Correct or unset it.")
    if role == COLONY or not re.fullmatch(r"[\w -]{0,40}", role or ""):
        raise ColonyError("COLONY_ROLE is not an agent's role.", "Correct or unset it.")
    return Outsider(iteration=int(iteration or 0), role=role or Role.IMPLEMENTER)


def run(operation: Operation | None) -> None:
    """Applies an operation, or sends it to the turn's inbox, and prints the answer."""
    if operation is None:
        return
    steps = operation.steps if isinstance(operation, Batch) else [(0, operation)]
    if inbox := os.environ.get("COLONY_INBOX"):
        echo(send(Path(inbox), steps))
        return

    from colony.paths import ProjectPaths
    from colony.plan.store import PlanStore

    store = PlanStore(ProjectPaths.find())
    try:
        echo(perform(store, steps, caller()))
    finally:
        for notice in store.healed:
            warn(notice)


def create_plan() -> None:
    """Makes an empty plan, unless the caller is a turn, whose run already has one."""
    if os.environ.get("COLONY_INBOX"):  # no error: a planner may well begin with this
        echo("This run has its plan. Add to it with `colony plan create`.")
        return

    from colony.paths import ProjectPaths
    from colony.plan.store import PlanStore

    paths = ProjectPaths.find()
    PlanStore(paths).create(new_plan(paths.checkout.name, "", "goal.md"))
    echo(f"Made an empty plan at {paths.plan}.")


def from_top(path: str) -> str:
    """Returns a path that a person typed as a path from the top of the repository.

    It is taken to be that already, unless it is absolute, is ".", or exists only from the current
    folder.
    """
    full = Path(os.path.abspath(path))
    top = next((up for up in (full, *full.parents) if os.path.exists(up / ".git")), None)
    only_here = top and os.path.exists(full) and not os.path.exists(top / path)
    if path and top and (os.path.isabs(path) or only_here or path == "."):
        return full.relative_to(top).as_posix()
    return path
