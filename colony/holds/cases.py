"""A test as its source shows it, in any language, and whether an edit has weakened it."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

CHECKER = re.compile(r"_*(assert|check|verify|expect|ensure)", re.IGNORECASE)
"""A helper named so is taken for an assertion."""


@dataclass(frozen=True)
class Assertion:
    """An assertion that can be reached and can fail."""

    text: str
    exact: bool
    """It pins a value or an error, where a loose one asks for truth, order or membership."""
    certain: bool
    """It always runs, and nothing catches its failure."""
    times: int = field(default=1, compare=False)
    """How many rows the loops around it have, where those are written out."""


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

    @cached_property
    def body(self) -> Body:
        return self.read()

    @property
    def label(self) -> str:
        return "::".join(filter(None, (self.path, self.scope, self.name)))


def with_helpers(body: Body, helpers: Mapping[str, Case], depth: int = 2) -> Body:
    """Returns the body with each helper's assertions and calls in place of the call to it."""
    whole = replace(body, checks=list(body.checks), calls=set(body.calls))
    for name, call in body.invokes if depth else ():
        if (
            name in helpers
            and (inner := with_helpers(helpers[name].body, helpers, depth - 1)).checks
        ):
            if call in whole.checks:
                whole.checks.remove(call)
            whole.checks += [
                replace(c, certain=c.certain and call.certain, times=c.times * call.times)
                for c in inner.checks
            ]
            whole.calls = whole.calls - {name} | inner.calls
            whole.unsized += inner.unsized
    return whole


def weakening(old: Body, new: Body, moved: Callable[[Assertion], bool]) -> str | None:
    """Says how `new` checks less than `old`, if so. Assertions that `moved` are not lost."""
    if stubbed := (new.replaces - old.replaces) & old.calls:
        return f"It now replaces {', '.join(sorted(stubbed))}, which it used to test."
    kept = [check for check in old.checks if check in new.checks or not moved(check)]
    if old.calls and old.calls.isdisjoint(new.calls) and (kept or not old.checks):
        return f"It no longer calls {', '.join(sorted(old.calls)[:5])}."
    measures: dict[str, Callable[[Assertion], bool]] = {
        "assertions that can fail": lambda check: True,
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
