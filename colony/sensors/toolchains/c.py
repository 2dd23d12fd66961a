"""C and C++ with CMake and CTest. Without CMake, a Makefile usually runs their tests."""

import re
import shutil
from collections.abc import Sequence

from colony.sensors.formats import launched
from colony.sensors.project_files import Files, name_of, named, text
from colony.sensors.toolchains.toolchain import HOOKS, Found, JobPlace, Purpose, Toolchain, per_test
from colony.settings import Sensor

_BUILD = ".colony-build"
"""A clean checkout removes this folder, so nothing in it can be stale."""
_FETCHED = ".colony-cmake"
"""What FetchContent downloads in set-up, since a sensor may have no network."""
_ENDINGS = ("c", "cc", "cpp", "cxx")
_is_cmake = named("CMakeLists.txt", "*.cmake")
_HAS_TESTS = re.compile(r"\b(enable_testing|add_test|\w+_discover_tests)\s*\(|\(\s*CTest\b", re.I)
_OPTION = re.compile(r"\b(?i:(?:cmake_dependent_)?option)\s*\(\s*([\w${}]+)")
_TEST_OPTION = re.compile(r"(\w+_)?(BUILD|ENABLE|WITH)_?(UNIT_?)?TEST(S|ING)?|[^\W_]+_TESTS?", re.I)


def find(files: Files) -> Found:
    """Returns the sensor that configures, builds and tests a CMake project from nothing."""
    if "CMakeLists.txt" not in files:
        return Found()
    source = "\n".join(text(files, path) for path in files.paths if _is_cmake(path))
    source = re.sub(r"#.*", "", source)
    options = sorted(set(filter(_TEST_OPTION.fullmatch, _OPTION.findall(source))))
    configure = " ".join([f"cmake -S . -B {_BUILD}", *(f"-D{name}=ON" for name in options)])
    setup = None
    if "FetchContent_" in source:
        setup = f'{configure} -DFETCHCONTENT_BASE_DIR="$PWD/{_FETCHED}"'
        configure = f"{setup} -DFETCHCONTENT_UPDATES_DISCONNECTED=ON"
    build = f'{configure} && cmake --build {_BUILD} --parallel "$(getconf _NPROCESSORS_ONLN)"'
    if not _HAS_TESTS.search(source):
        return Found(setup, checks={"build": Sensor(command=build)})
    return Found(setup, per_test(f"{build} && cd {_BUILD} && ctest --output-on-failure"))


def purpose_of(words: Sequence[str]) -> Purpose | None:
    """Returns what a CMake or CTest command is for. Configuring is part of the build."""
    command = " ".join([*map(name_of, words[:1]), *words[1:]])
    if re.match(r"ctest\b|cmake --build .*(--target|-t)[ =](test|check)\b", command):
        return Purpose.TESTS
    is_build = re.match(r"cmake (?!-E|-P|--install|--version|.*(--target|-t)[ =]install)", command)
    return Purpose.BUILD if is_build else None


def _launchers(place: JobPlace) -> dict[str, str]:
    has_ctest = place.is_gate and shutil.which("ctest")
    return {"ctest": (HOOKS / "launcher.sh").read_text()} if has_ctest else {}


TOOLCHAIN = Toolchain(
    name="c",
    markers=("CMakeLists.txt",),
    find=find,
    purpose_of=purpose_of,
    manifests=("CMakeLists.txt", "*.cmake"),
    installers=("cmake",),
    source_files=tuple(f"*.{end}" for end in (*_ENDINGS, "h", "hh", "hpp", "hxx")),
    test_files=tuple(
        f"{name}.{end}"
        for name in (
            "test_*",
            "*_test",
            "*_tests",
            "*_unittest",
            "*Test",
            "*Tests",
            "test",
            "tests",
        )
        for end in _ENDINGS
    ),
    dependency_folders=(_FETCHED,),
    ignored=(f"{_BUILD}/",),
    output_markers=("build/CMakeCache.txt",),
    launchers=_launchers,
    report_formats=(launched.CTEST,),
    build_failure_output=(
        r":\d+: (?:fatal )?error: ",
        r"undefined reference to |ld returned \d+ exit status|linker command failed",
        r"^CMake Error\b",
    ),
)
