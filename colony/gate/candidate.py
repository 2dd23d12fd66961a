"""The steps that measure a candidate commit and compare its readings with the baselines.

Each step returns a new value. Those named `require_…` raise a Rejection if the candidate fails.
"""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from colony.gate.coverage import Coverage
from colony.gate.entry import Rejection
from colony.gate.flaky import Reruns, enough_reruns
from colony.gate.sensor_runner import SensorRunner
from colony.gate.setup_trials import cannot_run
from colony.gate.state import GateState
from colony.gate.tip import Tip
from colony.git.diff import Diff
from colony.holds.edited_tests import background_sensors_edited
from colony.holds.inputs import SensorInput
from colony.holds.missing_tests import CaseIndex, Moves, new_ids
from colony.holds.weakened_tests import Sources
from colony.journal.events import Decided
from colony.plan.areas import covers
from colony.plan.models import Change, ChangeKind
from colony.sensors.baseline import (
    WHOLE,
    Baseline,
    advance,
    clip_output,
    describe_failure,
    failing,
    fails_without_naming_tests,
    first_baseline,
    improves,
    is_passing,
    new_failures,
    no_test_passes,
    passes,
    starts_all_red,
    was_hidden_by_load_error,
    without_gain,
)
from colony.sensors.reading import Reading
from colony.settings import Sensor, Settings
from colony.text import join_first


@dataclass(frozen=True)
class Candidate:
    """A commit that may become the tip, with what the sensors read on it."""

    diff: Diff
    """The difference between the tip and the commit."""
    sources: Sources
    before: Mapping[str, Baseline]
    """By sensor: the baseline that the commit is compared with."""
    readings: Mapping[str, Reading]
    coverage: Coverage
    renamed: Mapping[str, Mapping[str, str]]
    """By sensor: the new id of each test that has one."""
    flaky: Sequence[str] = ()
    """The tests that reruns on the commit showed to be flaky for the first time."""
    partial: bool = False
    """Whether measuring stopped at a sensor that failed, so that others have not run."""

    @property
    def new_sensors(self) -> Mapping[str, Sensor]:
        """The sensors that the commit brings, which have no baseline yet."""
        return self.coverage.new_sensors

    @cached_property
    def failures(self) -> dict[str, list[str]]:
        """What fails with the commit and did not before, for each sensor that has any."""
        return {name: tests for name in self.before if (tests := self._new_failures(name))}

    def _new_failures(self, name: str) -> list[str]:
        """Returns a sensor's new failures, without tests that were red under another id."""
        old, reading = self.before[name], self.readings[name]
        red = {new for was, new in self.renamed[name].items() if old.reading.tests[was] == "failed"}
        earlier = CaseIndex(self.sources.old)
        # A file that loads again shows the red tests that it had, and those that the change adds.
        added = [
            test
            for test in failing(reading)
            if was_hidden_by_load_error(old, test)
            and (file := reading.files.get(test)) in self.diff.path_set
            if not earlier.find(test, file)
        ]
        return [test for test in added + new_failures(old, reading) if test not in red]

    def former_ids(self, name: str) -> dict[str, str]:
        """Maps each renamed test of a sensor to the id that it had on the tip."""
        return {new: was for was, new in self.renamed[name].items()}

    def baselines_after(self) -> dict[str, Baseline]:
        """Returns the baselines once the commit is the tip. Background sensors keep their own."""
        commit = self.diff.new
        after = {
            name: first_baseline(s, commit, self.readings[name])
            for name, s in self.new_sensors.items()
        }
        for name, old in self.before.items():
            if old.sensor.when == "merge":
                broken = [self.renamed[name].get(test, test) for test in old.broken]
                after[name] = advance(old, commit, self.readings[name], broken)
        return after

    @cached_property
    def tests_added(self) -> Counter[str | None]:
        """The number of new, passing tests in each file."""
        added: Counter[str | None] = Counter()
        for name, reading in self.readings.items():
            old = self.before[name].reading.tests if name in self.before else {}
            new = reading.tests.keys() - old.keys() - set(self.renamed.get(name, {}).values())
            added.update(reading.files.get(test) for test in new if reading.tests[test] == "passed")
        return added


def merge_baselines(baselines: Mapping[str, Baseline]) -> dict[str, Baseline]:
    """Returns the baselines of the sensors that run before every landing."""
    return {name: old for name, old in baselines.items() if old.sensor.when == "merge"}


def choose_baselines(
    runner: SensorRunner,
    baselines: Mapping[str, Baseline],
    diff: Diff,
    must_pass: Collection[str],
    undoes: Decided | None,
) -> dict[str, Baseline]:
    """Returns the baseline on the tip of each sensor that judges a change.

    A background sensor judges the change if it is in `must_pass`, or if the change edits its tests
    and the sensor can tell a new fault from an old one. A revert may give back what its landing
    gained in a number.
    """
    edited = [] if undoes else background_sensors_edited(diff, baselines)
    chosen = {}
    for name, old in baselines.items():
        if old.sensor.when == "merge":
            chosen[name] = old
        elif name in must_pass or name in edited:
            if old.commit != diff.old:
                old = advance(old, diff.old, runner.read(diff.old, {name: old.sensor})[name])
            if name in must_pass or not hides_new_faults(old):
                chosen[name] = old
    if undoes:
        was = {sensor.name: sensor.value for sensor in undoes.before}
        for sensor in undoes.after:
            if sensor.name in chosen:
                old = chosen[sensor.name]
                chosen[sensor.name] = without_gain(old, was.get(sensor.name), sensor.value)
    return chosen


def hides_new_faults(baseline: Baseline) -> bool:
    """Returns whether a new fault could go unnoticed behind this baseline.

    That is so if its sensor cannot run, is red and names no test, or is red for no known reason.
    """
    if baseline.trouble or baseline.unexplained:
        return True
    return fails_without_naming_tests(baseline.sensor, baseline.reading)


def measure(
    tip: Tip,
    diff: Diff,
    sources: Sources,
    before: Mapping[str, Baseline],
    *,
    stop_at_failure: bool = False,
) -> Candidate:
    """Runs the sensors of these baselines on the new commit, and any that the commit brings.

    `stop_at_failure` applies only if every sensor passes on the tip. A sensor that is red there may
    defer the change, and a deferral must come before a refusal.
    """
    sensors = {name: old.sensor for name, old in before.items()}
    readings: dict[str, Reading] = {}
    if stop_at_failure and all(map(is_passing, before.values())):
        for name, old in before.items():
            readings |= tip.runner.read(diff.new, {name: old.sensor})
            if new_failures(old, readings[name]):
                break
    else:
        readings = tip.runner.read(diff.new, sensors)
    partial = len(readings) < len(sensors)
    before = {name: before[name] for name in readings}
    # A commit on which a sensor cannot run is refused, so there is nothing to prove about it.
    provable = not partial and all(reading.ran for reading in readings.values())
    coverage = tip.coverage_of(diff) if provable else Coverage()
    readings |= tip.runner.read(diff.new, coverage.new_sensors)
    moves = Moves(diff)
    renamed = {n: new_ids(old.reading, readings[n], sources, moves) for n, old in before.items()}
    return Candidate(diff, sources, before, readings, coverage, renamed, partial=partial)


def require_sensors(tip: Tip, candidate: Candidate) -> None:
    """Refuses a candidate that keeps a sensor from running, or whose new sensors do not pass.

    If a sensor does not run on the tip either, no change is to blame, and the run ends.
    """
    for name, reading in candidate.readings.items():
        if reading.ran:
            continue
        if (old := candidate.before.get(name)) and old.sensor.when == "merge":
            _read_again(tip.runner, candidate.diff.old, name, old.sensor)
        reason = f"Sensor {name} could not run with this change:\n{clip_output(reading.output)}"
        raise Rejection("sensors", "refused", reason, failed=(name, [WHOLE]) if old else None)
    tip.require_passing_tests(candidate.coverage, candidate.readings, candidate.diff.old)


def _read_again(runner: SensorRunner, tip: str, name: str, sensor: Sensor) -> Reading:
    """Runs a sensor afresh on the tip, and ends the run if it cannot run there."""
    reading = runner.read(tip, {name: sensor}, fresh=True)[name]
    if not reading.ran:
        raise cannot_run(name, sensor, reading)
    return reading


def require_repairs_first(candidate: Candidate, change: Change) -> None:
    """Defers work while a sensor is red and names no test, since that would hide a new fault.

    A repair is refused unless it improves at least one sensor.
    """
    before, readings = candidate.before, candidate.readings
    red = {
        name: old
        for name, old in before.items()
        if fails_without_naming_tests(old.sensor, old.reading)
        or old.unexplained
        or (name in change.must_pass and not is_passing(old))
    }
    if not red or change.kind == ChangeKind.REVERT:
        return
    if change.kind == ChangeKind.WORK:
        still = [
            name
            for name, old in red.items()
            if fails_without_naming_tests(old.sensor, readings[name])
            or (old.unexplained and not set(old.broken).isdisjoint(failing(readings[name])))
        ]
        if still:
            reason = (
                f"{join_first(still)} is red and cannot tell old from new, so repair comes first."
            )
            raise Rejection("baseline", "deferred", reason)
    elif not any(improves(old, readings[name]) for name, old in before.items()):
        reasons = [
            describe_failure(name, old, readings[name], old.broken) for name, old in red.items()
        ]
        raise Rejection("baseline", "refused", "\n".join(["It repairs no sensor.", *reasons]))


def require_some_green(candidate: Candidate, change: Change) -> None:
    """Refuses work in a project whose suite is all red, unless it makes a test pass."""
    for name, old in candidate.before.items():
        touched = any(covers(old.sensor.folder or ".", path) for path in candidate.diff.paths)
        still_red = starts_all_red(old) and no_test_passes(old.sensor, candidate.readings[name])
        if touched and still_red and change.kind != ChangeKind.REVERT:
            reading = candidate.readings[name]
            failures = describe_failure(name, old, reading, failing(reading))
            reason = f"No test passes yet, so this change must make one pass.\n{failures}"
            raise Rejection("baseline", "refused", reason)


def require_new_tests_pass(candidate: Candidate) -> None:
    """Refuses a candidate if a test that it adds fails. New tests are not rerun."""
    for name, tests in candidate.failures.items():
        old, former = candidate.before[name], candidate.former_ids(name)
        if any(t != WHOLE and old.reading.tests.get(former.get(t, t)) != "passed" for t in tests):
            reason = describe_failure(name, old, candidate.readings[name], tests)
            raise Rejection("baseline", "refused", reason, failed=(name, tests))


def rerun_failures(
    runner: SensorRunner,
    state: GateState,
    settings: Settings,
    candidate: Candidate,
    own_commit: str | None = None,
) -> tuple[Candidate, Rejection | None]:
    """Reruns the new failures with and without the change, and saves those that are flaky.

    Returns the candidate with flaky failures counted as passed, and a rejection if any is real.
    The first rerun of a whole sensor is on `own_commit`, where it also tells a break from a race.
    """
    tip, commit, failures = candidate.diff.old, candidate.diff.new, candidate.failures
    for name, tests in failures.items():
        old, reading = candidate.before[name], candidate.readings[name]
        reruns = _reruns(runner, state, settings, candidate, name, commit, reading)
        whole = WHOLE in tests
        enough = enough_reruns(
            whole=whole,
            passes=old.passes if whole else runner.times_passed(old.sensor, tests),
            refused_before=runner.last_refused.get(name) == tip,
        )
        failed_again = False
        if own_commit and whole:
            own = runner.read(own_commit, {name: old.sensor})[name]
            failed_again = own.ran and not passes(old, own, WHOLE)
        # A number is noisy whatever its command prints.
        noisy = old.sensor.kind == "number"
        result = reruns.against(tip, tests, None if noisy else enough, failed_again and not noisy)
        flaky = [*candidate.flaky, *state.add_flaky(name, result.flaky)]
        candidate = replace(candidate, flaky=flaky)
        if result.broken:
            reason = f"{describe_failure(name, old, reading, result.broken)}\n{result.counts}"
            runner.last_refused[name] = tip
            if whole and result.parent_passes and old.sensor.when == "merge":
                state.add_passes(name, result.parent_passes)
            return candidate, Rejection("baseline", "refused", reason, failed=(name, result.broken))
        # It may be a disturbance, such as a port in use, which could hide a real break.
        if result.stale:
            if old.sensor.when == "merge":
                now = _read_again(runner, tip, name, old.sensor)
                with state.update() as update:
                    update.record({name: advance(old, tip, now)})
            reason = f"Sensor {name} now fails without this change too."
            return candidate, Rejection("baseline", "deferred", reason)
        runner.remember(commit, old.sensor, result.reading)
        candidate = replace(candidate, readings={**candidate.readings, name: result.reading})
    return candidate, None


def hold_input(
    runner: SensorRunner,
    state: GateState,
    settings: Settings,
    candidate: Candidate,
    undoes: Decided | None,
) -> SensorInput:
    """Returns what the checks for holds are given about a candidate that has passed."""

    def still_failing(name: str, commit: str, reading: Reading, tests: Sequence[str]) -> list[str]:
        reruns = _reruns(runner, state, settings, candidate, name, commit, reading)
        result = reruns.second_chance(tests)
        runner.remember(commit, candidate.before[name].sensor, result.reading)
        return result.broken

    return SensorInput(
        diff=candidate.diff,
        sources=candidate.sources,
        before=candidate.before,
        after=candidate.readings,
        renamed=candidate.renamed,
        undoes=undoes,
        unseen=candidate.coverage.unseen,
        settings=settings,
        run_sensors=runner.read,
        still_failing=still_failing,
    )


def _reruns(
    runner: SensorRunner,
    state: GateState,
    settings: Settings,
    candidate: Candidate,
    name: str,
    commit: str,
    reading: Reading,
) -> Reruns:
    old, former = candidate.before[name], candidate.former_ids(name)
    known, limit = state.now.flaky(name), settings.gate.reruns
    return Reruns(runner, name, old, commit, reading, known, limit, former)
