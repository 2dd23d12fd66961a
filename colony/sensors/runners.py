"""Asks test runners for a full report or for only some tests, and reads how a command ended.

Options travel in the environment where they can, so they reach a runner behind any script. Test
names go in a file or are quoted. A runner that the selection does not reach runs all its tests.
"""

import json
import math
import re
from collections.abc import Mapping

from colony.sensors.baseline import file_id
from colony.sensors.formats.results import unnumbered
from colony.sensors.toolchains.registry import TOOLCHAINS, declared, matchers
from colony.sensors.toolchains.toolchain import MOST_ARGUMENT_BYTES, RunRequest
from colony.text import strip_controls

CANNOT_START = (126, 127)
"""The shell's exit codes for a command that is not executable, or not found."""

_NUMBER = re.compile(r"([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?) ?%?", re.A)


def runner_environment(request: RunRequest) -> dict[str, str]:
    """Returns the variables that ask every runner for `request`, and writes the selection."""
    env = {
        "COLONY_HOOK_REPORTS": str(request.hook_reports),
        "COLONY_ONLY": "",  # Colony may itself be the project under test.
        "COLONY_MOST_FAILURES": str(request.most_failures),
    }
    if request.only:
        selection = request.folder / "only.json"
        tests = [{"id": unnumbered(test), "file": request.files.get(test)} for test in request.only]
        selection.write_text(json.dumps(tests))
        env["COLONY_ONLY"] = str(selection)
    return env | dict(declared(lambda t: t.runner_environment(request).items()))


def with_selection(command: str, request: RunRequest) -> str:
    """Returns the command with the selection added, for runners that take it only as arguments."""
    # An id with no name is a whole file or package that failed to load.
    names = request.names
    if not names or not all(names) or sum(map(len, request.only)) > MOST_ARGUMENT_BYTES:
        return command
    # Inside quotes or a subshell, added arguments could mean something else.
    if re.search(r"""['"`(]""", command.replace('"$COLONY_REPORT"', "")):
        return command
    for toolchain in TOOLCHAINS:
        command = toolchain.select_tests(command, request)
    return command


def ignored_selection(request: RunRequest, results: Mapping[str, str]) -> bool:
    """Returns whether tests ran outside the files or classes of those that were selected."""
    asked = set(map(file_id, request.only))
    return bool(asked) and any(
        result != "skipped"
        and file_id(test) not in asked
        and not any(toolchain.is_unselected_file(test) for toolchain in TOOLCHAINS)
        for test, result in results.items()
    )


def missing_command(code: int | None, output: str) -> str | None:
    """Returns why a command never got as far as checking anything, if that is so."""
    if code in CANNOT_START:
        return f"Its command was not found or cannot be started (exit code {code})."
    if not code:
        return None
    found = matchers().missing_command.search("\n".join(strip_controls(output).splitlines()[-12:]))
    return f"Its command is missing something: {found[0]}" if found else None


def does_not_build(output: str) -> bool:
    """Returns whether a runner's output says that the code under test does not build or load."""
    return bool(matchers().build_failure.search(strip_controls(output)))


def last_number(stdout: str) -> float | None:
    """Returns the finite number that is the last line of `stdout`, or None."""
    found = _NUMBER.fullmatch(strip_controls(stdout.strip().rpartition("\n")[2]).strip())
    return float(found[1]) if found and math.isfinite(float(found[1])) else None
