"""Picks from a failed command's output the one line that says what failed."""

import re

from colony.text import one_line

_ASIDE = re.compile(
    r"(?i)\W*(\w*warn(ing)?|note|notice|hint|info)\b|.*(\w*warning( \w+)?:|\bdeprecat)"
    r"|npm (warn|notice)|g?make(\[\d+\])?: (\*\*\*|\w+ing directory)|traceback \(|[=_-]{4,} "
)
_BEST_FIRST = [
    re.compile(r"^(FAILED|ERROR|FAIL:?|--- FAIL:|not ok|[●✗✖\u00d7]) +\S"),
    re.compile(r"(Error|Exception)\b|\berror(\[\w+\]| \w+)?:|panic"),
    re.compile(r"(?i)fail|error|assert|expected"),
]


def failure_line(output: str, when_passing: str) -> str:
    """Returns the line of `output` that best says what failed.

    It passes over warnings, and lines that the command also prints when it passes.
    """
    usual = set(map(str.strip, when_passing.splitlines()))
    lines = [line for line in map(str.strip, output.splitlines()) if line]
    new = [line for line in lines if line not in usual] or lines
    said = [line for line in new if not _ASIDE.match(line[:300])] or new
    found = (line for pattern in _BEST_FIRST for line in said if pattern.search(line[:300]))
    return one_line(next(found, said[-1] if said else ""))
