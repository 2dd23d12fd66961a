"""Builds a job's PATH and variables, so that it uses the worktree's own tools and code."""

import os
from dataclasses import replace
from pathlib import Path

from colony.files import write_atomic
from colony.sandbox.sandbox import Sandbox
from colony.sensors.toolchains.registry import declared
from colony.sensors.toolchains.toolchain import JobPlace


def search_path(place: JobPlace) -> tuple[Path, ...]:
    """Returns the start of a job's PATH, and writes the toolchains' launchers there."""
    for name, script in declared(lambda t: t.launchers(place).items()):
        write_script(place.launchers / name, script)
    # A workspace's member finds its tools in the folders above it.
    projects = [Path(place.folder), *Path(place.folder).parents]
    own, theirs = declared(lambda t: t.bin_folders), declared(lambda t: t.checkout_bin_folders)
    installed = [place.worktree / project / folder for project in projects for folder in own]
    users = [place.checkout / project / folder for project in projects for folder in theirs]
    return place.launchers, *installed, *filter(Path.is_dir, users)


def write_script(file: Path, script: str) -> None:
    """Writes an executable script, unless the file already has that text."""
    data = os.fsencode(script)
    if not file.exists() or file.read_bytes() != data:
        file.parent.mkdir(parents=True, exist_ok=True)
        write_atomic(file, data, durable=False, mode=0o755)


def environment(place: JobPlace) -> dict[str, str]:
    """Returns the variables that keep a job's imports, installs and builds in its worktree."""
    return {
        "COLONY_CHECKOUT": str(place.checkout.resolve()),
        "COLONY_WORKTREE": str(place.worktree),
        **dict(declared(lambda t: t.job_environment(place).items())),
    }


def guard_packages(sandbox: Sandbox, setup: str) -> Sandbox:
    """Returns a sensor's sandbox, in which the caches that set-up installs from are read-only."""
    if not sandbox.enabled:
        return sandbox
    caches = declared(lambda t: t.package_caches)
    downloads = [each for each in caches if each.downloads_only]
    stores = [each for each in caches if each.filled_by and each.filled_by in setup]
    guarded = [sandbox.cache / each.folder for each in (*downloads, *stores)]
    for folder in guarded:
        folder.mkdir(parents=True, exist_ok=True)
    own = {each.variable: str(sandbox.cache / "sensors" / each.folder) for each in downloads}
    return replace(sandbox, read_only=(*sandbox.read_only, *guarded), env={**own, **sandbox.env})
