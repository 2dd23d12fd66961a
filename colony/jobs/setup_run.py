"""Runs the set-up steps that a worktree needs, and records what each read and made."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from colony.git import folders
from colony.git.snapshot import Snapshot
from colony.git.worktree import Worktree
from colony.jobs import ignored_files
from colony.jobs.setup import Installed, StepResult, walk
from colony.jobs.setup_inputs import Inputs, ReadWatch, records_reads
from colony.sandbox.shell import ShellResult
from colony.sensors.project_files import named
from colony.sensors.subprojects import SetupStep
from colony.sensors.toolchains.registry import TOOLCHAINS, declared
from colony.sensors.toolchains.toolchain import Toolchain
from colony.text import clip


@dataclass
class SetupRun:
    """Runs set-up in a worktree that has `files`, and records the results in `installed`."""

    worktree: Worktree
    files: Snapshot
    installed: Installed
    run: Callable[[str, str, Sequence[str]], ShellResult]
    """Runs a command in a folder, with the registry credentials of the named toolchains."""
    with_credentials: Sequence[Toolchain] = ()
    """The project's toolchains for which the user has registry credentials."""

    def install(self) -> dict[str, str]:
        """Runs each step that has no result yet. Returns why any failed, by its id."""
        problems = {}
        for step in self.installed.setup.steps:
            if step.id not in self.installed.results:
                finished, inputs = self._watched(step.command, step, self._download(step))
                self.installed.results[step.id] = StepResult(inputs=inputs, made=self._note_made())
                if problem := _problem(step.shell, finished):
                    problems[step.id] = problem
        return problems

    def regenerate(self, step: SetupStep) -> bool:
        """Reruns only the project's install scripts, and returns whether that was enough.

        It was if they read every source that the whole step read, and wrote again every file that
        the step wrote after first reading a source.
        """
        words, root = step.command.split(), self.worktree.path
        tools = (t for t in TOOLCHAINS if set(t.installers).intersection(words))
        scripted = (t for t in tools if t.regenerate and set(t.skips_scripts).isdisjoint(words))
        command = next((toolchain.regenerate for toolchain in scripted), None)
        result = self.installed.results[step.id]
        if not (command and result.inputs.first_read):
            return False
        try:
            outputs = _written_since(root, result.made, result.inputs.first_read)
            for path in outputs:
                os.unlink(path)
        except OSError:
            return False
        finished, inputs = self._watched(command, step)
        unread = set(result.inputs.sources).difference(inputs.sources)
        inputs.files = sorted({*inputs.files, *result.inputs.files})
        result.inputs, result.made = inputs, result.made + self._note_made()
        return finished.code == 0 and not unread and all(map(os.path.lexists, outputs))

    def _download(self, step: SetupStep) -> list[str]:
        """Downloads packages first, for each toolchain that can without running project code.

        Returns the names of the others, whose credentials the step itself must have.
        """
        others = []
        for toolchain in self.with_credentials:
            if command := toolchain.download_command(step.command):
                before = set(self.worktree.untracked())
                self.run(command, step.folder, [toolchain.name])
                for path in set(self.worktree.untracked()) - before:
                    if PurePosixPath(path).name in toolchain.dependency_folders:
                        folders.delete(self.worktree.path / path)  # So that the step builds them.
            elif any(map(named(*toolchain.manifests), step.manifests)):
                others.append(toolchain.name)
        return others

    def _watched(
        self, command: str, step: SetupStep, installs: Sequence[str] = ()
    ) -> tuple[ShellResult, Inputs]:
        """Runs a command for the step, and returns its result and the files that it read."""
        root, setup = self.worktree.path, self.installed.setup
        paths = [*self.files.paths, *self.installed.copied]
        assume_all = setup.runs_scripts and not records_reads(root.parent)
        with self.worktree.private_git():
            watch = ReadWatch(root, paths)
            finished = self.run(command, step.folder, installs)
            manifests = set(filter(setup.reads, paths))
            return finished, watch.inputs(manifests, assume_all=assume_all)

    def _note_made(self) -> list[str]:
        """Records the untracked paths that have appeared since the last call, and returns them."""
        root, installed = self.worktree.path, self.installed
        caches = ignored_files.build_caches(self.files, installed.setup.steps)
        known = {*installed.copied, *installed.made}
        made = [
            path
            for path in self.worktree.untracked()
            if path not in known and f"/{path}" not in caches
            if not ignored_files.is_cache_folder(path)
            and not _contains_only(root, path, installed.copied)
        ]
        ignored_files.hide_from_git(root, made)
        installed.made = installed.made + made
        return made


def _written_since(root: Path, made: list[str], time: int) -> list[str]:
    """Returns the files among `made` changed since `time`, except package managers' records."""
    packages = declared(lambda t: t.dependency_folders)
    newer = (path for path, status in walk(root, made) if status.st_ctime_ns >= time)
    return [
        str(path)
        for path in map(PurePosixPath, newer)
        if not os.path.isdir(path)
        and not (path.name.startswith(".") and path.parent.name in packages)
    ]


def _contains_only(root: Path, path: str, copied: list[str]) -> bool:
    """Returns whether `path` is a folder that exists only because files were copied into it."""
    if not any(file.startswith(path) for file in copied):
        return False
    inside = (file for file in (root / path).rglob("*") if not file.is_dir())
    return all(str(file.relative_to(root)) in copied for file in inside)


def _problem(command: str, finished: ShellResult) -> str | None:
    if finished.code == 0:
        return None
    how = f"exited with {finished.code}"
    if finished.ending == "timeout":
        how = "ran out of time (workspace.setup_seconds)"
    return f"Set-up {how}: {clip(command, 300)}\n{finished.output[-4000:]}".strip()
