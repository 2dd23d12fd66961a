"""Finds the scripts and settings that define a sensor, so that a change to them can be held."""

from collections.abc import Sequence

from pathspec import GitIgnoreSpec

from colony.sensors.normalize import normalize_settings
from colony.sensors.project_files import Files
from colony.sensors.shell_commands import ReachedScripts
from colony.sensors.toolchains.registry import declared, matchers
from colony.settings import Sensor

_SETTINGS_ENDINGS = (".ini", ".cfg", ".toml", ".json", ".yml", ".yaml")


def definition(sensor: Sensor, files: Files, changed: Sequence[str]) -> dict[str, str]:
    """Returns the parts of the `changed` files that decide what a sensor runs, by label.

    They have no comments or layout, so that reformatting compares equal.
    """
    reached = ReachedScripts(sensor.command, files, sensor.folder)
    settings_files = [
        each for each in declared(lambda t: t.settings_files) if each.tools & reached.words
    ]
    listed = GitIgnoreSpec.from_lines(sensor.files)
    parts = {}
    for path in changed:
        if path in reached.scripts or listed.match_file(path) or _is_given_settings(path, reached):
            parts[path] = _normalize(files, path)
        for settings in settings_files:
            if settings.covers(path):
                read = settings.read or _normalize
                parts[f"{path}: {settings.label}".removesuffix(": ")] = read(files, path)
    if reached.origins.intersection(changed):
        parts |= reached.parts
    return {label: part for label, part in parts.items() if part}


def _is_given_settings(path: str, reached: ReachedScripts) -> bool:
    """Returns whether the command names this settings file, as after `--config`."""
    is_settings = path.endswith(_SETTINGS_ENDINGS) or ".config." in path
    if not is_settings or path not in reached.paths:
        return False
    return not path.endswith(tuple(declared(lambda t: t.shared_settings)))


def _normalize(files: Files, path: str) -> str:
    """Returns a whole file without its comments and layout."""
    readers = (read for covers, read in matchers().normalizers if covers(path))
    return next(readers, normalize_settings)(files, path)
