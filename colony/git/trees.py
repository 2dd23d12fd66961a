"""Makes a tree that differs from another in the text of some files."""

import tempfile
from collections.abc import Mapping
from pathlib import Path

from colony.git.repo import Repo
from colony.git.run import join


def with_files(repo: Repo, tree: str, files: Mapping[str, tuple[str, str]]) -> str:
    """Returns the tree with files written into it. `files` maps each path to a mode and a text."""
    if not files:
        return repo.tree(tree)
    with tempfile.TemporaryDirectory(prefix="colony-") as folder:
        git = repo.store.using(GIT_INDEX_FILE=Path(folder, "index"))
        copies = [Path(folder, str(number)) for number in range(len(files))]
        for copy, (_, text) in zip(copies, files.values(), strict=True):
            copy.write_bytes(text.encode(errors="replace"))
        blobs = git.text("hash-object", "-w", "--no-filters", *map(str, copies)).split()
        rows = [
            f"{mode} {blob}\t{path}"
            for blob, (path, (mode, _)) in zip(blobs, files.items(), strict=True)
        ]
        git.run("read-tree", repo.tree(tree))
        git.run("update-index", "-z", "--index-info", stdin=join(rows))
        return repo.write_tree(git)
