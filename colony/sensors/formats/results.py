"""Collects tests from reports, under ids that are unique and free of this machine's paths."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from colony.sensors.project_files import Files, name_of
from colony.sensors.reading import TestResult
from colony.text import clip, escape_surrogates

MESSAGE_BYTES = 2000
# Not `#2`, since titles often end in the number of a bug.
_NUMBER = re.compile(r" \(repeat \d+\)$")


def unnumbered(test: str) -> str:
    """Returns an id without the number that tells it from an earlier test of the same name."""
    return _NUMBER.sub("", test)


class Results:
    """The tests that have been read from one run's reports."""

    def __init__(self, files: Files, root: Path) -> None:
        self.project = files
        self.tests: dict[str, TestResult] = {}
        self.files: dict[str, str] = {}
        self.failures: dict[str, str] = {}
        self.log: list[str] = []
        """What the runner printed into the report and not to its output, such as a build error."""
        self._root = root.resolve()
        self._prefix = f"{self._root}/"
        self._repeats: Counter[str] = Counter()

    def add(self, name: str, result: TestResult, file: str | None, message: str = "") -> None:
        """Records a test, and numbers its id if an earlier test has the same name."""
        test = name = escape_surrogates(self.relative(name))
        while test in self.tests:
            self._repeats[name] += 1
            test = f"{name} (repeat {self._repeats[name] + 1})"
        self.tests[test] = result
        if file:
            self.files[test] = escape_surrogates(file)
        if result != "passed":
            self.failures[test] = clip(self.relative(message).strip(), MESSAGE_BYTES)

    def relative(self, text: str) -> str:
        """Returns the text with the worktree's absolute paths made relative."""
        if "/" not in text:
            return text
        # The parent holds the scratch folder too.
        return (
            text.replace(self._prefix, "")
            .replace(str(self._root), ".")
            .replace(str(self._root.parent), "..")
        )

    def locate(self, tail: str) -> str | None:
        """Returns the project's file whose path is `tail`, or the only one that ends in it."""
        found = self._by_name.get(name_of(tail), ())
        if tail in found:
            return tail
        matches = [path for path in found if path.endswith(f"/{tail}")]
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
    """Formats are tried from the lowest rank, so one that recognises loosely takes a higher."""
