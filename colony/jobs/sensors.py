"""Runs sensors on a commit, each in a clean checkout."""

import secrets
import time
from collections.abc import Callable
from pathlib import Path

from colony.jobs import environment
from colony.jobs.attempt import Attempt
from colony.jobs.commit_hook import HookTrial, try_messages
from colony.jobs.context import JobContext
from colony.jobs.regenerate import Regeneration, regenerate
from colony.jobs.slot import GATE_SLOTS, Slot
from colony.journal.events import Record
from colony.sandbox import denials
from colony.sandbox.secrets import mask
from colony.sandbox.shell import ShellResult
from colony.sensors import runners
from colony.sensors.baseline import file_id
from colony.sensors.findings import read_findings
from colony.sensors.formats.results import Results
from colony.sensors.reading import Reading
from colony.sensors.reports import BadReport, read_all_reports
from colony.sensors.subprojects import SetupChoice
from colony.sensors.toolchains.registry import declared
from colony.sensors.toolchains.toolchain import RunRequest
from colony.settings import Sensor
from colony.text import one_line, strip_controls

OUTPUT_CHARACTERS = 8000
NO_REPORT = "It left no report at $COLONY_REPORT."
SYNTAX_ERROR = b")]} Colony broke this file, to see whether a sensor notices. '\n"


class SensorJob(Record):
    """The sensors to run on one commit."""

    commit: str
    slot: str = "gate"
    sensors: dict[str, Sensor]
    only: dict[str, list[str]] = {}
    """By sensor, the ids of the tests to run. A runner that cannot select runs them all."""
    files: dict[str, str] = {}
    """The file of each of those tests, where it is known."""
    most_failures: int = 0
    """After so many failures a runner may stop. With 0 it must not."""
    setup: SetupChoice = SetupChoice()
    broken: list[str] = []
    """Files to give a syntax error after set-up, to see whether the sensors notice."""
    regenerate: Regeneration | None = None
    """A command to run in place of sensors. The one reading has the files that it wrote."""
    hook: HookTrial | None = None
    """Commit messages to try on the project's hook, in place of sensors."""


def run_sensors(
    job: SensorJob, context: JobContext, cancelled: Callable[[], bool]
) -> dict[str, Reading]:
    """Runs a job's sensors and returns their readings. Raises Interrupted if it is cancelled."""
    slot = Slot(context, job.slot, job.setup)
    if job.regenerate:
        return {job.regenerate.command: regenerate(slot, job.commit, job.regenerate, cancelled)}
    if job.hook:
        return try_messages(slot, job.commit, job.hook, cancelled)
    if job.slot not in GATE_SLOTS:
        Attempt(context, slot, "").rescue()
    readings = {}
    problems: dict[str, str] = {}
    for name, sensor in job.sensors.items():
        # Again for each, so that no sensor sees what another wrote.
        problems = problems or slot.prepare(job.commit, clean=True, cancelled=cancelled)
        if problems:
            output = strip_controls("\n".join(problems.values()))
            readings[name] = Reading(ran=False, output=output, failed_setups=list(problems))
            continue
        _break(slot.worktree.path, job.broken)
        # No code of the candidate's has had a chance to put a report here.
        folder = slot.scratch / f"sensor-{secrets.token_hex(4)}"
        folder.mkdir()
        only = job.only.get(name, [])
        request = RunRequest(folder, only, job.files, sensor.folder, job.most_failures)
        readings[name] = _measure(sensor, request, job.commit, slot, cancelled)
    return readings


def _break(root: Path, paths: list[str]) -> None:
    """Starts each file with a line that no language accepts. Links are left alone."""
    for file in (root / path for path in paths):
        if file.is_file() and file.resolve() == file:
            file.write_bytes(SYNTAX_ERROR + file.read_bytes())


def _measure(
    sensor: Sensor, request: RunRequest, commit: str, slot: Slot, cancelled: Callable[[], bool]
) -> Reading:
    """Runs one sensor in the prepared slot, and returns its reading."""
    # In CI mode, runners neither watch for changes nor write missing snapshots.
    command, env = sensor.command, {"CI": "true", "COLONY_REPORT": str(request.report)}
    if sensor.kind == "junit":
        command = runners.with_selection(command, request)
        env |= runners.runner_environment(request)
    sandbox = environment.guard_packages(
        slot.sandbox(env, sensor.folder, for_sensor=True), slot.installed().setup.command
    )
    started = time.time()
    finished = slot.run(command, sandbox, sensor.timeout_seconds, cancelled, sensor.folder)
    reading = Reading(ok=finished.code == 0, output=finished.output, seconds=finished.seconds)
    if finished.ending == "timeout":
        problem: str | None = f"It ran out of time after {sensor.timeout_seconds:g} seconds."
    elif sensor.kind == "junit":
        results = Results(slot.context.repo.snapshot(commit), slot.worktree.path, sensor.folder)
        problem = _read_tests(command, request, slot, finished, results, started)
        _add_results(reading, results, request, sandbox.secrets())
    else:
        problem = runners.missing_command(finished.code, finished.output)
        if sensor.kind == "number" and not problem:
            problem = _read_number(reading, finished.stdout)
        elif not reading.ok:
            # Only the end of the two streams together is kept, and far more of stdout alone.
            streams = (finished.stdout, finished.output)
            reading.findings = read_findings(streams, slot.worktree.path, sensor.folder)
    output = strip_controls(reading.output[-OUTPUT_CHARACTERS:]).strip()
    if not reading.ok:
        failed_tests = (test for test, result in reading.tests.items() if result == "failed")
        said = "\n".join([*(reading.failures.get(test, "") for test in failed_tests), output])
        reading.withheld = denials.explain(sandbox, said, finished.refused_hosts)
        output = f"{output}\n\n{reading.withheld}".strip()
    if problem:
        failed = Reading(ran=False, output=f"{problem}\n{output}".strip(), seconds=finished.seconds)
        failed.withheld = reading.withheld
        if problem == NO_REPORT:
            failed.no_report, failed.ok = True, finished.code == 0
        return failed
    reading.output = output
    return reading


def _read_number(reading: Reading, stdout: str) -> str | None:
    """Sets the reading's value from `stdout`. Returns why there is none, if there is none."""
    reading.value = runners.last_number(stdout)
    if reading.value is not None:
        return None
    last = stdout.strip().rpartition("\n")[2]
    return f"The last line that it printed is not a number: {one_line(last, 80)!r}."


def _read_tests(
    command: str,
    request: RunRequest,
    slot: Slot,
    finished: ShellResult,
    results: Results,
    since: float,
) -> str | None:
    """Reads the reports into `results`. Returns why the sensor could not run, if it could not."""
    limit = slot.context.settings.gate.max_report_mb
    folders = declared(lambda t: t.report_folders(command, results.project))
    sources = [
        [request.report],
        [request.hook_reports],
        [slot.worktree.path / path for path in folders],
    ]
    problem = None
    try:
        if not read_all_reports(sources, results, since, limit):
            problem = NO_REPORT
            # None of the selected tests exists here, and some runners then write nothing.
            if request.only and finished.code == 0:
                return None
    except BadReport as error:
        problem = str(error)
    if results.tests and not problem and finished.code not in runners.CANNOT_START:
        return None
    output = "\n".join([finished.output, *(entry[-OUTPUT_CHARACTERS:] for entry in results.log)])
    if missing := runners.missing_command(finished.code, output):
        return missing
    if finished.code and not results.tests and runners.does_not_build(output):
        return None
    return problem


def _add_results(reading: Reading, results: Results, request: RunRequest, known: list[str]) -> None:
    """Copies the selected tests' results into the reading, with the `known` secrets masked."""
    tests, files, failures = results.tests, results.files, results.failures
    reading.ignored_selection = runners.ignored_selection(request, tests)
    if request.only and not reading.ignored_selection:
        # Runners report the tests that they passed over as skipped, or as empty files that passed.
        wanted = set(request.only)
        tests = {
            test: result
            for test, result in tests.items()
            if result == "failed" or not wanted.isdisjoint((test, file_id(test)))
        }
        files = {test: file for test, file in files.items() if test in tests}
        failures = {test: message for test, message in failures.items() if test in tests}
    reading.tests, reading.files = tests, files
    reading.failures = {test: strip_controls(mask(text, known)) for test, text in failures.items()}
    # A runner that is told to go on after a failure may then exit with 0.
    reading.ok = reading.ok and "failed" not in tests.values()
    log = "\n".join(results.log)[-2 * OUTPUT_CHARACTERS :]
    reading.output = results.relative(f"{reading.output}\n{mask(log, known)}")
