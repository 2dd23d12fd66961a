"""The list of toolchains, and their globs and patterns combined."""

import re
from collections.abc import Callable, Iterable
from functools import cache
from typing import TypeVar

from colony.sensors.project_files import name_of, named
from colony.sensors.toolchains import (
    c,
    go,
    just,
    jvm,
    make,
    node,
    other_languages,
    php,
    pre_commit,
    python,
    ruby,
    rust,
    scripts,
    taskfile,
)
from colony.sensors.toolchains.toolchain import Toolchain

T = TypeVar("T")

TOOLCHAINS: list[Toolchain] = [
    python.TOOLCHAIN,
    node.TOOLCHAIN,
    rust.TOOLCHAIN,
    go.TOOLCHAIN,
    jvm.TOOLCHAIN,
    ruby.TOOLCHAIN,
    php.TOOLCHAIN,
    c.TOOLCHAIN,
    *other_languages.TOOLCHAINS,
    just.TOOLCHAIN,
    make.TOOLCHAIN,
    taskfile.TOOLCHAIN,
    scripts.TOOLCHAIN,
    pre_commit.TOOLCHAIN,
]
"""Set-up commands run in this order, and the first to find a sensor gives it the plain name."""


def declared(values: Callable[[Toolchain], Iterable[T]]) -> list[T]:
    """Returns what all the toolchains declare in one field, in their order."""
    return [value for toolchain in TOOLCHAINS for value in values(toolchain)]


def toolchains_of(path: str) -> list[Toolchain]:
    """Returns the toolchains whose code a file is."""
    names = matchers().languages_of(path)
    return [toolchain for toolchain in TOOLCHAINS if toolchain.name in names]


class Matchers:
    """Every toolchain's globs and patterns, compiled so that a path or line is matched once."""

    def __init__(self) -> None:
        # A source file that set-up compiles does not change which command is found.
        manifests = [glob for glob in declared(lambda t: t.manifests) if not glob.startswith("*.")]
        self.is_manifest = named(*manifests)
        self.is_marker = named(*declared(lambda t: t.markers))
        self.is_task_file = named(*declared(lambda t: t.task_files))
        self._languages = [(each.name, named(*each.source_files)) for each in TOOLCHAINS]
        self._by_ending: dict[str, list[str]] = {}
        self.is_code = named(*declared(lambda t: t.source_files))
        self.is_test_module = named(*declared(lambda t: t.test_files))
        self.is_test_support = named(*declared(lambda t: t.test_support))
        self.is_test_script = named(*declared(lambda t: t.test_scripts))
        self.normalizers = [
            (named(*globs), read) for read, globs in declared(lambda t: t.normalizers.items())
        ]
        self.in_cache_folder = _any_of(
            f"/{re.escape(name)}/" for name in declared(lambda t: t.cache_folders)
        )
        self.interpreter = _any_of(declared(lambda t: t.interpreters))
        self.command_prefixes = set(declared(lambda t: t.command_prefixes))
        self.task_runners = dict(declared(lambda t: t.task_runners.items()))
        self.missing_command = _any_of(declared(lambda t: t.missing_command_output))
        self.build_failure = _any_of(declared(lambda t: t.build_failure_output))
        self.is_tool_file = named(*declared(lambda t: t.tool_files))
        self.functions = {e: each for each in declared(lambda t: t.functions) for e in each.endings}
        self.failed_assertion = _any_of(declared(lambda t: t.failed_assertion_output))
        self.missing_name = _any_of(declared(lambda t: t.missing_name_output))
        self.failure_margin = _any_of(declared(lambda t: t.failure_margins))
        frames = "|".join(declared(lambda t: t.stack_frames))
        self.stack_frame = re.compile(rf"^(?:{frames})$\n?", re.M)

    def languages_of(self, path: str) -> list[str]:
        """Returns the names of the toolchains whose code a file is, going by its ending."""
        name = name_of(path)
        ending = name[max(name.find("."), 0) :]
        if ending not in self._by_ending:
            self._by_ending[ending] = [each for each, is_code in self._languages if is_code(ending)]
        return self._by_ending[ending]


@cache
def matchers() -> Matchers:
    """Returns the matchers, which are compiled on first use."""
    return Matchers()


def _any_of(patterns: Iterable[str]) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.M)
