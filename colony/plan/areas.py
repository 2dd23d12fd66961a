"""Files, folders and globs from the top of the repository, and how far they overlap."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase

TOP = "."


def tidy(path: str) -> str:
    """Returns the path without `./`, a closing slash or a line number."""
    path = re.sub(r"(:\d+([-:]\d+)?|::.*)$", "", path.strip())
    return path and posixpath.normpath(path)


def covers(outer: str, inner: str) -> bool:
    """Returns whether the file, folder or glob `outer` includes `inner`. Both must be tidy."""
    if outer == TOP or f"{inner}/".startswith(f"{outer}/"):
        return True
    return ("*" in outer or "?" in outer or "[" in outer) and fnmatchcase(inner, outer)


def overlap(one: str, other: str) -> bool:
    """Returns whether either file, folder or glob includes the other."""
    one, other = tidy(one), tidy(other)
    return covers(one, other) or covers(other, one)


def zone(path: str) -> str:
    """Returns the folder of a file or glob.

    A name with no dot is taken for a folder, unless it is like Makefile or LICENSE.
    """
    if "*" in path or "?" in path:
        path = re.split(r"[*?]", path)[0] + "."
    folder, _, name = path.rpartition("/")
    is_file = "." in name or name.isupper() or (name.endswith("file") and name.istitle())
    return (folder if is_file else path.rstrip("/")) or TOP


SAME_FOLDER = 0.25
"""The overlap of a task whose paths all share only a folder with those in flight."""
_WILDCARD = re.compile(r"[*?\[]")


def _folder(path: str) -> str:
    return _WILDCARD.split(path, maxsplit=1)[0].rpartition("/")[0]


def _above(path: str) -> Iterator[str]:
    while path := path.rpartition("/")[0]:
        yield path


class PathsInFlight:
    """The files, folders and globs of the tasks in flight."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._paths = {path.rstrip("/") for path in paths}
        self._globs = list(filter(_WILDCARD.search, self._paths))
        self._folders = set(map(_folder, self._paths))
        self._holders = {*self._folders, *(up for f in self._folders for up in _above(f))}

    def overlap(self, paths: Iterable[str]) -> float:
        """Returns how much these paths overlap with those in flight: 1 for each that is shared.

        Every path counts, so a file that all tasks touch does not hide the other overlaps.
        Folders count as a share. As a sum they would leave the tasks with most files for the
        end of a run, when there is nothing else to choose and they conflict with each other.
        """
        own = {path.rstrip("/") for path in paths}
        apart = [path for path in own if not self._shares(path)]
        near = sum(_folder(path) in self._folders for path in apart)
        shared = len(own) - len(apart)
        return shared + SAME_FOLDER * near / len(apart) if near else shared

    def _shares(self, path: str) -> bool:
        if path in self._paths or path in self._holders or not self._paths.isdisjoint(_above(path)):
            return True
        if _WILDCARD.search(path) and any(fnmatchcase(other, path) for other in self._paths):
            return True
        return any(fnmatchcase(path, glob) for glob in self._globs)
