"""What differs between two trees."""

import hashlib
from dataclasses import dataclass

from colony.git.run import Git

_DIFF = ("diff-tree", "-r", "--no-ext-diff", "--no-textconv", "--ignore-submodules=none")
_RENAMES = ("-M", "-l1000")


@dataclass(frozen=True)
class FileChange:
    """One file's part in a diff."""

    path: str
    status: str
    """A, M, D, R or T."""
    old_path: str | None
    added: int
    removed: int
    binary: bool
    mode: str
    """Such as 100644. Like `blob`, it is of the new side, and all zeros for a deleted file."""
    blob: str


def changes(git: Git, old: str, new: str) -> list[FileChange]:
    """Returns the files that differ between two trees, with renames and line counts."""
    fields = iter(git.fields(*_DIFF, *_RENAMES, "-z", "--raw", "--numstat", old, new))
    entries = []
    found: list[FileChange] = []
    for field in fields:  # All raw records come first, then their line counts in the same order.
        if field.startswith(":"):
            _, mode, _, blob, status = field.split()
            old_path = next(fields) if status[0] == "R" else None
            entries.append((next(fields), status[0], old_path, mode, blob))
            continue
        path, status, old_path, mode, blob = entries[len(found)]
        if old_path is not None:
            next(fields), next(fields)
        added, removed, _ = field.split("\t", 2)
        binary = added == "-"
        lines = (0, 0) if binary else (int(added), int(removed))
        found.append(FileChange(path, status, old_path, *lines, binary, mode, blob))
    return found


def entries(git: Git, old: str, new: str) -> dict[str, tuple[str, str, str]]:
    """Maps each path that differs to its status, new mode and new hash, reading no file."""
    fields = git.fields(*_DIFF, "--no-renames", "-z", "--raw", old, new)
    records = zip(map(str.split, fields[::2]), fields[1::2], strict=True)
    return {path: (status, mode, blob) for (_, mode, _, blob, status), path in records}


def patch_id(git: Git, old: str, new: str) -> str:
    """Returns a hash that is equal for the same edit on any base.

    Unlike with `git patch-id`, indentation counts.
    """
    digest = hashlib.sha256()
    blobs = b""
    patch = git.run(*_DIFF, "--no-renames", "--full-index", "-p", "-U1", old, new).out
    for row in patch.split(b"\n"):
        if row.startswith(b"index "):
            blobs = row
        elif row.startswith(b"Binary files "):
            digest.update(blobs)
        elif not row.startswith(b"@@"):
            digest.update(row + b"\n")
    return digest.hexdigest()[:40]
