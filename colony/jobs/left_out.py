"""Finds, saves and puts back an agent's work that no commit of its worktree can hold.

That is a source file under an ignore rule, or an edit inside a submodule. Both are saved as one
commit of their own, whose parent has only the earlier versions of the edited files.
"""

import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

from colony.credentials import KEY_SHAPES
from colony.files import MB
from colony.git import folders
from colony.git.changes import entries
from colony.git.repo import Repo
from colony.git.run import join
from colony.git.snapshot import ABSENT
from colony.git.worktree import IgnoreRule, Worktree
from colony.jobs import ignored_files
from colony.jobs.handwritten import Handwritten, Typed, is_source, read_file
from colony.jobs.slot import Slot
from colony.plan.models import LeftOut
from colony.sandbox.secrets import mask_with_keys
from colony.text import escape_surrogates, one_line

MOST_FILES = 1000
MOST_BYTES = 10 * MB
LISTED = 20
_MESSAGE = "Files that could not land"


@dataclass(frozen=True)
class LeftOutFile:
    """A file that cannot land: either `rule` ignores it at `top`, or `top` is its submodule."""

    path: str
    top: str
    rule: IgnoreRule | None = None
    among_output: bool = False


def find(slot: Slot, typed: Typed, handed: Sequence[str] = ()) -> list[LeftOutFile]:
    """Lists the work that a capture of the slot would leave out. Changes nothing.

    `handed` are the files of this kind that the turn started with.
    """
    installed = slot.installed()
    supplied = {*installed.copied, *installed.linked}
    found = _find(slot.worktree, typed, installed.made, handed)
    return sorted((each for each in found if each.path not in supplied), key=lambda each: each.path)


def _find(
    worktree: Worktree, typed: Typed, made: Sequence[str], handed: Sequence[str]
) -> Iterator[LeftOutFile]:
    if (tracked := worktree.tracked()) is None:
        return
    root = worktree.path
    rules = worktree.ignore_rules(ignored_files.patterns(root))
    submodules = worktree.submodules()
    # Git does not look into the empty folder of a submodule that the user lacks.
    lacking = [path for path, inner in submodules.items() if not (inner and inner.tracked())]
    patterns = {top: rule.pattern for top, rule in rules.items()}
    patterns |= {f"{path}/": "" for path in lacking if not os.path.lexists(root / path / ".git")}
    for path, top, among_output in Handwritten(root, tracked, typed, made, handed).among(patterns):
        yield LeftOutFile(path, top, rules.get(top), among_output)
    for top, inner in submodules.items():
        if inner is None or (own := inner.tracked()) is None:
            continue
        known, made_there = _inside(top, handed), _inside(top, made)
        files = Handwritten(inner.path, own, typed, made_there, known)
        tracked_there = set(own.paths)
        changed = set(inner.changing(ignored_files.patterns(inner.path)))
        paths = {path for path in changed if path in tracked_there or files.is_new_work(path)}
        paths |= {each.path for each in _find(inner, typed, made_there, known)}
        yield from (LeftOutFile(f"{top}/{path}", f"{top}/") for path in paths)


def _inside(folder: str, paths: Iterable[str]) -> list[str]:
    """Returns the paths that lie inside a folder, relative to it."""
    return [path.removeprefix(f"{folder}/") for path in paths if path.startswith(f"{folder}/")]


def store(slot: Slot, found: Sequence[LeftOutFile]) -> str | None:
    """Commits the files, within the limits and with secrets masked. None if there are none.

    The message names those that it had to leave out.
    """
    if not found:
        return None
    repo, root = slot.context.repo, slot.worktree.path
    secrets = slot.context.secrets()
    copies = {read_file(root / path) for path in slot.installed().copied} - {None, b""}
    earlier = _earlier_versions(
        slot.worktree, [each.path for each in found if not each.rule][:MOST_FILES]
    )
    before: dict[str, tuple[bytes, bool]] = {}
    after: dict[str, tuple[bytes, bool]] = {}
    unsaved, room = [], MOST_BYTES
    for number, path in enumerate(sorted((each.path for each in found), key=_sources_first)):
        is_there = folders.reachable(root, path) and os.path.lexists(root / path)
        content = read_file(root / path, room) if is_there else b""
        old = earlier.get(path, (b"", False))
        if (
            number >= MOST_FILES
            or content is None
            or old is None
            or content in copies
            or re.search(KEY_SHAPES["a private key"], os.fsdecode(content))
        ):
            unsaved.append(path)
            continue
        room -= len(content)
        if path in earlier:
            before[path] = old
        if is_there:
            after[path] = _masked(content, secrets), os.access(root / path, os.X_OK)
    parent = repo.commit(_tree(repo, before), [], "Their earlier versions")
    names = "".join(f"\n{shown(path)}" for path in unsaved)
    return repo.commit(_tree(repo, after), [parent], f"{_MESSAGE}\n{names}")


def _masked(content: bytes, secrets: list[str]) -> bytes:
    return os.fsencode(mask_with_keys(os.fsdecode(content), secrets))


def _sources_first(path: str) -> tuple[bool, str]:
    return not is_source(path), path


def _earlier_versions(worktree: Worktree, paths: list[str]) -> dict[str, tuple[bytes, bool] | None]:
    """Returns each submodule file as it was checked out, and whether it was executable.

    None stands for a link, and for a file past the limit.
    """
    versions: dict[str, tuple[bytes, bool] | None] = {}
    room = MOST_BYTES
    for top, inner in worktree.submodules().items() if paths else ():
        if inner is None or not (own := inner.tracked()) or not (wanted := _inside(top, paths)):
            continue
        found = _earlier_versions(inner, wanted)
        readable = {}
        for row in inner.repo.store.fields("ls-tree", "-lz", own.tree, "--", *wanted):
            facts, _, path = row.partition("\t")
            mode, _, blob, size = facts.split()
            found[path] = None
            if mode.startswith("100") and int(size) <= room:
                room -= int(size)
                readable[path] = blob, mode == "100755"
        contents = _read(inner.repo, [blob for blob, _ in readable.values()])
        found |= {path: (contents[blob], runs) for path, (blob, runs) in readable.items()}
        versions |= {f"{top}/{path}": version for path, version in found.items()}
    return versions


def _read(repo: Repo, blobs: list[str]) -> dict[str, bytes]:
    """Returns the content of each of these blobs that exists."""
    stream = BytesIO(repo.store.run("cat-file", "--batch", stdin=join(set(blobs), "\n")).out)
    contents = {}
    while header := stream.readline().decode().split():
        if header[1] == "blob":
            contents[header[0]] = stream.read(int(header[2]) + 1)[:-1]
    return contents


def _tree(repo: Repo, files: dict[str, tuple[bytes, bool]]) -> str:
    """Stores the files as a tree, with no filter."""
    if not files:
        return repo.empty_tree
    with tempfile.TemporaryDirectory(prefix="colony-") as folder:
        copies = [Path(folder, str(number)) for number in range(len(files))]
        for copy, (content, _) in zip(copies, files.values(), strict=True):
            copy.write_bytes(content)
        options = ("-w", "--no-filters", "--stdin-paths")
        blobs = repo.store.text("hash-object", *options, stdin=join(map(str, copies), "\n")).split()
        rows = [
            f"{'100755' if executable else '100644'} {blob}\t{path}"
            for blob, (path, (_, executable)) in zip(blobs, files.items(), strict=True)
        ]
        git = repo.store.using(GIT_INDEX_FILE=Path(folder, "index"))
        git.run("update-index", "-z", "--index-info", stdin=join(rows))
        return repo.write_tree(git)


def saved(repo: Repo, commit: str | None) -> dict[str, tuple[str, str, str]]:
    """Returns the status, mode and hash of each file in a commit that `store` made."""
    if commit is None or repo.resolve(commit) is None:  # a plan from elsewhere
        return {}
    return entries(repo.store, repo.parent(commit), commit)


def describe(repo: Repo, ref: str, commit: str) -> LeftOut:
    """Returns the plan's record of a commit that `store` made."""
    unsaved = repo.message(commit).split("\n")[2:-1]
    files = [*map(shown, saved(repo, commit)), *unsaved]
    return LeftOut(
        ref=ref, commit=commit, files=files[:LISTED], total=len(files), unsaved=unsaved[:LISTED]
    )


def shown(path: str) -> str:
    """Returns a path as one line of text."""
    return one_line(escape_surrogates(path), 300)


def restore(slot: Slot, commit: str | None, but: Iterable[str] = ()) -> list[str]:
    """Writes the files that `store` saved into the worktree. Returns those that it could not.

    A file that git now tracks, or that has changed in its submodule, stays as it is.
    """
    repo, root = slot.context.repo, slot.worktree.path
    skipped = set(but)
    files = {path: entry for path, entry in saved(repo, commit).items() if path not in skipped}
    if not files:
        return []
    assert commit
    parent = repo.parent(commit)
    earlier = entries(repo.store, commit, parent)
    contents = _read(repo, [blob for _, _, blob in (*files.values(), *earlier.values())])
    tracked, refused = slot.worktree.tracked(), []
    for path, (status, mode, blob) in files.items():
        if status == "A":
            fits = not (tracked and (path in tracked or tracked.has_folder(path)))
        else:
            old = contents[earlier[path][2]]
            fits = folders.reachable(root, path) and read_file(root / path, len(old)) == old
        if not (fits and folders.make_room(root, path)):
            refused.append(shown(path))
        elif mode != ABSENT:
            (root / path).write_bytes(contents[blob])
            (root / path).chmod(int(mode[-3:], 8))
    return refused


def remove(slot: Slot, paths: Iterable[str]) -> None:
    """Deletes these files from the worktree."""
    for path in paths:
        if folders.reachable(slot.worktree.path, path):
            with suppress(OSError):
                (slot.worktree.path / path).unlink()
