"""Finds how a project's product is started, so that no turn has to look for that."""

from colony.sensors.command_kinds import CommandKind
from colony.sensors.project_files import Files, FolderFiles
from colony.sensors.toolchains.registry import TOOLCHAINS
from colony.sensors.toolchains.toolchain import Purpose

_TASK_NAMES = ("start", "dev", "serve", "run")
_CHECKS = (Purpose.TESTS, Purpose.LINT, Purpose.TYPES)
"""Not builds, since a bundler that watches may also serve the product."""


def start_commands(files: Files, folder: str = "") -> list[str]:
    """Returns the commands that start the project in `folder`, its own tasks first."""
    own = FolderFiles(files, sorted(files.paths), folder)
    tasks = [task for each in TOOLCHAINS for task in each.tasks(own) if task.name in _TASK_NAMES]
    tasks = [task for task in tasks if not _only_checks(CommandKind(task.command, files, folder))]
    tasks.sort(key=lambda task: _TASK_NAMES.index(task.name))
    programs = [command for each in TOOLCHAINS for command in each.programs(own)]
    return list(dict.fromkeys([*(task.command for task in tasks), *programs]))


def _only_checks(kind: CommandKind) -> bool:
    """Returns whether a task runs a check, and nothing that could be the product."""
    return any(run.purpose in _CHECKS for run in kind.runs) and not kind.runs_unknown_program
