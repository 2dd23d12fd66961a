"""Finds the set-up command and sensors of a project, and which of them are in force."""

import re
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, count

from colony.sensors.layout import Layout, ProjectFolder, can_move_projects, in_scope
from colony.sensors.project_files import Files, join_path, named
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
    layout = Layout(files, [scope] if scope else [])
    places = in_scope(layout.projects, scope)
    if any(place.found.tests for place in places if not place.toolchain.is_fallback):
        places = [place for place in places if not place.toolchain.is_fallback]
    offers = {
        k: s for each in TOOLCHAINS if not each.markers for k, s in each.find(files).offers.items()
    }
    return Detected([_subproject(place) for place in places], offers)


def _subproject(place: ProjectFolder) -> Subproject:
    toolchain, root = place.toolchain, place.root or place
    origin = f"{toolchain.name}'s default"
    guesses: dict[str, list[Guess]] = {}
    for each in dict.fromkeys([root, place]):
        tests = [("tests", sensor) for sensor in (each.found.tests, *each.found.other_tests)]
        for purpose, sensor in [*tests, *each.found.checks.items()]:
            if sensor:
                moved = sensor.model_copy(update={"folder": join_path(each.folder, sensor.folder)})
                guesses.setdefault(purpose, []).append(Guess(moved, origin))
    checks = [Check(Purpose(purpose), found) for purpose, found in guesses.items()]
    setups = [
        SetupStep(
            id=":".join(filter(None, [root.folder, toolchain.name, str(number or "")])),
            folder=root.folder,
            command=command,
            origin=origin,
            manifests=list(toolchain.manifests),
        )
        for number, command in enumerate([root.found.setup, *root.found.other_setups])
        if command
    ]
    is_tool_file = named(*toolchain.tool_files)
    sources = [path for path in place.code if not is_test_file(path) and not is_tool_file(path)]
    test_files = list(filter(is_runnable_test, place.code))
    return Subproject(place.folder, toolchain.name, setups, checks, sources, test_files)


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
    return (
        matchers().is_manifest(path)
        or can_move_projects(path)
        or any(toolchain.affects_setup(path) for toolchain in TOOLCHAINS if toolchain.affects_setup)
    )


def runs_tests(name: str, sensor: Sensor) -> bool:
    """Returns whether a sensor is a test sensor, by its kind or its name."""
    return sensor.kind == "junit" or name == "tests" or name.startswith("tests-")
