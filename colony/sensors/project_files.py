"""Reads a project's files, which may hold anything: what does not parse counts as empty."""

import configparser
import fnmatch
import json
import posixpath
import re
import tomllib
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, Protocol

# A string, or else a comment or a trailing comma.
_JSON_EXTRAS = re.compile(r'("(?:\\.|[^"\\])*")|//[^\n]*|/\*.*?\*/|,(?=\s*[\]}])', re.S)


class Files(Protocol):
    """The files of one commit."""

    @property
    def paths(self) -> Sequence[str]: ...

    def read(self, path: str) -> str | None: ...

    def __contains__(self, path: str) -> bool: ...


def text(files: Files, path: str) -> str:
    """Returns a file's text with Unix line endings, or an empty string if there is no file."""
    return (files.read(path) or "").removeprefix("\ufeff").replace("\r\n", "\n")


def table(files: Files, path: str) -> dict[str, Any]:
    """Returns the settings in a TOML, JSON or INI file, told apart by its name."""
    source = text(files, path)
    try:
        if path.endswith(".toml"):
            return tomllib.loads(source)
        if path.endswith((".json", ".jsonc")):
            with suppress(ValueError):  # Most have no comments, and stripping them is slow.
                return section(json.loads(source))
            return section(json.loads(_JSON_EXTRAS.sub(r"\1", _JSON_EXTRAS.sub(r"\1", source))))
        parser = configparser.RawConfigParser(strict=False, allow_no_value=True)
        parser.read_string(source)
        return {name: dict(parser[name]) for name in parser.sections()}
    except (ValueError, RecursionError, configparser.Error):
        return {}


def at(data: Any, *keys: str) -> Any:
    """Returns the value under nested keys, or None."""
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data


def section(data: Any, *keys: str) -> dict[str, Any]:
    """Returns the table under nested keys, or an empty one."""
    found = at(data, *keys)
    return found if isinstance(found, dict) else {}


def strings(data: Any, *keys: str) -> list[str]:
    """Returns the strings in the list under nested keys."""
    found = at(data, *keys)
    return [item for item in found if isinstance(item, str)] if isinstance(found, list) else []


def name_of(path: str) -> str:
    """Returns the last part of a path."""
    return path.rpartition("/")[2]


def named(*globs: str) -> Callable[[str], bool]:
    """Returns a test for paths that end in one of the globs, in any folder."""
    names = re.compile("|".join(fnmatch.translate(g) for g in globs if "/" not in g) or "(?!)")
    if not any("/" in glob for glob in globs):
        return lambda path: bool(names.match(name_of(path)))
    tails = re.compile("|".join(fnmatch.translate(f"*/{g}") for g in globs if "/" in g))
    return lambda path: bool(names.match(name_of(path)) or tails.match(f"/{path}"))


def join_path(folder: str, path: str) -> str:
    """Returns `path` as seen from the top of the project, which is itself the empty string."""
    joined = posixpath.normpath(posixpath.join(folder, path))
    return "" if joined == "." else joined


def folder_of(path: str) -> str:
    """Returns the folder that holds a path."""
    return path.rpartition("/")[0]


def is_within(path: str, folder: str) -> bool:
    """Returns whether a path is `folder` or lies under it."""
    return not folder or f"{path}/".startswith(f"{folder}/")


def outwards(folder: str) -> Iterator[str]:
    """Yields a folder and each one around it, ending with the top."""
    while folder:
        yield folder
        folder = folder_of(folder)
    yield ""


class FolderFiles:
    """A commit's files as seen from one folder. `paths` leaves out the `hidden` folders."""

    def __init__(
        self, files: Files, ordered: Sequence[str], folder: str, hidden: Iterable[str] = ()
    ) -> None:
        """Takes the commit's sorted paths as `ordered`, to list a folder without a scan."""
        self._files, self._ordered, self._folder, self._hidden = files, ordered, folder, hidden

    @cached_property
    def paths(self) -> list[str]:
        start, end = span(self._ordered, self._folder)
        kept: list[str] = []
        for first, last in sorted(span(self._ordered, folder) for folder in self._hidden):
            kept += self._ordered[start:first]
            start = max(start, last)
        kept += self._ordered[start:end]
        return [path[len(self._folder) + 1 :] for path in kept] if self._folder else kept

    def read(self, path: str) -> str | None:
        return self._files.read(join_path(self._folder, path))

    def __contains__(self, path: str) -> bool:
        return join_path(self._folder, path) in self._files


def span(ordered: Sequence[str], folder: str) -> tuple[int, int]:
    """Returns where the paths under a folder start and end among sorted paths."""
    if not folder:
        return 0, len(ordered)
    # "0" is the character after "/".
    return bisect_left(ordered, f"{folder}/"), bisect_left(ordered, f"{folder}0")
