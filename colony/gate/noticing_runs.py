"""Runs tests on an altered copy of a change, and tells a test that notices from any other failure.

A build that fails, a sensor that cannot run, a flaky test, a test that is red anyway, and a test
that asserts nothing and only crashes: none of these shows that the change was noticed.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from colony.gate.sensor_runner import SensorRunner
from colony.git.diff import Diff
from colony.holds.cases import Case, with_helpers
from colony.holds.missing_tests import CaseIndex
from colony.holds.weakened_tests import Sources
from colony.sensors.baseline import WHOLE, Baseline, failing, file_id, was_hidden_by_load_error
from colony.sensors.reading import Reading
from colony.sensors.runners import does_not_build
from colony.sensors.toolchains.registry import matchers
from colony.text import join_first, one_line

PATIENCE_SECONDS = 20
PATIENCE_RUNS = 5
"""A run's time limit is this many times the suite's time, plus `PATIENCE_SECONDS`.

The limit is needed because code may loop for ever once a function is emptied.
"""
MOST_FAILURES = 20
"""The failures after which a run may stop. Pytest is slow to print thousands of them."""
FEW = 2
"""Up to this many failures in tests that the change does not touch may be chance, and are rerun."""

Selection = Mapping[str, Sequence[str]]
"""By sensor, the ids of the tests or of their files. A sensor with none runs all its tests."""
Notices = Callable[[str, Reading], bool | None]
"""Says whether a test's failure shows that it notices. None if the failure shows nothing."""


class FailsAnyway(Exception):
    """Raised if tests that the gate requires fail with the whole change.

    Taking the change apart then shows nothing.
    """


@dataclass
class NoticingResult:
    """What a run of some tests showed on one altered commit."""

    failed: dict[str, list[str]] = field(default_factory=dict)
    """By sensor, the tests that noticed. The list is empty if the sensor failed as a whole."""
    trouble: str = ""
    """Why a sensor gave no verdict."""
    does_not_build: bool = False
    whole: set[str] = field(default_factory=set)
    """The sensors that ran all their tests, whether or not they were asked to."""
    new_passed: bool = False
    """Whether a test passed that the tip does not have."""


@dataclass
class NoticingRuns:
    """Runs tests on the altered copies of one change."""

    runner: SensorRunner
    diff: Diff
    sources: Sources
    baselines: Mapping[str, Baseline]
    """The baselines of the sensors that run tests."""
    flaky: Callable[[str], Sequence[str]]

    def __post_init__(self) -> None:
        self._files = {
            t: f for old in self.baselines.values() for t, f in old.reading.files.items()
        }
        self._seconds = {name: old.reading.seconds for name, old in self.baselines.items()}
        self._passes: dict[tuple[str, str], bool] = {}

    def with_emptied(self, commit: str, selection: Selection) -> NoticingResult:
        """Runs tests on the change with some of its functions emptied."""
        return self._run(commit, selection, self._notices_emptied)

    def without_code(self, commit: str, selection: Selection) -> NoticingResult:
        """Runs the change's own tests on the earlier code."""
        return self._run(commit, selection, self._notices_old_code)

    def _run(self, commit: str, selection: Selection, notices: Notices) -> NoticingResult:
        """Runs each sensor until one notices."""
        outcome = NoticingResult()
        for name, tests in selection.items():
            old, reading = self.baselines[name], self._read(commit, name, tests, MOST_FAILURES)
            verdicts, found = self._judge(commit, name, reading, notices)
            if not found and len(failing(reading)) >= MOST_FAILURES:
                reading = self._read(commit, name, tests)
                verdicts, found = self._judge(commit, name, reading, notices)
            if self._ran_everything(old, reading):
                outcome.whole.add(name)
            outcome.new_passed |= any(
                result == "passed" and test not in old.reading.tests
                for test, result in reading.tests.items()
            )
            if found:
                outcome.failed[name] = [] if WHOLE in found else found
                break
            moot = [t for t, verdict in verdicts.items() if verdict is None and not _red(old, t)]
            unexplained = not (reading.ok or failing(reading) or name in outcome.whole)
            if not reading.ran or moot or unexplained:
                said = (moot and reading.failures.get(moot[0])) or reading.output
                outcome.trouble = f"Sensor {name}: {_gist(said)}"
                outcome.does_not_build |= does_not_build(f"{said}\n{reading.output}")
        return outcome

    def _judge(
        self, commit: str, name: str, reading: Reading, notices: Notices
    ) -> tuple[dict[str, bool | None], list[str]]:
        """Returns what each failure in the reading shows, and the tests that are sure to notice."""
        failed = [test for test in failing(reading) if test not in self.flaky(name)]
        verdicts = {test: notices(test, reading) for test in failed}
        return verdicts, self._confirmed(commit, name, [t for t in failed if verdicts[t]])

    def _read(self, commit: str, name: str, tests: Sequence[str], most: int = 0) -> Reading:
        """Runs a sensor. A hang, or a failure that names no test, is the failure of WHOLE."""
        timeout, control = self.baselines[name].sensor.timeout_seconds, None
        for _ in range(2):
            limit = min(PATIENCE_SECONDS + PATIENCE_RUNS * self._seconds[name], timeout)
            reading = self._measure(commit, name, tests, limit, most)
            if reading.ran or reading.seconds < limit:
                break
            # The slot may only be slow, as it is when its first build is a full one.
            control = control or self._measure(self.diff.new, name, tests, timeout)
            if not control.ran:
                break
            if control.seconds < limit / PATIENCE_RUNS:
                return Reading(tests={WHOLE: "failed"})
            self._seconds[name] = max(control.seconds, self._seconds[name])
        return reading

    def _measure(
        self, commit: str, name: str, tests: Sequence[str], limit: float, most: int = 0
    ) -> Reading:
        sensor = self.baselines[name].sensor
        # Even a sensor that gives only an exit code may have a runner that can name its tests.
        per_test = sensor.model_copy(update={"kind": "junit", "timeout_seconds": limit})
        files = {test: self._files.get(test) or file_id(test) for test in tests}
        known = Reading(files=files)
        reading = self.runner.rerun(commit, name, per_test, tests, known, most_failures=most)
        self._files |= reading.files
        if reading.no_report and sensor.kind == "exit":
            reading.ran, reading.output = True, reading.output.partition("\n")[2]
            if not reading.ok:
                reading.tests, reading.failures = {WHOLE: "failed"}, {WHOLE: reading.output}
        return reading

    def _ran_everything(self, old: Baseline, reading: Reading) -> bool:
        if old.sensor.kind == "exit":
            return reading.ran and reading.ok and not reading.tests
        ran = {file_id(test) for test, result in reading.tests.items() if result != "skipped"}
        before = {file_id(t): t for t, was in old.reading.tests.items() if was == "passed"}
        missed = (old.reading.files.get(test) for file, test in before.items() if file not in ran)
        # Runners that select by name report each file, so the count has to agree too.
        return len(reading.tests) >= len(old.reading.tests) and not any(
            file is None or file in self.diff.after for file in missed
        )

    def _notices_emptied(self, test: str, reading: Reading) -> bool | None:
        """Returns whether a test's failure shows that it notices the emptied functions."""
        message = reading.failures.get(test, "")
        if "::" not in test:  # The sensor as a whole, or a file that failed as it loaded.
            return None if does_not_build(message) else not self._all_hollow
        case = self._names.find(test, reading.files.get(test))
        return case not in self._hollow or bool(matchers().failed_assertion.search(message))

    def _notices_old_code(self, test: str, reading: Reading) -> bool | None:
        """Returns whether a test's failure on the earlier code shows that it notices the change.

        A test that merely finds no such module or function there has shown nothing.
        """
        message = reading.failures.get(test, "")
        if test == WHOLE and does_not_build(message):
            return None
        is_test = test == WHOLE or "::" in test
        return True if is_test and not matchers().missing_name.search(message) else None

    def _confirmed(self, commit: str, name: str, tests: list[str]) -> list[str]:
        """Returns those of the failed tests whose failure is due to the alteration.

        They must pass with the whole change. For the change's own tests and those that pass on the
        tip, that takes no run: the gate lands the change only if they do. If only a `FEW` tests
        that the change does not touch are left, they must also fail a second time.
        """
        old = self.baselines[name]
        own = [t for t in tests if self._files.get(t) in self.diff.path_set and not _red(old, t)]
        if own:
            return own
        same_base = old.commit == self.diff.old
        tests = [t for t in tests if same_base and not _red(old, t)] or self._passing(name, tests)
        if 0 < len(tests) <= FEW:
            again = failing(self._read(commit, name, [] if WHOLE in tests else tests))
            tests = [test for test in tests if test in again]
        return tests

    def _passing(self, name: str, tests: Sequence[str]) -> list[str]:
        """Returns those of the tests that pass with the whole change."""
        if unknown := [test for test in tests if (name, test) not in self._passes]:
            limit = self.baselines[name].sensor.timeout_seconds
            reading = self._measure(self.diff.new, name, [] if WHOLE in unknown else unknown, limit)
            for test in unknown:
                usual = "passed" if reading.ran and "::" not in test else None
                self._passes[name, test] = reading.tests.get(test, usual) == "passed"
        passing = [test for test in tests if self._passes[name, test]]
        required = [test or name for test in tests if not _red(self.baselines[name], test)]
        if required and not passing:
            raise FailsAnyway(f"With the whole change, {_listed(required)} failed.")
        return passing

    def still_failing(self) -> str:
        """Names the tests that were seen to fail with the whole change, for its author."""
        tests = [test or name for (name, test), passes in self._passes.items() if not passes]
        if not tests:
            return ""
        return (
            f"These tests fail with the change too: {_listed(tests)}. If one of them is about "
            "this task, the code is what needs work."
        )

    @cached_property
    def _names(self) -> CaseIndex:
        return CaseIndex(self.sources.new)

    @cached_property
    def _added(self) -> list[Case]:
        kept = set(self.sources.successors.values())
        return [case for case in self.sources.new if case.is_test and case not in kept]

    @cached_property
    def _hollow(self) -> set[Case]:
        """The tests that the change adds, and that have no assertion which can fail."""
        helpers = {case.name: case for case in self.sources.new if not case.is_test}
        checks = {case: with_helpers(case.body, helpers).checks for case in self._added}
        return {case for case, found in checks.items() if all(check.caught for check in found)}

    @property
    def _all_hollow(self) -> bool:
        return bool(self._added) and len(self._hollow) == len(self._added)


def _red(old: Baseline, test: str) -> bool:
    """Returns whether a test fails on the tip."""
    return old.reading.tests.get(test) == "failed" or was_hidden_by_load_error(old, test)


def _listed(tests: Sequence[str]) -> str:
    return one_line(join_first(tests), 500)


def _gist(output: str) -> str:
    return one_line(output.strip() or "It failed, and no test did.", 300)
