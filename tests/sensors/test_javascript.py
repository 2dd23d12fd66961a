import json
import shutil

import pytest

from colony.sensors.toolchains import node
from tests.sensors.files import Files

pytestmark = [pytest.mark.install, pytest.mark.skipif(not shutil.which("npm"), reason="needs npm")]

SUITE = """
describe("sum", () => {
  it("adds (1+1) $x", () => {});
  it("adds", () => {});
  it("breaks", () => { throw new Error("bad sum"); });
  it("twice", () => {});
  it("twice", () => {});
  it.skip("later", () => {});
  TODO("some day");
});
"""


def suite(header="", todo="it.todo"):
    return header + SUITE.replace("TODO", todo)


def expected(file):
    results = {"adds (1+1) $x": "passed", "adds": "passed", "breaks": "failed", "twice": "passed"}
    results |= {"twice (repeat 2)": "passed", "later": "skipped", "some day": "skipped"}
    return {f"{file}::sum > {name}": result for name, result in results.items()}


def package(test=None, **fields):
    return json.dumps({"scripts": {"test": test} if test else {}, **fields})


@pytest.mark.parametrize("script", ["node --test", "node --test --test-reporter=spec test/*.js"])
def test_nodes_runner_reports_every_test_with_its_file(project, script):
    header = 'const { describe, it } = require("node:test");'
    files = {
        "package.json": package(script),
        "test/a.test.js": suite(header),
        "test/b.test.js": "require('./gone');",
    }
    made = project(files)
    reading = made.measure()
    assert reading.tests == expected("test/a.test.js") | {"test/b.test.js": "failed"}
    assert reading.files == {test: test.partition("::")[0] for test in reading.tests}
    assert "bad sum" in reading.failures["test/a.test.js::sum > breaks"]
    assert "Cannot find module './gone'" in reading.failures["test/b.test.js"]

    again = made.measure(only=["test/b.test.js"], files=reading.files)
    assert (again.tests, again.ignored_selection) == ({"test/b.test.js": "failed"}, False)


def test_nodes_own_junit_report_is_read(project):
    made = project({"a.test.js": suite('const { describe, it } = require("node:test");')})
    command = 'node --test --test-reporter=junit --test-reporter-destination="$COLONY_REPORT"'
    tests = made.measure(command).tests
    assert (tests["sum::adds"], tests["sum::breaks"]) == ("passed", "failed")
    assert (tests["sum::later"], tests["sum::some day"]) == ("skipped", "skipped")


def test_jest_vitest_and_mocha_report_through_their_own_scripts_in_workspaces(project):
    tools = {"jest": "^29", "vitest": "^3", "mocha": "^11"}
    files = {
        "package.json": package(workspaces=["packages/*"], devDependencies=tools),
        "packages/j/package.json": package("jest --bail -i"),
        "packages/j/a.test.js": suite(),
        "packages/j/b.test.js": "require('./gone');",
        "packages/m/package.json": package("mocha -b -R dot"),
        "packages/m/test/a.js": suite(todo="it"),
        "packages/v/package.json": package("true && vitest --bail 1 --globals"),
        "packages/v/a.test.js": suite(),
        "packages/v/b.test.js": "import './gone';",
    }
    made = project(files)
    reading = made.measure()
    assert reading.ran, reading.output
    jest, vitest = expected("packages/j/a.test.js"), expected("packages/v/a.test.js")
    mocha = {k.replace(" > ", " "): v for k, v in expected("packages/m/test/a.js").items()}
    unloadable = dict.fromkeys(["packages/j/b.test.js", "packages/v/b.test.js"], "failed")
    assert reading.tests == jest | vitest | mocha | unloadable
    assert reading.files == {test: test.partition("::")[0] for test in reading.tests}
    assert all("gone" in reading.failures[test] for test in unloadable)

    marker = made.context.work / "gate/tree/node_modules/jest/package.json"
    installed = marker.stat().st_ctime_ns
    wanted = [next(iter(tests)) for tests in (jest, vitest, mocha)]
    again = made.measure(only=wanted, files=reading.files)
    assert (again.tests, again.ok) == (dict.fromkeys(wanted, "passed"), True)

    own = 'cd packages/j && npx jest a.test --json --outputFile="$COLONY_REPORT"'
    assert made.measure(own).tests == jest
    assert marker.stat().st_ctime_ns == installed


def test_a_runner_that_is_not_installed_could_not_run(project):
    reading = project({"package.json": package("vitest"), "a.test.js": ""}).measure()
    assert not reading.ran
    assert "not found" in reading.output


PASSES = 'require("node:test")("works", () => {});'
FAILS = 'require("node:test")("breaks", () => { throw new Error(); });'


def test_a_watching_script_ends_and_production_mode_does_not_reach_it(project, monkeypatch):
    monkeypatch.setenv("NODE_ENV", "production")
    files = {
        "package.json": package("node --test --watch", devDependencies={"aid": "file:aid"}),
        "aid/package.json": package(name="aid", version="1.0.0"),
        "aid/index.js": "",
        "a.test.js": f'require("aid"); require("assert")(!process.env.NODE_ENV); {PASSES}',
    }
    reading = project(files).measure("npm test", timeout_seconds=60)
    assert reading.tests == {"a.test.js::works": "passed"}, reading.output


def test_a_command_that_names_colonys_reporter_reports_each_test_once(project):
    options = "--test-reporter=$COLONY_NODE_REPORTER --test-reporter-destination=stdout"
    command = f'export NODE_OPTIONS="$NODE_OPTIONS {options}"; node --test'
    assert project({"a.test.js": PASSES}).measure(command).tests == {"a.test.js::works": "passed"}


@pytest.mark.install
@pytest.mark.skipif(not shutil.which("bun"), reason="needs Bun")
def test_bun_reports_every_test_of_a_workspace(project):
    files = {
        "package.json": package(workspaces=["p/*"], packageManager="bun@1.2.0"),
        "p/a/package.json": package("bun test --watch --bail", name="a"),
        "p/a/a.test.ts": suite(),
        "p/b/package.json": package("bun test", name="b"),
        "p/b/a.test.ts": "import './gone';",
    }
    made = project(files)
    assert made.detected().setup == "bun install --backend=copyfile"
    reading = made.measure()
    assert reading.tests == expected("p/a/a.test.ts") | {"p/b/a.test.ts": "failed"}, reading.output
    assert reading.files == {test: test.partition("::")[0] for test in reading.tests}


@pytest.mark.install
@pytest.mark.skipif(not shutil.which("bun"), reason="needs Bun")
def test_bun_reports_every_test_when_it_stands_in_for_node(project):
    files = {
        "package.json": package("bun test"),
        "bunfig.toml": "[run]\nbun = true\n",
        "a.test.ts": suite(),
    }
    reading = project(files).measure()
    assert reading.tests == expected("a.test.ts"), reading.output


def monorepo(root, version="*", **fields):
    """A workspace whose `app` imports what `lib` builds, and whose `lib` has a failing test."""
    scripts = {"build": "cp source.js built.js", "test": "node --test"}
    return {
        ".gitignore": "node_modules\nbuilt.js",
        "package.json": package(root, name="top", workspaces=["p/*"], **fields),
        "p/lib/package.json": package(
            name="lib", version="1.0.0", main="built.js", scripts=scripts
        ),
        "p/lib/source.js": "",
        "p/lib/a.test.js": FAILS,
        "p/app/package.json": package("node --test", name="app", dependencies={"lib": version}),
        "p/app/a.test.js": f'require("lib"); {PASSES}',
    }


TURBO = monorepo("turbo run test", packageManager="npm@10.0.0", devDependencies={"turbo": "^2"})
TURBO["turbo.json"] = '{"tasks": {"build": {}, "test": {"dependsOn": ["^build"]}}}'
NX = monorepo("nx run-many -t test", devDependencies={"nx": "^21"})
NX["nx.json"] = '{"targetDefaults": {"test": {"dependsOn": ["^build"], "cache": true}}}'
PNPM = monorepo("pnpm -r test", "workspace:*") | {"pnpm-workspace.yaml": "packages: [p/*]"}


@pytest.mark.install
@pytest.mark.parametrize(
    ("files", "program"), [(TURBO, "npm"), (NX, "npm"), (PNPM, "pnpm")], ids=["turbo", "nx", "pnpm"]
)
def test_every_package_of_a_monorepo_reports_in_every_run(project, files, program):
    if not shutil.which(program):
        pytest.skip(f"needs {program}")
    made = project(files)
    results = {"p/lib/a.test.js::breaks": "failed", "p/app/a.test.js::works": "passed"}
    for _ in range(2):
        reading = made.measure()
        assert reading.tests == results, reading.output
    broken = made.measure(at=made.candidate({"p/lib/source.js": "throw new Error();"}))
    assert broken.tests["p/app/a.test.js"] == "failed"


@pytest.mark.install
@pytest.mark.skipif(not shutil.which("pnpm"), reason="needs pnpm")
def test_a_pinned_pnpm_that_cannot_be_fetched_gives_way_to_the_machines(project):
    files = PNPM | monorepo("pnpm -r test", "workspace:*", packageManager="pnpm@9.999.0")
    made = project(files, workspace={"setup": node.find(Files(files)).other_setups[0]})
    reading = made.measure()
    assert reading.tests.get("p/app/a.test.js::works") == "passed", reading.output


@pytest.mark.parametrize("manager", ["npm", "yarn"])
def test_a_script_that_sets_node_options_keeps_them_and_still_reports(project, manager):
    if not shutil.which(manager):
        pytest.skip(f"needs {manager}")
    files = {
        "package.json": package("NODE_OPTIONS=--no-deprecation node --test"),
        "a.test.js": f'require("assert")(process.noDeprecation); {PASSES}',
    }
    reading = project(files).measure(f"{manager} test")
    assert reading.tests == {"a.test.js::works": "passed"}, reading.output
