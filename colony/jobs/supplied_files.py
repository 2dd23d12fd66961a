"""Gives a worktree what a clone lacks: the `.env` of an example, and folders beside the project."""

import os
import re
from pathlib import Path
from posixpath import dirname, join, normpath

from colony.files import MB
from colony.git import folders
from colony.git.repo import Repo
from colony.git.snapshot import Snapshot
from colony.git.worktree import Worktree
from colony.sensors.project_files import name_of, named
from colony.sensors.toolchains.registry import declared

_EXAMPLES = (".env.example", ".env.sample", ".env.template", ".env.test.example")
_PATH_DEPENDENCY = re.compile(
    r"""(?:file:|link:|portal:|\bpath"?\s*[=:]\s*["']|-e\s+|--editable[\s=]+|=>\s*|\buse\s+|^\s*)"""
    r"""(\.\./[^\s"',;#)\[\0]+)""",
    re.MULTILINE,
)
_SLOT_FOLDERS = (
    "tree",
    "scratch",
    "inbox",
    "home",
    "edited-copies",
    "bin",
    "sensor-bin",
    "claude",
    ".codex",
)
"""What a slot has beside its worktree, so no folder of these names can be linked there."""


def copy_env_examples(worktree: Worktree, files: Snapshot, copied: list[str]) -> list[str]:
    """Copies each `.env.example` or the like to its missing, ignored `.env`. Returns the copies."""
    examples = [path for path in files.paths if name_of(path) in _EXAMPLES]
    sources: dict[str, str] = {}
    for example in sorted(examples, key=lambda path: _EXAMPLES.index(name_of(path))):
        for target in (join(dirname(example), ".env"), example.rpartition(".")[0]):
            if target not in files and target not in copied:
                sources.setdefault(target, example)
    root = worktree.path
    return [
        target
        for target in worktree.ignored(sorted(sources))
        if not (root / sources[target]).is_symlink()
        and folders.copy_into(root, target, root / sources[target])
    ]


def sibling_dependencies(repo: Repo) -> dict[str, Path]:
    """Returns the folders beside the checkout that it depends on, by their path from its parent.

    Only the user's own manifests count, so no agent can have a folder shown to it.
    """
    head = None if repo.bare else repo.resolve("HEAD")
    if head is None:
        return {}
    is_manifest = named(*declared(lambda t: t.manifests + t.other_manifests))
    checkout = repo.checkout.resolve()
    manifests = [checkout / path for path in repo.snapshot(head).paths if is_manifest(path)]
    found: dict[str, Path] = {}
    for manifest in manifests:  # Grows by those of the siblings.
        for path in _PATH_DEPENDENCY.findall(_text(manifest)):
            target = Path(normpath(manifest.parent / path))
            if checkout.parent not in target.parents or target.is_relative_to(checkout):
                continue
            name = target.relative_to(checkout.parent).parts[0]
            if os.path.exists(target) and name not in _SLOT_FOLDERS:
                found[name] = (checkout.parent / name).resolve()
                inner = [file for file in target.glob("*") if is_manifest(file.name)]
                manifests += [file for file in inner if file not in manifests]
    return found


def link_siblings(slot_folder: Path, siblings: dict[str, Path]) -> None:
    """Makes `../name` lead from the slot's worktree to each sibling, and to no former one."""
    for entry in slot_folder.iterdir():
        if entry.is_symlink() and entry.readlink() != siblings.get(entry.name):
            entry.unlink()
    for name, target in siblings.items():
        if not os.path.lexists(slot_folder / name):
            (slot_folder / name).symlink_to(target)


def _text(file: Path) -> str:
    try:
        with file.open(errors="replace") as opened:
            return opened.read(MB)
    except OSError:
        return ""
