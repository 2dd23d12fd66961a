"""npm, pnpm and Yarn. The project's own test script runs; `hooks/node.cjs` gets it to report."""

import fnmatch
import re
from typing import Any

from colony.sensors.project_files import Files, name_of, section, strings, table, text
from colony.sensors.testfiles import is_test_file
from colony.sensors.toolchains.toolchain import Found, coverage, per_test
from colony.settings import Sensor

NAME = "node"
MANIFESTS: tuple[str, ...] = (
    *("package.json", "package-lock.json", "npm-shrinkwrap.json", ".npmrc", "patches/*.patch"),
    *("pnpm-lock.yaml", "pnpm-workspace.yaml", "yarn.lock", ".yarnrc", ".yarnrc.yml"),
)

_PLACEHOLDER = re.compile(r"""\s*(echo\s+("[^"]*"|'[^']*'|[^;&|]*)[\s;&|]*)?(exit \d|true)?\s*""")
_REPORTING = re.compile(r"(?<![\w-])(jest|vitest|mocha)(?![\w-])")
_NODE_RUNNER = re.compile(r"\b(node|tsx)\b[^;&|]* --test(?![\w-])")
_SOURCE = re.compile(r"\.[cm]?[jt]sx?$")
_EACH_WORKSPACE = {
    "npm": "npm test --workspaces --if-present",
    "pnpm": "pnpm --recursive --no-bail --workspace-concurrency=1 test",
    # Yarn 1 stops at the first package that fails or has no test script. npm runs the same ones.
    "yarn": "npm test --workspaces --if-present",
    "berry": "yarn workspaces foreach --all run test",
}


def find(files: Files) -> Found:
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
    """The test script, followed by the scripts that it names."""
    scripts = {name: str(script) for name, script in section(package, "scripts").items()}
    if _PLACEHOLDER.fullmatch(scripts.get("test", "")):
        return ""
    names = ["test"]
    for name in names:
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
    if not any(_SOURCE.search(path) and is_test_file(path) for path in files.paths):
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

    def usable(script: str) -> bool:
        """It starts a package that set-up installs, and not one that may be global."""
        tools = {name_of(name) for name in installed}
        tools |= {"tsc"} if "typescript" in installed else set()
        return bool(tools & set(re.findall(r"[\w-]+", str(scripts.get(script, "")))))

    checks = {}
    if usable("lint"):
        checks["lint"] = Sensor(command=f"{run} run lint")
    if script := next(filter(usable, ("typecheck", "type-check", "check-types", "types")), None):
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
