"""Says, for `colony init` and the report, what the sensors in force leave unchecked."""

from collections import Counter
from collections.abc import Mapping, Sequence

from colony.gate.proven import ProvenSensors
from colony.sensors.baseline import no_test_passes
from colony.sensors.reading import Reading
from colony.sensors.subprojects import Subproject
from colony.settings import Sensor
from colony.text import one_line, plural

LISTED_FILES = 200


def with_evidence(
    proven: ProvenSensors, projects: Sequence[Subproject], readings: Mapping[str, Reading]
) -> ProvenSensors:
    """Returns the proof with its evidence brought up to these projects and readings."""
    proven = proven.model_copy(deep=True)
    evidence = proven.evidence
    passing, unnamed = set(), set()
    for proof in evidence.sensors:
        if (reading := readings.get(proof.name)) is None:
            continue
        sensor = proven.sensors[proof.name]
        covered = {*proof.runs_tests_of, *proof.may_run_tests_of}
        proof.reading = _in_words(sensor, reading)
        if not no_test_passes(sensor, reading):
            passing |= covered
        if not reading.files or not reading.tests.keys() <= reading.files.keys():
            unnamed |= covered
    evidence.untested = [p.name for p in projects if p.tests and p.name not in passing]
    evidence.unseen = [p.name for p in projects if p.sources and p.name not in proven.seen]
    not_run = _files_not_run(projects, readings, unnamed)
    evidence.not_run = dict(list(not_run.items())[:LISTED_FILES])
    evidence.not_run_total = len(not_run)
    return proven


def _in_words(sensor: Sensor, reading: Reading) -> str:
    if sensor.kind == "junit":
        passed = Counter(reading.tests.values())["passed"]
        return f"{passed:,} of {plural(len(reading.tests), 'test')} pass"
    if reading.findings:
        return f"has {plural(sum(reading.findings.values()), 'old finding')}"
    return "passes" if reading.ok and reading.findings is None else "fails"


def _files_not_run(
    projects: Sequence[Subproject], readings: Mapping[str, Reading], unnamed: set[str]
) -> dict[str, str]:
    """Returns each test file in which no test was seen to run, with the cause.

    `unnamed` are the projects whose sensor does not say which file each test is in.
    """
    ran, causes = set(), {}
    for reading in readings.values():
        for test, file in reading.files.items():
            result = reading.tests.get(test)
            message = one_line(reading.failures.get(test, ""), 150)
            if result == "skipped":
                causes[file] = f"its tests are skipped: {message}".removesuffix(": ")
            elif result == "failed" and "::" not in test:
                causes[file] = f"it fails to load: {message}"
            else:
                ran.add(file)
    found: dict[str, str] = {}
    for project in projects:
        cannot_tell = "its sensor names no files, so it cannot be told"
        usual = cannot_tell if project.name in unnamed else "no sensor ran a test in it"
        found |= {path: causes.get(path, usual) for path in project.tests if path not in ran}
    return found
