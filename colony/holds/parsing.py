"""Bounds how much of a change's test code is parsed, which takes far longer than reading it."""

from colony.files import MB
from colony.git.changes import FileChange
from colony.git.diff import Diff
from colony.holds.c_like_tests import ENDINGS
from colony.sensors.testfiles import is_test_file

MOST_FILES = 10_000
MOST_BYTES = 8 * MB
"""The limit for all the files together, before and after the change."""
MOST_BYTES_EACH = MB


def may_hold_tests(file: FileChange) -> bool:
    """Returns whether a file is or was test code in a language that Colony reads."""
    return any(
        path.endswith(".rs") or (path.endswith((".py", *ENDINGS)) and is_test_file(path))
        for path in (file.path, file.old_path or "")
    )


def unparsed(diff: Diff) -> set[str]:
    """Returns the paths of the files with tests that are beyond the limits.

    Files that were there before come first, since only they can lose a test.
    """
    left_out, files, room = set(), 0, MOST_BYTES
    for file in sorted(filter(may_hold_tests, diff.files), key=lambda file: file.status == "A"):
        size = file.old_size + file.size
        if files == MOST_FILES or size > room or max(file.old_size, file.size) > MOST_BYTES_EACH:
            left_out.add(file.path)
        else:
            files, room = files + 1, room - size
    return left_out
