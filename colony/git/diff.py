"""The difference between two commits, each part read from git once and only if it is needed."""

from dataclasses import dataclass
from functools import cached_property

from colony.git.changes import FileChange
from colony.git.repo import Repo
from colony.git.snapshot import Snapshot


@dataclass
class Diff:
    repo: Repo
    old: str
    new: str

    @cached_property
    def files(self) -> list[FileChange]:
        return self.repo.changes(self.old, self.new)

    @cached_property
    def paths(self) -> list[str]:
        """Both names of a file that was renamed."""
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
        """The file before and after; empty where it is absent or not text."""
        if file.binary:
            return "", ""
        old = "" if file.status == "A" else self.before.read(file.old_path or file.path)
        new = "" if file.status == "D" else self.after.read(file.path)
        return old or "", new or ""
