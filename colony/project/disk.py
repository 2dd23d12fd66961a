"""A full disk, which is nobody's failure and ends the run."""

import shutil
from contextlib import suppress

from colony.errors import ColonyError
from colony.jobs.attempt import FULL_DISK
from colony.paths import ProjectPaths


def full_disk(paths: ProjectPaths) -> ColonyError | None:
    for folder in (paths.state, paths.work, paths.folder):
        with suppress(FileNotFoundError):
            if shutil.disk_usage(folder).free < FULL_DISK:
                return ColonyError(
                    f"The disk that holds {folder} is full. The plan and all work are intact.",
                    "Free some space (`colony clean` may help), then run `colony build`.",
                )
    return None


def check_disk(paths: ProjectPaths) -> None:
    if error := full_disk(paths):
        raise error
