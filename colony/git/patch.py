"""Reads the patches of many files at once, and writes nothing in the repository."""

import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from colony.git.changes import DIFF, FileChange
from colony.git.repo import Repo
from colony.git.run import Git, join
from colony.git.snapshot import ABSENT

_FILE = re.compile(r"^diff --git a/(\d+) b/\d+\n", re.MULTILINE)


@contextmanager
def temporary_objects(repo: Repo) -> Iterator[Path]:
    """Yields a GIT_OBJECT_DIRECTORY that borrows the repository's, and is deleted afterwards."""
    with tempfile.TemporaryDirectory(prefix="colony-") as name:
        (info := Path(name, "info")).mkdir()
        (info / "alternates").write_bytes(os.fsencode(repo.git / "objects") + b"\n")
        yield Path(name)


def trees(git: Git, revisions: Sequence[str]) -> dict[str, str]:
    """Maps each revision to its tree. One that the repository lacks is left out."""
    asked = join((f"{revision}^{{tree}}" for revision in revisions), "\n")
    rows = git.text("cat-file", "--batch-check=%(objectname)", stdin=asked).split("\n")
    return {name: row for name, row in zip(revisions, rows, strict=False) if " " not in row}


def patches(git: Git, files: Sequence[FileChange]) -> list[str]:
    """Returns the hunks of each file. `git` must use `temporary_objects`.

    The files may be of different changes. They are compared as two trees in which each is named by
    its number, so that one command serves for all, and no path or attribute affects the result.
    """

    def tree(sides: Iterator[tuple[str, str]]) -> str:
        rows = (
            f"100644 blob {blob}\t{n}" for n, (mode, blob) in enumerate(sides) if mode != ABSENT
        )
        return git.text("mktree", "-z", stdin=join(rows))

    old = tree((file.old_mode, file.old_blob) for file in files)
    new = tree((file.mode, file.blob) for file in files)
    output = git.run(*DIFF, "--no-renames", "--text", "-p", "-U3", old, new).out
    _, *parts = _FILE.split(output.decode(errors="replace"))
    found = [""] * len(files)
    for number, text in zip(parts[::2], parts[1::2], strict=True):
        found[int(number)] = "".join(text.partition("\n@@")[1:])[1:]
    return found
