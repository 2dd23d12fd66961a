"""The sizes and contents of many files, with few git processes and bounded memory."""

from collections.abc import Iterable, Mapping

from colony.files import MB
from colony.git.run import Git, join

GROUP_BYTES = 16 * MB


def sizes(git: Git, blobs: Iterable[str]) -> dict[str, int]:
    """Maps each hash to its size in bytes: 0 if absent, as a submodule's commit is."""
    if not (asked := list(dict.fromkeys(blobs))):
        return {}
    rows = _cat_file(git, "--batch-check=%(objectsize)", asked).splitlines()
    return {b: int(row) if row.isdigit() else 0 for b, row in zip(asked, rows, strict=True)}


def as_text(content: bytes) -> str:
    """Decodes a file as UTF-8, whatever it holds."""
    return content.decode(errors="replace").removeprefix("\ufeff")


class BulkReader:
    """Reads files by path, each with its neighbours, and keeps the last such group.

    `files` has, by path, the size of each blob that may be asked for with that path. Going through
    the files in that order takes one process for every `GROUP_BYTES`.
    """

    def __init__(self, git: Git, files: Mapping[str, Mapping[str, int]]) -> None:
        self._git = git
        self._groups: dict[str, list[str]] = {}
        self._last: tuple[list[str], dict[str, bytes]] = [], {}
        group: list[str] = []
        room = GROUP_BYTES
        for path, blobs in files.items():
            if (size := sum(blobs.values())) > room:
                group, room = [], GROUP_BYTES
            group += blobs
            room -= size
            self._groups[path] = group

    def read(self, path: str, blob: str) -> bytes:
        """Returns the content of one of the path's blobs."""
        group, contents = self._last
        if group is not self._groups[path]:
            group = self._groups[path]
            contents = self._contents(list(dict.fromkeys(group)))
            self._last = group, contents
        if blob not in contents:  # It is missing, and git says why.
            return self._git.run("cat-file", "blob", blob).out
        return contents[blob]

    def _contents(self, blobs: list[str]) -> dict[str, bytes]:
        output = _cat_file(self._git, "--batch=%(objectsize)", blobs)
        contents, at = {}, 0
        for blob in blobs:
            start = output.index(b"\n", at) + 1
            size, at = output[at : start - 1], start
            if size.isdigit():
                contents[blob] = output[start : start + int(size)]
                at += int(size) + 1
        return contents


def _cat_file(git: Git, form: str, blobs: list[str]) -> bytes:
    return git.run("cat-file", "--buffer", form, stdin=join(blobs, "\n")).out
