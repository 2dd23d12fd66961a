"""Keeps an index and a folder of files in step, in either direction."""

import re
from collections.abc import Sequence

from colony.git.run import Git, GitError, join, split
from colony.git.snapshot import ABSENT, SUBMODULE, Snapshot

_PLACEHOLDER = ".colony-placeholder"
_PASSES = 10


def literal(path: str) -> str:
    """Returns the gitignore pattern that matches this path and no other."""
    return "/" + re.sub(r"([\\*?\[ ])", r"\\\1", path.strip("/"))


def check_out(git: Git, snapshot: Snapshot, spare: Sequence[str], *, ignored: bool) -> None:
    """Makes the folder's files those of the snapshot.

    Other files are deleted, except those that match `spare` and, if `ignored` is true, those that
    git ignores.
    """
    clean = ["clean", "-ffd" if ignored else "-ffdx", *excluding(spare)]
    for _ in range(_PASSES):
        _strictly(git, "read-tree", "--reset", "-u", "--no-recurse-submodules", snapshot.tree)
        rows = _strictly(git, *clean).decode(errors="replace").split("\n")
        removed = [row.removeprefix("Removing ") for row in rows if row and row[-1] != "/"]
        # A .gitignore was hiding more, or a link stood in for a folder and read-tree believed it.
        if not any(
            path.endswith((".gitignore", '"')) or snapshot.has_folder(path) for path in removed
        ):
            return
    raise GitError(f"Files keep appearing in {git.folder}.")


def add_all(git: Git, exclude: Sequence[str], any_blob: str) -> list[str]:
    """Stages all files, those of nested repositories too, and returns those repositories.

    No command here starts git inside a submodule or a nested repository, whose settings are an
    agent's. Submodules keep their commits.
    """
    fields = split(_strictly(git, "diff-files", "-z", "--raw", "--ignore-submodules=dirty"))
    edited, gone = [], []
    for record, path in zip(fields[::2], fields[1::2], strict=True):
        old, new = record[1:].split()[:2]
        if new not in (ABSENT, SUBMODULE):
            edited.append(path)
        elif old != new:
            gone.append(path)
    _update(git, gone, "--force-remove", "--stdin")

    nested: list[str] = []
    while True:
        new_files = others(git, "--exclude-standard", *excluding(exclude))
        found = sorted({path for path in new_files if path.endswith("/")}.difference(nested))
        if not found:
            break
        # Git looks inside a nested repository once the index has a path in it.
        _update(git, [f"100644 {any_blob}\t{path}{_PLACEHOLDER}" for path in found], "--index-info")
        nested += found
    _update(git, [path + _PLACEHOLDER for path in nested], "--force-remove", "--stdin")
    files = [path for path in edited + new_files if not path.endswith("/")]
    _update(git, files, "--add", "--remove", "--replace", "--stdin")
    return nested


def others(git: Git, *options: str) -> list[str]:
    """Returns the untracked paths that `git ls-files --others` lists with these options."""
    return split(_strictly(git, "ls-files", "-z", "--others", *options))


def excluding(patterns: Sequence[str]) -> list[str]:
    """Returns the options that make git ignore these patterns too."""
    return [f"--exclude={pattern}" for pattern in patterns]


def _update(git: Git, rows: Sequence[str], *options: str) -> None:
    if rows:
        git.run("update-index", "-z", *options, stdin=join(rows))


def _strictly(git: Git, *command: str) -> bytes:
    """Runs a command, and fails if git could not read a folder, where git itself only warns."""
    finished = git.run(*command)
    if "Permission denied" in finished.err:
        raise GitError(f"`git {command[0]}` could not read all of {git.folder}:\n{finished.err}")
    return finished.out
