"""The operations behind `colony plan promise`."""

from typing import Any, ClassVar, Literal

from colony.errors import ColonyError
from colony.plan.limits import (
    LIST_ITEMS,
    PATH_BYTES,
    SIGNAL_BYTES,
    TITLE_BYTES,
    check_count,
    checked,
)
from colony.plan.models import Actor, Model, Outsider, Plan, Promise
from colony.plan.operation import Operation
from colony.plan.permissions import is_agent, validators_turn
from colony.plan.promises import find_promise, promise_line
from colony.plan.roles import Role
from colony.text import plural

TESTS = 20
"""The most names that one promise takes. A name may stand for a whole file."""


class PromiseList(Model):
    """What `colony plan promise list --json` prints."""

    promises: list[Promise]


class ListPromises(Operation):
    """Prints the promises and the assumptions."""

    reads_only: ClassVar[bool] = True

    as_json: bool = False

    def apply(self, plan: Plan, actor: Actor) -> str:
        if self.as_json:
            return PromiseList(promises=plan.promises).model_dump_json(indent=2, ensure_ascii=True)
        lines = [promise_line(promise, TESTS) for promise in plan.promises]
        return "\n".join(lines) or "The plan lists no promises."


class AddPromise(Operation):
    """Adds a promise or an assumption, unless the list has those very words."""

    text: str
    assumed: bool = False

    def apply(self, plan: Plan, actor: Actor) -> str:
        _require(actor, "adds to the promises", Role.BOOTSTRAP, Role.VALIDATOR)
        text, noun = _checked_text(self.text), "assumption" if self.assumed else "promise"
        for promise in plan.promises:
            if (promise.text, promise.assumed) == (text, self.assumed):
                return f"That is {noun} {promise.index} already."
        check_count(len(plan.promises) + 1, "promises and assumptions", LIST_ITEMS)
        index = max([plan.metadata.promises_made, *(p.index + 1 for p in plan.promises)])
        plan.metadata.promises_made = index + 1
        plan.promises.append(Promise(index=index, text=text, assumed=self.assumed))
        return f"Added {noun} {index}."


class EditPromise(Operation):
    """Rewords or removes a promise. A reworded one loses its tests and other evidence.

    The validator may correct an assumption, but not the promises that it is to judge by.
    """

    action: Literal["update", "remove"]
    index: int
    text: str = ""

    def apply(self, plan: Plan, actor: Actor) -> str:
        promise = find_promise(plan, self.index)
        if promise.assumed:
            _require(actor, "rewords or removes an assumption", Role.BOOTSTRAP, Role.VALIDATOR)
        else:
            _require(actor, "rewords or removes a promise", Role.BOOTSTRAP)
        if self.action == "remove":
            plan.promises.remove(promise)
            return f"Removed {promise.index}. The others keep their indexes."
        if (text := _checked_text(self.text)) == promise.text:
            return f"{promise.index} says that already."
        _replace(plan, promise, text=text, tests=[], tried="", tried_in=0)
        lost = " It must be shown anew." if promise.tests or promise.tried else ""
        return f"Reworded {promise.index}.{lost}"


class NameTests(Operation):
    """Records which tests show a promise. The report looks them up on the tip."""

    index: int
    tests: list[str]

    def apply(self, plan: Plan, actor: Actor) -> str:
        _require(actor, "names a promise's tests", Role.VALIDATOR)
        promise = _to_show(plan, self.index)
        tests = list(dict.fromkeys(checked(t, "test id", PATH_BYTES).strip() for t in self.tests))
        check_count(len(tests), "test ids for one promise", TESTS)
        _replace(plan, promise, tests=tests)
        lost = len(set(promise.tests) - set(tests))
        replaced = f", in place of {plural(lost, 'earlier one')}" if lost else ""
        return f"Promise {promise.index} has {plural(len(tests), 'test id')}{replaced}."


class NoteTried(Operation):
    """Records how a validator saw a promise hold, where no test can show it."""

    index: int
    evidence: str

    def apply(self, plan: Plan, actor: Actor) -> str:
        turn = validators_turn(plan, actor, "says that it tried a promise")
        promise = _to_show(plan, self.index)
        tried = checked(self.evidence, "evidence", SIGNAL_BYTES).strip()
        _replace(plan, promise, tried=tried, tried_in=turn.iteration)
        return f"Promise {promise.index} was tried by hand."


def _require(actor: Actor, action: str, *roles: Role) -> None:
    """Raises if the actor is a run's agent in none of these roles. Outside agents may write."""
    if is_agent(actor) and actor.role not in roles and not isinstance(actor, Outsider):
        who = " or ".join("the planner" if r == Role.BOOTSTRAP else f"the {r}" for r in roles)
        raise ColonyError(f"Of the agents, only {who} {action}.", "Say it in your last message.")


def _checked_text(text: str) -> str:
    return " ".join(checked(text, "promise", TITLE_BYTES).split())


def _to_show(plan: Plan, index: int) -> Promise:
    """Returns the promise with this index, and raises if it is an assumption."""
    if (promise := find_promise(plan, index)).assumed:
        raise ColonyError(
            f"{index} is an assumption, and takes no evidence.",
            "`colony plan promise list` lists the promises.",
        )
    return promise


def _replace(plan: Plan, promise: Promise, **changes: Any) -> None:
    plan.promises[plan.promises.index(promise)] = promise.model_copy(update=changes)
