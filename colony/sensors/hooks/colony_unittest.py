"""Makes unittest's runner, which Django's uses too, report each test and run only those selected.

It runs in the project's Python. Ids have the form of pytest's.
"""

from __future__ import annotations

import os
import re
import sys
import traceback
from collections.abc import Iterator
from typing import Any

from colony_report import FOLDER, ReportWriter, selected_ids  # type: ignore[import-not-found]

_WORKTREE = os.environ.get("COLONY_WORKTREE", "") + os.sep


def install(runner_module: Any) -> None:
    """Wraps `TextTestRunner.run` in the module `unittest.runner`."""
    plain_run = runner_module.TextTestRunner.run

    def run(runner: Any, test: Any) -> Any:
        if not os.environ.get(FOLDER):
            return plain_run(runner, test)
        recorder = Recorder(runner, test)
        try:
            return plain_run(runner, test)
        except BaseException:
            recorder.crash = traceback.format_exc()
            raise
        finally:
            recorder.finish()

    runner_module.TextTestRunner.run = run


class Recorder:
    """Records the results of one run of a suite, and writes them as a report."""

    def __init__(self, runner: Any, suite: Any) -> None:
        self.crash = ""
        if wanted := set(selected_ids()):
            _select(suite, wanted)
        # A suite forgets each test once it has run, and a test may change the current folder.
        self._addresses = {test.id(): _address(test) for test in _tests(suite)}
        self._finished: set[str] = set()
        self._report = ReportWriter()
        self._runner, self._make_result = runner, runner._makeResult
        self._result: Any = None
        runner._makeResult = self._make_followed_result
        runner.failfast = suite.failfast = False

    def _make_followed_result(self) -> Any:
        self._result = self._make_result()
        plain_stop = self._result.stopTest

        def stop(test: Any) -> None:
            self._finished.add(test.id())
            plain_stop(test)

        self._result.stopTest = stop
        return self._result

    def finish(self) -> None:
        self._runner._makeResult = self._make_result
        for name, address in self._addresses.items():
            if name in self._finished:
                self._report.add(*address, "passed")
        for test, result, message in self._outcomes() if self._result else ():
            for address in self._concerned(test):
                self._report.add(*address, result, message)
        for name, address in self._addresses.items():
            if self.crash and name not in self._finished:
                self._report.add(*address, "failed", self.crash)
        self._report.write()
        self._report.close()

    def _outcomes(self) -> Iterator[tuple[Any, str, str]]:
        """Yields each test that did not simply pass, with its result and the reason."""
        result = self._result
        for test, reason in result.skipped:
            if not hasattr(test, "test_case"):  # One skipped subtest does not skip its test.
                yield test, "skipped", reason
        for test, *_ in result.expectedFailures:
            yield test, "skipped", "expected failure"
        for test in result.unexpectedSuccesses:
            yield test, "failed", "unexpected success"
        for test, message, *_ in result.failures + result.errors:
            yield getattr(test, "test_case", test), "failed", message

    def _concerned(self, test: Any) -> list[tuple[str, str]]:
        """Returns a test's address, or those of all the tests of a class or module's fixture."""
        if test.id() in self._addresses:
            return [self._addresses[test.id()]]
        fixture = re.fullmatch(r"\w+ \((.+)\)", test.id())
        start = f"{fixture[1]}." if fixture else None
        found = [each for name, each in self._addresses.items() if start and name.startswith(start)]
        return found or [("", test.id())]


def _tests(suite: Any) -> Iterator[Any]:
    if hasattr(suite, "id"):
        yield suite
    elif hasattr(suite, "__iter__"):
        for part in suite:
            yield from _tests(part)


def _select(suite: Any, wanted: set[str]) -> bool:
    """Removes the other tests from a suite. Returns whether any test is left."""
    if hasattr(suite, "id"):
        file, name = _address(suite)
        if not file:
            return any(test.endswith(name) for test in wanted)
        if not name:
            return any(test.partition("::")[0] == file for test in wanted)
        return file in wanted or f"{file}::{name}" in wanted
    # Django keeps the parts of a parallel run in `subsuites`.
    parts = getattr(suite, "subsuites", None) or getattr(suite, "_tests", [])
    parts[:] = [part for part in parts if _select(part, wanted)]
    return bool(parts)


def _address(test: Any) -> tuple[str, str]:
    """Returns a test's file from the top of the worktree, if it is there, and its name."""
    kind, method = type(test), getattr(test, "_testMethodName", "")
    if kind.__module__ == "unittest.loader":  # It stands for a module that was not loaded.
        stems = [os.path.join(folder, *method.split(".")) for folder in sys.path]
        paths = [stem + end for stem in stems for end in (".py", "/__init__.py")]
        file, name = next(filter(os.path.isfile, paths), ""), ""
    else:
        file = getattr(sys.modules.get(kind.__module__), "__file__", None) or ""
        name = f"{kind.__qualname__}::{method}"
    file = file and os.path.abspath(file)
    if not file.startswith(_WORKTREE) or "site-packages" in file:
        return "", test.id()
    return file[len(_WORKTREE) :], name
