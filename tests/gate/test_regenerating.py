"""Lock files and generated files are made again by the project's own tools, and never merged."""

import json
import shutil
import subprocess

import pytest

from colony.jobs.merge import carry, merge_note
from tests.support.gates import Rig
from tests.support.repos import git, make_repo, write

pytestmark = pytest.mark.slow
GENERATE = "cat parts/* | tr -d '\\n' > all.txt"


def start(tmp_path, files, check, setup="", **settings):
    settings |= {"sensors": {"tests": {"command": check}}, "workspace": {"setup": setup}}
    rig = Rig(make_repo(tmp_path / "project", files), settings)
    rig.gate.start()
    return rig


def parts(rig):
    return [rig.change({f"parts/{name}": name, "all.txt": f"a{name}"}) for name in "cb"]


@pytest.mark.parametrize(
    ("files", "settings"),
    [
        ({}, {"generators": {"all": {"command": GENERATE, "files": ["all.*"]}}}),
        ({".gitattributes": "all.txt linguist-generated", "Makefile": f"gen:\n\t{GENERATE}"}, {}),
    ],
    ids=["configured", "marked"],
)
def test_a_generated_file_is_made_again(tmp_path, files, settings):
    rig = start(tmp_path, files | {"parts/a": "a", "all.txt": "a"}, "test -s all.txt", **settings)
    decisions = rig.gate.submit(parts(rig))
    assert [(d.result, d.regenerated) for d in decisions][1] == ("landed", ["all.txt"])
    assert rig.read("all.txt") == "abc"
    assert rig.revert(decisions[0]).regenerated == ["all.txt"]
    assert rig.read("all.txt") == "ab"


@pytest.mark.parametrize("command", ["exit 1", "true"])
def test_a_generator_that_fails_or_does_nothing_leaves_a_conflict(tmp_path, command):
    generators = {"all": {"command": command, "files": ["all.txt"]}}
    rig = start(tmp_path, {"all.txt": "a"}, "test -s all.txt", generators=generators)
    _, late = rig.gate.submit(parts(rig))
    assert (late.result, late.conflicts) == ("conflict", ["all.txt"])
    note = merge_note(carry(rig.repo, rig.settings, late.change.commit, rig.tip))
    assert "Do not merge all.txt by hand" in note and f"from HEAD and run `{command}`" in note


def made_by(rig, command):
    """Returns the change that a shell command makes of the first commit."""
    subprocess.run(command, shell=True, cwd=rig.checkout, check=True, capture_output=True)
    paths = git(rig.checkout, "diff", "--name-only").split()
    files = {path: (rig.checkout / path).read_text() for path in paths}
    git(rig.checkout, "checkout", ".")
    return rig.change(files, on=rig.repo.resolve("main"))


def locked(tmp_path, files, command):
    """Returns the files with the lock file that a command makes for them."""
    write(folder := tmp_path / "start", files)
    subprocess.run(command, shell=True, cwd=folder, check=True, capture_output=True)
    return {path.name: path.read_text() for path in folder.iterdir() if path.is_file()}


@pytest.mark.install
@pytest.mark.skipif(not shutil.which("npm"), reason="needs npm")
def test_npm_locks_both_new_packages_and_neither_upgrades_nor_forgets_an_upgrade(tmp_path):
    add = "npm install --package-lock-only --no-audit"
    files = locked(tmp_path, {"package.json": '{\n  "name": "p"\n}\n'}, f"{add} escalade@3.1.1")
    rig = start(tmp_path, files, "test -s package.json")
    changes = [made_by(rig, f"{add} {name}") for name in ("ms@2.1.3", "isarray@2.0.5")]
    upgrade = made_by(rig, f"{add} lru-cache@2.7.3 && npm update --package-lock-only escalade")
    decisions = rig.gate.submit([*changes, upgrade])
    assert [d.result for d in decisions] == ["landed", "landed", "conflict"]
    assert (decisions[1].kept_both, decisions[1].regenerated) == (
        ["package.json"],
        ["package-lock.json"],
    )
    packages = json.loads(rig.read("package-lock.json"))["packages"]
    versions = {name.rpartition("/")[2]: each.get("version") for name, each in packages.items()}
    assert versions == {"": None, "escalade": "3.1.1", "isarray": "2.0.5", "ms": "2.1.3"}


@pytest.mark.install
@pytest.mark.skipif(not shutil.which("uv"), reason="needs uv")
def test_uv_locks_both_new_packages_and_upgrades_nothing(tmp_path):
    project = '[project]\nname = "p"\nversion = "1"\nrequires-python = ">=3.9"\n'
    files = {"pyproject.toml": f'{project}dependencies = [\n    "idna>=3",\n]\n'}
    rig = start(tmp_path, locked(tmp_path, files, "uv lock -P idna==3.4"), "uv lock --check")
    changes = [made_by(rig, f"uv add --no-sync {name}") for name in ("six", "mdurl")]
    decisions = rig.gate.submit(changes)
    assert [(d.result, d.regenerated) for d in decisions][1] == ("landed", ["uv.lock"])
    lock = rig.read("uv.lock")
    assert 'name = "idna"\nversion = "3.4"' in lock
    assert '\nname = "six"' in lock and '\nname = "mdurl"' in lock
    undone = rig.revert(decisions[0])
    assert (undone.result, undone.regenerated) == ("landed", ["uv.lock"]), undone.reason
    lock = rig.read("uv.lock")
    assert "six" not in lock and "mdurl" in lock and 'name = "idna"\nversion = "3.4"' in lock
