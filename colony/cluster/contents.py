"""Packs the untracked files that a worker needs, and refuses commits that it cannot check out."""

import re
import shutil
import tarfile
import tempfile
from pathlib import Path

from colony.errors import ColonyError
from colony.git.folders import copy_in
from colony.git.repo import Repo
from colony.git.snapshot import SUBMODULE
from colony.jobs.context import JobContext
from colony.sandbox.cluster_keys import recorded_keys
from colony.text import join_first

LOCAL_RUN_FIX = "Run without --cluster; --workers also works on one machine."
_FILTER = re.compile(r"^[ \t]*[^#\s].*[ \t]filter=(\S+)", re.MULTILINE)


def pack_extras(context: JobContext, archive: Path) -> None:
    """Archives the files of workspace.copy, and the repository's private ignore rules."""
    repo, keys = context.repo, recorded_keys()
    with tempfile.TemporaryDirectory(dir=archive.parent) as folder:
        globs = context.settings.workspace.copy_files
        copied = copy_in(repo, repo.snapshot(repo.empty_tree), Path(folder), globs)
        with tarfile.open(archive, "w", dereference=True) as tar:
            for path in copied:
                if str((context.checkout / path).resolve()) not in keys:
                    tar.add(Path(folder, path), path)
            if (ignored := context.git / "info/exclude").is_file():
                tar.add(ignored, ".git/info/exclude")


def unpack_extras(archive: Path, checkout: Path) -> None:
    """Writes the files that `pack_extras` archived into the checkout."""
    with tarfile.open(archive) as tar:
        for entry in tar:
            source, target = tar.extractfile(entry), checkout / entry.name
            assert source
            target.parent.mkdir(parents=True, exist_ok=True)
            with target.open("wb") as file:
                shutil.copyfileobj(source, file)
            target.chmod(entry.mode)


class CommitChecker:
    """Refuses a commit that a worker would check out with files missing or undecoded."""

    def __init__(self, repo: Repo) -> None:
        if len(repo.empty_tree) != 40:
            raise ColonyError("--cluster cannot carry a SHA-256 repository.", LOCAL_RUN_FIX)
        self._repo = repo
        self.passed: str | None = None

    def check(self, commit: str) -> None:
        """Raises if the commit has submodules, or files that need a git filter."""
        if self.passed and not any(
            change.mode == SUBMODULE or change.path.endswith(".gitattributes")
            for change in self._repo.changes(self.passed, commit)
        ):
            self.passed = commit
            return
        snapshot = self._repo.snapshot(commit)
        if submodules := list(snapshot.submodules):
            raise ColonyError(
                f"--cluster cannot carry submodules: {join_first(submodules, 3)}.", LOCAL_RUN_FIX
            )
        for path in snapshot.paths:
            if path.rpartition("/")[2] == ".gitattributes":
                self._check_filters(path, snapshot.read(path) or "")
        self.passed = commit

    def _check_filters(self, path: str, attributes: str) -> None:
        for name in _FILTER.findall(attributes):
            steps = (f"filter.{name}.{step}" for step in ("clean", "smudge", "process"))
            if name == "lfs" or any(map(self._repo.config.get, steps)):
                what = "Git LFS files" if name == "lfs" else f"files that need the {name} filter"
                raise ColonyError(
                    f"--cluster cannot carry {what}, which {path} has.", LOCAL_RUN_FIX
                )
