"""Finds and lists the goal's promises and the planner's assumptions."""

from typing import Literal

from colony.errors import ColonyError
from colony.plan.models import Model, Plan, Promise
from colony.text import join_first, one_line

Result = Literal[
    "failed", "not-run", "skipped", "flaky", "ambiguous", "missing", "unknown", "passed"
]


class NamedTest(Model):
    """What Colony knows of one name that was given for a promise."""

    name: str
    result: Result
    """The worst result of its tests. `unknown` if a passing sensor that lists none may have it."""
    ids: list[str] = []
    """The first of the tests that it stands for, the worst first; if ambiguous, of the rivals."""
    count: int = 0
    detail: str
    """The result in words."""


def promised(plan: Plan) -> list[Promise]:
    """Returns what the goal promises, without the assumptions."""
    return [promise for promise in plan.promises if not promise.assumed]


def find_promise(plan: Plan, index: int) -> Promise:
    """Returns the promise or the assumption with this index, or raises."""
    for promise in plan.promises:
        if promise.index == index:
            return promise
    raise ColonyError(f"There is no promise {index}.", "`colony plan promise list` lists them.")


def without_evidence(plan: Plan, iteration: int) -> list[Promise]:
    """Returns the promises that name no test, and that the validator of this turn has not tried."""
    return [p for p in promised(plan) if not p.tests and not (p.tried and p.tried_in == iteration)]


def promise_line(promise: Promise, tests: int = 3) -> str:
    """Returns a promise on one line, with its index and the first of its tests."""
    named = f" [tests: {join_first(promise.tests, tests)}]" if promise.tests else ""
    text = f"{promise.index}. {'Assumed: ' if promise.assumed else ''}{promise.text}{named}"
    return one_line(text, len(text.encode()))
