"""How likely a task is to conflict with the work in flight."""

import re
from collections import Counter
from collections.abc import Iterable
from fnmatch import fnmatchcase
from posixpath import dirname

SAME_FILE = 4
SAME_FOLDER = 1
_WILDCARD = re.compile(r"[*?\[]")


def _folder(path: str) -> str:
    return dirname(_WILDCARD.split(path, maxsplit=1)[0])


def _covers(pattern: str, path: str) -> bool:
    if _WILDCARD.search(pattern):
        return fnmatchcase(path, pattern)
    return path.startswith(pattern.rstrip("/") + "/")


class Footprint:
    """The files, folders and globs of the tasks in flight."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._paths = Counter(paths)
        self._folders = {_folder(path) for path in self._paths}

    def overlap(self, paths: Iterable[str]) -> int:
        """A sum, so that a file which every task touches does not hide the other overlaps."""
        return sum(self._cost(path) for path in set(paths))

    def _cost(self, path: str) -> int:
        if path in self._paths or any(_covers(path, p) or _covers(p, path) for p in self._paths):
            return SAME_FILE
        return SAME_FOLDER if _folder(path) in self._folders else 0
