"""Finds the set-up command and sensors of a project, and which of them are in force."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import count

from colony.sensors.project_files import Files, named
from colony.sensors.toolchains import go, jvm, make, node, python, rust
from colony.sensors.toolchains.toolchain import Toolchain
from colony.settings import Sensor

TOOLCHAINS: tuple[Toolchain, ...] = (python, node, rust, go, jvm)
_is_manifest = named(*(glob for each in TOOLCHAINS for glob in each.MANIFESTS if glob[:2] != "*."))


@dataclass(frozen=True)
class Detected:
    setup: str | None
    sensors: dict[str, Sensor]
    """The test sensors are named `tests` or `tests-<toolchain>`."""
    offers: dict[str, Sensor]
    """Sensors that a person may want, which are not on by default."""
    manifests: tuple[str, ...] = ()
    """Globs of the files that decide what `setup` installs."""


def detect(files: Files) -> Detected:
    found = {toolchain: toolchain.find(files) for toolchain in TOOLCHAINS}
    # Beside a known runner, `make test` nearly always runs the same tests again.
    if not any(each.tests for each in found.values()):
        found[make] = make.find(files)
    sensors: dict[str, Sensor] = {}
    for toolchain, each in found.items():
        for name, sensor in {"tests": each.tests, **each.checks}.items():
            if sensor:
                sensors[f"{name}-{toolchain.NAME}" if name in sensors else name] = sensor
    offers = {}
    if ".pre-commit-config.yaml" in files:
        offers["pre-commit"] = Sensor(command="pre-commit run --all-files")
    setups = {toolchain: each.setup for toolchain, each in found.items() if each.setup}
    manifests = tuple(glob for toolchain in setups for glob in toolchain.MANIFESTS)
    return Detected(" && ".join(setups.values()) or None, sensors, offers, manifests)


def is_landmark(path: str) -> bool:
    """Whether a change to this file could change the detected set-up command."""
    return _is_manifest(path) or python.marks_src_layout(path)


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
