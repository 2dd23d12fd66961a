"""Shows what a sensor sees, by breaking files on purpose and running it again."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from colony.sensors.baseline import failing
from colony.sensors.project_files import Files, is_within, text
from colony.sensors.reading import Reading
from colony.sensors.subprojects import Subproject
from colony.settings import Sensor

_TEST_WORD = re.compile(r"(?i)test|spec|check|\.t$")
SAMPLED_TESTS = 200
"""How many test files are read to see whether they mention the project's code."""


@dataclass
class Probes:
    """Runs one sensor on one commit, with some of its files broken.

    The projects in `group` are broken together, so that a shared sensor is run once for all.
    """

    sensor: Sensor
    clean: Reading
    group: Sequence[Subproject]
    run_broken: Callable[[Sequence[str]], Reading]
    _runs: dict[tuple[str, ...], Reading] = field(default_factory=dict)

    def runs_tests_of(self, project: Subproject, *, alone: bool) -> bool | None:
        """Returns whether the sensor runs the project's own tests, or None if not known yet.

        If the report names the tests' files, one of the project's tests must pass: tests that are
        red whatever the code does guard nothing. Otherwise the sensor must fail when the tests are
        broken.
        """
        clean, own = self.clean, {*project.tests, *project.sources}
        if results := {clean.tests.get(test) for test, file in clean.files.items() if file in own}:
            return "passed" in results
        if clean.tests and clean.tests.keys() <= clean.files.keys():
            return False
        return self._notices(project, lambda each: each.tests, alone=alone)

    def sees_code_of(self, project: Subproject, *, alone: bool) -> bool | None:
        """Returns whether the sensor fails on the project's broken code, or None if not known yet.

        If a failure cannot be traced to one project of the group, `alone` allows a further run.
        """
        if not _found_in(self.clean).isdisjoint(project.sources):
            return True  # it is already failing on that code
        return self._notices(project, lambda each: each.sources, alone=alone)

    def fails_on_broken_code(self) -> bool:
        """Returns whether the sensor fails when the code of the whole group is broken."""
        paths = [path for project in self.group for path in project.sources]
        return bool(_found_in(self.clean)) or (bool(paths) and self._is_worse(self._run(paths)))

    @property
    def has_failed(self) -> bool:
        """Whether any run so far has shown the sensor to fail on a broken file."""
        return bool(_found_in(self.clean)) or any(map(self._is_worse, self._runs.values()))

    def _notices(
        self, project: Subproject, files: Callable[[Subproject], Sequence[str]], *, alone: bool
    ) -> bool | None:
        group = self.group if project in self.group else [project]
        together = [each for each in group if files(each)]
        broken = self._run([path for each in together for path in files(each)])
        if not self._is_worse(broken):
            return False
        if [each.name for each in together] == [project.name] or self._points_to(
            broken, project, files(project)
        ):
            return True
        return self._is_worse(self._run(files(project))) if alone else None

    def _run(self, paths: Sequence[str]) -> Reading:
        if (key := tuple(paths)) not in self._runs:
            self._runs[key] = self.run_broken(paths)
        return self._runs[key]

    def _is_worse(self, broken: Reading) -> bool:
        clean = self.clean
        if not broken.ran or (clean.ok and not broken.ok):
            return True
        if self.sensor.kind == "junit":
            return bool(self._new_failures(broken)) or not broken.tests
        return bool((broken.findings or {}).keys() - (clean.findings or {}).keys())

    def _new_failures(self, broken: Reading) -> list[str]:
        return [test for test in failing(broken) if self.clean.tests.get(test) != "failed"]

    def _points_to(self, broken: Reading, project: Subproject, paths: Sequence[str]) -> bool:
        """Returns whether a failure is in the project's tests, or names one of its broken files."""
        failed = {broken.files.get(test) for test in self._new_failures(broken)} | _found_in(broken)
        if not failed.isdisjoint({*project.tests, *paths}):
            return True
        words = set(re.split(r"""[\s:(),'"]+""", broken.output))
        return not words.isdisjoint(paths)


def may_have_tests(project: Subproject, files: Files) -> bool:
    """Returns whether any file of the project is named like a test, even in an unknown form."""
    inside = (path for path in files.paths if is_within(path, project.folder))
    names = (path.removeprefix(project.folder) for path in inside)
    return bool(project.tests) or any(map(_TEST_WORD.search, names))


def tests_mention_code(project: Subproject, files: Files) -> bool:
    """Returns whether any of the project's tests names one of its modules or their folders.

    Tests that name none have a good reason not to notice when the code is broken.
    """
    paths = (PurePosixPath(path).relative_to(project.folder) for path in project.sources)
    names = {word for path in paths for word in (path.stem, *path.parts[:-1])}
    sample = project.tests[:SAMPLED_TESTS]
    return not sample or any(
        not names.isdisjoint(re.findall(r"[\w-]+", text(files, path))) for path in sample
    )


def _found_in(reading: Reading) -> set[str]:
    """Returns the files that a linter's findings are in."""
    return {finding.partition(": ")[0] for finding in reading.findings or ()}
