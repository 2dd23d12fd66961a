"""The files of a commit, read without a worktree."""

import os
from collections.abc import Mapping
from functools import cached_property
from posixpath import splitext

from colony.files import MB
from colony.git.blobs import BulkReader, as_text, sizes
from colony.git.cache import Cache
from colony.git.run import Git, split

FOLDER, SYMLINK, SUBMODULE, ABSENT = "040000", "120000", "160000", "000000"
ONE_BY_ONE = 40
"""How many folders, or files of one ending, a snapshot reads singly before it reads in bulk."""
LARGE_FOLDER = 5000
"""A folder with more entries could crowd the others out of the cache, and be listed again."""


class Objects:
    """Reads trees and blobs by hash. Commits share most, so most look-ups start no process."""

    def __init__(self, git: Git) -> None:
        self._git = git
        self._folders: Cache[dict[str, str]] = Cache(60_000)
        self._listings: Cache[bytes] = Cache(12 * MB)
        self._blobs: Cache[bytes] = Cache(2 * MB)

    def folder(self, tree: str) -> dict[str, str]:
        """Maps each name in a tree to its "mode type hash"."""

        def find() -> dict[str, str]:
            rows = (row.partition("\t") for row in self._git.fields("ls-tree", "-z", tree))
            return {name: entry for entry, _, name in rows}

        return self._folders.get(tree, find)

    def listing(self, tree: str, *options: str) -> bytes:
        """Returns the output of a recursive `git ls-tree`."""
        return self._listings.get(
            (tree, options), lambda: self._git.run("ls-tree", "-rz", *options, tree).out
        )

    def blob(self, blob: str) -> bytes:
        return self._blobs.get(blob, lambda: self._git.run("cat-file", "blob", blob).out)

    def reader(self, blobs: Mapping[str, str]) -> BulkReader:
        """Returns a reader of these blobs, which are given by path."""
        known = sizes(self._git, blobs.values())
        return BulkReader(self._git, {path: {blob: known[blob]} for path, blob in blobs.items()})


class Snapshot:
    """The files of one tree."""

    def __init__(self, objects: Objects, tree: str) -> None:
        self._objects = objects
        self.tree = tree
        self._listed: set[str] = set()
        self._knows_all = False
        self._read: dict[str, set[str]] = {}
        self._readers: dict[str, BulkReader] = {}

    @cached_property
    def paths(self) -> list[str]:
        """The path of every file and symbolic link."""
        rows = split(self._objects.listing(self.tree))
        return [row.partition("\t")[2] for row in rows if not row.startswith(SUBMODULE)]

    @cached_property
    def submodules(self) -> dict[str, str]:
        """The commit of each submodule, by its path."""
        rows = (row.partition("\t") for row in split(self._objects.listing(self.tree, "-d")))
        return {path: entry.split()[2] for entry, _, path in rows if entry.startswith(SUBMODULE)}

    @cached_property
    def links(self) -> dict[str, str]:
        """The target of each symbolic link, by its path."""
        rows = split(self._objects.listing(self.tree))
        parts = (row.partition("\t") for row in rows if row.startswith(SYMLINK))
        blobs = {path: entry.split()[2] for entry, _, path in parts}
        reader = self._objects.reader(blobs)
        # The system takes a NUL for the target's end.
        return {p: os.fsdecode(reader.read(p, b)).partition("\0")[0] for p, b in blobs.items()}

    def read(self, path: str) -> str | None:
        """Returns a file's text, or None if there is no such file."""
        if (blob := self._find(path, "blob")) is None:
            return None
        ending = splitext(path)[1]
        read = self._read.setdefault(ending, set())
        if len(read) < ONE_BY_ONE or blob in read:
            read.add(blob)
            return as_text(self._objects.blob(blob))
        return as_text(self._reader(ending).read(path, blob))

    def blob(self, path: str) -> str | None:
        """Returns the hash of a file's content, or None if there is no such file."""
        return self._find(path, "blob")

    def mode(self, path: str) -> str:
        """Returns a path's mode, such as 100644."""
        return (self._walk(path) or ABSENT).split()[0]

    def has_folder(self, path: str) -> bool:
        return self._find(path, "tree") is not None

    def __contains__(self, path: object) -> bool:
        return isinstance(path, str) and self._find(path, "blob") is not None

    def _find(self, path: str, wanted: str) -> str | None:
        entry = self._entries.get(path) if self._knows_all else self._walk(path)
        return entry.split()[2] if entry and entry.split()[1] == wanted else None

    def _walk(self, path: str) -> str | None:
        """Returns a path's "mode type hash", listing only the folders on the way to it."""
        entry: str | None = f"{FOLDER} tree {self.tree}"
        for name in path.split("/"):
            if entry is None or not entry.startswith(FOLDER):
                return None
            self._listed.add(tree := entry.split()[2])
            folder = self._objects.folder(tree)
            self._knows_all |= len(self._listed) > ONE_BY_ONE or len(folder) > LARGE_FOLDER
            entry = folder.get(name)
        return entry

    @cached_property
    def _entries(self) -> dict[str, str]:
        rows = (row.partition("\t") for row in split(self._objects.listing(self.tree, "-t")))
        return {path: entry for entry, _, path in rows}

    def _reader(self, ending: str) -> BulkReader:
        """Returns a reader of the files with this ending, the likeliest to be wanted next."""
        if ending not in self._readers:
            entries = ((p, e.split()) for p, e in self._entries.items() if splitext(p)[1] == ending)
            blobs = {path: blob for path, (_, kind, blob) in entries if kind == "blob"}
            self._readers[ending] = self._objects.reader(blobs)
        return self._readers[ending]
