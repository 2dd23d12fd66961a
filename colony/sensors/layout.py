"""Divides a repository into projects: each toolchain's code in a folder with one of its markers."""

import glob
import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from colony.sensors.project_files import (
    Files,
    FolderFiles,
    folder_of,
    is_within,
    join_path,
    named,
    outwards,
    span,
)
from colony.sensors.testfiles import is_test_file, is_test_module
from colony.sensors.toolchains import scripts
from colony.sensors.toolchains.registry import TOOLCHAINS, matchers
from colony.sensors.toolchains.toolchain import Found, Toolchain, in_test_folder

# Code that the repository carries and does not develop: copies, samples and data for tests.
_CARRIED = re.compile(
    r"(?:^|/)(?:_*(?:vendor(?:ed|s)?|(?:third|3rd)[-_]?party|node_modules|bower_components"
    r"|site-packages|(?:\w+[-_])?(?:examples?|fixtures?)|samples?|test[-_]?data)_*"
    r"|\.[^/]+|[^/]*\{\{[^/]*|template-[^/]+)/",
    re.I,
)
# These usually serve the product, but a product may have a part with such a name.
_SUPPORTING = re.compile(
    r"(?:^|/)(?:docs?|documentation|website|demos?|playgrounds?|templates?|starters?|bench"
    r"|benchmarks?|benches|(?:oss-?)?fuzz(?:ing)?|extern(?:al)?|deps|requirements|ci|docker|deploy"
    r"|ansible)/",
    re.I,
)


@dataclass(eq=False)
class LocatedProject:
    """Where a project is and what it holds, before anything is guessed about its checks."""

    folder: str
    toolchain: Toolchain
    files: Files
    """As seen from its folder."""
    found: Found
    code: list[str] = field(default_factory=list)
    """Its toolchain's files, tests included, from the top of the repository."""
    root: "LocatedProject | None" = None
    """The workspace that it is a member of."""
    members: "list[LocatedProject]" = field(default_factory=list)


class ProjectLayout:
    """The projects of one commit, the outer ones first."""

    def __init__(self, files: Files, wanted: Collection[str] = ()) -> None:
        """Finds the projects. A `wanted` folder with a marker is one, whatever it is called."""
        self.files = files
        self._paths = sorted(files.paths)
        self._wanted = wanted
        self._projects: dict[tuple[str, str], LocatedProject] = {}
        code: dict[str, list[str]] = defaultdict(list)
        for path in self._paths:
            for name in matchers().languages_of(path):
                code[name].append(path)
        markers = list(filter(matchers().is_marker, self._paths))
        strays = {each.name: self._divide(each, markers, code[each.name]) for each in TOOLCHAINS}
        self._add_unmarked(strays)
        self.projects = sorted(
            self._projects.values(), key=lambda p: (p.folder, TOOLCHAINS.index(p.toolchain))
        )

    def view(self, folder: str, hidden: Iterable[str] = ()) -> Files:
        """Returns the files as seen from a folder."""
        return FolderFiles(self.files, self._paths, folder, hidden)

    def has_folder(self, folder: str) -> bool:
        start, end = span(self._paths, folder)
        return start < end

    def around(self, path: str, toolchain: str) -> LocatedProject | None:
        """Returns the nearest project of a toolchain at or around a path."""
        return next(
            filter(None, (self._projects.get((f, toolchain)) for f in outwards(path))), None
        )

    def _divide(self, toolchain: Toolchain, markers: list[str], code: list[str]) -> list[str]:
        """Adds a toolchain's marked projects, and returns the code that none of them covers."""
        marked = {folder_of(path) for path in filter(named(*toolchain.markers), markers)}
        # A manifest among tests lists what they need, and they stay their project's.
        marked -= {f for f in marked if _is_test_folder(f) and f not in self._wanted}
        nested: dict[str, list[str]] = defaultdict(list)
        for folder in filter(None, marked):
            nested[next((f for f in outwards(folder_of(folder)) if f in marked), "")].append(folder)
        roots: dict[str, LocatedProject] = {}
        parts: set[str] = set()
        for folder in sorted(marked):
            if folder in parts:
                marked.remove(folder)
                continue
            is_nested = self.around(folder, toolchain.name) is not None
            if self._is_project(folder, folder in roots, is_nested, code):
                project = self._add(folder, toolchain, nested[folder], roots.get(folder))
                members = (join_path(folder, member) for member in project.found.members)
                roots |= dict.fromkeys(members, project.root or project)
                parts |= _parts(folder, project.found)
        strays = []
        for path in code:
            nearest = next((f for f in outwards(folder_of(path)) if f in marked), None)
            if nearest is None:
                strays.append(path)
            elif owner := self._projects.get((nearest, toolchain.name)):
                owner.code.append(path)
        return [path for path in strays if not _CARRIED.search(path)]

    def _is_project(self, folder: str, is_member: bool, is_nested: bool, code: list[str]) -> bool:
        """Returns whether a folder with a marker holds something that the repository develops."""
        # A name such as `examples` counts only in the part of the path below a wanted folder.
        known = next((f for f in outwards(folder) if f in self._wanted), "")
        path = f"{folder[len(known) :]}/"
        if _CARRIED.search(path) or in_test_folder(path):
            return False
        start, end = span(code, folder)
        # A manifest with no code, inside a project, lists what some part of that project needs.
        if start == end and is_nested and not is_member:
            return False
        supporting = _SUPPORTING.search(path)
        if is_member or not supporting:
            return True
        return supporting.end() == len(path) and any(map(is_test_module, code[start:end]))

    def _add(
        self, folder: str, toolchain: Toolchain, nested: list[str], root: LocatedProject | None
    ) -> LocatedProject:
        """Adds the project in a folder, hiding the `nested` projects that are not part of it."""
        files = self.view(folder)
        found = toolchain.find(files)
        if nested:
            own = {join_path(folder, member) for member in found.members} | _parts(folder, found)
            holders = {around for each in own for around in outwards(each)}
            files = self.view(folder, [each for each in nested if each not in holders])
            found = toolchain.find(files)
        project = LocatedProject(folder, toolchain, files, found, root=root)
        if root:
            root.members.append(project)
        self._projects[folder, toolchain.name] = project
        return project

    def _add_unmarked(self, strays: dict[str, list[str]]) -> None:
        """Adds projects at the top for tests, or a main language, that no marker covers."""
        has_code = any(project.code for project in self._projects.values())
        languages = [each for each in TOOLCHAINS if strays[each.name]]
        main = max(languages, key=lambda each: len(strays[each.name]), default=None)
        for toolchain in TOOLCHAINS:
            if ("", toolchain.name) in self._projects:
                continue
            code = strays[toolchain.name]
            tests = filter(named(*toolchain.test_files), code)
            has_tests = any(not _SUPPORTING.search(path) for path in tests)
            found = Found() if toolchain.markers else toolchain.find(self.files)
            if has_tests or (toolchain is main and not has_code) or found.setup or found.tests:
                is_marker = named(*toolchain.markers)
                nested = {folder_of(path) for path in self._paths if is_marker(path)}
                hidden = [f for f in nested if f and not _is_test_folder(f)]
                self._add("", toolchain, hidden, None).code = code
        if not self._projects:  # Its workflows and task files may still say how to check it.
            self._add("", scripts.TOOLCHAIN, [], None)


def find_layout(files: Files, wanted: Collection[str]) -> ProjectLayout:
    """Returns a commit's projects. If it has code only in samples and the like, those count."""
    layout = ProjectLayout(files, wanted)
    if any(project.code for project in layout.projects):
        return layout
    marked = {folder_of(path) for path in files.paths if matchers().is_marker(path)}
    others = {f for f in marked if not in_test_folder(f"{f}/") and "node_modules" not in f}
    return ProjectLayout(files, {*wanted, *others}) if others else layout


def _parts(folder: str, found: Found) -> set[str]:
    """Returns the parts of the project in a folder, without the copies and samples among them."""
    return {
        join_path(folder, part)
        for part in found.parts
        if not _CARRIED.search(f"{part}/") and not _SUPPORTING.search(f"{part}/")
    }


def _is_test_folder(folder: str) -> bool:
    """Returns whether a folder is an outermost test folder, such as `tests`."""
    return in_test_folder(f"{folder}/") and not in_test_folder(folder)


def in_scope(projects: list[LocatedProject], scope: str) -> list[LocatedProject]:
    """Returns the projects at or under a folder, or else the nearest around it."""
    if inside := [project for project in projects if is_within(project.folder, scope)]:
        return inside
    around = [project for project in projects if is_within(scope, project.folder)]
    return [project for project in around if project.folder == around[-1].folder]


def is_product_code(path: str) -> bool:
    """Returns whether a file is code other than tests, tools' settings, copies, docs or samples."""
    if not matchers().is_code(path) or is_test_file(path) or matchers().is_tool_file(path):
        return False
    # Below a JVM source root the folders are a package's name, such as `com/example`.
    return not (_CARRIED.search(path.partition("src/main/")[0]) or _SUPPORTING.match(path))


def can_move_projects(path: str) -> bool:
    """Returns whether adding or removing this file could add or remove a project with a set-up."""
    return matchers().is_marker(path) or (is_test_module(path) and bool(_SUPPORTING.search(path)))


def first_code_globs(files: Files) -> list[str]:
    """Returns globs for the code of each subfolder that has a marker and no code yet.

    Adding such a file would make the folder a project.
    """
    paths = sorted(files.paths)
    markers = [path for path in paths if "/" in path and matchers().is_marker(path)]
    globs = []
    for toolchain in TOOLCHAINS:
        for folder in sorted(set(map(folder_of, filter(named(*toolchain.markers), markers)))):
            inside = (paths[index] for index in range(*span(paths, folder)))
            if not any(toolchain.name in matchers().languages_of(path) for path in inside):
                globs += [f"{glob.escape(folder)}/{ending}" for ending in toolchain.source_files]
    return globs
