"""Turns changes into files and patches that are fit to show: bounded, masked, and only text."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from colony.credentials import KEY_SHAPES
from colony.files import MB
from colony.git.blobs import BulkReader, as_text
from colony.git.changes import MOST_COUNTED, FileChange, changes_of_each
from colony.git.outline import defined_names
from colony.git.patch import patches, trees
from colony.git.snapshot import ABSENT, SUBMODULE, SYMLINK
from colony.jobs.context import JobContext
from colony.jobs.regenerate import is_generated
from colony.reports.diff_view import GROUPS, ChangeDiff, DiffLimits, FileDiff, Group
from colony.sandbox.secrets import mask_with_keys
from colony.sensors.testfiles import is_test_file
from colony.sensors.toolchains.registry import matchers
from colony.text import clip, show_controls

LARGEST_FILE = MB
LINE_COST = 20
"""Added to each line's length, so that a flood of empty lines is bounded too."""
NO_ROOM = "there was no room for it"
_STATUSES = {"A": "added", "D": "deleted", "R": "renamed"}
_MODES = {"100644": "a file", "100755": "executable", SYMLINK: "a link", SUBMODULE: "a submodule"}


@dataclass
class _Wanted:
    """A file whose patch is to be read."""

    change: int
    file: FileChange
    view: FileDiff


class PatchReader:
    """Reads any number of changes with the same few git commands."""

    def __init__(self, context: JobContext, objects: Path, limits: DiffLimits) -> None:
        """Prepares to read. `objects` is a folder from `temporary_objects`."""
        self._context, self._limits = context, limits
        self._git = context.repo.store.using({"core.fsync": "none"}, GIT_OBJECT_DIRECTORY=objects)

    def fill(self, changes: Sequence[ChangeDiff]) -> None:
        """Fills in each change's files and patches. Earlier changes get the room first."""
        found = trees(self._git, [side for one in changes for side in (one.old, one.new)])
        present = []
        for one in changes:
            if one.old in found and one.new in found:
                present.append(one)
            else:
                one.missing, one.note = True, "This repository does not have its commit."
        pairs = [(found[one.old], found[one.new]) for one in present]
        wanted: list[_Wanted] = []
        for number, files in enumerate(changes_of_each(self._git, pairs)):
            wanted += self._list_files(number, present[number], files)
        if readable := list(self._unless_generated(list(self._that_may_fit(wanted)))):
            self._add_patches(readable)

    @cached_property
    def _secrets(self) -> list[str]:
        return self._context.secrets()

    def _list_files(
        self, number: int, change: ChangeDiff, files: list[FileChange]
    ) -> list[_Wanted]:
        """Lists a change's files, and returns those that have a patch to show."""
        change.added, change.removed = sum(f.added for f in files), sum(f.removed for f in files)
        change.files.total = len(files)
        counted = sum(file.new_bytes for file in files) <= MOST_COUNTED
        if not counted:
            change.note += " It is too large for its lines to be counted."
        unnoticed: dict[str, list[str]] = {}
        for path, _, name in (label.partition("::") for label in change.unnoticed):
            unnoticed.setdefault(path, []).append(name)
        # The groups take turns, so that much code does not crowd out its tests.
        seen = Counter[str]()
        ranked = []
        for file in files:
            group = _group(file.path)
            seen[group] += 1
            rank = 0 if file.path in unnoticed else seen[group]
            ranked.append((rank, GROUPS.index(group), file.path, file))
        wanted = []
        for _, index, path, file in sorted(ranked, key=lambda row: row[:3])[: self._limits.files]:
            view = FileDiff(
                path=self._name(path),
                old_path=file.old_path and self._name(file.old_path),
                status=_STATUSES.get(file.status, "modified"),
                mode=_mode(file),
                group=GROUPS[index],
                added=file.added,
                removed=file.removed,
                unnoticed=unnoticed.get(path, []),
                omitted=_why_unreadable(file),
            )
            change.files.items.append(view)
            if not view.omitted and file.blob != file.old_blob and self._limits.total:
                wanted.append(_Wanted(number, file, view))
        change.files.items.sort(key=lambda view: (GROUPS.index(view.group), view.path))
        return wanted

    def _name(self, path: str) -> str:
        return show_controls(mask_with_keys(path, self._secrets)).replace("\n", "\\n")

    def _that_may_fit(self, wanted: list[_Wanted]) -> Iterator[_Wanted]:
        """Yields the files that there may be room for, going by their sizes alone."""
        room, to_read = _Room(self._limits), self._limits.read
        for one in wanted:
            size = one.file.old_size + one.file.size
            if self._is_generated(one.file.path):
                one.view.omitted = "it is generated"
            elif size > to_read or room.left(one.change) <= 0:
                one.view.omitted = NO_ROOM
            else:
                to_read -= size
                least = LINE_COST * (one.file.added + one.file.removed)
                room.take(one.change, min(least, self._limits.file))
                yield one

    def _unless_generated(self, wanted: list[_Wanted]) -> Iterator[_Wanted]:
        """Yields the files whose content is not binary, a private key or generated."""
        blobs = {
            str(number): {blob: size for blob, size in sides if size}
            for number, file in enumerate(one.file for one in wanted)
            for sides in [((file.old_blob, file.old_size), (file.blob, file.size))]
        }
        reader = BulkReader(self._git, blobs)
        for (key, sides), one in zip(blobs.items(), wanted, strict=True):
            texts = [as_text(reader.read(key, blob)) for blob in sides]
            if any("\0" in text[:8000] for text in texts):
                one.view.omitted = "it is binary"
            elif any(re.search(KEY_SHAPES["a private key"], text) for text in texts):
                one.view.omitted = "it holds a private key"
            # Both sides must be generated, or adding a "generated" header would hide any edit.
            elif texts and all(self._is_generated(one.file.path, text) for text in texts):
                one.view.omitted = "it is generated"
            else:
                yield one

    def _is_generated(self, path: str, text: str = "") -> bool:
        return not self._limits.generated and is_generated(path, text, self._context.settings)

    def _add_patches(self, wanted: list[_Wanted]) -> None:
        """Reads the patches, masks their secrets, and cuts them to the limits."""
        room = _Room(self._limits)
        for one, patch in zip(wanted, patches(self._git, [w.file for w in wanted]), strict=True):
            lines = _lines(mask_with_keys(patch, self._secrets))
            left = allowed = room.left(one.change)
            kept: list[str] = []
            for line in lines:
                shown = clip(show_controls(line), self._limits.line)
                if len(shown) + LINE_COST > left:
                    break
                left -= len(shown) + LINE_COST
                kept.append(shown)
            if len(kept) < min(len(lines), 5):
                one.view.omitted = NO_ROOM
                continue
            room.take(one.change, allowed - left)
            one.view.patch, one.view.lines_left_out = "\n".join(kept), len(lines) - len(kept)
            one.view.marked = _definitions(kept, one.view.unnoticed)


class _Room:
    """Counts what is left of the limits on patches."""

    def __init__(self, limits: DiffLimits) -> None:
        self._limits = limits
        self._taken = Counter[int]()
        self._total = 0

    def left(self, change: int) -> int:
        """Returns how many characters the next patch of this change may have."""
        limits = self._limits
        return min(limits.file, limits.change - self._taken[change], limits.total - self._total)

    def take(self, change: int, size: int) -> None:
        self._taken[change] += size
        self._total += size


def _group(path: str) -> Group:
    return "tests" if is_test_file(path) else "code" if matchers().is_code(path) else "other"


def _mode(file: FileChange) -> str:
    """Returns what kind of thing the file is, if that has changed or is not a plain file."""
    if file.mode in (file.old_mode, ABSENT) or (file.old_mode, file.mode) == (ABSENT, "100644"):
        return ""
    was = "" if file.old_mode == ABSENT else f", was {_MODES.get(file.old_mode, file.old_mode)}"
    return _MODES.get(file.mode, file.mode) + was


def _why_unreadable(file: FileChange) -> str:
    if SUBMODULE in (file.old_mode, file.mode):
        return f"it is a submodule, from {file.old_blob[:9]} to {file.blob[:9]}"
    if file.blob == file.old_blob:
        return ""
    if file.binary:
        return "it is binary"
    size = max(file.size, file.old_size)
    return f"it has {size / MB:,.1f} MB" if size > LARGEST_FILE else ""


def _lines(patch: str) -> list[str]:
    """Splits a patch. Carriage returns stay only where some lines have one and some do not."""
    lines = patch.split("\n")[:-1]
    if all(line.endswith("\r") for line in lines if line[:1] in "+- "):
        return [line.removesuffix("\r") for line in lines]
    return lines


def _definitions(lines: list[str], functions: list[str]) -> list[int]:
    """Returns the numbers of the lines that define these functions, where only one line does."""
    if not functions:
        return []
    places: dict[str, list[int]] = {}
    for number, line in enumerate(lines):
        if line[:1] in "+ ":
            for name in defined_names(line[1:].strip()):
                places.setdefault(_last_word(name), []).append(number)
    found = (places.get(_last_word(name), []) for name in functions)
    return sorted({numbers[0] for numbers in found if len(numbers) == 1})


def _last_word(name: str) -> str:
    return re.split(r"[ .:]", name)[-1]
