"""What the gate keeps between runs: the tip, its sensors and baselines, flakes and reverts."""

import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from pydantic import Field

from colony.gate import breaker
from colony.gate.proven import ProvenSensors
from colony.journal.events import Measured, Record, SensorState
from colony.journal.store import Journal
from colony.sensors.baseline import Baseline, health, sensor_state
from colony.settings import Sensor, Settings

KEY = "gate"
KEPT_FLAKES = 1000


class SavedGate(Record):
    """The gate's state as the journal stores it. Each baseline has a key of its own."""

    tip: str = ""
    """The last tip that was measured."""
    sensors: dict[str, Sensor] = {}
    detected: bool = False
    """Whether the sensors were detected, and not configured."""
    flaky: dict[str, list[str]] = {}
    """By sensor: the tests that have been flaky."""
    reverted: dict[str, str] = {}
    """The title of each reverted patch, by its id."""
    proven: ProvenSensors = Field(default_factory=ProvenSensors)


@dataclass(frozen=True)
class GateSnapshot:
    """The gate's state at one instant. Nothing in it is changed afterwards."""

    saved: SavedGate
    baselines: Mapping[str, Baseline]
    states: Mapping[str, SensorState]
    """The baselines as people are shown them."""

    def flaky(self, name: str) -> list[str]:
        """Returns the tests of a sensor that have been flaky."""
        return self.saved.flaky.get(name, [])

    def describe(self, baselines: Mapping[str, Baseline]) -> dict[str, SensorState]:
        """Returns these baselines as people are shown them."""
        return {name: sensor_state(name, b, self.flaky(name)) for name, b in baselines.items()}

    def health(self) -> Measured:
        """Returns the tip's score, with the state of each sensor."""
        states = list(self.states.values())
        return Measured(commit=self.saved.tip, score=health(states), sensors=states)

    def background_due(self) -> dict[str, Baseline]:
        """Returns the baselines of the background sensors that have not seen the tip."""
        return {
            name: baseline
            for name, baseline in self.baselines.items()
            if baseline.sensor.when == "watch" and baseline.commit != self.saved.tip
        }


def load_snapshot(journal: Journal) -> GateSnapshot:
    """Returns the gate's state as the journal has it."""
    saved = journal.load(KEY, SavedGate) or SavedGate()
    loaded = {name: journal.load(f"baseline:{name}", Baseline) for name in saved.sensors}
    baselines = {name: baseline for name, baseline in loaded.items() if baseline}
    snapshot = GateSnapshot(saved, baselines, {})
    return replace(snapshot, states=snapshot.describe(baselines))


@dataclass
class StateUpdate:
    """The writes of one transaction. Only the writer sees `draft`, until the commit."""

    journal: Journal
    settings: Settings
    draft: GateSnapshot

    def set_tip(self, tip: str, sensors: Mapping[str, Sensor]) -> None:
        """Saves the measured tip and its sensors, and forgets the baselines of any others."""
        old = self.draft.saved.sensors
        if old != sensors:
            breaker.move(self.journal, breaker.rebased)
        for name in old.keys() - sensors.keys():
            self.journal.forget(f"baseline:{name}")
        self._save(tip=tip, sensors=dict(sensors), detected=not self.settings.sensors)

    def set_proven(self, proven: ProvenSensors) -> None:
        """Saves the proof of the sensors, and journals its evidence for the reports."""
        self._save(proven=proven)
        self.journal.add(proven.evidence.model_copy(update={"at": time.time()}))

    def add_flaky(self, name: str, tests: Sequence[str]) -> None:
        kept = [*self.draft.flaky(name), *tests][-KEPT_FLAKES:]
        self._save(flaky=self.draft.saved.flaky | {name: kept})

    def add_reverted(self, titles: dict[str, str]) -> None:
        """Saves patches that may not land again: the title of each, by its id."""
        self._save(reverted=self.draft.saved.reverted | titles)

    def save_baselines(self, baselines: Mapping[str, Baseline]) -> None:
        """Saves these baselines, and keeps the others of the tip's sensors."""
        for name, baseline in baselines.items():
            self.journal.save(f"baseline:{name}", baseline)
        old = self.draft
        merged, states = {**old.baselines, **baselines}, {**old.states, **old.describe(baselines)}
        names = [name for name in old.saved.sensors if name in merged]
        self.draft = GateSnapshot(
            old.saved,
            {name: merged[name] for name in names},
            {name: states[name] for name in names},
        )

    def record(self, baselines: Mapping[str, Baseline]) -> None:
        """Saves these baselines, journals the health of the tip and tells the breaker."""
        self.save_baselines(baselines)
        now = self.journal.add(self.draft.health())
        passing = all(sensor.passing for sensor in now.sensors)
        limits = self.settings.breaker
        breaker.move(self.journal, lambda old: breaker.measured(old, limits, now.score, passing))
        if passing and not self.draft.background_due():
            breaker.move(self.journal, breaker.recovered)

    def _save(self, **fields: object) -> None:
        self.draft = replace(self.draft, saved=self.draft.saved.model_copy(update=fields))
        self.journal.save(KEY, self.draft.saved)


class GateState:
    """Owns the gate's state. Any thread may read `now`, which has only what is committed."""

    def __init__(self, journal: Journal, settings: Settings) -> None:
        self.journal, self._settings = journal, settings
        self.now = load_snapshot(journal)
        self._writing = threading.Lock()

    @contextmanager
    def update(self) -> Iterator[StateUpdate]:
        """Opens a transaction, and replaces `now` with its draft once it has committed.

        It must be the outermost one: write events inside it, and never open it inside
        `journal.together()`, which would put off the commit.
        """
        with self._writing:
            update = StateUpdate(self.journal, self._settings, self.now)

            def publish() -> None:
                self.now = update.draft

            with self.journal.together(committed=publish):
                yield update

    def add_flaky(self, name: str, tests: Sequence[str]) -> list[str]:
        """Saves these tests of a sensor as flaky, and returns the ones that are newly so."""
        if unknown := sorted(set(tests).difference(self.now.flaky(name))):
            with self.update() as update:
                update.add_flaky(name, unknown)
        return [test or name for test in unknown]

    def add_passes(self, name: str, passes: int) -> None:
        """Saves that a sensor has passed on the tip this many more times."""
        with self.update() as update:
            if old := update.draft.baselines.get(name):
                new = old.model_copy(update={"passes": old.passes + passes})
                update.save_baselines({name: new})
