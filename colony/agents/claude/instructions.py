"""Gathers the instructions, rules, skills and subagents that Claude has in the user's session.

Left to find them, Claude would follow an agent's links out of the worktree, and run the hooks and
servers in their front matter, all outside the sandbox. So it gets Colony's copies.
"""

import json
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from colony.agents.adapter import INSTRUCTIONS_LIMIT, generated_folders, imports_in, nested_files
from colony.files import MB
from colony.sandbox.sandbox import Sandbox
from colony.sensors.yaml_files import parse_table

SCOPED_LIMIT = 24 * 1024
"""How much is quoted of the instructions for parts of the project. The rest are only named."""
MOST_FILES, MOST_BYTES = 200, 5 * MB
"""The most that is copied of one skill."""

_FRONT_MATTER = re.compile(r"---[ \t]*\n(.*?)^---[ \t]*$\n?", re.DOTALL | re.MULTILINE)
_FIELD = re.compile(r"^([\w-]+):[ \t]*(\S.*)$", re.MULTILINE)
_KEPT_FIELDS = """name description when_to_use argument-hint arguments disable-model-invocation
    context agent model effort tools disallowedTools disallowed-tools skills maxTurns"""


@dataclass(frozen=True)
class _Source:
    """A place with files for Claude, and the limits on where its links and imports may lead."""

    folder: Path
    """Its `.claude` folder."""
    inside: tuple[Path, ...]
    outside: tuple[Path, ...]

    def resolve(self, path: Path) -> Path | None:
        """Returns the real path, if that is within the limits and can be read."""
        real = Path(os.path.realpath(path))
        within = any(map(real.is_relative_to, self.inside))
        allowed = within and not any(map(real.is_relative_to, self.outside))
        return real if allowed and os.access(real, os.R_OK) else None

    def text(self, path: Path) -> str:
        """Returns the start of a file's text, or "" if it is no file or outside the limits."""
        if not ((real := self.resolve(path)) and real.is_file()):
            return ""
        with real.open(encoding="utf-8-sig", errors="replace") as file:
            return file.read(INSTRUCTIONS_LIMIT)

    def entries(self, folder: Path) -> list[Path]:
        """Lists a folder within the limits, without hidden files, packages and build output."""
        if not ((real := self.resolve(folder)) and real.is_dir()):
            return []
        skipped = generated_folders()
        return [p for p in sorted(folder.iterdir()) if p.name[0] != "." and p.name not in skipped]

    def files(self, top: Path) -> Iterator[Path]:
        """Yields `top` if it is a file, or else the files below it, the nearest first."""
        paths, seen = [top], set()
        for path in paths:  # Grows as folders are listed.
            if (real := self.resolve(path)) and real.is_file():
                yield path
            elif real not in seen:
                seen.add(real)
                paths += self.entries(path)


class Instructions:
    """Collects Claude's instruction files from the worktree, the checkout and its own folder."""

    def __init__(self, sandbox: Sandbox, home: Path) -> None:
        self._top, self._checkout = sandbox.worktree.resolve(), sandbox.checkout.resolve()
        hidden = sandbox.resolve_all(sandbox.settings.sandbox.hide)
        in_worktree = tuple(path for path in hidden if self._top in path.parents)
        self._project = _Source(self._top / ".claude", (self._top,), in_worktree)
        # An agent's link may have been merged there, beside the user's ignored files.
        local = self._checkout / ".claude"
        self._local = _Source(local, (local, self._checkout / "CLAUDE.local.md"), ())
        jobs = tuple(path.resolve() for path in (*sandbox.own_folders(), sandbox.cache))
        written = any(map(home.is_relative_to, sandbox.writable_folders()))
        self._personal = _Source(home, (home if written else Path("/"),), jobs)
        self._writable = sandbox.writable_folders()

    def text(self) -> str:
        """Returns the instructions and rules, with their `@file` imports."""
        parts: list[str] = []
        seen: set[Path] = set()
        room, scoped_room = INSTRUCTIONS_LIMIT, SCOPED_LIMIT
        documents = list(self._documents())
        for source, path, scope in documents:  # Grows as imports are found.
            real = source.resolve(path)
            if room <= 0 or real is None or real in seen or not (text := source.text(real)):
                continue
            seen.add(real)
            fields, body = _split(text)
            if paths := fields.get("paths"):
                scope = ", ".join(map(str, paths)) if isinstance(paths, list) else str(paths)
            title = f"# {path}" + (f" (applies only to {scope})" if scope else "")
            if scope and len(body) > scoped_room and source is self._project:
                parts.append(f"{title}\n\nRead this file before you work there.")
            else:
                parts.append(f"{title}\n\n{body[:room]}")
                scoped_room -= len(body) if scope else 0
                names = [os.path.expanduser(name) for name in imports_in(body)]
                documents += [(source, real.parent / name, scope) for name in names]
            room -= len(parts[-1])
        return "\n\n".join(parts)

    def _documents(self) -> Iterator[tuple[_Source, Path, str]]:
        """Yields each file that may hold instructions, and the folder that it is limited to."""
        personal, project, local = self._personal, self._project, self._local
        yield personal, personal.folder / "CLAUDE.md", ""
        for folder in reversed(self._checkout.parents):
            if not any(map(folder.is_relative_to, self._writable)) and _is_private(folder):
                yield personal, folder / "CLAUDE.md", ""
        at_the_top = [self._top / "CLAUDE.md", project.folder / "CLAUDE.md"]
        name = "CLAUDE.md" if any(map(project.text, at_the_top)) else "AGENTS.md"
        yield from ((project, path, "") for path in (self._top / name, at_the_top[1]))
        yield local, self._checkout / "CLAUDE.local.md", ""
        for source in (personal, project):
            rules = source.files(source.folder / "rules")
            yield from ((source, path, "") for path in rules if path.suffix == ".md")
        for path in local.files(local.folder / "rules"):
            in_worktree = self._top / path.relative_to(self._checkout)
            if path.suffix == ".md" and not project.text(in_worktree):
                yield local, path, ""
        for path in nested_files(self._top, ["CLAUDE.md", name]):
            yield project, path, f"{path.parent.relative_to(self._top)}/"

    def write_plugin(self, plugin: Path) -> bool:
        """Makes a plugin of the skills, commands and subagents. Returns whether there are any."""
        for kind in ("skills", "commands", "agents"):
            for source in (self._project, self._local, self._personal):
                for entry in source.entries(source.folder / kind):
                    if not (plugin / kind / entry.name).exists():
                        _copy(source, entry, plugin, every_page=kind != "skills")
        if not plugin.exists():
            return False
        (plugin / ".claude-plugin").mkdir()
        (plugin / ".claude-plugin/plugin.json").write_text(json.dumps({"name": plugin.name}))
        return True


def _copy(source: _Source, entry: Path, plugin: Path, *, every_page: bool) -> None:
    """Copies a skill, command or subagent, with no front matter that runs or grants anything."""
    room = MOST_BYTES
    for path in islice(source.files(entry), MOST_FILES):
        copy = plugin / path.relative_to(source.folder)
        name = path.name.casefold()
        with suppress(OSError):
            if (size := path.stat().st_size) > room:
                continue
            room -= size
            copy.parent.mkdir(parents=True, exist_ok=True)
            if name == "skill.md" or (name.endswith(".md") and (every_page or path == entry)):
                fields, body = _split(source.text(path))
                kept = [
                    f"{k}: {json.dumps(fields[k])}" for k in _KEPT_FIELDS.split() if k in fields
                ]
                copy.write_text("\n".join(["---", *kept, "---", body]), encoding="utf-8")
            else:
                shutil.copy(path, copy)


def _split(text: str) -> tuple[dict[str, Any], str]:
    """Returns a page's front matter and the rest. Like Claude, it accepts a stray colon."""
    if not (match := _FRONT_MATTER.match(text)):
        return {}, text
    return parse_table(match[1]) or dict(_FIELD.findall(match[1])), text[match.end() :]


def _is_private(folder: Path) -> bool:
    """Returns whether a folder is not world-writable, as /tmp is."""
    return not folder.stat().st_mode & 0o002
