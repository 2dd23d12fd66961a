"""The projects inside one repository, each with its guesses at a set-up command and sensors.

Detection only guesses. The gate tries the guesses in order, and keeps those that pass their proof.
"""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from colony.journal.events import Record
from colony.sensors.project_files import is_within
from colony.sensors.toolchains.registry import matchers
from colony.sensors.toolchains.toolchain import Purpose
from colony.settings import Sensor


class SetupStep(Record):
    """A command that installs what one project, or one workspace, needs."""

    id: str = "workspace.setup"
    """Names this guess, and stays the same when a change to a manifest alters the command."""
    folder: str = ""
    command: str
    origin: str = "colony.toml"
    manifests: list[str] = []
    """Globs of the files that decide what it installs."""

    @property
    def shell(self) -> str:
        """The step as one command that runs from the top of the repository."""
        return f"(cd {shlex.quote(self.folder)} && {self.command})" if self.folder else self.command


class SetupChoice(Record):
    """What the proof has settled about set-up, so that every job installs the same things."""

    scope: str = ""
    """The folder that the run is confined to; empty for the whole repository."""
    skipped: list[str] = []
    """The ids of the guesses that failed."""
    command: str | None = None
    """The command that a `setup` turn proposed, in place of all guesses."""
    env_examples: bool = False
    """Each worktree gets a tracked `.env.example` as the ignored `.env` beside it."""


@dataclass(frozen=True)
class Guess:
    """A sensor that a project may have."""

    sensor: Sensor
    origin: str
    """Where it comes from, for people: a workflow's file, a task file, or a toolchain's default."""


@dataclass(frozen=True)
class Check:
    """One thing that a project checks, with the sensors that may do it, the likeliest first.

    Projects that share a command, as the members of a workspace do, have equal sensors in their
    guesses. Such a sensor runs once.
    """

    purpose: Purpose
    guesses: Sequence[Guess]


@dataclass(frozen=True)
class Subproject:
    """The code of one toolchain in one folder, apart from the projects nested in it."""

    folder: str
    """From the top of the repository, which is itself the empty string."""
    toolchain: str
    setups: Sequence[SetupStep] = ()
    """The set-up guesses, the likeliest first. A workspace's members have those of its root."""
    checks: Sequence[Check] = ()
    sources: Sequence[str] = ()
    """Its code, without tests and without the files that configure or start its tools."""
    tests: Sequence[str] = ()
    """Its files that hold tests."""

    @property
    def name(self) -> str:
        """A name that is unique in the repository, such as `frontend (node)`."""
        return f"{self.folder or '.'} ({self.toolchain})"

    def setup(self, choice: SetupChoice) -> SetupStep | None:
        """Returns the first set-up guess that has not failed."""
        return next((step for step in self.setups if step.id not in choice.skipped), None)


def setup_steps(projects: Sequence[Subproject], choice: SetupChoice) -> list[SetupStep]:
    """Returns the set-up of each project, with a step that several share listed once."""
    steps = (project.setup(choice) for project in projects)
    return list({step.id: step for step in steps if step}.values())


def is_code(path: str) -> bool:
    """Returns whether a file is source code, or a test, in a language that Colony knows."""
    return matchers().is_code(path)


def owner(projects: Sequence[Subproject], path: str) -> Subproject | None:
    """Returns the nearest project around a file in its language. The file need not exist."""
    languages = matchers().languages_of(path)
    around = (p for p in projects if p.toolchain in languages and is_within(path, p.folder))
    return max(around, key=lambda project: len(project.folder), default=None)
