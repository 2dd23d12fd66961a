"""Puts the earlier version of the test files on the new code, and reads what fails there."""

from collections.abc import Mapping, Sequence

from colony.git.diff import Diff
from colony.holds.cases import Case
from colony.holds.edited_tests import adds_shared_state, edits_only_tests, edits_tests
from colony.holds.hold import LISTED, FoundHold, HoldKind, few_lines
from colony.holds.inputs import SensorInput
from colony.holds.missing_tests import Names, missing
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
from colony.text import clip, join_first, plural


def changed_expectations(given: SensorInput) -> list[FoundHold]:
    """Holds each test whose earlier version fails on the new code."""
    diff, before = given.diff, given.before
    sensors = {name: old.sensor for name, old in before.items() if may_run_tests(name, given)}
    if sensors and (commit := _commit_with_old_tests(diff)):
        readings = given.run_sensors(commit, sensors)
    else:
        # The tip is the earlier tests on the same code. Only what is red there can be covered up.
        commit = diff.old
        readings = {name: before[name].reading for name in sensors if not before[name].reading.ok}
        if not (readings and edits_only_tests(diff)):
            return []
    holds = []
    for name, reading in readings.items():
        if tests := _suspects(before[name], given.after[name], reading, given.renamed[name]):
            failed = given.still_failing(name, commit, reading, tests)
            holds += _holds(name, failed, reading, diff, given.sources)
    return holds


def may_run_tests(name: str, given: SensorInput) -> bool:
    """Whether a sensor had tests to run. A configured command may, unless it names a linter."""
    old = given.before[name]
    if old.sensor.kind != "exit":
        return bool(old.reading.tests)
    if not old.reading.ok and not any(map(is_test_file, given.diff.before.paths)):
        return False
    configured = bool(given.settings.sensors) and not is_linter(name, old.sensor)
    return configured or runs_tests(name, old.sensor)


def _commit_with_old_tests(diff: Diff) -> str | None:
    """Commits the new code with the earlier tests. None if running that can show nothing."""
    # A new Rust file may be a module that the code now declares, and it cannot reach other tests.
    staying = {file.path for file in diff.files if file.status == "A" and file.path.endswith(".rs")}
    paths = [path for path in diff.paths if is_test_file(path) and path not in staying]
    if len(paths) in (0, len(diff.paths)) or not (edits_tests(diff) or adds_shared_state(diff)):
        return None
    tree = diff.repo.overlay(diff.new, diff.old, paths)
    return diff.repo.commit(tree, [diff.new], "The earlier tests on the new code")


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
    name: str, tests: Sequence[str], earlier: Reading, diff: Diff, sources: Sources
) -> list[FoundHold]:
    names = Names(sources.old)
    found = []
    shown: dict[str, str] = {}
    for number, test in enumerate(sorted(tests)):
        file = earlier.files.get(test)
        failure = earlier.failures.get(test) or (
            clip_output(earlier.output, 500) if test == WHOLE else ""
        )
        detail = (
            f"Its earlier version fails on the new code: {clip(failure or 'it did not run', 450)}"
        )
        if number < LISTED:
            lines = _what_changed(names.find(test, file), file, diff, sources.successors)
            first = shown.setdefault(lines, test)
            detail += f"\n{lines}" if first == test else f"\nThe edit is shown at {first}."
        found.append(FoundHold(HoldKind.EXPECTATION_CHANGED, test or name, detail))
    return found


def _what_changed(
    case: Case | None, file: str | None, diff: Diff, successors: Mapping[Case, Case]
) -> str:
    """Shows the edit that most likely explains why a test's earlier version fails."""
    if case in successors and case and case.differs_from(successors[case]):
        return few_lines(case.full_source, successors[case].full_source)
    changed = [f for f in diff.files if is_test_file(f.old_path or f.path)]
    likeliest = min(changed or diff.files, key=lambda f: (f.old_path or f.path) != file)
    others = (
        f"Of {plural(len(changed), 'changed test file')} ({join_first([f.path for f in changed])})"
    )
    return f"{others}, {likeliest.path}:\n{few_lines(*diff.texts(likeliest), limit=500)}"
