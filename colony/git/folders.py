"""File operations in folders that an agent controls. None follows a symbolic link."""

import os
import shutil
import stat
from collections.abc import Sequence
from pathlib import Path

from colony.errors import ColonyError
from colony.git.repo import Repo
from colony.git.snapshot import Snapshot


def is_folder(path: Path) -> bool:
    """Returns whether the path is a real folder, and not a link to one."""
    return not path.is_symlink() and path.is_dir()


def reachable(top: Path, path: str) -> bool:
    """Returns whether only real folders lie between `top` and `path`."""
    return all(is_folder(top / parent) for parent in reversed(Path(path).parents))


def tidy(top: Path) -> None:
    """Gives the owner back their access, and deletes pipes and sockets, on which git would hang."""
    waiting = [top]
    while waiting:
        path = waiting.pop()
        mode = path.lstat().st_mode
        if stat.S_ISDIR(mode):
            if ~mode & stat.S_IRWXU:
                path.chmod(mode | stat.S_IRWXU)
            waiting.extend(path.iterdir())
        elif stat.S_ISREG(mode):
            if not mode & stat.S_IRUSR:
                path.chmod(mode | stat.S_IRUSR | stat.S_IWUSR)
        elif not stat.S_ISLNK(mode):
            path.unlink()


def delete(path: Path) -> None:
    """Deletes a file, link or folder if it exists, whatever its permissions."""
    if not is_folder(path):
        path.unlink(missing_ok=True)
        return
    try:
        shutil.rmtree(path)
    except PermissionError:
        tidy(path)
        shutil.rmtree(path)


def make_folder(path: Path) -> None:
    """Makes a real folder that its owner can use, in place of anything else that is there."""
    if not is_folder(path):
        path.unlink(missing_ok=True)
        path.mkdir(parents=True, exist_ok=True)
    elif not os.access(path, os.R_OK | os.W_OK | os.X_OK):
        path.chmod(path.stat().st_mode | stat.S_IRWXU)


def make_room(top: Path, path: str) -> bool:
    """Frees `top/path` for a file, unless a link or a file stands where a folder should."""
    for parent in reversed(Path(path).parents):
        if not os.path.lexists(top / parent):
            (top / parent).mkdir()
        elif not is_folder(top / parent):
            return False
    delete(top / path)
    return True


def copy_into(top: Path, path: str, source: Path) -> bool:
    """Copies a file to `top/path`, and returns whether there was room for it."""
    if not make_room(top, path):
        return False
    shutil.copy(source, top / path)
    return True


def link(source: Path, target: Path) -> None:
    """Copies an index by a hard link, which is safe because git only ever replaces the file."""
    target.unlink(missing_ok=True)
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)  # Git needs the time of writing to spot quick edits.


def copy_in(repo: Repo, there: Snapshot, worktree: Path, globs: Sequence[str]) -> list[str]:
    """Copies the user's untracked files that match into a worktree, and returns their paths.

    `there` is what the worktree tracks, and none of that is overwritten.
    """
    paths = sorted({path for glob in globs for path in _matching(repo.checkout, glob)})
    head = repo.resolve("HEAD") if paths else None
    here = repo.snapshot(head) if head else there
    return [
        str(path)
        for path in paths
        if ".git" not in path.parts and str(path) not in there and not there.has_folder(str(path))
        # A tracked link may be an agent's, and lead anywhere.
        if not any(str(part) in here for part in (path, *path.parents))
        if copy_into(worktree, str(path), repo.checkout / path)
    ]


def _matching(checkout: Path, glob: str) -> list[Path]:
    """Returns the files that the glob names, and all files in the folders that it names."""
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
