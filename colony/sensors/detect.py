"""Finds the set-up command and sensors of a project, and which of them are in force."""

import re
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, count

from colony.sensors.project_files import Files, named
from colony.sensors.subprojects import Check, Guess, SetupChoice, SetupStep, Subproject, setup_steps
from colony.sensors.testfiles import is_runnable_test, is_test_file
from colony.sensors.toolchains.registry import TOOLCHAINS, matchers
from colony.sensors.toolchains.toolchain import Purpose
from colony.settings import Sensor


@dataclass(frozen=True)
class Detected:
    """The projects of one commit."""

    projects: Sequence[Subproject] = ()
    offers: Mapping[str, Sensor] = field(default_factory=dict)
    """Sensors that a person may want, which are not on by default."""

    @property
    def setup(self) -> str | None:
        """The likeliest set-up of all the projects, as one command."""
        steps = setup_steps(self.projects, SetupChoice())
        return " && ".join(step.shell for step in steps) or None

    @property
    def sensors(self) -> dict[str, Sensor]:
        """The likeliest sensor for each check, before any proof."""
        sensors: dict[str, Sensor] = {}
        for project in self.projects:
            for check in project.checks:
                if (sensor := check.guesses[0].sensor) not in sensors.values():
                    sensors[sensor_name(project, check.purpose, sensor, sensors)] = sensor
        return sensors


def detect(files: Files, scope: str = "") -> Detected:
    """Returns the projects in a commit. With a `scope`, only those that this folder is or holds."""
    found = [(each, each.find(files)) for each in TOOLCHAINS if not each.is_fallback]
    if not any(result.tests for _, result in found):
        found += [(each, each.find(files)) for each in TOOLCHAINS if each.is_fallback]
    projects = []
    for toolchain, result in found:
        name, is_code = toolchain.name, named(*toolchain.source_files)
        origin = f"{name}'s default"
        sensors = {"tests": result.tests, **result.checks}
        checks = [Check(Purpose(key), [Guess(s, origin)]) for key, s in sensors.items() if s]
        manifests = list(toolchain.manifests)
        setups = [
            SetupStep(id=name, command=command, origin=origin, manifests=manifests)
            for command in filter(None, [result.setup])
        ]
        if checks or setups:
            code = list(filter(is_code, files.paths))
            sources = [path for path in code if not is_test_file(path)]
            tests = list(filter(is_runnable_test, code))
            projects.append(Subproject("", name, setups, checks, sources, tests))
    return Detected(projects, {k: s for _, result in found for k, s in result.offers.items()})


def sensor_name(
    project: Subproject, purpose: Purpose, sensor: Sensor, taken: Container[str]
) -> str:
    """Returns a free name for a detected sensor: its purpose, and then its folder or toolchain."""
    folder = re.sub(r"[^\w-]+", "-", sensor.folder).strip("-")
    plain = f"{purpose}-{folder}" if folder else str(purpose)
    numbered = (f"{plain}-{number}" for number in count(2))
    names = chain([plain, f"{plain}-{project.toolchain}"], numbered)
    return next(name for name in names if name not in taken)


def affects_setup(path: str) -> bool:
    """Returns whether a change to this file could change the detected set-up command."""
    return matchers().is_manifest(path) or any(
        toolchain.affects_setup(path) for toolchain in TOOLCHAINS if toolchain.affects_setup
    )


def runs_tests(name: str, sensor: Sensor) -> bool:
    """Returns whether a sensor is a test sensor, by its kind or its name."""
    return sensor.kind == "junit" or name == "tests" or name.startswith("tests-")
