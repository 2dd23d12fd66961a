"""Puts the earlier version of the test files on the new code, and reads what fails there."""

from collections.abc import Iterator, Mapping, Sequence

from colony.git.diff import Diff
from colony.holds.added_tests import only_adds_tests, sets_shared_state
from colony.holds.cases import Case
from colony.holds.hold import LISTED, FoundHold, few_lines
from colony.holds.missing_tests import Names, missing
from colony.holds.weakened_tests import Sources
from colony.sensors.baseline import (
    WHOLE,
    Baseline,
    failing,
    new_failures,
    tail,
    was_hidden_by_load_error,
)
from colony.sensors.reading import Reading
from colony.sensors.testfiles import is_test_file
from colony.text import clip, join_first, plural


def altered(edit: Diff) -> Iterator[str]:
    """The test files, by their earlier paths, whose edit may alter what the earlier tests do."""
    for file in edit.files:
        if is_test_file(file.path) or is_test_file(file.old_path or ""):
            old, new = edit.texts(file)
            added = file.status == "A"
            if file.status not in "AM" or not only_adds_tests(
                file.path, None if added else old, new
            ):
                yield file.old_path or file.path


def edits_tests(edit: Diff) -> bool:
    return any(altered(edit))


def edits_only_tests(edit: Diff) -> bool:
    return all(map(is_test_file, edit.paths)) and edits_tests(edit)


def _adds_a_switch(edit: Diff) -> bool:
    """Whether the code gains a way for a new test to change what the earlier ones see."""
    sources = [f for f in edit.files if f.path.endswith(".py") and not is_test_file(f.path)]
    return any(sets_shared_state(*edit.texts(file)) for file in sources)


def earlier_tests(edit: Diff) -> str | None:
    """A commit of the new code with the earlier tests, unless running it can show nothing."""
    # A new Rust file may be a module that the code now declares, and it cannot reach other tests.
    staying = {file.path for file in edit.files if file.status == "A" and file.path.endswith(".rs")}
    paths = [path for path in edit.paths if is_test_file(path) and path not in staying]
    if len(paths) in (0, len(edit.paths)) or not (edits_tests(edit) or _adds_a_switch(edit)):
        return None
    tree = edit.repo.overlay(edit.new, edit.old, paths)
    return edit.repo.commit(tree, [edit.new], "The earlier tests on the new code")


def suspects(
    baseline: Baseline, now: Reading, earlier: Reading, renamed: Mapping[str, str]
) -> list[str]:
    """What fails with the earlier tests and not with the change's own."""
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


def holds(
    name: str, tests: Sequence[str], earlier: Reading, edit: Diff, sources: Sources
) -> list[FoundHold]:
    names = Names(sources.old)
    found = []
    shown: dict[str, str] = {}
    for number, test in enumerate(sorted(tests)):
        file = earlier.files.get(test)
        failure = earlier.failures.get(test) or (tail(earlier.output, 500) if test == WHOLE else "")
        detail = (
            f"Its earlier version fails on the new code: {clip(failure or 'it did not run', 450)}"
        )
        if number < LISTED:
            diff = _what_changed(names.find(test, file), file, edit, sources.successors)
            first = shown.setdefault(diff, test)
            detail += f"\n{diff}" if first == test else f"\nThe edit is shown at {first}."
        found.append(FoundHold("expectation-changed", test or name, detail))
    return found


def _what_changed(
    case: Case | None, file: str | None, edit: Diff, successors: Mapping[Case, Case]
) -> str:
    if case in successors and case and case.source != successors[case].source:
        return few_lines(case.source, successors[case].source)
    changed = [f for f in edit.files if is_test_file(f.old_path or f.path)]
    likeliest = min(changed or edit.files, key=lambda f: (f.old_path or f.path) != file)
    others = (
        f"Of {plural(len(changed), 'changed test file')} ({join_first([f.path for f in changed])})"
    )
    return f"{others}, {likeliest.path}:\n{few_lines(*edit.texts(likeliest), limit=500)}"
