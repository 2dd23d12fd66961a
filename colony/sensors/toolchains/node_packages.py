"""Reads package.json: its package manager, its workspace, and the commands that install it."""

import fnmatch
import posixpath
import re
import shlex
from collections.abc import Iterator
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Any

from colony.sensors.project_files import Files, join_path, name_of, section, strings, table, text
from colony.sensors.toolchains.toolchain import LockFile

FETCHED_MANAGER = ".colony-node"
"""The folder in which set-up installs a package manager that the machine lacks."""
UNPINNED_MARK = f"{FETCHED_MANAGER}/unpinned"
"""Set-up makes this file when it uses the machine's pnpm, so that later commands do too."""
UNPINNED_PNPM = {"NPM_CONFIG_MANAGE_PACKAGE_MANAGER_VERSIONS": "false"}
"""In capitals, since pnpm empties the other spelling for the scripts that it runs."""

_LOCK_FILES = {
    "pnpm": ("pnpm-lock.yaml",),
    "bun": ("bun.lock", "bun.lockb"),
    "yarn": ("yarn.lock",),
    "npm": ("package-lock.json", "npm-shrinkwrap.json"),
}
_QUIET = "--no-audit --no-fund"
_BUN_INSTALL = "bun install --backend=copyfile"
"""Bun would otherwise make hard links to its cache, which slots share."""
_LOCK_COMMANDS = {
    "pnpm": "pnpm install --lockfile-only --no-frozen-lockfile --ignore-scripts",
    "bun": "bun install --lockfile-only --ignore-scripts",
    "yarn": "case $(yarn --version) in 1.*) yarn install --ignore-scripts --non-interactive ;; "
    "*) yarn install --no-immutable --mode=update-lockfile ;; esac",
    "npm": f"npm install --package-lock-only --ignore-scripts {_QUIET}",
}
LOCK_FILES = tuple(
    LockFile(name, _LOCK_COMMANDS[program])
    for program, names in _LOCK_FILES.items()
    for name in names
)
_LENIENT_INSTALLS = {
    "npm": f"npm install {_QUIET} --no-save --legacy-peer-deps --force",
    "pnpm": "pnpm install --no-frozen-lockfile --no-strict-peer-dependencies"
    " --config.engine-strict=false --config.strict-dep-builds=false",
    "yarn": "yarn install --pure-lockfile --ignore-engines",
    "berry": "yarn install --no-immutable",
    "bun": f"{_BUN_INSTALL} --no-save",
}
_NO_BROWSERS = "CYPRESS_INSTALL_BINARY=0 PUPPETEER_SKIP_DOWNLOAD=1"
_PLACEHOLDER = re.compile(r"""\s*(echo\s+("[^"]*"|'[^']*'|[^;&|]*)[\s;&|]*)?(exit \d|true)?\s*""")


class Package:
    """The package.json in one folder."""

    def __init__(self, files: Files, folder: str = "") -> None:
        self.files = files
        self.folder = folder
        self.manifest = table(files, join_path(folder, "package.json"))
        self.name = str(self.manifest.get("name", ""))
        scripts = section(self.manifest, "scripts").items()
        self.scripts = {k: str(v) for k, v in scripts if not _PLACEHOLDER.fullmatch(str(v))}
        """The package's scripts by name, without those that only print a message."""
        kinds = ("dependencies", "devDependencies", "optionalDependencies", "peerDependencies")
        self.dependencies = {name for kind in kinds for name in section(self.manifest, kind)}

    @cached_property
    def manager(self) -> str:
        """The package manager: npm, pnpm, bun, yarn, or berry for Yarn 2 and later."""
        asked = str(self.manifest.get("packageManager"))
        locked = (name for name in _LOCK_FILES if self._is_locked_by(name))
        name = asked.partition("@")[0]
        if name not in _LOCK_FILES:
            name = next(locked, None) or self._unlocked_manager()
        is_berry = (
            ".yarnrc.yml" in self.files
            or re.match(r"yarn@[2-9]", asked)
            or "\n__metadata:" in text(self.files, "yarn.lock")[:500]
        )
        return "berry" if name == "yarn" and is_berry else name

    def _is_locked_by(self, program: str) -> bool:
        return any(path in self.files for path in _LOCK_FILES[program])

    def _unlocked_manager(self) -> str:
        signs = {"pnpm-workspace.yaml": "pnpm", ".yarnrc.yml": "yarn", "bunfig.toml": "bun"}
        usual = "bun" if self.dependencies & {"@types/bun", "bun-types"} else "npm"
        return next((name for path, name in signs.items() if path in self.files), usual)

    @property
    def program(self) -> str:
        """The package manager's command."""
        return "yarn" if self.manager == "berry" else self.manager

    def run(self, script: str, program: str = "") -> str:
        """Returns the command that runs a script. `bun test` would be Bun's own runner instead."""
        program = program or self.program
        is_short = script == "test" and program != "bun"
        return f"{program} test" if is_short else f"{program} run {shlex.quote(script)}"

    def expanded(self, script: str) -> str:
        """Returns a script's text, followed by that of the scripts which it names."""
        names = [script] if script in self.scripts else []
        for name in names:  # grows as it is walked
            called = dict.fromkeys(re.findall(r"[\w:.-]+", self.scripts[name]))
            names += [word for word in called if word in self.scripts and word not in names]
        return "; ".join(self.scripts[name] for name in names)

    @cached_property
    def members(self) -> list["Package"]:
        """The packages of the workspace that this one is the root of."""
        globs = [
            *strings(self.manifest, "workspaces"),
            *strings(self.manifest, "workspaces", "packages"),
            *strings(table(self.files, "lerna.json"), "packages"),
            *_pnpm_globs(text(self.files, "pnpm-workspace.yaml")),
        ]
        markers = ("/package.json", "/project.json") if "nx.json" in self.files else ()
        paths = [path for path in self.files.paths if path.endswith(markers or "/package.json")]
        folders = dict.fromkeys(
            posixpath.dirname(path)
            for path in paths
            if name_of(path) == "project.json" or _is_listed(posixpath.dirname(path), globs)
        )
        return [Package(self.files, folder) for folder in folders]

    def installs(self) -> list[str]:
        """Returns the commands that may install the dependencies, the strictest first."""
        lenient = f"{_NO_BROWSERS} {_LENIENT_INSTALLS[self.manager]}"
        no_scripts = "--mode=skip-build" if self.manager == "berry" else "--ignore-scripts"
        exact, loose = self._exact_install(), [lenient, f"{lenient} {no_scripts}"]
        if self.manager == "npm":
            return [exact, *loose]
        commands = [exact, *loose]
        if self.manager == "pnpm" and "packageManager" in self.manifest:
            commands[1:] = [self._with_installed_pnpm(command) for command in commands]
        # Only a manager that is missing is fetched, never a version that pnpm refused to trust.
        fetch = f"npm install {_QUIET} --no-save --prefix {FETCHED_MANAGER} {self._release()}"
        if self.manager != "berry":
            fetch = f"! command -v {self.program} && {fetch}"
        commands += [f"{fetch} && {command}" for command in loose]
        return [*commands, f"{_LENIENT_INSTALLS['npm']} --ignore-scripts"]

    def _with_installed_pnpm(self, command: str) -> str:
        """Returns an install by the machine's pnpm, for when the pinned one cannot be had."""
        # Before version 10, pnpm built every dependency.
        if re.match(r"pnpm@\d\.", str(self.manifest["packageManager"])):
            command += " --config.dangerously-allow-all-builds=true"
        variables = " ".join(f"{name}={value}" for name, value in UNPINNED_PNPM.items())
        return f"mkdir -p {FETCHED_MANAGER} && touch {UNPINNED_MARK} && {variables} {command}"

    def _exact_install(self) -> str:
        is_locked = self._is_locked_by(self.program)
        if self.manager == "npm":
            return f"npm {'ci' if is_locked else 'install'} {_QUIET}"
        install = _BUN_INSTALL if self.manager == "bun" else f"{self.program} install"
        if is_locked:
            return f"{install} {'--immutable' if self.manager == 'berry' else '--frozen-lockfile'}"
        return f"{install} --no-frozen-lockfile" if self.manager == "pnpm" else install

    def _release(self) -> str:
        """Returns the npm package, with any pinned version, that holds the package manager."""
        asked = re.search(r"@\d[\d.]*", str(self.manifest.get("packageManager")))
        name = "@yarnpkg/cli-dist" if self.manager == "berry" else self.manager
        return name + (asked[0] if asked else "")

    def libraries(self) -> list["Package"]:
        """Returns the members that others import only once they are built, in building order."""
        by_name = {member.name: member for member in self.members}
        needs = {name: sorted(each.dependencies & by_name.keys()) for name, each in by_name.items()}
        used = self.dependencies.union(*needs.values())
        try:
            order = list(TopologicalSorter(needs).static_order())
        except CycleError:
            order = list(by_name)
        return [by_name[name] for name in order if name in used and by_name[name].needs_build()]

    def needs_build(self) -> bool:
        """Returns whether the package has a build script and an uncommitted entry point."""
        entries = _strings_in([self.manifest.get(key) for key in ("main", "module", "exports")])
        return "build" in self.scripts and any(
            join_path(self.folder, entry) not in self.files
            for entry in entries
            if re.fullmatch(r"[^*]*\.[cm]?js|(\./)?(dist|build)\b.*", entry)
        )


def _strings_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings_in(item)


def _pnpm_globs(source: str) -> list[str]:
    """Returns the list under `packages`, which pnpm-workspace.yaml has among other lists."""
    block = re.search(r"^packages:(.*(?:\n(?:[ \t#\]-].*)?$)*)", source, re.M)
    return re.findall(r"[!\w.*@][\w.*@/-]*", re.sub("#.*", "", block[1])) if block else []


def _is_listed(folder: str, globs: list[str]) -> bool:
    """Returns whether a workspace's globs take a folder in, and none leaves it out."""

    def matches(glob: str) -> bool:
        glob = posixpath.normpath(glob)
        if "**" in glob:
            return any(fnmatch.fnmatchcase(path, glob) for path in (folder, f"/{folder}/"))
        return glob.count("/") == folder.count("/") and fnmatch.fnmatchcase(folder, glob)

    left_out = any(matches(glob[1:]) for glob in globs if glob.startswith("!"))
    return not left_out and any(map(matches, globs))
