"""PHP. Its files are recognised, and its sensors must be configured."""

from colony.sensors.toolchains.toolchain import Toolchain

TOOLCHAIN = Toolchain(name="php", other_manifests=("composer.json",), source_files=("*.php",))
