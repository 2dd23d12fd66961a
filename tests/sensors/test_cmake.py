import shutil

import pytest

from colony.sensors.detect import detect
from colony.sensors.toolchains import c
from tests.sensors.files import Files

LISTS = """cmake_minimum_required(VERSION 3.16)
project(add C)
if(ENABLE_TESTS)
  enable_testing()
  add_executable(add_test tests/add_test.c add.c)
  add_test(NAME add COMMAND add_test)
  add_test(NAME breaks COMMAND sh -c "echo bad sum; exit 1")
  add_test(NAME absent COMMAND no-such-program)
  add_test(NAME later COMMAND sh -c "exit 77")
  set_tests_properties(later PROPERTIES SKIP_RETURN_CODE 77)
endif()
"""
PROJECT = {
    "CMakeLists.txt": LISTS,
    "add.c": "int add(int a, int b) { return a + b; }",
    "tests/add_test.c": "int add(int, int); int main(void) { return add(2, 3) != 5; }",
}


@pytest.mark.install
@pytest.mark.skipif(not shutil.which("ctest"), reason="needs CMake")
def test_ctest_reports_every_test_and_a_compile_error_is_a_failure(project):
    made = project(PROJECT)
    results = {"add": "passed", "breaks": "failed", "absent": "failed", "later": "skipped"}
    expected = {f"ctest::{name}": result for name, result in results.items()}
    reading = made.measure()
    assert reading.tests == expected, reading.output
    assert reading.files == {}  # since only one of the tests is named after its file
    assert "bad sum" in reading.failures["ctest::breaks"]

    broken = made.measure(at=made.candidate({"add.c": "int add("}))
    assert (broken.ran, broken.ok, broken.tests) == (True, False, {})

    own = "cmake -B out -DENABLE_TESTS=1 && make -C out && ctest --test-dir out --stop-on-failure"
    assert made.measure(own).tests == expected


def test_a_project_without_tests_is_still_built():
    found = c.find(Files({"CMakeLists.txt": "project(a C)\n# enable_testing()"}))
    assert (found.tests, list(found.checks)) == (None, ["build"])


def test_further_guesses_try_other_switches_and_the_folder_that_enables_testing():
    top = "project(a C)\noption(${PROJECT_NAME}_TESTS x OFF)\noption(a_SKIP_TESTS x OFF)"
    found = c.find(Files({"CMakeLists.txt": top, "check/CMakeLists.txt": "enable_testing()"}))
    last = found.other_tests[-1].command
    assert "-B .colony-build -Da_TESTS=ON &&" in last
    assert "cd .colony-build/check &&" in last


def test_the_folders_that_a_project_adds_are_its_own_code_and_not_projects():
    lists = {
        "": "project(a)\nadd_subdirectory(lib)\nadd_subdirectory(vendor/z)",
        "lib/": "project(lib)",
        "src/": "",
        "tests/unit/": "add_test(a)",
        "tool/": "project(tool)",
        "vendor/z/": "option(Z_BUILD_TESTS)",
    }
    files = {f"{folder}CMakeLists.txt": script for folder, script in lists.items()}
    top, tool = detect(Files(files | {f"{folder}a.c": "" for folder in lists})).projects
    assert (top.sources, top.tests) == (["a.c", "lib/a.c", "src/a.c"], ["tests/unit/a.c"])
    assert top.checks[0].guesses[0].sensor.command.startswith("cmake -S . -B .colony-build &&")
    assert (top.checks[0].purpose, tool.folder) == ("tests", "tool")
