"""How a toolchain says where its tools' settings are, and which parts of them count."""

import fnmatch
import re
from collections.abc import Callable
from dataclasses import dataclass

from colony.sensors.normalize import canonical, code_blocks, normalize_settings
from colony.sensors.project_files import Files, at, named, table, text

Reader = Callable[[Files, str], str]
"""Returns the part of a file that counts, without comments or layout; "" if there is none."""


@dataclass(frozen=True)
class SettingsFile:
    """Files that configure a tool, or that could stand in for it."""

    tools: frozenset[str]
    """It applies to a sensor whose commands have one of these words."""
    label: str
    covers: Callable[[str], bool]
    read: Reader | None
    """None if the whole file counts."""


def settings_file(
    tools: str, globs: str, read: Reader | None = None, label: str = ""
) -> SettingsFile:
    """Returns a `SettingsFile` for tools and globs that are each separated by spaces."""
    return SettingsFile(frozenset(tools.split()), label, named(*globs.split()), read)


def keys(*dotted: str, without: tuple[str, ...] = ()) -> Reader:
    """Returns a reader of settings by dotted key. In an INI file a key is a glob of sections."""

    def read(files: Files, path: str) -> str:
        data = table(files, path)
        found = {key: at(data, *key.split(".")) for key in dotted}
        found |= {name: data[name] for key in dotted for name in fnmatch.filter(data, key)}
        lines = canonical(found).splitlines()
        return "\n".join(line for line in lines if not line.partition(" = ")[0].endswith(without))

    return read


def lines_with(pattern: str, normalize: Reader = normalize_settings) -> Reader:
    """Returns a reader of the lines that match a regular expression."""

    def read(files: Files, path: str) -> str:
        return "\n".join(re.findall(rf"^.*(?:{pattern}).*$", normalize(files, path), re.M))

    return read


def blocks(opening: str) -> Reader:
    """Returns a reader of the `{...}` blocks that follow the pattern `opening`."""
    return lambda files, path: code_blocks(text(files, path), opening)


def even_if_empty(files: Files, path: str) -> str:
    """Reads the whole of a file that takes effect even when it is empty."""
    return "" if files.read(path) is None else normalize_settings(files, path) or "(empty)"
