"""Gathers everything about a passing candidate that needs a second opinion."""

import re

from colony.gate.candidate import Candidate
from colony.holds import old_tests
from colony.holds.hold import FoundHold
from colony.holds.missing_tests import Moves, Names, losses
from colony.journal.events import Decided
from colony.sensors.baseline import Baseline
from colony.sensors.detect import runs_tests
from colony.sensors.testfiles import is_runnable_test, is_test_file

_SUITE = re.compile("test|spec|suite|e2e")
_LINTER = re.compile(
    "lint|type|format|style|ruff|flake8|mypy|pyright|tsc|clippy|prettier|pre-commit"
)


def subtractions(trial: Candidate) -> list[FoundHold]:
    """Each test once: by what the reports show if they do, or else by its source."""
    holds = _vanished(trial) + _unreported(trial)
    lost = {hold.subject for hold in holds}
    holds += [hold for hold in _expectations(trial) if hold.subject not in lost]
    in_source, names = dict(trial.sources.holds), Names(trial.sources.old)
    for hold in holds if in_source else ():
        case = names.find(hold.subject, _file(trial, hold.subject))
        if case and (seen := in_source.pop(case, None)) and hold.kind != "expectation-changed":
            hold.detail += f"\n{seen.detail}"
    return holds + list(in_source.values())


def subtractions_of_revert(trial: Candidate, undoes: Decided) -> list[FoundHold]:
    """The tests that the reverted change added go with it, and those it edited go back."""
    holds = _vanished(trial)
    if len(holds) <= undoes.tests_added:
        return []
    return [hold for hold in holds if _file(trial, hold.subject) not in trial.edit.paths]


def _file(trial: Candidate, test: str) -> str | None:
    files = (old.reading.files.get(test) for old in trial.before.values())
    return next(filter(None, files), None)


def _vanished(trial: Candidate) -> list[FoundHold]:
    return [
        hold
        for name, old in trial.before.items()
        for hold in losses(old.reading, trial.readings[name], trial.renamed[name], old.broken)
    ]


def _unreported(trial: Candidate) -> list[FoundHold]:
    """Test files that go, where an exit code is all that a sensor tells of its tests."""
    reported = {file for old in trial.before.values() for file in old.reading.files.values()}
    if not any(
        _may_test(name, old, trial) and (not reported or _SUITE.search(name + old.sensor.command))
        for name, old in trial.before.items()
        if old.sensor.kind == "exit"
    ):
        return []
    read = {case.path for case in trial.sources.old if case.is_test}
    moves, holds = Moves(trial.edit), []
    for file in trial.edit.files:
        path = file.old_path or file.path
        if path in reported or not is_runnable_test(path):
            continue
        if file.status == "D" and path not in read and path not in moves.origins.values():
            holds.append(
                FoundHold("test-gone", path, f"It was:\n{trial.edit.texts(file)[0][:600]}")
            )
        elif not is_runnable_test(file.path):
            holds.append(
                FoundHold("test-gone", path, f"As {file.path} it is not named like a test.")
            )
    return holds


def _may_test(name: str, old: Baseline, trial: Candidate) -> bool:
    """Whether the sensor had tests to run. A configured command may, unless it names a linter."""
    if old.sensor.kind != "exit":
        return bool(old.reading.tests)
    if not old.reading.ok and not any(map(is_test_file, trial.edit.before.paths)):
        return False
    words = f"{name} {old.sensor.command}"
    configured = bool(trial.settings.sensors) and ("test" in words or not _LINTER.search(words))
    return configured or runs_tests(name, old.sensor)


def _expectations(trial: Candidate) -> list[FoundHold]:
    sensors = {
        name: old.sensor for name, old in trial.before.items() if _may_test(name, old, trial)
    }
    if sensors and (commit := old_tests.earlier_tests(trial.edit)):
        readings = trial.runner.read(commit, sensors)
    else:
        # The tip is the earlier tests on the same code. Only what is red there can be covered up.
        commit = trial.edit.old
        readings = {n: trial.before[n].reading for n in sensors if not trial.before[n].reading.ok}
        if not (readings and old_tests.edits_only_tests(trial.edit)):
            return []
    holds = []
    for name, reading in readings.items():
        old = trial.before[name]
        if tests := old_tests.suspects(old, trial.readings[name], reading, trial.renamed[name]):
            settled = trial.reruns(name, commit, reading).second_chance(tests)
            trial.runner.remember(commit, old.sensor, settled.reading)
            holds += old_tests.holds(name, settled.broken, reading, trial.edit, trial.sources)
    return holds
