"""What no change may do, whatever the tests say: touch protected paths, leak secrets and so on."""

import os
import posixpath
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from pathspec import GitIgnoreSpec

from colony.credentials import KEY_SHAPES
from colony.files import MB
from colony.gate.links import Links, fold, outward_links, replaced_ignored, touches_links
from colony.git.changes import MOST_COUNTED, FileChange
from colony.git.diff import Diff
from colony.git.snapshot import SYMLINK
from colony.paths import FOLDER, SETTINGS
from colony.settings import GateSettings

LISTED = 20
"""How many violations a refusal names. No more are looked for."""
LARGE_FILES = 20
"""How many files of the greatest allowed size a change may bring, if that beats `MOST_COUNTED`."""
_MARKER_START = re.compile("<<<<<<<|>>>>>>>")
_MARKER = re.compile(r"(?:<{7}|>{7})(?: .*)?")
_SHAPES = {what: re.compile(shape) for what, shape in KEY_SHAPES.items()}
_PLACEHOLDER = re.compile(r"EXAMPLE|[xX0]{12}")


class Policy:
    """The rules for which a change is refused before any sensor runs."""

    def __init__(
        self, limits: GateSettings, checkout: Path, protected: Sequence[str], secrets: Sequence[str]
    ) -> None:
        self._limits, self._secrets = limits, secrets
        named = [SETTINGS, FOLDER, *protected]
        # Where a protected path is a link, the file behind it is the one that Colony reads.
        named += [
            os.path.relpath((checkout / path).resolve(), checkout.resolve()) for path in named
        ]
        self._paths = {fold(posixpath.normpath(path)) for path in named}
        self._globs = GitIgnoreSpec.from_lines(map(fold, limits.protected))
        self._may_contain_keys = GitIgnoreSpec.from_lines(limits.allow_secrets)

    def violations(self, diff: Diff) -> list[str]:
        """Returns a sentence for each of the first rules that the diff breaks."""
        return list(islice(self._violations(diff), LISTED))

    def link_violations(self, diff: Diff, undone: Diff | None = None) -> list[str]:
        """Returns the violations that depend on the links around a change, as well as on it."""
        return list(islice(outward_links(diff, undone), LISTED))

    def _violations(self, diff: Diff) -> Iterator[str]:
        """Yields the violations that names and sizes show, and only then reads files."""
        for path in filter(self.is_protected, diff.paths):
            yield f"{path} is protected: leave it as it was."
        yield from replaced_ignored(diff)
        if too_large := list(islice(self._too_large(diff), LISTED)):
            yield from too_large
            return
        yield from self._links_to_protected(diff)
        yield from outward_links(diff)
        for file in diff.present:
            if file.new_bytes:
                yield from self._violations_in(file, diff)

    def _too_large(self, diff: Diff) -> Iterator[str]:
        limit = self._limits.max_file_mb
        for file in diff.present:
            if (size := file.new_bytes / MB) > limit:
                yield f"{file.path} is {size:.1f} MB; the limit is {limit:g} MB (gate.max_file_mb)."
        if diff.new_bytes > (most := max(LARGE_FILES * limit * MB, MOST_COUNTED)):
            yield (
                f"The files that it adds or edits come to {diff.new_bytes / MB:,.1f} MB; the limit "
                f"for one change is {most / MB:,g} MB (it rises with gate.max_file_mb). Leave out "
                "what is generated, or land it in parts."
            )

    def _links_to_protected(self, diff: Diff) -> Iterator[str]:
        links = Links(diff.after.links if touches_links(diff) else {})
        for link in (file.path for file in diff.present if file.mode == SYMLINK):
            written = posixpath.join(posixpath.dirname(link), links.targets[link])
            places = posixpath.normpath(written), links.destination(link).path
            if target := next(filter(self.is_protected, places), None):
                yield f"{link} is a link to {target}, which is protected."

    def is_protected(self, path: str) -> bool:
        """Returns whether a path is protected, or would replace the folder of one that is."""
        path = fold(path)
        return self._globs.match_file(path) or any(
            f"{path}/".startswith(f"{guarded}/") or guarded.startswith(f"{path}/")
            for guarded in self._paths
        )

    def _violations_in(self, file: FileChange, diff: Diff) -> Iterator[str]:
        old, new = ("", diff.new_text(file)) if file.binary else diff.texts(file)
        shapes = not self._may_contain_keys.match_file(file.path)
        if leak := find_leak(old, new, self._secrets, shapes=shapes):
            yield f"{file.path} holds {leak}. Take it out."
        if any(map(_MARKER.fullmatch, diff.added_lines(file, _MARKER_START))):
            yield f"{file.path} still has conflict markers."


def find_leak(old: str, new: str, secrets: Sequence[str], *, shapes: bool) -> str | None:
    """Describes a secret that `new` has and `old` lacks, without repeating it.

    `secrets` are this machine's own. With `shapes`, anything that looks like a key counts too.
    """
    for secret in secrets:
        if secret and secret in new and secret not in old:
            return f"a secret copied from this machine, on line {_line(new, new.index(secret))}"
    for what, shape in _SHAPES.items() if shapes else ():
        if not shape.search(new):
            continue
        had = {match[0] for match in shape.finditer(old)}  # Spares a search of `old` for each.
        for match in (match for match in shape.finditer(new) if match[0] not in had):
            # In the middle of a word it is chance, as in an embedded image.
            inside = new[max(match.start() - 1, 0) : match.start()].isalnum()
            if not inside and not _PLACEHOLDER.search(match[0]) and match[0] not in old:
                return f"what looks like {what}, on line {_line(new, match.start())}"
    return None


def _line(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1
