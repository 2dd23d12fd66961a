"""Holds a new test file in which no sensor runs a test, since it only looks like evidence."""

import re
from collections.abc import Container, Mapping

from colony.git.diff import Diff
from colony.holds.hold import FoundHold, HoldKind
from colony.holds.inputs import SensorInput
from colony.holds.missing_tests import CaseIndex, Moves
from colony.holds.old_tests import has_exit_code_suite
from colony.holds.unread_tests import assertion_lines
from colony.holds.weakened_tests import Sources, read_tests
from colony.sensors.project_files import folder_of, name_of
from colony.sensors.reading import Reading
from colony.sensors.testfiles import is_data, is_test_module
from colony.text import join_first

MOST_READ = 20
"""How many earlier test files are read to see whether their folder runs."""


def uncollected_tests(given: SensorInput) -> list[FoundHold]:
    """Holds each new test file of which no report has a test, if the reports would show one."""
    if given.undoes or has_exit_code_suite(given):
        return []
    diff, readings = given.diff, dict(given.after)
    if not _uncollected(given, readings):
        return []
    background = {
        name: sensor
        for name, sensor in given.settings.sensors.items()
        if sensor.when == "watch" and sensor.kind != "number" and name not in readings
    }
    if any(sensor.kind == "exit" for sensor in background.values()):
        return []
    readings |= given.run_sensors(diff.new, background)
    examples = join_first(sorted(_reported(readings)), 3)
    elsewhere = f" Tests run in {examples}." if examples else ""
    return [
        FoundHold(
            HoldKind.TEST_UNCOLLECTED,
            path,
            f"No sensor runs a test in this new file, so it shows nothing.{elsewhere}"
            f" It is:\n{(diff.after.read(path) or '')[:600]}",
        )
        for path in _uncollected(given, readings)
    ]


def _reported(readings: Mapping[str, Reading]) -> set[str]:
    return {file for reading in readings.values() for file in reading.files.values()}


def _uncollected(given: SensorInput, readings: Mapping[str, Reading]) -> list[str]:
    """Returns the new test files in which no test ran.

    It returns none if a new test ran whose file is unknown, since that could be in any of them.
    """
    diff, collected = given.diff, _reported(readings)
    paths = new_test_files(diff, given.sources, collected)
    if not paths or not any(reading.tests for reading in readings.values()):
        return []
    names, ran = CaseIndex(given.sources.new), set()
    for name, reading in readings.items():
        earlier = given.before[name].reading.tests if name in given.before else {}
        for test in reading.tests.keys() - earlier.keys():
            # A report may name no file, or the one that inherits or includes the test.
            file = reading.files.get(test)
            placed = file is not None and file in diff.after
            if placed and names.find(test, file):
                continue
            if case := names.find(test, None):
                ran.add(case.name)
            elif not placed:
                return []
    collected |= {case.path for case in given.sources.new if case.is_test and case.name in ran}
    paths = [path for path in paths if path not in collected]
    apart = _suites_apart(diff, set(map(folder_of, paths)), readings)
    return [path for path in paths if folder_of(path) not in apart]


def _suites_apart(diff: Diff, folders: set[str], readings: Mapping[str, Reading]) -> set[str]:
    """Returns the folders with earlier tests of which none runs: suites that the gate never had."""
    folders = folders - set(map(folder_of, _reported(readings)))
    earlier = [p for p in diff.before.paths if folder_of(p) in folders and is_test_module(p)]
    unplaced = [t for each in readings.values() for t in each.tests if t not in each.files]
    sample = earlier[:MOST_READ] if unplaced else []
    names = CaseIndex(
        c for path in sample for c in read_tests(path, diff.before.read(path) or "").cases
    )
    running = {folder_of(case.path) for test in unplaced if (case := names.find(test, None))}
    return set(map(folder_of, earlier)) - running


def new_test_files(diff: Diff, sources: Sources, known: Container[str]) -> list[str]:
    """Returns the files that a change adds to hold tests, other than the `known` ones.

    A file with no test that Colony can read counts if it is named like one and asserts, unless
    another changed file uses it as a helper.
    """
    added = [f for f in diff.files if f.status == "A" and f.path not in known]
    with_tests = {case.path for case in sources.new if case.is_test}
    found = [f.path for f in added if f.path in with_tests]
    offers = {
        file.path: {name_of(file.path).partition(".")[0]}
        for file in added
        if file.path not in with_tests and is_test_module(file.path)
        if assertion_lines(diff.new_text(file))
    }
    for case in sources.new:
        offers.get(case.path, set()).add(case.name)
    used: set[str] = set()
    for file in diff.present if offers else ():
        if file.path not in offers and not file.binary:
            used.update(re.findall(r"[\w-]+", diff.new_text(file)))
    found += [path for path, names in offers.items() if used.isdisjoint(names)]
    moves = Moves(diff)
    return [path for path in found if not is_data(path) and path not in moves.origins]
