"""The toolchain for shell and Perl scripts, with which projects in any language run tests."""

import re

from colony.sensors.project_files import Files, text
from colony.sensors.toolchains.toolchain import ProjectTask, Suppression, Toolchain

_TEST_SCRIPTS = tuple(
    f"{folder}{name}{end}"
    for folder in ("", "scripts/", "script/", "bin/")
    for name in ("test", "run_tests", "run-tests", "runtests")
    for end in (".sh", "")
)


def tasks(files: Files) -> list[ProjectTask]:
    """Returns the shell scripts with the usual names for one that runs a project's tests."""
    return [
        ProjectTask("test", f"bash {path}", path)
        for path in _TEST_SCRIPTS
        if path in files and (path.endswith(".sh") or re.match(r"#!.*sh\b", text(files, path)))
    ]


TOOLCHAIN = Toolchain(
    name="scripts",
    tasks=tasks,
    source_files=("*.sh", "*.pl", "*.pm"),
    test_scripts=("*.sh", "*.bats", "*.t"),
    interpreters=("(?:ba|z|da)?sh", "source", r"\.", "perl"),
    missing_command_output=(r"^bwrap: .*",),  # the sandbox could not start the shell
    suppressions=(Suppression(r"\A(?:#.*\n|\n){0,50}?# *shellcheck disable="),),
)
