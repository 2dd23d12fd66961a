import json

import pytest

from colony.sensors.shell_commands import ReachedScripts
from colony.sensors.toolchains import node
from colony.sensors.toolchains.node_checks import adapt_check
from colony.sensors.toolchains.node_commands import purpose_of
from colony.sensors.toolchains.toolchain import JobPlace
from tests.sensors.files import Files


def package(scripts=None, others=None, **fields):
    manifest = json.dumps({"scripts": scripts or {}, **fields})
    return Files({"package.json": manifest, "a.test.js": ""} | (others or {}))


@pytest.mark.parametrize(
    ("command", "purpose"),
    [
        ("cross-env NODE_ENV=test jest --ci", "tests"),
        ("node --experimental-vm-modules node_modules/jest/bin/jest.js", "tests"),
        ("dotenv -e .env.test -- c8 vitest run", "tests"),
        ("node --import tsx --test src", "tests"),
        ("bun test", "tests"),
        ("npx nx run-many -t test", "tests"),
        ("pnpm exec biome check .", "lint"),
        ("prettier . --check", "lint"),
        ("npx tsc@5 --noEmit", "types"),
        ("next build", "build"),
        ("npx prisma generate", "setup"),
        ("pnpm install --frozen-lockfile", "setup"),
        ("prettier --write .", None),
        ("npx playwright test", None),
        ("npm install -g jest", None),
        ("npm run jest", None),
        ("echo jest", None),
        ("vite", None),
    ],
)
def test_what_a_command_is_for(command, purpose):
    assert purpose_of(command.split()) == purpose


@pytest.mark.parametrize(
    ("script", "adapted"),
    [
        ("eslint .", "npm run check"),
        ("eslint --fix src && prettier --write .", "eslint src && prettier --check ."),
        ("biome check --write --unsafe .", "biome check ."),
        ("tsc -w --noEmit 2>&1", "tsc --noEmit 2>&1"),
        ("npm run inner", "next lint"),
        ("npm run check", "npm run check"),
        ("nx affected -t lint --base=main", "nx run-many -t lint"),
    ],
)
def test_a_check_neither_fixes_nor_watches(script, adapted):
    files = package({"check": script, "inner": "next lint --fix"})
    assert adapt_check("npm run check", files) == adapted


@pytest.mark.parametrize(
    ("files", "command"),
    [
        (package({"test": "playwright test", "test:unit": "vitest"}), "npm run test:unit"),
        (package({"test:e2e": "jest e2e", "test:js": "jest"}), "npm run test:js"),
        (package({"test": "vitest"}, {"bun.lockb": ""}), "bun run test"),
        (package(devDependencies={"vitest": "3"}), "vitest run"),
        (package(others={"a.test.js": "import 'bun:test'"}), "bun test"),
    ],
)
def test_the_unit_tests(files, command):
    assert node.find(files).tests.command == command


def test_a_workspaces_members_are_those_that_its_globs_list():
    folders = ("apps/web", "apps/web/fixture", "apps/old", "libs/a/b", "esbuild")
    listed = "packages:\n  - apps/* # ours\n\n  - 'libs/**'\n  - '!apps/old'\nbuilt:\n  - esbuild\n"
    others = {f"{folder}/package.json": "{}" for folder in folders}
    files = package(others=others | {"pnpm-workspace.yaml": listed})
    assert node.find(files).members == ["apps/web", "libs/a/b"]


@pytest.mark.parametrize(
    "command",
    ["turbo run 'web#unit'", "nx run-many --targets=lint,unit", "concurrently 'pnpm -r unit' true"],
)
def test_tasks_are_followed_into_a_workspaces_packages(command):
    files = package(others={"web/package.json": '{"scripts": {"unit": "vitest"}}'})
    assert "vitest" in ReachedScripts(command, files).words


@pytest.mark.parametrize(
    ("script", "adapted"),
    [
        ("turbo run test", "npm test"),
        ("turbo run --parallel test", "(cd p/lib && npm run build) && npm test"),
    ],
)
def test_libraries_are_built_first_unless_turborepo_does_it(script, adapted):
    others = {
        "turbo.json": '{"tasks": {"test": {"dependsOn": ["^build"]}}}',
        "p/lib/package.json": '{"name": "lib", "main": "dist/a.js", "scripts": {"build": "tsc"}}',
        "p/app/package.json": '{"name": "app", "dependencies": {"lib": "*"}}',
    }
    assert adapt_check("npm test", package({"test": script}, others, workspaces=["p/*"])) == adapted


def test_nx_keeps_its_data_in_the_job_s_own_worktree(tmp_path):
    place = JobPlace(tmp_path / "checkout", tmp_path / "tree", tmp_path / "bin", is_gate=True)
    env = node.TOOLCHAIN.job_environment(place)
    assert env["NX_WORKSPACE_DATA_DIRECTORY"] == str(tmp_path / "tree/.nx/workspace-data")
    assert env["NX_CACHE_DIRECTORY"] == str(tmp_path / "tree/.nx/cache")
