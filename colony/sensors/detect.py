"""Finds the projects in a commit, each with its guesses at a set-up command and sensors."""

import re
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, count

from colony.sensors.guesses import Guesser
from colony.sensors.layout import can_move_projects, find_layout, in_scope
from colony.sensors.own_commands import task_commands, workflow_commands
from colony.sensors.project_files import Files, named
from colony.sensors.subprojects import SetupChoice, Subproject, setup_steps
from colony.sensors.testfiles import is_runnable_test, is_test_file
from colony.sensors.toolchains.registry import TOOLCHAINS, matchers
from colony.sensors.toolchains.toolchain import Purpose, in_test_folder
from colony.sensors.workflows import is_workflow_file, workflow_jobs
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
    """Returns the projects in a commit, or only those that cover the folder `scope`."""
    jobs = workflow_jobs(files)
    tested = {step.folder for job in jobs for step in job.steps if "test" in step.script}
    layout = find_layout(files, {scope, *(f for f in tested if not in_test_folder(f"{f}/"))})
    commands = workflow_commands(layout, jobs) + task_commands(layout)
    scripts = {script for own in commands for script in own.kind.scripts}
    places = in_scope(layout.projects, scope)
    # A command that also checks a project outside the scope would need that one's set-up.
    installed = {place.root or place for place in places}
    usable = [own for own in commands if all((p.root or p) in installed for p in own.extents)]
    guesser = Guesser(layout, usable)
    projects = []
    for place in places:
        is_tool_file = named(*place.toolchain.tool_files)
        code = [path for path in place.code if path not in scripts and not is_tool_file(path)]
        project = Subproject(
            folder=place.folder,
            toolchain=place.toolchain.name,
            setups=guesser.setups(place),
            checks=guesser.checks(place),
            sources=[path for path in code if not is_test_file(path)],
            tests=_tests_among(place.code),
        )
        if place.code or project.setups or project.checks:
            projects.append(project)
    unmarked = (toolchain.find(files) for toolchain in TOOLCHAINS if not toolchain.markers)
    found = chain(unmarked, (place.found for place in layout.projects if not place.folder))
    return Detected(projects, {name: s for each in found for name, s in each.offers.items()})


def _tests_among(code: Sequence[str]) -> list[str]:
    """Returns the files that are named like tests, or else all the code in test folders."""
    return list(filter(is_runnable_test, code)) or list(filter(is_test_file, code))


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
    tests = [matchers().is_manifest, matchers().is_task_file, is_workflow_file, can_move_projects]
    tests += filter(None, (toolchain.affects_setup for toolchain in TOOLCHAINS))
    return any(test(path) for test in tests)


def runs_tests(name: str, sensor: Sensor) -> bool:
    """Returns whether a sensor is a test sensor, by its kind or its name."""
    return sensor.kind == "junit" or name == "tests" or name.startswith("tests-")
