"""A test as its source shows it, in any language, and whether an edit has weakened it."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

CHECKER = re.compile(r"_*(assert|check|verify|expect|ensure)", re.IGNORECASE)
"""A helper named so is taken for an assertion."""


@dataclass(frozen=True)
class Check:
    """An assertion that can be reached and can fail."""

    text: str
    exact: bool
    """It pins a value or an error, where a loose one asks for truth, order or membership."""
    certain: bool
    """It always runs, and nothing catches its failure."""


@dataclass
class Body:
    steps: list[str]
    """Its statements without layout or comments."""
    checks: list[Check] = field(default_factory=list)
    calls: set[str] = field(default_factory=set)
    replaces: set[str] = field(default_factory=set)
    """Names that it patches or defines anew."""
    runs: int = 1
    """How many sets of parameters are written out for it."""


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


def weakening(old: Body, new: Body, moved: Callable[[Check], bool]) -> str | None:
    """How `new` checks less than `old`. Assertions that `moved` to another test are not lost."""
    if stubbed := (new.replaces - old.replaces) & old.calls:
        return f"It now replaces {', '.join(sorted(stubbed))}, which it used to test."
    kept = [check for check in old.checks if check in new.checks or not moved(check)]
    if old.calls and old.calls.isdisjoint(new.calls) and (kept or not old.checks):
        return f"It no longer calls {', '.join(sorted(old.calls)[:5])}."
    measures: dict[str, Callable[[Check], bool]] = {
        "assertions that can fail": lambda check: True,
        "assertions that always run": lambda check: check.certain,
        "assertions of an exact result": lambda check: check.exact,
    }
    for what, counts in measures.items():
        before, after = sum(map(counts, kept)), sum(map(counts, new.checks))
        if after < before and after * new.runs < before * old.runs:
            return f"Its {what} went from {before} to {after}."
    if new.runs < old.runs and len(new.checks) * new.runs < len(kept) * old.runs:
        return f"Its sets of parameters went from {old.runs} to {new.runs}."
    return None
