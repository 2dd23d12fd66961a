"""Tells a failure of the code under test from a sensor that could not run."""

import math
import re

from colony.text import strip_controls

_MISSING = re.compile(
    r"^/.*python[\d.]*: No module named .*|^npm (?:error|ERR!) Missing script.*"
    r"|^make(?:\[\d+\])?: \*\*\* .*Error 12[67]$|^error: no such command: .*"
    r"|^error: rustup could not choose .*|^bwrap: .*",
    re.M,
)
# A runner that stops like this writes no report.
_DOES_NOT_BUILD = re.compile(
    r"ImportError while loading conftest|Error importing plugin|^ERROR: .*\.(?:toml|ini|cfg)\b"
    r"|COMPILATION ERROR|Compilation (?:failed|failure|error)|error TS\d+:|could not compile"
    r"|\[(?:build|setup) failed\]|Startup Error|Exception during run|Jest: Got error running"
    r"|The build could not read \d+ project"
    r"|^\s*(?:Syntax|Indentation)Error\b",
    re.M,
)
_NUMBER = re.compile(r"([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?) ?%?", re.A)


def missing_command(code: int | None, output: str) -> str | None:
    """Why the command never got as far as checking anything, if that is so."""
    if code in (126, 127):
        return f"Its command was not found or cannot be started (exit code {code})."
    found = _MISSING.search("\n".join(strip_controls(output).splitlines()[-12:])) if code else None
    return f"Its command is missing something: {found[0]}" if found else None


def does_not_build(output: str) -> bool:
    return bool(_DOES_NOT_BUILD.search(strip_controls(output)))


def last_number(stdout: str) -> float | None:
    found = _NUMBER.fullmatch(strip_controls(stdout.strip().rpartition("\n")[2]).strip())
    return float(found[1]) if found and math.isfinite(float(found[1])) else None
