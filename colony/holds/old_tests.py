"""Puts the earlier tests and their expected output on the new code, and reads what fails there."""

import re
from collections.abc import Mapping, Sequence

from colony.git.changes import FileChange
from colony.git.diff import Diff
from colony.holds.cases import Case
from colony.holds.edited_tests import adds_shared_state, edits_tests
from colony.holds.expected_output import expected_output
from colony.holds.hold import LISTED, FoundHold, HoldKind, few_lines
from colony.holds.inputs import SensorInput
from colony.holds.missing_tests import CaseIndex, missing
from colony.holds.weakened_tests import Sources
from colony.sensors.baseline import (
    WHOLE,
    Baseline,
    clip_output,
    failing,
    is_linter,
    new_failures,
    was_hidden_by_load_error,
)
from colony.sensors.detect import runs_tests
from colony.sensors.reading import Reading
from colony.sensors.testfiles import is_test_file
from colony.sensors.toolchains.registry import matchers
from colony.text import clip, join_first, plural, strip_controls

_SUITE = re.compile("test|spec|suite|e2e")
_WORD = re.compile(r"[^\W_]+")


def changed_expectations(given: SensorInput) -> list[FoundHold]:
    """Holds each test that fails on the new code once it and its expected output are put back."""
    diff, before = given.diff, given.before
    sensors = {name: old.sensor for name, old in before.items() if may_run_tests(name, given)}
    expected = expected_output(diff, before) if sensors else []
    paths = _paths_to_put_back(diff, expected)
    if not (sensors and paths and (expected or edits_tests(diff) or adds_shared_state(diff))):
        return []
    if paths != diff.path_set:
        tree = diff.repo.overlay(diff.new, diff.old, sorted(paths))
        commit = diff.repo.commit(tree, [diff.new], "The earlier tests on the new code")
        readings = given.run_sensors(commit, sensors)
    else:
        # The tip is the earlier tests on the same code. Only what is red there can be covered up.
        commit = diff.old
        readings = {name: before[name].reading for name in sensors if not before[name].reading.ok}
    holds = []
    for name, reading in readings.items():
        if tests := _suspects(before[name], given.after[name], reading, given.renamed[name]):
            failed = given.still_failing(name, commit, reading, tests)
            holds += _holds(name, failed, reading, given, expected)
    return holds


def may_run_tests(name: str, given: SensorInput) -> bool:
    """Returns whether a sensor had tests to run. Any configured command but a linter may have."""
    old = given.before[name]
    if old.sensor.kind != "exit":
        return bool(old.reading.tests)
    if not old.reading.ok and not any(map(is_test_file, given.diff.before.paths)):
        return False
    configured = bool(given.settings.sensors) and not is_linter(name, old.sensor)
    return configured or runs_tests(name, old.sensor)


def has_exit_code_suite(given: SensorInput) -> bool:
    """Returns whether a sensor runs tests and tells nothing of them but its exit code."""
    has_report = any(old.reading.tests for old in given.before.values())
    return any(
        may_run_tests(name, given) and (not has_report or _SUITE.search(name + old.sensor.command))
        for name, old in given.before.items()
        if old.sensor.kind == "exit"
    )


def _paths_to_put_back(diff: Diff, expected: Sequence[FileChange]) -> set[str]:
    """Returns the changed paths that are tests or their expected output."""
    # A new Rust file may be a module that the code now declares, and it cannot reach other tests.
    staying = {file.path for file in diff.files if file.status == "A" and file.path.endswith(".rs")}
    outputs = {path for file in expected for path in (file.path, file.old_path) if path}
    return {*filter(is_test_file, diff.paths), *outputs} - staying


def _suspects(
    baseline: Baseline, now: Reading, earlier: Reading, renamed: Mapping[str, str]
) -> list[str]:
    """Returns the tests that fail in their earlier version and not in the change's own."""
    before = baseline.reading
    if baseline.sensor.kind != "junit":
        return [WHOLE] if now.ok and not (earlier.ran and earlier.ok) else []
    # A red test that an edit to the tests turned green counts as much as one that was kept green.
    red = [
        t
        for t in failing(earlier)
        if before.tests.get(t) == "failed" or was_hidden_by_load_error(baseline, t)
    ]
    cured = [test for test in red if now.tests.get(renamed.get(test, test)) == "passed"]
    found = new_failures(baseline, earlier) + cured
    return found or [t for t in missing(before, earlier) if now.tests.get(t) == "passed"]


def _holds(
    name: str,
    tests: Sequence[str],
    earlier: Reading,
    given: SensorInput,
    expected: Sequence[FileChange],
) -> list[FoundHold]:
    names, found = CaseIndex(given.sources.old), []
    shown: dict[str, str] = {}
    for number, test in enumerate(sorted(tests)):
        detail = ""
        if number < LISTED:
            failure = _failure(test, earlier)
            file = earlier.files.get(test)
            case = names.find(test, file)
            clues = f"{test} {failure} {case.source if case else ''}"
            edits = [_test_edit(case, given.sources), _output_edit(given.diff, expected, clues)]
            lines = "\n".join(filter(None, edits)) or _likeliest_edit(given.diff, file)
            first = shown.setdefault(lines, test)
            detail = f"Its earlier version fails on the new code: {failure}\n"
            detail += lines if first == test else f"The edit is shown at {first}."
        found.append(FoundHold(HoldKind.EXPECTATION_CHANGED, test or name, detail))
    return found


def _failure(test: str, reading: Reading) -> str:
    text = strip_frames(reading.failures.get(test, ""))
    if not text and test == WHOLE:
        text = clip_output(strip_frames(reading.output), 400)
    return clip(text or "it did not run", 450)


def strip_frames(failure: str) -> str:
    """Returns a failure's text without stack frames, empty lines and what its runner repeats."""
    kept, seen = [], {""}
    for line in matchers().stack_frame.sub("", strip_controls(failure)).splitlines():
        if margin := matchers().failure_margin.match(line):
            if line[margin.end() :].strip() not in seen:
                kept.append(line)
        elif line.strip():
            kept.append(line)
            seen.add(line.strip())
    return "\n".join(kept)


def _test_edit(case: Case | None, sources: Sources) -> str:
    """Shows the lines that changed in the test itself, if any did."""
    successor = sources.successors.get(case) if case else None
    return few_lines(case.full_source, successor.full_source, 450) if case and successor else ""


def _output_edit(diff: Diff, expected: Sequence[FileChange], clues: str) -> str:
    """Shows the edit to the expected output whose path shares most words with the clues."""
    if not expected:
        return ""
    words = set(_WORD.findall(clues))
    file = max(expected, key=lambda file: len(words.intersection(_WORD.findall(file.path))))
    others = [other.path for other in expected if other is not file]
    also = f" (and {join_first(others, 3)})" if others else ""
    lines = few_lines(*diff.texts(file), limit=450) or "No line of text differs."
    return f"Expected output changed in {file.path}{also}:\n{lines}"


def _likeliest_edit(diff: Diff, file: str | None) -> str:
    """Shows the edit to the test's file, or else to some other test file."""
    changed = [f for f in diff.files if is_test_file(f.old_path or f.path)]
    likeliest = min(changed or diff.files, key=lambda f: (f.old_path or f.path) != file)
    others = (
        f"Of {plural(len(changed), 'changed test file')} ({join_first([f.path for f in changed])})"
    )
    return f"{others}, {likeliest.path}:\n{few_lines(*diff.texts(likeliest), limit=500)}"
