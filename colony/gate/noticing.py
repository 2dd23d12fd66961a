"""Finds out whether the tests notice a change, before it goes to the gate.

Each function that the change adds or alters is emptied, to see whether a test fails. The change's
own tests also run without the rest of it, which is what shows a bug fix.
"""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePosixPath

from colony.gate.candidate import merge_baselines
from colony.gate.changed_functions import ChangedCode, Function
from colony.gate.noticing_runs import FailsAnyway, NoticingResult, NoticingRuns, Selection
from colony.gate.proven import ProvenSensors
from colony.gate.sensor_runner import SensorRunner
from colony.gate.tip import Tip
from colony.git.diff import Diff
from colony.holds.edited_tests import background_sensors_edited
from colony.holds.weakened_tests import compare
from colony.plan.areas import covers
from colony.plan.models import Change, ChangeKind, Noticing
from colony.sensors.baseline import Baseline
from colony.sensors.testfiles import is_runnable_test
from colony.sensors.toolchains.registry import declared, matchers
from colony.sensors.toolchains.toolchain import Purpose
from colony.settings import GateSettings
from colony.text import escape_surrogates

SAMPLE = 8
"""How many functions are tried one by one."""
LEAST_SECONDS = 30
"""The time that the check may take however quick the suite is."""
LISTED = 30
MOST_FILES = 50
"""How many test files are tried before the whole suite."""


def awaits_check(change: Change, settings: GateSettings) -> bool:
    """Returns whether a change has yet to be checked for what the tests notice of it.

    A repair or a revert needs no check, since a sensor shows that it works.
    """
    is_due = change.kind == ChangeKind.WORK and change.noticing is None
    return is_due and settings.noticing_runs > 0


def told_nothing(found: Noticing) -> bool:
    """Returns whether trouble kept a check from a verdict. In the gate's slot it may reach one."""
    is_noticed = found.noticed or found.fails_without
    return bool(found.trouble and not is_noticed and (found.untried or not found.unnoticed))


def check_noticing(
    runner: SensorRunner,
    tip: Tip,
    diff: Diff,
    baselines: Mapping[str, Baseline],
    proven: ProvenSensors,
) -> Noticing:
    """Returns what the tests notice of a change.

    A background sensor's tests count too, if the change edits them.
    """
    code = ChangedCode.of(diff)
    if not code.paths:
        return Noticing()
    tests = {proof.name for proof in proven.evidence.sensors if proof.purpose == Purpose.TESTS}
    tests &= {*merge_baselines(baselines), *background_sensors_edited(diff, baselines)}
    chosen = {name: old for name, old in baselines.items() if name in tests}
    suite = sum(old.reading.seconds for old in chosen.values())
    deadline = time.monotonic() + max(tip.settings.gate.noticing_runs * suite, LEAST_SECONDS)
    runs = NoticingRuns(runner, diff, compare(diff), chosen, tip.state.now.flaky)
    return _Check(code, runs, deadline).result()


@dataclass
class _Check:
    """The check of one change. Past the deadline, it goes on only until it has one finding."""

    code: ChangedCode
    runs: NoticingRuns
    deadline: float
    noticed: list[Function] = field(default_factory=list)
    unnoticed: list[Function] = field(default_factory=list)
    trouble: str = ""
    _ways: dict[Function, int] = field(default_factory=dict)
    """For each function, the index of the way to empty it that is known to build."""

    def result(self) -> Noticing:
        self.unnoticed += [function for function in self.code.functions if function.is_stub]
        fails_without, trouble = None, ""
        try:
            if self.runs.baselines:
                self._try_functions()
                fails_without = self._fails_without()
            else:
                self.trouble = "No sensor runs tests."
        except FailsAnyway as failure:
            trouble = str(failure)
        if self._left:
            trouble = trouble or self.trouble
        elif self.unnoticed and not (self.noticed or fails_without):
            trouble = self.runs.still_failing()
        lists = [[f.label for f in found] for found in (self.noticed, self.unnoticed, self._left)]
        endings = {escape_surrogates(PurePosixPath(path).suffix) for path in self.code.unread}
        return Noticing(
            noticed=lists[0][:LISTED],
            unnoticed=lists[1][:LISTED],
            untried=lists[2][:LISTED],
            unlisted=sum(len(labels[LISTED:]) for labels in lists),
            fails_without=fails_without,
            other_languages=sorted(endings)[:LISTED],
            trouble=trouble,
        )

    @property
    def _left(self) -> list[Function]:
        """The functions that are not yet known to be noticed or unnoticed."""
        settled = {*self.noticed, *self.unnoticed}
        return [function for function in self.code.functions if function not in settled]

    @property
    def _has_time(self) -> bool:
        return time.monotonic() < self.deadline

    def _try_functions(self) -> None:
        """Empties functions one at a time under the likeliest tests, then the rest under all."""
        everything: Selection = {name: [] for name in self.runs.baselines}
        if likely := self._selection([*self._own_tests, *self._tests_named_alike()]):
            self._try_each(likely)
        while (group := self._left) and (self._has_time or not self.noticed):
            outcome = self._empty(group, everything)
            if outcome.failed:
                if len(group) == 1 or not self._try_each(outcome.failed):
                    self.noticed.append(self._bisect(self._left or group, outcome.failed))
                    self.unnoticed = [f for f in self.unnoticed if f not in self.noticed]
            elif not outcome.trouble:
                self.unnoticed += group
            else:
                if len(group) > 1:  # One of them may spoil the run for all.
                    self._try_each(everything)
                return

    def _try_each(self, selection: Selection) -> bool:
        """Empties a sample of the functions one at a time. Returns whether any was noticed."""
        before = len(self.noticed)
        for function in self._left[:SAMPLE]:
            if not self._has_time:
                break
            outcome = self._empty([function], selection)
            whole = outcome.whole | {name for name, tests in selection.items() if not tests}
            if outcome.failed:
                self.noticed.append(function)
            elif not outcome.trouble and whole == self.runs.baselines.keys():
                self.unnoticed.append(function)
        return len(self.noticed) > before

    def _bisect(self, group: list[Function], selection: Selection) -> Function:
        """Returns a function that the tests notice, given that they notice the group."""
        while len(group) > 1:
            first, second = group[: len(group) // 2], group[len(group) // 2 :]
            group = first if self._empty(first, selection).failed else second
        return group[0]

    def _empty(self, group: Sequence[Function], selection: Selection) -> NoticingResult:
        """Runs tests with these functions emptied, in the first way that builds."""
        tried = None
        for way in (0, -1):
            ways = {f: self._ways.get(f, way % len(f.ways)) for f in group}
            if ways == tried:
                break
            tried = ways
            outcome = self.runs.with_emptied(self.code.emptied(ways), selection)
            if outcome.failed or not outcome.does_not_build:
                if len(group) == 1 and not outcome.trouble:
                    self._ways |= ways
                break
        self.trouble = outcome.trouble or self.trouble
        return outcome

    def _fails_without(self) -> bool | None:
        """Runs the change's own tests on the earlier code, where that can show something.

        If it only adds functions, the tests fail there for want of them, whatever they assert.
        """
        code = self.code
        if code.functions and all(f.is_new or f.is_stub for f in code.functions):
            return None
        if not (self._own_tests and (self._has_time or not self.noticed)):
            return None
        selection = self._selection(self._own_tests)
        outcome = self.runs.without_code(code.only_tests(), selection)
        if outcome.failed:
            return True
        # Tests in another language than the code may well be about something else.
        related = not _languages(self._own_tests).isdisjoint(_languages(code.unread or code.paths))
        return False if outcome.new_passed and related and not outcome.trouble else None

    @cached_property
    def _own_tests(self) -> list[str]:
        """The files whose tests the change adds or edits."""
        edited = (file.path for file in self.code.diff.present if file.new_bytes)
        return [*filter(is_runnable_test, edited), *self.code.with_tests]

    def _tests_named_alike(self) -> list[str]:
        """Returns the test files that are named after a changed file, as `test_parser.py` is."""
        stems = {_subject(path) for path in self.code.paths}
        known = {f for old in self.runs.baselines.values() for f in old.reading.files.values()}
        return sorted(f for f in known if _subject(f) in stems and f in self.code.diff.after)

    def _selection(self, paths: Sequence[str]) -> Selection:
        """Returns what to ask of each sensor that may run these test files."""
        found = {}
        for name, old in self.runs.baselines.items():
            known = _languages(list(set(old.reading.files.values())))
            files = [
                path
                for path in dict.fromkeys(paths)
                if covers(old.sensor.folder or ".", path)
                if not known or not known.isdisjoint(_languages([path]))
            ]
            if files:
                found[name] = self._ids(old, files) if len(files) <= MOST_FILES else []
        return found

    def _ids(self, old: Baseline, files: list[str]) -> list[str]:
        """Returns the ids that select these files' tests: the files, or else the tests' names."""
        by_name = set(declared(lambda each: [each.name] if each.selects_by_name else []))
        if by_name.isdisjoint(_languages(files)):
            return files
        new = (case for case in self.runs.sources.new if case.is_test and case.path in files)
        known = (test for test, file in old.reading.files.items() if file in files)
        return [*(f"{case.path}::{case.name}" for case in new), *known]


def _languages(paths: Sequence[str]) -> set[str]:
    return {language for path in paths for language in matchers().languages_of(path)}


def _subject(path: str) -> str:
    """Returns a file's name without its ending, and without the words that mark a test."""
    words = PurePosixPath(path).name.lower().partition(".")[0].replace("-", "_").split("_")
    return "_".join(word for word in words if word not in ("", "test", "tests", "spec"))
