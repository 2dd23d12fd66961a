"""The files of a commit, read without a worktree."""

from functools import cached_property

from colony.files import MB
from colony.git.cache import Cache
from colony.git.run import Git, split

FOLDER, SUBMODULE, ABSENT = "040000", "160000", "000000"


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


class Snapshot:
    """The files of one tree."""

    def __init__(self, objects: Objects, tree: str) -> None:
        self._objects = objects
        self.tree = tree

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

    def read(self, path: str) -> str | None:
        """Returns a file's text, or None if there is no such file."""
        blob = self._find(path, "blob")
        return blob and self._objects.blob(blob).decode("utf-8-sig", errors="replace")

    def has_folder(self, path: str) -> bool:
        return self._find(path, "tree") is not None

    def __contains__(self, path: object) -> bool:
        return isinstance(path, str) and self._find(path, "blob") is not None

    def _find(self, path: str, wanted: str) -> str | None:
        kind, found = "tree", self.tree
        for name in path.split("/"):
            entry = self._objects.folder(found).get(name) if kind == "tree" else None
            if entry is None:
                return None
            _, kind, found = entry.split()
        return found if kind == wanted else None
