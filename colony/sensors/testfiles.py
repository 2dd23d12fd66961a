"""Which files are tests, by the conventions of each ecosystem."""

import re

from colony.sensors.project_files import named

is_test_module = named(
    *(f"*.{kind}.{end}" for kind in ("test", "spec") for end in ("[jt]s", "[jt]sx", "[cm][jt]s")),
    *("test_*.py", "*_test.py", "tests.py", "test.py", "*_test.go", "tests.rs", "*_test.rs"),
    *("*[-_]test.*js", "test-*.*js", "test.*js", "test.ts", "*_spec.rb"),
    *("*Test.java", "*Tests.java", "*Test.kt", "test_*.c", "*_test.c", "*_test.cc", "*_test.cpp"),
)
_is_support = named("conftest.py", "*.snap", "*.golden", "setupTests.*", "*[ej]est.setup.*")
_FOLDER = re.compile(
    r"(?:^|/)(?:tests?|specs?|e2e|test[-_]?(?:data|utils|helpers|fixtures)|testFixtures"
    r"|__(?:tests|mocks|snapshots|fixtures)__)/|^(?:testing|fixtures)/"
)


def is_test_file(path: str) -> bool:
    """Tests and what supports them: conftest, fixtures, snapshots and helpers."""
    return bool(_FOLDER.search(path)) or is_test_module(path) or _is_support(path)


def is_runnable_test(path: str) -> bool:
    """A file that is named like a test, or a script among the tests."""
    return is_test_module(path) or (path.endswith((".sh", ".bats", ".t")) and is_test_file(path))
