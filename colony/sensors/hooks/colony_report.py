"""What the hooks for pytest and unittest share: the selected tests, and the report of one run.

It runs in the project's Python.
"""

from __future__ import annotations

import json
import os
import time

FOLDER = "COLONY_HOOK_REPORTS"


def selected_ids() -> list[str]:
    """Returns the ids of the tests to run, or none if all should run."""
    if not os.environ.get("COLONY_ONLY"):
        return []
    with open(os.environ["COLONY_ONLY"], encoding="utf-8") as file:
        return [test["id"] for test in json.load(file)]


class ReportWriter:
    """The results of one run. Until it is closed, a runner that a test starts reports nothing."""

    def __init__(self) -> None:
        self._folder = os.environ.pop(FOLDER)
        self._tests: dict[tuple[str, str], tuple[str, str]] = {}

    def add(self, file: str, name: str, result: str, message: str = "") -> None:
        """Records a result, unless the test has failed already. `name` is empty for a file."""
        if self._tests.get((file, name), ("", ""))[0] != "failed":
            self._tests[file, name] = result, message[-20_000:]

    def write(self) -> None:
        os.makedirs(self._folder, exist_ok=True)
        path = os.path.join(self._folder, f"{time.time_ns()}-{os.getpid()}.json")
        with open(path, "w", encoding="utf-8") as file:
            json.dump({"python_tests": [key + end for key, end in self._tests.items()]}, file)

    def close(self) -> None:
        os.environ[FOLDER] = self._folder
