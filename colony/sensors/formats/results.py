"""Collects tests from reports, under ids that are unique and free of this machine's paths."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from colony.sensors.project_files import Files, join_path, name_of
from colony.sensors.reading import TestResult
from colony.text import clip, escape_surrogates

_TMPDIR = re.compile(r"/[\w/.-]{0,200}/c-[0-9a-f]{8}\b")
"""A job's temporary folder, which has another name in every run."""
MESSAGE_BYTES = 2000
# Not `#2`, since titles often end in the number of a bug.
_NUMBER = re.compile(r" \(repeat \d+\)$")


def unnumbered(test: str) -> str:
    """Returns an id without the number that tells it from an earlier test of the same name."""
    return _NUMBER.sub("", test)


class Results:
    """The tests that have been read from one run's reports."""

    def __init__(self, files: Files, root: Path, folder: str = "") -> None:
        self.project = files
        """The files of the whole repository."""
        self.folder = folder
        """Where the command ran, from the top of the repository."""
        self.tests: dict[str, TestResult] = {}
        self.files: dict[str, str] = {}
        self.failures: dict[str, str] = {}
        self.log: list[str] = []
        """What the runner printed into the report and not to its output, such as a build error."""
        self.root = root.resolve()
        self._prefix = f"{self.root}/"
        self._repeats: Counter[str] = Counter()

    def add(self, name: str, result: TestResult, file: str | None, message: str = "") -> None:
        """Records a test, and numbers its id if an earlier test has the same name.

        A subfolder's ids start with that folder, unless they start with a file's whole path.
        """
        name = self.relative(name)
        if self.folder:
            if file and not self._is_from_top(file):
                file = join_path(self.folder, file)
            if not self._is_from_top(name.partition("::")[0]):
                name = f"{self.folder}/{name.removeprefix('./')}"
        test = name = escape_surrogates(name)
        while test in self.tests:
            self._repeats[name] += 1
            test = f"{name} (repeat {self._repeats[name] + 1})"
        self.tests[test] = result
        if file:
            self.files[test] = escape_surrogates(file)
        if result != "passed":
            self.failures[test] = clip(self.relative(message).strip(), MESSAGE_BYTES)

    def add_others(self, other: "Results") -> None:
        """Adds the tests of another report, except those that are here already under any id.

        A runner may write its own report beside the one that Colony asks it for.
        """
        covered = set(self.files.values())
        titles = {test.partition("::")[2].strip() for test in self.tests if test not in self.files}
        for test, result in other.tests.items():
            name, file = test.partition("::")[2], other.files.get(test)
            forms = {name.replace(" > ", " "), name.rpartition(" > ")[2]} - {""}
            if test in self.tests or file in covered or not titles.isdisjoint(forms):
                continue
            self.tests[test] = result
            if file:
                self.files[test] = file
            if test in other.failures:
                self.failures[test] = other.failures[test]
        self.log += other.log

    def _is_from_top(self, path: str) -> bool:
        """Returns whether a path starts at the repository's top, and not at `folder`."""
        if path.startswith((f"{self.folder}/", "/")):
            return True
        return path in self.project and join_path(self.folder, path) not in self.project

    def relative(self, text: str) -> str:
        """Returns the text with the worktree's absolute paths made relative."""
        if "/" not in text:
            return text
        # The parent holds the scratch folder too.
        return (
            _TMPDIR.sub("$TMPDIR", text)
            .replace(self._prefix, "")
            .replace(str(self.root), ".")
            .replace(str(self.root.parent), "..")
        )

    def locate(self, tail: str) -> str | None:
        """Returns the file whose path is `tail`, or the only one that ends in it.

        Files in the command's folder come first.
        """
        found = self._by_name.get(name_of(tail), ())
        for path in (join_path(self.folder, tail), tail):
            if path in found:
                return path
        matches = [path for path in found if path.endswith(f"/{tail}")]
        matches = [path for path in matches if path.startswith(f"{self.folder}/")] or matches
        return matches[0] if len(matches) == 1 else None

    @cached_property
    def _by_name(self) -> dict[str, set[str]]:
        index = defaultdict(set)
        for path in self.project.paths:
            index[name_of(path)].add(path)
        return index


@dataclass(frozen=True)
class ReportFormat:
    """A format of test report, and its reader."""

    writers: tuple[str, ...]
    """The runners that write it, for the error about a report that nothing can read."""
    recognises: Callable[[bytes], bool]
    read: Callable[[bytes, Results], None]
    """Adds a report's tests to the results. Raises ValueError if it is malformed."""
    rank: int = 0
    """Lower ranks are tried first, so a format with a loose `recognises` needs a high rank."""
