"""Which sensors are in force in a project that configures none. Pure."""

from collections.abc import Mapping
from itertools import count

from colony.settings import Sensor


def runs_tests(name: str, sensor: Sensor) -> bool:
    return sensor.kind == "junit" or name == "tests" or name.startswith("tests-")


def introduced(kept: Mapping[str, Sensor], found: Mapping[str, Sensor]) -> dict[str, Sensor]:
    """The test sensors among `found` that belong to a toolchain which `kept` does not cover."""
    old = {name: sensor.command for name, sensor in kept.items() if runs_tests(name, sensor)}
    now = {name: sensor for name, sensor in found.items() if runs_tests(name, sensor)}
    # A toolchain's command may change with its files. It is new only if the old one still stands.
    replaced = old.keys() - {n for n in old if old[n] in {s.command for s in now.values()}}
    new: dict[str, Sensor] = {}
    for name, sensor in now.items():
        if sensor.command not in old.values() and name not in replaced:
            names = (name if number == 1 else f"{name}-{number}" for number in count(1))
            new[next(free for free in names if free not in kept and free not in new)] = sensor
    return new


def refreshed(kept: Mapping[str, Sensor], found: Mapping[str, Sensor]) -> dict[str, Sensor]:
    """After a person's commits: what is detected now, and what was kept, under its own name."""
    commands = {sensor.command for sensor in found.values()}
    known = {sensor.command for sensor in kept.values()}
    sensors = dict(kept)
    for name, sensor in found.items():
        outdated = name in kept and kept[name].command not in commands
        if sensor.command not in known and (outdated or name not in kept):
            sensors[name] = sensor
    return sensors | introduced(sensors, found)
