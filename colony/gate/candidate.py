"""Runs the sensors on one candidate commit and compares what they read with the baseline."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from colony.gate.entry import Rejection
from colony.gate.flaky import Reruns
from colony.gate.sensor_runner import SensorRunner
from colony.gate.state import GateState
from colony.gate.tip import cannot_run
from colony.git.diff import Diff
from colony.holds.missing_tests import Moves, Names, new_ids
from colony.holds.weakened_tests import Sources
from colony.journal.events import Decided
from colony.plan.models import Change, ChangeKind
from colony.sensors.baseline import (
    WHOLE,
    Baseline,
    advance,
    begin,
    explain,
    failing,
    fails_without_naming_tests,
    improves,
    is_passing,
    new_failures,
    tail,
    was_hidden_by_load_error,
    without_gain,
)
from colony.sensors.detect import detect, introduced
from colony.sensors.reading import Reading
from colony.settings import Sensor, Settings
from colony.text import join_first


@dataclass
class Candidate:
    """Each method is one step, and raises Stop if the candidate fails it."""

    edit: Diff
    sources: Sources
    runner: SensorRunner
    memory: GateState
    settings: Settings
    before: dict[str, Baseline] = field(default_factory=dict)
    readings: dict[str, Reading] = field(default_factory=dict)
    new_sensors: dict[str, Sensor] = field(default_factory=dict)
    renamed: dict[str, dict[str, str]] = field(default_factory=dict)
    """By sensor: the new id of each test that has one."""
    flaky: list[str] = field(default_factory=list)

    def choose(
        self, must_pass: Sequence[str], undoes: Decided | None, concerned: Sequence[str] = ()
    ) -> None:
        """The sensors that judge it, each with its baseline on the tip.

        A watch sensor that is only `concerned` is left out while it can tell nothing.
        """
        tip = self.edit.old
        for name, baseline in self.memory.baselines.items():
            if baseline.sensor.when == "merge":
                self.before[name] = baseline
            elif name in must_pass or name in concerned:
                if baseline.commit != tip:
                    reading = self.runner.read(tip, {name: baseline.sensor})[name]
                    baseline = advance(baseline, tip, reading)
                mute = baseline.trouble or fails_without_naming_tests(
                    baseline.sensor, baseline.reading
                )
                if name in must_pass or not mute:
                    self.before[name] = baseline
        if undoes:
            was = {sensor.name: sensor.value for sensor in undoes.before}
            for sensor in undoes.after:
                if old := self.before.get(sensor.name):
                    self.before[sensor.name] = without_gain(old, was.get(sensor.name), sensor.value)
        if not self.settings.sensors:
            self.new_sensors = introduced(
                self.memory.ledger.sensors, detect(self.edit.after).sensors
            )

    def measure(self) -> None:
        sensors = {name: old.sensor for name, old in self.before.items()} | self.new_sensors
        self.readings = self.runner.read(self.edit.new, sensors)
        for name, reading in self.readings.items():
            if reading.ran:
                continue
            reason = f"Sensor {name} could not run with this change:\n{tail(reading.output)}"
            if name in self.before and sensors[name].when == "merge":
                parent = self.runner.read(self.edit.old, {name: sensors[name]}, fresh=True)[name]
                if not parent.ran:
                    raise cannot_run(name, sensors[name], parent)
            raise Rejection("sensors", "refused", reason)
        self._adopt()
        moves = Moves(self.edit)
        for name, old in self.before.items():
            self.renamed[name] = new_ids(old.reading, self.readings[name], self.sources, moves)

    def _adopt(self) -> None:
        """A detected sensor is kept once it has a test, and all that it has must pass."""
        for name, sensor in list(self.new_sensors.items()):
            reading = self.readings[name]
            if sensor.kind == "junit" and set(reading.tests.values()) <= {"skipped"}:
                del self.new_sensors[name], self.readings[name]
                continue
            green = begin(sensor, self.edit.old, Reading(ok=True, tests={WHOLE: "skipped"}))
            if fell := new_failures(green, reading):
                raise Rejection("baseline", "refused", explain(name, green, reading, fell))
        if (
            not (self.memory.ledger.sensors or self.new_sensors)
            and self.settings.gate.require_tests
        ):
            raise Rejection(
                "sensors",
                "refused",
                "The project has no tests, and nothing lands without them. Set up a test runner "
                "that Colony can detect, such as pytest or `npm test`, with a test that passes.",
            )

    def fell(self, name: str) -> list[str]:
        """A red test under a new id is no more the change's fault than under the old one."""
        old, reading = self.before[name], self.readings[name]
        red = {new for was, new in self.renamed[name].items() if old.reading.tests[was] == "failed"}
        earlier = Names(self.sources.old)
        # A file that loads again shows the red tests that it had, and those that the change adds.
        added = [
            test
            for test in failing(reading)
            if was_hidden_by_load_error(old, test)
            and (file := reading.files.get(test)) in self.edit.paths
            if not earlier.find(test, file)
        ]
        return [test for test in added + new_failures(old, reading) if test not in red]

    def reruns(self, name: str, commit: str, reading: Reading) -> Reruns:
        known, limit = self.memory.flaky(name), self.settings.gate.reruns
        return Reruns(
            self.runner, name, self.before[name], commit, reading, known, limit, self._former(name)
        )

    def repair_first(self, change: Change) -> None:
        """Work waits while a sensor is red and names no test, since it would hide a new fault.

        A repair need not mend everything, but it must mend something.
        """
        ailing = {
            name: old
            for name, old in self.before.items()
            if fails_without_naming_tests(old.sensor, old.reading)
            or (name in change.must_pass and not is_passing(old))
        }
        if not ailing or change.kind == ChangeKind.REVERT:
            return
        if change.kind == ChangeKind.WORK:
            if red := [
                n
                for n, old in ailing.items()
                if fails_without_naming_tests(old.sensor, self.readings[n])
            ]:
                reason = (
                    f"{join_first(red)} is red and cannot tell old from new, so repair comes first."
                )
                raise Rejection("baseline", "deferred", reason)
        elif not any(improves(old, self.readings[name]) for name, old in self.before.items()):
            reasons = [explain(n, old, self.readings[n], old.broken) for n, old in ailing.items()]
            raise Rejection("baseline", "refused", "\n".join(["It repairs no sensor.", *reasons]))

    def compare(self) -> None:
        fell = {name: tests for name in self.before if (tests := self.fell(name))}
        for name, tests in fell.items():
            self._new_tests_pass(name, tests)
        for name, tests in fell.items():
            self._rerun(name, tests)

    def _former(self, name: str) -> dict[str, str]:
        return {new: was for was, new in self.renamed[name].items()}

    def _new_tests_pass(self, name: str, tests: list[str]) -> None:
        """A new test is the change's own, flaky or not."""
        old, former = self.before[name], self._former(name)
        if any(t != WHOLE and old.reading.tests.get(former.get(t, t)) != "passed" for t in tests):
            raise Rejection("baseline", "refused", explain(name, old, self.readings[name], tests))

    def _rerun(self, name: str, tests: list[str]) -> None:
        old, reading = self.before[name], self.readings[name]
        settled = self.reruns(name, self.edit.new, reading).against(self.edit.old, tests)
        self.flaky += self.memory.add_flaky(name, settled.flaky)
        if settled.broken:
            reason = f"{explain(name, old, reading, settled.broken)}\n{settled.counts}"
            raise Rejection("baseline", "refused", reason)
        if WHOLE in settled.stale:
            if old.sensor.when == "merge":
                now = self.runner.read(self.edit.old, {name: old.sensor}, fresh=True)[name]
                if not now.ran:
                    raise cannot_run(name, old.sensor, now)
                self.memory.record({name: advance(old, self.edit.old, now)})
            raise Rejection(
                "baseline", "deferred", f"Sensor {name} now fails without this change too."
            )
        self.readings[name] = settled.reading
        self.runner.remember(self.edit.new, old.sensor, settled.reading)

    def after(self) -> dict[str, Baseline]:
        """The baselines once the candidate is the tip. Watch sensors keep their own."""
        commit = self.edit.new
        risen = {
            name: begin(s, commit, self.readings[name]) for name, s in self.new_sensors.items()
        }
        for name, old in self.before.items():
            if old.sensor.when == "merge":
                owed = [self.renamed.get(name, {}).get(test, test) for test in old.broken]
                risen[name] = advance(old, commit, self.readings[name], owed)
        return risen

    @cached_property
    def added(self) -> Counter[str | None]:
        """How many new tests each file has."""
        added: Counter[str | None] = Counter()
        for name, reading in self.readings.items():
            old = self.before[name].reading.tests if name in self.before else {}
            new = reading.tests.keys() - old.keys() - set(self.renamed.get(name, {}).values())
            added.update(map(reading.files.get, new))
        return added
