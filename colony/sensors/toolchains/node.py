"""npm, pnpm and Yarn. The project's own test script runs; `hooks/node.cjs` gets it to report."""

import fnmatch
import json
import posixpath
import re
from functools import partial
from pathlib import Path
from typing import Any

from colony.sensors.formats import jest
from colony.sensors.normalize import (
    canonical,
    normalize_code,
)
from colony.sensors.project_files import (
    Files,
    join_path,
    name_of,
    named,
    section,
    strings,
    table,
    text,
)
from colony.sensors.toolchains.settings_files import (
    blocks,
    keys,
    lines_with,
    settings_file,
)
from colony.sensors.toolchains.toolchain import (
    HOOKS,
    Found,
    JobPlace,
    PackageCache,
    RunRequest,
    ScriptWalk,
    Toolchain,
    coverage,
    in_test_folder,
    option_value,
    per_test,
    with_options,
)
from colony.settings import Sensor

_MANIFESTS = (
    *("package.json", "package-lock.json", "npm-shrinkwrap.json", ".npmrc", "patches/*.patch"),
    *("pnpm-lock.yaml", "pnpm-workspace.yaml", "yarn.lock", ".yarnrc", ".yarnrc.yml"),
)
_SOURCE_FILES = ("*.[jt]s", "*.[jt]sx", "*.[cm][jt]s", "*.[cm][jt]sx")
_TEST_FILES = (
    *(f"*.{kind}.{end}" for kind in ("test", "spec") for end in ("[jt]s", "[jt]sx", "[cm][jt]s")),
    *("*[-_]test.*js", "test-*.*js", "test.*js", "test.ts"),
)
_TEST_SUPPORT = ("*.snap", "setupTests.*", "*[ej]est.setup.*")
_is_source = named(*_SOURCE_FILES)
_is_for_tests = named(*_TEST_FILES, *_TEST_SUPPORT)

_SCRIPT_RUNNERS = ("npm", "pnpm", "yarn", "bun", "run-s", "run-p", "npm-run-all", "concurrently")
_WORKSPACE_RUNNERS = ("turbo", "lerna", "nx")
_BROWSERS = {"PLAYWRIGHT_BROWSERS_PATH": "ms-playwright", "CYPRESS_CACHE_FOLDER": "Cypress"}
_PLACEHOLDER = re.compile(r"""\s*(echo\s+("[^"]*"|'[^']*'|[^;&|]*)[\s;&|]*)?(exit \d|true)?\s*""")
_REPORTING = re.compile(r"(?<![\w-])(jest|vitest|mocha)(?![\w-])")
_NODE_RUNNER = re.compile(r"\b(node|tsx)\b[^;&|]* --test(?![\w-])")
_EVERY_WORKSPACE = re.compile(r"-w|-ws|-r|-F|--(workspaces?|recursive|filter)(=.*)?|workspaces?")
_EACH_WORKSPACE = {
    "npm": "npm test --workspaces --if-present",
    "pnpm": "pnpm --recursive --no-bail --workspace-concurrency=1 test",
    # Yarn 1 stops at the first package that fails or has no test script. npm runs the same ones.
    "yarn": "npm test --workspaces --if-present",
    "berry": "yarn workspaces foreach --all run test",
}


def find(files: Files) -> Found:
    """Returns the set-up command and sensors of the package at the top of the project."""
    if "package.json" not in files:
        return Found()
    package = table(files, "package.json")
    manager = _manager(files, package)
    members = [table(files, path) for path in _workspaces(files, package)]
    run = "yarn" if manager == "berry" else manager
    needs = bool(members or _dependencies(package))
    return Found(
        _setup(files, manager) if needs else None,
        _tests(files, package, members, manager, run),
        _checks(files, package, run),
    )


def _manager(files: Files, package: dict[str, Any]) -> str:
    asked = str(package.get("packageManager"))
    if asked.startswith("pnpm") or "pnpm-lock.yaml" in files or "pnpm-workspace.yaml" in files:
        return "pnpm"
    if ".yarnrc.yml" in files or re.match(r"yarn@[2-9]", asked):
        return "berry"
    return "yarn" if asked.startswith("yarn") or "yarn.lock" in files else "npm"


def _setup(files: Files, manager: str) -> str:
    if manager == "npm":
        locked = "package-lock.json" in files or "npm-shrinkwrap.json" in files
        return f"npm {'ci' if locked else 'install'} --no-audit --no-fund"
    if manager == "pnpm":
        return f"pnpm install --{'' if 'pnpm-lock.yaml' in files else 'no-'}frozen-lockfile"
    frozen = " --immutable" if manager == "berry" else " --frozen-lockfile"
    return "yarn install" + (frozen if "yarn.lock" in files else "")


def _workspaces(files: Files, package: dict[str, Any]) -> list[str]:
    globs = strings(package, "workspaces") + strings(package, "workspaces", "packages")
    globs += re.findall(r"""^\s*-\s*["']?([^"'\s]+)""", text(files, "pnpm-workspace.yaml"), re.M)
    patterns = [f"{glob.removeprefix('./').rstrip('/')}/package.json" for glob in globs]
    manifests = [path for path in files.paths if path.endswith("/package.json")] if globs else []
    return [path for path in manifests if any(fnmatch.fnmatchcase(path, p) for p in patterns)]


def _dependencies(package: dict[str, Any]) -> set[str]:
    kinds = ("dependencies", "devDependencies", "optionalDependencies", "peerDependencies")
    return {name for kind in kinds for name in section(package, kind)}


def _test_script(package: dict[str, Any]) -> str:
    """Returns the test script, followed by the scripts that it names."""
    scripts = {name: str(script) for name, script in section(package, "scripts").items()}
    if _PLACEHOLDER.fullmatch(scripts.get("test", "")):
        return ""
    names = ["test"]
    for name in names:  # grows as it is walked
        called = re.findall(r"[\w:.-]+", scripts[name])
        names += [word for word in dict.fromkeys(called) if word in scripts and word not in names]
    return "; ".join(scripts[name] for name in names)


def _tests(
    files: Files, package: dict[str, Any], members: list[dict[str, Any]], manager: str, run: str
) -> Sensor | None:
    own = _test_script(package)
    scripts = "; ".join(filter(None, [own, *map(_test_script, members)]))
    if not scripts:
        return None
    command = f"{run} test" if own else _EACH_WORKSPACE[manager]
    # Set-up ran this build once, on older code.
    if re.search(r"\b(build|tsc)\b", str(section(package, "scripts").get("prepare"))):
        command = f"{run} run prepare && {command}"
    if not (_NODE_RUNNER.search(scripts) or _REPORTING.search(scripts)):
        return Sensor(command=command)
    if not any(
        _is_source(path) and (in_test_folder(path) or _is_for_tests(path)) for path in files.paths
    ):
        return None
    if not _NODE_RUNNER.search(scripts):
        return per_test(command)
    # With more than one reporter, node wants a destination for each.
    unpaired = len(re.findall("--test-reporter[= ]", own)) - own.count("--test-reporter-dest")
    options = " --test-reporter-destination=stdout" * (1 + max(unpaired, 0))
    options = f'NODE_OPTIONS="$NODE_OPTIONS --test-reporter=$COLONY_NODE_REPORTER{options}"'
    return per_test(f"export {options}; {command}")


def _checks(files: Files, package: dict[str, Any], run: str) -> dict[str, Sensor]:
    scripts = section(package, "scripts")
    installed = _dependencies(package)

    def uses_installed_tool(script: str) -> bool:
        """Returns whether a script starts a package that set-up installs, not a global one."""
        tools = {name_of(name) for name in installed}
        tools |= {"tsc"} if "typescript" in installed else set()
        return bool(tools & set(re.findall(r"[\w-]+", str(scripts.get(script, "")))))

    checks = {}
    if uses_installed_tool("lint"):
        checks["lint"] = Sensor(command=f"{run} run lint")
    if script := next(
        filter(uses_installed_tool, ("typecheck", "type-check", "check-types", "types")), None
    ):
        checks["types"] = Sensor(command=f"{run} run {script}")
    elif "typescript" in installed and "tsconfig.json" in files and ".yarnrc.yml" not in files:
        checks["types"] = Sensor(command="tsc --noEmit")
    total = """; node -p 'require("./coverage/coverage-summary.json").total.lines.pct'"""
    jest = str(package.get("jest")) + "".join(
        text(files, f"jest.config.{end}") for end in ("js", "cjs", "mjs", "ts", "json")
    )
    if "vitest" in installed and any(name.startswith("@vitest/coverage-") for name in installed):
        flags = "--coverage.reporter=json-summary --coverage.reportsDirectory=coverage"
        command = f"vitest run --coverage.enabled --coverage.reportOnFailure {flags}"
        checks["coverage"] = coverage(f"{command} >&2{total}")
    elif "jest" in installed and re.search("collectCoverage|coverageThreshold", jest):
        flags = "--coverageReporters=json-summary --coverageDirectory=coverage"
        checks["coverage"] = coverage(f"jest --coverage {flags} >&2{total}")
    return checks


def _redirect_other_caches(env: dict[str, str], cache: Path) -> None:
    # A new XDG_CACHE_HOME would hide the browsers that a person installed.
    usual = Path(env.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    for name, folder in _BROWSERS.items():
        if (usual / folder).is_dir():
            env.setdefault(name, str(usual / folder))
    if "YARN_CACHE_FOLDER" in env:  # Unset, it is inside the project or a folder named above.
        env["YARN_CACHE_FOLDER"] = str(cache / "yarn/cache")


def _job_environment(place: JobPlace) -> dict[str, str]:
    if not place.is_gate:
        return {}
    # A hard link would let a test edit the package cache through the worktree.
    return {f"{tool}_config_package_import_method": "clone-or-copy" for tool in ("npm", "pnpm")}


def _runner_environment(request: RunRequest) -> dict[str, str]:
    require = f"--require {json.dumps(str(HOOKS / 'node.cjs'), ensure_ascii=False)}"
    return {
        "COLONY_NODE_REPORTER": (HOOKS / "node-reporter.cjs").as_uri(),
        "NODE_OPTIONS": with_options("NODE_OPTIONS", require),
    }


def _follow_scripts(
    walk: ScriptWalk, arguments: list[str], folder: str, *, in_every_workspace: bool = False
) -> None:
    """Adds the package scripts that the arguments name, with their `pre` and `post`."""
    folder = join_path(folder, option_value(arguments, "--prefix", "--cwd", "--dir", "-C") or "")
    manifests = [join_path(folder, "package.json")]
    if in_every_workspace or any(map(_EVERY_WORKSPACE.fullmatch, arguments)):
        manifests = [p for p in walk.files.paths if name_of(p) == "package.json"]
    globs = ["test" if word == "t" else word.removeprefix("npm:") for word in arguments]
    walk.origins.update(manifests)
    for manifest in manifests:
        scripts = section(table(walk.files, manifest), "scripts")
        called = [name for name in scripts if any(fnmatch.fnmatchcase(name, g) for g in globs)]
        for name in (f"{when}{name}" for name in called for when in ("pre", "", "post")):
            if name in scripts and walk.add_part(f"{manifest}: scripts.{name}", str(scripts[name])):
                walk.follow(str(scripts[name]), posixpath.dirname(manifest))


def _bins(files: Files, path: str) -> str:
    """Returns a package's commands that are named like a runner, and so may replace it."""
    runners = {"node", "jest", "vitest", "mocha", "tsc", "eslint", "npm", "sh"}
    return canonical({k: v for k, v in section(table(files, path), "bin").items() if k in runners})


_NODE = "npm pnpm yarn npx node jest vitest mocha"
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

TOOLCHAIN = Toolchain(
    name="node",
    find=find,
    manifests=_MANIFESTS,
    installers=("npm", "pnpm", "yarn"),
    install_scripts="npm run install prepare",
    source_files=_SOURCE_FILES,
    test_files=_TEST_FILES,
    test_support=_TEST_SUPPORT,
    dependency_folders=("node_modules",),
    ignored=(".nyc_output/", ".eslintcache", "*.tsbuildinfo", ".pnpm-store/", ".turbo/"),
    output_markers=(
        "coverage/lcov.info",
        "coverage/coverage-final.json",
        "coverage/coverage-summary.json",
    ),
    package_caches=(
        PackageCache("npm_config_cache", "npm", downloads_only=True),
        # pnpm's store is below this in every version.
        PackageCache("PNPM_HOME", "pnpm", filled_by="pnpm install"),
        PackageCache("YARN_GLOBAL_FOLDER", "yarn", filled_by="yarn install"),
        PackageCache("COREPACK_HOME", "corepack"),
        PackageCache("BUN_INSTALL_CACHE_DIR", "bun"),
    ),
    redirect_other_caches=_redirect_other_caches,
    job_environment=_job_environment,
    bin_folders=("node_modules/.bin",),
    runner_environment=_runner_environment,
    # node's runner reports a file that it was kept out of as one test.
    is_unselected_file=lambda test: "::" not in test and _is_source(test),
    report_formats=(jest.FORMAT,),
    missing_command_output=(r"^npm (?:error|ERR!) Missing script.*",),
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
    task_runners={
        **dict.fromkeys(_SCRIPT_RUNNERS, _follow_scripts),
        **dict.fromkeys(_WORKSPACE_RUNNERS, partial(_follow_scripts, in_every_workspace=True)),
    },
)
