"""Finds the set-up under which tests run, and tells a broken worktree from a red test."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from colony.errors import ColonyError
from colony.gate.sensor_runner import SensorRunner
from colony.git.repo import Repo
from colony.jobs.missing_inputs import missing_inputs
from colony.journal.events import FailedGuess
from colony.sensors.baseline import clip_output, failing, is_linter
from colony.sensors.reading import Reading
from colony.sensors.subprojects import SetupChoice, Subproject, setup_steps
from colony.sensors.toolchains.registry import TOOLCHAINS
from colony.sensors.toolchains.toolchain import Purpose
from colony.settings import Sensor, Settings
from colony.text import join_first, one_line


def cannot_run(name: str, sensor: Sensor, reading: Reading) -> ColonyError:
    """Returns the error that ends a run because a sensor cannot run on the tip."""
    return ColonyError(
        f"Sensor {name} (`{one_line(sensor.command)}`) cannot run:\n{clip_output(reading.output)}",
        f"Make it run in a clean checkout, or set [sensors.{name}] or [workspace] in colony.toml.",
    )


@dataclass
class SetupTrials:
    """Runs sensors on one commit, and moves on to other set-up guesses when that helps."""

    repo: Repo
    runner: SensorRunner
    settings: Settings
    commit: str
    projects: Sequence[Subproject]
    choice: SetupChoice
    fixed: bool = False
    """Whether the set-up must stay as it is, because the commit is an agent's change."""
    failed: list[FailedGuess] = field(default_factory=list)
    gave_up: str = ""
    """The output of a project's last set-up guess, if none of its guesses worked."""

    def read(
        self, name: str, sensor: Sensor, group: Sequence[Subproject], *, settled: bool
    ) -> Reading:
        """Returns the sensor's reading under the best set-up for the projects in `group`.

        For a sensor that is `settled`, by an earlier proof, only a set-up that fails is replaced.
        """
        reading = self._read(name, sensor, self.choice)
        while not self.fixed and (steps := self._guessed(reading.failed_setups)):
            self._skip(steps, reading.output)
            reading = self._read(name, sensor, self.choice)
        if self.fixed or settled or sensor.kind == "number" or is_linter(name, sensor):
            return reading
        for choice in self._alternatives(reading, group):
            if _passed(other := self._read(name, sensor, choice)) > _passed(reading):
                self.choice, reading = choice, other
            if reading.ok and _passed(reading):
                break
        if not reading.ok:
            self._require_inputs(reading)
            self._require_nothing_withheld(name, reading)
        return reading

    @property
    def command(self) -> str:
        """The set-up that has been chosen so far, as one command."""
        given = self.settings.workspace.setup
        given = self.choice.command if given is None else given
        steps = setup_steps(self.projects, self.choice)
        return " && ".join(step.shell for step in steps) if given is None else given

    def _read(self, name: str, sensor: Sensor, choice: SetupChoice) -> Reading:
        return self.runner.read(self.commit, {name: sensor}, setup=choice)[name]

    def _guessed(self, ids: Sequence[str]) -> list[str]:
        """Returns those of the set-up steps that are guesses still in use."""
        return [step.id for step in setup_steps(self.projects, self.choice) if step.id in ids]

    def _skip(self, ids: Sequence[str], output: str) -> None:
        """Gives up these set-up guesses, so that their projects go on to the next."""
        for step in setup_steps(self.projects, self.choice):
            if step.id in ids:
                cause = clip_output(output, 1000)
                self.failed.append(
                    FailedGuess(
                        purpose=Purpose.SETUP, command=step.shell, origin=step.origin, cause=cause
                    )
                )
        self.choice = self.choice.model_copy(update={"skipped": [*self.choice.skipped, *ids]})
        if any(project.setups and not project.setup(self.choice) for project in self.projects):
            self.gave_up = output

    def _alternatives(self, first: Reading, group: Sequence[Subproject]) -> Iterator[SetupChoice]:
        """Yields the set-ups that might mend a reading, each built on the best one so far."""
        if first.ok and _passed(first):
            return
        if not self.choice.env_examples and self._has_env_example():
            yield self.choice.model_copy(update={"env_examples": True})
        if self.settings.workspace.setup is not None or self.choice.command is not None:
            return
        # Installing again is slow, so it is only for a reading that a package could mend.
        said = _messages(first, first.failures)
        wanting = [project for project in group if _lacks_package(project, said)]
        for ids in dict.fromkeys(tuple(step.id for step in p.setups) for p in wanting):
            left = [id for id in ids if id not in self.choice.skipped]
            for count in range(1, len(left)):
                skipped = list(dict.fromkeys([*self.choice.skipped, *left[:count]]))
                yield self.choice.model_copy(update={"skipped": skipped})

    def _has_env_example(self) -> bool:
        names = (PurePosixPath(path).name for path in self.repo.snapshot(self.commit).paths)
        return any(name.startswith(".env.") for name in names)

    def _require_inputs(self, reading: Reading) -> None:
        """Ends the run if tests fail for want of files that only the user's checkout has."""
        workspace = self.settings.workspace
        if "copy_files" in workspace.model_fields_set and not workspace.copy_files:
            return
        failed = failing(reading)
        said = _messages(reading, failed)
        checkout = self.repo.checkout
        copied = {file for glob in workspace.copy_files for file in checkout.glob(glob)}
        wanted = [path for path in missing_inputs(checkout, said) if checkout / path not in copied]
        if wanted:
            first = reading.failures.get(failed[0], "") if failed else reading.output
            raise ColonyError(
                f"Tests fail in a fresh clone for want of {join_first(wanted)}, which your "
                f"checkout has and git does not:\n{clip_output(first, 600)}",
                "To give every worktree a copy, which agents can read, add to colony.toml:\n\n"
                f"[workspace]\ncopy = {json.dumps([*workspace.copy_files, *wanted])}\n\n"
                "To go on with those tests red, set `copy = []` there instead.",
            )

    def _require_nothing_withheld(self, name: str, reading: Reading) -> None:
        """Ends the run if tests fail for want of something that the sandbox withholds."""
        chosen = self.settings.sandbox.model_fields_set
        if reading.withheld and not ("env" in chosen and not self.settings.sandbox.env):
            first = next((reading.failures.get(test) for test in failing(reading)), None)
            said = first or reading.output.removesuffix(reading.withheld)
            raise ColonyError(
                f"Sensor {name} fails in the sandbox:\n{clip_output(said, 600)}",
                f"{reading.withheld}\n\n"
                "To go on with those tests red, set `env = []` there instead.",
            )


def _messages(reading: Reading, tests: Iterable[str]) -> str:
    return "\n".join([*(reading.failures.get(test, "") for test in tests), reading.output])


def _lacks_package(project: Subproject, output: str) -> bool:
    """Returns whether the output reads as if the project's set-up had left a package out."""
    own = [toolchain for toolchain in TOOLCHAINS if toolchain.name == project.toolchain]
    return any(re.search(pattern, output) for t in own for pattern in t.missing_package_output)


def _passed(reading: Reading) -> int:
    """Returns how many tests passed, where an exit code of 0 counts as one."""
    if reading.tests:
        return sum(result == "passed" for result in reading.tests.values())
    return int(reading.ok)
