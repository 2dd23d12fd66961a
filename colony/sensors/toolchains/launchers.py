"""Helps toolchains write launchers: scripts that stand first on a job's PATH in a tool's place."""

import os
import shlex
import shutil

from colony.sensors.toolchains.toolchain import JobPlace

NEW_REPORT = """\
new_report() {
    mkdir -p "$COLONY_HOOK_REPORTS"
    report=$COLONY_HOOK_REPORTS/$(date +%s)-$(printf %08d $$).$1
    unset COLONY_HOOK_REPORTS  # A runner that a test starts is that test's business.
}
wants_report() { [ -n "$COLONY_HOOK_REPORTS" ] && ! [ /dev/stdout -ef "$COLONY_REPORT" ]; }
"""
"""Shell functions for a launcher that keeps a runner's output as a report."""


def real_program(name: str, place: JobPlace) -> str | None:
    """Returns the path of a program, which is never that of its own launcher."""
    path = os.pathsep.join(part for part in os.get_exec_path() if part != str(place.launchers))
    found = shutil.which(name, path=path)
    # A link on the way to its folder may lie where jobs cannot see it, as fnm's do.
    return found and os.path.join(os.path.realpath(os.path.dirname(found)), name)


def launcher(body: str, **variables: str) -> str:
    """Returns a shell script that sets variables and then runs `body`."""
    values = "".join(f"{name}={shlex.quote(value)}\n" for name, value in variables.items())
    return f"#!/bin/sh\n# Written by Colony.\n{values}{body}"


def wrapper(name: str, body: str, place: JobPlace, **variables: str) -> dict[str, str]:
    """Returns a launcher, by name, in which `$real` is the program. Empty if there is none."""
    real = real_program(name, place)
    return {name: launcher(body, real=real, **variables)} if real else {}
