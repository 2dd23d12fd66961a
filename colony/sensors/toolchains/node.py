"""The toolchain for JavaScript and TypeScript: npm, pnpm, Yarn or Bun, and Turborepo or Nx.

The project's own test script runs, and `hooks/node.cjs` gets its runner to report.
"""

import json
import os
import re
import shlex
import shutil
from pathlib import Path

from colony.sensors.formats import jest, launched
from colony.sensors.normalize import canonical, normalize_code
from colony.sensors.project_files import Files, section, table
from colony.sensors.toolchains import node_checks, node_commands
from colony.sensors.toolchains.node_functions import JAVASCRIPT, TYPESCRIPT
from colony.sensors.toolchains.node_packages import (
    FETCHED_MANAGER,
    LOCK_FILES,
    UNPINNED_MARK,
    UNPINNED_PNPM,
    Package,
)
from colony.sensors.toolchains.settings_files import blocks, keys, lines_with, settings_file
from colony.sensors.toolchains.toolchain import (
    HOOKS,
    Found,
    JobPlace,
    PackageCache,
    ProjectTask,
    RunRequest,
    Suppression,
    Toolchain,
    UserSettings,
    with_options,
)

_MANIFESTS = (
    *("package.json", "package-lock.json", "npm-shrinkwrap.json", ".npmrc", "patches/*.patch"),
    *("pnpm-lock.yaml", "pnpm-workspace.yaml", "yarn.lock", ".yarnrc", ".yarnrc.yml"),
    *("bun.lock", "bun.lockb", "bunfig.toml", "*.prisma"),
)
_TOOL_FILES = (
    *("*.config.*", "*.conf.[jt]s", ".*rc.*js", ".*rc.ts", "*.d.ts", "*.d.[cm]ts", ".pnp*"),
    *("[gG]ulpfile.*", "Gruntfile.*", "jest.preset.*", "vitest.workspace.*"),
    *(".yarn/*", ".storybook/*", ".husky/*"),
)
_GENERATORS = {
    "prisma": "prisma generate",
    "@sveltejs/kit": "svelte-kit sync",
    "nuxt": "nuxt prepare",
    "astro": "astro sync",
    "@react-router/dev": "react-router typegen",
}
"""By dependency, the command that writes code which the project imports and does not commit."""
# `npm run` ignores the setting that keeps an install from running scripts.
_REGENERATE = (
    '[ "$(npm config get ignore-scripts)" = false ] &&'
    " for script in install postinstall prepare; do npm run --if-present $script || exit; done"
)
# A hard link would let a job edit the package cache, and other slots, through its worktree.
_NO_HARD_LINKS = {
    "npm_config_package_import_method": "clone-or-copy",
    "pnpm_config_package_import_method": "clone-or-copy",
}
# With these, the tools leave no daemon, send nothing, and keep no cache in the user's checkout.
_MONOREPO_TOOLS = {
    "TURBO_DAEMON": "false",
    "TURBO_CACHE_DIR": ".turbo/cache",
    "TURBO_ENV_MODE": "loose",
    "TURBO_REMOTE_CACHE_READ_ONLY": "true",
    "TURBO_TELEMETRY_DISABLED": "1",
    "TURBO_NO_UPDATE_NOTIFIER": "1",
    "NX_DAEMON": "false",
    "NX_NO_CLOUD": "true",
    "NX_ISOLATE_PLUGINS": "false",  # each would need a socket, whose path may be too long
    "NEXT_TELEMETRY_DISABLED": "1",
}
_REQUIRE_HOOK = f"--require {json.dumps(str(HOOKS / 'node.cjs'), ensure_ascii=False)}"
_NODE_LAUNCHER = """#!/bin/sh
# A script that sets NODE_OPTIONS would otherwise drop the hook that makes its runner report.
if [ -n "$COLONY_HOOK_REPORTS" ]; then
    export COLONY_NODE_LAUNCHER="$0"
    case $NODE_OPTIONS in *{require}*) ;; *) export NODE_OPTIONS="$NODE_OPTIONS "{require} ;; esac
fi
exec {program} "$@"
"""
_BROWSERS = {"PLAYWRIGHT_BROWSERS_PATH": "ms-playwright", "CYPRESS_CACHE_FOLDER": "Cypress"}


def find(files: Files) -> Found:
    """Returns the set-up commands and sensors of a package, or of a whole workspace."""
    if "package.json" not in files:
        return Found()
    package = Package(files)
    installs = package.installs() if package.members or package.dependencies else []
    setups = [" && ".join([install, *_generators(package)]) for install in installs]
    tests = node_checks.tests(package)
    return Found(
        setup=next(iter(setups), None),
        other_setups=setups[1:],
        tests=next(iter(tests), None),
        other_tests=tests[1:],
        checks=node_checks.checks(package),
        members=[member.folder for member in package.members],
    )


def _generators(root: Package) -> list[str]:
    """Returns the commands that generate code. One may fail, since tests may not need its code."""
    return [
        f"(cd {shlex.quote(package.folder or '.')} && npx --no -- {command} || true)"
        for package in (root, *root.members)
        for dependency, command in _GENERATORS.items()
        if dependency in package.dependencies
    ]


def tasks(files: Files) -> list[ProjectTask]:
    """Returns the package's scripts."""
    package = Package(files)
    return [ProjectTask(name, package.run(name), "package.json") for name in package.scripts]


def _download_command(setup: str) -> str | None:
    """Returns the set-up as far as its install, which then runs no package's scripts."""
    install = re.match(r".*\b(npm|pnpm|yarn|bun) (?:ci|install)\b[^;&|]*", setup)
    if not install:
        return None
    if install[1] == "yarn":  # Its two versions share no option for this.
        option = "1.*) echo --ignore-scripts ;; *) echo --mode=skip-build"
        return f"{install[0]} $(case $(yarn --version) in ({option} ;; esac)"
    return f"{install[0]} --ignore-scripts"


def _redirect_other_caches(env: dict[str, str], cache: Path) -> None:
    # A new XDG_CACHE_HOME would hide the browsers that a person installed.
    usual = Path(env.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    for name, folder in _BROWSERS.items():
        if (usual / folder).is_dir():
            env.setdefault(name, str(usual / folder))
    if "YARN_CACHE_FOLDER" in env:  # Unset, it is in the project or in YARN_GLOBAL_FOLDER.
        env["YARN_CACHE_FOLDER"] = str(cache / "yarn/cache")


def _is_installed(place: JobPlace, path: str) -> bool:
    """Returns whether set-up made a file for the job's project, or for a workspace above it."""
    folders = (Path(place.folder), *Path(place.folder).parents)
    return any(os.path.exists(place.worktree / folder / path) for folder in folders)


def _job_environment(place: JobPlace) -> dict[str, str]:
    env = _MONOREPO_TOOLS | _NO_HARD_LINKS
    # In a git worktree, Nx takes a relative path from the main checkout, which is read-only.
    nx = place.worktree / place.folder / ".nx"
    env["NX_CACHE_DIRECTORY"] = str(nx / "cache")
    env["NX_WORKSPACE_DATA_DIRECTORY"] = str(nx / "workspace-data")
    if _is_installed(place, UNPINNED_MARK):
        env |= UNPINNED_PNPM
    if not place.is_gate:
        return env
    return env | {
        "pnpm_config_verify_deps_before_run": "false",
        # A replayed task writes no report, and its hash may not cover all that it reads.
        "TURBO_FORCE": "true",
        "NX_SKIP_NX_CACHE": "true",
    }


def _launchers(place: JobPlace) -> dict[str, str]:
    scripts: dict[str, str] = {}
    if not place.is_gate:
        return scripts
    if program := shutil.which("node"):
        require, program = shlex.quote(_REQUIRE_HOOK), shlex.quote(program)
        scripts["node"] = _NODE_LAUNCHER.format(require=require, program=program)
    if shutil.which("bun") or _is_installed(place, f"{FETCHED_MANAGER}/node_modules/.bin/bun"):
        scripts["bun"] = (HOOKS / "launcher.sh").read_text()
    return scripts


def _runner_environment(request: RunRequest) -> dict[str, str]:
    return {
        "COLONY_NODE_REPORTER": (HOOKS / "node-reporter.cjs").as_uri(),
        "NODE_OPTIONS": with_options("NODE_OPTIONS", _REQUIRE_HOOK),
        "NX_BAIL": "false",
    }


def _bins(files: Files, path: str) -> str:
    """Returns a package's commands that are named like a runner, and so may replace it."""
    runners = {"node", "jest", "vitest", "mocha", "tsc", "eslint", "npm", "sh"}
    return canonical({k: v for k, v in section(table(files, path), "bin").items() if k in runners})


_NODE = "npm pnpm yarn bun npx node jest vitest mocha"
_INSTALL_SCRIPTS = keys("scripts.preinstall", "scripts.install", "scripts.postinstall")
_SETTINGS_FILES = (
    settings_file(
        _NODE, ".npmrc .yarnrc*", lines_with("(?i:shell|node.options|ignore.scripts|yarn.?path)")
    ),
    settings_file(_NODE, "pnpm-workspace.yaml", lines_with("(?i:shell|nodeOptions)")),
    settings_file(_NODE, "package.json", _INSTALL_SCRIPTS, "install scripts"),
    settings_file(_NODE, "package.json", _bins, "bin"),
    settings_file(_NODE, "node_modules/.bin/* .pnpmfile.cjs"),
    settings_file("jest", "package.json", keys("jest"), "jest"),
    settings_file("jest", "jest.config.*"),
    settings_file("bun", "bunfig.toml", keys("test", "run", "preload"), "test"),
    settings_file("turbo", "turbo.json turbo.jsonc", keys("tasks", "pipeline"), "tasks"),
    settings_file("nx", "nx.json project.json", keys("targets", "targetDefaults", "plugins")),
    settings_file("vitest", "vitest.config.* vitest.workspace.* vitest.projects.*"),
    settings_file("vitest", "vite.config.*", blocks(r"\btest :"), "test"),
    settings_file("mocha", "package.json", keys("mocha"), "mocha"),
    settings_file("mocha", ".mocharc* mocha.opts"),
    settings_file("nyc c8", "package.json", keys("nyc", "c8"), "coverage"),
    settings_file("nyc c8", ".nycrc* .c8rc*"),
    settings_file("eslint", "package.json", keys("eslintConfig", "eslintIgnore"), "eslint"),
    settings_file("eslint", "eslint.config.* .eslintrc* .eslintignore"),
    settings_file("biome", "biome.json biome.jsonc", lines_with(r"^(?!\$schema)")),
    settings_file("tsc vue-tsc", "tsconfig*.json"),
)


def _programs(files: Files) -> list[str]:
    named = table(files, "package.json").get("bin")
    paths = named.values() if isinstance(named, dict) else [named]
    return [f"node {path}" for path in paths if isinstance(path, str)]


TOOLCHAIN = Toolchain(
    name="node",
    markers=("package.json",),
    find=find,
    tasks=tasks,
    programs=_programs,
    purpose_of=node_commands.purpose_of,
    adapt_check=node_checks.adapt_check,
    manifests=_MANIFESTS,
    lock_files=LOCK_FILES,
    installers=node_commands.MANAGERS,
    install_scripts="npm run preinstall install postinstall prepare",
    skips_scripts=("--ignore-scripts", "--mode=skip-build"),
    regenerate=_REGENERATE,
    source_files=(*node_checks.MODULES, "*.vue", "*.svelte", "*.astro"),
    tool_files=_TOOL_FILES,
    test_files=node_checks.TEST_FILES,
    test_support=node_checks.TEST_SUPPORT,
    dependency_folders=("node_modules", FETCHED_MANAGER),
    ignored=(
        *(".nyc_output/", ".eslintcache", "*.tsbuildinfo", ".pnpm-store/", ".turbo/"),
        *("**/.nx/cache/", "**/.nx/workspace-data/", ".next/", ".nuxt/", ".svelte-kit/"),
    ),
    output_markers=(
        "coverage/lcov.info",
        "coverage/coverage-final.json",
        "coverage/coverage-summary.json",
    ),
    home_folders=(
        *(".nvm", ".config/nvm", ".volta", ".fnm", ".local/share/fnm", ".nodenv"),
        *(".bun/bin", ".deno/bin", ".yarn/bin", ".yarn/releases"),
        *(
            f"{cache}/{name}"
            for cache in (".cache", "Library/Caches")
            for name in _BROWSERS.values()
        ),
    ),
    location_variables=("NVM_DIR", "VOLTA_HOME", "FNM_DIR", "NODE_PATH", *_BROWSERS),
    user_settings=(
        UserSettings(".npmrc", "NPM_CONFIG_USERCONFIG"),
        *map(UserSettings, (".yarnrc", ".yarnrc.yml", ".bunfig.toml", ".config/pnpm/rc")),
    ),
    registry_files=(".npmrc", ".yarnrc.yml", "bunfig.toml"),
    registry_variables=r"(?i:p?npm_config|yarn_npm|corepack_npm)_.*",
    download_command=_download_command,
    package_caches=(
        PackageCache("npm_config_cache", "npm", downloads_only=True),
        # pnpm's store is below this in every version.
        PackageCache("PNPM_HOME", "pnpm", filled_by="pnpm install"),
        PackageCache("YARN_GLOBAL_FOLDER", "yarn", filled_by="yarn install"),
        PackageCache("COREPACK_HOME", "corepack"),
        PackageCache("BUN_INSTALL_CACHE_DIR", "bun"),
    ),
    redirect_other_caches=_redirect_other_caches,
    # These would leave out the packages that tests need.
    dropped_variables=("NODE_ENV=production$", "(?i:(p?npm_config|yarn)_(omit|only|production)=)"),
    job_environment=_job_environment,
    launchers=_launchers,
    bin_folders=("node_modules/.bin", f"{FETCHED_MANAGER}/node_modules/.bin"),
    runner_environment=_runner_environment,
    # node's runner reports a file that it was kept out of as one test.
    is_unselected_file=lambda test: "::" not in test and node_checks.is_module(test),
    report_formats=(jest.FORMAT, launched.BUN),
    missing_command_output=(r"^npm (?:error|ERR!) Missing script.*",),
    functions=(JAVASCRIPT, TYPESCRIPT),
    failed_assertion_output=(r"\bAssertionError\b", r"^Error: expect\("),
    missing_name_output=(
        r" is not (?:a function|a constructor|defined)\b",
        r"Cannot find (?:module|package)|does not provide an export|Failed to (?:load|resolve)",
        r"[Pp]roperty .* (?:does not exist|is not defined)",
    ),
    build_failure_output=(
        r"error TS\d+:",
        "Startup Error",
        "Exception during run",
        "Jest: Got error running",
        r"^\s*SyntaxError\b",
    ),
    settings_files=_SETTINGS_FILES,
    shared_settings=("package.json",),
    normalizers={normalize_code: ("*.[jt]s", "*.[cm][jt]s")},
    interpreters=("node", "tsx", "ts-node"),
    task_runners=node_commands.TASK_RUNNERS,
    suppressions=(
        Suppression(r"[ \t]*(?://+|/\*+) *(?:@ts-nocheck|@noflow|deno-lint-ignore-file)"),
        Suppression(r"[ \t]*(?://|/\*) *biome-ignore-all"),
        Suppression(r"[ \t]*/\*\s*eslint-disable(?![\w-])", r"eslint-enable"),
        Suppression(r"[ \t]*(?://|/\*) *oxlint-disable(?![\w-])", r"oxlint-enable"),
        Suppression(r"""[ \t]*/\* *eslint .*: *\[?["']?(?:off|0)\b"""),
    ),
    stack_frames=(r"[ \t]+(?:at|\u276f) .*(?::\d+:\d+\)?|<anonymous>\)?|\(index \d+\)|…)(?: \{)?",),
)
