"""Recognises a change that has lost a race: it passes on its own base, and fails on the tip."""

import re
from collections.abc import Iterable, Sequence
from posixpath import split

from colony.gate.candidate import Candidate
from colony.gate.entry import Entry, Rejection
from colony.gate.flaky import SAMPLE
from colony.gate.sensor_runner import SensorRunner
from colony.git.diff import Diff
from colony.git.merge import describe_landed, landed_since
from colony.sensors.baseline import WHOLE, Baseline, new_failures
from colony.sensors.reading import Reading
from colony.text import join_first


def as_conflict(
    runner: SensorRunner, entry: Entry, candidate: Candidate, rejection: Rejection
) -> Rejection:
    """Returns a conflict if the refused change passes as it was written, or else the refusal."""
    if not (rejection.failed and entry.own_commit):
        return rejection
    name, tests = rejection.failed
    old, reading = candidate.before[name], candidate.readings[name]
    landed = Diff(entry.written.repo, entry.written.old, entry.merged.old)
    shared = sorted(landed.path_set & entry.written.path_set)
    # Such a run may take until its time limit, so it is repeated only with a reason.
    if not reading.ran and not shared:
        return rejection
    if not _passes(runner, entry.own_commit, name, old, reading, tests):
        return rejection
    # A new test has failed just once, and is refused if it is merely flaky.
    new = [test for test in tests[:SAMPLE] if test != WHOLE and test not in old.reading.tests]
    if new and runner.rerun(candidate.diff.new, name, old.sensor, new, reading).ok:
        return rejection
    numbered = _numbers(landed), _numbers(entry.written)
    taken = [path for path, number in numbered[0].items() if number in numbered[1].values()]
    failing = [reading.files[test] for test in tests if test in reading.files]
    suspects = list(dict.fromkeys([*taken, *shared, *landed.path_set.intersection(failing)]))
    rivals = landed_since(landed.repo, landed.old, landed.new, suspects)
    folders = [f"{split(path)[0]}/" for path in taken]
    places = dict.fromkeys([*folders, *shared] or entry.written.paths)
    reason = "\n".join(
        [
            "It passed on its own base, and fails together with what has landed since:",
            describe_landed(rivals),
            *([f"Their files that may bear on it: {join_first(suspects)}."] if suspects else []),
            *_merged_alone(entry),
            rejection.reason,
        ]
    )
    tasks = [commit.task for commit in rivals]
    return Rejection(rejection.step, "conflict", reason, conflicts=list(places), rivals=tasks)


def _passes(
    runner: SensorRunner,
    commit: str,
    name: str,
    old: Baseline,
    failed: Reading,
    tests: Sequence[str],
) -> bool:
    """Returns whether none of the tests fails on the commit, which need not have them all."""
    if WHOLE not in tests:
        some = runner.probe(commit, name, old.sensor, tests[:SAMPLE], failed)
        if any(some.tests.get(test) == "failed" for test in tests):
            return False
    # A test may fail only among the others, or not exist there.
    return not new_failures(old, runner.read(commit, {name: old.sensor})[name])


def _numbers(diff: Diff) -> dict[str, tuple[str, str]]:
    """Maps each new file with a serial number, such as a migration, to its folder and number."""
    parts = {file.path: split(file.path) for file in diff.files if file.status == "A"}
    return {
        path: (folder, number[0])
        for path, (folder, name) in parts.items()
        if (number := re.match(r"[A-Za-z]?\d+", name))
    }


def _merged_alone(entry: Entry) -> Iterable[str]:
    if entry.kept_both:
        yield f"Colony kept both sides' insertions in {join_first(entry.kept_both)}: check those."
    if entry.regenerated:
        yield f"Colony regenerated {join_first(entry.regenerated)}."
