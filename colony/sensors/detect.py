"""Finds a project's set-up command and sensors from its files alone."""

from dataclasses import dataclass

from colony.sensors.project import Files, named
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
