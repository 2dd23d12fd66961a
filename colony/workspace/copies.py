"""Brings files that git does not carry, such as .env, from the user's checkout to a worktree."""

from collections.abc import Sequence
from pathlib import Path

from colony.errors import ColonyError
from colony.workspace import folders
from colony.workspace.repo import Repo
from colony.workspace.snapshot import Snapshot


def copy_in(repo: Repo, there: Snapshot, worktree: Path, globs: Sequence[str]) -> list[str]:
    paths = sorted({path for glob in globs for path in _matching(repo.checkout, glob)})
    head = repo.resolve("HEAD") if paths else None
    here = repo.snapshot(head) if head else there
    return [
        str(path)
        for path in paths
        if ".git" not in path.parts and str(path) not in there and not there.has_folder(str(path))
        # A tracked link may be an agent's, and lead anywhere.
        if not any(str(part) in here for part in (path, *path.parents))
        if folders.copy_into(worktree, str(path), repo.checkout / path)
    ]


def _matching(checkout: Path, glob: str) -> list[Path]:
    """The files that the glob names, and all files in the folders that it names."""
    parts = Path(glob).parts
    if not parts or parts[0] == "/" or any(p == ".." or ("**" in p and p != "**") for p in parts):
        raise ColonyError(
            f"Cannot copy {glob!r} into a worktree.",
            "In [workspace] copy, use paths inside the project, such as .env or config/**/*.key.",
        )
    return [
        file.relative_to(checkout)
        for match in checkout.glob(glob)
        for file in (match.rglob("*") if match.is_dir() else [match])
        if file.is_file()
    ]
