"""Ruby. Its files are recognised, and its sensors must be configured."""

from colony.sensors.toolchains.toolchain import Toolchain

TOOLCHAIN = Toolchain(
    name="ruby",
    other_manifests=("Gemfile",),
    source_files=("*.rb",),
    test_files=("*_spec.rb",),
    interpreters=("ruby",),
)
