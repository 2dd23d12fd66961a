"""Finds the tool that writes a lock file or a generated file, and runs it in a slot."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from pathspec import GitIgnoreSpec

from colony.files import MB
from colony.git.snapshot import Snapshot
from colony.jobs import environment
from colony.jobs.slot import Slot
from colony.journal.events import Record
from colony.sensors.project_files import FolderFiles, folder_of, name_of, outwards
from colony.sensors.reading import Reading
from colony.sensors.toolchains.registry import TOOLCHAINS
from colony.settings import Sensor, Settings
from colony.text import strip_controls

GENERATING_TASKS = ("generate", "codegen", "gen")
_LOCK_NAME = re.compile(r".*(\.lock(file|b)?|[.-]lock\.(json|ya?ml|hcl))")
_GENERATED_HEADER = re.compile(r"@generated\b|\b[Gg]enerated\b.*\bDO NOT EDIT\b")


class Regeneration(Record):
    """A command, and the files to take from what it writes."""

    command: str
    folder: str = ""
    lock_of: str = ""
    """For a lock file, its toolchain. The command then runs without set-up, which needs it."""
    paths: list[str] = []

    @property
    def shell(self) -> str:
        """The command as one would type it at the top of the repository."""
        return Sensor(command=self.command, folder=self.folder).shell


def regeneration_of(
    path: str, files: Snapshot, settings: Settings, *, marked: bool
) -> Regeneration | None:
    """Returns how to regenerate a file, or None if no tool writes it.

    The result's command is empty if the tool is unknown.

    `marked` says that it has the attribute `linguist-generated`.
    """
    if found := _by_name(path, settings):
        return found
    if marked or _GENERATED_HEADER.search((files.read(path) or "")[:500]):
        return _generating_task(folder_of(path), files)
    return None


def is_generated(path: str, text: str, settings: Settings) -> bool:
    """Returns whether a tool writes the file, going by its name, first lines and the settings."""
    return bool(_by_name(path, settings) or _GENERATED_HEADER.search(text[:500]))


def _by_name(path: str, settings: Settings) -> Regeneration | None:
    """Returns how to regenerate a file that the settings or its name mark as generated."""
    for generator in settings.generators.values():
        if GitIgnoreSpec.from_lines(generator.files).match_file(path):
            return Regeneration(command=generator.command, folder=generator.folder)
    name, folder = name_of(path), folder_of(path)
    for toolchain in TOOLCHAINS:
        for lock in toolchain.lock_files:
            if lock.name == name:
                return Regeneration(command=lock.command, folder=folder, lock_of=toolchain.name)
    return Regeneration(command="") if _LOCK_NAME.fullmatch(name) else None


def _generating_task(start: str, files: Snapshot) -> Regeneration:
    """Returns the nearest of the project's tasks that is named like a generator."""
    ordered = sorted(files.paths)
    for folder in outwards(start):
        project = FolderFiles(files, ordered, folder)
        tasks = {task.name: task for toolchain in TOOLCHAINS for task in toolchain.tasks(project)}
        if name := next(filter(tasks.__contains__, GENERATING_TASKS), None):
            return Regeneration(command=tasks[name].command, folder=folder)
    return Regeneration(command="")


def regenerate(
    slot: Slot, commit: str, what: Regeneration, cancelled: Callable[[], bool]
) -> Reading:
    """Runs the command on a commit, and returns a reading with the files as it left them."""
    context = slot.context
    if what.lock_of:
        slot.reset(commit)
        slot.scratch.mkdir(parents=True, exist_ok=True)
        sandbox = slot.sandbox(folder=what.folder)
        if any(toolchain.name == what.lock_of for toolchain in context.toolchains):
            sandbox = replace(sandbox, installs=(*sandbox.installs, what.lock_of))
    elif problems := slot.prepare(commit, clean=True, cancelled=cancelled):
        return Reading(ran=False, output=strip_controls("\n".join(problems.values())))
    else:
        sandbox = slot.sandbox(folder=what.folder)
        sandbox = environment.guard_packages(sandbox, slot.installed().setup.command)
    seconds = context.settings.workspace.setup_seconds
    finished = slot.run(what.command, sandbox, seconds, cancelled, what.folder)
    reading = Reading(ok=finished.code == 0, output=strip_controls(finished.output[-2000:]))
    if reading.ok:
        reading.written = _written(slot, what.paths)
    return reading


def _written(slot: Slot, paths: Sequence[str]) -> dict[str, bytes]:
    """Reads the files as git would store them, leaving out any that is too large to land."""
    repo, limit = slot.context.repo, slot.context.settings.gate.max_file_mb * MB
    files = repo.snapshot(slot.capture())
    blobs = {path: blob for path in paths if (blob := files.blob(path))}
    sizes = repo.sizes(list(blobs.values()))
    return {path: repo.content(blob) for path, blob in blobs.items() if sizes[blob] <= limit}
