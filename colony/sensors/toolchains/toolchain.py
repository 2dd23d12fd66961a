"""`Toolchain`, which declares all that Colony knows about a language, and the types it uses."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import pairwise
from pathlib import Path
from typing import Protocol

from colony.sensors.formats.results import ReportFormat, unnumbered
from colony.sensors.project_files import Files
from colony.sensors.toolchains.function_syntax import FunctionSyntax
from colony.sensors.toolchains.settings_files import Reader, SettingsFile
from colony.settings import Sensor

HOOKS = Path(__file__).resolve().parent.with_name("hooks")
"""The folder of the code that Colony loads into test runners."""
MOST_ARGUMENT_BYTES = 60_000
"""Linux takes 128 KB in one argument. A longer selection of tests runs everything instead."""

_TEST_FOLDER = re.compile(
    r"(?:^|/)(?:tests?|specs?|e2e|test[-_]?(?:data|utils|helpers|fixtures)|testFixtures"
    r"|__(?:tests|mocks|snapshots|fixtures)__)/|^(?:testing|fixtures)/"
)


class Purpose(StrEnum):
    """What a command is for. All but SETUP make sensors, which are named after it."""

    TESTS = "tests"
    LINT = "lint"
    TYPES = "types"
    BUILD = "build"
    COVERAGE = "coverage"
    SETUP = "setup"


@dataclass(frozen=True)
class ProjectTask:
    """A task that a project's task file defines, such as a package script or a Makefile's rule."""

    name: str
    command: str
    """How to run it from the project's folder, such as `pnpm run lint`."""
    file: str


@dataclass(frozen=True)
class Found:
    """The set-up command and sensors that one toolchain finds in a project."""

    setup: str | None = None
    tests: Sensor | None = None
    checks: dict[str, Sensor] = field(default_factory=dict)
    """The other sensors, by what they check: lint, types, build or coverage."""
    offers: dict[str, Sensor] = field(default_factory=dict)
    """Sensors that a person may want, which are not on by default."""
    other_setups: Sequence[str] = ()
    """Set-up commands to try in turn if `setup` fails, or if the tests cannot load after it."""
    other_tests: Sequence[Sensor] = ()
    """Test sensors to try in turn if `tests` fails its proof."""
    members: Sequence[str] = ()
    """The folders of a workspace's projects, which this set-up installs and these sensors cover."""
    parts: Sequence[str] = ()
    """The subfolders that have a marker, and whose code is still this project's."""


@dataclass(frozen=True)
class LockFile:
    """A lock file, and the command that makes it match its manifests without upgrading."""

    name: str
    command: str
    """The command runs with the registry's credentials. If the toolchain has a `download_command`
    to keep them from the project's code, this command must not run that code either."""


@dataclass(frozen=True)
class PackageCache:
    """An environment variable that tells a tool where to keep packages."""

    variable: str
    folder: str
    """The folder in a job's cache that the variable points to."""
    settings: tuple[str, ...] = ()
    """The user's settings files, to link in from the variable's old value or `~/.<folder>`."""
    downloads_only: bool = False
    """Packages are copied out of this cache, so sensors get their own and cannot write set-up's."""
    filled_by: str | None = None
    """For a cache whose packages are used in place: the command that fills it. If set-up includes
    that command, sensors cannot write the cache."""


@dataclass(frozen=True)
class UserSettings:
    """A settings file of the user's, which may hold a registry's address and its token."""

    path: str
    """Its usual place, from the home folder. `FOLDER/*` stands for each file there."""
    variable: str = ""
    """A variable that names the file, or its folder, in place of that."""


@dataclass(frozen=True)
class Suppression:
    """A directive that turns off a linter or type checker, or some of its rules, for a file."""

    start: str
    """A regular expression for the directive, from the start of its line."""
    end: str = ""
    """A regular expression for the directive that turns the check on again, after a block."""


@dataclass(frozen=True)
class JobPlace:
    """Where a job runs."""

    checkout: Path
    worktree: Path
    launchers: Path
    """The folder that is first on the job's PATH."""
    is_gate: bool
    folder: str = ""
    """The folder of the project that the command is for, from the top of the worktree."""


@dataclass(frozen=True)
class RunRequest:
    """One run of a per-test sensor, whose files go in `folder`."""

    folder: Path
    only: Sequence[str]
    """The ids of the tests to run; empty for all."""
    files: Mapping[str, str]
    """The file of each of those tests, where it is known."""
    project_folder: str = ""
    """Where the command runs, from the top of the worktree."""
    most_failures: int = 0
    """After so many failures the runner may stop. With 0 it must not."""

    @property
    def report(self) -> Path:
        return self.folder / "report"

    @property
    def hook_reports(self) -> Path:
        """The folder in which `hooks/` has runners report, one file for each run."""
        return self.folder / "reports"

    @property
    def names(self) -> list[str]:
        """The selected tests' names, without their file, class or package."""
        return [unnumbered(test).partition("::")[2] for test in self.only]


class ScriptWalk(Protocol):
    """A walk through what a shell command runs, to which a task runner adds its tasks."""

    files: Files
    origins: set[str]
    unfollowed: set[str]
    implied: set[str]

    def add_part(self, label: str, part: str) -> bool:
        """Records a task's definition. Returns whether it is new to the walk."""

    def follow(self, script: str, folder: str) -> None:
        """Adds the commands of a shell script that runs in `folder`, and all that they run."""


TaskRunner = Callable[[ScriptWalk, list[str], str], None]
"""Follows a program's tasks, given its arguments and the folder that it runs in."""


@dataclass(frozen=True, kw_only=True)
class Toolchain:
    """A language or build tool. Only `name` is required, and globs match in any folder."""

    name: str

    # Detection and set-up
    markers: tuple[str, ...] = ()
    """Globs of the files whose folder is a project of this toolchain."""
    find: Callable[[Files], Found] = lambda files: Found()
    """Returns its defaults, given the files of one project with paths from that folder.

    It is also called for code that has no marker around it, so it checks for the files it needs.
    """
    tasks: Callable[[Files], Sequence[ProjectTask]] = lambda files: ()
    """Returns the tasks in a folder's task files of this toolchain."""
    programs: Callable[[Files], Sequence[str]] = lambda files: ()
    """Returns the commands that run the programs of a folder's project, apart from its tasks."""
    purpose_of: Callable[[Sequence[str]], Purpose | None] = lambda words: None
    """Returns what one simple command is for, if its program is one of this toolchain's."""
    adapt_check: Callable[[str, Files], str] = lambda command, files: command
    """Rewrites a project's own check so that it runs once, unattended, and changes no file."""
    task_files: tuple[str, ...] = ()
    """Globs of its task files, other than manifests."""
    manifests: tuple[str, ...] = ()
    """Globs of the files that decide what its set-up command installs.

    A change to one reruns set-up. Detection is not repeated for a bare ending such as `*.c`, unless
    that is among the markers too.
    """
    lock_files: tuple[LockFile, ...] = ()
    """The files that are regenerated, and not merged, when two changes alter them."""
    other_manifests: tuple[str, ...] = ()
    """Globs of the files that only a set-up command which a person wrote would read."""
    affects_setup: Callable[[str], bool] | None = None
    """Whether a path, though no manifest, can change which set-up command is found."""
    installers: tuple[str, ...] = ()
    """The programs in its set-up commands that `colony doctor` looks for."""
    install_scripts: str = ""
    """A command that runs the project's scripts which installing would run."""
    skips_scripts: tuple[str, ...] = ()
    """The options with which an install runs none of those scripts."""
    regenerate: str = ""
    """A command that runs those scripts and installs nothing, tried when only a source changed."""
    adapt_setup: Callable[[str], str] = lambda command: command
    """Rewrites a set-up command that a person wrote, so that it installs into the worktree."""

    # The project's files
    source_files: tuple[str, ...] = ()
    """Globs of the endings of its code, tests included, such as `*.go`."""
    tool_files: tuple[str, ...] = ()
    """Globs of the code that only configures or starts its tools, such as `setup.py`."""
    test_files: tuple[str, ...] = ()
    """Globs of the files that hold tests."""
    test_support: tuple[str, ...] = ()
    """Globs of fixtures, snapshots and the like."""
    test_scripts: tuple[str, ...] = ()
    """Globs of the files that are tests only if they are in a test folder."""
    inline_tests: str = ""
    """A regular expression for where the tests start in a file of the product's code."""
    suppressions: tuple[Suppression, ...] = ()
    """The directives that turn a linter or type checker off for a whole file."""

    # What its tools leave in a worktree, which never lands
    dependency_folders: tuple[str, ...] = ()
    """Names of the folders that packages are installed in."""
    cache_folders: tuple[str, ...] = ()
    """Names of the folders that a tool makes again whenever they are missing."""
    ignored: tuple[str, ...] = ()
    """Other output, in gitignore's syntax."""
    build_output: Mapping[str, str] = field(default_factory=dict)
    """By a manifest's name, the folder beside it that builds go to."""
    keeps_build_output: bool = False
    """A clean checkout keeps that folder, since the tool never uses what is stale in it."""
    output_markers: tuple[str, ...] = ()
    """Paths, as `folder/file`, that show a top folder with an ordinary name to be output."""

    # What jobs need of the user's home folder, the rest of which is hidden
    home_folders: tuple[str, ...] = ()
    """Where its versions and tools are installed, from the home folder. None may hold a login."""
    location_variables: tuple[str, ...] = ()
    """Variables that name further such folders."""
    user_settings: tuple[UserSettings, ...] = ()
    """Its registry settings in the home folder, which jobs get without their credentials."""
    registry_files: tuple[str, ...] = ()
    """The project's files that may name a registry, or the variable that has its token."""
    registry_variables: str = ""
    """A regular expression for the variables that may hold a registry's address or token."""
    download_command: Callable[[str], str | None] = lambda setup: None
    """Returns a command that fills the cache for a set-up command, and runs no project code."""
    downloads_in_every_job: bool = False
    """The toolchain has no separate install, so each job needs the registry's token."""

    # A job's environment
    package_caches: tuple[PackageCache, ...] = ()
    """The variables that point its caches into Colony's package cache."""
    redirect_other_caches: Callable[[dict[str, str], Path], None] = lambda env, cache: None
    """Edits a job's variables where a `PackageCache` cannot say what is needed."""
    dropped_variables: tuple[str, ...] = ()
    """Regular expressions for the user's variables, as `NAME=value`, that no job inherits."""
    job_environment: Callable[[JobPlace], dict[str, str]] = lambda place: {}
    """Returns the variables that every job gets."""
    launchers: Callable[[JobPlace], dict[str, str]] = lambda place: {}
    """Returns scripts to put first on a job's PATH, by name."""
    bin_folders: tuple[str, ...] = ()
    """Folders of the worktree that come next on the PATH."""
    checkout_bin_folders: tuple[str, ...] = ()
    """Folders of the user's checkout that come after those, if they exist."""

    # Running tests
    runner_environment: Callable[[RunRequest], dict[str, str]] = lambda request: {}
    """Returns the variables that ask its runners for a full report and the selected tests."""
    select_tests: Callable[[str, RunRequest], str] = lambda command, request: command
    """Adds the selection to a command, for runners that take it only as arguments."""
    selects_by_name: bool = False
    """Its runner selects tests by their bare names, and cannot be given a file."""
    is_unselected_file: Callable[[str], bool] = lambda test: False
    """Whether a test id may be a file that the runner reports although it ran nothing in it."""
    report_formats: tuple[ReportFormat, ...] = ()
    """What its runners write besides JUnit XML."""
    report_folders: Callable[[str, Files], list[str]] = lambda command, files: []
    """Returns the folders of the worktree in which a command leaves its reports."""
    is_report_attachment: Callable[[Path], bool] = lambda path: False
    """Whether a file in a folder of reports only looks like one."""
    missing_command_output: tuple[str, ...] = ()
    """Regular expressions for a line which says that a tool or script is not there."""
    missing_package_output: tuple[str, ...] = ()
    """Regular expressions for a failure or a skip that one of `other_setups` might cure."""
    build_failure_output: tuple[str, ...] = ()
    """Regular expressions for a runner that stops, with no report, on code that does not build."""
    stack_frames: tuple[str, ...] = ()
    """Regular expressions for the whole lines of a stack trace that say nothing of the cause."""
    failure_margins: tuple[str, ...] = ()
    """Regular expressions for the margin of the lines in which a runner repeats a failure."""

    # Whether tests notice a change
    functions: tuple[FunctionSyntax, ...] = ()
    """How to find and empty the functions of its languages."""
    failed_assertion_output: tuple[str, ...] = ()
    """Regular expressions for a test that failed on an assertion, rather than crashed."""
    missing_name_output: tuple[str, ...] = ()
    """Regular expressions for a test that found no such module, function or parameter."""

    # What decides what a sensor runs
    settings_files: tuple[SettingsFile, ...] = ()
    """The files that configure its runners and linters. A change to one may be held."""
    shared_settings: tuple[str, ...] = ()
    """Names of files that mix many settings. Only the parts in `settings_files` count, even if a
    command names the file."""
    normalizers: Mapping[Reader, tuple[str, ...]] = field(default_factory=dict)
    """Each function that strips comments and layout, with the globs of the files that it reads."""
    interpreters: tuple[str, ...] = ()
    """Regular expressions for the programs whose first argument is a script."""
    command_prefixes: tuple[str, ...] = ()
    """Words that may stand before the command that really runs."""
    task_runners: Mapping[str, TaskRunner] = field(default_factory=dict)
    """By program, how to follow the tasks that it runs."""


def per_test(command: str) -> Sensor:
    """Returns a sensor that reports a result for each test."""
    return Sensor(kind="junit", command=command)


def coverage(command: str) -> Sensor:
    """Returns a coverage sensor, with a point of slack for refactoring.

    It runs in the background, since it runs the whole suite again.
    """
    return Sensor(kind="number", command=command, when="watch", tolerance=1)


def in_test_folder(path: str) -> bool:
    return bool(_TEST_FOLDER.search(path))


def with_options(variable: str, options: str) -> str:
    """Returns the user's value of an environment variable, followed by `options`."""
    return f"{os.environ.get(variable, '')} {options}".strip()


def option_value(arguments: list[str], *names: str) -> str | None:
    """Returns the value that a command's arguments give to one of the named options."""
    words = [part for word in arguments for part in word.split("=", 1)]
    return next((value for name, value in pairwise(words) if name in names), None)
