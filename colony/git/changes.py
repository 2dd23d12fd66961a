"""What differs between two trees."""

import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from colony.files import MB
from colony.git import blobs
from colony.git.run import Git, GitError, join
from colony.git.snapshot import ABSENT, SUBMODULE

DIFF = ("diff-tree", "-r", "--no-ext-diff", "--no-textconv", "--ignore-submodules=none")
_RENAMES = ("-M", "-l1000")
_PAIR = re.compile(r"([0-9a-f]{40,64}) ([0-9a-f]{40,64})\n")
MOST_COUNTED = 100 * MB
"""The most new bytes in a change for which git counts lines and finds edited renames."""


@dataclass(frozen=True, slots=True)
class FileChange:
    """One file's part in a diff."""

    path: str
    status: str
    """A, M, D, R or T."""
    old_path: str | None
    old_mode: str
    mode: str
    """The new side's mode, such as 100644. Like `blob`, it is all zeros for a deleted file."""
    old_blob: str
    blob: str
    old_size: int
    size: int
    added: int = 0
    removed: int = 0
    binary: bool = False
    """Whether it is binary. This and the line counts are known only up to `MOST_COUNTED`."""

    @property
    def new_bytes(self) -> int:
        """The size of the content that it brings: none if it is only moved or made executable."""
        return 0 if self.blob == self.old_blob else self.size


class _Record(NamedTuple):
    """One file in git's raw diff format, in the order of `FileChange`."""

    path: str
    status: str
    old_path: str | None
    old_mode: str
    mode: str
    old_blob: str
    blob: str

    def stored_blobs(self) -> list[str]:
        sides = (self.old_mode, self.old_blob), (self.mode, self.blob)
        return [blob for mode, blob in sides if mode not in (ABSENT, SUBMODULE)]


class _Compared(NamedTuple):
    records: list[_Record]
    counts: list[tuple[int, int, bool]]


def changes(git: Git, old: str, new: str) -> list[FileChange]:
    """Returns the files that differ between two trees, with sizes, renames and line counts."""
    return changes_of_each(git, [(old, new)])[0]


def changes_of_each(git: Git, pairs: Sequence[tuple[str, str]]) -> list[list[FileChange]]:
    """Returns the `changes` of each pair of trees, given by their hashes, in three commands.

    Sizes come first, so that no file of an oversized change is read.
    """
    found = _compare(git, pairs, "-M100%")
    stored = (blob for each in found.values() for r in each.records for blob in r.stored_blobs())
    sizes = blobs.sizes(git, stored)
    countable = [
        pair
        for pair, (records, _) in found.items()
        if records
        if sum(sizes.get(r.blob, 0) for r in records if r.blob != r.old_blob) <= MOST_COUNTED
    ]
    found |= _compare(git, countable, *_RENAMES, "--numstat")
    return [
        [
            FileChange(*record, sizes.get(record.old_blob, 0), sizes.get(record.blob, 0), *count)
            for record, count in zip(records, counts or [(0, 0, False)] * len(records), strict=True)
        ]
        for records, counts in map(found.__getitem__, pairs)
    ]


def _compare(
    git: Git, pairs: Sequence[tuple[str, str]], *options: str
) -> dict[tuple[str, str], _Compared]:
    """Returns each pair's raw records, and each file's added and removed lines if asked for."""
    if not pairs:
        return {}
    asked = join(map(" ".join, dict.fromkeys(pairs)), "\n")
    result = git.run(*DIFF, "--stdin", "-z", "--raw", *options, stdin=asked)
    fields: Iterator[str] = iter(os.fsdecode(result.out).split("\0"))
    found: dict[tuple[str, str], _Compared] = {}
    records, counts = _Compared([], [])
    for field in fields:
        while pair := _PAIR.match(field):  # Git repeats each pair on a line, even with -z.
            records, counts = found[pair[1], pair[2]] = _Compared([], [])
            field = field[pair.end() :]
        if field.startswith(":"):
            old_mode, mode, old_blob, blob, status = field[1:].split()
            old_path = next(fields) if status[0] == "R" else None
            records.append(
                _Record(next(fields), status[0], old_path, old_mode, mode, old_blob, blob)
            )
        elif field:
            if records[len(counts)].old_path is not None:
                next(fields), next(fields)
            added, removed, _ = field.split("\t", 2)
            counts.append((0, 0, True) if added == "-" else (int(added), int(removed), False))
    if found.keys() != set(pairs):  # Git passes over a tree that it cannot read.
        raise GitError(f"Cannot compare {' and '.join(min(set(pairs) - found.keys()))}.")
    return found


def entries(git: Git, old: str, new: str) -> dict[str, tuple[str, str, str]]:
    """Maps each path that differs to its status, new mode and new hash, reading no file."""
    fields = git.fields(*DIFF, "--no-renames", "-z", "--raw", old, new)
    records = zip(map(str.split, fields[::2]), fields[1::2], strict=True)
    return {path: (status, mode, blob) for (_, mode, _, blob, status), path in records}


def patch_id(git: Git, old: str, new: str) -> str:
    """Returns a hash that is equal for the same edit on any base.

    Unlike with `git patch-id`, indentation counts.
    """
    digest = hashlib.sha256()
    blobs = b""
    patch = git.run(*DIFF, "--no-renames", "--full-index", "-p", "-U1", old, new).out
    for row in patch.split(b"\n"):
        if row.startswith(b"index "):
            blobs = row
        elif row.startswith(b"Binary files "):
            digest.update(blobs)
        elif not row.startswith(b"@@"):
            digest.update(row + b"\n")
    return digest.hexdigest()[:40]
