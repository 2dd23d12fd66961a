"""Compares a sensor's reading with what it read before. Pure."""

from collections import Counter
from collections.abc import Sequence

from colony.journal.events import Record, SensorState
from colony.sensors.reading import Reading
from colony.settings import Sensor
from colony.text import clip, join_first, plural, strip_controls

WHOLE = ""
"""In a list of tests, the sensor as a whole: its exit code or its number."""
LISTED = 20
ROUNDING = 1e-9


class Baseline(Record):
    """One sensor on the last commit that it measured, and what that commit still owes."""

    sensor: Sensor
    commit: str
    reading: Reading
    """The last one that ran. A flaky test counts as passed."""
    broken: list[str] = []
    """Tests that fail now and were not red from the start."""
    best: float | None = None
    trouble: str = ""
    """Why it could not run on `commit`."""


def failing(reading: Reading) -> list[str]:
    return [test for test, result in reading.tests.items() if result == "failed"]


def fails_without_naming_tests(sensor: Sensor, reading: Reading) -> bool:
    """It is red and names no failing test, so it cannot tell an old fault from a new one."""
    if sensor.kind == "junit":
        return not reading.tests or not (reading.ok or "failed" in reading.tests.values())
    return sensor.kind == "exit" and not reading.ok


def shortfall(sensor: Sensor, before: float | None, after: float | None) -> float:
    if before is None or after is None:
        return 0
    return before - after if sensor.direction == "higher" else after - before


def _behind(baseline: Baseline, value: float | None) -> bool:
    """Too far from the best value, or short of a target that had been reached."""
    sensor = baseline.sensor
    reached = sensor.target is not None and shortfall(sensor, sensor.target, baseline.best) <= 0
    return shortfall(sensor, baseline.best, value) > sensor.tolerance + ROUNDING or (
        reached and shortfall(sensor, sensor.target, value) > 0
    )


def _fell_as_a_whole(baseline: Baseline, reading: Reading) -> bool:
    sensor, before = baseline.sensor, baseline.reading
    if not reading.ran:
        return not baseline.trouble
    if sensor.kind != "number":
        return fails_without_naming_tests(sensor, reading) and not fails_without_naming_tests(
            sensor, before
        )
    worse = shortfall(sensor, before.value, reading.value) > 0
    return (worse and _behind(baseline, reading.value)) or (before.ok and not reading.ok)


def file_id(test: str) -> str:
    """The id that the test's file or package is reported under when it fails to load."""
    return test.partition("::")[0]


def was_hidden_by_load_error(baseline: Baseline, test: str) -> bool:
    """Whether the test is in a file that failed to load, and so was red without being named."""
    before = baseline.reading.tests
    return test not in before and before.get(file_id(test)) == "failed"


def new_failures(baseline: Baseline, reading: Reading) -> list[str]:
    """What fails now and did not before: new tests too, and WHOLE."""
    tests = [
        test
        for test in failing(reading)
        if baseline.reading.tests.get(test) != "failed"
        and not was_hidden_by_load_error(baseline, test)
    ]
    return [*tests, WHOLE] if _fell_as_a_whole(baseline, reading) else tests


def is_passing(baseline: Baseline) -> bool:
    sensor, reading = baseline.sensor, baseline.reading
    red = baseline.trouble or baseline.broken or fails_without_naming_tests(sensor, reading)
    return not (red or _behind(baseline, reading.value))


def improves(baseline: Baseline, reading: Reading) -> bool:
    """Whether the reading is a step back towards a baseline that does not hold."""
    sensor, before = baseline.sensor, baseline.reading
    if is_passing(baseline) or fails_without_naming_tests(sensor, reading):
        return False
    fixed = any(reading.tests.get(test) != "failed" for test in baseline.broken)
    gained = shortfall(sensor, before.value, reading.value) < 0
    return bool(baseline.trouble) or fails_without_naming_tests(sensor, before) or fixed or gained


def passes(baseline: Baseline, reading: Reading, test: str) -> bool:
    if test == WHOLE:
        return not _fell_as_a_whole(baseline, reading)
    return reading.tests.get(test) == "passed"


def mark_flaky_passed(reading: Reading, tests: Sequence[str]) -> Reading:
    """The reading with these flaky tests counted as passed."""
    if not tests:
        return reading
    results = reading.tests | dict.fromkeys(tests, "passed")
    return reading.model_copy(update={"tests": results, "ok": "failed" not in results.values()})


def begin(sensor: Sensor, commit: str, reading: Reading) -> Baseline:
    return Baseline(sensor=sensor, commit=commit, reading=reading, best=reading.value)


def advance(old: Baseline, commit: str, reading: Reading, blamed: Sequence[str] = ()) -> Baseline:
    """The baseline on a later commit. It only rises; `blamed` are new tests that are owed too."""
    if not reading.ran:
        return old.model_copy(update={"commit": commit, "trouble": reading.output or "No output."})
    new = begin(old.sensor, commit, reading)
    owed = {*old.broken, *blamed}
    if red := failing(reading):
        passed = {test for test, was in old.reading.tests.items() if was == "passed"}
        owed |= passed | {file_id(test) for test in passed.difference(reading.tests)}
        new.broken = [
            t for t in red if t in owed or (was_hidden_by_load_error(old, t) and file_id(t) in owed)
        ]
    if reading.value is None or shortfall(old.sensor, old.best, reading.value) > 0:
        new.best = old.best
    return new


def without_gain(baseline: Baseline, before: float | None, after: float | None) -> Baseline:
    """A number as if the landing that took it from `before` to `after` had never been."""
    last, best = baseline.reading.value, baseline.best
    if before is None or after is None or last is None or best is None:
        return baseline
    if shortfall(baseline.sensor, before, after) >= 0:
        return baseline
    reading = baseline.reading.model_copy(update={"value": last - (after - before)})
    return baseline.model_copy(update={"reading": reading, "best": best - (after - before)})


def tail(output: str, limit: int = 1500) -> str:
    text = strip_controls(output).strip()
    return text if len(text) <= limit else f"{text[:200]}\n…\n{text[200 - limit :]}"


def explain(name: str, baseline: Baseline, reading: Reading, tests: Sequence[str]) -> str:
    """Why these fell, for the next prompt."""
    sensor = baseline.sensor
    if not reading.ran:
        return f"Sensor {name} could not run:\n{tail(reading.output)}"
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
    return f"Sensor {name} (`{clip(sensor.command, 200)}`) {what}:\n{tail(reading.output)}"


def sensor_state(name: str, baseline: Baseline, flaky: Sequence[str] = ()) -> SensorState:
    sensor, reading = baseline.sensor, baseline.reading
    counts = Counter(reading.tests.values())
    held = is_passing(baseline)
    found = SensorState(
        name=name,
        kind=sensor.kind,
        when=sensor.when,
        result="held" if held else "failed",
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
        detail="" if held else explain(name, baseline, reading, baseline.broken),
        seconds=reading.seconds,
    )
    if baseline.trouble:
        found.result, found.score, found.detail = "could-not-run", 0, tail(baseline.trouble)
    return found


def _score(baseline: Baseline, passed: int, failed: int) -> float:
    sensor, value = baseline.sensor, baseline.reading.value
    if sensor.kind == "number":
        aim = sensor.target if is_passing(baseline) else baseline.best
        short = shortfall(sensor, aim, value)
        return max(0, 1 - short / max(abs(aim or 0), abs(value or 0))) if short > 0 else 1
    if fails_without_naming_tests(sensor, baseline.reading):
        return 0
    return passed / (passed + failed) if failed else 1


def health(states: Sequence[SensorState]) -> float:
    """The weighted mean of the scores. With no sensor, nothing is known to be wrong."""
    weight = sum(sensor.weight for sensor in states)
    return sum(sensor.score * sensor.weight for sensor in states) / weight if weight else 1
