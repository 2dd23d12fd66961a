"""Tells whether a failure points at a change, from what it printed and what its tests import."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from colony.git.diff import Diff
from colony.sensors.baseline import WHOLE, Baseline
from colony.sensors.project_files import join_path
from colony.sensors.reading import Reading

MOST_FILES = 20
_BREAKS = str.maketrans(dict.fromkeys("_/.:,;-'\"()[]{}<>", " "))
_PATH = re.compile(r"[\w./-]+\.\w+")
_IMPORTS = re.compile(r"^.*\b(?:import|require|use|include|source|from)\b.*$", re.MULTILINE)


def mentioned(paths: Sequence[str], text: str) -> list[str]:
    """Returns the paths of which the text has every word of the name, without its ending."""
    words = set(text.translate(_BREAKS).split())
    stems = {path: PurePosixPath(path).stem.translate(_BREAKS).split() for path in paths}
    return [path for path, stem in stems.items() if stem and words.issuperset(stem)]


def points_at(diff: Diff, old: Baseline, reading: Reading, tests: Sequence[str]) -> bool:
    """Whether a failure names a file that the change edits or removes, or is in one that does.

    Of a whole run's output, only what the parent's run did not print counts, besides the command.
    A new file counts only by its path, since no earlier test can have imported it.
    """
    if WHOLE in tests:
        passed = set(old.reading.output.splitlines())
        said = "\n".join(line for line in reading.output.splitlines() if line not in passed)
    else:
        said = "\n".join(reading.failures.get(test, "") for test in tests[:MOST_FILES])
    named = [reading.files[test] for test in tests[:MOST_FILES] if test in reading.files]
    for word in list(dict.fromkeys(_PATH.findall(said)))[:MOST_FILES]:
        named += [join_path(old.sensor.folder, word), word.lstrip("/")]
    named = [path for path in dict.fromkeys(named) if path in diff.after]
    if not diff.path_set.isdisjoint(named):
        return True
    if WHOLE in tests and not named:  # Such as a script that is written out in a Makefile.
        said = f"{old.sensor.command}\n{reading.output}"
    sources = "\n".join(diff.after.read(path) or "" for path in named)
    edited = [file.old_path or file.path for file in diff.files if file.status != "A"]
    if not set(_PATH.findall(sources)).isdisjoint(edited):
        return True
    return bool(mentioned(edited, "\n".join([said, *_IMPORTS.findall(sources)])))
