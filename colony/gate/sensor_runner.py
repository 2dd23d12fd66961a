"""Runs sensors on commits, and remembers the readings by tree and settings."""

from collections.abc import Callable, Mapping, Sequence

from colony.gate.state import GateState
from colony.git.repo import Repo
from colony.jobs.regenerate import Regeneration
from colony.jobs.sensors import SensorJob
from colony.sensors.baseline import WHOLE, is_linter
from colony.sensors.findings import new_findings
from colony.sensors.reading import Reading
from colony.sensors.subprojects import SetupChoice
from colony.settings import Sensor

Measure = Callable[[SensorJob], dict[str, Reading]]
"""Runs a sensor job, here or on another machine, and returns the readings by sensor."""

KEPT_READINGS = 200
KEPT_TESTS = 150_000
KEPT_REGENERATIONS = 8


def accept_findings(reading: Reading) -> Reading:
    """Returns a red linter's reading as a pass, with its findings kept as the ones to expect."""
    return reading.model_copy(update={"ok": True, "findings": reading.findings or {}})


class SensorRunner:
    """Runs sensors in one slot, and so for one thread at a time."""

    def __init__(self, repo: Repo, measure: Measure, slot: str, state: GateState) -> None:
        self._repo, self._measure, self._slot, self._state = repo, measure, slot, state
        self._cache: dict[tuple[str, ...], Reading] = {}
        self._runs_everything: set[str] = set()
        self._regenerated: dict[tuple[str, str], Reading] = {}
        self.last_refused: dict[str, str] = {}
        """By sensor: the tip on which it last refused a change."""

    def read(
        self,
        commit: str,
        sensors: Mapping[str, Sensor],
        *,
        fresh: bool = False,
        setup: SetupChoice | None = None,
    ) -> dict[str, Reading]:
        """Returns each sensor's reading on a commit, from the cache unless `fresh`.

        The proof gives a `setup` to try. Without one, the proven set-up is used, and a linter
        passes if it finds only what it found on the tip.
        """
        keys = {name: self._key(commit, sensor, setup) for name, sensor in sensors.items()}
        found = {n: self._cache[key] for n, key in keys.items() if key in self._cache and not fresh}
        if missing := {name: sensor for name, sensor in sensors.items() if name not in found}:
            found |= self._run(self._job(commit, missing, setup))
        for name, key in keys.items():
            self._keep(key, found[name])
        if setup:
            return {name: found[name] for name in sensors}
        return {n: self._without_old_findings(commit, n, s, found[n]) for n, s in sensors.items()}

    def read_broken(
        self, commit: str, name: str, sensor: Sensor, paths: Sequence[str], setup: SetupChoice
    ) -> Reading:
        """Runs a sensor on a commit after giving these files a syntax error."""
        job = self._job(commit, {name: sensor}, setup)
        job.broken = list(paths)
        return self._run(job)[name]

    def regenerate(self, commit: str, what: Regeneration) -> Reading:
        """Runs the command that makes a lock file or generated file again.

        A success is cached, so that splitting a batch does not repeat it.
        """
        key = self._repo.tree(commit), what.model_dump_json()
        if key not in self._regenerated:
            job = self._job(commit, {})
            job.regenerate = what
            reading = self._measure(job).get(what.command, Reading(ran=False))
            if not reading.ok:
                return reading
            self._regenerated = dict(list(self._regenerated.items())[1 - KEPT_REGENERATIONS :])
            self._regenerated[key] = reading
        return self._regenerated[key]

    def remember(
        self, commit: str, sensor: Sensor, reading: Reading, setup: SetupChoice | None = None
    ) -> None:
        """Puts a reading in the cache, in place of any for that tree and sensor."""
        self._keep(self._key(commit, sensor, setup), reading)

    def times_passed(self, sensor: Sensor, tests: Sequence[str]) -> int:
        """Returns in how many of the sensor's remembered readings all of these tests passed."""
        settings = sensor.model_dump_json()
        readings = (reading for key, reading in self._cache.items() if key[1] == settings)
        return sum(all(each.tests.get(test) == "passed" for test in tests) for each in readings)

    def apart(self) -> "SensorRunner":
        """Returns a runner in the same slot that shares no readings with this one."""
        return SensorRunner(self._repo, self._measure, self._slot, self._state)

    def forget(self) -> None:
        """Empties the cache, so that every sensor runs afresh."""
        self._cache.clear()

    def rerun(
        self,
        commit: str,
        name: str,
        sensor: Sensor,
        tests: Sequence[str],
        full: Reading,
        *,
        most_failures: int = 0,
    ) -> Reading:
        """Runs these tests of the `full` reading afresh; everything, if none is given."""
        job = self._job(commit, {name: sensor})
        job.most_failures = most_failures
        if tests:
            job.only = {name: list(tests)}
            job.files = {test: full.files[test] for test in tests if test in full.files}
        reading = self._run(job)[name]
        if reading.ignored_selection:
            self._runs_everything.add(sensor.command)
        return self._without_old_findings(commit, name, sensor, reading)

    def probe(
        self, commit: str, name: str, sensor: Sensor, tests: Sequence[str], full: Reading
    ) -> Reading:
        """Runs these tests alone if the runner can select them, or else reads the whole sensor."""
        if tests and sensor.command not in self._runs_everything:
            return self.rerun(commit, name, sensor, tests, full)
        return self.read(commit, {name: sensor})[name]

    def _job(
        self, commit: str, sensors: Mapping[str, Sensor], setup: SetupChoice | None = None
    ) -> SensorJob:
        setup = setup or self._state.now.saved.proven.setup
        return SensorJob(commit=commit, slot=self._slot, sensors=dict(sensors), setup=setup)

    def _key(self, commit: str, sensor: Sensor, setup: SetupChoice | None) -> tuple[str, ...]:
        setup = setup or self._state.now.saved.proven.setup
        return self._repo.tree(commit), sensor.model_dump_json(), setup.model_dump_json()

    def _without_old_findings(
        self, commit: str, name: str, sensor: Sensor, reading: Reading
    ) -> Reading:
        """Returns a red linter's reading as a pass, if it has no finding that the tip lacks.

        A linter that was red on the tip and lists no findings can tell nothing, and always passes.
        """
        tip = self._state.now.baselines.get(name)
        old = tip.reading.findings if tip and tip.sensor == sensor and tip.reading.ok else None
        if reading.ok or not reading.ran or old is None:
            return reading
        if not old:
            return accept_findings(reading)
        if reading.findings is None:
            return reading
        if new := new_findings(old, reading.findings, self._repo.snapshot(commit)):
            listed = "\n".join(new[:20])
            return reading.model_copy(update={"output": f"New findings:\n{listed}"})
        return reading.model_copy(update={"ok": True})

    def _run(self, job: SensorJob) -> dict[str, Reading]:
        readings = self._measure(job)
        for name, reading in readings.items():
            if not is_linter(name, job.sensors[name]):
                reading.findings = None
            # What pytest reports of a test that ends the run has no name, and is no test.
            reading.tests.pop(WHOLE, None)
        return readings

    def _keep(self, key: tuple[str, ...], reading: Reading) -> None:
        self._cache.pop(key, None)
        if reading.ran:
            self._cache[key] = reading
        while len(self._cache) > KEPT_READINGS or (
            len(self._cache) > 2 and sum(len(r.tests) for r in self._cache.values()) > KEPT_TESTS
        ):
            del self._cache[next(iter(self._cache))]
