"""For each tool, where its settings live and which files could stand in for it."""

import fnmatch
import re
from collections.abc import Callable
from dataclasses import dataclass

from colony.sensors.normalize import blocks, canonical, normalize
from colony.sensors.project_files import Files, at, named, section, table, text
from colony.sensors.pytest_hooks import hooks

Reader = Callable[[Files, str], str]


@dataclass(frozen=True)
class Source:
    tools: frozenset[str]
    """It applies to a sensor whose commands have one of these words."""
    label: str
    covers: Callable[[str], bool]
    read: Reader


def _source(tools: str, globs: str, read: Reader = normalize, label: str = "") -> Source:
    return Source(frozenset(tools.split()), label, named(*globs.split()), read)


def _keys(*keys: str, without: tuple[str, ...] = ()) -> Reader:
    """Reads settings by dotted key. In an INI file a key is a glob of section names."""

    def read(files: Files, path: str) -> str:
        data = table(files, path)
        found = {key: at(data, *key.split(".")) for key in keys}
        found |= {name: data[name] for key in keys for name in fnmatch.filter(data, key)}
        lines = canonical(found).splitlines()
        return "\n".join(line for line in lines if not line.partition(" = ")[0].endswith(without))

    return read


def _lines(pattern: str) -> Reader:
    def read(files: Files, path: str) -> str:
        return "\n".join(re.findall(rf"^.*(?:{pattern}).*$", normalize(files, path), re.M))

    return read


def _blocks(opening: str) -> Reader:
    return lambda files, path: blocks(text(files, path), opening)


def _present(files: Files, path: str) -> str:
    """For a file that takes effect even when it is empty."""
    return "" if files.read(path) is None else normalize(files, path) or "(empty)"


def _shadow(files: Files, path: str) -> str:
    """`python -m` finds the top of the project, and an editable `src`, before the real module."""
    top = path.removeprefix("src/").partition("/")[0].removesuffix(".py")
    return "(shadows the runner)" if top in _RUNNER_MODULES and _present(files, path) else ""


def _cargo_targets(files: Files, path: str) -> str:
    manifest = table(files, path)
    switches = ("test", "doctest", "harness", "required-features")
    found = {"lib": {key: at(manifest, "lib", key) for key in switches}}
    for kind in ("test", "bin"):
        for target in manifest[kind] if isinstance(manifest.get(kind), list) else []:
            found[f"{kind}.{at(target, 'name')}"] = {key: at(target, key) for key in switches}
    rest = _keys("package.autotests", "profile.test", "workspace.default-members")(files, path)
    return f"{canonical(found)}\n{rest}".strip()


def _maven(files: Files, path: str) -> str:
    pom = re.sub(r"<!--.*?-->|<version>[^<]*</version>", "", text(files, path), flags=re.S)
    pom = re.sub(r"\s*([<>])\s*", r"\1", pom)
    plugins = re.findall(r"<plugin>.*?</plugin>", pom, re.S)
    found = [p for p in plugins if re.search("surefire|failsafe", p) and "<configuration>" in p]
    properties = r"<(?:skip\w*Tests|maven\.test\.|surefire\.(?!version)|test>|testSource|groups)"
    return "\n".join(found + re.findall(rf"{properties}[^<]*", pom))


def _bins(files: Files, path: str) -> str:
    """A workspace package's commands are linked beside the runner's, and may replace it."""
    runners = {"node", "jest", "vitest", "mocha", "tsc", "eslint", "npm", "sh"}
    return canonical({k: v for k, v in section(table(files, path), "bin").items() if k in runners})


_RUNNER_MODULES = ("pytest", "_pytest", "pluggy", "iniconfig", "unittest", "coverage", "mypy")
_PYTEST = "pytest py.test tox"
_PYTHON = f"{_PYTEST} python python3 coverage mypy flake8"
_NODE = "npm pnpm yarn npx node jest vitest mocha"
_INI = "setup.cfg tox.ini"
_COSMETIC = (".markers", ".minversion")
_PYTEST_SECTIONS = _keys("pytest", "tool:pytest", "tool.pytest", without=_COSMETIC)
_ENTRY_POINTS = _keys("project.entry-points.pytest11", "tool.poetry.plugins.pytest11")
_INSTALL_SCRIPTS = _keys("scripts.preinstall", "scripts.install", "scripts.postinstall")
_GRADLE_TESTS = r'(?:\btest|\( "test" \)|\bTest [>)](?: \( \))?)(?: \. \w+)?'

SOURCES = (
    _source(_PYTEST, f"pyproject.toml {_INI} *pytest.ini *pytest.toml", _PYTEST_SECTIONS, "pytest"),
    # Even an empty one wins over pyproject.toml.
    _source(_PYTEST, "*pytest.ini *pytest.toml", lambda f, p: _present(f, p) and "in use"),
    _source(_PYTEST, "*.py", hooks, "pytest hooks"),
    _source(_PYTEST, "pyproject.toml", _ENTRY_POINTS, "plugins"),
    _source(_PYTEST, "setup.py setup.cfg", _lines("pytest11"), "plugins"),
    _source(_PYTEST, "*-info/entry_points.txt"),
    _source("tox", "tox.ini tox.toml"),
    _source("nox", "noxfile.py"),
    _source(_PYTHON, "sitecustomize.py usercustomize.py *customize/__init__.py *.pth .venv/*"),
    _source(_PYTHON, " ".join(f"{m}.py {m}/__*__.py" for m in _RUNNER_MODULES), _shadow, "name"),
    _source("ruff", "pyproject.toml", _keys("tool.ruff"), "ruff"),
    _source("ruff", "ruff.toml .ruff.toml", _present),
    _source("flake8", f"{_INI} .flake8", _keys("flake8"), "flake8"),
    _source("mypy", "pyproject.toml setup.cfg *mypy.ini", _keys("tool.mypy", "mypy*"), "mypy"),
    _source("pyright", "pyproject.toml", _keys("tool.pyright"), "pyright"),
    _source("pyright", "pyrightconfig.json"),
    _source(
        "coverage --cov", f"pyproject.toml {_INI}", _keys("tool.coverage", "coverage:*"), "cov"
    ),
    _source("coverage --cov", ".coveragerc"),
    _source("pre-commit", ".pre-commit-config.yaml", _lines(r"^(?!rev:)")),
    _source(_NODE, ".npmrc .yarnrc*", _lines("(?i:shell|node.options|ignore.scripts|yarn.?path)")),
    _source(_NODE, "pnpm-workspace.yaml", _lines("(?i:shell|nodeOptions)")),
    _source(_NODE, "package.json", _INSTALL_SCRIPTS, "install scripts"),
    _source(_NODE, "package.json", _bins, "bin"),
    _source(_NODE, "node_modules/.bin/* .pnpmfile.cjs"),
    _source("jest", "package.json", _keys("jest"), "jest"),
    _source("jest", "jest.config.*"),
    _source("vitest", "vitest.config.* vitest.workspace.* vitest.projects.*"),
    _source("vitest", "vite.config.*", _blocks(r"\btest :"), "test"),
    _source("mocha", "package.json", _keys("mocha"), "mocha"),
    _source("mocha", ".mocharc* mocha.opts"),
    _source("nyc c8", "package.json", _keys("nyc", "c8"), "coverage"),
    _source("nyc c8", ".nycrc* .c8rc*"),
    _source("eslint", "package.json", _keys("eslintConfig", "eslintIgnore"), "eslint"),
    _source("eslint", "eslint.config.* .eslintrc* .eslintignore"),
    _source("biome", "biome.json biome.jsonc", _lines(r"^(?!\$schema)")),
    _source("tsc vue-tsc", "tsconfig*.json"),
    _source("cargo", "Cargo.toml", _cargo_targets, "test targets"),
    _source("cargo", ".cargo/config*", _lines(r"runner|rustc|rustdoc|rustflags|alias|env\b")),
    _source("clippy", "Cargo.toml", _keys("lints", "workspace.lints"), "lints"),
    _source("clippy", "*clippy.toml"),
    _source("go", "*_test.go", _blocks(r"func TestMain \([^)]*\)"), "TestMain"),
    _source("golangci-lint", ".golangci.*"),
    _source("mvn mvnw", "pom.xml", _maven, "test settings"),
    _source("mvn mvnw", ".mvn/maven.config .mvn/jvm.config .mvn/extensions.xml"),
    _source("gradle gradlew", "*.gradle *.gradle.kts", _blocks(_GRADLE_TESTS), "test settings"),
    _source("mvn mvnw gradle gradlew", "junit-platform.properties services/org.junit.*"),
)
