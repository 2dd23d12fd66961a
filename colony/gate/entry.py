"""One change on its way through the gate, and the exception that stops it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal, get_args

from colony.gate.reading_size import lines_to_read
from colony.git.diff import Diff
from colony.holds.hold import FoundHold
from colony.holds.weakened_tests import Sources
from colony.journal.events import Decided, Step, StepName
from colony.plan.models import Change, Hold
from colony.text import clip, escape_surrogates, one_line, strip_controls

Result = Literal["landed", "empty", "held", "refused", "returned", "conflict", "deferred"]
STEPS: tuple[StepName, ...] = get_args(StepName)


class Rejection(Exception):
    """Raised by the step that stops a change or a batch from landing.

    `rivals` are the tasks that the change conflicts with. `failed` names the sensor that refused
    it, and the tests that failed.
    """

    def __init__(
        self,
        step: StepName,
        result: Result,
        reason: str,
        *,
        holds: Sequence[Hold] = (),
        conflicts: Sequence[str] = (),
        rivals: Sequence[str] = (),
        failed: tuple[str, Sequence[str]] | None = None,
    ) -> None:
        super().__init__(reason)
        self.rivals, self.failed = list(rivals), failed
        self.step, self.result = step, result
        self.reason = clip(strip_controls(escape_surrogates(reason)), 4000)
        self.holds, self.conflicts = list(holds), list(conflicts)


@contextmanager
def refusing_unreadable(step: StepName) -> Iterator[None]:
    """Refuses a change with a file that nests more deeply than its reader can follow."""
    try:
        yield
    except RecursionError:
        reason = "A test or settings file in it is nested too deeply to be checked. Flatten it."
        raise Rejection(step, "refused", reason) from None


@dataclass(eq=False)
class Entry:
    """A submitted change, with what the gate has found out about it so far."""

    change: Change
    written: Diff
    """The change as its author made it. For a revert, the landing backwards."""
    merged: Diff
    """The change as it would land."""
    undoes: Decided | None = None
    """For a revert, the landing that it takes back."""
    holds: list[FoundHold] = field(default_factory=list)
    """What the checks of its diff have found."""
    sources: Sources = field(default_factory=Sources)
    """The tests in the files that it touches, before and after it. Screening reads them."""
    notes: dict[StepName, str] = field(default_factory=dict)
    kept_both: Sequence[str] = ()
    """The files in which its merge kept both sides' insertions."""
    regenerated: Sequence[str] = ()
    passed_on: str = ""
    """The tip on which it passed the sensors before its noticing check. That merge is kept."""
    flaky: Sequence[str] = ()
    """The tests that were found to be flaky in that earlier run."""
    decided: Decided | None = None

    @property
    def own_commit(self) -> str | None:
        """The change on the tip that it was written on, if it has been merged onto another."""
        moved = not self.undoes and self.merged.before.tree != self.written.before.tree
        return self.written.new if moved else None

    def decision(self, result: Result, parent: str, rejection: Rejection | None = None) -> Decided:
        """Builds the event that records this result, with each step that the change reached."""
        reached = STEPS[: STEPS.index(rejection.step)] if rejection else STEPS
        steps = [Step(name=name, passed=True, detail=self.notes.get(name, "")) for name in reached]
        decided = Decided(change=self.change, result=result, parent=parent, steps=steps)
        if rejection:
            decided.steps.append(
                Step(name=rejection.step, passed=False, detail=one_line(rejection.reason))
            )
            decided.reason, decided.holds = rejection.reason, rejection.holds
            decided.conflicts = list(map(escape_surrogates, rejection.conflicts))
            others = (task for task in rejection.rivals if task and task != self.change.task)
            decided.conflicts_with = list(dict.fromkeys(others))
        decided.kept_both = list(map(escape_surrogates, self.kept_both))
        decided.regenerated = list(map(escape_surrogates, self.regenerated))
        diff = self.merged if result == "landed" else self.written
        decided.files = list(map(escape_surrogates, diff.paths))
        decided.added = sum(file.added for file in diff.files)
        decided.removed = sum(file.removed for file in diff.files)
        decided.to_read = lines_to_read(self.change, diff.files)
        return decided
