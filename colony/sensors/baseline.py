"""Compares a sensor's reading with what it read before, without side effects."""

import re
from collections import Counter
from collections.abc import Sequence

from colony.journal.events import Record, SensorState
from colony.sensors.failure_line import failure_line
from colony.sensors.reading import Reading
from colony.settings import Sensor
from colony.signals.gaps import share_short
from colony.text import clip, join_first, plural, strip_controls

WHOLE = ""
"""In a list of tests, the sensor as a whole: its exit code or its number."""
LISTED = 20
ROUNDING = 1e-9
_LINTER = re.compile(
    "lint|type|format|style|ruff|flake8|mypy|pyright|tsc|clippy|prettier|pre-commit"
)
_TESTS = re.compile("test|spec|^build")


class Baseline(Record):
    """One sensor's reading of the last commit that it measured, and the tests broken so far."""

    sensor: Sensor
    commit: str
    reading: Reading
    """The last reading in which the sensor ran. A flaky test counts as passed."""
    broken: list[str] = []
    """Tests that fail now and were not red from the start."""
    best: float | None = None
    """The best value that a number sensor has read."""
    trouble: str = ""
    """Why the sensor could not run on `commit`; empty if it ran."""
    unexplained: bool = False
    """Tests began to fail with no change to the code, so they could hide a change's own fault."""
    passes: int = 0
    """How many runs in a row have passed as a whole, on this commit and those before it."""


def failing(reading: Reading) -> list[str]:
    """Returns the ids of the tests that failed."""
    return [test for test, result in reading.tests.items() if result == "failed"]


def fails_without_naming_tests(sensor: Sensor, reading: Reading) -> bool:
    """Returns whether a sensor is red and names no failing test.

    It then cannot tell an old fault from a new one.
    """
    if sensor.kind == "junit":
        return not reading.tests or not (reading.ok or "failed" in reading.tests.values())
    return sensor.kind == "exit" and not reading.ok


def no_test_passes(sensor: Sensor, reading: Reading) -> bool:
    """Returns whether a per-test sensor has tests, and every one fails or is skipped."""
    return sensor.kind == "junit" and bool(reading.tests) and "passed" not in reading.tests.values()


def starts_all_red(baseline: Baseline) -> bool:
    """Returns whether no test of a sensor has passed yet, as in test-first work."""
    no_pass = no_test_passes(baseline.sensor, baseline.reading)
    return no_pass and not (baseline.broken or baseline.trouble)


def is_linter(name: str, sensor: Sensor) -> bool:
    """Returns whether a sensor is a linter or a type checker, by its name or else its command."""
    if sensor.kind != "exit":
        return False
    words = f"{name} {sensor.command}"
    by_name = name.partition("-")[0] in ("lint", "types")
    return by_name or (bool(_LINTER.search(words)) and not _TESTS.search(words))


def shortfall(sensor: Sensor, before: float | None, after: float | None) -> float:
    """Returns how much worse `after` is than `before`: negative if better, 0 if either is None."""
    if before is None or after is None:
        return 0
    return before - after if sensor.direction == "higher" else after - before


def _is_behind(baseline: Baseline, value: float | None) -> bool:
    """Returns whether a value is too far from the best, or short of a target once reached."""
    sensor = baseline.sensor
    reached = sensor.target is not None and shortfall(sensor, sensor.target, baseline.best) <= 0
    return shortfall(sensor, baseline.best, value) > sensor.tolerance + ROUNDING or (
        reached and shortfall(sensor, sensor.target, value) > 0
    )


def _newly_fails_as_a_whole(baseline: Baseline, reading: Reading) -> bool:
    sensor, before = baseline.sensor, baseline.reading
    if not reading.ran:
        return not baseline.trouble
    if sensor.kind != "number":
        failed_before = fails_without_naming_tests(sensor, before)
        return fails_without_naming_tests(sensor, reading) and not failed_before
    worse = shortfall(sensor, before.value, reading.value) > 0
    return (worse and _is_behind(baseline, reading.value)) or (before.ok and not reading.ok)


def file_id(test: str) -> str:
    """Returns the id that a test's file or package is reported under when it fails to load."""
    return test.partition("::")[0]


def was_hidden_by_load_error(baseline: Baseline, test: str) -> bool:
    """Returns whether a test's file failed to load, so that it was red without being named."""
    before = baseline.reading.tests
    return test not in before and before.get(file_id(test)) == "failed"


def new_failures(baseline: Baseline, reading: Reading) -> list[str]:
    """Returns what fails now and did not before, including new tests and WHOLE."""
    tests = [
        test
        for test in failing(reading)
        if baseline.reading.tests.get(test) != "failed"
        and not was_hidden_by_load_error(baseline, test)
    ]
    return [*tests, WHOLE] if _newly_fails_as_a_whole(baseline, reading) else tests


def is_passing(baseline: Baseline) -> bool:
    """Returns whether a sensor ran and something passed, and nothing is broken or worse."""
    sensor, reading = baseline.sensor, baseline.reading
    red = baseline.trouble or baseline.broken or fails_without_naming_tests(sensor, reading)
    return not (red or no_test_passes(sensor, reading) or _is_behind(baseline, reading.value))


def improves(baseline: Baseline, reading: Reading) -> bool:
    """Returns whether a reading repairs at least part of a sensor that is not passing."""
    sensor, before = baseline.sensor, baseline.reading
    if is_passing(baseline) or fails_without_naming_tests(sensor, reading):
        return False
    fixed = any(reading.tests.get(test) != "failed" for test in baseline.broken)
    fixed |= no_test_passes(sensor, before) and not no_test_passes(sensor, reading)
    gained = shortfall(sensor, before.value, reading.value) < 0
    return bool(baseline.trouble) or fails_without_naming_tests(sensor, before) or fixed or gained


def passes(baseline: Baseline, reading: Reading, test: str) -> bool:
    """Returns whether a test, or WHOLE, passes in the reading."""
    if test == WHOLE:
        return not _newly_fails_as_a_whole(baseline, reading)
    return reading.tests.get(test) == "passed"


def mark_flaky_passed(reading: Reading, tests: Sequence[str]) -> Reading:
    """Returns the reading with these flaky tests counted as passed."""
    if not tests:
        return reading
    results = reading.tests | dict.fromkeys(tests, "passed")
    return reading.model_copy(update={"tests": results, "ok": "failed" not in results.values()})


def first_baseline(sensor: Sensor, commit: str, reading: Reading) -> Baseline:
    """Returns a sensor's first baseline, in which failing tests do not count as broken."""
    best, passes = reading.value, int(reading.ok)
    return Baseline(sensor=sensor, commit=commit, reading=reading, best=best, passes=passes)


def advance(old: Baseline, commit: str, reading: Reading, blamed: Sequence[str] = ()) -> Baseline:
    """Returns the baseline after a reading of a later commit, or of the same one again.

    A test that has passed counts as broken for as long as it fails. `blamed` are new tests that
    count as broken too.
    """
    if not reading.ran:
        return old.model_copy(update={"commit": commit, "trouble": reading.output or "No output."})
    new = first_baseline(old.sensor, commit, reading)
    new.passes = old.passes + 1 if reading.ok else 0
    expected = {*old.broken, *blamed}
    if red := failing(reading):
        passed = {test for test, was in old.reading.tests.items() if was == "passed"}
        expected |= passed | {file_id(test) for test in passed.difference(reading.tests)}
        new.broken = [
            t
            for t in red
            if t in expected or (was_hidden_by_load_error(old, t) and file_id(t) in expected)
        ]
        by_itself = commit == old.commit and not set(new.broken) <= set(old.broken)
        new.unexplained = bool(new.broken) and (old.unexplained or by_itself)
    if reading.value is None or shortfall(old.sensor, old.best, reading.value) > 0:
        new.best = old.best
    return new


def without_gain(baseline: Baseline, before: float | None, after: float | None) -> Baseline:
    """Returns a number's baseline without what one landing gained, from `before` to `after`."""
    last, best = baseline.reading.value, baseline.best
    if before is None or after is None or last is None or best is None:
        return baseline
    if shortfall(baseline.sensor, before, after) >= 0:
        return baseline
    reading = baseline.reading.model_copy(update={"value": last - (after - before)})
    return baseline.model_copy(update={"reading": reading, "best": best - (after - before)})


def clip_output(output: str, limit: int = 1500) -> str:
    """Returns the output cut to about `limit` characters: a little of its start, and its end."""
    text = strip_controls(output).strip()
    return text if len(text) <= limit else f"{text[:200]}\n…\n{text[200 - limit :]}"


def describe_failure(name: str, baseline: Baseline, reading: Reading, tests: Sequence[str]) -> str:
    """Returns why a sensor or these of its tests failed, for the next prompt."""
    sensor = baseline.sensor
    if not reading.ran:
        return f"Sensor {name} could not run:\n{clip_output(reading.output)}"
    if named := [test for test in tests if test != WHOLE]:
        shown = [
            f"{t}: {clip(strip_controls(reading.failures.get(t, '')), 500)}" for t in named[:3]
        ]
        rest = [f"Also: {clip(join_first(named[3:]), 600)}"] if named[3:] else []
        return "\n".join([f"Sensor {name}, {plural(len(named), 'failing test')}:", *shown, *rest])
    if sensor.kind == "number" and reading.ok:
        return (
            f"Sensor {name} reads {reading.value}, where {sensor.direction} is better. The last "
            f"value was {baseline.reading.value}, the best {baseline.best}, and the tolerance is "
            f"{sensor.tolerance:g}."
        )
    what = "failed"
    if sensor.kind == "junit":
        what = "failed with no failing test in its report" if reading.tests else "ran no test"
        what = "has no passing test" if no_test_passes(sensor, reading) else what
    output = clip_output(reading.output)
    cause = failure_line(reading.output, baseline.reading.output if baseline.reading.ok else "")
    cause = "" if output.startswith(cause) else f" {cause}"
    return f"Sensor {name} (`{clip(sensor.command, 80)}`) {what}:{cause}\n{output}"


def sensor_state(name: str, baseline: Baseline, flaky: Sequence[str] = ()) -> SensorState:
    """Returns the summary of a baseline that the journal stores and reports show."""
    sensor, reading = baseline.sensor, baseline.reading
    counts = Counter(reading.tests.values())
    passing = is_passing(baseline)
    found = SensorState(
        name=name,
        kind=sensor.kind,
        when=sensor.when,
        result="held" if passing else "failed",
        score=_score(baseline, counts["passed"], counts["failed"]),
        weight=sensor.weight,
        passed=counts["passed"],
        failed=counts["failed"],
        skipped=counts["skipped"],
        value=reading.value,
        target=sensor.target,
        direction=sensor.direction,
        red=list(dict.fromkeys(baseline.broken + failing(reading)))[:LISTED],
        flaky=[test or name for test in flaky][-LISTED:],
        detail="" if passing else describe_failure(name, baseline, reading, baseline.broken),
        seconds=reading.seconds,
    )
    if passing and reading.findings:
        found.failed = sum(reading.findings.values())
        found.red = list(reading.findings)[:LISTED]
    if baseline.trouble:
        found.result = "could-not-run"
        found.score = 0
        found.detail = clip_output(baseline.trouble)
    return found


def _score(baseline: Baseline, passed: int, failed: int) -> float:
    """Returns a sensor's score from 0 to 1, which goes into the health."""
    sensor, value = baseline.sensor, baseline.reading.value
    if sensor.kind == "number":
        aim = sensor.target if is_passing(baseline) else baseline.best
        if aim is None or value is None:
            return 1
        return min(max(1 - share_short(sensor.direction, aim, value), 0), 1)
    reading = baseline.reading
    if fails_without_naming_tests(sensor, reading) or no_test_passes(sensor, reading):
        return 0
    if reading.findings == {}:  # a linter that has been red from the start, and does not say why
        return 0
    return passed / (passed + failed) if failed else 1


def health(states: Sequence[SensorState]) -> float:
    """Returns the weighted mean of the sensors' scores, or 1 if there is no sensor."""
    weight = sum(sensor.weight for sensor in states)
    return sum(sensor.score * sensor.weight for sensor in states) / weight if weight else 1
