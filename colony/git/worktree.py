"""A worktree in which untrusted code runs.

Colony's commands name the user's git directory and an index of their own, so they never read the
worktree's .git file, HEAD or index. Those exist for the agent's git, and each reset renews them.
"""

import hashlib
import json
import os
import secrets
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path, PurePosixPath

from colony.errors import ColonyError
from colony.files import MB, write_atomic
from colony.git import config, folders, index, private, worktree_admin
from colony.git.index import literal
from colony.git.repo import Repo
from colony.git.run import Git, GitError, join, split
from colony.git.snapshot import Snapshot

LARGEST_PEEKED = 10 * MB


@dataclass(frozen=True)
class _State:
    """What Colony saves about a worktree: the commit and the tree of its last reset."""

    commit: str
    tree: str
    ready: bool = False
    """False while a reset is under way: the files are then nobody's work."""
    nested: list[str] = field(default_factory=list)
    """Repositories that an agent made inside the worktree."""


@dataclass(frozen=True)
class IgnoreRule:
    """A pattern and the file that has it. Both are empty for a pattern that Colony passed."""

    source: str = ""
    pattern: str = ""


@dataclass(frozen=True)
class Peeked:
    """A worktree's files at one moment."""

    commit: str
    """What the worktree was reset to."""
    tree: str
    too_large: list[str]
    """New files that the tree leaves out."""


class Worktree:
    """A folder that is reset to a commit before a job, and captured as a tree after it.

    `made_at` is where the folder was when it was last reset, if it has been moved since.
    """

    def __init__(self, repo: Repo, path: Path, made_at: Path | None = None) -> None:
        self.repo = repo
        self.path = path.parent.resolve() / path.name
        self._made_at = made_at or self.path
        name = f"colony-{hashlib.sha256(os.fsencode(self._made_at)).hexdigest()[:12]}"
        self.admin = repo.git / "worktrees" / name
        self._own = repo.git / "colony" / "worktrees" / name
        self._index = self._own / "index"
        self._lock = threading.Lock()

    def reset(
        self,
        commit: str,
        tree: str | None = None,
        keep: Sequence[str] | None = None,
        *,
        spare: Sequence[str] = (),
    ) -> None:
        """Detaches HEAD at `commit`, with the files of `tree` as uncommitted changes.

        Without `keep`, ignored files stay. With it, only the untracked paths that it lists stay. In
        both cases, so does what matches the gitignore patterns in `spare`.
        """
        state = _State(self.repo.full_hash(commit), self.repo.tree(tree or commit))
        snapshot = self.repo.snapshot(state.tree)
        patterns = [*spare, *map(literal, keep or ())]
        with self._working():
            before = self._state()
            self._save(state)
            folders.make_folder(self.path)
            for nested in before.nested if before else ():
                if folders.reachable(self.path, f"{nested}.git"):
                    folders.delete(self.path / nested / ".git")
            try:
                index.check_out(self._git, snapshot, patterns, ignored=keep is None)
            except GitError:
                self._repair()
                index.check_out(self._git, snapshot, patterns, ignored=keep is None)
            worktree_admin.renew(self.repo, self.admin, self.path, state.commit, self._index)
            if os.path.lexists(self.path / ".gitmodules"):
                self._reset_submodules(snapshot.submodules, keep)
            self._save(replace(state, ready=True))

    def capture(self, exclude: Sequence[str] = ()) -> str:
        """Stores the files that are there now as a tree, and returns its hash.

        New files are left out if they are ignored or match a gitignore pattern in `exclude` (see
        `literal`). If the folder is gone or half reset, the tree is the one it was last given.
        """
        with self._working():
            if (state := self._state()) is None:
                raise GitError(f"{self.path} is not a worktree yet.")
            if not state.ready or not folders.is_folder(self.path):
                return state.tree
            try:
                if not self._index.exists():
                    self._git.run("read-tree", state.tree)
                return self._capture(state, exclude)
            except GitError:
                self._repair()
                self._git.run("read-tree", state.tree)
                return self._capture(state, exclude)

    @contextmanager
    def private_git(self) -> Iterator[None]:
        """Gives the worktree a writable git directory of its own, until the block ends."""
        state = self._state()
        assert state
        with self._working():
            private.create(self.repo, self.path / ".git", state.commit, self._index)
        try:
            yield
        finally:
            with self._working():
                folders.make_folder(self.path)
                worktree_admin.renew(self.repo, self.admin, self.path, state.commit, self._index)

    def refresh(self) -> None:
        """Notes the files' current times, so that a reset rewrites only those that were edited."""
        with self._working():
            self._git.run("update-index", "-q", "--ignore-submodules", "--refresh", ok=(0, 1, 128))

    def ignored(self, paths: Sequence[str]) -> list[str]:
        """Returns those of the paths that git ignores."""
        if not paths:
            return []
        git = self._git.using(GIT_LITERAL_PATHSPECS="0")  # This command refuses the other value.
        return split(git.run("check-ignore", "-z", "--stdin", stdin=join(paths), ok=(0, 1)).out)

    def ignore_rules(self, exclude: Sequence[str] = ()) -> dict[str, IgnoreRule]:
        """Maps the topmost paths that `capture` would leave out to the rule that excludes each.

        A folder ends in a slash, and is not looked into. A folder whose own .gitignore ignores all
        of it belongs to a tool, and is not listed.
        """
        options = ("--ignored", "--directory", "--exclude-standard", *index.excluding(exclude))
        listed = split(self._git.run("ls-files", "-z", "--others", *options).out)
        # Git also lists a folder that holds nothing but ignored paths.
        above = {f"{folder}/" for path in listed for folder in PurePosixPath(path).parents}
        if not (paths := [path for path in listed if path not in above]):
            return {}
        git = self._git.using(GIT_LITERAL_PATHSPECS="0")
        asked = join(f"./{path}" for path in paths)  # A leading colon would be read as magic.
        command = ("check-ignore", "-z", "--stdin", "--verbose", "--non-matching", "--no-index")
        fields = split(git.run(*command, stdin=asked, ok=(0, 1)).out)
        ignored = set(listed)
        return {
            path: IgnoreRule() if pattern[:1] == "!" else IgnoreRule(source, pattern)
            for path, source, pattern in zip(paths, fields[::4], fields[2::4], strict=True)
            if not (source in ignored and pattern == "*")
        }

    def is_registered(self) -> bool:
        """Returns whether this repository has reset the folder, and has not forgotten it since."""
        return self._own.exists()

    def tracked(self) -> Snapshot | None:
        """Returns the files that the last reset wrote. None if they are gone or half written."""
        state = self._state()
        is_there = state and state.ready and folders.is_folder(self.path)
        return self.repo.snapshot(state.tree) if state and is_there else None

    def submodules(self) -> dict[str, "Worktree | None"]:
        """Returns the worktree of each submodule by its path; None for one that the user lacks."""
        files = self.tracked()
        paths = files.submodules if files else {}
        return {path: self._submodule(path) for path in paths if folders.reachable(self.path, path)}

    def untracked(self) -> list[str]:
        """Lists untracked paths, ignored or not. A wholly untracked folder ends in a slash."""
        return index.others(self._git, "--directory")

    def changing(self, exclude: Sequence[str] = ()) -> list[str]:
        """Lists the files that differ from the last reset. Disturbs nothing, and never fails."""
        state = self._state()
        if not (state and state.ready and folders.is_folder(self.path)):
            return []
        copy = self._own / f"peek-{secrets.token_hex(4)}"
        git = self._git.using(GIT_INDEX_FILE=copy)
        options = ("-z", "--name-only", "--no-renames", "--no-ext-diff", "--ignore-submodules=all")
        try:
            folders.link(self._index, copy)
            edited = git.run("diff", *options, state.commit, "--", seconds=10).out
            ignoring = ("--exclude-standard", *index.excluding(exclude))
            new = git.run("ls-files", "-z", "--others", *ignoring, seconds=10).out
        except (GitError, OSError):
            return []
        finally:
            copy.unlink(missing_ok=True)
        return sorted(set(split(edited + new)))

    def peek(self, exclude: Sequence[str], objects: Path) -> Peeked | None:
        """Stores in `objects` the tree that `capture` would, without disturbing the worktree.

        Returns None during a reset.
        """
        state = self._state()
        if not (state and state.ready and folders.is_folder(self.path) and self._index.exists()):
            return None
        copy, large = objects / "index", []
        git = self._git.using(
            {"core.fsync": "none"}, GIT_INDEX_FILE=copy, GIT_OBJECT_DIRECTORY=objects
        )
        folders.link(self._index, copy)
        for path in index.others(git, "--exclude-standard", *index.excluding(exclude)):
            with suppress(OSError):
                if (self.path / path).lstat().st_size > LARGEST_PEEKED:
                    large.append(path)
        index.add_all(git, [*exclude, *map(literal, large)], self._empty_blob)
        tree = git.text("write-tree")
        return Peeked(state.commit, tree, large) if self._state() == state else None

    def copy_in(self, globs: Sequence[str]) -> list[str]:
        """Copies untracked files that match from the user's checkout, and returns their paths."""
        state = self._state()
        if not globs or self.repo.bare or state is None:
            return []
        with self._working():
            return folders.copy_in(self.repo, self.repo.snapshot(state.tree), self.path, globs)

    def remove(self) -> None:
        """Deletes the folder, and the repository's record of it."""
        self.forget()
        with self._working():
            folders.delete(self.path)

    def forget(self) -> None:
        """Deletes the repository's record of the worktree, and leaves the folder alone."""
        with self._working():
            state = self._state()
            (self._own / "state").unlink(missing_ok=True)  # Writes nothing: the disk may be full.
            if state and ".gitmodules" in (snapshot := self.repo.snapshot(state.tree)):
                for path in snapshot.submodules:
                    if submodule := self._submodule(path):
                        submodule.forget()
            folders.delete(self.admin)
            folders.delete(self._own)

    @cached_property
    def _git(self) -> Git:
        filters = config.filters(self.repo.config, self.repo.checkout)
        settings = config.PLAIN_INDEX | config.EXACT_FILES | filters
        return Git(self.path, settings).using(
            GIT_DIR=self.repo.git, GIT_WORK_TREE=self.path, GIT_INDEX_FILE=self._index
        )

    @cached_property
    def _empty_blob(self) -> str:
        return self.repo.store.text("hash-object", "--stdin")

    @contextmanager
    def _working(self) -> Iterator[None]:
        """Locks the worktree for the block, and reports an OSError in it as a ColonyError."""
        with self._lock:
            if not self.repo.git.is_dir():  # Writing there would make a second, empty one.
                raise GitError(f"{self.repo.git} is gone.")
            try:
                (self._own / "index.lock").unlink(missing_ok=True)  # Only a crash leaves it.
                yield
            except OSError as error:
                raise ColonyError(f"Cannot update the worktree {self.path}: {error}") from error

    def _state(self) -> _State | None:
        try:
            return _State(**json.loads((self._own / "state").read_bytes()))
        except (FileNotFoundError, ValueError):
            return None

    def _save(self, state: _State) -> None:
        self._own.mkdir(parents=True, exist_ok=True)
        write_atomic(self._own / "state", json.dumps(asdict(state)).encode(), durable=state.ready)

    def _capture(self, state: _State, exclude: Sequence[str]) -> str:
        if nested := index.add_all(self._git, exclude, self._empty_blob):
            self._save(replace(state, nested=sorted({*state.nested, *nested})))
        return self.repo.write_tree(self._git)

    def _repair(self) -> None:
        folders.tidy(self.path)
        for name in ("index", "index.lock"):
            (self._own / name).unlink(missing_ok=True)

    def _reset_submodules(self, commits: dict[str, str], keep: Sequence[str] | None) -> None:
        for path, commit in commits.items():
            if not folders.reachable(self.path, path):
                continue
            submodule = self._submodule(path)
            if submodule and submodule.repo.resolve(commit):
                inside = [
                    p.removeprefix(f"{path}/") for p in keep or () if p.startswith(f"{path}/")
                ]
                submodule.reset(commit, keep=None if keep is None else inside)
            else:
                folders.delete(self.path / path)
                (self.path / path).mkdir()

    def _submodule(self, path: str) -> "Worktree | None":
        """Returns a submodule's worktree, made from the user's own copy of it.

        The location is never taken from .gitmodules, which agents can edit.
        """
        checkout, place = self.repo.checkout / path, (self.path / path, self._made_at / path)
        if folders.reachable(self.repo.checkout, f"{path}/.git") and (checkout / ".git").exists():
            git = Git(checkout).text("rev-parse", "--path-format=absolute", "--git-common-dir")
            return Worktree(Repo(checkout, Path(git)), *place)
        stored = self.repo.git / "modules" / path
        if (stored / "HEAD").is_file():
            return Worktree(Repo(stored, stored), *place)
        return None
