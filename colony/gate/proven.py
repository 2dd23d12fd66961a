"""What the proof leaves behind: the sensors in force, the set-up that works, and the evidence."""

import hashlib
import tomllib
from collections.abc import Sequence
from typing import Literal

from pydantic import Field, ValidationError

from colony.errors import ColonyError
from colony.journal.events import FailedGuess, Proved, Record, SensorProof
from colony.plan.parsing import first_fault
from colony.sensors.definition import definition
from colony.sensors.project_files import Files
from colony.sensors.subprojects import SetupChoice, Subproject
from colony.sensors.toolchains.toolchain import Purpose
from colony.settings import Folder, Sensor, Settings, Shell, Table
from colony.text import clip, join_first, one_line

PROPOSAL_FILE = "colony-setup.toml"


class ProposedWorkspace(Table):
    setup: Shell | None = None


class ProposedSensor(Table):
    kind: Literal["junit", "exit"] = "exit"
    command: Shell = Field(min_length=1)
    folder: Folder = ""


class Proposal(Table):
    """What a `setup` turn may propose. It has no way to widen the sandbox or to copy a file."""

    workspace: ProposedWorkspace = Field(default_factory=ProposedWorkspace)
    sensors: dict[str, ProposedSensor] = Field(min_length=1, max_length=40)

    def as_sensors(self) -> dict[str, Sensor]:
        return {name: Sensor(**dict(proposed)) for name, proposed in self.sensors.items()}


class ProvenSensors(Record):
    """The result of proving a repository's sensors, which is kept until its inputs change."""

    inputs: str = ""
    """A digest of the settings, projects and guesses that it was made from."""
    setup: SetupChoice = SetupChoice()
    sensors: dict[str, Sensor] = {}
    definitions: dict[str, str] = {}
    """By sensor: a digest of the scripts and settings that decide what it runs."""
    proposal: Proposal | None = None
    asked: bool = False
    """Whether a `setup` turn has had its one try at these inputs."""
    evidence: Proved = Field(default_factory=lambda: Proved(at=0))

    @property
    def seen(self) -> set[str]:
        """The names of the projects whose code a sensor is known to see."""
        return {name for proof in self.evidence.sensors for name in proof.sees}

    @property
    def tested(self) -> set[str]:
        """The names of the projects whose own tests a sensor runs."""
        return {name for proof in self.evidence.sensors for name in proof.runs_tests_of}

    @property
    def has_test_sensor(self) -> bool:
        return any(proof.purpose == Purpose.TESTS for proof in self.evidence.sensors)

    def proof_of(self, sensor: Sensor) -> SensorProof | None:
        """Returns the proof of the sensor in force that has this command."""
        return next((each for each in self.evidence.sensors if each.command == sensor.shell), None)

    def outdated(self, files: Files) -> set[str]:
        """Returns the sensors whose scripts or settings have changed since their proof."""
        return {
            name
            for name, sensor in self.sensors.items()
            if self.definitions.get(name) != definition_digest(sensor, files)
        }


def definition_digest(sensor: Sensor, files: Files) -> str:
    """Returns a digest of all that decides what a sensor runs."""
    return _digest(sorted(definition(sensor, files, files.paths).items()))


def inputs_digest(settings: Settings, scope: str, projects: Sequence[Subproject]) -> str:
    """Returns a digest of what the choice of sensors is made from."""
    shapes = [
        (project.name, bool(project.sources), bool(project.tests), project.checks)
        for project in projects
    ]
    setups = [step.id for project in projects for step in project.setups]
    return _digest([settings.sensors, settings.workspace, settings.sandbox, scope, shapes, setups])


def read_proposal(files: Files) -> Proposal:
    """Returns what a `setup` turn left in its worktree, or raises with what is wrong with it."""
    if (text := files.read(PROPOSAL_FILE)) is None:
        raise ColonyError(f"It wrote no {PROPOSAL_FILE}.")
    try:
        return Proposal.model_validate(tomllib.loads(text))
    except ValidationError as error:
        raise ColonyError(f"{PROPOSAL_FILE} is not valid: {first_fault(error)}.") from error
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise ColonyError(f"{PROPOSAL_FILE} is not valid TOML: {one_line(str(error))}.") from error


def describe_failures(failed: Sequence[FailedGuess], limit: int = 12) -> str:
    """Lists what was tried and why each failed, for a person or for the `setup` turn."""
    lines = [
        (f"- `{one_line(guess.command, 300)}`, from " if guess.command else "- ")
        + f"{guess.origin}: "
        + clip(guess.cause, 1200).replace("\n", "\n    ")
        for guess in failed[:limit]
    ]
    return "\n".join(lines) or "- Nothing: no workflow, task file or manifest names a test command."


def no_test_sensor(evidence: Proved) -> ColonyError:
    """Returns the error that ends a run in which no way to run the project's tests was found."""
    return ColonyError(
        f"No command was found that runs the tests of {join_first(evidence.untested)}, "
        f"passes, and fails when the code is broken. Tried:\n{describe_failures(evidence.failed)}",
        "Fix the cause above, or put what works in a fresh clone into colony.toml, and check it "
        "with `colony init`:\n\n"
        '[workspace]\nsetup = "the command that installs its dependencies"\n\n'
        '[sensors.tests]\ncommand = "the command that runs its tests"',
    )


def _digest(facts: object) -> str:
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:16]
