"""Decides which sensors are in force on the tip, and measures what reached it past the gate."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import count

from colony.errors import ColonyError
from colony.gate.entry import Rejection
from colony.gate.flaky import Reruns
from colony.gate.sensor_runner import SensorRunner
from colony.gate.state import GateState
from colony.git.branch import Branch
from colony.git.diff import Diff
from colony.git.repo import Repo
from colony.journal.events import Noted
from colony.sensors import baseline as baselines
from colony.sensors.baseline import (
    WHOLE,
    Baseline,
    clip_output,
    describe_failure,
    failing,
    fails_without_naming_tests,
    new_failures,
)
from colony.sensors.detect import detect, runs_tests
from colony.sensors.reading import Reading
from colony.settings import Sensor, Settings
from colony.text import one_line


def cannot_run(name: str, sensor: Sensor, reading: Reading) -> ColonyError:
    """Returns the error that ends a run because a sensor cannot run on the tip."""
    return ColonyError(
        f"Sensor {name} (`{one_line(sensor.command)}`) cannot run:\n{clip_output(reading.output)}",
        f"Make it run in a clean checkout, or set [sensors.{name}] or [workspace] in colony.toml.",
    )


@dataclass
class Tip:
    """Keeps the saved sensors and baselines in step with the branch."""

    repo: Repo
    branch: Branch
    state: GateState
    runner: SensorRunner
    settings: Settings
    _seen: bool = False
    _dropped: set[str] = field(default_factory=set)

    def follow(self, *, fresh: bool = False) -> str:
        """Returns the tip, measuring it if it has moved.

        With `fresh`, no earlier reading of a merge sensor is trusted.
        """
        commit = self.branch.tip()
        if fresh or not self._seen or commit != self.state.now.saved.tip:
            self._measure(commit, fresh=fresh)
            self._seen = True
        return commit

    @property
    def sensors(self) -> dict[str, Sensor]:
        """The sensors in force: those that are configured, or else those that were detected."""
        return self.settings.sensors or self.state.now.saved.sensors

    @property
    def needs_tests(self) -> bool:
        """Whether the project has no sensor yet, so that a change must bring the first tests."""
        return not self.sensors and self.settings.gate.require_tests

    def introduced_by(self, diff: Diff) -> dict[str, Sensor]:
        """Returns the sensors that are detected only with this change."""
        if self.settings.sensors:
            return {}
        return introduced(self.sensors, detect(diff.after).sensors)

    def adopted(
        self, new: Mapping[str, Sensor], readings: Mapping[str, Reading]
    ) -> dict[str, Sensor]:
        """Returns the introduced sensors that count: all but those that ran and found no test."""
        return {
            name: sensor
            for name, sensor in new.items()
            if sensor.kind != "junit"
            or not readings[name].ran
            or set(readings[name].tests.values()) - {"skipped"}
        }

    def require_passing_tests(
        self, new: Mapping[str, Sensor], readings: Mapping[str, Reading], parent: str
    ) -> None:
        """Refuses a change whose new sensors fail, or that brings none where one is needed."""
        for name, sensor in new.items():
            green = baselines.first_baseline(
                sensor, parent, Reading(ok=True, tests={WHOLE: "skipped"})
            )
            if failures := new_failures(green, readings[name]):
                reason = describe_failure(name, green, readings[name], failures)
                raise Rejection("baseline", "refused", reason)
        if self.needs_tests and not new:
            raise Rejection(
                "sensors",
                "refused",
                "The project has no tests, and nothing lands without them. Set up a test runner "
                "that Colony can detect, such as pytest or `npm test`, with a test that passes.",
            )

    def _measure(self, commit: str, *, fresh: bool) -> None:
        """Runs the sensors that are due on a commit, and saves it as the tip."""
        sensors = self._sensors_at(commit)
        kept = {
            name: old
            for name, old in self.state.now.baselines.items()
            if old.sensor == sensors.get(name) and self._leads_to(old.commit, commit)
        }
        for old in kept.values():
            if not old.trouble:
                self.runner.remember(old.commit, old.sensor, old.reading)
        # A background sensor that has a baseline catches up in the background.
        due = {n: s for n, s in sensors.items() if s.when == "merge" or n not in kept}
        measured = {}
        for name, reading in self.runner.read(commit, due, fresh=fresh).items():
            if self._stays_in_force(name, sensors[name], reading, commit):
                measured[name] = self._baseline(
                    name, sensors[name], commit, reading, kept.get(name)
                )
            else:
                del sensors[name]
        with self.state.update() as update:
            update.set_tip(commit, sensors)
            update.record(measured)

    def _leads_to(self, old: str, new: str) -> bool:
        return old == new or bool(self.repo.resolve(old) and self.repo.is_ancestor(old, new))

    def _sensors_at(self, commit: str) -> dict[str, Sensor]:
        if self.settings.sensors:
            return dict(self.settings.sensors)
        kept = self.state.now.saved.sensors if self.state.now.saved.detected else {}
        sensors = refreshed(kept, detect(self.repo.snapshot(commit)).sensors)
        return {name: s for name, s in sensors.items() if s.command not in self._dropped}

    def _stays_in_force(self, name: str, sensor: Sensor, reading: Reading, commit: str) -> bool:
        """Whether a sensor is kept. A detected one that the project turns out to lack is not."""
        detected = not self.settings.sensors
        if reading.ran:
            empty = sensor.kind == "junit" and not reading.tests
            return not (detected and empty and name not in self.state.now.saved.sensors)
        if not detected:
            raise cannot_run(name, sensor, reading)
        if runs_tests(name, sensor):
            found = detect(self.repo.snapshot(commit)).sensors
            if name in found or sensor in found.values():
                raise cannot_run(name, sensor, reading)
        self._dropped.add(sensor.command)
        text = f"The detected sensor {name} cannot run, and is left out: {one_line(reading.output)}"
        self.state.journal.add(Noted(text=text, warning=True))
        return False

    def _baseline(
        self, name: str, sensor: Sensor, commit: str, reading: Reading, old: Baseline | None
    ) -> Baseline:
        """Returns a sensor's baseline on the commit.

        New failures are rerun first, so that a flaky test is not taken for red.
        """
        start = old or baselines.first_baseline(sensor, commit, reading)
        red = (
            [WHOLE]
            if sensor.kind == "exit" and fails_without_naming_tests(sensor, reading)
            else failing(reading)
        )
        if failures := new_failures(old, reading) if old else red:
            limit = self.settings.gate.reruns
            reruns = Reruns(
                self.runner, name, start, commit, reading, self.state.now.flaky(name), limit
            )
            result = reruns.second_chance(failures)
            self.state.add_flaky(name, result.flaky)
            self.runner.remember(commit, sensor, reading := result.reading)
        return (
            baselines.advance(old, commit, reading)
            if old
            else baselines.first_baseline(sensor, commit, reading)
        )


def introduced(kept: Mapping[str, Sensor], found: Mapping[str, Sensor]) -> dict[str, Sensor]:
    """Returns the test sensors in `found` whose toolchain `kept` does not cover."""
    old = {name: sensor.command for name, sensor in kept.items() if runs_tests(name, sensor)}
    now = {name: sensor for name, sensor in found.items() if runs_tests(name, sensor)}
    # A toolchain's command may change with its files. It is new only if the old one still stands.
    replaced = old.keys() - {n for n in old if old[n] in {s.command for s in now.values()}}
    new: dict[str, Sensor] = {}
    for name, sensor in now.items():
        if sensor.command not in old.values() and name not in replaced:
            names = (name if number == 1 else f"{name}-{number}" for number in count(1))
            new[next(free for free in names if free not in kept and free not in new)] = sensor
    return new


def refreshed(kept: Mapping[str, Sensor], found: Mapping[str, Sensor]) -> dict[str, Sensor]:
    """Returns the sensors in force after a person's commits: `kept`, updated from `found`."""
    commands = {sensor.command for sensor in found.values()}
    known = {sensor.command for sensor in kept.values()}
    sensors = dict(kept)
    for name, sensor in found.items():
        outdated = name in kept and kept[name].command not in commands
        if sensor.command not in known and (outdated or name not in kept):
            sensors[name] = sensor
    return sensors | introduced(sensors, found)
