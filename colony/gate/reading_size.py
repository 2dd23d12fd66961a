"""Measures how much of a change there is for a reviewer to read."""

import re

from colony.git.changes import FileChange
from colony.holds.diff_checks import is_lock_file
from colony.plan.models import Change, ChangeKind
from colony.plan.roles import Role
from colony.sensors.testfiles import is_test_file

PROSE_LINES = 5
"""How many lines of documentation count as one of code."""
_PROSE = re.compile(
    r"\.(?:mdx?|markdown|rst|adoc)$|(?:^|/)docs?/.*\.txt$"
    r"|(?:^|/)(?:readme|changelog|changes|history|news|authors|licen[cs]e)(?:\.txt)?$",
    re.IGNORECASE,
)


def lines_to_read(change: Change, files: list[FileChange]) -> int:
    """Counts the change's added and removed lines of code.

    Lock files count for nothing, and nor does a revert. Nor do a validator's tests: they are a
    check of the product, and reading them would add a turn to the end of every run.
    """
    if change.kind == ChangeKind.REVERT:
        return 0
    code = prose = 0
    for file in files:
        if is_lock_file(file.path) or (change.role == Role.VALIDATOR and is_test_file(file.path)):
            continue
        lines = 1 if file.status == "D" else max(file.added + file.removed, 1)
        if _PROSE.search(file.path):
            prose += lines
        else:
            code += lines
    return code + prose // PROSE_LINES
