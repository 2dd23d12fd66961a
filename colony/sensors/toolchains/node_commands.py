"""Tells what a JavaScript tool's command is for, and follows package scripts to those tools."""

import fnmatch
import posixpath
import re
import shlex
from collections.abc import Sequence

from colony.sensors.project_files import Files, join_path, name_of, section, strings, table
from colony.sensors.toolchains.toolchain import Purpose, ScriptWalk, TaskRunner, option_value

MANAGERS = ("npm", "pnpm", "yarn", "bun")

# Each pattern matches the start of a command, from its program's name on.
_PURPOSES = {
    Purpose.SETUP: (
        r"(npm|pnpm|bun|yarn) (ci|i|install|clean-install)( -\S+)*$",
        r"yarn( --(frozen-lockfile|immutable|ignore-\w+|prefer-offline|pure-lockfile))*$",
        r"(prisma|zenstack|tsr) generate|graphql-codegen|gql-gen|relay-compiler|buf generate",
        r"svelte-kit sync|astro sync|(nuxt|nuxi|wxt) prepare|(next|react-router) typegen",
        r"openapi-typescript|orval|paraglide-js compile|panda codegen|lingui compile",
    ),
    Purpose.TESTS: (
        r"jest|vitest(?! (bench|list|init|typecheck))|_?mocha|ts-mocha|ava|tape?|uvu|jasmine|borp",
        r"qunit|lab|karma start|bun test|(node|tsx) (.* )?--test",
        r"(react-scripts|react-app-rewired|craco|ng|tsdx|vp) test|vue-cli-service test:unit",
        r"node ace(\.js)? test|(node|tsx|ts-node) (-\S+ )*(\S*[/._-])?(tests?|spec)([/.]\S*)?$",
    ),
    Purpose.TYPES: (
        r"(vue-)?tsc|tsgo|svelte-check|astro check|(nuxt|nuxi|vitest) typecheck|flow check|tsd",
    ),
    Purpose.LINT: (
        r"eslint|oxlint|tslint|stylelint|standard|ts-standard|semistandard|xo|jshint",
        r"biome (check|lint|ci|format)|(next|ng|expo|vue-cli-service) lint|ultracite (check|lint)",
        r"(prettier|oxfmt) (.* )?(--check|-c|--list-different|-l)|dprint check",
    ),
    Purpose.BUILD: (
        r"(vite|next|nuxt|nuxi|astro|ng|nest|remix|react-router|react-scripts|craco) build",
        r"(vue-cli-service|parcel|rsbuild|gatsby|bun) build",
        r"tsup|tsdown|unbuild|rollup|esbuild|webpack(?! serve)|svelte-package",
    ),
}
_PATTERNS = {
    purpose: re.compile(f"(?:{'|'.join(patterns)})(?: |$)")
    for purpose, patterns in _PURPOSES.items()
}
_WRAPPER = re.compile(
    r"npx|pnpx|bunx|npm|pnpm|yarn|bun|corepack|cross-env(-shell)?|dotenvx?|env-cmd|c8|nyc|node"
    r"|nodemon|glob"
)
_RUNS_SCRIPT = re.compile(r"(npm|pnpm) (\S+ )*?(run|run-script|test|t)( |$)")
_NOT_A_RUN = re.compile(r"(npm|pnpm|yarn|bun) (global|add|i|install|remove|update|why|ls|link)\b")
_BROWSER_SUITE = re.compile(r"\b(playwright|cypress|wdio|nightwatch|testcafe|test-storybook)\b")
_EVERY_WORKSPACE = re.compile(r"-w|-ws|-r|-F|--(workspaces?|recursive|filter)(=.*)?|workspaces?")
_TASK_TABLES = (
    *((file, key) for file in ("turbo.json", "turbo.jsonc") for key in ("tasks", "pipeline")),
    ("nx.json", "targetDefaults"),
)
_TASK_OF_NX = re.compile(
    r"nx (?:(?:run-many|affected) (?:.* )?(?:-t|--targets?)[ =]|affected:|run \S+?:)?"
    r"(test|lint|typecheck|build)\b"
)


def purpose_of(words: Sequence[str]) -> Purpose | None:
    """Returns what a command is for, looking behind the programs that only start another."""
    words = [word for word in words if not re.match(r"\w+=", word)]
    for index, word in enumerate(words):
        program = re.sub(r"(?<=.)@.*|\.[cm]?js$", "", name_of(word))
        command = " ".join([program, *words[index + 1 :]])
        if purpose := _purpose_of_tool(command):
            return purpose
        if index == 0 and not _WRAPPER.fullmatch(program):
            break
        if any(each.match(command) for each in (_NOT_A_RUN, _RUNS_SCRIPT, _BROWSER_SUITE)):
            break
    return None


def _purpose_of_tool(command: str) -> Purpose | None:
    # Nx works out most tasks from plugins, so no script shows what they run.
    if task := _TASK_OF_NX.match(command):
        return {"test": Purpose.TESTS, "typecheck": Purpose.TYPES}.get(task[1]) or Purpose(task[1])
    return next((purpose for purpose, known in _PATTERNS.items() if known.match(command)), None)


def is_browser_suite(script: str) -> bool:
    """Returns whether a script drives browsers, and runs no unit tests."""
    commands = re.split(r"[;&|]+", script)
    has_unit_tests = any(purpose_of(command.split()) == Purpose.TESTS for command in commands)
    return bool(_BROWSER_SUITE.search(script)) and not has_unit_tests


def _follow_scripts(
    walk: ScriptWalk, arguments: list[str], folder: str, *, in_every_workspace: bool = False
) -> None:
    """Adds the package scripts that the arguments name, with their `pre` and `post`."""
    folder = join_path(folder, option_value(arguments, "--prefix", "--cwd", "--dir", "-C") or "")
    manifests = [join_path(folder, "package.json")]
    if in_every_workspace or any(map(_EVERY_WORKSPACE.fullmatch, arguments)):
        manifests = [p for p in walk.files.paths if name_of(p) == "package.json"]
    globs = ["test" if word == "t" else word for word in arguments]
    walk.origins.update(manifests)
    for manifest in manifests:
        scripts = section(table(walk.files, manifest), "scripts")
        called = [name for name in scripts if any(fnmatch.fnmatchcase(name, g) for g in globs)]
        for name in (f"{when}{name}" for name in called for when in ("pre", "", "post")):
            if name in scripts and walk.add_part(f"{manifest}: scripts.{name}", str(scripts[name])):
                walk.follow(str(scripts[name]), posixpath.dirname(manifest))


def _follow_bun(walk: ScriptWalk, arguments: list[str], folder: str) -> None:
    """Follows Bun's scripts. `bun test` and `bun build` are its own commands."""
    if arguments[:1] not in (["test"], ["build"]):
        _follow_scripts(walk, arguments, folder)


def _follow_concurrently(walk: ScriptWalk, arguments: list[str], folder: str) -> None:
    """Follows each argument as a command, in which `npm:lint` is short for `npm run lint`."""
    for command in arguments:
        walk.follow(re.sub(rf"^({'|'.join(MANAGERS)}):", r"\1 run ", command), folder)


def _follow_workspace_tasks(walk: ScriptWalk, arguments: list[str], folder: str) -> None:
    """Follows tasks in every package. They may be written `web#test` or `--targets=lint,test`."""
    names = [name for word in arguments for name in re.split("[=,#]", word) if "*" not in name]
    _follow_scripts(walk, names, folder, in_every_workspace=True)
    if needed := _prerequisites(walk.files, folder, names):
        walk.implied.add(f"npm run --workspaces {shlex.join(needed)}")


def _prerequisites(files: Files, folder: str, names: list[str]) -> list[str]:
    """Returns the tasks that Turborepo or Nx would run before the named ones."""
    needs: dict[str, list[str]] = {}
    for file, key in _TASK_TABLES:
        for task, settings in section(table(files, join_path(folder, file)), key).items():
            earlier = (re.split("[#^]", each)[-1] for each in strings(settings, "dependsOn"))
            needs.setdefault(task.rpartition("#")[2], []).extend(earlier)
    found = list(names)
    for name in found:  # grows as it is walked
        found += [each for each in dict.fromkeys(needs.get(name, ())) if each not in found]
    return found[len(names) :]


TASK_RUNNERS: dict[str, TaskRunner] = {
    **dict.fromkeys((*MANAGERS, "run-s", "run-p", "npm-run-all", "npm-run-all2"), _follow_scripts),
    **dict.fromkeys(("turbo", "lerna", "nx"), _follow_workspace_tasks),
    "bun": _follow_bun,
    "concurrently": _follow_concurrently,
}
