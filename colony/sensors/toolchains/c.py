"""C and C++. Their files are recognised, and a Makefile usually runs their tests."""

from colony.sensors.toolchains.toolchain import Toolchain

TOOLCHAIN = Toolchain(
    name="c",
    source_files=("*.c", "*.cc", "*.cpp", "*.h", "*.hpp"),
    test_files=("test_*.c", "*_test.c", "*_test.cc", "*_test.cpp"),
)
