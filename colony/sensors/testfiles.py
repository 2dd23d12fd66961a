"""Tells which files are tests, by the conventions of each toolchain."""

from colony.sensors.toolchains.registry import matchers
from colony.sensors.toolchains.toolchain import in_test_folder


def is_test_module(path: str) -> bool:
    """Returns whether a file is named like one that holds tests."""
    return matchers().is_test_module(path)


def is_test_file(path: str) -> bool:
    """Returns whether a file is a test or supports one, as fixtures, snapshots and helpers do."""
    return in_test_folder(path) or is_test_module(path) or matchers().is_test_support(path)


def is_runnable_test(path: str) -> bool:
    """Returns whether a file is named like a test, or is a script among the tests."""
    return is_test_module(path) or (matchers().is_test_script(path) and is_test_file(path))
