"""Decides which changes are tested together, and finds the one that spoils a batch."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

from colony.gate.bisection import Bisection
from colony.gate.candidate import Candidate
from colony.gate.entry import Entry, Rejection
from colony.gate.flaky import SAMPLE
from colony.gate.sensor_runner import SensorRunner
from colony.holds.edited_tests import edits_tests
from colony.holds.missing_tests import missing
from colony.plan.models import ChangeKind
from colony.sensors.baseline import WHOLE, advance, new_failures

T = TypeVar("T")


def groups(items: Sequence[T], alone: Callable[[T], bool], size: int) -> list[list[T]]:
    """Returns batches of at most `size`, then each of the items that must go alone."""
    apart = [alone(item) for item in items]
    plain = [item for item, single in zip(items, apart, strict=True) if not single]
    batches = [plain[start : start + size] for start in range(0, len(plain), size)]
    return batches + [[item] for item, single in zip(items, apart, strict=True) if single]


def around(items: Sequence[T], culprit: int) -> list[list[T]]:
    """Splits items into those before the culprit, the culprit, and those after it.

    The order is kept, so that a part has the tree that bisection has already tested.
    """
    parts = (items[:culprit], items[culprit : culprit + 1], items[culprit + 1 :])
    return [list(part) for part in parts if part]


def without(items: Sequence[T], suspect: Callable[[T], bool]) -> list[list[T]]:
    """Splits items into one group of the unsuspected, and a group for each suspect.

    If there is no suspect, or more than half are, it splits them into halves.
    """
    suspects = [item for item in items if suspect(item)]
    if 0 < len(suspects) <= len(items) / 2:
        return [[item for item in items if item not in suspects], *([item] for item in suspects)]
    return [list(items[: len(items) // 2]), list(items[len(items) // 2 :])]


Groups = list[list[Entry]]
URGENCY = (ChangeKind.REVERT, ChangeKind.REPAIR)


def arrange(entries: Sequence[Entry], size: int) -> Groups:
    """Orders entries into groups to test: reverts, then repairs, each alone, then batches."""
    urgent = [[entry] for kind in URGENCY for entry in entries if entry.change.kind == kind]
    work = [entry for entry in entries if entry.change.kind == ChangeKind.WORK]
    return urgent + groups(work, _goes_alone, size)


def _goes_alone(entry: Entry) -> bool:
    """Returns whether a change is tested by itself, as an approval or a hold is for one change."""
    change, sources = entry.change, entry.sources
    moves = any(old.is_test and old.label != new.label for old, new in sources.successors.items())
    return bool(change.approval or change.must_pass or entry.holds or sources.holds or moves)


def split_on_failure(runner: SensorRunner, candidate: Candidate, batch: Sequence[Entry]) -> Groups:
    """Splits a batch at the change that makes tests fail, bisecting with only those tests.

    Returns no groups if nothing fails, or if the failures do not simply happen again.
    """
    if not candidate.failures:
        return []
    name, failures = next(iter(candidate.failures.items()))
    old = candidate.before[name]
    # A runner that is asked for a test which does not exist yet may run none at all.
    earlier = [test for test in failures if test in old.reading.tests]
    tests = [] if WHOLE in failures else earlier[:SAMPLE] or failures[:1]
    bisection = Bisection(runner, name, old, candidate.readings[name], tests or [WHOLE], tests)
    commits = [entry.merged.new for entry in batch]
    if not bisection.fails_on(commits[-1]):
        return []
    culprit = bisection.culprit(commits)
    # After whole runs, the changes before the culprit are tested already, so they stay a group.
    if not tests or not culprit.last_reading.tests.keys() <= set(failures):
        return around(batch, culprit.index)
    return without(batch, lambda entry: entry is batch[culprit.index])


def split_on_lost_tests(candidate: Candidate, batch: Sequence[Entry]) -> Groups:
    """Splits off the changes that touch a file from which tests have gone missing, if any have.

    Otherwise a test that one change adds could pass for one that another removes.
    """
    files = {
        old.reading.files.get(test)
        for name, old in candidate.before.items()
        for test in missing(old.reading, candidate.readings[name])
    }
    return without(batch, lambda entry: not files.isdisjoint(entry.merged.paths)) if files else []


def follow_numbers(
    runner: SensorRunner, candidate: Candidate, batch: Sequence[Entry]
) -> tuple[Candidate, Groups]:
    """Reads each number on every commit of a batch, so that a gain cannot cover a drop.

    Returns the candidate with the best values met on the way, and the split if a number drops.
    """
    before = dict(candidate.before)
    for name, old in candidate.before.items():
        if old.sensor.kind != "number":
            continue
        for at, entry in enumerate(batch):
            reading = runner.read(entry.merged.new, {name: old.sensor})[name]
            if new_failures(before[name], reading):
                return candidate, around(batch, at)
            before[name] = advance(before[name], entry.merged.new, reading)
    return replace(candidate, before=before), []


def split_on_rejection(rejection: Rejection, batch: Sequence[Entry]) -> Groups:
    """Splits a rejected batch. For a hold, the changes that edit tests are the suspects."""
    return without(batch, lambda entry: rejection.result == "held" and edits_tests(entry.merged))
