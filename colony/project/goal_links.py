"""Finds the files that a goal refers to and that git does not track, which a worktree lacks."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from urllib.parse import unquote

from colony.files import MB
from colony.git.run import Git
from colony.jobs.ignored_files import has_secret_name
from colony.paths import SETTINGS
from colony.sensors.project_files import named
from colony.sensors.toolchains.registry import declared

MOST_FILES = 200
MOST_BYTES = 20 * MB

_REFERENCE = re.compile(
    r"\]\(\s*<([^<>\n]{1,500})>"  # [text](<a path>)
    r"|\]\(\s*((?:[^\s()]|\([^\s()]{0,100}\)){1,500})"  # [text](path), ![text](path)
    r"|^ {0,3}\[[^\]\n]{1,200}\]:[ \t]*<?([^\s<>]{1,500})"  # [label]: path
    r"""|\b(?:src|href)=["']([^"'\n]{1,500})"""
    r"|`(?P<mention>[^`\n]{1,500})`",
    re.MULTILINE,
)
_is_document = named(
    *("*.md", "*.mdx", "*.rst", "*.adoc", "*.txt", "*.pdf", "*.html"),
    *("*.png", "*.jpg", "*.jpeg", "*.gif", "*.webp", "*.svg"),
)
_SECRET_FOLDERS = {"secrets", "keys", "credentials"}
_OUTPUT_FOLDERS = {"build", "dist", "out", "target", "venv"}


def linked_files(goal_path: Path, checkout: Path, text: str | None = None) -> dict[str, bytes]:
    """Returns the untracked files that the goal links to or names, by their path in the checkout.

    Secrets, installed packages, build output and whatever is past the limits are left out. So is
    an ignored file, such as a local settings file, that is no document and is only mentioned.
    `text` is the goal in force, where its file may hold another.
    """
    top = checkout.resolve()
    references = list(islice(_referred_to(goal_path, top, text), 10 * MOST_FILES))
    paths = [path for path, _ in references]
    if not paths:
        return {}
    tracked = Git(top).fields("ls-files", "-z", "--", *paths)
    known = {*tracked, *(str(folder) for path in tracked for folder in Path(path).parents)}
    found: dict[str, bytes] = {}
    room = MOST_BYTES
    unignored = set(Git(top).fields("ls-files", "-z", "-o", "--exclude-standard", "--", *paths))
    files = (
        file
        for path, is_link in references
        if path not in known
        for file in _files_in(top / path, top)
        if is_link or _is_document(file.name.lower()) or str(file.relative_to(top)) in unignored
    )
    for file in islice(files, MOST_FILES):
        name = str(file.relative_to(top))
        with suppress(OSError):
            if name not in found and file.stat().st_size <= room:
                content = file.read_bytes()
                if b"PRIVATE KEY-----" not in content:
                    found[name] = content
                    room -= len(content)
    return found


def _referred_to(goal_path: Path, top: Path, text: str | None) -> Iterator[tuple[str, bool]]:
    """Yields each existing path that the goal names, and whether it is linked or only mentioned.

    A name is looked up both from the goal's folder and from the top of the checkout.
    """
    try:
        text = text or goal_path.read_text(errors="replace")
    except OSError:
        return
    references = (("".join(m.groups("")), not m["mention"]) for m in _REFERENCE.finditer(text))
    for written, is_link in dict.fromkeys(references):
        for name in dict.fromkeys([written, unquote(re.split(r"[#?]|:\d+$", written)[0])]):
            places = (goal_path.parent.resolve() / name, top / name.lstrip("/"))
            for path in dict.fromkeys(Path(os.path.normpath(place)) for place in places):
                if name.strip("./") and os.path.exists(path) and _may_copy(path, top):
                    yield str(path.relative_to(top)), is_link


def _files_in(path: Path, top: Path) -> Iterator[Path]:
    if path.is_file():
        yield path
    for folder, inner, names in os.walk(path):
        inner[:] = sorted(name for name in inner if _may_copy(Path(folder, name), top))
        files = (Path(folder, name) for name in sorted(names))
        yield from (file for file in files if file.is_file() and _may_copy(file, top))


def _may_copy(path: Path, top: Path) -> bool:
    """Returns whether the path, and whatever it links to, is a harmless part of the checkout."""
    barred = {SETTINGS, *_SECRET_FOLDERS, *_OUTPUT_FOLDERS}
    barred.update(declared(lambda t: t.dependency_folders + t.cache_folders))
    return all(
        top in each.parents
        and not any(part in barred or part[0] == "." for part in each.relative_to(top).parts)
        and not has_secret_name(each.name.lower())
        for each in (path, Path(os.path.realpath(path)))
    )
