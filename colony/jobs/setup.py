"""Records what set-up was asked to do in a slot and what it made, to tell when to rerun it."""

import hashlib
import json
import os
import stat
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Self

from pydantic import ConfigDict, Field

from colony.files import write_atomic
from colony.git.repo import Repo
from colony.git.run import GitError
from colony.journal.events import Record
from colony.sensors.detect import affects_setup, detect
from colony.sensors.project_files import Files, named
from colony.sensors.shell_commands import ReachedScripts
from colony.sensors.subprojects import SetupChoice, SetupStep, setup_steps
from colony.sensors.toolchains.registry import TOOLCHAINS, declared, matchers
from colony.settings import Settings


class SetupCommand(Record):
    """A set-up command, with the files that decide what it installs."""

    configured: str | None = None
    """The setting that it came from; None if it was detected."""
    choice: SetupChoice = SetupChoice()
    steps: list[SetupStep] = []
    manifests: list[str] = []
    """Globs of the files that it reads."""
    digest: str = ""
    """Of the command and those files."""

    @property
    def command(self) -> str:
        """All the steps as one shell command."""
        return " && ".join(step.shell for step in self.steps)

    @classmethod
    def of(cls, files: Files, configured: str | None, choice: SetupChoice) -> Self:
        """Returns a commit's set-up: the configured one, the proposed one, or the detected one."""
        steps = steps_for(files, configured, choice)
        setup = cls(configured=configured, choice=choice, steps=steps)
        if not (command := setup.command):
            return setup
        manifests = [glob for step in steps for glob in step.manifests]
        # Installing also runs a package's own scripts.
        scripts = [command, *(toolchain.install_scripts for toolchain in TOOLCHAINS)]
        reached = ReachedScripts("\n".join(scripts), files)
        named_files = [word for word in reached.words if word.removeprefix("./") in files]
        manifests += sorted({*reached.scripts, *reached.origins, *named_files})
        setup.manifests = manifests
        contents = [(path, files.read(path)) for path in files.paths if setup.reads(path)]
        setup.digest = hashlib.sha256(ascii((command, contents)).encode()).hexdigest()
        return setup

    @cached_property
    def reads(self) -> Callable[[str], bool]:
        """A test for the paths that the command reads."""
        return named(*(glob.removeprefix("./") for glob in self.manifests))

    def updated(
        self, repo: Repo, settings: Settings, choice: SetupChoice, old: str, new: str
    ) -> "SetupCommand":
        """Returns the command for tree `new`, this being the one for `old`.

        Unless a file that matters has changed, it does so without listing the project's files.
        """
        changed = _changed(repo, old, new)
        same_source = (self.configured, self.choice) == (settings.workspace.setup, choice)
        # A record from Colony 0.1.0 has a digest and no steps.
        is_current = changed is not None and same_source and bool(self.steps) == bool(self.digest)
        if is_current and not any(self.reads(p) or affects_setup(p) for p in changed or ()):
            return self
        return SetupCommand.of(repo.snapshot(new), settings.workspace.setup, choice)


def steps_for(files: Files, configured: str | None, choice: SetupChoice) -> list[SetupStep]:
    """Returns the steps of a commit's set-up."""
    command = choice.command if configured is None else configured
    if command is None:
        return setup_steps(detect(files, choice.scope).projects, choice)
    for toolchain in TOOLCHAINS:
        command = toolchain.adapt_setup(command)
    manifests = [*declared(lambda t: t.manifests + t.other_manifests), "*.lock"]
    origin = "the setup turn" if configured is None else "colony.toml"
    return [SetupStep(command=command, origin=origin, manifests=manifests)] if command else []


class Fingerprint(Record):
    """A digest of files' change times, which shows any edit since no program can set them back."""

    newest: int
    digest: str

    @classmethod
    def of(cls, root: Path, paths: Sequence[str]) -> Self:
        entries = list(_walk(root, paths))
        newest = max((status.st_ctime_ns for _, status in entries), default=0)
        return cls(newest=newest, digest=_digest(entries))

    def restore(self, root: Path, paths: Sequence[str]) -> bool:
        """Deletes what was written since, such as caches. Returns whether the rest is intact."""
        kept = []
        for path, status in _walk(root, paths):
            if status.st_ctime_ns <= self.newest:
                kept.append((path, status))
            elif not stat.S_ISDIR(status.st_mode):
                os.unlink(path)
            else:
                with suppress(OSError):  # It is not empty.
                    os.rmdir(path)
        return _digest(kept) == self.digest


class Installed(Record):
    """The state of a slot's worktree, as stored in its `installed.json`."""

    model_config = ConfigDict(populate_by_name=True)

    setup: SetupCommand = Field(
        default=SetupCommand(), validation_alias="recipe", serialization_alias="recipe"
    )
    works: bool = False
    """Set-up succeeded, and nothing is known to have undone it."""
    start: str = ""
    """The tree that the worktree was last given."""
    copied: list[str] = []
    made: list[str] = []
    """The untracked files and folders that set-up left."""
    generated: dict[str, str] = {}
    """The digests of those that git would take for the agent's work, such as a new lock file."""
    fingerprint: Fingerprint | None = Field(
        default=None, validation_alias="seal", serialization_alias="seal"
    )

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            return cls.model_validate(json.loads(path.read_bytes()))
        except (FileNotFoundError, ValueError):
            return cls()

    def save(self, path: Path) -> None:
        # Unlike pydantic, json keeps a file name that is not UTF-8.
        write_atomic(path, json.dumps(self.model_dump(by_alias=True)).encode(), durable=False)

    def is_reusable(self, setup: SetupCommand, repo: Repo, tree: str) -> bool:
        """Returns whether what is installed will do for `tree`, whose command is `setup`."""
        if not self.works or setup.digest != self.setup.digest:
            return False
        # The new tree may track a path that set-up made.
        changed = _changed(repo, self.start, tree)
        return changed is not None and not self._among_made(changed)

    def touches_manifest(self, repo: Repo, tree: str) -> bool:
        """Returns whether `tree` changes a file that set-up reads."""
        return any(map(self.setup.reads, _changed(repo, self.start, tree) or ()))

    def note_generated(self, root: Path, unignored: Sequence[str]) -> None:
        """Records the digests of the files that set-up made and git does not ignore."""
        self.generated = {path: _content(root / path) for path in self._among_made(unignored)}

    def still_as_generated(self, root: Path) -> list[str]:
        """Returns the files that set-up made and nobody has edited since."""
        return [path for path, digest in self.generated.items() if _content(root / path) == digest]

    def _among_made(self, paths: Sequence[str]) -> list[str]:
        made = tuple(f"{path.rstrip('/')}/" for path in self.made)
        return [path for path in paths if f"{path}/".startswith(made)]

    def is_intact(self, root: Path, clean: bool) -> bool:
        """Returns whether what set-up made is still there.

        If `clean`, it must also be unedited, and files that were added among it are deleted.
        """
        if not (clean and self.made):
            return all(os.path.lexists(root / path) for path in self.made)
        try:
            return self.fingerprint is not None and self.fingerprint.restore(root, self.made)
        except (OSError, RecursionError):
            return False


def _changed(repo: Repo, old: str, new: str) -> list[str] | None:
    """Returns the paths that differ between two trees, or None if the old one is not known."""
    try:
        changes = repo.changes(old, new) if old and old != new else []
    except GitError:
        return None
    return [path for c in changes for path in (c.path, c.old_path) if path] if old else None


def _content(path: Path) -> str:
    """Returns a digest of a regular file, or an empty string for a link or anything else."""
    with suppress(OSError):
        if stat.S_ISREG(path.lstat().st_mode):
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
    return ""


def _walk(folder: Path | str, names: Sequence[str]) -> Iterator[tuple[str, os.stat_result]]:
    """Yields each path and its status, contents before their folder, without following links."""
    for name in names:
        path = f"{folder}/{name.rstrip('/')}"
        status = os.lstat(path)
        if stat.S_ISDIR(status.st_mode):
            yield from _walk(path, sorted(os.listdir(path)))
        yield path, status


def _digest(entries: Sequence[tuple[str, os.stat_result]]) -> str:
    in_cache_folder = matchers().in_cache_folder.search
    facts = [
        f"{path} {status.st_size} {status.st_ctime_ns}"
        for path, status in entries
        if not stat.S_ISDIR(status.st_mode) and not in_cache_folder(path)
    ]
    return hashlib.sha256(os.fsencode("\0".join(facts))).hexdigest()
