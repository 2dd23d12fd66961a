"""Finds the set-up command and sensors of a project, and which of them are in force."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import count

from colony.sensors.project_files import Files
from colony.sensors.toolchains.registry import TOOLCHAINS, matchers
from colony.settings import Sensor


@dataclass(frozen=True)
class Detected:
    """The set-up command and sensors that all the toolchains find in a project."""

    setup: str | None
    sensors: dict[str, Sensor]
    """The test sensors are named `tests` or `tests-<toolchain>`."""
    offers: dict[str, Sensor]
    """Sensors that a person may want, which are not on by default."""
    manifests: tuple[str, ...] = ()
    """Globs of the files that decide what `setup` installs."""


def detect(files: Files) -> Detected:
    """Returns the set-up command and sensors that the toolchains find in a commit."""
    found = [(each, each.find(files)) for each in TOOLCHAINS if not each.is_fallback]
    if not any(result.tests for _, result in found):
        found += [(each, each.find(files)) for each in TOOLCHAINS if each.is_fallback]
    sensors: dict[str, Sensor] = {}
    offers: dict[str, Sensor] = {}
    setups: list[str] = []
    manifests: list[str] = []
    for toolchain, result in found:
        for name, sensor in {"tests": result.tests, **result.checks}.items():
            if sensor:
                sensors[f"{name}-{toolchain.name}" if name in sensors else name] = sensor
        offers |= result.offers
        if result.setup:
            setups.append(result.setup)
            manifests += toolchain.manifests
    return Detected(" && ".join(setups) or None, sensors, offers, tuple(manifests))


def affects_setup(path: str) -> bool:
    """Returns whether a change to this file could change the detected set-up command."""
    return matchers().is_manifest(path) or any(
        toolchain.affects_setup(path) for toolchain in TOOLCHAINS if toolchain.affects_setup
    )


def runs_tests(name: str, sensor: Sensor) -> bool:
    """Returns whether a sensor is a test sensor, by its kind or its name."""
    return sensor.kind == "junit" or name == "tests" or name.startswith("tests-")


def introduced(kept: Mapping[str, Sensor], found: Mapping[str, Sensor]) -> dict[str, Sensor]:
    """Returns the test sensors in `found` whose toolchain `kept` does not cover."""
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
    """Returns the sensors in force after a person's commits: `kept`, updated from `found`."""
    commands = {sensor.command for sensor in found.values()}
    known = {sensor.command for sensor in kept.values()}
    sensors = dict(kept)
    for name, sensor in found.items():
        outdated = name in kept and kept[name].command not in commands
        if sensor.command not in known and (outdated or name not in kept):
            sensors[name] = sensor
    return sensors | introduced(sensors, found)
