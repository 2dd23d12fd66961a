"""The toolchain for C and C++ with CMake and CTest. Without CMake, a Makefile runs the tests."""

import re
import shlex
import shutil
from collections.abc import Sequence

from colony.sensors.formats import launched
from colony.sensors.project_files import Files, folder_of, join_path, name_of, named, text
from colony.sensors.toolchains.toolchain import (
    HOOKS,
    Found,
    JobPlace,
    Purpose,
    Suppression,
    Toolchain,
    per_test,
)
from colony.settings import Sensor

_BUILD = ".colony-build"
"""A clean checkout removes this folder, so nothing in it can be stale."""
_FETCHED = ".colony-cmake"
"""What FetchContent downloads in set-up, since a sensor may have no network."""
_COMPILE = f'cmake --build {_BUILD} --parallel "$(getconf _NPROCESSORS_ONLN)"'
_ENDINGS = ("c", "cc", "cpp", "cxx")
_LISTS = "CMakeLists.txt"
_is_cmake = named(_LISTS, "*.cmake")
_PROJECT = re.compile(r'\bproject\s*\(\s*"?(\w*)', re.I)
_ADDED = re.compile(r'\badd_subdirectory\s*\(\s*"?(?:\$\{\w+\}/)?([^\s")]+)', re.I)
_HAS_TESTS = re.compile(r"\b(enable_testing|add_test|\w+_discover_tests)\s*\(|\(\s*CTest\b", re.I)
_SWITCH = re.compile(r"\b(?:(?:cmake_dependent_)?option|if)\s*\(\s*(?:\$\{)?(\w+)", re.I)
_TESTS_SWITCH = re.compile(r"(\w+_)?(BUILD|ENABLE|WITH)_?(UNIT_?)?TEST(S|ING)?", re.I)
_LIKELY_TESTS_SWITCH = re.compile(
    r"(?!.*(DISABLE|SKIP|NO_|WITHOUT))(\w*_)?(UNIT)?TEST(S|ING)?", re.I
)


def find(files: Files) -> Found:
    """Returns the sensors that may configure, build and test a CMake project from nothing."""
    if _LISTS not in files:
        return Found()
    scripts = {
        path: re.sub("#.*", "", text(files, path)) for path in filter(_is_cmake, files.paths)
    }
    source = "\n".join(scripts.values())
    project = _PROJECT.search(scripts[_LISTS])
    source = source.replace("${PROJECT_NAME}", project[1] if project else "")
    switches = sorted(set(_SWITCH.findall(source)))
    # Tests are often off unless a variable turns them on.
    configures = [
        " ".join(
            [f"cmake -S . -B {_BUILD}", *(f"-D{n}=ON" for n in switches if known.fullmatch(n))]
        )
        for known in (_TESTS_SWITCH, _LIKELY_TESTS_SWITCH)
    ]
    parts = _parts(scripts)
    setup, options = None, ""
    if "FetchContent_" in source:
        options = (
            f' -DFETCHCONTENT_BASE_DIR="$PWD/{_FETCHED}" -DFETCHCONTENT_UPDATES_DISCONNECTED=ON'
        )
        setup = configures[-1] + options
    builds = [f"{configure}{options} && {_COMPILE}" for configure in configures]
    if not _HAS_TESTS.search(source):
        return Found(setup, checks={"build": Sensor(command=builds[0])}, parts=parts)
    # CTest finds nothing above the folder that enables testing.
    enabling = [folder_of(p) for p, script in scripts.items() if "enable_testing" in script]
    folders = [""] if "" in enabling else ["", *enabling[:1]]
    commands = dict.fromkeys(
        f"{build} && cd {shlex.quote(join_path(_BUILD, folder))} && ctest --output-on-failure"
        for folder in folders
        for build in builds
    )
    first, *others = map(per_test, commands)
    return Found(setup, first, other_tests=others, parts=parts)


def _parts(scripts: dict[str, str]) -> list[str]:
    """Returns the subfolders whose CMakeLists.txt another one adds, or that name no project."""
    lists = {folder_of(p): script for p, script in scripts.items() if name_of(p) == _LISTS}
    added = {join_path(f, path) for f, script in lists.items() for path in _ADDED.findall(script)}
    return [f for f, script in lists.items() if f and (f in added or not _PROJECT.search(script))]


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
    markers=(_LISTS,),
    find=find,
    purpose_of=purpose_of,
    manifests=(_LISTS, "*.cmake"),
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
    suppressions=(Suppression(r"// *cppcheck-suppress-file"),),
)
