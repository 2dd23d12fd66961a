"""Runs sensors on commits, and remembers the readings by tree and settings."""

from collections.abc import Callable, Mapping, Sequence

from colony.git.repo import Repo
from colony.jobs.sensors import SensorJob
from colony.sensors.baseline import WHOLE
from colony.sensors.reading import Reading
from colony.settings import Sensor

Measure = Callable[[SensorJob], dict[str, Reading]]

KEPT_READINGS = 200
KEPT_TESTS = 150_000


class SensorRunner:
    """Runs sensors in one slot, and so for one thread at a time."""

    def __init__(self, repo: Repo, measure: Measure, slot: str) -> None:
        self._repo, self._measure, self._slot = repo, measure, slot
        self._cache: dict[tuple[str, str], Reading] = {}
        self._runs_everything: set[str] = set()

    def read(
        self, commit: str, sensors: Mapping[str, Sensor], *, fresh: bool = False
    ) -> dict[str, Reading]:
        """Returns each sensor's reading on a commit, from the cache unless `fresh`."""
        tree = self._repo.tree(commit)
        keys = {name: (tree, sensor.model_dump_json()) for name, sensor in sensors.items()}
        found = {n: self._cache[key] for n, key in keys.items() if key in self._cache and not fresh}
        if missing := {name: sensor for name, sensor in sensors.items() if name not in found}:
            found |= self._run(SensorJob(commit=commit, slot=self._slot, sensors=missing))
        for name, key in keys.items():
            self._keep(key, found[name])
        return {name: found[name] for name in sensors}

    def remember(self, commit: str, sensor: Sensor, reading: Reading) -> None:
        """Puts a reading in the cache, in place of any for that tree and sensor."""
        self._keep((self._repo.tree(commit), sensor.model_dump_json()), reading)

    def rerun(
        self, commit: str, name: str, sensor: Sensor, tests: Sequence[str], full: Reading
    ) -> Reading:
        """Runs these tests of the `full` reading afresh; everything, if none is given."""
        job = SensorJob(commit=commit, slot=self._slot, sensors={name: sensor})
        if tests:
            job.only = {name: list(tests)}
            job.files = {test: full.files[test] for test in tests if test in full.files}
        reading = self._run(job)[name]
        if reading.ignored_selection:
            self._runs_everything.add(sensor.command)
        return reading

    def probe(
        self, commit: str, name: str, sensor: Sensor, tests: Sequence[str], full: Reading
    ) -> Reading:
        """Runs these tests in the cheapest way. Where that is a whole run, it is cached."""
        if tests and sensor.command not in self._runs_everything:
            return self.rerun(commit, name, sensor, tests, full)
        return self.read(commit, {name: sensor})[name]

    def _run(self, job: SensorJob) -> dict[str, Reading]:
        readings = self._measure(job)
        for reading in readings.values():
            # What pytest reports of a test that ends the run has no name, and is no test.
            reading.tests.pop(WHOLE, None)
        return readings

    def _keep(self, key: tuple[str, str], reading: Reading) -> None:
        self._cache.pop(key, None)
        if reading.ran:
            self._cache[key] = reading
        while len(self._cache) > KEPT_READINGS or (
            len(self._cache) > 2 and sum(len(r.tests) for r in self._cache.values()) > KEPT_TESTS
        ):
            del self._cache[next(iter(self._cache))]
