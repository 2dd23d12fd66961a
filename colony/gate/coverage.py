"""Finds out whether the sensors see the projects that a change touches."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from colony.gate.proven import ProvenSensors
from colony.journal.events import FailedGuess
from colony.sensors.detect import affects_setup, detect
from colony.sensors.layout import first_code_globs
from colony.sensors.project_files import Files, named
from colony.sensors.subprojects import Subproject, is_code, owner
from colony.sensors.testfiles import is_test_file
from colony.settings import Sensor


@dataclass(frozen=True)
class Coverage:
    """What the sensors see, and do not see, of the projects that a change touches."""

    proven: ProvenSensors | None = None
    """The proof with what the change adds to it; None if it adds nothing."""
    new_sensors: Mapping[str, Sensor] = field(default_factory=dict)
    unseen: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The changed code of each project that no sensor sees."""
    failed: Sequence[FailedGuess] = ()
    """The guesses at those projects' test commands that failed their proof."""


@dataclass(frozen=True)
class ProjectMap:
    """The projects of one commit, to tell quickly which of them a path belongs to."""

    projects: Sequence[Subproject]
    starts_project: Callable[[str], bool]
    """Whether a path would be the first code beside a manifest."""

    @classmethod
    def of(cls, files: Files) -> "ProjectMap":
        return cls(detect(files).projects, named(*first_code_globs(files)))

    def is_settled(self, path: str, known: ProvenSensors) -> bool:
        """Returns whether a change to this file needs no new proof.

        That is so if it leaves the projects as they are, and is no code or is seen by a sensor.
        """
        if affects_setup(path) or self.starts_project(path):
            return False
        if not is_code(path):
            return True
        project = owner(self.projects, path)
        if project is None or project.name not in known.seen:
            return False
        return project.name in known.tested or not is_test_file(path)

    def edited(self, paths: Sequence[str]) -> dict[str, list[str]]:
        """Returns those of the paths that are each project's code or tests, by its name."""
        changed = set(paths)
        found = {
            p.name: sorted(changed.intersection([*p.sources, *p.tests])) for p in self.projects
        }
        return {name: files for name, files in found.items() if files}


def unseen_edits(
    paths: Sequence[str],
    before: ProjectMap,
    after: ProjectMap,
    known: ProvenSensors,
    proven: ProvenSensors,
) -> dict[str, list[str]]:
    """Returns the changed files, deleted ones too, that no sensor checks, by project.

    A project is left out if the change brings its first tests, and a sensor runs them.
    """
    had_tests = {project.name for project in before.projects if project.tests}
    first_tests = proven.tested - known.tested - had_tests
    with_code = {p.name for p in (*before.projects, *after.projects) if p.sources}
    unseen: dict[str, set[str]] = {}
    for projects in (before, after):
        for name, files in projects.edited(paths).items():
            if name in with_code - proven.seen - first_tests:
                # Its tests are checked by being run, even if they use none of its code.
                left = [
                    file for file in files if name not in proven.tested or not is_test_file(file)
                ]
                unseen.setdefault(name, set()).update(left)
    return {name: sorted(files) for name, files in unseen.items() if files}
