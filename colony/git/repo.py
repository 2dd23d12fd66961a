"""The user's repository: its commits, trees and refs. Nothing here writes in their checkout."""

import os
import posixpath
import re
import tempfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from pathlib import Path

from colony.errors import ColonyError
from colony.git import changes, config, refs, transfer
from colony.git.blobs import sizes
from colony.git.cache import Cache
from colony.git.changes import FileChange
from colony.git.run import Git, GitError, join, split
from colony.git.snapshot import Objects, Snapshot

OLDEST_GIT = (2, 38)
NEWER_GIT_FIX = (
    "Install git 2.38 or newer. On Ubuntu 22.04: `sudo add-apt-repository ppa:git-core/ppa && "
    "sudo apt update && sudo apt install git`. On macOS: `brew install git`."
)
SIGNING_SECONDS = 15
_HASH = re.compile("[0-9a-f]{40}|[0-9a-f]{64}")


@dataclass(frozen=True)
class FileVersion:
    """A file that conflicts, as the base or one side of a merge has it."""

    mode: str
    blob: str

    @property
    def is_file(self) -> bool:
        """Whether it is neither a link nor a submodule."""
        return self.mode.startswith("100")


@dataclass(frozen=True)
class Merged:
    """The tree that a merge gave, and the files that conflict in it."""

    tree: str
    conflicts: list[str]
    versions: Mapping[str, Sequence[FileVersion | None]] = field(default_factory=dict)
    """Each conflicting file in the base, in the commit that was merged into, and in the other."""
    sides: Sequence[str] = ()
    """The labels of the two sides' conflict markers. Empty if there was nothing to merge."""


class Repo:
    """A git repository. `store` runs commands on objects alone, and `user` in the checkout."""

    def __init__(self, checkout: Path, git: Path) -> None:
        self.checkout = checkout.absolute()
        self.git = git.absolute()
        self.bare = self.checkout == self.git
        # Sees no .gitattributes and no index: the git directory has no such files.
        self.store = Git(self.git, config.OBJECTS | config.PLAIN_INDEX).using(
            GIT_DIR=self.git,
            GIT_WORK_TREE=self.git,
            GIT_INDEX_FILE=self.git / "colony-no-index",
            GIT_ATTR_NOSYSTEM="1",
        )
        self.user = Git(self.git).using(GIT_DIR=self.git) if self.bare else Git(self.checkout)
        self._objects = Objects(self.store)
        self._facts: Cache[Sequence[str]] = Cache(40_000)
        self._changes: Cache[list[FileChange]] = Cache(10_000)

    @classmethod
    def create(cls, folder: Path, *, bare: bool = False) -> "Repo":
        """Runs `git init` in the folder, and returns the new repository."""
        folder.mkdir(parents=True, exist_ok=True)
        folder = folder.resolve()
        branch = config.read(Git(folder)).get("init.defaultbranch") or "main"
        Git(folder).run("init", "-q", f"--initial-branch={branch}", *(["--bare"] if bare else []))
        return cls(folder, folder if bare else folder / ".git")

    @cached_property
    def config(self) -> dict[str, str]:
        return config.read(self.user)

    def check(self) -> None:
        """Raises an error unless git is new enough and can commit here unattended."""
        version = self.user.text("version")
        if tuple(map(int, re.findall(r"\d+", version)[:2])) < OLDEST_GIT:
            raise ColonyError(f"This is {version}.", NEWER_GIT_FIX)
        self.user.run("rev-parse", "--git-dir")
        self.commit(self.empty_tree, [], "Check that Colony can commit", sign=True)

    def grep(
        self, commit: str, words: Collection[str], globs: Collection[str]
    ) -> dict[str, list[str]]:
        """Returns at least the lines that have one of the words, in a commit's matching files."""
        if not (words and globs):
            return {}
        # Git tries each word on each line, so with very many it is quicker to take every line.
        patterns = [f"-e{word}" for word in words] if len(words) <= 200 else ["-e", ""]
        plain = ("-I", "-F", "-z", "--no-color", "--no-line-number", "--no-column")
        command = ("grep", *plain, "--no-recurse-submodules", *patterns, commit, "--", *globs)
        out = self.store.using(GIT_LITERAL_PATHSPECS="0").run(*command, ok=(0, 1)).out
        found: dict[str, list[str]] = {}
        for path, line in re.findall(rb"(?m)^[^:]*:([^\0]*)\0(.*)", out):
            found.setdefault(os.fsdecode(path), []).append(line.decode(errors="replace"))
        return found

    def resolve(self, rev: str) -> str | None:
        """Returns the commit that `rev` names in the user's checkout, if there is one."""
        command = ("rev-parse", "-q", "--verify", "--end-of-options", f"{rev}^{{commit}}")
        return self.user.run(*command, ok=(0, 1)).out.decode().strip() or None

    @cached_property
    def empty_tree(self) -> str:
        return self.store.text("mktree")

    def tree(self, commit: str) -> str:
        """Returns a commit's tree. A tree stands for itself."""
        if not _HASH.fullmatch(commit):
            return self.user.text("rev-parse", "--verify", "--end-of-options", f"{commit}^{{tree}}")
        return self._fact(("tree", commit), "rev-parse", "--verify", f"{commit}^{{tree}}")[0]

    def parents(self, commit: str) -> Sequence[str]:
        commit = self.full_hash(commit)
        return self._fact(("parents", commit), "rev-parse", f"{commit}^@")

    def parent(self, commit: str) -> str:
        if not (parents := self.parents(commit)):
            raise GitError(f"Commit {commit} has no parent.")
        return parents[0]

    def is_ancestor(self, a: str, b: str) -> bool:
        """Returns whether `b` is `a` or descends from it."""
        a, b = self.full_hash(a), self.full_hash(b)
        return a == b or not self._fact(("beyond", a, b), "rev-list", "-1", a, f"^{b}", "--")

    def first_parents(self, old: str, new: str) -> list[str]:
        """Returns the first-parent line after `old` up to `new`, oldest first."""
        span = f"{self.full_hash(old)}..{self.full_hash(new)}"
        return list(self._fact(span, "rev-list", "--first-parent", "--reverse", span, "--"))

    def message(self, commit: str) -> str:
        whole = self.store.run("cat-file", "commit", self.full_hash(commit)).out
        return whole.partition(b"\n\n")[2].decode(errors="replace")

    def subject(self, commit: str) -> str:
        """Returns the first line of a commit's message."""
        return self.message(commit).partition("\n")[0]

    def current_branch(self) -> str | None:
        name = self.user.run("symbolic-ref", "-q", "HEAD", ok=(0, 1)).out
        return name.decode(errors="replace").rstrip("\n").removeprefix("refs/heads/") or None

    def branches(self) -> list[str]:
        return [ref.removeprefix("refs/heads/") for ref in self.refs("refs/heads")]

    def published(self, branch: str) -> list[str]:
        """Returns the commits at which remotes had this branch when they were last fetched."""
        return sorted(set(self.refs(f"refs/remotes/*/{branch}").values()))

    def touched(self, old: str, new: str) -> list[str]:
        """Returns the files that are changed by the commits that `new` has and `old` lacks."""
        commits = self.store.run("rev-list", "--no-merges", new, f"^{old}", "--").out
        options = ("--stdin", "--root", "-r", "-z", "--name-only", "--no-commit-id")
        return sorted(set(split(self.store.run("diff-tree", *options, stdin=commits).out)))

    def uncommitted(self) -> list[str]:
        """Returns the paths that are changed or untracked in the user's checkout."""
        if self.bare:
            return []
        rows = self.user.fields("status", "--porcelain", "-z", "-uall", "--no-renames")
        return sorted({row[3:] for row in rows})

    def commit(self, tree: str, parents: Sequence[str], message: str, *, sign: bool = False) -> str:
        """Makes a commit on no branch. With `sign`, it is signed if the user's commits are."""
        tree, parents = self.tree(tree), [self.full_hash(parent) for parent in parents]
        git = self.user.using(config.identity(self.config))
        command = ["commit-tree", tree, *(word for each in parents for word in ("-p", each))]
        text = message.replace("\0", "").rstrip("\n").encode(errors="replace") + b"\n"
        if sign and self._signs:
            try:
                made = git.run(*command, "-S", stdin=text, seconds=SIGNING_SECONDS)
            except GitError as error:
                raise GitError(
                    f"commit.gpgSign is on, but git cannot sign unattended. {error.cause}",
                    "Unlock the key in its agent for the whole run, or turn signing off here: "
                    "git config commit.gpgSign false",
                ) from error
        else:
            made = git.run(*command, "--no-gpg-sign", stdin=text)
        commit = made.out.decode().strip()
        self._facts.get(("tree", commit), lambda: [tree])
        self._facts.get(("parents", commit), lambda: parents)
        for parent in parents:
            self._facts.get(("beyond", parent, commit), list)
        return commit

    def replay(self, commit: str, onto: str, base: str | None = None) -> Merged:
        """Applies to `onto` what `commit` changed since `base`, or since its parent."""
        return self._merge(base or self.parent(commit), onto, commit)

    def changes(self, old: str, new: str) -> list[FileChange]:
        trees = self.tree(old), self.tree(new)
        return list(self._changes.get(trees, lambda: changes.changes(self.store, *trees)))

    def patch_id(self, old: str, new: str) -> str:
        return changes.patch_id(self.store, self.tree(old), self.tree(new))

    def sizes(self, blobs: Sequence[str]) -> dict[str, int]:
        """Maps each hash to its size in bytes: 0 if absent, as a submodule's commit is."""
        return sizes(self.store, blobs)

    def overlay(self, commit: str, source: str, paths: Sequence[str]) -> str:
        """Returns the tree of `commit`, with those files or folders as they are in `source`."""
        tree, wanted = self.tree(commit), set(map(posixpath.normpath, paths))
        different = changes.entries(self.store, tree, self.tree(source))
        rows = [
            f"{mode} {blob}\t{path}"
            for path, (_, mode, blob) in different.items()
            if not wanted.isdisjoint([".", *accumulate(path.split("/"), "{}/{}".format)])
        ]
        return self.with_entries(tree, rows)

    def with_contents(self, tree: str, contents: Mapping[str, bytes]) -> str:
        """Returns the tree with new content in these of its files, whose modes stay."""
        files, store = self.snapshot(tree), ("hash-object", "-w", "--no-filters", "--stdin")
        rows = [
            f"{files.mode(path)} {self.store.text(*store, stdin=content)}\t{path}"
            for path, content in contents.items()
            if path in files
        ]
        return self.with_entries(files.tree, rows)

    def with_entries(self, tree: str, rows: Sequence[str]) -> str:
        """Returns the tree with these entries, each a row for `git update-index --index-info`."""
        if not rows:
            return tree
        with self.index_of(tree) as git:
            git.run("update-index", "-z", "--index-info", stdin=join(rows))
            return self.write_tree(git)

    def content(self, blob: str) -> bytes:
        """Returns a blob's bytes."""
        return self._objects.blob(blob)

    @contextmanager
    def index_of(self, tree: str) -> Iterator[Git]:
        """Yields a git whose index holds the tree, and is deleted afterwards."""
        with tempfile.TemporaryDirectory(prefix="colony-") as folder:
            git = self.store.using(GIT_INDEX_FILE=Path(folder, "index"))
            git.run("read-tree", tree)
            yield git

    def write_tree(self, git: Git) -> str:
        """Stores the index that `git` uses as a tree, and returns its hash."""
        tree = git.text("write-tree")
        return self._facts.get(("tree", tree), lambda: [tree])[0]

    def snapshot(self, rev: str) -> Snapshot:
        return Snapshot(self._objects, self.tree(rev))

    def save(self, ref: str, commit: str) -> None:
        """Points a ref at a commit, wherever it was."""
        self.move((ref, commit, None))

    def move(self, *moves: refs.Move) -> bool:
        """Moves the refs. Returns False, and moves none, if one is not where it must be."""
        return refs.move(self.store.using(config.identity(self.config)), *moves)

    def refs(self, *prefixes: str) -> dict[str, str]:
        """Maps the full name of each ref at or below these prefixes to its commit."""
        return refs.read(self.store, *prefixes)

    def bundle(self, commits: Sequence[str], have: Sequence[str], path: Path) -> None:
        """Writes these commits to a file, without what a receiver that has `have` knows."""
        known = [commit for commit, size in self.sizes(have).items() if size]
        transfer.bundle(self.store, self.git, commits, known, path)

    def unbundle(self, path: Path) -> None:
        """Stores the commits of a file that `bundle` wrote."""
        transfer.unbundle(self.store, self.git, path)

    def push(self, remote: str, commit: str, branch: str) -> None:
        transfer.push(self.user, self.git, remote, commit, branch)

    @cached_property
    def _signs(self) -> bool:
        return self.user.text("config", "--bool", "--default=false", "commit.gpgSign") == "true"

    def full_hash(self, rev: str) -> str:
        if commit := rev if _HASH.fullmatch(rev) else self.resolve(rev):
            return commit
        raise GitError(f"{rev!r} is not a commit in {self.checkout}.")

    def _fact(self, key: object, *command: str) -> Sequence[str]:
        """Returns the words of a command's output, cached under `key`. They must never change."""
        return self._facts.get(key, lambda: self.store.text(*command).split())

    def _merge(self, base: str, ours: str, theirs: str) -> Merged:
        start, left, right = self.tree(base), self.tree(ours), self.tree(theirs)
        if len({start, left, right}) < 3:
            return Merged(right if start == left else left, [])
        # Before 2.40, merge-tree cannot be told the base, so both sides are made its children.
        root = base if base != start else self.commit(start, [], "Base of a merge")
        sides = [self.commit(tree, [root], "Side of a merge") for tree in (left, right)]
        # In the user's checkout, so that their attributes, such as merge=union, apply.
        merged = self.user.using(config.MERGES).run(
            "merge-tree", "--write-tree", "-z", "--no-messages", *sides, ok=(0, 1)
        )
        if not merged.out:
            raise GitError(f"Cannot merge {theirs} into {ours}: {merged.err.strip()}")
        tree, *rows = split(merged.out)
        versions: dict[str, list[FileVersion | None]] = {}
        for entry, _, path in (row.partition("\t") for row in rows):
            mode, blob, stage = entry.split()
            versions.setdefault(path, [None] * 3)[int(stage) - 1] = FileVersion(mode, blob)
        conflicts = list(versions)
        if merged.code and not conflicts:  # Git reports a conflict, and names no file.
            conflicts = ["."]
        return Merged(tree, conflicts, versions, sides)
