"""The table that opens the report: what the goal promises, and what shows each promise."""

from collections import Counter
from typing import Literal

from colony.journal import queries
from colony.journal.store import Journal
from colony.paths import ProjectPaths
from colony.plan.models import Plan
from colony.plan.promises import NamedTest, promised
from colony.reports import phrases
from colony.reports.base import View, command, short
from colony.reports.document import Item, Section, Tone
from colony.text import one_line

State = Literal["shown", "unchecked", "tried", "not-shown"]

BRIEF = 10
"""The most promises in the summary that ends a build."""
_STATES: dict[State, tuple[Tone, str, str]] = {
    "shown": ("good", "shown", "shown by tests"),
    "unchecked": ("warn", "unchecked", "with tests that Colony cannot check"),
    "tried": ("warn", "tried", "tried only by the validator"),
    "not-shown": ("bad", "not shown", "not shown"),
}


class PromiseView(View):
    """One promise, and what shows it."""

    index: int
    text: str
    state: State
    tests: list[NamedTest]
    tried: str
    """What the last validator did by hand."""


class Promises(View):
    """The goal's promises as things stand now, whichever the run."""

    items: list[PromiseView] = []
    assumptions: list[str] = []
    commit: str | None = None
    """The tip on which the tests were looked up, if any were named."""
    outdated: bool = False
    """The goal has changed, and no planner has gone over the list since."""


def promises(paths: ProjectPaths, plan: Plan, journal: Journal) -> Promises:
    """Checks each promise's tests against what the gate measured on the tip."""
    view = Promises(assumptions=[each.text for each in plan.promises if each.assumed])
    if not (listed := promised(plan)):
        return view
    # Only a plan with promises pays for these imports.
    from colony.gate.promises import TipTests
    from colony.gate.state import load_snapshot
    from colony.project.run_goal import saved_goal

    gate, last = load_snapshot(journal), queries.last_validation(journal, journal.run)
    tip = TipTests(gate)
    finished = last.iteration if last and last.ending == "finished" else None
    for promise in listed:
        tests = [tip.check(name) for name in promise.tests]
        tried = promise.tried if promise.tried_in == finished else ""
        state = _state({test.result for test in tests}, bool(tried))
        view.items.append(
            PromiseView(
                index=promise.index, text=promise.text, state=state, tests=tests, tried=tried
            )
        )
    view.commit = gate.saved.tip if any(promise.tests for promise in listed) else None
    # The run's own copy, since the checkout may be on another branch.
    if goal := saved_goal(paths):
        view.outdated = plan.cadence.planned_goal not in (None, goal.digest)
    return view


def _state(results: set[str], tried: bool) -> State:
    """Returns a promise's state, from its tests' results and whether the validator tried it.

    To be shown, every named test must have passed. One that fails outweighs the validator's word.
    """
    if results == {"passed"}:
        return "shown"
    if results and results <= {"passed", "unknown"}:
        return "unchecked"
    return "tried" if tried and "failed" not in results else "not-shown"


def promises_section(view: Promises, whole: bool = False, *, brief: bool = False) -> Section:
    """Lists each promise with its evidence. If `brief`, it lists no tests, and few promises."""
    if not view.items:
        text = "The plan lists none, so no test is tied to what the goal asks for."
        return Section("What the goal promises", text=text, name="promises")
    counts = Counter(promise.state for promise in view.items)
    text = ", ".join(f"{counts[s]:,} {words}" for s, (*_, words) in _STATES.items() if counts[s])
    text += "."
    if view.commit and not brief:
        text += (
            f" The validator chose the tests; the results are Colony's, on {short(view.commit)}."
        )
    if view.outdated:
        text += " The goal has changed since this list was made."
    items = [_item(promise, whole) for promise in view.items]
    more = ""
    if brief:
        items = [Item(one.title, one.label, one.tone) for one in items]
        if len(items) > BRIEF:
            items = [item for item in items if item.tone != "good"][:BRIEF]
            more = f"`{command('report')}` lists all {len(view.items):,}."
    return Section(
        f"What the goal promises ({len(view.items):,})", items, text, more=more, name="promises"
    )


def _item(promise: PromiseView, whole: bool) -> Item:
    tone, label, _ = _STATES[promise.state]
    lines = [f"{one_line(_name(test), 300)} ({test.detail})" for test in promise.tests]
    if promise.tried and promise.state != "shown":
        lines.append(f"The validator says: {phrases.cut(promise.tried, whole)}")
    return Item(promise.text, label, tone, text="\n".join(lines))


def _name(test: NamedTest) -> str:
    """Returns the test's full id if the name matches only one, so that a reader sees which."""
    return test.ids[0] if test.count == 1 else test.name


def assumptions_section(view: Promises) -> Section:
    items = [Item(text, "assumed") for text in view.assumptions]
    return Section(f"What the planner assumed ({len(items):,})", items, name="assumptions")
