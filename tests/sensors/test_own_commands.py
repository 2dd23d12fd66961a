"""The checks and set-up that are taken from CI workflows and task files."""

import json
from textwrap import indent

import pytest

from colony.sensors.definition import definition
from colony.sensors.detect import detect
from colony.sensors.shell_commands import ReachedScripts
from colony.settings import Sensor
from tests.sensors.files import Files

PYTHON = {"requirements.txt": "six", "app.py": "", "tests/unit/test_a.py": "", "tests/db/a.py": ""}
CI = ".github/workflows/ci.yml"
BOTH = {f"backend/{path}": text for path, text in PYTHON.items()} | {
    "ui/package.json": '{"scripts": {"test": "jest"}, "devDependencies": {"jest": "1"}}',
    "ui/a.test.js": "",
}


def workflow(*steps, on="push", path=CI, **job):
    steps = [{"run": step} if isinstance(step, str) else step for step in steps]
    return {path: json.dumps({"on": on, "jobs": {"a": {"steps": steps, **job}}})}


def own(files, purpose="tests", project=0):
    """Each check's guesses that are not a toolchain's default, with their folder if any."""
    checks = detect(Files(files)).projects[project].checks
    found = [
        [
            f"{guess.sensor.folder}: {guess.sensor.command}".removeprefix(": ")
            for guess in check.guesses
            if not guess.origin.endswith("default")
        ]
        for check in checks
        if check.purpose == purpose
    ]
    return list(filter(None, found))


def test_ci_comes_before_tasks_and_tasks_before_the_default():
    files = PYTHON | workflow("pytest -v") | {"justfile": "test:\n  pytest -q"}
    [check] = detect(Files(files)).projects[0].checks
    assert [guess.origin for guess in check.guesses][:3] == [CI, "justfile", "python's default"]
    assert {guess.sensor.kind for guess in check.guesses} == {"junit"}


@pytest.mark.parametrize(
    ("ci", "expected"),
    [
        (workflow({"run": "pytest", "working-directory": "./backend"}), "backend: pytest"),
        (workflow("pytest", defaults={"run": {"working-directory": "backend"}}), "backend: pytest"),
        (workflow("cd backend\npip install . # a\npytest \\\n  -v"), "backend: pytest -v"),
        (workflow("pytest backend/tests"), "pytest backend/tests"),
        (
            workflow("export B=2 && cd backend; pytest", env={"A": "a b", "NODE_OPTIONS": "-x"}),
            "backend: export A='a b' B=2; pytest",
        ),
        (
            workflow(
                {"run": "pytest -x", "if": "runner.os == 'Windows'"},
                {"run": "pytest -s", "if": "${{ matrix.os != 'ubuntu' }}"},
                {"run": "pytest", "working-directory": "${{ matrix.part }}"},
                strategy={"matrix": {"os": ["macos", "ubuntu"], "part": ["backend", "other"]}},
                **{"runs-on": "${{ matrix.os }}"},
            ),
            "backend: pytest",
        ),
        (
            workflow({"uses": "./.github/actions/t", "with": {"at": "backend"}})
            | {".github/actions/t/action.yml": "runs:\n steps:\n - run: cd ${{inputs.at}}; pytest"},
            "backend: pytest",
        ),
        (
            workflow(uses="./.github/workflows/t.yml")
            | workflow("cd backend && pytest", on="workflow_call", path=".github/workflows/t.yml"),
            "backend: pytest",
        ),
        (
            workflow("cd backend\nif true; then\n  pytest\nfi"),
            "backend: bash -ec 'if true; then\n  pytest\nfi'",
        ),
        (
            {
                ".gitlab-ci.yml": ".a: &a\n  variables: {A: b}\n"
                ".b:\n  before_script: [cd backend]\n"
                "unit:\n  <<: *a\n  extends: .b\n  script: [pip install ., pytest]"
            },
            "backend: export A=b; pytest",
        ),
    ],
)
def test_a_step_runs_where_and_as_ci_runs_it(ci, expected):
    assert own(BOTH | ci) == [[expected]]


@pytest.mark.parametrize(
    "files",
    [
        workflow({"run": "pytest", "env": {"KEY": "${{ secrets.KEY }}"}}),
        workflow("pytest", env={"KEY": "${{ secrets.KEY }}"}),
        workflow("pytest", path=".github/workflows/release.yml"),
        workflow("pytest", on={"push": {"tags": ["v*"]}}),
        workflow("pytest", on="schedule"),
        workflow("pytest", **{"runs-on": "windows-latest"}),
        workflow("pytest --splits 4 --group 1"),
        workflow("pytest || true"),
        workflow("pytest ${{ steps.a.outputs.files }}"),
        workflow("docker compose run app pytest"),
        workflow("pip install tox"),
        workflow("pytest tests/e2e"),
        workflow({"name": "Test the server", "run": "curl localhost"}),
        workflow("./a.sh") | {"a.sh": "pytest\nsh b.sh", "b.sh": "aws s3 sync . s3://a"},
        {"Makefile": "RUN = sudo -E\ntest:\n\t$(RUN) pytest"},
        {"Makefile": "test: ship\n\tpytest\nship:\n\tgit push"},
        {"Makefile": "test:\n\tblack .\n\tpytest"},
        {"Makefile": "test:\n\t@echo none yet"},
        {"justfile": "test: && deploy\n  pytest\ndeploy:\n  python a.py"},
        {"justfile": "test name:\n  pytest {{name}}"},
        {"justfile": "test-e2e:\n  pytest tests/db"},
        {"Taskfile.yml": "tasks:\n  test: {deps: [up], cmd: pytest}\n  up: docker compose up"},
        {".gitlab-ci.yml": "a:\n  environment: live\n  script: pytest"},
        workflow("pytest", environment="live"),
        workflow({"uses": "aws-actions/configure-aws-credentials@v4"}, "pytest"),
        workflow('echo "KEY=${{ secrets.KEY }}" >> $GITHUB_ENV', "pytest"),
        workflow({"run": "pytest", "if": "github.ref == 'refs/heads/main'"}),
        workflow("make") | {"Makefile": ".DEFAULT_GOAL := b\ndev:\n\tpytest\nb:\n\tgit push"},
        {"Makefile": "NEXT = ship\ntest: $(NEXT)\n\tpytest\nship:\n\tgit push"},
        {"Makefile": "test:\n\tpytest --key $(API_TOKEN)"},
        {"Makefile": "test:\n\tpytest\n\tcurl -X POST https://example.com/hook"},
        {"Makefile": "test:\n\tpytest\n\t./gradlew publishAllPublications"},
        {"Makefile": "test:\n\tpytest\n\tpython a.py", "a.py": "run(['git', 'push'])"},
        {"test.sh": "pytest; echo a#b; git push"},
    ],
)
def test_what_is_never_taken(files):
    assert own(PYTHON | files) == []


def test_a_job_with_services_comes_after_the_default():
    files = PYTHON | workflow("pytest", services={"db": {"image": "postgres"}})
    [check] = detect(Files(files)).projects[0].checks
    assert (check.guesses[0].origin, check.guesses[-1].origin) == ("python's default", CI)


def test_each_part_of_a_suite_is_a_check_unless_a_step_runs_it_all():
    parts = ["pytest tests/unit", "pytest tests/db"]
    assert own(PYTHON | workflow(*parts)) == [[part] for part in parts]
    assert own(PYTHON | workflow(*parts, "pytest")) == [["pytest", *parts]]


def test_a_task_that_aggregates_others_does_not_run_them_twice():
    makefile = "check: style unit\nstyle:\n\tflake8\nunit:\n\tpytest\n"
    sensors = detect(Files(PYTHON | workflow("make check") | {"Makefile": makefile})).sensors
    assert {name: s.command for name, s in sensors.items()} == {
        "tests": "make unit",
        "lint": "make style",
    }


def test_a_task_for_two_projects_is_one_sensor_and_is_not_for_a_scope_with_one():
    files = Files(BOTH | {"Makefile": "test:\n\t(cd backend && pytest) && cd ui && npm test"})
    assert detect(files).sensors == {"tests": Sensor(kind="junit", command="make test")}
    assert [sensor.folder for sensor in detect(files, "ui").sensors.values()] == ["ui"]


def test_what_a_task_runs_counts_before_its_name():
    files = PYTHON | {"Makefile": "lint:\n\tmypy app.py\nverify:\n\tpytest\n"}
    assert (own(files, "types"), own(files, "lint")) == ([["make lint"]], [])
    assert own(files) == [["make verify"]]


def test_a_language_with_no_module_has_its_ci_commands():
    files = {"mix.exs": "", "lib/a.ex": "", "test/a_test.exs": ""}
    detected = detect(Files(files | workflow("mix deps.get", "mix test")))
    assert (detected.setup, detected.sensors["tests"].command) == ("mix deps.get", "mix test")


def test_tests_are_also_tried_after_the_build_that_ci_runs_first():
    files = {"CMakeLists.txt": "", "a.c": "", "tests/a.c": ""}
    steps = ["cmake -B out", "cmake --build out", "ctest --test-dir out"]
    assert own(files | workflow(*steps)) == [[steps[-1], " && ".join(steps)]]


def test_setup_is_the_default_with_what_ci_generates_and_then_cis_own():
    steps = ["npm i -g npm", "sudo apt-get install a", "npm ci", "npx prisma generate", "npm test"]
    files = BOTH | workflow(*steps, defaults={"run": {"working-directory": "ui"}})
    generate, default, cis = detect(Files(files)).projects[1].setups[:3]
    assert generate.command == f"{default.command} && npx prisma generate"
    assert (cis.command, cis.origin, cis.folder) == ("npm ci && npx prisma generate", CI, "ui")


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))


@pytest.mark.parametrize(
    "text",
    [
        "[" * 5000,
        "\0",
        "- a",
        "? [a]\n: b",
        "on: push\njobs: {a: 1, b: {steps: [1, {run: [a]}], strategy: a, env: [], uses: []}}",
        "on: [[push]]\ntasks: {test: {cmds: [[a]], deps: {a: b}}}\na: {script: {}, extends: [[]]}",
        f"on: push\njobs: {{a: {{uses: ./{CI}}}, b: {{uses: ./{CI}}}}}",
        "includes: {a: {taskfile: ., flatten: true}}\ntasks: {test: {deps: [test, b, 'a:a:b']}}",
        f"{BOMB}on: *a60",
        f"a:\n{indent('b: c', ' ') * 100_000}",
    ],
    ids=range(10),
)
def test_bad_yaml_is_ignored(text):
    files = PYTHON | dict.fromkeys([CI, ".gitlab-ci.yml", "Taskfile.yml"], text)
    assert own(files) == []


JUSTFILE = """set working-directory := 'backend'
flags := "-q"
alias t := test
# Runs the tests
test *more: prepare
    pytest {{flags}} {{more}}
prepare:
    sh prepare.sh
serve:
    python app.py
"""
TASKFILE = """includes:
  api: {taskfile: backend, dir: backend}
tasks:
  test: {desc: Runs the tests, cmds: [{task: 'api:unit'}]}
  serve: python app.py
"""
TASKS = BOTH | {
    "justfile": JUSTFILE,
    "Taskfile.yml": TASKFILE,
    "backend/Taskfile.yml": "vars: {FLAGS: -q}\ntasks:\n  unit: pytest {{.FLAGS}}",
    "backend/prepare.sh": "true",
    "backend/checks.ini": "[pytest]\na = 1",
}


@pytest.mark.parametrize(
    ("folder", "command", "path", "old", "new", "is_held"),
    [
        ("", "just t", "justfile", "pytest", "true", True),
        ("", "just t", "justfile", '"-q"', '"--co"', True),
        ("ui", "just test", "backend/prepare.sh", "true", "false", True),
        ("", "just test", "justfile", "app.py", "server.py", False),
        ("", "just test", "justfile", "Runs the", "All", False),
        ("", "task test", "backend/Taskfile.yml", "-q", "--co", True),
        ("", "task test", "Taskfile.yml", "dir: backend", "dir: ui", True),
        ("", "task test", "Taskfile.yml", "app.py", "server.py", False),
        ("", "task test", "Taskfile.yml", "Runs the", "All", False),
        ("ui", "npm test", "ui/package.json", '"jest"}', '"true"}', True),
        ("backend", "pytest -c checks.ini", "backend/checks.ini", "1", "2", True),
    ],
)
def test_an_edit_to_what_a_task_runs_changes_the_definition(
    folder, command, path, old, new, is_held
):
    sensor, edited = Sensor(command=command, folder=folder), TASKS[path].replace(old, new)
    assert edited != TASKS[path]
    before, after = (definition(sensor, Files(f), [path]) for f in (TASKS, TASKS | {path: edited}))
    assert (before != after) == is_held


def test_tasks_are_followed_into_their_folders():
    assert own(TASKS) == [["just test"]]
    assert own(TASKS | {"justfile": ""}) == [["task test"]]
    assert own(TASKS, project=1) == [["ui: npm test"]]


def test_a_hash_starts_a_comment_only_at_the_start_of_a_word():
    [command] = ReachedScripts("turbo run web#test 'a #b' # it's; git push", Files()).commands
    assert command.words == ["turbo", "run", "web#test", "a #b"]


@pytest.mark.parametrize(
    ("path", "code", "runs_rake"),
    [
        ("Rakefile", "# To deploy, ask.\nfiles.push(1)", True),
        ("Rakefile", "task test: :release", False),
        ("rakelib/a.rake", 'task(:test) { sh "gem push a.gem" }', False),
    ],
)
def test_rake_runs_only_if_none_of_its_code_mentions_shipping(path, code, runs_rake):
    files = {"Rakefile": "", "a.rb": "", "test/a_test.rb": "", path: code}
    files["Rakefile"] += "\nRake::TestTask.new"
    [check] = detect(Files(files)).projects[0].checks
    assert any("rake" in guess.sensor.command for guess in check.guesses) == runs_rake


def test_install_scripts_that_deploy_are_skipped():
    manifest = {"scripts": {"postinstall": "prisma migrate deploy"}, "dependencies": {"a": "1"}}
    [project] = detect(Files({"package.json": json.dumps(manifest), "a.js": ""})).projects
    assert {"--ignore-scripts" in step.command for step in project.setups} == {True}


def test_a_build_that_checks_types_stands_for_both_and_gives_way_to_the_checker():
    manifest = {"scripts": {"build": "tsc && vite build"}, "dependencies": {"typescript": "5"}}
    files = Files({"package.json": json.dumps(manifest), "tsconfig.json": "{}", "a.ts": ""})
    detected = detect(files)
    assert [sensor.command for sensor in detected.sensors.values()] == ["npm run build"]
    assert detected.projects[0].checks[0].guesses[-1].sensor.command == "tsc --noEmit"


@pytest.mark.parametrize(("build", "is_taken"), [("next build", True), ("vercel --prod", False)])
def test_the_tasks_that_turborepo_runs_first_must_stay_inside_too(build, is_taken):
    files = {
        "package.json": '{"workspaces": ["web"], "scripts": {"test": "turbo run test"}}',
        "turbo.json": '{"tasks": {"test": {"dependsOn": ["^build"]}}}',
        "web/package.json": json.dumps({"scripts": {"test": "jest", "build": build}}),
        "web/a.test.js": "",
    }
    assert own(files) == ([["npm test"]] if is_taken else [])
