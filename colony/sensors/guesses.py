"""Orders a project's guesses: its CI steps, then its tasks, then its toolchain's defaults."""

import posixpath
import re
import shlex
from collections.abc import Iterable, Sequence
from typing import Final

from pydantic import ValidationError

from colony.sensors.command_kinds import CommandKind
from colony.sensors.layout import LocatedProject, ProjectLayout
from colony.sensors.own_commands import Extent, OwnCommand, is_plain_task
from colony.sensors.project_files import folder_of, is_within, join_path
from colony.sensors.subprojects import Check, Guess, SetupStep
from colony.sensors.testfiles import is_test_file
from colony.sensors.toolchains.toolchain import Purpose
from colony.settings import Sensor

_INSTALLS = re.compile(
    r"\b(install|ci|i|sync|add|download|fetch|get|restore|venv|lock)(?![\w:./-])"
    r"|^(yarn|bundle)( -|$)"
)
# The sandbox has no root and no home to install into, and its package managers are already there.
_FOR_THE_MACHINE = re.compile(
    r" (-g|--global|--user|global)\b|\b(pipx|corepack|rustup|playwright|cypress|pre-commit)\b"
    r"|\b(go|cargo|gem|tool|python) install\b|\bpip3? install( -\S+| pip| uv| poetry\S*| pipenv"
    r"| wheel| setuptools)+$"
)
_MOST_CHECKS = 4
"""The most checks that one project has for one purpose."""
_MOST_OWN_GUESSES = 3
"""The most CI steps and tasks that one check tries, since each that fails costs a run."""


class Guesser:
    """Makes the guesses of each project from the repository's own commands."""

    def __init__(self, layout: ProjectLayout, commands: Sequence[OwnCommand]) -> None:
        self._layout = layout
        self._commands: dict[LocatedProject, list[OwnCommand]] = {p: [] for p in layout.projects}
        self._checks: dict[LocatedProject, list[Check]] = {}
        self._setups: dict[LocatedProject, list[SetupStep]] = {}
        for own in commands:
            # What runs from a workspace's root belongs to the root, and its members share it.
            holders = (
                each.root if each.root and is_within(each.root.folder, own.folder) else each
                for each in own.extents
            )
            for project in dict.fromkeys(holders):
                self._commands[project].append(own)

    def checks(self, project: LocatedProject) -> list[Check]:
        """Returns a project's checks. A workspace's member tries the root's guesses first."""
        if project not in self._checks:
            checks = self._own_checks(project)
            if project.root:
                checks = _joined(self.checks(project.root), checks)
            else:
                checks = _joined(checks, self._tests_around(project))
            self._checks[project] = checks
        return self._checks[project]

    def _tests_around(self, project: LocatedProject) -> list[Check]:
        """Returns the tests of the project around a nested one, which may test it too."""
        name = project.toolchain.name
        outer = self._layout.around(folder_of(project.folder), name) if project.folder else None
        return [c for c in self.checks(outer) if c.purpose == Purpose.TESTS] if outer else []

    def _own_checks(self, project: LocatedProject) -> list[Check]:
        """Returns the checks from a project's own commands and its toolchain's defaults."""
        checks = []
        # What the likeliest guess of each check runs, so that a later check does not repeat it.
        covered: list[Extent] = []
        included: set[Purpose] = set()
        builds: list[OwnCommand] = []
        for purpose in (
            Purpose.TESTS,
            Purpose.BUILD,
            Purpose.TYPES,
            Purpose.LINT,
            Purpose.COVERAGE,
        ):
            defaults = self._defaults(project, purpose)
            commands = self._ranked(project, purpose, has_default=bool(defaults))
            sure = [own for own in commands if not own.is_doubtful]
            groups = _grouped(project, purpose, sure) or [[]]
            for group in groups:
                if group and _is_covered(_extents(group[0], project, purpose), covered):
                    continue
                if not group and purpose in included:
                    continue
                guesses = [each for own in group[:_MOST_OWN_GUESSES] for each in _guesses(own)]
                if group is groups[0]:
                    doubtful = [own for own in commands if own.is_doubtful][:1]
                    guesses += defaults + [each for own in doubtful for each in _guesses(own)]
                if purpose == Purpose.BUILD:
                    builds += group[:1]
                elif purpose == Purpose.TYPES and guesses:
                    guesses = _builds_with_types(builds, project, group) + guesses
                if unique := _unique(guesses):
                    checks.append(Check(purpose, unique))
                # A build often cannot run in the sandbox, so it never stands in for another check.
                if group and purpose != Purpose.BUILD:
                    covered += _extents(group[0], project, None)
                    included |= {run.purpose for run in group[0].kind.runs} - {Purpose.COVERAGE}
        return sorted(checks, key=lambda check: list(Purpose).index(check.purpose))

    def _defaults(self, project: LocatedProject, purpose: Purpose) -> list[Guess]:
        """Returns the toolchain's guesses for a purpose, without any that may reach outside."""
        found = project.found
        is_tests = purpose == Purpose.TESTS
        sensors = [found.tests, *found.other_tests] if is_tests else [found.checks.get(purpose)]
        origin = f"{project.toolchain.name}'s default"
        moved = (
            each.model_copy(update={"folder": join_path(project.folder, each.folder)})
            for each in filter(None, sensors)
        )
        return [
            Guess(sensor, origin)
            for sensor in moved
            if not CommandKind(sensor.command, self._layout.files, sensor.folder).reaches_outside
        ]

    def _ranked(
        self, project: LocatedProject, purpose: Purpose, has_default: bool
    ) -> list[OwnCommand]:
        """Returns the project's own commands for a purpose, the likeliest first."""
        commands = [own for own in self._commands[project] if own.purpose == purpose]
        if purpose == Purpose.TESTS and not has_default and not _has_test_files(project):
            commands = [own for own in commands if _may_have_tests(own, project)]
        if has_default or not all(own.needs_browser for own in commands):
            commands = [own for own in commands if not own.needs_browser]

        def rank(own: OwnCommand) -> tuple[int, ...]:
            is_task = own.task is not None
            is_narrow = any(extent.selected for extent in _extents(own, project, purpose))
            is_plain = is_plain_task(own)
            # Projects that share a command must all rank it first, or their checks would run twice.
            shared = len(own.extents)
            is_known = any(run.purpose == purpose for run in own.kind.runs)
            order = (is_task, not is_plain, -shared, not is_known, is_narrow, len(own.folder))
            return own.is_aggregate, *order

        unique: dict[object, OwnCommand] = {}
        for own in sorted(commands, key=rank):
            runs = [(run.command.folder, *run.command.words) for run in own.kind.runs]
            unique.setdefault((own.variables, own.is_doubtful, tuple(runs) or own.text), own)
        return list(unique.values())

    def setups(self, project: LocatedProject) -> list[SetupStep]:
        """Returns the guesses at a project's set-up, the likeliest to work in a sandbox first."""
        root = project.root or project
        if root not in self._setups:
            steps = self._own_setups(root)
            if self._install_scripts_reach_outside(root):
                options = root.toolchain.skips_scripts
                steps = [step for step in steps if any(each in step.command for each in options)]
            self._setups[root] = steps
        return self._setups[root]

    def _install_scripts_reach_outside(self, root: LocatedProject) -> bool:
        scripts, files = root.toolchain.install_scripts, self._layout.files
        return bool(scripts) and any(
            CommandKind(scripts, files, each.folder).reaches_outside
            for each in (root, *root.members)
        )

    def _own_setups(self, root: LocatedProject) -> list[SetupStep]:
        """Returns the set-up guesses from the toolchain's defaults and from CI, in order."""
        toolchain, default = root.toolchain, root.found.setup
        origin = f"{toolchain.name}'s default"
        steps = self._workflow_setup(root)
        generating = [own for own in steps if not _installs(own)]
        guesses = []
        if generating:
            commands = [
                *filter(None, [default]),
                *(_run_from(root.folder, own) for own in generating),
            ]
            guesses.append(("generate", " && ".join(commands), f"{origin} and {steps[0].origin}"))
        guesses.append(("", default or "", origin))
        if any(map(_installs, steps)):
            command = toolchain.adapt_setup(
                " && ".join(_run_from(root.folder, own) for own in steps)
            )
            guesses.append(("ci", command, steps[0].origin))
        guesses += [(str(n), other, origin) for n, other in enumerate(root.found.other_setups, 1)]
        unique: dict[str, SetupStep] = {}
        for label, command, source in guesses:
            if command and command not in unique:
                unique[command] = SetupStep(
                    id=":".join(filter(None, [root.folder, toolchain.name, label])),
                    folder=root.folder,
                    command=command,
                    origin=source,
                    manifests=list(toolchain.manifests),
                )
        return list(unique.values())

    def _workflow_setup(self, root: LocatedProject) -> list[OwnCommand]:
        """Returns what CI installs and generates before it checks a project."""
        workspace = {root, *root.members}
        commands = [own for each in (root, *root.members) for own in self._commands[each]]
        checks = [own for own in commands if own.purpose != Purpose.SETUP and own.earlier]
        first = min(checks, key=lambda own: own.purpose != Purpose.TESTS, default=None)
        return [
            own
            for own in (first.earlier if first else ())
            if not _FOR_THE_MACHINE.search(own.text) and not own.needs_browser
            if own.purpose == Purpose.SETUP and not workspace.isdisjoint(own.extents)
        ]


def _extents(own: OwnCommand, project: LocatedProject, purpose: Purpose | None) -> list[Extent]:
    """Returns what a command runs on a project and its members, for one purpose or for any."""
    return [
        extent
        for each, runs in own.extents.items()
        if project in (each, each.root)
        for its_purpose, extent in runs
        if purpose in (its_purpose, None)
    ]


def _is_covered(extents: Iterable[Extent], covered: Sequence[Extent]) -> bool:
    """Returns whether the `covered` runs already check all that the `extents` do."""
    return all(any(each.includes(extent) for each in covered) for extent in extents)


def _builds_with_types(
    builds: Sequence[OwnCommand], project: LocatedProject, group: Sequence[OwnCommand]
) -> list[Guess]:
    """Returns the builds that also run a types check, so that one sensor can stand for both."""
    wanted = _extents(group[0], project, Purpose.TYPES) if group else []
    checked = ((own, _extents(own, project, Purpose.TYPES)) for own in builds)
    same = (own for own, runs in checked if runs and _is_covered(wanted, runs))
    return [guess for own in same for guess in _guesses(own)]


def _grouped(
    project: LocatedProject, purpose: Purpose, commands: Sequence[OwnCommand]
) -> list[list[OwnCommand]]:
    """Divides ranked commands into groups, one for each check.

    A command starts a group if it runs what no earlier group does.
    """
    groups: list[list[OwnCommand]] = []
    covered: list[Extent] = []
    for own in commands:
        extents, first = _extents(own, project, purpose), commands[0]
        # CI runs all its steps, so each may be a check. Tasks are alternatives, unless they are
        # parts of the tests, such as `test:unit` and `test:api`.
        is_part = purpose == Purpose.TESTS and first.task and not is_plain_task(first)
        may_start = (own.task is None or is_part) and not own.is_aggregate
        is_new = may_start and len(groups) < _MOST_CHECKS and not _is_covered(extents, covered)
        if is_new or not groups:
            groups.append([own])
            covered += extents
        else:
            same = (g for g in groups if _is_covered(extents, _extents(g[0], project, purpose)))
            next(same, groups[0]).append(own)
    return groups


def _guesses(own: OwnCommand) -> list[Guess]:
    """Returns a command as a guess. A test command gets a second, after CI's earlier builds."""
    commands = [own.command]
    builds = [
        _run_from(own.folder, each)
        for each in own.earlier
        if own.purpose == Purpose.TESTS and each.purpose == Purpose.BUILD
        if f"{each.text} && " not in own.text
    ]
    if builds:
        commands.append(own.variables + " && ".join([*builds, own.text]))
    kind: Final = "junit" if own.purpose == Purpose.TESTS else "exit"
    try:
        sensors = [Sensor(kind=kind, command=each, folder=own.folder) for each in commands]
    except ValidationError:
        return []
    return [Guess(sensor, own.origin) for sensor in sensors]


def _run_from(folder: str, own: OwnCommand) -> str:
    """Returns a command rewritten to start in `folder`, and to leave the shell as it was."""
    if own.folder == folder:
        return f"({own.command})" if own.variables else own.text
    way = posixpath.relpath(f"/{own.folder}", f"/{folder}")
    return f"({own.variables}cd {shlex.quote(way)} && {own.text})"


def _unique(guesses: Iterable[Guess]) -> list[Guess]:
    unique: dict[tuple[str, str], Guess] = {}
    for guess in guesses:
        unique.setdefault((guess.sensor.folder, guess.sensor.command), guess)
    return list(unique.values())


def _joined(first: Sequence[Check], later: Sequence[Check]) -> list[Check]:
    """Returns both lists of checks, with those of one purpose paired up into one."""
    checks, rest = [], list(later)
    for check in first:
        same = next((each for each in rest if each.purpose == check.purpose), None)
        rest = [each for each in rest if each is not same]
        checks.append(
            Check(check.purpose, _unique([*check.guesses, *(same.guesses if same else ())]))
        )
    return checks + rest


def _installs(own: OwnCommand) -> bool:
    return any(_INSTALLS.search(" ".join(run.command.words)) for run in own.kind.runs)


def _has_test_files(project: LocatedProject) -> bool:
    return any(is_test_file(path) for each in (project, *project.members) for path in each.code)


def _may_have_tests(own: OwnCommand, project: LocatedProject) -> bool:
    """Returns whether a command may find tests in a project where no file is named like one."""
    runs = [run for run in own.kind.runs if run.purpose == Purpose.TESTS]
    if all(run.toolchain != project.toolchain.name for run in runs):
        return True
    # Its arguments name a file or a module, or ask for the examples in docstrings.
    return any(re.search(r"^\w+[./]\w|doctest", word) for r in runs for word in r.command.words[1:])
