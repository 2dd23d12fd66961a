"""Finds the members of a workspace from the globs in its manifest."""

import posixpath
from collections.abc import Sequence
from fnmatch import fnmatchcase

from colony.sensors.project_files import Files, name_of


def member_folders(
    files: Files, manifest: str, globs: Sequence[str] = ("**",), excluded: Sequence[str] = ()
) -> list[str]:
    """Returns the subfolders that have a `manifest`, match a glob and are not excluded."""
    folders = (posixpath.dirname(path) for path in files.paths if name_of(path) == manifest)
    return [
        folder
        for folder in filter(None, folders)
        if any(_matches(folder, glob) for glob in globs)
        and not any(_matches(folder, glob) or _matches(folder, f"{glob}/**") for glob in excluded)
    ]


def _matches(folder: str, glob: str) -> bool:
    glob = posixpath.normpath(glob)
    return fnmatchcase(folder, glob) and ("**" in glob or folder.count("/") == glob.count("/"))
