"""Prints the Python to make a project's `.venv` from, of a version that the project accepts.

It runs in Colony's Python, in the project's folder. Its arguments are the Pythons to try first.
"""

import re
import subprocess
import sys
from pathlib import Path

MINOR_VERSIONS = range(8, 20)


def _read(*names: str) -> str:
    files = filter(Path.is_file, map(Path, names))
    return "\n".join(file.read_text(errors="replace") for file in files)


def accepted_versions() -> list[int]:
    """Returns the minor versions of Python 3 that the project's manifest allows."""
    manifests = _read("pyproject.toml", "setup.cfg", "setup.py")
    found = re.search(r"\b(?:requires-python|python_requires|(?<=\n)python) *= *(.+)", manifests)
    low, high = MINOR_VERSIONS[0], MINOR_VERSIONS[-1]
    for sign, minor, patch in re.findall(
        r"([<>=~^!]*) *3\.(\d+)(\.\S)?", found[1] if found else ""
    ):
        if sign.startswith("<"):
            high = int(minor) - 1 if sign == "<" and patch in ("", ".0") else int(minor)
        elif sign != "!=":
            low = int(minor)
            if sign in ("", "==", "~") or (sign == "~=" and patch):
                high = low
    return list(range(low, high + 1))


def preferred_versions() -> list[int]:
    """Returns the minor versions that the project says it is developed on."""
    pins = _read(".python-version", "runtime.txt", ".tool-versions", "Pipfile")
    return [
        int(n) for n in re.findall(r'^(?:python[- ]|python_version *= *")?3\.(\d+)', pins, re.M)
    ]


def _version_of(python: str) -> int | None:
    command = [python, "-c", "import sys, ensurepip; print(sys.version_info[1])"]
    try:
        return int(subprocess.check_output(command, stderr=subprocess.DEVNULL))
    except (OSError, ValueError, subprocess.CalledProcessError):
        return None


def choose(usual: list[str]) -> str:
    """Returns the first Python of a preferred version, else of an accepted one, else any."""
    for versions in filter(None, [preferred_versions(), accepted_versions()]):
        for python in [*usual, *(f"python3.{minor}" for minor in versions)]:
            if _version_of(python) in versions:
                return python
    return next(filter(_version_of, usual), usual[0])


if __name__ == "__main__":
    print(choose(sys.argv[1:]))
