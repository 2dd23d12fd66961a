"""Tells which files are tests, by the conventions of each toolchain."""

import re

from colony.sensors.project_files import name_of
from colony.sensors.toolchains.registry import matchers
from colony.sensors.toolchains.toolchain import in_test_folder

_NAMED_FOR_TESTS = re.compile(r"(?:(?<![a-z])(?:(?:run)?test|spec)|Test|Spec).*\.[A-Za-z]\w{0,6}$")
_DATA = re.compile(
    r"(?:data|fixtures?|snapshots?|resources)_*/|\.(?:json\w?|ya?ml|toml|ini|cfg|conf|env|xml|html?"
    r"|css|[ct]sv|txt|md|rst|log|out|snap|golden|png|jpe?g|gif|svg|pdf|zip|gz|db|sqlite3?|bin|dat)$"
)
_TEST_AFFIX = re.compile(
    r"^test[-_].*\.\w+$|(?:[-_.](?:tests?|spec)|[a-z](?:Tests?|Spec))\.\w+$|\.(?:bats|feature|t)$"
)


def is_test_module(path: str) -> bool:
    """Returns whether a file is named like one that holds tests."""
    return matchers().is_test_module(path)


def is_test_file(path: str) -> bool:
    """Returns whether a file is a test or supports one, as fixtures, snapshots and helpers do."""
    return in_test_folder(path) or is_test_module(path) or matchers().is_test_support(path)


def is_runnable_test(path: str) -> bool:
    """Returns whether a file is named like a test, or is a script among the tests.

    In an unknown language, a file in a test folder counts if `test` or `spec` is in its name.
    """
    if is_test_module(path) or (matchers().is_test_script(path) and is_test_file(path)):
        return True
    is_unknown = not matchers().is_code(path) and not is_data(path)
    return is_unknown and in_test_folder(path) and bool(_NAMED_FOR_TESTS.search(name_of(path)))


def may_be_test(path: str) -> bool:
    """Returns whether a file's place or name allows that it holds tests, in whatever language."""
    is_placed = in_test_folder(path) or bool(_TEST_AFFIX.search(name_of(path)))
    return is_placed and not is_data(path)


def is_data(path: str) -> bool:
    """Returns whether a file is in a folder of data, or has the ending of a data format."""
    return bool(_DATA.search(path))
