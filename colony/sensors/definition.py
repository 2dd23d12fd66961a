"""What decides what a sensor runs, so that a change to it can be held for a second opinion."""

from collections.abc import Sequence

from pathspec import GitIgnoreSpec

from colony.sensors.normalize import normalize
from colony.sensors.project_files import Files
from colony.sensors.runner_settings import SOURCES
from colony.sensors.shell_commands import ReachedScripts
from colony.settings import Sensor

_SETTINGS_ENDINGS = (".ini", ".cfg", ".toml", ".json", ".yml", ".yaml")
_MANIFESTS = ("pyproject.toml", "setup.cfg", "package.json", "Cargo.toml")


def definition(sensor: Sensor, files: Files, changed: Sequence[str]) -> dict[str, str]:
    """The deciding parts of the `changed` files, by label, without comments or layout."""
    reach = ReachedScripts(sensor.command, files)
    sources = [source for source in SOURCES if source.tools & reach.words]
    listed = GitIgnoreSpec.from_lines(sensor.files)
    parts = {}
    for path in changed:
        if path in reach.scripts or listed.match_file(path) or _is_given_settings(path, reach):
            parts[path] = normalize(files, path)
        for source in sources:
            if source.covers(path):
                parts[f"{path}: {source.label}".removesuffix(": ")] = source.read(files, path)
    if reach.origins.intersection(changed):
        parts |= reach.parts
    return {label: part for label, part in parts.items() if part}


def _is_given_settings(path: str, reach: ReachedScripts) -> bool:
    """Such as the file after `--config`. Manifests hold much else, and are read in part."""
    is_settings = path.endswith(_SETTINGS_ENDINGS) or ".config." in path
    return is_settings and not path.endswith(_MANIFESTS) and bool({path, f"./{path}"} & reach.words)
