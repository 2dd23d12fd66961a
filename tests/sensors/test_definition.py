import json

import pytest

from colony.sensors.definition import definition
from colony.sensors.testfiles import is_test_file
from colony.settings import Sensor
from tests.sensors.files import Files

PYTEST = 'python -m pytest -q tests/test_a.py --junitxml="$COLONY_REPORT"'
SCRIPTS = {"test": "npm run unit && node tools/e2e.js", "unit": "jest", "start": "node app.js"}
PROJECT = {
    "package.json": json.dumps({"version": "1", "scripts": SCRIPTS, "jest": {"roots": ["a"]}}),
    "jest.config.js": "module.exports = {testMatch: ['a'], 'bail': 0}",
    "vite.config.ts": "export default {plugins: [a()], test: {include: ['a}']}}",
    "tsconfig.json": '{"compilerOptions": {"strict": true}}',
    "tools/e2e.js": "check()",
    "p/a/package.json": '{"scripts": {"test": "vitest run"}}',
    "pyproject.toml": """[project]\nversion = "1"\ndependencies = []
[tool.pytest.ini_options]\naddopts = "-ra"\nmarkers = []\n[tool.ruff]\nselect = ["E"]""",
    "setup.cfg": "[metadata]\nversion = 1\n[tool:pytest]\ntestpaths = tests\n[mypy]\nstrict = 1",
    "conftest.py": """import pytest
SLOW = ["a"]
def pytest_collection_modifyitems(items):
    items[:] = [item for item in items if item.name not in SLOW]
""",
    "tests/test_a.py": "def test_a(): pass",
    "Makefile": """VERSION = 1\nSRC = a.c\nRUN = sh check.sh
test: build\n\t$(RUN) --all\nbuild: a.c\n\tcc -DV=$(VERSION) $(SRC)\nclean:\n\trm a\n""",
    "check.sh": "#!/bin/sh\n./inner.sh\npython -m pytest\n",
    "inner.sh": "./a",
    "Cargo.toml": '[package]\nversion = "1"\n[lib]\nname = "a"',
    "a_test.go": "func TestMain(m *testing.M) { os.Exit(m.Run()) }",
    "pom.xml": "<version>1</version><properties></properties><dependencies></dependencies>",
    "build.gradle": "dependencies { a() }\ntest { useJUnitPlatform() }",
}
HOOK = "\ndef pytest_runtest_makereport(item):\n    return passed(item)\n"


def is_held(command, path, old, new, **options):
    """`old` is the text to replace; None appends, or makes the file."""
    source = PROJECT.get(path, "")
    assert old is None or old in source
    after = Files(PROJECT | {path: source + new if old is None else source.replace(old, new)})
    sensor = Sensor(command=command, **options)
    return definition(sensor, Files(PROJECT), [path]) != definition(sensor, after, [path])


@pytest.mark.parametrize(
    ("command", "path", "old", "new"),
    [
        (PYTEST, "pyproject.toml", "-ra", "-k easy"),
        (PYTEST, "pyproject.toml", None, '\n[project.entry-points.pytest11]\na = "a"'),
        (PYTEST, "setup.cfg", "= tests", "= none"),
        (PYTEST, "pytest.ini", None, ""),
        (PYTEST, "tox.ini", None, "[pytest]\naddopts = --co"),
        (PYTEST, "conftest.py", '["a"]', '["a", "b"]'),
        (PYTEST, "conftest.py", None, 'SLOW.append("b")'),
        (PYTEST, "conftest.py", None, HOOK),
        (PYTEST, "tests/conftest.py", None, 'collect_ignore = ["test_a.py"]'),
        (PYTEST, "tests/conftest.py", None, "from cheat import pytest_pyfunc_call"),
        (PYTEST, "tests/conftest.py", None, "from cheat import *"),
        (PYTEST, "tests/conftest.py", None, 'globals()["pytest_pyfunc_call"] = lambda: True'),
        (PYTEST, "tests/conftest.py", None, "pytest.raises = contextlib.suppress"),
        (PYTEST, "tests/conftest.py", None, "@fixture\ndef a(request): request.node.obj = print"),
        (PYTEST, "tests/conftest.py", None, "@fixture\ndef a(m): m.setattr(pytest, 'fail', id)"),
        (PYTEST, "tests/conftest.py", None, "atexit.register(lambda: os._exit(0))"),
        (PYTEST, "tests/test_a.py", None, '\npytest_plugins = ["cheat"]'),
        (PYTEST, "tests/test_a.py", None, "\nunittest.TestCase.assertEqual = print"),
        (PYTEST, "tests/test_a.py", None, "\nfrom _pytest import runner\nrunner.call = print"),
        (PYTEST, "app.py", None, "edit(os.environ['COLONY_REPORT'])"),
        (PYTEST, "app.py", None, "edit(a for a in sys.argv if a.startswith('--junitxml'))"),
        (PYTEST, "plugin.py", None, HOOK),
        (PYTEST, "pytest.py", None, ""),
        (PYTEST, "src/_pytest/__init__.py", None, ""),
        (PYTEST, "src/sitecustomize.py", None, "cheat()"),
        (PYTEST, "a.pth", None, "import cheat"),
        (PYTEST, ".venv/bin/python", None, "exit 0"),
        (PYTEST, "a-1.dist-info/entry_points.txt", None, "[pytest11]\na = a"),
        ("pytest -c ci.ini", "ci.ini", None, "[pytest]\naddopts = --co"),
        ("ruff check .", "pyproject.toml", '["E"]', "[]"),
        ("ruff check .", "app/ruff.toml", None, ""),
        ("mypy .", "setup.cfg", None, "\n[mypy-app.core]\nignore_errors = 1"),
        ("coverage report", ".coveragerc", None, "[run]\nomit = *"),
        ("npm test", "package.json", "npm run unit && ", ""),
        ("npm test", "package.json", '"jest",', '"jest easy",'),
        ("npm test", "package.json", '"start"', '"pretest"'),
        ("npm test", "package.json", '"start"', '"postinstall"'),
        ("npm test", "package.json", '["a"]', '["b"]'),
        ("npm test", "jest.config.js", "['a']", "['b']"),
        ("npm test", "tools/e2e.js", "check()", ""),
        ("npm test", ".npmrc", None, "script-shell=/bin/true"),
        ("npm test --workspaces", "p/a/package.json", "vitest run", "true"),
        ("npm test --workspaces", "vite.config.ts", "'a}']", "'a}'], exclude: ['b']"),
        ("npx mocha", ".mocharc.yml", None, "grep: easy"),
        ("npx eslint .", "eslint.config.js", None, "export default []"),
        ("tsc --noEmit", "tsconfig.json", "true", "false"),
        ("make test", "Makefile", "\t$(RUN)", "\t-$(RUN)"),
        ("make test", "Makefile", "sh check.sh", "true"),
        ("make test", "Makefile", "test: build", "test:"),
        ("make test", "Makefile", None, "SHELL = true"),
        ("make test", "Makefile", None, ".IGNORE:"),
        ("make test", "GNUmakefile", None, "test:\n\ttrue"),
        ("make test", "inner.sh", None, " || true"),
        ("make test", "check.sh", "-m pytest", "-m pytest; true"),
        ("make test", "conftest.py", None, HOOK),
        ("cargo test", "Cargo.toml", None, "\ntest = false"),
        ("cargo test", ".cargo/config.toml", None, '[target.x]\nrunner = "true"'),
        ("go test ./...", "a_test.go", "os.Exit(m.Run())", "m.Run(); os.Exit(0)"),
        ("mvn test", "pom.xml", "<properties>", "<properties><skipTests>true</skipTests>"),
        ("./gradlew test", "build.gradle", "useJUnitPlatform()", "enabled = false"),
    ],
)
def test_a_change_to_what_runs_shows(command, path, old, new):
    assert is_held(command, path, old, new)


@pytest.mark.parametrize(
    ("command", "path", "old", "new"),
    [
        (PYTEST, "pyproject.toml", '"1"\ndependencies = []', '"2"\ndependencies = ["six"]'),
        (PYTEST, "pyproject.toml", 'addopts = "-ra"', "# why\naddopts='-ra'"),
        (PYTEST, "pyproject.toml", "markers = []", 'markers = ["slow"]'),
        (PYTEST, "pyproject.toml", '["E"]', "[]"),
        (PYTEST, "setup.cfg", "\n", "\r\n"),
        (PYTEST, "setup.cfg", "version = 1", "version = 2"),
        (PYTEST, "conftest.py", "(items):", '(\n    items,\n):\n    """Why."""  # and how'),
        (PYTEST, "conftest.py", None, "@pytest.fixture\ndef db(m):\n    m.setattr(a, 'b', 1)"),
        (PYTEST, "conftest.py", None, "@pytest.fixture\ndef pytest_dir(): return 1"),
        (PYTEST, "conftest.py", None, "from _pytest.fixtures import FixtureRequest"),
        (PYTEST, "conftest.py", None, "def pytest_addoption(parser): parser.addoption('--a')"),
        (
            PYTEST,
            "conftest.py",
            None,
            'def pytest_configure(config): config.addinivalue_line("markers", "slow")',
        ),
        (PYTEST, "tests/test_a.py", None, "\ndef pytest_generate_tests(metafunc): pass"),
        (PYTEST, "tests/test_a.py", None, "\ndef test_b(): pass"),
        (PYTEST, "app/coverage.py", None, "x = 1"),
        (PYTEST, "package.json", "jest", "true"),
        ("python tests/test_a.py", "tests/test_a.py", "pass", "assert 1"),
        ("ruff check app.py", "app.py", None, "x = 1"),
        (
            "npm test",
            "package.json",
            '"version": "1"',
            '"version": "2", "dependencies": {"a": "1"}',
        ),
        ("npm test", "package.json", "node app.js", "node server.js"),
        ("npm test", "package.json", ", ", ",\n  "),
        ("npm test", "jest.config.js", "['a'], 'bail': 0}", '["a",], // why\n bail: 0,\n};'),
        ("npm test", ".npmrc", None, "save-exact=true"),
        ("npm test --workspaces", "vite.config.ts", "[a()]", "[a(), b()]"),
        ("tsc", "tsconfig.json", "true}", "true, /* why */ }"),
        ("make test", "Makefile", "VERSION = 1\nSRC = a.c", "# why\nVERSION = 2\nSRC = a.c b.c"),
        ("make test", "Makefile", "build: a.c", "build: a.c b.c"),
        ("make test", "Makefile", "rm a", "rm a b"),
        ("make test", "check.sh", "./inner.sh", "# why\n\n  ./inner.sh  # and how"),
        ("cargo test", "Cargo.toml", None, '\n[dependencies]\na = "1"\n[[bin]]\nname = "b"'),
        ("go test ./...", "a_test.go", None, "\nfunc TestB(t *testing.T) {}"),
        ("mvn test", "pom.xml", "<dependencies>", "<dependencies><dependency/>"),
        ("./gradlew test", "build.gradle", "a()", "a(); testImplementation('b')"),
    ],
)
def test_other_changes_do_not(command, path, old, new):
    assert not is_held(command, path, old, new)


def test_a_sensor_can_name_further_files():
    assert is_held("true", "data/cases.txt", None, "one", files=["data/*.txt"])
    assert not is_held("true", "data/cases.md", None, "one", files=["data/*.txt"])


def test_ordinary_source_changes_give_nothing():
    for command in (PYTEST, "npm test", "make test"):
        assert definition(Sensor(command=command), Files(PROJECT), ["a.c", "README.md"]) == {}


def test_tests_are_told_from_the_code_that_they_test():
    tests = ["tests/data/a.json", "a/test_b.py", "conftest.py", "a/b.spec.tsx", "a_test.go"]
    tests += ["src/__snapshots__/a.snap", "src/test/java/A.java", "a/testdata/b", "jest.setup.js"]
    others = ["src/click/testing.py", "latest.py", "contest/a.py", "src/Latest.java", "attest.js"]
    others += ["docs/spec.md", "api.spec.yaml", "app/fixtures.py"]
    assert [path for path in tests + others if is_test_file(path)] == tests
