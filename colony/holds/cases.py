"""A test as its source shows it, in any language, and whether an edit has weakened it."""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

from colony.holds.tolerances import ROUNDING

CHECKER = re.compile(r"_*(assert|check|verify|expect|ensure)", re.IGNORECASE)
"""Matches the name of a function that is taken for an assertion."""


@dataclass(frozen=True)
class Assertion:
    """An assertion that can be reached, and that is not trivially true."""

    text: str
    exact: bool
    """Whether it pins a value or an error. A loose one asks for truth, order or membership."""
    certain: bool = True
    """Whether it always runs, and nothing catches its failure."""
    times: int = field(default=1, compare=False)
    """How many rows the loops around it have, where those are written out."""
    caught: bool = False
    """Whether something around it swallows its failure."""
    tolerance: float | None = None

    @classmethod
    def of(cls, text: str, exact: bool, tolerance: float | None) -> Self:
        """Returns an assertion that is exact only if its tolerance allows no more than rounding."""
        return cls(text, exact if tolerance is None else tolerance <= ROUNDING, tolerance=tolerance)


@dataclass
class Body:
    """What a test or helper does: its statements, assertions and calls."""

    steps: list[str]
    """Its statements without layout or comments."""
    checks: list[Assertion] = field(default_factory=list)
    calls: set[str] = field(default_factory=set)
    replaces: set[str] = field(default_factory=set)
    """Names that it patches or defines anew."""
    runs: int = 1
    """How many sets of parameters are written out for it."""
    unsized: int = 0
    """How many of its loops and tables have rows that cannot be counted from the text."""
    invokes: list[tuple[str, Assertion]] = field(default_factory=list)
    """Each call by name, in case it is a helper's, with how surely and how often it is made."""
    fixtures: list[str] = field(default_factory=list)


@dataclass(eq=False)
class Case:
    """A test, or a helper beside the tests."""

    path: str
    scope: str
    name: str
    is_test: bool
    source: str
    read: Callable[[], Body]
    context: tuple[str, ...] = ()
    """The source of the tables and numbers that it uses from outside its own lines."""

    def differs_from(self, other: Self) -> bool:
        """Returns whether the two differ in their own lines or in what they use from outside."""
        return (self.source, self.context) != (other.source, other.context)

    @property
    def full_source(self) -> str:
        return "\n".join((self.source, *self.context))

    @cached_property
    def body(self) -> Body:
        return self.read()

    @property
    def label(self) -> str:
        return "::".join(filter(None, (self.path, self.scope, self.name)))


class ParsedFile(NamedTuple):
    """What could and could not be read in one version of a file."""

    cases: list[Case]
    unreadable: list[str]
    """The whole lines of each stretch that could not be parsed."""


def with_helpers(body: Body, helpers: Mapping[str, Case], depth: int = 2) -> Body:
    """Returns the body with each helper's assertions and calls in place of the call to it."""
    whole = replace(body, checks=list(body.checks), calls=set(body.calls))
    for name, call in body.invokes if depth else ():
        if name not in helpers:
            continue
        inner = with_helpers(helpers[name].body, helpers, depth - 1)
        if inner.checks:
            if call in whole.checks:
                whole.checks.remove(call)
            whole.checks += [
                replace(
                    c,
                    certain=c.certain and call.certain,
                    caught=c.caught or call.caught,
                    times=c.times * call.times,
                )
                for c in inner.checks
            ]
            whole.calls = whole.calls - {name} | inner.calls
            whole.unsized += inner.unsized
    return whole


def weakening(old: Body, new: Body, moved: Callable[[Assertion], bool]) -> str | None:
    """Returns how `new` checks less than `old`, or None. Assertions that `moved` are not lost."""
    if stubbed := (new.replaces - old.replaces) & old.calls:
        return f"It now replaces {', '.join(sorted(stubbed))}, which it used to test."
    if how := _swallowed(old, new) or _loosened(old, new):
        return how
    kept = [check for check in old.checks if check in new.checks or not moved(check)]
    if old.calls and old.calls.isdisjoint(new.calls) and (kept or not old.checks):
        return f"It no longer calls {', '.join(sorted(old.calls)[:5])}."
    measures: dict[str, Callable[[Assertion], bool]] = {
        "assertions that can fail": lambda check: not check.caught,
        "assertions that always run": lambda check: check.certain,
        "assertions of an exact result": lambda check: check.exact,
    }
    # Rows that have moved out of sight are not lost. The report shows whether parameters are.
    sized = new.unsized <= old.unsized
    for what, counts in measures.items():
        before, after = (
            sum(check.times if sized else 1 for check in checks if counts(check))
            for checks in (kept, new.checks)
        )
        if after < before and after * new.runs < before * old.runs:
            return f"Its {what} went from {before} to {after}."
    if sized and new.runs < old.runs and len(new.checks) * new.runs < len(kept) * old.runs:
        return f"Its sets of parameters went from {old.runs} to {new.runs}."
    return None


def _swallowed(old: Body, new: Body) -> str | None:
    """Names an assertion whose failure used to fail the test, and is now caught."""
    before, after = (Counter(c.text for c in body.checks if not c.caught) for body in (old, new))
    lost = before - after
    text = next((check.text for check in new.checks if check.caught and check.text in lost), None)
    return text and f"It now swallows the failure of: {text[:200]}"


def _loosened(old: Body, new: Body) -> str | None:
    """Names a tolerance that has grown. Edited assertions are paired by likeness, or in order."""
    before, after = (
        Counter((c.text, c.tolerance) for c in body.checks if c.tolerance is not None)
        for body in (old, new)
    )
    gone, come = list(before - after), list(after - before)
    strictest: dict[str, float] = {}
    for text, amount in come:
        strictest[_subject(text)] = min(amount, strictest.get(_subject(text), amount))
    alike = Counter(_subject(text) for text, _ in gone)
    least = min(strictest.values(), default=0)
    for at, (text, was) in enumerate(gone):
        in_order = come[at][1] if len(come) == len(gone) else least
        now = strictest.get(_subject(text), in_order) if alike[_subject(text)] == 1 else in_order
        if now > was:
            return f"A tolerance went from {was:g} to {now:g}."
    return None


def _subject(assertion: str) -> str:
    """Returns an assertion without its last argument or bound, where a tolerance stands."""
    return re.sub(r"[,<>][^,<>]*$", "", assertion).rstrip(" )")
