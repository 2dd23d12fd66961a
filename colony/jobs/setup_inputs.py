"""Learns which of a project's files a set-up step reads, from their access times."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from posixpath import dirname, splitext

from colony.journal.events import Record


class Inputs(Record):
    """What one set-up step was seen to read."""

    files: list[str] = []
    sources: list[str] = []
    """The files that it read other than manifests."""
    first_read: int = 0
    """When it first read a source, in nanoseconds. What it wrote later may be generated."""
    suffixes: list[str] = []
    """The suffixes of the sources that it may have found by listing their folder."""
    whole_folders: list[str] = []
    """The folders below the top that it listed and read all of, as a copy does."""
    listed: dict[str, bool] = {}
    """For each folder of the project, whether it was listed. Empty if there are no suffixes."""

    def would_find(self, new_file: str) -> bool:
        """Returns whether the step may read a file that was not there when it ran."""
        if not set(self.whole_folders).isdisjoint(_parents(new_file)):
            return True
        if splitext(new_file)[1] not in self.suffixes:
            return False
        return next(self.listed[folder] for folder in _parents(new_file) if folder in self.listed)


class ReadWatch:
    """Detects, from its creation on, which files are read and which of their folders are listed.

    It sets their access times to 0, since even `relatime` records a read when the last access is
    older than the file.
    """

    def __init__(self, root: Path, files: Sequence[str]) -> None:
        self._root, self._files = root, files
        self._folders = {"", *(folder for file in files for folder in _parents(file))}
        for path in (*files, *self._folders):
            _forget_reads(f"{root}/{path}")

    def inputs(self, manifests: set[str], *, assume_all: bool) -> Inputs:
        """Returns what has been read, or with `assume_all`, everything."""
        times = {file: self._read_at(file) for file in self._files}
        files = [file for file in self._files if times[file] or assume_all]
        sources = [file for file in files if file not in manifests]
        listed = {folder: assume_all or bool(self._read_at(folder)) for folder in self._folders}
        found = [file for file in sources if listed[dirname(file)]]
        suffixes = {splitext(file)[1] for file in found}
        unread = set(self._files).difference(files)
        partly_read = {"", *(folder for file in unread for folder in _parents(file))}
        return Inputs(
            files=files,
            sources=sources,
            first_read=min((times[file] for file in sources), default=0),
            suffixes=sorted(suffixes),
            whole_folders=sorted(set(map(dirname, found)) - partly_read),
            listed=listed if suffixes else {},
        )

    def _read_at(self, path: str) -> int:
        try:
            return os.lstat(f"{self._root}/{path}").st_atime_ns
        except OSError:
            return 0


def records_reads(folder: Path) -> bool:
    """Returns whether the folder's file system records access times."""
    trial = folder / "access-time"
    trial.write_text("?")
    _forget_reads(str(trial))
    trial.read_text()
    recorded = bool(trial.stat().st_atime_ns)
    trial.unlink()
    return recorded


def _forget_reads(path: str) -> None:
    """Sets a path's access time to 0, so that the next read shows."""
    with suppress(OSError):
        if (status := os.lstat(path)).st_atime_ns:
            os.utime(path, ns=(0, status.st_mtime_ns), follow_symlinks=False)


def _parents(path: str) -> list[str]:
    """Returns the folders above a path, the nearest first and the project's own last."""
    parts = path.split("/")
    return ["/".join(parts[:count]) for count in reversed(range(len(parts)))]
