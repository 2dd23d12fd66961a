"""The seam between detection and the toolchains."""

from dataclasses import dataclass, field
from typing import Protocol

from colony.sensors.project_files import Files
from colony.settings import Sensor


@dataclass(frozen=True)
class Found:
    setup: str | None = None
    tests: Sensor | None = None
    checks: dict[str, Sensor] = field(default_factory=dict)
    """By what they check: lint, types or coverage."""


class Toolchain(Protocol):
    NAME: str
    MANIFESTS: tuple[str, ...]
    """Globs of the files that decide what set-up installs."""

    def find(self, files: Files) -> Found: ...


def per_test(command: str) -> Sensor:
    return Sensor(kind="junit", command=command)


def coverage(command: str) -> Sensor:
    """It runs the whole suite again, so it watches. A point of slack allows for refactoring."""
    return Sensor(kind="number", command=command, when="watch", tolerance=1)
