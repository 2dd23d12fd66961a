"""What no change may do, whatever the tests say: touch protected paths, leak secrets and so on."""

import os
import posixpath
import re
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path

from pathspec import GitIgnoreSpec

from colony.files import MB
from colony.git.changes import FileChange
from colony.git.diff import Diff
from colony.paths import FOLDER, SETTINGS
from colony.settings import GateSettings

SYMLINK = "120000"
_MARKER = re.compile(r"(?:<{7}|>{7})(?: .*)?")
_SHAPES = {
    "a private key": r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?:[^-]|-(?!-)){0,200}?[\w+/]{40}",
    "an AWS access key": r"A[KS]IA[A-Z2-7]{16}\b",
    "a GitHub token": r"gh[pousr]_[A-Za-z0-9]{36}|github_pat_\w{60,}",
    "a GitLab token": r"glpat-[\w-]{20,}",
    "an Anthropic key": r"sk-ant-[\w-]{32,}",
    "an OpenAI key": r"sk-(?:proj|svcacct|admin)-[\w-]{32,}|sk-[A-Za-z0-9]{48}",
    "a Google API key": r"AIza[\w-]{35}",
    "a Slack token": r"xox[abprs]-\d+-[\w-]{16,}",
    "a Stripe key": r"[sr]k_live_[A-Za-z0-9]{20,}",
    "an npm token": r"npm_[A-Za-z0-9]{36}",
    "a PyPI token": r"pypi-AgE[\w-]{50,}",
}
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
        self._paths = {_fold(posixpath.normpath(path)) for path in named}
        self._globs = GitIgnoreSpec.from_lines(map(_fold, limits.protected))
        self._may_contain_keys = GitIgnoreSpec.from_lines(limits.allow_secrets)

    def violations(self, diff: Diff) -> list[str]:
        """Returns a sentence for each rule that the diff breaks."""
        found = [
            f"{path} is protected: leave it as it was."
            for path in diff.paths
            if self._is_protected(path)
        ]
        sizes = diff.repo.sizes([file.blob for file in diff.present])
        for file in diff.present:
            size = sizes[file.blob] / MB
            if size <= self._limits.max_file_mb:
                found += self._violations_in(file, diff)
            elif file.status != "R" or file.added or file.removed:
                found.append(
                    f"{file.path} is {size:.1f} MB; the limit is {self._limits.max_file_mb:g} MB "
                    "(gate.max_file_mb)."
                )
        return found

    def _is_protected(self, path: str) -> bool:
        """Whether a path is protected, or would replace the folder of one that is."""
        path = _fold(path)
        return self._globs.match_file(path) or any(
            f"{path}/".startswith(f"{guarded}/") or guarded.startswith(f"{path}/")
            for guarded in self._paths
        )

    def _violations_in(self, file: FileChange, diff: Diff) -> Iterator[str]:
        old, new = diff.texts(file)
        if file.mode == SYMLINK:
            target = posixpath.normpath(posixpath.join(posixpath.dirname(file.path), new))
            if self._is_protected(target):
                yield f"{file.path} is a link to {target}, which is protected."
        if file.binary:
            new = diff.after.read(file.path) or ""
        shapes = not self._may_contain_keys.match_file(file.path)
        if leak := find_leak(old, new, self._secrets, shapes=shapes):
            yield f"{file.path} holds {leak}. Take it out."
        if any(map(_MARKER.fullmatch, diff.added_lines(file))):
            yield f"{file.path} still has conflict markers."


def _fold(path: str) -> str:
    """Returns a path as a file system that ignores case and Unicode form sees it."""
    return unicodedata.normalize("NFC", path).casefold()


def find_leak(old: str, new: str, secrets: Sequence[str], *, shapes: bool) -> str | None:
    """Describes a secret that `new` has and `old` lacks, without repeating it.

    `secrets` are this machine's own. With `shapes`, anything that looks like a key counts too.
    """
    for secret in secrets:
        if secret and secret in new and secret not in old:
            return f"a secret copied from this machine, on line {_line(new, new.index(secret))}"
    for what, shape in _SHAPES.items() if shapes else ():
        for match in re.finditer(shape, new):
            # In the middle of a word it is chance, as in an embedded image.
            inside = new[max(match.start() - 1, 0) : match.start()].isalnum()
            if not inside and not _PLACEHOLDER.search(match[0]) and match[0] not in old:
                return f"what looks like {what}, on line {_line(new, match.start())}"
    return None


def _line(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1
