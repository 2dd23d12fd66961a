"""Finds the first commit on which a sensor's tests fail, for a batch and for a regression."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from colony.gate.sensor_runner import SensorRunner
from colony.sensors.baseline import WHOLE, Baseline, passes
from colony.sensors.reading import Reading

T = TypeVar("T")


def first_bad(items: Sequence[T], bad: Callable[[T], bool]) -> int:
    """Returns the index of the first bad item. The last is known to be bad, and is not tried."""
    low, high = 0, len(items) - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if bad(items[middle]) else (middle + 1, high)
    return low


@dataclass(frozen=True)
class Culprit:
    """The first bad commit in a sequence of commits."""

    index: int
    failures: list[str]
    last_reading: Reading
    """What the last step of the search read, which shows whether the runner selects tests."""


@dataclass(frozen=True)
class Bisection:
    """The search for the commit that brought some of a sensor's failures."""

    runner: SensorRunner
    name: str
    baseline: Baseline
    reading: Reading
    """The whole run in which the failures were seen."""
    failures: Sequence[str]
    """The tests to look for. A commit is bad if any of them fails on it."""
    selected: Sequence[str]
    """The tests to run at each step. With none, the whole sensor runs."""

    def fails_on(self, commit: str) -> bool:
        return bool(self._failures_in(self._probe(commit)))

    def culprit(self, commits: Sequence[str]) -> Culprit:
        """Finds the first bad one of these commits, of which the last is known to be bad."""
        found = {commits[-1]: list(self.failures)}
        last_reading = self.reading

        def bad(commit: str) -> bool:
            nonlocal last_reading
            last_reading = self._probe(commit)
            found[commit] = self._failures_in(last_reading)
            return bool(found[commit])

        index = first_bad(commits, bad)
        return Culprit(index, found[commits[index]], last_reading)

    def _probe(self, commit: str) -> Reading:
        sensor = self.baseline.sensor
        return self.runner.probe(commit, self.name, sensor, self.selected, self.reading)

    def _failures_in(self, reading: Reading) -> list[str]:
        whole = not passes(self.baseline, reading, WHOLE)
        return [
            test
            for test in self.failures
            if (whole if test == WHOLE else reading.tests.get(test) == "failed")
        ]
