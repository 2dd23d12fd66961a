"""The difference between two commits, each part read from git once and only if it is needed."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from colony.git.blobs import BulkReader, as_text
from colony.git.changes import FileChange
from colony.git.repo import Repo
from colony.git.snapshot import SUBMODULE, Snapshot


@dataclass
class Diff:
    """The change from the commit `old` to the commit `new`."""

    repo: Repo
    old: str
    new: str

    @cached_property
    def files(self) -> list[FileChange]:
        return self.repo.changes(self.old, self.new)

    @cached_property
    def present(self) -> list[FileChange]:
        """The changed files that the new commit has, submodules aside."""
        return [file for file in self.files if file.status != "D" and file.mode != SUBMODULE]

    @cached_property
    def paths(self) -> list[str]:
        """The changed paths, with both names of a file that was renamed."""
        return sorted({path for file in self.files for path in (file.path, file.old_path) if path})

    @cached_property
    def path_set(self) -> frozenset[str]:
        """The same as `paths`, to look up in."""
        return frozenset(self.paths)

    @cached_property
    def new_bytes(self) -> int:
        """The size of all the files that it adds or edits."""
        return sum(file.new_bytes for file in self.files)

    @cached_property
    def before(self) -> Snapshot:
        return self.repo.snapshot(self.old)

    @cached_property
    def after(self) -> Snapshot:
        return self.repo.snapshot(self.new)

    @cached_property
    def patch_id(self) -> str:
        return self.repo.patch_id(self.old, self.new)

    def texts(self, file: FileChange) -> tuple[str, str]:
        """Returns a file's text before and after, empty where it is absent or not text.

        Files are read in bulk, so go through them in the order of `files`.
        """
        if file.binary:
            return "", ""
        old = self._reader.read(file.path, file.old_blob) if file.old_size else b""
        return as_text(old), self.new_text(file)

    def new_text(self, file: FileChange) -> str:
        """Returns a file's content after the change as text, even if it is binary."""
        return as_text(self._reader.read(file.path, file.blob)) if file.size else ""

    def added_lines(self, file: FileChange, having: re.Pattern[str]) -> list[str]:
        """Returns the lines that match `having`, and that the file has more often than before.

        The pattern is tried on the whole text first, so it cannot anchor to a line's ends.
        """
        if file.binary or not file.new_bytes or not having.search(self.new_text(file)):
            return []
        old, new = (Counter(text.splitlines()) for text in self.texts(file))
        return list(filter(having.search, new - old))

    @cached_property
    def _reader(self) -> BulkReader:
        def blobs(file: FileChange) -> dict[str, int]:
            old = {} if file.binary or not file.old_size else {file.old_blob: file.old_size}
            return old | ({file.blob: file.size} if file.size else {})

        return BulkReader(self.repo.store, {file.path: blobs(file) for file in self.files})
