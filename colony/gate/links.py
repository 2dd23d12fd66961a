"""Finds what a change would put in a checkout that reaches beyond the project's own files.

That is a symbolic link which leads out of the repository, or a link or a file in the place of a
folder that the user's checkout ignores, which `git merge` deletes without a word.
"""

import os
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from colony.git import index
from colony.git.diff import Diff
from colony.git.snapshot import SYMLINK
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
    """From the top of the repository. Once it is outside, the rest is left as written."""
    problem: str = ""
    """Why that is not among the project's files, if it is not."""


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
            self._known[link] = _ENDLESS  # To whatever comes back here on the way.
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
    """Whether a link is added, edited, moved or removed. If not, all lead where they did."""
    return any(SYMLINK in (file.old_mode, file.mode) for file in diff.files)


def outward_links(diff: Diff, undone: Diff | None = None) -> Iterator[str]:
    """Yields a sentence for each link that leads out, unless it led to the same place before.

    A revert, which has the landing backwards as `undone`, may also restore what that took away.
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


def replaced_folders(diff: Diff) -> Iterator[str]:
    """Yields a sentence for each new link or file where the user's checkout has ignored files."""
    repo = diff.repo
    new = (file.path for file in diff.present if file.status in "AR" and not repo.bare)
    if not (folders := [path for path in new if os.path.isdir(f"{repo.checkout}/{path}")]):
        return
    listed = index.others(repo.user, "--ignored", "--exclude-standard", "--directory")
    ignored = {fold(path.rstrip("/")) for path in listed}
    holding = {
        folder
        for path in listed
        if not matchers().in_cache_folder.search(f"/{path}")
        for folder in outwards(fold(path.rstrip("/")))
    }
    for path in folders:
        if fold(path) in holding or not ignored.isdisjoint(outwards(fold(path))):
            yield (
                f"{path} would replace a folder with ignored files in the user's checkout, and a "
                "merge would delete them. Remove it, or give it another name."
            )
