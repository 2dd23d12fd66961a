"""Tells a flaky test from a broken one, from as few reruns as will do."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from math import comb
from typing import Literal

from colony.gate.sensor_runner import SensorRunner
from colony.sensors.baseline import (
    WHOLE,
    Baseline,
    fails_without_naming_tests,
    mark_flaky_passed,
    passes,
)
from colony.sensors.reading import Reading

Finding = Literal[
    "broken",  # it fails significantly more often on the change
    "flaky",  # it passes and fails, whatever the change
    "not-repeated",  # it has not failed again
    "stale",  # it no longer passes on the parent either
]

# The counts are looked at after every rerun, so the level is well below the usual 5%.
SIGNIFICANT = 0.005
SIGNIFICANT_AT_GATE = 0.004
SIGNIFICANT_IF_KNOWN = 0.001
SIGNIFICANT_IF_NEVER_PASSED = 0.05
STEADY = 4
"""How many earlier passes in a row make most reruns on the parent unnecessary."""


@dataclass(frozen=True)
class SufficientReruns:
    """The numbers of reruns that suffice to call a test broken, if they all agree.

    They apply only to a test that has never been flaky.
    """

    failures: int
    """The failures that are needed with the change."""
    passes: int
    """The passes that are needed without it."""
    level: float = SIGNIFICANT
    """The significance level of Fisher's exact test, which judges any other results."""


def enough_reruns(*, whole: bool, passes: int, refused_before: bool = False) -> SufficientReruns:
    """Returns the reruns that show a change to break a `whole` sensor, or some of its tests.

    After `STEADY` earlier `passes` fewer are needed, since a test that often fails seldom passes so
    many times. But only a fresh run can show that the parent has begun to fail too. Single tests
    are cheap, so they always get that run. A whole sensor gets it only if it has `refused_before`
    on this parent.
    """
    if passes < STEADY:
        failures, on_parent = (3, 2) if whole else (4, 4)
    else:
        failures, on_parent = (2, int(refused_before)) if whole else (4, 1)
    return SufficientReruns(failures, on_parent, SIGNIFICANT_AT_GATE)


@dataclass(frozen=True)
class RerunLimits:
    """Says when to stop rerunning a test."""

    limit: int
    """The most reruns on either side."""
    passes: int
    """How many passes in a row, with no failure, end the reruns."""
    failures: int
    """How many failures on both sides, with no pass, end the reruns."""
    enough: SufficientReruns | None = None


@dataclass
class RerunCount:
    """Counts a test's reruns on one commit."""

    runs: int = 0
    failed: int = 0

    def add(self, passed: bool) -> None:
        self.runs += 1
        self.failed += not passed


def chance(failed: int, runs: int, parent_failed: int, parent_runs: int) -> float:
    """Returns the chance that a harmless change looks this bad: Fisher's exact test, one-sided."""
    failures = failed + parent_failed
    worse = range(failed, min(failures, runs) + 1)
    ways = sum(comb(runs, k) * comb(parent_runs, failures - k) for k in worse)
    return ways / comb(runs + parent_runs, failures)


def parent_is_next(change: RerunCount, parent: RerunCount, limits: RerunLimits) -> bool:
    """Returns whether the next rerun of a test is on the parent, and not on the change.

    The parent matters only once the test has failed again with the change.
    """
    if limits.enough and change.failed == change.runs < limits.enough.failures:
        return False
    return change.failed > 0 and parent.runs < change.runs


def finding(
    change: RerunCount, parent: RerunCount, limits: RerunLimits, known: bool
) -> Finding | None:
    """Says what the reruns show of a test that passed on the parent and failed on the change.

    None means that more reruns are needed.
    """
    if change.failed == 0:
        return "not-repeated" if change.runs >= (1 if known else limits.passes) else None
    never_passed = change.failed == change.runs
    odds = chance(change.failed + 1, change.runs + 1, parent.failed, parent.runs + 1)
    enough = limits.enough
    level = enough.level if enough else SIGNIFICANT
    if odds <= (SIGNIFICANT_IF_KNOWN if known else level):
        return "broken"
    if not never_passed and (known or parent.failed):
        return "flaky"
    steady = never_passed and not known and not parent.failed
    if steady and enough and change.runs >= enough.failures and parent.runs >= enough.passes:
        return "broken"
    if parent.failed == parent.runs >= limits.failures:
        return "stale"
    if parent.runs < limits.limit:
        return None
    if not never_passed:
        return "flaky"
    return "broken" if odds <= SIGNIFICANT_IF_NEVER_PASSED else "stale"


SAMPLE = 20
"""How many of the failed tests are rerun alone. One real break among them is enough."""
SECOND_CHANCES = 3


@dataclass
class RerunResult:
    """What reruns showed of each failing test."""

    reading: Reading
    """The sensor's reading, with the flaky tests counted as passed."""
    broken: list[str] = field(default_factory=list)
    flaky: list[str] = field(default_factory=list)
    stale: list[str] = field(default_factory=list)
    counts: str = ""
    """How often the broken test failed, in words."""
    always: bool = False
    """Whether the broken test failed every time on the commit, and never on the parent."""
    parent_passes: int = 0
    """How often the broken test passed on the parent, if it never failed there."""


@dataclass
class Reruns:
    """Reruns one sensor's failures on one commit."""

    runner: SensorRunner
    name: str
    baseline: Baseline
    commit: str
    reading: Reading
    known: Collection[str]
    """Tests that have been flaky before."""
    limit: int
    former: Mapping[str, str] = field(default_factory=dict)
    """The id on the parent of each test that has a new one."""

    def against(
        self,
        parent: str,
        tests: Sequence[str],
        enough: SufficientReruns | None = None,
        failed_again: bool = False,
    ) -> RerunResult:
        """Finds out whether the commit is why these tests, which passed on `parent`, failed.

        `failed_again` says that the sensor as a whole has failed on the change's own base too,
        which counts as a rerun.
        """
        result = RerunResult(self.reading)
        found: dict[str, Finding] = {}
        passes_needed = 4
        if WHOLE not in tests:
            alone = RerunLimits(self.limit, passes=4, failures=3, enough=enough)
            found, complete = self._compare(parent, tests[:SAMPLE], alone, result, alone=True)
            # Alone, a test may pass or fail for want of the others. Only a whole run can tell.
            trusted = ("broken", "flaky", "not-repeated") if complete else ("broken", "flaky")
            found = {test: what for test, what in found.items() if what in trusted}
            passes_needed = 2
        rest = [test for test in tests if test not in found]
        if rest and "broken" not in found.values():
            needed = enough or (SufficientReruns(2, 2) if WHOLE in rest else None)
            together = RerunLimits(self.limit, passes_needed, min(8, self.limit), needed)
            more, _ = self._compare(
                parent, rest, together, result, alone=False, failed_again=failed_again
            )
            found |= more
        result.flaky = [test for test in found if found[test] in ("flaky", "not-repeated")]
        result.stale = [test for test in found if found[test] == "stale"]
        if "broken" in found.values():
            undecided = [test for test in tests if test not in found]
            result.broken = [test for test in found if found[test] == "broken"] + undecided
        reading = result.reading if WHOLE in result.flaky else self.reading
        result.reading = mark_flaky_passed(reading, [t for t in result.flaky if t != WHOLE])
        return result

    def _compare(
        self,
        parent: str,
        tests: Sequence[str],
        limits: RerunLimits,
        out: RerunResult,
        alone: bool,
        failed_again: bool = False,
    ) -> tuple[dict[str, Finding], bool]:
        """Reruns tests on both commits, until each has a finding or one is broken.

        Returns the findings, and whether every run included all of the sensor's tests.
        """
        counts = {test: (RerunCount(), RerunCount()) for test in tests}
        if failed_again:
            counts[WHOLE][0].add(passed=False)
        found: dict[str, Finding] = {}
        complete = True
        while counts and "broken" not in found.values():
            behind = [test for test in counts if parent_is_next(*counts[test], limits)]
            asked = behind or list(counts)
            ids = {test: self.former.get(test, test) if behind else test for test in asked}
            reading = self._run(parent if behind else self.commit, [*ids.values()] if alone else ())
            if not behind:
                complete &= len(reading.tests) >= len(self.reading.tests)
                if WHOLE in asked and passes(self.baseline, reading, WHOLE):
                    out.reading = reading
            for test in asked:
                ours, theirs = counts[test]
                (theirs if behind else ours).add(passes(self.baseline, reading, ids[test]))
                known = test in self.known or self.former.get(test) in self.known
                if what := finding(ours, theirs, limits, known):
                    found[test] = what
                    del counts[test]
                if what == "broken":
                    out.always = ours.failed == ours.runs and not theirs.failed
                    out.parent_passes = 0 if theirs.failed else theirs.runs
                    without = f"{theirs.failed} of {theirs.runs}" if theirs.runs else "last passed"
                    out.counts = (
                        f"{test or self.name} failed {ours.failed} of {ours.runs} reruns with "
                        f"the change, and {without} without it."
                    )
        return found, complete

    def second_chance(self, tests: Sequence[str]) -> RerunResult:
        """Reruns failed tests on the commit alone, to find those that pass on another try.

        It is for failures that have no parent to be compared with.
        """
        if WHOLE in tests:
            for _ in range(SECOND_CHANCES - 1):
                again = self._run(self.commit, ())
                still_red = fails_without_naming_tests(self.baseline.sensor, again)
                if passes(self.baseline, again, WHOLE) and not still_red:
                    return RerunResult(again, flaky=[WHOLE])
            return RerunResult(self.reading, broken=list(tests))
        hopeful = self._passing(tests[:SAMPLE], alone=True)
        # One that passes only alone is red all the same.
        flaky = self._passing([*hopeful, *tests[SAMPLE:]], alone=False) if hopeful else []
        broken = sorted(set(tests).difference(flaky))
        return RerunResult(mark_flaky_passed(self.reading, flaky), broken=broken, flaky=flaky)

    def _passing(self, tests: Sequence[str], *, alone: bool) -> list[str]:
        left = list(tests)
        for run in range(self.limit):
            if not left or (run >= SECOND_CHANCES and not any(t in self.known for t in left)):
                break
            reading = self._run(self.commit, left if alone else ())
            left = [test for test in left if not passes(self.baseline, reading, test)]
        return sorted(set(tests).difference(left))

    def _run(self, commit: str, tests: Sequence[str]) -> Reading:
        full = self.baseline.reading if self.former and commit != self.commit else self.reading
        return self.runner.rerun(commit, self.name, self.baseline.sensor, tests, full)
