"""Finds how a project's product is started, so that no turn has to look for that."""

from colony.sensors.project_files import Files, FolderFiles
from colony.sensors.toolchains.registry import TOOLCHAINS

_TASK_NAMES = ("start", "dev", "serve", "run")


def start_commands(files: Files, folder: str = "") -> list[str]:
    """Returns the commands that start the project in `folder`, its own tasks first."""
    own = FolderFiles(files, sorted(files.paths), folder)
    tasks = [task for each in TOOLCHAINS for task in each.tasks(own) if task.name in _TASK_NAMES]
    tasks.sort(key=lambda task: _TASK_NAMES.index(task.name))
    programs = [command for each in TOOLCHAINS for command in each.programs(own)]
    return list(dict.fromkeys([*(task.command for task in tasks), *programs]))
