"""The toolchain for pre-commit, which is offered as a sensor and is off by default."""

from colony.sensors.project_files import Files
from colony.sensors.toolchains.settings_files import lines_with, settings_file
from colony.sensors.toolchains.toolchain import Found, Toolchain
from colony.settings import Sensor

_SETTINGS = ".pre-commit-config.yaml"


def find(files: Files) -> Found:
    """Offers the project's pre-commit hooks as a sensor, if it has any."""
    if _SETTINGS not in files:
        return Found()
    return Found(offers={"pre-commit": Sensor(command="pre-commit run --all-files")})


TOOLCHAIN = Toolchain(
    name="pre-commit",
    find=find,
    settings_files=(settings_file("pre-commit", _SETTINGS, lines_with(r"^(?!rev:)")),),
)
