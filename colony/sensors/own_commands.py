"""Collects the commands that a repository's CI and task files run, and the projects each is for."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from colony.sensors.command_kinds import CommandKind, ToolRun, purpose_of_name
from colony.sensors.layout import LocatedProject, ProjectLayout
from colony.sensors.project_files import is_within, join_path, outwards
from colony.sensors.toolchains.registry import TOOLCHAINS
from colony.sensors.toolchains.toolchain import Purpose
from colony.sensors.workflow_commands import commands_of
from colony.sensors.workflows import WorkflowJob

_CHECKED = (Purpose.TESTS, Purpose.BUILD, Purpose.TYPES, Purpose.LINT)
"""A command with several purposes counts as the first of these."""
_FOR_PEOPLE = re.compile(
    r"(?<![a-z])(dev|start|serve|server|watch|ui|debug|preview|clean|fix|update|install|uninstall"
    r"|bench\w*|docs?|storybook|profile|fuzz|smoke|live|manual|run$)(?![a-z])"
    r"|^(pre|post)(?!tti|gres)"
)
_SELECTORS = {"-k", "-t", "-run", "--grep", "--project", "--package", "--test", "--workspace"}
_LAUNCHERS = re.compile(r"uvx?|poetry|run|exec|python3?|npx|bunx?|pnpm|yarn|bundle")
_MOST_COMMANDS = 500
"""The most commands that are read from one task file, or from all the workflows."""


@dataclass(frozen=True)
class Extent:
    """How much one run of a tool checks."""

    tool: str
    folder: str
    selected: frozenset[str]
    """The paths and filters that narrow it; empty if there are none."""

    def includes(self, other: "Extent") -> bool:
        """Returns whether this run checks everything that the other does."""
        if (self.tool, self.folder) != (other.tool, other.folder):
            return False
        inside = (any(is_within(each, own) for own in self.selected) for each in other.selected)
        return not self.selected or (bool(other.selected) and all(inside))


@dataclass(eq=False)
class OwnCommand:
    """A CI step or a task that checks or sets up some projects."""

    text: str
    folder: str
    origin: str
    purpose: Purpose
    kind: CommandKind
    extents: dict[LocatedProject, list[tuple[Purpose, Extent]]]
    """What it runs for each project."""
    variables: str = ""
    """The shell text that sets its variables."""
    task: str | None = None
    """Its name, if it comes from a task file."""
    is_doubtful: bool = False
    """Its CI job needs services, or it is one part of a matrix, so it is tried last."""
    needs_browser: bool = False
    earlier: "Sequence[OwnCommand]" = field(default=(), repr=False)
    """The commands before it in its CI job."""

    @property
    def command(self) -> str:
        return self.variables + self.text

    @property
    def is_aggregate(self) -> bool:
        """Whether the command also installs, or runs checks of another purpose.

        A build or coverage does not count, since any check may include those.
        """
        expected = (self.purpose, Purpose.BUILD, Purpose.COVERAGE)
        return any(run.purpose not in expected for run in self.kind.runs)


def workflow_commands(layout: ProjectLayout, jobs: Sequence[WorkflowJob]) -> list[OwnCommand]:
    """Returns the usable commands of CI jobs, in their order."""
    found: list[OwnCommand] = []
    for job in jobs:
        earlier: list[OwnCommand] = []
        exported: dict[str, str] = {}
        has_services = job.has_services
        for step in job.steps:
            has_services |= bool(re.search(r"\bdocker\b.* (up|run)\b", step.script))
            commands = list(commands_of(step, exported))
            for variables, text, folder in commands[: max(_MOST_COMMANDS - len(found), 0)]:
                name = step.name if len(commands) == 1 else ""
                if own := _own_command(layout, text, folder, job.file, name):
                    own.variables, own.earlier = variables, tuple(earlier)
                    own.is_doubtful = has_services or step.varies
                    earlier.append(own)
                    found.append(own)
    return found


def task_commands(layout: ProjectLayout) -> list[OwnCommand]:
    """Returns the tasks that are checks, from the folders of the projects and those around them."""
    found = []
    for folder in sorted(
        {each for project in layout.projects for each in outwards(project.folder)}
    ):
        files = layout.view(folder)
        for toolchain in TOOLCHAINS:
            for task in toolchain.tasks(files)[:_MOST_COMMANDS]:
                if _FOR_PEOPLE.search(task.name.lower()):
                    continue
                # `check` is the GNU name for a test target.
                name = "test" if task.name == "check" and toolchain.name == "make" else task.name
                own = _own_command(layout, task.command, folder, join_path(folder, task.file), name)
                # Many tasks build on the way to something else.
                if own and (
                    own.purpose != Purpose.BUILD or task.name in ("build", "compile", "all")
                ):
                    own.task = task.name
                    found.append(own)
    return [own for own in found if own.purpose != Purpose.SETUP]


def _own_command(
    layout: ProjectLayout, text: str, folder: str, origin: str, name: str
) -> OwnCommand | None:
    """Returns a step or task, adapted to run unattended, or None if it cannot be used."""
    if folder and not layout.has_folder(folder):
        return None
    kind = CommandKind(text, layout.files, folder)
    if not kind.commands or kind.reaches_outside or re.search(r"\|\| *(true|:|echo\b.*)$|&$", text):
        return None
    purpose = _purpose(kind, name)
    if purpose is None:
        return None
    if purpose != Purpose.SETUP:
        adapted = text
        involved = {project.toolchain.name for project in _extents(layout, kind, purpose, folder)}
        for toolchain in TOOLCHAINS:
            if toolchain.name in involved:
                adapted = toolchain.adapt_check(adapted, layout.view(folder))
        if adapted != text:
            text, kind = adapted, CommandKind(adapted, layout.files, folder)
        if kind.reaches_outside or kind.is_unfit_check:
            return None
    extents = _extents(layout, kind, purpose, folder)
    needs_browser = kind.needs_browser(name)
    return OwnCommand(text, folder, origin, purpose, kind, extents, needs_browser=needs_browser)


def _purpose(kind: CommandKind, name: str) -> Purpose | None:
    """Returns what the tools that a command runs are for, or else what its names say."""
    purposes = {run.purpose for run in kind.runs}
    if re.fullmatch(r"cp \S*\.env\.\w+ \S*\.env\S*", " ".join(kind.commands[0].words)):
        return Purpose.SETUP
    by_name = kind.purpose_by_name(name)
    # Tests that no toolchain knows may come after a build or a lint that one does.
    if not purposes or (by_name == Purpose.TESTS and kind.runs_unknown_program):
        return by_name
    return next((each for each in (*_CHECKED, Purpose.SETUP) if each in purposes), None)


def _extents(
    layout: ProjectLayout, kind: CommandKind, purpose: Purpose, folder: str
) -> dict[LocatedProject, list[tuple[Purpose, Extent]]]:
    """Returns the projects that a command checks or sets up, each with all that it runs there."""
    found: dict[LocatedProject, list[tuple[Purpose, Extent]]] = {}
    for run in kind.runs:
        paths = list(_paths(layout, run))
        for project in _projects(layout, run, paths):
            found.setdefault(project, []).append((run.purpose, _extent(run, paths)))
    if all(run.purpose != purpose for run in kind.runs):
        last = [each for each in kind.commands if not each.inner][-1]
        for project in _nearest(layout, last.folder) or _nearest(layout, folder):
            extent = Extent(f"{purpose} {project.toolchain.name}", project.folder, frozenset())
            found.setdefault(project, []).append((purpose, extent))
    return {project: runs for project, runs in found.items() if purpose in dict(runs)}


def _paths(layout: ProjectLayout, run: ToolRun) -> Iterator[str]:
    """Yields the tracked files and folders that a command's arguments name."""
    for word in run.command.words[1:]:
        is_for_output = word.startswith(("--cov", "--source", "--ignore"))
        path = join_path(run.command.folder, word.rpartition("=")[2].removesuffix("/..."))
        is_tracked = path in layout.files or layout.has_folder(path)
        is_inside = path != run.command.folder and is_within(path, run.command.folder)
        if is_tracked and is_inside and not is_for_output:
            yield path


def _projects(layout: ProjectLayout, run: ToolRun, paths: list[str]) -> list[LocatedProject]:
    """Returns the projects that one run of a tool is for."""
    for places in (paths, [run.command.folder]):
        if around := [each for place in places if (each := layout.around(place, run.toolchain))]:
            return list(dict.fromkeys(around))
    own = [each for each in layout.projects if each.toolchain.name == run.toolchain]
    inside = [each for each in own if is_within(each.folder, run.command.folder)]
    return inside or (_nearest(layout, run.command.folder) if run.purpose == Purpose.TESTS else [])


def _nearest(layout: ProjectLayout, folder: str) -> list[LocatedProject]:
    """Returns the projects that a command in an unknown language is likely to be for."""
    for around in outwards(folder):
        if here := [each for each in layout.projects if each.folder == around and each.code]:
            return here
    return [each for each in layout.projects if is_within(each.folder, folder)]


def _extent(run: ToolRun, paths: list[str]) -> Extent:
    """Returns how much a run checks: its tool, its folder, and the paths and filters it has."""
    words = run.command.words
    if run.purpose != Purpose.TESTS:
        tools = [word for word in words if re.fullmatch(r"[a-z][\w-]*", word)]
        names = [word for word in tools if not _LAUNCHERS.fullmatch(word) and word not in paths]
        tool = " ".join(
            names[:1] + [word for word in names[1:2] if word in ("format", "vet", "fmt")]
        )
        return Extent(f"{run.purpose} {tool}", run.command.folder, frozenset(paths))
    selectors = _SELECTORS | ({"-m"} if "pytest" in words else set())
    filters = [f"{a} {b}" for a, b in pairwise(words) if a in selectors and b != "pytest"]
    return Extent(f"tests {run.toolchain}", run.command.folder, frozenset(paths + filters))


def is_plain_task(own: OwnCommand) -> bool:
    """Returns whether a task has the usual name for its purpose, with nothing to narrow it."""
    name = own.task or ""
    return purpose_of_name(name) == own.purpose and not re.match(r"(tests?|lint)[\W_]|unit", name)
