"""Makes a tree that differs from another in the text of some files."""

import tempfile
from collections.abc import Mapping
from pathlib import Path

from colony.git.repo import Repo


def with_files(repo: Repo, tree: str, files: Mapping[str, tuple[str, str]]) -> str:
    """Returns the tree with files written into it. `files` maps each path to a mode and a text."""
    if not files:
        return repo.tree(tree)
    with tempfile.TemporaryDirectory(prefix="colony-") as folder:
        copies = [Path(folder, str(number)) for number in range(len(files))]
        for copy, (_, text) in zip(copies, files.values(), strict=True):
            copy.write_bytes(text.encode(errors="replace"))
        blobs = repo.store.text("hash-object", "-w", "--no-filters", *map(str, copies)).split()
    rows = [
        f"{mode} {blob}\t{path}"
        for blob, (path, (mode, _)) in zip(blobs, files.items(), strict=True)
    ]
    return repo.with_entries(repo.tree(tree), rows)
