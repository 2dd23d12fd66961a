"""Finds what a change would put in a checkout that reaches beyond the project's own files.

That is a symbolic link which leads out of the repository, or anything new in the place of a file
or folder that the user's checkout ignores, which `git merge` deletes without a word.
"""

import hashlib
import os
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from colony.git import index
from colony.git.changes import FileChange
from colony.git.diff import Diff
from colony.git.folders import is_folder
from colony.git.snapshot import SYMLINK
from colony.jobs.handwritten import read_file
from colony.sensors.project_files import folder_of, outwards
from colony.sensors.toolchains.registry import matchers

LONGEST_CHAIN = 40
"""Linux follows no more links than this in one path."""


def fold(path: str) -> str:
    """Returns a path as a file system that ignores case and Unicode form sees it."""
    return unicodedata.normalize("NFC", path).casefold()


@dataclass(frozen=True)
class Destination:
    """Where a link leads."""

    path: str
    """The path from the top of the repository. Any part outside it is left as written."""
    problem: str = ""
    """Why the path is not among the project's files, if it is not."""


_OUT = "leads out of the repository"
_ENDLESS = Destination("", "is in a loop or too long a chain of links")


class Links:
    """Follows the links of one commit as the system would, without a checkout."""

    def __init__(self, targets: Mapping[str, str]) -> None:
        self.targets = targets
        self._folded = {fold(path): path for path in targets}
        self._known: dict[str, Destination] = {}

    def destination(self, link: str, depth: int = 0) -> Destination:
        """Returns where a link leads, through any others on the way."""
        if depth > LONGEST_CHAIN:
            return _ENDLESS
        if link not in self._known:
            self._known[link] = _ENDLESS  # What a loop finds when it comes back here.
            self._known[link] = self._follow(folder_of(link), self.targets[link], depth)
        return self._known[link]

    def _follow(self, here: str, target: str, depth: int) -> Destination:
        if target.startswith("/"):
            return Destination(target, _OUT)
        names = (name for name in target.split("/") if name not in ("", "."))
        for name in names:
            path = f"{here}/{name}" if here else name
            if name == "..":
                step = Destination(folder_of(here)) if here else Destination("..", _OUT)
            elif fold(name) == ".git":
                step = Destination(path, "leads into .git")
            elif link := path if path in self.targets else self._folded.get(fold(path)):
                step = self.destination(link, depth + 1)
            else:
                step = Destination(path)
            if step.problem:
                return Destination("/".join([step.path, *names]), step.problem)
            here = step.path
        return Destination(here)


def touches_links(diff: Diff) -> bool:
    """Returns whether a link is added, edited, moved or removed.

    If none is, every link leads where it did.
    """
    return any(SYMLINK in (file.old_mode, file.mode) for file in diff.files)


def outward_links(diff: Diff, undone: Diff | None = None) -> Iterator[str]:
    """Yields a sentence for each link that leads out, unless it led to the same place before.

    For a revert, `undone` is the landing backwards. A link that the landing took away may come
    back.
    """
    if not touches_links(diff):
        return
    now = Links(diff.after.links)
    earlier = [Links(diff.before.links), *([Links(undone.after.links)] if undone else [])]
    moved = {file.path: file.old_path for file in diff.files if file.old_path}
    for link, target in now.targets.items():
        leads = now.destination(link)
        if leads.problem and not any(
            was in links.targets and links.destination(was) == leads
            for links in earlier
            for was in (link, moved.get(link, link))
        ):
            yield (
                f"{link} is a link to {target}, and with this change it {leads.problem}. "
                "A link must be relative, and stay among the project's files."
            )


def replaced_ignored(diff: Diff) -> Iterator[str]:
    """Yields a sentence for each new path that would replace ignored files of the user's."""
    repo = diff.repo
    new = {file.path: file for file in diff.present if file.status in "AR" and not repo.bare}
    above = {folder for each in set(map(folder_of, new)) for folder in outwards(each) if folder}
    taken = [path for path in (*new, *sorted(above)) if os.path.lexists(f"{repo.checkout}/{path}")]
    folders = [path for path in taken if path in new and is_folder(repo.checkout / path)]
    files = [
        path
        for path in taken
        if not (is_folder(repo.checkout / path) or _in_cache(path))
        if not (path in new and _is_same(repo.checkout / path, new[path]))
    ]
    if not (folders or files):
        return
    listed = index.others(repo.user, "--ignored", "--exclude-standard", "--directory")
    ignored = {fold(path.rstrip("/")) for path in listed}
    holding = {
        folder
        for path in listed
        if not _in_cache(path)
        for folder in outwards(fold(path.rstrip("/")))
    }
    for path in folders:
        if fold(path) in holding or not ignored.isdisjoint(outwards(fold(path))):
            yield (
                f"{path} would replace a folder with ignored files in the user's checkout, and a "
                "merge would delete them. Remove it, or give it another name."
            )
    for path in files:
        if not ignored.isdisjoint(outwards(fold(path))):
            yield (
                f"{path} would replace an ignored file in the user's checkout, and a merge would "
                "delete that. Remove it, or give it another name."
            )


def _in_cache(path: str) -> bool:
    return bool(matchers().in_cache_folder.search(f"/{path}"))


def _is_same(place: Path, file: FileChange) -> bool:
    """Returns whether a regular file already has the content that the change gives it."""
    content = read_file(place, file.size) if file.mode != SYMLINK else None
    if content is None or len(content) != file.size:
        return False
    algorithm = "sha1" if len(file.blob) == 40 else "sha256"
    return hashlib.new(algorithm, b"blob %d\0%b" % (file.size, content)).hexdigest() == file.blob
