import json

import pytest

from colony.sensors.detect import detect
from tests.sensors.files import Files

TEST = {"tests/test_a.py": ""}
PROJECT = '[project]\nname = "a"\n'
BUILT = f'[build-system]\nrequires = ["hatchling"]\n{PROJECT}'
PIP = "python -m venv .venv && .venv/bin/python -m pip install -q"


def node(scripts, *others, **fields):
    files = {"package.json": json.dumps({"scripts": scripts, **fields}), "a.test.js": ""}
    return files | dict.fromkeys(others, "")


JEST = {"devDependencies": {"jest": "1"}}


@pytest.mark.parametrize(
    ("files", "setup"),
    [
        (TEST, None),
        ({"pyproject.toml": BUILT, "a/__init__.py": ""}, None),
        ({"requirements.txt": "# for tests\npytest>=8\n"}, None),
        ({"requirements.txt": "\ufeffsix\r\n"}, f"{PIP} -r requirements.txt pytest"),
        ({"pyproject.toml": PROJECT + 'dependencies = ["six>=1"]'}, f"{PIP} 'six>=1' pytest"),
        ({"pyproject.toml": BUILT, "src/a/__init__.py": ""}, f"{PIP} -e . pytest"),
        (
            {"pyproject.toml": BUILT + 'optional-dependencies = {test = ["a"], gpu = ["b"]}'},
            f"{PIP} -e '.[test]' pytest",
        ),
        (
            {"pyproject.toml": '[dependency-groups]\ndev = [{include-group = "x"}]\nx = ["six"]'},
            f"{PIP} six pytest",
        ),
        ({"setup.py": 'setup(extras_require={"dev": ["a"]})'}, f"{PIP} -e '.[dev]' pytest"),
        (
            {"uv.lock": "", "pyproject.toml": '[dependency-groups]\ntest = ["pytest"]'},
            "uv sync --group=test",
        ),
        (
            {"uv.lock": "", "pyproject.toml": ""},
            "uv sync && uv pip install --python .venv -q pytest",
        ),
        (node({"test": "node --test"}), None),
        (node({}, **JEST), "npm install --no-audit --no-fund"),
        (node({}, "package-lock.json", **JEST), "npm ci --no-audit --no-fund"),
        (node({}, "pnpm-lock.yaml", **JEST), "pnpm install --frozen-lockfile"),
        (node({}, "yarn.lock", **JEST), "yarn install --frozen-lockfile"),
        (node({}, "yarn.lock", ".yarnrc.yml", **JEST), "yarn install --immutable"),
        ({"Cargo.toml": "", "go.mod": ""}, "cargo fetch && go mod download"),
    ],
)
def test_the_setup_command(files, setup):
    assert detect(Files(files)).setup == setup


WORKSPACE = node({}, workspaces=["p/*"]) | {"p/a/package.json": '{"scripts": {"test": "jest"}}'}


@pytest.mark.parametrize(
    ("files", "kind", "start"),
    [
        (TEST, "junit", "python -m pytest"),
        (TEST | {"Makefile": "test:\n\tpytest"}, "junit", "make test"),
        (TEST | {"scripts/test.sh": "pytest"}, "junit", "bash scripts/test.sh"),
        ({"app/tests.py": "import unittest"}, "junit", "python -m pytest"),
        (node({"test": "npm run unit", "unit": "vitest"}), "junit", "npm test"),
        (node({"test": "jest", "prepare": "tsc"}), "junit", "npm run prepare && npm test"),
        (node({"test": "ava"}, "yarn.lock"), "junit", "yarn test"),
        (WORKSPACE, "junit", "npm test --workspaces"),
        (WORKSPACE | {"pnpm-lock.yaml": ""}, "junit", "pnpm --recursive"),
        ({"Cargo.toml": "", "src/lib.rs": "#[tokio::test]"}, "junit", "cargo test"),
        ({"go.mod": "", "a_test.go": ""}, "junit", "go test"),
        ({"pom.xml": "", "mvnw": "", "src/test/A.java": ""}, "junit", "./mvnw"),
        ({"build.gradle.kts": "", "src/test/A.kt": ""}, "junit", "gradle"),
        ({"Makefile": "X := 1\nall check: a.c\n\t./a"}, "junit", "make check"),
    ],
)
def test_the_test_sensor(files, kind, start):
    [(name, sensor)] = detect(Files(files)).sensors.items()
    assert (name, sensor.kind) == ("tests", kind)
    assert sensor.command.startswith(start)


@pytest.mark.parametrize(
    "files",
    [
        {},
        {"app.py": "", "pyproject.toml": PROJECT, "tests/__init__.py": ""},
        node({"test": 'echo "Error: no test specified" && exit 1'}),
        node({"test": "true"}),
        {"package.json": '{"scripts": {"test": "jest"}}', "index.js": ""},
        {"Cargo.toml": "", "src/main.rs": "fn main() {}"},
        {"go.mod": "", "main.go": ""},
        {"pom.xml": ""},
        {"Makefile": ".PHONY: test\nall:\n\techo test: none"},
        {"package.json": "[1", "pyproject.toml": "project = 3", "setup.cfg": "?"},
        {"package.json": '{"scripts": [], "workspaces": 1}', "pyproject.toml": "[tool"},
    ],
)
def test_a_project_without_tests_has_no_sensor(files):
    assert detect(Files(files)).sensors == {}


def test_each_toolchain_of_a_mixed_project_has_its_sensor():
    assert list(detect(Files(TEST | node({"test": "jest"}))).sensors) == ["tests", "tests-node"]


def test_default_checks_are_used_only_where_setup_installs_their_tool():
    settings = "[tool.ruff]\n[tool.mypy]\n[tool.coverage.run]\n"
    files = Files(TEST | {"pyproject.toml": settings, ".pre-commit-config.yaml": ""})
    assert (list(detect(files).sensors), list(detect(files).offers)) == (["tests"], ["pre-commit"])
    files["requirements-dev.txt"] = "ruff==1\nmypy\npytest-cov\n"
    sensors = detect(files).sensors
    assert list(sensors) == ["tests", "lint", "types", "coverage"]
    assert (sensors["coverage"].kind, sensors["coverage"].when) == ("number", "watch")

    scripts = {"lint": "eslint ."}
    assert list(detect(Files(node(scripts, "tsconfig.json"))).sensors) == ["lint"]
    installed = node(scripts, "tsconfig.json", devDependencies={"eslint": "9", "typescript": "5"})
    assert list(detect(Files(installed)).sensors) == ["lint", "types"]
