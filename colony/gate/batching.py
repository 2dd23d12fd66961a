"""Decides which changes are tested together, and finds the one that spoils a batch."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from colony.gate.candidate import Candidate
from colony.gate.entry import Entry, Rejection
from colony.gate.flaky import SAMPLE
from colony.holds.missing_tests import missing
from colony.holds.old_tests import edits_tests
from colony.plan.models import ChangeKind
from colony.sensors.baseline import WHOLE, advance, new_failures, passes

T = TypeVar("T")


def groups(items: Sequence[T], alone: Callable[[T], bool], size: int) -> list[list[T]]:
    """Batches of at most `size`, then each of the items that must go alone."""
    apart = [alone(item) for item in items]
    plain = [item for item, single in zip(items, apart, strict=True) if not single]
    batches = [plain[start : start + size] for start in range(0, len(plain), size)]
    return batches + [[item] for item, single in zip(items, apart, strict=True) if single]


def first_bad(items: Sequence[T], bad: Callable[[T], bool]) -> int:
    """Bisects a line of commits whose last is known to be bad, so that one is never run."""
    low, high = 0, len(items) - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if bad(items[middle]) else (middle + 1, high)
    return low


def around(items: Sequence[T], culprit: int) -> list[list[T]]:
    """In their order, so that a part has the tree that bisection has already tested."""
    parts = (items[:culprit], items[culprit : culprit + 1], items[culprit + 1 :])
    return [list(part) for part in parts if part]


def without(items: Sequence[T], suspect: Callable[[T], bool]) -> list[list[T]]:
    """The others together and each suspect alone; halves if that tells nothing."""
    suspects = [item for item in items if suspect(item)]
    if 0 < len(suspects) <= len(items) / 2:
        return [[item for item in items if item not in suspects], *([item] for item in suspects)]
    return [list(items[: len(items) // 2]), list(items[len(items) // 2 :])]


Groups = list[list[Entry]]
URGENCY = (ChangeKind.REVERT, ChangeKind.REPAIR)


def arrange(entries: Sequence[Entry], size: int) -> Groups:
    urgent = [[entry] for kind in URGENCY for entry in entries if entry.change.kind == kind]
    return urgent + groups(
        [e for e in entries if e.change.kind == ChangeKind.WORK], _goes_alone, size
    )


def _goes_alone(entry: Entry) -> bool:
    """An approval is for one change, and so is the blame for a loss."""
    change, sources = entry.change, entry.sources
    moves = any(old.is_test and old.label != new.label for old, new in sources.successors.items())
    return bool(change.approval or change.must_pass or entry.holds or sources.holds or moves)


def split_on_failure(trial: Candidate, batch: Sequence[Entry]) -> Groups | None:
    """Bisects with only the failing tests. None if they do not simply fail again."""
    name = next((name for name in trial.before if trial.fell(name)), None)
    if name is None:
        return None
    old, full, fell = trial.before[name], trial.readings[name], trial.fell(name)
    # A runner that is asked for a test which does not exist yet may run none at all.
    earlier = [test for test in fell if test in old.reading.tests]
    tests = [] if WHOLE in fell else earlier[:SAMPLE] or fell[:1]
    whole_runs = False

    def bad(entry: Entry) -> bool:
        nonlocal whole_runs
        reading = trial.runner.probe(entry.merged.new, name, old.sensor, tests, full)
        whole_runs = not tests or not reading.tests.keys() <= {*tests, *fell}
        if not tests:
            return not passes(old, reading, WHOLE)
        return any(reading.tests.get(test) == "failed" for test in tests)

    if not bad(batch[-1]):
        return None
    culprit = first_bad(batch, bad)
    # Whole runs have tested the changes before it already. Otherwise all the others share one.
    return around(batch, culprit) if whole_runs else without(batch, lambda e: e is batch[culprit])


def split_on_lost_tests(trial: Candidate, batch: Sequence[Entry]) -> Groups | None:
    """Keeps one change's gain from covering another's loss, of tests or of a number."""
    files = {
        old.reading.files.get(test)
        for name, old in trial.before.items()
        for test in missing(old.reading, trial.readings[name])
    }
    if files:
        return without(batch, lambda entry: not files.isdisjoint(entry.merged.paths))
    for name, old in trial.before.items():
        for at, entry in enumerate(batch if old.sensor.kind == "number" else ()):
            reading = trial.runner.read(entry.merged.new, {name: old.sensor})[name]
            if new_failures(old, reading):
                return around(batch, at)
            old = trial.before[name] = advance(old, entry.merged.new, reading)
    return None


def split_on_rejection(stop: Rejection, batch: Sequence[Entry]) -> Groups:
    """For a hold, those that edit tests are the suspects. Nothing else points at anyone."""
    return without(batch, lambda entry: stop.result == "held" and edits_tests(entry.merged))
