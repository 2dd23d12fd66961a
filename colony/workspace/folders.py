"""File operations in folders that an agent controls. None follows a symbolic link."""

import os
import shutil
import stat
from pathlib import Path


def is_folder(path: Path) -> bool:
    return not path.is_symlink() and path.is_dir()


def reachable(top: Path, path: str) -> bool:
    """Whether only real folders lie between `top` and `path`."""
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
    if not is_folder(path):
        path.unlink(missing_ok=True)
        return
    try:
        shutil.rmtree(path)
    except PermissionError:
        tidy(path)
        shutil.rmtree(path)


def make_folder(path: Path) -> None:
    """A real folder that its owner can use, in place of anything else that is there."""
    if not is_folder(path):
        path.unlink(missing_ok=True)
        path.mkdir(parents=True, exist_ok=True)
    elif not os.access(path, os.R_OK | os.W_OK | os.X_OK):
        path.chmod(path.stat().st_mode | stat.S_IRWXU)


def copy_into(top: Path, path: str, source: Path) -> bool:
    """Copies a file to `top/path`, unless a link or a file stands where a folder should."""
    for parent in reversed(Path(path).parents):
        if not os.path.lexists(top / parent):
            (top / parent).mkdir()
        elif not is_folder(top / parent):
            return False
    delete(top / path)
    shutil.copy(source, top / path)
    return True


def link(source: Path, target: Path) -> None:
    """An instant copy of an index. Git replaces that file and never edits it, so both are safe."""
    target.unlink(missing_ok=True)
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)  # Git needs the time of writing to spot quick edits.
