"""Finds the watch sensors whose tests a change edits. After it lands, they would see no loss."""

from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath

from colony.git.diff import Diff
from colony.holds.old_tests import altered
from colony.sensors.baseline import Baseline
from colony.sensors.shell_commands import ReachedScripts
from colony.sensors.testfiles import is_test_module


def watchers_of(edit: Diff, baselines: Mapping[str, Baseline]) -> list[str]:
    watching = {
        name: old
        for name, old in baselines.items()
        if old.sensor.when == "watch" and old.sensor.kind != "number"
    }
    paths = list(altered(edit)) if watching else []
    if not paths:
        return []
    quick = {
        test: old.reading.files.get(test)
        for old in baselines.values()
        if old.sensor.when == "merge"
        for test, result in old.reading.tests.items()
        if result != "skipped"
    }
    covered = set(quick.values())
    others = [path for path in paths if path not in covered]
    found = []
    for name, old in watching.items():
        if old.sensor.kind == "junit":
            tests = old.reading.tests
            own = {
                f for t, f in old.reading.files.items() if t not in quick and tests[t] != "skipped"
            }
            edited = not own.isdisjoint(paths) or _supports(others, own)
        else:
            edited = _named(others, {name, *ReachedScripts(old.sensor.command, edit.before).words})
        if edited:
            found.append(name)
    return found


def _supports(paths: Sequence[str], tests: set[str]) -> bool:
    """Whether a helper or fixture among the paths lies beside, above or below one of the tests."""
    ours = {PurePosixPath(path).parent for path in paths if not is_test_module(path)}
    theirs = {PurePosixPath(test).parent for test in tests}
    return any(a.is_relative_to(b) or b.is_relative_to(a) for a in ours for b in theirs)


def _named(paths: Sequence[str], words: set[str]) -> bool:
    """Whether one of the words is a path, a glob of it, or a folder that it is in."""
    given = {PurePosixPath(word) for word in words if word.strip("./")}
    return any(
        place.match(str(word))
        for path in map(PurePosixPath, paths)
        for place in (path, *path.parents)
        for word in given
    )
