"""Guesses the commands that install a Python project's dependencies into its `.venv`."""

import re
import shlex
import tomllib
from functools import cached_property
from typing import Any

from colony.sensors.project_files import Files, join_path, section, strings, table, text
from colony.sensors.toolchains.members import member_folders
from colony.sensors.toolchains.python_tasks import purpose_of_task_name, scripts
from colony.sensors.toolchains.toolchain import Purpose

_FOR_TESTS = ("test", "tests", "testing", "dev", "develop", "development", "lint", "typing")
_KIND = r"(?:dev|development|local|tests?|testing)"
_USUAL_LIST = re.compile(
    rf"requirements(?:[-_.]{_KIND})?\.txt|{_KIND}[-_]requirements\.txt"
    rf"|requirements/(?:base|common|main|{_KIND})\.txt|tests?/requirements\.txt"
)
_ANY_LIST = re.compile(r"(?!.*doc)(?:[^/]*requirements[^/]*|requirements/[^/]+)\.txt")
_PLUGINS = {
    "pytest-cov": r"--cov\b",
    "pytest-asyncio": r"\basyncio_mode\b",
    "pytest-django": r"\bDJANGO_SETTINGS_MODULE\b",
}
"""pytest's plugins, each with the setting that shows it to be needed."""
_OFTEN_UNDECLARED = ["pytest-cov", "pytest-mock", "pytest-asyncio", "httpx"]

_VENV = "python -m venv .venv"
_NEWER_VENV = "{ python3.13 -m venv .venv || python3.12 -m venv .venv; }"
_PIP = ".venv/bin/python -m pip install"
_UV_PIP = "uv pip install --python .venv"
_SITE_PACKAGES = "$(.venv/bin/python -c 'import site; print(site.getsitepackages()[0])')"
_ON_IMPORT_PATH = f'printf "%s\\n" "$PWD/src" "$PWD" > "{_SITE_PACKAGES}/project.pth"'


def marks_src_layout(path: str) -> bool:
    """Returns whether a path is a module or package under `src/`, which needs an install."""
    return bool(re.search(r"(?:^|/)src/(?:[^/]+\.py|.+/__init__\.py)$", path))


def package_name(requirement: str) -> str:
    """Returns the normal form of the name that a requirement starts with."""
    return re.split(r"[^\w.-]", requirement)[0].lower().replace("_", "-")


class Dependencies:
    """What a project says that it and its tests need, and the ways to install that."""

    def __init__(self, files: Files, code_folders: list[str]) -> None:
        """Takes the project's files, and the subfolders whose requirements are its own."""
        self.files = files
        self.project = table(files, "pyproject.toml")
        self.lists = [path for path in files.paths if _USUAL_LIST.fullmatch(path)]
        self.lists += [f"{folder}/requirements.txt" for folder in code_folders]
        self._poetry = section(self.project, "tool", "poetry")
        self._legacy = text(files, "setup.py") + text(files, "setup.cfg")
        self._has_src = any(marks_src_layout(p) for p in files.paths if p.startswith("src/"))

    def has(self, package: str) -> bool:
        """Returns whether the likeliest set-up installs a package."""
        return package in self._names or package in self._additions

    def setups(self) -> list[str]:
        """Returns the set-up commands to try in turn; none if the project needs nothing."""
        tools = section(self.project, "tool")
        commands = []
        if "uv.lock" in self.files or ("uv" in tools and "project" in self.project) or self.members:
            commands = self._uv()
        elif "poetry.lock" in self.files or self._poetry:
            commands = self._poetry_commands()
        elif "pdm.lock" in self.files:
            commands = self._installed_by("pdm", f"{_VENV} && pdm install -G :all")
        elif "Pipfile" in self.files and not self.lists:
            commands = self._installed_by("pipenv", f"{_VENV} && pipenv install --dev")
        if commands or self._needs_packages():
            commands += self._pip()
        return list(dict.fromkeys(commands))

    @cached_property
    def members(self) -> list[str]:
        """The folders of a uv workspace's members."""
        workspace = section(self.project, "tool", "uv", "workspace")
        globs = strings(workspace, "members"), strings(workspace, "exclude")
        return member_folders(self.files, "pyproject.toml", *globs)

    @cached_property
    def pytest_settings(self) -> str:
        """The settings of pytest, from all the files that may have them, as text to search."""
        shared = [table(self.files, path) for path in ("pytest.ini", "setup.cfg", "tox.ini")]
        found = [each.get(name) for each in shared for name in ("pytest", "tool:pytest")]
        found.append(section(self.project, "tool", "pytest"))
        # An INI file's keys are read in lower case.
        return str(found).replace("django_settings_module", "DJANGO_SETTINGS_MODULE")

    def _uv(self) -> list[str]:
        sync = "uv sync"
        if "workspace" in section(self.project, "tool", "uv"):
            sync += " --all-packages"
        options = [f"--extra={name}" for name in self._extras()]
        options += [f"--group={name}" for name in self._groups()]
        usual = " ".join([sync, *map(shlex.quote, options)])
        rest = self._then_install(_UV_PIP)
        return [
            usual + rest,
            f"{sync} --all-extras --all-groups{rest}",
            # The version in .python-version may be missing, where another would do.
            f"{_VENV} && {usual} --python .venv/bin/python{rest}",
            _with_installer("uv", usual + rest),
        ]

    def _poetry_commands(self) -> list[str]:
        extras = {*self._extras(), *section(self._poetry, "extras")}.intersection(_FOR_TESTS)
        groups = section(self._poetry, "group")
        optional = [name for name in _FOR_TESTS if section(groups, name).get("optional")]
        install = "poetry install" + "".join(f" --extras {name}" for name in sorted(extras))
        install += "".join(f" --with {name}" for name in optional)
        rest = self._then_install(_PIP)
        # An application is often no package that can be built, and a lock file may be stale.
        unbuilt = f"--no-root && {_ON_IMPORT_PATH}{rest}"
        inactive = "unset VIRTUAL_ENV CONDA_PREFIX"
        return [
            install + rest,
            f"{install} {unbuilt}",
            f"poetry lock && poetry install --all-extras --all-groups {unbuilt}",
            _with_installer("poetry", f"{inactive} && {_VENV} && {install} {unbuilt}"),
        ]

    def _installed_by(self, installer: str, command: str) -> list[str]:
        """Returns a set-up command, and a fallback that first fetches its installer."""
        command += self._then_install(_PIP)
        return [command, _with_installer(installer, command)]

    def _then_install(self, installer: str) -> str:
        """Returns the end of a command, which installs what tests need beyond the lock file."""
        missing = [each for each in self._additions if package_name(each) not in self._locked]
        return f" && {installer} -q {shlex.join(missing)}" if missing else ""

    def _pip(self) -> list[str]:
        usual = self._pip_arguments(self.lists, self._test_extras(), self._groups())
        every_list = [*filter(_ANY_LIST.fullmatch, self.files.paths), *self.lists]
        extras = [*section(self.project, "project", "optional-dependencies")] or self._test_extras()
        groups = section(self.project, "dependency-groups")
        everything = self._pip_arguments([*dict.fromkeys(every_list)], extras, groups)
        # The last resort takes what it can get: any version, and nothing that does not build here.
        wanted = dict.fromkeys([*self._listed, *self._declared(), *self._additions])
        each = f'{_PIP} -q "$each" || {_PIP} -q "${{each%%[<>=~!]*}}" || true'
        names = shlex.join(wanted)
        leniently = f"{_PIP} -q {names} || for each in {names}; do {each}; done"
        return [
            f"{_VENV} && {_PIP} -q {usual}",
            f"{_VENV} && {_PIP} -q {everything} {shlex.join(_OFTEN_UNDECLARED)}",
            f"{_NEWER_VENV} && {_PIP} -q {usual}",
            f"{_VENV} && {_ON_IMPORT_PATH} && {{ {leniently}; }}",
        ]

    def _pip_arguments(self, lists: list[str], extras: list[str], groups: dict[str, Any]) -> str:
        words = [word for path in lists for word in ("-r", path)]
        words += [word for member in self.members for word in ("-e", f"./{member}")]
        if self._is_buildable():
            words += ["-e", f".[{','.join(extras)}]" if extras else "."]
        else:
            optional = section(self.project, "project", "optional-dependencies")
            words += strings(self.project, "project", "dependencies")
            words += [line for name in extras for line in strings(optional, name)]
        words += [line for name in groups for line in strings(groups, name)]
        words += [*self._tool_tables(), *self._additions]
        return shlex.join([word for word in words if word != "pytest"] + ["pytest"])

    def _is_buildable(self) -> bool:
        if self._poetry.get("package-mode") is False:
            return False
        is_package = self._has_src or bool(section(self.project, "project", "scripts"))
        has_builder = "build-system" in self.project or "setup.py" in self.files
        return has_builder or (is_package and "project" in self.project)

    def _needs_packages(self) -> bool:
        # Any pytest will do for a project that asks for nothing else.
        lines = [*self._listed, *self._declared(), *self._additions]
        if any(not re.fullmatch(r"pytest\s*(>=[\s\d.]+)?", line) for line in lines):
            return True
        needs_build = self._has_src or re.search("_requires?|ext_modules|_scripts", self._legacy)
        has_programs = section(self.project, "project", "scripts")
        has_options = any(re.search("^-e|://", text(self.files, p), re.M) for p in self.lists)
        return has_options or (self._is_buildable() and bool(needs_build or has_programs))

    @cached_property
    def _names(self) -> set[str]:
        return set(map(package_name, [*self._listed, *self._declared()]))

    @cached_property
    def _locked(self) -> set[str]:
        """The names that the project's own installer installs."""
        return set(map(package_name, self._declared(with_hatch=False)))

    @cached_property
    def _additions(self) -> list[str]:
        """What tests need, and the manifests may not name."""
        wanted = [name for name, sign in _PLUGINS.items() if re.search(sign, self.pytest_settings)]
        if "manage.py" in self.files and not self._names:
            wanted.append("django")
        for script in scripts(self.files):
            if purpose_of_task_name(script.name) == Purpose.TESTS:
                wanted += [each for each in script.requirements if _is_plain_requirement(each)]
                break
        unnamed = [each for each in wanted if package_name(each) not in self._names]
        return list(dict.fromkeys([*unnamed, "pytest"]))

    @cached_property
    def _listed(self) -> list[str]:
        """The named packages in the requirements files, and in those that they include."""
        found, paths = [], list(self.lists)
        for path in paths:  # grows with each include
            # `pip freeze` writes UTF-16 under PowerShell.
            for line in re.sub(r"[^\n\t -~]", "", text(self.files, path)).splitlines():
                line = re.sub(r"(^|\s)(#|--hash|\\$).*", "", line).strip()
                if include := re.fullmatch(r"(?:-r|--requirement)[ =]*(\S+)", line):
                    included = join_path(path, f"../{include[1]}")
                    paths += [] if included in paths else [included]
                elif _is_plain_requirement(line):
                    found.append(line)
        return found

    def _declared(self, with_hatch: bool = True) -> list[str]:
        """Returns the requirements in pyproject.toml and Pipfile, with those for tests."""
        lists = [*self._extras().values(), *self._groups().values()]
        lists += [strings(self.project, "project", "dependencies"), self._tool_tables(with_hatch)]
        return [line for part in lists for line in part]

    def _tool_tables(self, with_hatch: bool = True) -> list[str]:
        """Returns the requirements in the tables of particular tools, as far as pip takes them."""
        tools, pipfile = section(self.project, "tool"), _pipfile(self.files)
        lines = strings(tools, "uv", "dev-dependencies") + strings(tools, "rye", "dev-dependencies")
        for name in section(tools, "pdm", "dev-dependencies"):
            lines += strings(tools, "pdm", "dev-dependencies", name)
        for name in ("default", "test", "hatch-test") if with_hatch else ():
            for key in ("dependencies", "extra-dependencies"):
                lines += strings(tools, "hatch", "envs", name, key)
        tables = [section(self._poetry, key) for key in ("dependencies", "dev-dependencies")]
        for name, group in section(self._poetry, "group").items():
            if name in _FOR_TESTS or not section(group).get("optional"):
                tables.append(section(group, "dependencies"))
        tables += [section(pipfile, key) for key in ("packages", "dev-packages")]
        for name, value in (item for each in tables for item in each.items()):
            extras = ",".join(strings(value, "extras"))
            # A package from a folder or from git is not the one of that name in an index.
            if name != "python" and not {"path", "git", "url"}.intersection(section(value)):
                lines.append(f"{name}[{extras}]" if extras else name)
        return list(filter(_is_plain_requirement, lines))

    def _extras(self) -> dict[str, list[str]]:
        extras = section(self.project, "project", "optional-dependencies")
        return {name: strings(extras, name) for name in _FOR_TESTS if name in extras}

    def _test_extras(self) -> list[str]:
        return [*self._extras()] or [
            name
            for name in _FOR_TESTS
            if re.search(rf"""["']{name}["']\s*:|\n{name} =""", self._legacy)
        ]

    def _groups(self) -> dict[str, list[str]]:
        """Returns the dependency groups for tests, and those that they include."""
        groups = section(self.project, "dependency-groups")
        names = [name for name in _FOR_TESTS if name in groups]
        for name in names:  # grows as it is walked
            for item in groups[name] if isinstance(groups[name], list) else []:
                included = str(section(item).get("include-group"))
                if included in groups and included not in names:
                    names.append(included)
        return {name: strings(groups, name) for name in names}


def _pipfile(files: Files) -> dict[str, Any]:
    try:
        return tomllib.loads(text(files, "Pipfile"))
    except (ValueError, RecursionError):
        return {}


def _is_plain_requirement(line: str) -> bool:
    """Returns whether a line names a package in an index, and not an option, a file or a URL."""
    is_named = re.fullmatch(r"[A-Za-z0-9][\w.-]*(?:\[[^]]*\])? *(?:[<>=~!;(].*)?", line)
    return bool(is_named) and not line.endswith((".txt", ".in", ".whl"))


def _with_installer(installer: str, command: str) -> str:
    """Returns a command that first fetches its installer, which may be missing or too old."""
    fetch = f'python -m venv "$tools" && "$tools/bin/pip" install -q {installer}'
    link = f'mkdir "$tools/only" && ln -s "$tools/bin/{installer}" "$tools/only"'
    return f'tools=$(mktemp -d) && {fetch} && {link} && PATH="$tools/only:$PATH" && {command}'
