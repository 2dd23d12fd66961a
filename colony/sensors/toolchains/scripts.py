"""Shell and Perl scripts, which projects in any language use to run or hold tests."""

from colony.sensors.toolchains.toolchain import Toolchain

TOOLCHAIN = Toolchain(
    name="scripts",
    source_files=("*.sh", "*.pl", "*.pm"),
    test_scripts=("*.sh", "*.bats", "*.t"),
    interpreters=("(?:ba|z|da)?sh", "source", r"\.", "perl"),
    missing_command_output=(r"^bwrap: .*",),  # the sandbox could not start the shell
)
