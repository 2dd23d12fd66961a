"""What the gate remembers between runs: baselines, sensors, flakes and reverts."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from colony.gate import breaker
from colony.journal.events import Decided, Measured, Record, SensorState
from colony.journal.store import Journal
from colony.sensors.baseline import Baseline, health, sensor_state
from colony.settings import Sensor, Settings

KEY = "gate"
KEPT_FLAKES = 1000


class SavedGate(Record):
    tip: str = ""
    """The last tip that was measured."""
    sensors: dict[str, Sensor] = {}
    detected: bool = False
    """The sensors were detected, not configured."""
    flaky: dict[str, list[str]] = {}
    """By sensor."""
    reverted: dict[str, str] = {}
    """The title of each reverted patch, by its id."""


class GateState:
    """Writers hold the journal's transaction and replace whole values, so readers need no lock."""

    def __init__(self, journal: Journal, settings: Settings) -> None:
        self.journal, self._settings = journal, settings
        self.ledger = journal.load(KEY, SavedGate) or SavedGate()
        saved = {name: journal.load(f"baseline:{name}", Baseline) for name in self.ledger.sensors}
        self.baselines = {name: baseline for name, baseline in saved.items() if baseline}
        self.states = self.describe(self.baselines)

    @contextmanager
    def writing(self) -> Iterator[SavedGate]:
        with self.journal.together():
            ledger = self.journal.load(KEY, SavedGate) or SavedGate()
            yield ledger
            self.journal.save(KEY, ledger)
            self.ledger = ledger

    def flaky(self, name: str) -> list[str]:
        return self.ledger.flaky.get(name, [])

    def add_flaky(self, name: str, tests: Sequence[str]) -> list[str]:
        """Returns those that are news."""
        if news := sorted(set(tests).difference(self.flaky(name))):
            with self.writing() as ledger:
                ledger.flaky[name] = [*ledger.flaky.get(name, []), *news][-KEPT_FLAKES:]
        return [test or name for test in news]

    def describe(self, baselines: Mapping[str, Baseline]) -> dict[str, SensorState]:
        return {
            name: sensor_state(name, found, self.flaky(name)) for name, found in baselines.items()
        }

    def set_tip(self, tip: str, sensors: Mapping[str, Sensor]) -> None:
        with self.writing() as ledger:
            if ledger.sensors != sensors:
                breaker.move(self.journal, breaker.rebased)
            for name in ledger.sensors.keys() - sensors.keys():
                self.journal.forget(f"baseline:{name}")
            ledger.tip, ledger.sensors = tip, dict(sensors)
            ledger.detected = not self._settings.sensors

    def record(self, baselines: Mapping[str, Baseline]) -> Measured:
        """Saves these, journals the health of the tip and tells the breaker."""
        with self.journal.together():
            for name, baseline in baselines.items():
                self.journal.save(f"baseline:{name}", baseline)
            merged, states = {**self.baselines, **baselines}, self.states | self.describe(baselines)
            names = [name for name in self.ledger.sensors if name in merged]
            self.baselines = {name: merged[name] for name in names}
            self.states = {name: states[name] for name in names}
            now = self.journal.add(self.health())
            holds = all(sensor.result == "held" for sensor in now.sensors)
            limits = self._settings.breaker
            breaker.move(self.journal, lambda old: breaker.measured(old, limits, now.score, holds))
            if holds and not self.unwatched():
                breaker.move(self.journal, breaker.recovered)
        return now

    def health(self) -> Measured:
        states = list(self.states.values())
        return Measured(commit=self.ledger.tip, score=health(states), sensors=states)

    def unwatched(self) -> dict[str, Baseline]:
        """The watch sensors that have not seen the tip."""
        return {
            name: baseline
            for name, baseline in self.baselines.items()
            if baseline.sensor.when == "watch" and baseline.commit != self.ledger.tip
        }

    def landing_of(self, commit: str) -> Decided | None:
        """How a task's commit landed. None for any other, such as a person's."""
        rows = self.journal.query(
            "SELECT body FROM events WHERE kind = 'Decided' AND instr(body, ?)", (commit,)
        )
        found = (Decided.model_validate_json(body) for (body,) in rows)
        return next((d for d in found if d.result == "landed" and d.commit == commit), None)
