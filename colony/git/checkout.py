"""The one write to a user's checkout: a fast-forward that no local work is in the way of."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from colony import shutdown
from colony.git import changes, config, folders
from colony.git.head import branch_at
from colony.git.repo import Repo
from colony.git.run import Git, GitError, join
from colony.git.snapshot import ABSENT, SUBMODULE
from colony.paths import linked_worktrees

_UNDER_WAY = ["MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "BISECT_START"]
_UNDER_WAY += ["rebase-merge", "rebase-apply", "sequencer"]
# Where git notes the branch to which a rebase or a bisection will return.
_RETURNS_TO = ("rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START")
_OUR_LOCK = b"Colony is fast-forwarding this checkout.\n"


@dataclass(frozen=True)
class Checkout:
    """One of the user's checkouts: its files, and its folder in the git directory."""

    folder: Path
    admin: Path

    @property
    def git(self) -> Git:
        # With time to finish, so that no file of the user's is left half written.
        return Git(self.folder, grace=2).using(GIT_DIR=self.admin, GIT_WORK_TREE=self.folder)

    def is_on(self, ref: str) -> bool:
        """Returns whether a branch is checked out here, or a rebase or bisection returns to it."""
        names = {branch_at(self.admin), *(_read(self.admin / name) for name in _RETURNS_TO)}
        return not names.isdisjoint([ref, ref.removeprefix("refs/heads/")])

    def release(self) -> None:
        """Removes the index lock if it is Colony's. The caller holds Colony's own lock."""
        lock = self.admin / "index.lock"
        try:
            if lock.stat().st_size == len(_OUR_LOCK) and lock.read_bytes() == _OUR_LOCK:
                lock.unlink()
        except FileNotFoundError:
            pass

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Takes git's index lock, so that nobody commits or switches meanwhile.

        The lock file's content says that it is Colony's, so that one left by a crash can be told
        from a person's.
        """
        self.release()
        draft = self.admin / "colony-lock"
        draft.write_bytes(_OUR_LOCK)
        try:
            with shutdown.on_exit(self.release):
                os.link(draft, self.admin / "index.lock")
                yield
        finally:
            draft.unlink()
            self.release()

    def fast_forward(self, repo: Repo, ref: str, old: str, new: str) -> bool:
        """Moves the files, then the index, then the branch, and returns whether it could.

        If a fast-forward is interrupted, repeating it finishes it.
        """
        try:
            with self.locked():
                busy = any((self.admin / name).exists() for name in _UNDER_WAY)
                if busy or not self.is_on(ref) or repo.refs(ref).get(ref) != old:
                    return False
                return self._update_files(repo, old, new) and repo.move((ref, new, old))
        except (GitError, OSError):
            return False

    def _update_files(self, repo: Repo, old: str, new: str) -> bool:
        """Brings the files and the index from `old` to `new`, unless local work is in the way."""
        changed = changes.entries(repo.store, old, new)
        rows = {path: f"{mode} {blob}\t{path}" for path, (_, mode, blob) in changed.items()}
        with self._draft("colony-probe") as probe:
            wanted = {path for path, (_, mode, _) in changed.items() if mode != ABSENT}
            probe.run("update-index", "-z", "--index-info", stdin=join(rows[p] for p in wanted))
            probe.run("update-index", "-q", "--refresh")
            arrived = wanted.difference(probe.fields("diff-files", "-z", "--name-only"))
        deleted = changed.keys() - wanted
        for path, (status, mode, _) in changed.items():
            if status == "A" and path not in arrived and self._occupied(path, mode, deleted):
                return False
        with self._draft("colony-index", self.admin / "index") as git:
            if arrived:
                staged = git.fields("diff-index", "-z", "--cached", "--name-only", old, "--")
                unstaged = join(rows[path] for path in arrived.difference(staged))
                git.run("update-index", "-z", "--index-info", stdin=unstaged)
            git.run("update-index", "-q", "--ignore-submodules", "--refresh")
            git.run("read-tree", "-m", "-u", "--no-recurse-submodules", old, new)
            (self.admin / "colony-index").replace(self.admin / "index")
        return True

    @contextmanager
    def _draft(self, name: str, source: Path | None = None) -> Iterator[Git]:
        """Yields a git with a temporary index, which is a copy of `source` or else empty."""
        index = self.admin / name
        index.unlink(missing_ok=True)
        index.with_suffix(".lock").unlink(missing_ok=True)
        if source and source.exists():
            folders.link(source, index)
        try:
            yield self.git.using(
                {"core.fsync": "all"} if source else config.PLAIN_INDEX, GIT_INDEX_FILE=index
            )
        finally:
            index.unlink(missing_ok=True)

    def _occupied(self, path: str, mode: str, deleted: set[str]) -> bool:
        """Returns whether a file of the user's is where a new one goes.

        Git would overwrite it if it is ignored.
        """
        for part in [*reversed(Path(path).parents[:-1]), Path(path)]:
            if not folders.is_folder(self.folder / part):
                return os.path.lexists(self.folder / part) and str(part) not in deleted
        inside = (file for file in (self.folder / path).rglob("*") if not folders.is_folder(file))
        return mode != SUBMODULE and any(
            str(file.relative_to(self.folder)) not in deleted for file in inside
        )


def checkouts(repo: Repo) -> list[Checkout]:
    """Returns the user's checkouts, without Colony's own worktrees and deleted ones."""
    found = []
    if repo.config.get("core.bare") != "true":
        main = repo.git.parent if repo.git.name == ".git" else repo.checkout
        found.append(Checkout(repo.git / repo.config.get("core.worktree", main), repo.git))
    for folder, admin, is_colonys in linked_worktrees(repo.git):
        if not is_colonys and (folder.exists() or (admin / "locked").exists()):
            found.append(Checkout(folder, admin))
    return found


def _read(file: Path) -> str:
    try:
        return os.fsdecode(file.read_bytes()).rstrip("\r\n")
    except FileNotFoundError:
        return ""
