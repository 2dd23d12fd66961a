"""Checks the tests that are named for a promise against the gate's own readings of the tip."""

from collections import Counter
from collections.abc import Mapping

from colony.gate.state import GateSnapshot
from colony.plan.promises import NamedTest, Result
from colony.sensors.baseline import Baseline, is_linter, is_passing
from colony.sensors.detect import runs_tests
from colony.sensors.named_tests import TestIndex
from colony.text import join_first, one_line

_WORST_FIRST: tuple[Result, ...] = ("failed", "not-run", "skipped", "flaky", "passed")
_WORDS: dict[Result, str] = {
    "failed": "failed",
    "not-run": "not run on this commit",
    "skipped": "skipped",
    "flaky": "flaky",
    "passed": "passed",
}
LISTED = 5


class TipTests:
    """The result of every test that the sensors reported on the tip."""

    def __init__(self, gate: GateSnapshot) -> None:
        self._results: dict[str, Result] = {}
        files: dict[str, str] = {}
        for name, baseline in gate.baselines.items():
            behind = baseline.sensor.when == "watch" and baseline.commit != gate.saved.tip
            flaky = set(gate.flaky(name))
            files |= baseline.reading.files
            for test, read in baseline.reading.tests.items():
                result: Result = "flaky" if read == "passed" and test in flaky else read
                result = "not-run" if behind or baseline.trouble else result
                self._results[test] = _worse(result, self._results.get(test, result))
        self._unlisted = _without_results(gate.baselines)
        self.index = TestIndex(list(self._results), files)

    def check(self, name: str) -> NamedTest:
        """Looks up the tests that a name stands for, and returns how they did."""
        match = self.index.find(name)
        if match.rivals:
            rivals = match.rivals[:LISTED]
            detail = f"fits several tests: {join_first([one_line(t) for t in match.rivals], 3)}"
            return NamedTest(name=name, result="ambiguous", ids=rivals, detail=detail)
        if not match.tests:
            return self._not_listed(name)
        tests = sorted(match.tests, key=lambda test: _WORST_FIRST.index(self._results[test]))
        counts = Counter(self._results[test] for test in tests)
        worst = self._results[tests[0]]
        each = ", ".join(f"{count:,} {_WORDS[result]}" for result, count in counts.items())
        detail = each if len(tests) > 1 else _WORDS[worst]
        return NamedTest(
            name=name, result=worst, ids=tests[:LISTED], count=len(tests), detail=detail
        )

    def _not_listed(self, name: str) -> NamedTest:
        if not self._unlisted:
            return NamedTest(name=name, result="missing", detail="no such test ran")
        passing = [sensor for sensor, old in self._unlisted.items() if is_passing(old)]
        sensors = join_first(passing or list(self._unlisted))
        how = "passed" if passing else "failed"
        detail = f"sensor {sensors} {how}, and gives only an exit code: this test may not have run"
        return NamedTest(name=name, result="unknown" if passing else "failed", detail=detail)


def _worse(one: Result, other: Result) -> Result:
    return one if one == other else min(one, other, key=_WORST_FIRST.index)


def _without_results(baselines: Mapping[str, Baseline]) -> dict[str, Baseline]:
    """Returns the sensors that may run tests without listing them."""
    any_listed = any(baseline.reading.tests for baseline in baselines.values())
    return {
        name: old
        for name, old in baselines.items()
        if (old.sensor.kind == "exit" and not old.reading.tests) or old.reading.no_report
        if runs_tests(name, old.sensor) or not (any_listed or is_linter(name, old.sensor))
    }
