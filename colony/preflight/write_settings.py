"""`colony init --write`: puts the proven set-up and sensors into colony.toml."""

import tomlkit

from colony.errors import ColonyError
from colony.files import MB, read_text, write_atomic
from colony.gate.proven import ProvenSensors
from colony.paths import ProjectPaths
from colony.settings import Settings
from colony.text import join_first


def write_settings(paths: ProjectPaths, settings: Settings, proven: ProvenSensors) -> str:
    """Adds the set-up and sensors that colony.toml lacks, and returns a line that says so.

    The file's comments are kept.
    """
    path, source = paths.settings, paths.settings_in_force
    if not proven.has_test_sensor:
        raise ColonyError(
            f"No test sensor is proven, so {path.name} was left as it is.",
            "`colony init` shows what was tried.",
        )
    document = tomlkit.parse(read_text(source, MB) if source.exists() else "")
    added = [] if source == path else ["its last settings"]
    if settings.workspace.setup is None and proven.evidence.setup:
        document.setdefault("workspace", tomlkit.table())["setup"] = proven.evidence.setup
        added.append("the set-up")
    if not settings.sensors:
        tables = document.setdefault("sensors", tomlkit.table(is_super_table=True))
        for name, sensor in proven.sensors.items():
            tables[name] = sensor.model_dump(exclude_defaults=True)
        added += proven.sensors
    if not added:
        return f"{path.name} has its set-up and sensors already."
    target = path.resolve()
    mode = target.stat().st_mode if target.exists() else 0o666
    write_atomic(target, tomlkit.dumps(document).encode(), mode=mode)
    return f"Added {join_first(added, 20)} to {path.name}."
