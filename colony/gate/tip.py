"""Follows the branch: measures whatever reached it without passing the gate."""

from dataclasses import dataclass, field

from colony.errors import ColonyError
from colony.gate.flaky import Reruns
from colony.gate.sensor_runner import SensorRunner
from colony.gate.state import GateState
from colony.git.branch import Branch
from colony.git.repo import Repo
from colony.journal.events import Noted
from colony.sensors import baseline as baselines
from colony.sensors.baseline import (
    WHOLE,
    Baseline,
    failing,
    fails_without_naming_tests,
    new_failures,
    tail,
)
from colony.sensors.detect import detect, refreshed, runs_tests
from colony.sensors.reading import Reading
from colony.settings import Sensor, Settings
from colony.text import one_line


def cannot_run(name: str, sensor: Sensor, reading: Reading) -> ColonyError:
    return ColonyError(
        f"Sensor {name} (`{one_line(sensor.command)}`) cannot run:\n{tail(reading.output)}",
        f"Make it run in a clean checkout, or set [sensors.{name}] or [workspace] in colony.toml.",
    )


@dataclass
class Tip:
    repo: Repo
    branch: Branch
    memory: GateState
    runner: SensorRunner
    settings: Settings
    _seen: bool = False
    _dropped: set[str] = field(default_factory=set)

    def follow(self, *, fresh: bool = False) -> str:
        """The tip, measured. With `fresh`, no earlier reading of a merge sensor is trusted."""
        commit = self.branch.tip()
        if fresh or not self._seen or commit != self.memory.ledger.tip:
            self.measure(commit, fresh=fresh)
            self._seen = True
        return commit

    def measure(self, commit: str, *, fresh: bool) -> None:
        sensors = self._sensors(commit)
        kept = {
            name: old
            for name, old in self.memory.baselines.items()
            if old.sensor == sensors.get(name) and self._leads_to(old.commit, commit)
        }
        for old in kept.values():
            if not old.trouble:
                self.runner.remember(old.commit, old.sensor, old.reading)
        # A watch sensor that has a baseline catches up in the background.
        due = {n: s for n, s in sensors.items() if s.when == "merge" or n not in kept}
        measured = {}
        for name, reading in self.runner.read(commit, due, fresh=fresh).items():
            if self._counts(name, sensors[name], reading, commit):
                measured[name] = self._settle(name, sensors[name], commit, reading, kept.get(name))
            else:
                del sensors[name]
        with self.memory.journal.together():
            self.memory.set_tip(commit, sensors)
            self.memory.record(measured)

    def _leads_to(self, old: str, new: str) -> bool:
        return old == new or bool(self.repo.resolve(old) and self.repo.is_ancestor(old, new))

    def _sensors(self, commit: str) -> dict[str, Sensor]:
        if self.settings.sensors:
            return dict(self.settings.sensors)
        kept = self.memory.ledger.sensors if self.memory.ledger.detected else {}
        sensors = refreshed(kept, detect(self.repo.snapshot(commit)).sensors)
        return {name: s for name, s in sensors.items() if s.command not in self._dropped}

    def _counts(self, name: str, sensor: Sensor, reading: Reading, commit: str) -> bool:
        """False for a detected sensor that the project turns out not to have."""
        detected = not self.settings.sensors
        if reading.ran:
            empty = sensor.kind == "junit" and not reading.tests
            return not (detected and empty and name not in self.memory.ledger.sensors)
        if not detected:
            raise cannot_run(name, sensor, reading)
        if runs_tests(name, sensor):
            found = detect(self.repo.snapshot(commit)).sensors
            if name in found or sensor in found.values():
                raise cannot_run(name, sensor, reading)
        self._dropped.add(sensor.command)
        text = f"The detected sensor {name} cannot run, and is left out: {one_line(reading.output)}"
        self.memory.journal.add(Noted(text=text, warning=True))
        return False

    def _settle(
        self, name: str, sensor: Sensor, commit: str, reading: Reading, old: Baseline | None
    ) -> Baseline:
        """Failures that are news get a second chance, so that a flake is not taken for red."""
        start = old or baselines.begin(sensor, commit, reading)
        red = (
            [WHOLE]
            if sensor.kind == "exit" and fails_without_naming_tests(sensor, reading)
            else failing(reading)
        )
        if news := new_failures(old, reading) if old else red:
            limit = self.settings.gate.reruns
            reruns = Reruns(
                self.runner, name, start, commit, reading, self.memory.flaky(name), limit
            )
            settled = reruns.second_chance(news)
            self.memory.add_flaky(name, settled.flaky)
            self.runner.remember(commit, sensor, reading := settled.reading)
        return (
            baselines.advance(old, commit, reading)
            if old
            else baselines.begin(sensor, commit, reading)
        )
