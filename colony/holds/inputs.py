"""What a check for holds is given: before any sensor has run, and after they have passed."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from colony.git.diff import Diff
from colony.holds.weakened_tests import Sources
from colony.journal.events import Decided
from colony.plan.models import Change
from colony.sensors.baseline import Baseline
from colony.sensors.reading import Reading
from colony.settings import Sensor, Settings


@dataclass(frozen=True)
class DiffInput:
    """One change, before any sensor has run on it."""

    diff: Diff
    change: Change
    sensors: Mapping[str, Sensor]
    """The sensors in force on the tip."""
    settings: Settings
    origins: Mapping[str, str]
    """By sensor: the workflow, task file or default that its command came from."""


@dataclass(frozen=True)
class SensorInput:
    """One change or a batch, merged onto the tip, that has passed the sensors."""

    diff: Diff
    sources: Sources
    """The tests in the changed files, as their source shows them."""
    before: Mapping[str, Baseline]
    """By sensor: its baseline on the tip, which has its settings and its reading there."""
    after: Mapping[str, Reading]
    """By sensor: its reading with the change."""
    renamed: Mapping[str, Mapping[str, str]]
    """By sensor: the new id of each test that has one."""
    undoes: Decided | None
    """For a revert, the landing that it takes back."""
    unseen: Mapping[str, Sequence[str]]
    """The changed files of each project whose code no sensor sees, even with the change."""
    settings: Settings
    run_sensors: Callable[[str, Mapping[str, Sensor]], Mapping[str, Reading]]
    """Runs these sensors on any commit."""
    still_failing: Callable[[str, str, Reading, Sequence[str]], list[str]]
    """Given a sensor's name, a commit, its reading and failed tests: those that fail again."""

    def file_of(self, test: str) -> str | None:
        """Returns the file that a test was in on the tip, if a report names it."""
        files = (old.reading.files.get(test) for old in self.before.values())
        return next(filter(None, files), None)
