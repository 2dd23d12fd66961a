"""One change on its way through the gate, and the exception that ends its way."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from colony.git.diff import Diff
from colony.holds.hold import FoundHold
from colony.holds.weakened_tests import Sources, compare
from colony.journal.events import Decided, Step
from colony.plan.models import Change, Hold
from colony.text import clip, escape_surrogates, one_line, strip_controls

StepName = Literal["breaker", "policy", "oscillation", "merge", "sensors", "baseline", "land"]
Result = Literal["landed", "empty", "held", "refused", "conflict", "deferred"]
STEPS: tuple[StepName, ...] = (
    "breaker",
    "policy",
    "oscillation",
    "merge",
    "sensors",
    "baseline",
    "land",
)


class Rejection(Exception):
    """What was tried does not land."""

    def __init__(self, step: StepName, result: Result, reason: str) -> None:
        super().__init__(reason)
        self.step, self.result, self.reason = (
            step,
            result,
            clip(strip_controls(escape_surrogates(reason)), 4000),
        )
        self.holds: list[Hold] = []
        self.conflicts: list[str] = []


@dataclass(eq=False)
class Entry:
    change: Change
    written: Diff
    """As its author made it; for a revert, the landing backwards."""
    merged: Diff
    """As it would land."""
    undoes: Decided | None = None
    holds: list[FoundHold] = field(default_factory=list)
    """Those that policy asks for."""
    notes: dict[StepName, str] = field(default_factory=dict)
    decided: Decided | None = None

    @cached_property
    def sources(self) -> Sources:
        return compare(self.written)

    def decision(self, result: Result, parent: str, stop: Rejection | None = None) -> Decided:
        reached = STEPS[: STEPS.index(stop.step)] if stop else STEPS
        steps = [Step(name=name, passed=True, detail=self.notes.get(name, "")) for name in reached]
        decided = Decided(change=self.change, result=result, parent=parent, steps=steps)
        if stop:
            decided.steps.append(Step(name=stop.step, passed=False, detail=one_line(stop.reason)))
            decided.reason, decided.holds = stop.reason, stop.holds
            decided.conflicts = list(map(escape_surrogates, stop.conflicts))
        edit = self.merged if result == "landed" else self.written
        decided.files = list(map(escape_surrogates, edit.paths))
        decided.added = sum(file.added for file in edit.files)
        decided.removed = sum(file.removed for file in edit.files)
        return decided
