"""Paths as the plan holds them: files, folders and globs, from the top of the repository."""

import posixpath
import re
from fnmatch import fnmatchcase

TOP = "."


def tidy(path: str) -> str:
    """Without `./`, a closing slash or a line number."""
    path = re.sub(r"(:\d+([-:]\d+)?|::.*)$", "", path.strip())
    return path and posixpath.normpath(path)


def covers(outer: str, inner: str) -> bool:
    """Both are tidy."""
    if outer == TOP or f"{inner}/".startswith(f"{outer}/"):
        return True
    return ("*" in outer or "?" in outer or "[" in outer) and fnmatchcase(inner, outer)


def overlap(one: str, other: str) -> bool:
    """Whether either file, folder or glob takes in the other."""
    one, other = tidy(one), tidy(other)
    return covers(one, other) or covers(other, one)


def zone(path: str) -> str:
    """The folder of a file or glob. A last part with no dot is taken for a folder."""
    if "*" in path or "?" in path:
        path = re.split(r"[*?]", path)[0] + "."
    folder, _, name = path.rpartition("/")
    return (folder or TOP) if "." in name or name.endswith("file") else path.rstrip("/") or TOP
