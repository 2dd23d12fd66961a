"""The difference between two commits, each part read from git once and only if it is needed."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property

from colony.git.changes import FileChange
from colony.git.repo import Repo
from colony.git.snapshot import SUBMODULE, Snapshot

_KEPT_TEXT = 200_000
"""The most characters of one file that a Diff keeps, so that each check need not ask git again."""


@dataclass
class Diff:
    """The change from the commit `old` to the commit `new`."""

    repo: Repo
    old: str
    new: str
    _texts: dict[str, tuple[str, str]] = field(default_factory=dict, repr=False, compare=False)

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
    def before(self) -> Snapshot:
        return self.repo.snapshot(self.old)

    @cached_property
    def after(self) -> Snapshot:
        return self.repo.snapshot(self.new)

    @cached_property
    def patch_id(self) -> str:
        return self.repo.patch_id(self.old, self.new)

    def texts(self, file: FileChange) -> tuple[str, str]:
        """Returns a file's text before and after, empty where it is absent or not text."""
        if file.binary:
            return "", ""
        if file.path in self._texts:
            return self._texts[file.path]
        old = "" if file.status == "A" else self.before.read(file.old_path or file.path)
        new = "" if file.status == "D" else self.after.read(file.path)
        texts = old or "", new or ""
        if sum(map(len, texts)) <= _KEPT_TEXT:
            self._texts[file.path] = texts
        return texts

    def added_lines(self, file: FileChange) -> list[str]:
        """Returns the lines that the file has more often than it had before."""
        if not (file.added or file.removed):
            return []
        old, new = self.texts(file)
        return list(Counter(new.splitlines()) - Counter(old.splitlines()))
