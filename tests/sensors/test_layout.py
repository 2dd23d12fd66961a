import json

import pytest

from colony.sensors.detect import affects_setup, detect
from colony.sensors.subprojects import is_code, owner
from colony.sensors.testfiles import is_runnable_test
from tests.sensors.files import Files


def package(folder, test="node --test", **fields):
    manifest = json.dumps({"scripts": {"test": test} if test else {}, **fields})
    files = {"package.json": manifest, "a.js": "", "a.test.js": ""}
    return {f"{folder}/{path}".lstrip("/"): text for path, text in files.items()}


def python(folder):
    files = {"requirements.txt": "six", "app.py": "", "tests/test_app.py": ""}
    return {f"{folder}/{path}".lstrip("/"): text for path, text in files.items()}


def names(files, scope=""):
    return [project.name for project in detect(Files(files), scope).projects]


def test_each_folder_with_a_marker_is_a_project_with_its_own_setup_and_sensor():
    detected = detect(Files(python("backend") | package("web/ui") | {"tools/x.rb": ""}))
    backend, ui = detected.projects
    assert (backend.name, ui.name) == ("backend (python)", "web/ui (node)")
    assert (backend.sources, backend.tests) == (["backend/app.py"], ["backend/tests/test_app.py"])
    assert [step.folder for step in backend.setups[:1]] == ["backend"]
    folders = {name: sensor.folder for name, sensor in detected.sensors.items()}
    assert folders == {"tests-backend": "backend", "tests-web-ui": "web/ui"}


def test_code_goes_to_the_nearest_project_of_its_toolchain():
    files = python("") | python("worker") | package("ui") | {"ui/make.py": "", "setup.py": ""}
    projects = detect(Files(files)).projects
    assert projects[0].sources == ["app.py", "ui/make.py"]
    paths = ["new.py", "worker/deep/new.py", "workers/new.py", "ui/new.ts", "new.js", "ui/a.md"]
    owners = [(found := owner(projects, path)) and found.folder for path in paths]
    assert owners == ["", "worker", "", "ui", None, None]
    assert (is_code("a/b.ex"), is_code("README.md")) == (True, False)


@pytest.mark.parametrize(
    "folder", ["examples/a", "vendor/a", "tests/fixtures/a", "templates/a", ".github/a", "e2e"]
)
def test_what_a_repository_only_carries_is_no_project(folder):
    [project] = detect(Files(package("") | package(folder))).projects
    assert project.sources == ["a.js"]


def test_a_supporting_folder_is_a_project_if_it_has_tests_or_ci_tests_it_or_it_is_alone():
    site = {"docs/package.json": "{}", "docs/a.js": ""}
    assert names(python("") | site) == [". (python)"]
    assert names(python("") | package("docs")) == [". (python)", "docs (node)"]
    assert affects_setup("docs/a.test.js")
    assert names(python("shop_example")) == ["shop_example (python)"]
    step = "{run: npm test, working-directory: examples/a}"
    workflow = {".github/workflows/ci.yml": f"on: push\njobs: {{a: {{steps: [{step}]}}}}"}
    assert "examples/a (node)" in names(python("") | package("examples/a") | workflow)


def test_a_list_of_packages_inside_a_project_is_no_project():
    lists = {"tests/requirements.txt": "six", "libraries/requirements.txt": "six"}
    [project] = detect(Files(python("") | lists)).projects
    assert project.tests == ["tests/test_app.py"]


def test_tests_or_a_main_language_need_no_marker():
    assert names({"test_a.py": ""} | package("ui")) == [". (python)", "ui (node)"]
    assert names({"a.c": "", "b.c": "", "make.py": ""}) == [". (c)"]
    assert names({"README.md": ""}) == []


def test_members_have_their_roots_setup_and_its_sensors_first():
    root = package("", "vitest run", workspaces=["apps/*"], devDependencies={"vitest": "1"})
    top, docs, web = detect(Files(root | package("apps/docs") | package("apps/web"))).projects
    assert top.setups
    assert top.setups == docs.setups == web.setups
    guesses = web.checks[0].guesses
    assert guesses[0] == top.checks[0].guesses[0]
    assert guesses[-1].sensor.folder == "apps/web"


def test_the_tests_around_a_nested_project_are_its_last_guess():
    outer, inner = detect(Files(python("") | python("worker"))).projects
    guesses = inner.checks[0].guesses
    assert (guesses[0].sensor.folder, guesses[-1]) == ("worker", outer.checks[0].guesses[-1])


def test_a_scope_keeps_the_projects_in_it_or_else_the_nearest_around_it():
    files = python("") | package("services/cart") | python("services/pay")
    assert names(files, "services") == ["services/cart (node)", "services/pay (python)"]
    assert names(files, "services/cart/src") == ["services/cart (node)"]
    assert names(files, "notes") == [". (python)"]


def test_a_script_that_the_projects_commands_run_is_not_a_source():
    files = {"Makefile": "test:\n\tpython check.py", "check.py": "", "calc.py": ""}
    [project] = detect(Files(files)).projects
    assert project.sources == ["calc.py"]


def test_tests_in_other_languages_are_recognised():
    tests = ["test/CalcTest.php", "test/calc_test.exs", "test/calc_test.nim", "test/runtests.jl"]
    others = ["test/test_data.json", "test/helper.nim", "src/latest.nim", "tests/data/test.xyz"]
    assert [path for path in tests + others if is_runnable_test(path)] == tests


def test_the_files_that_decide_setup():
    paths = ["a/package.json", "a/mix.exs", ".github/workflows/ci.yml", ".gitlab-ci.yml"]
    paths += ["justfile", "a/Taskfile.yml", "Makefile"]
    assert [path for path in [*paths, "a.js", "tests/test_a.py"] if affects_setup(path)] == paths
