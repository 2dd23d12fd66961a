"""A project's CLAUDE.md or AGENTS.md, for a CLI that is told not to trust the worktree."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

LIMIT = 256 * 1024
# Of these, the first group that is there counts.
CLAUDE_FILES = (("CLAUDE.md", ".claude/CLAUDE.md"), ("AGENTS.md",))
CODEX_FILES = (("AGENTS.override.md",), ("AGENTS.md",), CLAUDE_FILES[0])
_IMPORT = re.compile(r"(?<!\S)@([^\s\x00]{1,255})")


def project_instructions(worktree: Path, groups: Sequence[Sequence[str]]) -> str:
    """With their `@file` imports. Nothing outside the worktree is read, whatever links say."""
    top = worktree.resolve()
    choices = (_inside(top, [top / name for name in group]) for group in groups)
    files: list[Path] = next(filter(None, choices), [])
    parts, room = [], LIMIT
    for path in files:  # Grows as imports are found.
        if room <= 0:
            break
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            text = file.read(room)
        parts.append(f"# The project's {path.relative_to(top)}\n\n{text}")
        room -= len(parts[-1])
        imports = [path.parent / name.rstrip(".,;:)") for name in _IMPORT.findall(text)]
        files += [found for found in _inside(top, imports) if found not in files]
    return "\n\n".join(parts)


def _inside(top: Path, paths: list[Path]) -> list[Path]:
    real = dict.fromkeys(Path(os.path.realpath(path)) for path in paths)
    inside = [path for path in real if path.is_relative_to(top)]
    return [path for path in inside if os.path.isfile(path) and os.access(path, os.R_OK)]
