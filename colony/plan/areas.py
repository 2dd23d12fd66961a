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
    """The folder of a file or glob. With no dot, only names like Makefile or LICENSE are files."""
    if "*" in path or "?" in path:
        path = re.split(r"[*?]", path)[0] + "."
    folder, _, name = path.rpartition("/")
    is_file = "." in name or name.isupper() or (name.endswith("file") and name.istitle())
    return (folder if is_file else path.rstrip("/")) or TOP
