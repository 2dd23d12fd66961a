"""Holds a new test file in which no sensor runs a test, since it only looks like evidence."""

import re
from collections.abc import Container, Mapping

from colony.git.diff import Diff
from colony.holds.hold import FoundHold, HoldKind
from colony.holds.inputs import SensorInput
from colony.holds.lost_tests import ASSERTION, has_exit_code_suite
from colony.holds.missing_tests import Moves, Names
from colony.holds.weakened_tests import Sources
from colony.sensors.project_files import folder_of, name_of
from colony.sensors.reading import Reading
from colony.sensors.testfiles import is_data, is_test_module
from colony.text import join_first


def uncollected_tests(given: SensorInput) -> list[FoundHold]:
    """Holds each new test file that no report names, if the reports can be trusted to name it."""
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
    collected = _reported(readings)
    examples = join_first(sorted(collected), 3)
    return [
        FoundHold(
            HoldKind.TEST_UNCOLLECTED,
            path,
            f"No sensor runs a test in this new file, so it shows nothing. Tests run in {examples}."
            f" It is:\n{(diff.after.read(path) or '')[:600]}",
        )
        for path in _uncollected(given, readings)
    ]


def _reported(readings: Mapping[str, Reading]) -> set[str]:
    return {file for reading in readings.values() for file in reading.files.values()}


def _uncollected(given: SensorInput, readings: Mapping[str, Reading]) -> list[str]:
    diff, collected = given.diff, _reported(readings)
    paths = new_test_files(diff, given.sources, collected)
    if not paths or not collected:
        return []
    names = Names(given.sources.new)
    for name, reading in readings.items():
        if reading.tests and not any(file in diff.after for file in set(reading.files.values())):
            return []
        earlier = given.before[name].reading.tests if name in given.before else {}
        for test in reading.tests.keys() - earlier.keys():
            file = reading.files.get(test)
            if file is None or file not in diff.after:
                return []
            # A test may be reported under the file that inherits or includes it.
            if not names.find(test, file) and (case := names.find(test, None)):
                collected.add(case.path)
    # A folder none of whose earlier tests run is a suite that the gate was never given.
    apart = {folder_of(path) for path in diff.before.paths if is_test_module(path)}
    apart -= set(map(folder_of, collected))
    return [path for path in paths if path not in collected and folder_of(path) not in apart]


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
        if ASSERTION.search(diff.new_text(file))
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
