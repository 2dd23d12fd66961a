"""Detects a full disk, which ends the run and counts as no task's failure."""

import shutil
from contextlib import suppress

from colony.errors import ColonyError
from colony.jobs.attempt import FULL_DISK
from colony.paths import ProjectPaths


def full_disk(paths: ProjectPaths, again: str = "colony build") -> ColonyError | None:
    """Returns the error for a disk that Colony writes to and that is full, if there is one."""
    for folder in (paths.state, paths.work, paths.folder):
        with suppress(FileNotFoundError):
            if shutil.disk_usage(folder).free < FULL_DISK:
                return ColonyError(
                    f"The disk that holds {folder} is full. The plan and all work are intact.",
                    f"Free some space (`colony clean` may help), then run `{again}`.",
                )
    return None


def check_disk(paths: ProjectPaths) -> None:
    """Raises if a disk that Colony writes to is full."""
    if error := full_disk(paths):
        raise error
