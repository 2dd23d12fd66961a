"""Takes stack frames out of failures, so that the little room in a hold goes to the cause."""

from dataclasses import replace

from colony.holds.inputs import SensorInput
from colony.sensors.reading import Reading
from colony.sensors.toolchains.registry import matchers
from colony.text import strip_controls


def strip_frames(failure: str) -> str:
    """Returns a failure's text without stack frames, empty lines and what its runner repeats."""
    kept, seen = [], {""}
    for line in matchers().stack_frame.sub("", strip_controls(failure)).splitlines():
        if margin := matchers().failure_margin.match(line):
            if line[margin.end() :].strip() not in seen:
                kept.append(line)
        elif line.strip():
            kept.append(line)
            seen.add(line.strip())
    return "\n".join(kept)


def without_stack_frames(given: SensorInput) -> SensorInput:
    """Returns the input with no frames in the tip's readings, or in those of the runs it makes."""
    return replace(
        given,
        before={
            name: old.model_copy(update={"reading": _stripped(old.reading)})
            for name, old in given.before.items()
        },
        run_sensors=lambda commit, sensors: {
            name: _stripped(reading) for name, reading in given.run_sensors(commit, sensors).items()
        },
    )


def _stripped(reading: Reading) -> Reading:
    if reading.ok:
        return reading
    failures = {test: strip_frames(text) for test, text in reading.failures.items()}
    return reading.model_copy(update={"failures": failures, "output": strip_frames(reading.output)})
