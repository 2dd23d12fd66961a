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
from colony.git import folders
from colony.git.changes import FileChange
from colony.git.repo import Repo
from colony.git.run import GitError
from colony.git.snapshot import SUBMODULE
from colony.jobs.setup_inputs import Inputs
from colony.journal.events import Record
from colony.sensors.detect import affects_setup, detect
from colony.sensors.layout import first_code_globs
from colony.sensors.project_files import Files, is_within, named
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
    """A digest of the command and of those files."""
    first_code: list[str] = []
    """Globs of the code that would add a project, whose manifest is already there."""
    runs_scripts: bool = False
    """Whether it was written for this project or runs its scripts, and so may read any file."""

    @property
    def command(self) -> str:
        """All the steps as one shell command."""
        return " && ".join(step.shell for step in self.steps)

    @classmethod
    def of(cls, files: Files, configured: str | None, choice: SetupChoice) -> Self:
        """Returns a commit's set-up: the configured one, the proposed one, or the detected one."""
        steps = steps_for(files, configured, choice)
        setup = cls(configured=configured, choice=choice, steps=steps)
        if configured is None:
            setup.first_code = first_code_globs(files)
        if not (command := setup.command):
            return setup
        manifests = [glob for step in steps for glob in step.manifests]
        # Installing also runs a package's own scripts.
        scripts = [command, *(toolchain.install_scripts for toolchain in TOOLCHAINS)]
        reached = ReachedScripts("\n".join(scripts), files)
        named_files = [word for word in reached.words if word.removeprefix("./") in files]
        manifests += sorted({*reached.scripts, *reached.origins, *named_files})
        setup.manifests = manifests
        is_written = configured is not None or choice.command is not None
        setup.runs_scripts = is_written or bool(reached.scripts or reached.parts)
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
        """Returns the set-up for tree `new`, given that this is the one for tree `old`.

        Unless a file that matters has changed, it does so without listing the project's files.
        """
        changes = _changes(repo, old, new)
        same_source = (self.configured, self.choice) == (settings.workspace.setup, choice)
        # A record from Colony 0.1.0 has a digest and no steps.
        is_current = changes is not None and same_source and bool(self.steps) == bool(self.digest)
        changed = _paths(changes or ())
        tests = (self.reads, affects_setup, named(*self.first_code))
        if is_current and not any(matters(path) for path in changed for matters in tests):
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
        entries = list(walk(root, paths))
        newest = max((status.st_ctime_ns for _, status in entries), default=0)
        return cls(newest=newest, digest=_digest(entries))

    def restore(self, root: Path, paths: Sequence[str]) -> bool:
        """Deletes what was written since, such as caches. Returns whether the rest is intact."""
        kept = []
        for path, status in walk(root, paths):
            if status.st_ctime_ns <= self.newest:
                kept.append((path, status))
            elif not stat.S_ISDIR(status.st_mode):
                os.unlink(path)
            else:
                with suppress(OSError):  # It is not empty.
                    os.rmdir(path)
        return _digest(kept) == self.digest


class StepResult(Record):
    """What one set-up step read and made."""

    inputs: Inputs = Inputs()
    made: list[str] = []


class Installed(Record):
    """The state of a slot's worktree, as stored in its `installed.json`."""

    model_config = ConfigDict(populate_by_name=True)

    setup: SetupCommand = Field(
        default=SetupCommand(), validation_alias="recipe", serialization_alias="recipe"
    )
    works: bool = False
    """Whether set-up succeeded, and nothing is known to have undone it."""
    start: str = ""
    """The tree that the worktree was last given."""
    copied: list[str] = []
    copies_used: dict[str, str] = {}
    """The digests, as they were copied, of the copied files that set-up read or edited."""
    copies_edited: list[str] = []
    linked: list[str] = []
    """The goal's files that the current turn was given."""
    results: dict[str, StepResult] = {}
    """What each step read and made, by its id."""
    made: list[str] = []
    """The untracked files and folders that set-up left."""
    generated: dict[str, str] = {}
    """The digests of set-up's files that git does not ignore, such as a new lock file."""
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

    def stale_steps(self, setup: SetupCommand, repo: Repo, tree: str) -> set[str] | None:
        """Returns the ids of the steps that must run again for `tree`, whose command is `setup`.

        None means that nothing of what is installed will do.
        """
        if (
            not self.works
            or setup.steps != self.setup.steps
            or len(self.results) < len(setup.steps)
        ):
            return None
        changes = _changes(repo, self.start, tree)
        # The new tree may track a path that set-up made.
        if changes is None or self._among_made(_paths(changes)):
            return None
        stale = {step.id for step in setup.steps if self._reads_any(step, changes)}
        if setup.digest != self.setup.digest:
            for path in filter(lambda p: setup.reads(p) or self.setup.reads(p), _paths(changes)):
                owners = {step.id for step in setup.steps if is_within(path, step.folder)}
                stale |= owners or set(self.results)
            stale = stale or set(self.results)
        return self._with_related(stale)

    def _reads_any(self, step: SetupStep, changes: Sequence[FileChange]) -> bool:
        inputs = self.results[step.id].inputs
        return not set(inputs.files).isdisjoint(_paths(changes)) or any(
            change.mode == SUBMODULE or (change.status in "AR" and inputs.would_find(change.path))
            for change in changes
        )

    def _with_related(self, stale: set[str]) -> set[str]:
        """Adds the steps that may use or alter what a stale step makes."""

        def reaches(step: SetupStep, other: SetupStep) -> bool:
            result = self.results[step.id]
            paths = [step.folder, *result.inputs.files, *result.made]
            return any(is_within(path, other.folder) for path in paths)

        steps = self.setup.steps
        related = [step for step in steps if step.id in stale]
        for step in related:  # Grows as more are found.
            others = [other for other in steps if other not in related]
            related += [other for other in others if reaches(step, other) or reaches(other, step)]
        return {step.id for step in related}

    def without(self, stale: set[str]) -> "Installed":
        """Returns a record of only the steps that are not stale."""
        results = {id: result for id, result in self.results.items() if id not in stale}
        made = [path for result in results.values() for path in result.made]
        return Installed(results=results, made=made)

    def note_generated(self, root: Path, unignored: Sequence[str]) -> None:
        """Records the digests of the files that set-up made and git does not ignore."""
        self.generated = {path: content_digest(root / path) for path in self._among_made(unignored)}

    def still_as_generated(self, root: Path) -> list[str]:
        """Returns the files that set-up made and nobody has edited since."""
        return [
            path for path, digest in self.generated.items() if content_digest(root / path) == digest
        ]

    def _among_made(self, paths: Sequence[str]) -> list[str]:
        made = tuple(f"{path.rstrip('/')}/" for path in self.made)
        return [path for path in paths if f"{path}/".startswith(made)]

    def is_intact(self, root: Path) -> bool:
        """Deletes what was added among set-up's output. Returns whether the rest is as it was."""
        if not self.made:
            return True
        if not all(folders.reachable(root, path) for path in self.made):
            return False  # A link in a folder's place would lead the deleting out of the worktree.
        try:
            return self.fingerprint is not None and self.fingerprint.restore(root, self.made)
        except (OSError, RecursionError):
            return False


def _changes(repo: Repo, old: str, new: str) -> list[FileChange] | None:
    """Returns what differs between two trees, or None if the old one is not known."""
    if not old:
        return None
    try:
        return repo.changes(old, new) if old != new else []
    except GitError:
        return None


def _paths(changes: Sequence[FileChange]) -> list[str]:
    return [path for change in changes for path in (change.path, change.old_path) if path]


def content_digest(path: Path) -> str:
    """Returns a digest of a regular file, or an empty string for a link or anything else."""
    with suppress(OSError):
        if stat.S_ISREG(path.lstat().st_mode):
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
    return ""


def walk(folder: Path | str, names: Sequence[str]) -> Iterator[tuple[str, os.stat_result]]:
    """Yields each path and its status, contents before their folder, without following links."""
    for name in names:
        path = f"{folder}/{name.rstrip('/')}"
        status = os.lstat(path)
        if stat.S_ISDIR(status.st_mode):
            yield from walk(path, sorted(os.listdir(path)))
        yield path, status


def _digest(entries: Sequence[tuple[str, os.stat_result]]) -> str:
    in_cache_folder = matchers().in_cache_folder.search
    facts = [
        f"{path} {status.st_size} {status.st_ctime_ns}"
        for path, status in entries
        if not stat.S_ISDIR(status.st_mode) and not in_cache_folder(path)
    ]
    return hashlib.sha256(os.fsencode("\0".join(facts))).hexdigest()
