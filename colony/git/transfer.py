"""Carries commits to other repositories."""

from collections.abc import Sequence
from pathlib import Path

from colony.files import write_atomic
from colony.git.run import Git, join

# Below this size objects are stored loose, as a fetch would: thousands of tiny packs slow git down.
_SMALL_BYTES = 32 * 1024


def bundle(git: Git, folder: Path, commits: Sequence[str], have: Sequence[str], path: Path) -> None:
    """Writes the commits to a file, as a pack without what the commits in `have` contain.

    A line before the pack names where a shallow clone's history ends. Unlike `git bundle`, this
    needs no refs, may be empty, and works from a shallow clone.
    """
    path.write_bytes(b" ".join(_shallow(folder)) + b"\n")
    wanted = join([*commits, *(f"^{commit}" for commit in have)], "\n")
    options = ("--revs", "--thin", "--delta-base-offset", "--stdout", "-q")
    git.run("pack-objects", *options, stdin=wanted, append_to=path)


def unbundle(git: Git, folder: Path, path: Path) -> None:
    """Stores the objects of a file that `bundle` wrote, and notes where their history ends."""
    with path.open("rb", buffering=0) as file:
        ends = file.readline().split()
        if path.stat().st_size < _SMALL_BYTES:
            git.run("unpack-objects", "-q", stdin=file)
        else:
            git.run("index-pack", "--stdin", "--fix-thin", stdin=file)
    known = _shallow(folder)
    cut = [
        end
        for end in ends
        if end not in known and end.isalnum()
        if git.run("rev-list", "--quiet", end.decode(), "--", ok=(0, 128)).code
    ]
    if cut:
        write_atomic(folder / "shallow", b"\n".join([*known, *cut, b""]))


def push(git: Git, folder: Path, remote: str, commit: str, branch: str) -> None:
    """Pushes one commit to a remote's branch, with its LFS files and without hooks."""
    if any(folder.glob("lfs/objects/*")):  # Uploading these is otherwise a hook's job.
        git.run("lfs", "push", "--", remote, commit)
    options = ("--no-verify", "--no-follow-tags", "--recurse-submodules=no")
    git.run("push", *options, "--", remote, f"{commit}:refs/heads/{branch}")


def _shallow(folder: Path) -> list[bytes]:
    file = folder / "shallow"
    return file.read_bytes().split() if file.exists() else []
