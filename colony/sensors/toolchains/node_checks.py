"""Finds the checks of a JavaScript package, and makes its own commands fit to be sensors."""

import re
import shlex

from colony.sensors.project_files import Files, at, name_of, named, section, strings, table, text
from colony.sensors.toolchains.node_commands import is_browser_suite, purpose_of
from colony.sensors.toolchains.node_packages import Package
from colony.sensors.toolchains.toolchain import Purpose, coverage, in_test_folder, per_test
from colony.settings import Sensor

MODULES = ("*.[jt]s", "*.[jt]sx", "*.[cm][jt]s", "*.[cm][jt]sx")
TEST_FILES = (
    *(f"*.{kind}.{end}" for kind in ("test", "spec") for end in ("[jt]s", "[jt]sx", "[cm][jt]s")),
    *("*[-_]test.*js", "*[-_]test.ts", "*[-_]spec.[jt]s", "test-*.*js", "test.*js", "test.ts"),
)
TEST_SUPPORT = ("*.snap", "setupTests.*", "*[ej]est.setup.*", "*.cy.[jt]s", "*.cy.[jt]sx")
is_module = named(*MODULES)
_is_for_tests = named(*TEST_FILES, *TEST_SUPPORT)

_TEST_SCRIPTS = ("test", "test:unit", "test:ci", "test:run", "unit", "tests", "vitest", "jest")
_OTHER_TEST_SCRIPT = re.compile(r"test[:-](?!.*(e2e|ui|debug|update|live|prod|smoke|load|db))")
_TYPE_SCRIPTS = ("typecheck", "type-check", "check-types", "types")
_REPORTING = re.compile(
    r"(?<![\w-])(jest|vitest|mocha|--test|nx|(bun|react-scripts|craco) test)(?![\w-])"
)
_RUNNERS = {"vitest": "vitest run", "jest": "jest", "mocha": "mocha --recursive", "ava": "ava"}
_EACH_MEMBER = {
    "npm": "npm {run} --workspaces --if-present",
    "pnpm": "pnpm --recursive --no-bail --workspace-concurrency=1 {run}",
    # Yarn 1 stops at the first package that fails or has no test script. npm runs the same ones.
    "yarn": "npm {run} --workspaces --if-present",
    "berry": "yarn workspaces foreach --all run {script}",
    "bun": "bun run --filter '*' {script}",
}
_CALLS_SCRIPT = re.compile(
    r"(?:(?:npm|pnpm|yarn|bun) run(?:-script)?|npm(?= test)|pnpm|yarn|bun(?! test| build))"
    r" ([\w:.-]+)(?: --(?= |$))?(.*)"
)
# Each rewrites one simple command, whose program the first group finds.
_REWRITES = (
    (r"\b((?:\w+lint|standard|xo|lint)\b.*?) --fix(?:=true)?(?= |$)", r"\1"),
    (r"\b(biome\b.*?)(?: --(?:write|fix|unsafe|apply|apply-unsafe))+(?= |$)", r"\1"),
    (r"\b(prettier\b.*?) (?:--write|-w)(?= |$)", r"\1 --check"),
    (r"\b((?:tsc|mocha|ava)\b.*?) (?:--watch|-w)(?= |$)", r"\1"),
    (r"\b((?:svelte-check|bun|node|tsx)\b.*?) --watch(?= |$)", r"\1"),
    (r"\b(ng test)(?!.*watch)", r"\1 --watch=false"),
    # A sensor has no base commit to compare with.
    (r"\bnx affected(?= )", "nx run-many"),
    (r"\b(nx\b.*?)(?: --(?:base|head)[= ]\S+)+", r"\1"),
    (r"\b(turbo\b.*?) (?:--affected|--filter=\S*\[\S*)(?= |$)", r"\1"),
)


def adapt_check(command: str, files: Files) -> str:
    """Returns a command that neither watches nor fixes, after the builds that its tests need."""
    package = Package(files)
    call = _CALLS_SCRIPT.fullmatch(command)
    runs_tests = purpose_of(command.split()) == Purpose.TESTS or bool(
        call and re.search(r"(?<![\w-])(test|unit)\b", command)
    )
    adapted = _run_once(command, package, ())
    return _after_builds(adapted, package) if runs_tests else adapted


def _run_once(script: str, package: Package, callers: tuple[str, ...]) -> str:
    """Returns a script rewritten so that it neither watches nor fixes files.

    A call of a package script that needs rewriting is replaced by that script's rewritten text.
    """

    def rewrite(found: re.Match[str]) -> str:
        command = found[0]
        call = _CALLS_SCRIPT.fullmatch(command)
        if call and call[1] in package.scripts and call[1] not in callers:
            own = package.scripts[call[1]]
            changed = _run_once(own, package, (*callers, call[1]))
            if changed != own or _hides_report(own, package):
                command = changed + call[2]
                if package.manager == "berry":  # its tools are on the PATH only in a script
                    command = f"yarn exec {shlex.quote(command)}"
                if f"pre{call[1]}" in package.scripts:
                    command = f"{package.run(f'pre{call[1]}')} && {command}"
                return command
        for pattern, replacement in _REWRITES:
            command = re.sub(pattern, replacement, command)
        return command

    return re.sub(r"[^;&|\s](?:[^;&|\n]*[^;&|\s])?", rewrite, script)


def _hides_report(script: str, package: Package) -> bool:
    """Returns whether `bun run` would bypass the launcher that asks `bun test` for its report."""
    puts_itself_first = at(table(package.files, "bunfig.toml"), "run", "bun") is True
    return puts_itself_first and "bun test" in script


def _after_builds(command: str, package: Package) -> str:
    """Returns a test command after the builds that its tests import, so that none is stale."""
    builds = []
    if re.search(r"\b(build|tsc)\b", package.scripts.get("prepare", "")):
        builds.append(package.run("prepare"))
    turbo = table(package.files, "turbo.json")
    before_tests = strings(
        section(turbo, "tasks") or section(turbo, "pipeline"), "test", "dependsOn"
    )
    # Turborepo's `--parallel` ignores what a task depends on.
    is_ordered = "--parallel" not in command + package.expanded("test")
    builds_first = is_ordered and {"^build", "build"} & set(before_tests)
    builds_itself = "nx.json" in package.files or builds_first
    if not builds_itself:
        build = package.run("build")
        builds += [f"(cd {shlex.quote(each.folder)} && {build})" for each in package.libraries()]
    return " && ".join([*(build for build in builds if build not in command), command])


def tests(package: Package) -> list[Sensor]:
    """Returns the sensors that may run a package's unit tests, the likeliest first."""
    files = package.files
    modules = [p for p in files.paths if is_module(p) and (in_test_folder(p) or _is_for_tests(p))]
    own = _test_scripts(package)
    shared = dict.fromkeys(name for each in package.members for name in _test_scripts(each)[:1])
    names = {*own, *shared}
    packages = (package, *package.members)
    scripts = [each.expanded(name) for each in packages for name in each.scripts if name in names]
    has_reports = any(map(_REPORTING.search, scripts))
    if has_reports and not modules:
        return []
    commands = [package.run(name) for name in own[:3]]
    if "nx.json" in files and modules:
        commands.append("nx run-many --target=test")
    commands += [_in_each_member(package.manager, name) for name in shared]
    commands += _runners(package, modules)
    built = [_after_builds(_run_once(command, package, ()), package) for command in commands]
    # npm runs the same scripts if their own manager cannot be had.
    with_npm = [package.run(name, "npm") for name in own[:1]]
    unbuilt = [_run_once(command, package, ()) for command in commands[:1] + with_npm]
    return [
        per_test(command) if has_reports or _REPORTING.search(command) else Sensor(command=command)
        for command in dict.fromkeys(built + unbuilt)
    ]


def _test_scripts(package: Package) -> list[str]:
    """Returns the names of the scripts that may run unit tests, the likeliest first."""
    others = [
        name
        for name, script in package.scripts.items()
        if _OTHER_TEST_SCRIPT.match(name) and _REPORTING.search(script)
    ]
    names = dict.fromkeys(name for name in (*_TEST_SCRIPTS, *others) if name in package.scripts)
    return [name for name in names if not is_browser_suite(package.expanded(name))]


def _in_each_member(manager: str, script: str) -> str:
    run = script if script == "test" else f"run {script}"
    return _EACH_MEMBER[manager].format(run=run, script=script)


def _runners(package: Package, modules: list[str]) -> list[str]:
    """Returns the commands of a package's runners, whether or not a script calls them."""
    if not modules:
        return []
    commands = [command for name, command in _RUNNERS.items() if name in package.dependencies]
    sample = "".join(text(package.files, path) for path in modules[:20])
    if "bun:test" in sample or (package.manager == "bun" and not commands):
        commands.append("bun test")
    if "node:test" in sample:
        commands.append("tsx --test" if "tsx" in package.dependencies else "node --test")
    return commands


def checks(package: Package) -> dict[str, Sensor]:
    """Returns a package's lint, types and coverage sensors."""
    files, installed = package.files, package.dependencies
    tools = {name_of(name) for name in installed}
    tools |= {"tsc"} if "typescript" in installed else set()

    def uses_installed_tool(script: str) -> bool:
        """Returns whether a script starts a package that set-up installs, not a global one."""
        return bool(tools & set(re.findall(r"[\w-]+", package.scripts.get(script, ""))))

    found = {}
    for purpose, names in {"lint": ("lint",), "types": _TYPE_SCRIPTS}.items():
        if script := next(filter(uses_installed_tool, names), None):
            found[purpose] = Sensor(command=_run_once(package.run(script), package, ()))
    if "typescript" in installed and "tsconfig.json" in files and ".yarnrc.yml" not in files:
        program = "vue-tsc" if "vue-tsc" in installed else "tsc"
        # Vite's templates list no files of their own, only references.
        is_split = table(files, "tsconfig.json").get("files") == []
        command = f"{program} {'--build' if is_split else '--noEmit'}"
        found.setdefault("types", Sensor(command=command))
    return found | _coverage(package)


def _coverage(package: Package) -> dict[str, Sensor]:
    installed = package.dependencies
    total = """; node -p 'require("./coverage/coverage-summary.json").total.lines.pct'"""
    jest = str(package.manifest.get("jest")) + "".join(
        text(package.files, f"jest.config.{end}") for end in ("js", "cjs", "mjs", "ts", "json")
    )
    if "vitest" in installed and any(name.startswith("@vitest/coverage-") for name in installed):
        flags = "--coverage.reporter=json-summary --coverage.reportsDirectory=coverage"
        command = f"vitest run --coverage.enabled --coverage.reportOnFailure {flags}"
    elif "jest" in installed and re.search("collectCoverage|coverageThreshold", jest):
        command = "jest --coverage --coverageReporters=json-summary --coverageDirectory=coverage"
    else:
        return {}
    return {"coverage": coverage(f"{command} >&2{total}")}
