"""A reused worktree gives the results that a new clone with set-up would."""

import json
import shutil
import sys

import pytest

from colony.jobs import setup_run
from colony.jobs.setup import Fingerprint, Installed, SetupCommand
from colony.jobs.slot import Slot
from colony.sandbox.shell import run_shell
from colony.sensors.subprojects import SetupChoice, SetupStep
from tests.support.repos import git, write

pytestmark = pytest.mark.slow


COUNT = 'echo "$(basename "$PWD")" >> "$COLONY_WORKTREE/../../cache/agents/runs"'
GENERATE = f"{COUNT}; git status --short; mkdir node_modules; cat api/*.proto > node_modules/api"
FILES = {"api/a.proto": "a ", "api/README": "", "app.txt": "", "generate.sh": GENERATE}


def runs(made):
    return (made.context.work / "cache/agents/runs").read_text().split()


def shell(slot, command):
    finished = run_shell(command, slot.sandbox(), 30, lambda: False)
    assert finished.code == 0, finished.output
    return finished.stdout.split()


def test_generated_code_follows_its_sources_and_nothing_else(project):
    made = project(FILES, workspace={"setup": "sh generate.sh"})
    steps = [
        ({"app.txt": "first"}, "a", 1),
        ({"app.txt": "second", "api/README": "edited", "new/other.txt": ""}, "a", 1),
        ({"api/a.proto": "edited "}, "edited", 2),
        ({"api/b.proto": "added "}, "edited added", 3),
        ({"api/a.proto": None}, "added", 4),
    ]
    for change, expected, count in steps:
        made.commit(change)
        assert shell(made.slot(), "cat node_modules/api") == expected.split()
        assert len(runs(made)) == count


def test_a_new_file_counts_only_where_setup_took_a_whole_folder(project):
    setup = f"{COUNT}; ls . src > /dev/null; cp -r assets out; cat README.md"
    made = project(
        {"README.md": "a", "assets/a.css": "a", "src/a.py": ""}, workspace={"setup": setup}
    )
    made.slot()
    made.commit({"src/b.py": "", "c.py": ""})
    made.slot()
    assert len(runs(made)) == 1
    made.commit({"assets/deep/b.png": ""})
    assert (made.slot().worktree.path / "out/deep/b.png").exists()


def test_without_access_times_any_change_runs_a_projects_own_setup(project, monkeypatch):
    monkeypatch.setattr(setup_run, "records_reads", lambda folder: False)
    made = project(FILES, workspace={"setup": "sh generate.sh"})
    made.slot()
    made.commit({"app.txt": "edited"})
    made.slot()
    assert len(runs(made)) == 2


def test_only_the_steps_that_a_change_reaches_run_again(project, monkeypatch):
    commands = {
        "api": "cat in > out",
        "web": "cat in ../api/in ../api/out > out",
        "cli": "cp in out",
    }
    steps = [
        SetupStep(id=name, folder=name, command=f"{COUNT}; {command}", manifests=["lock"])
        for name, command in commands.items()
    ]
    monkeypatch.setattr("colony.jobs.setup.steps_for", lambda *_: steps)
    made = project({f"{name}/{file}": "old " for name in commands for file in ("in", "lock")})
    made.slot()
    for change in ({"cli/lock": "new"}, {"api/in": "new "}):
        made.commit(change)
        slot = made.slot()
    assert runs(made) == ["api", "web", "cli", "cli", "api", "web"]
    assert shell(slot, "cat web/out cli/out") == ["old", "new", "new", "old"]


@pytest.mark.skipif(not shutil.which("npm"), reason="needs npm")
def test_a_changed_source_runs_the_install_scripts_and_installs_nothing(project):
    script = "for f in api/*.proto; do cp $f node_modules/; done"
    package = {"dependencies": {"own": "file:own"}, "scripts": {"postinstall": script}}
    own = '{"name": "own", "version": "1.0.0"}'
    made = project(FILES | {"package.json": json.dumps(package), "own/package.json": own})
    installed = made.slot().worktree.path / "node_modules/own"
    before = installed.lstat().st_ctime_ns
    made.commit({"api/a.proto": "edited"})
    assert shell(made.slot(), "cat node_modules/*.proto") == ["edited"]
    assert installed.lstat().st_ctime_ns == before
    made.commit({"api/a.proto": None, "api/b.proto": "other"})
    assert shell(made.slot(), "cat node_modules/*.proto") == ["other"]


def test_setups_edits_to_copied_files_stay_and_follow_the_originals(project):
    setup = f"{COUNT}; echo slot_$COLONY_SLOT >> .env; rm gone"
    made = project(FILES, workspace={"setup": setup, "copy": [".env", "gone", "other"]})
    write(made.path, {".env": "one\n", "gone": "", "other": "one"})
    shell(made.slot(), "echo agent > .env")
    write(made.path, {"other": "two"})
    assert shell(made.slot(), "test ! -e gone && cat .env other") == ["one", "slot_0", "two"]
    assert len(runs(made)) == 1
    write(made.path, {".env": "two\n"})
    slot = made.slot()
    assert shell(slot, "cat .env") == ["two", "slot_0"]
    assert made.captured(slot) == []


@pytest.mark.parametrize("sandboxed", sorted({False, bool(shutil.which("bwrap"))}))
def test_setup_installs_hooks_without_touching_the_users_repository(project, sandboxed):
    hook = 'touch "$(git rev-parse --git-common-dir)/hooks/mine" .git/hooks/other'
    setup = f"git config core.hooksPath .hooks && {hook} && git describe --tags --dirty > version"
    made = project(FILES, workspace={"setup": setup}, sandboxed=sandboxed)
    git(made.path, "tag", "v1")
    config = (made.path / ".git/config").read_text()
    assert shell(made.slot(), "cat version; git rev-parse HEAD") == ["v1", made.head]
    assert (made.path / ".git/config").read_text() == config
    assert not (made.path / ".git/hooks/mine").exists()


def test_a_filter_finds_its_key_for_the_agents_git(project):
    made = project({"app.txt": ""})
    write(made.path, {".git/crypt/key": ""})
    for step in ("clean", "smudge"):
        rotate = 'test -f "$(git rev-parse --git-dir)/crypt/key" && tr a-z n-za-m'
        git(made.path, "config", f"filter.crypt.{step}", rotate)
    git(made.path, "config", "filter.crypt.required", "true")
    made.commit({".gitattributes": "*.ini filter=crypt", "app.ini": "red\n"})
    assert "+oyhr" in shell(made.slot(), "echo blue >> app.ini; git diff HEAD")
    made.slot()
    assert (made.path / ".git/crypt/key").exists()


def test_a_turn_finds_nothing_that_the_last_one_left(project):
    made = project(FILES | {".gitignore": "*.db"}, workspace={"setup": "sh generate.sh"})
    left = ["state.db", "node_modules/extra/index.js", ".venv/lib/a.py", "old/__pycache__/a.pyc"]
    root = made.slot().worktree.path
    write(root, dict.fromkeys([*left, ".mypy_cache/a"], ""))
    made.slot()
    assert [path for path in [*left, "node_modules/extra", "old"] if (root / path).exists()] == []
    assert (len(runs(made)), (root / ".mypy_cache/a").exists()) == (1, True)
    Slot(made.context, "0").prepare(made.head, clean=True, cancelled=lambda: False)
    assert not (root / ".mypy_cache").exists()


@pytest.mark.parametrize(
    ("manifest", "text"),
    [
        ("package.json", '{"dependencies": {"lib": "file:../lib"}}'),
        ("web/package.json", '{"dependencies": {"lib": "link:../../lib"}}'),
        ("Cargo.toml", '[dependencies]\nlib = { path = "../lib" }'),
        ("requirements.txt", "-e ../lib[extra]"),
        ("go.mod", "replace example.com/lib => ../lib"),
    ],
)
def test_a_sibling_dependency_resolves_read_only(project, manifest, text):
    made = project({manifest: text}, workspace={"setup": ""})
    siblings = {"lib/code": "lib ", "lib/requirements.txt": "../base", "base/code": "base"}
    write(made.path.parent, siblings | {"private/code": ""})
    slot = made.slot(at=made.candidate({"requirements-dev.txt": "-e ../private"}))
    assert shell(slot, "test ! -e ../private && cat ../lib/code ../base/code") == ["lib", "base"]
    if made.context.sandboxed:
        shell(slot, "! touch ../lib/new")


def test_an_example_becomes_the_ignored_env_only_when_chosen(project):
    files = {".gitignore": "/.env\nweb/.env", ".env.example": "A=example", "web/.env.sample": "B=1"}
    made = project(files | {"api/.env.example": ""}, workspace={"copy": ["web/.env"]})
    write(made.path, {".env": "A=real", "web/.env": "B=asked"})
    assert not (made.slot().worktree.path / ".env").exists()
    slot = Slot(made.context, "0", SetupChoice(env_examples=True))
    slot.prepare(made.head, clean=True, cancelled=lambda: False)
    assert shell(slot, "test ! -e api/.env && cat .env; echo; cat web/.env") == [
        "A=example",
        "B=asked",
    ]
    assert made.captured(slot) == []


def test_a_sensor_binds_a_socket_in_pytests_folder(project):
    bind = "socket.socket(socket.AF_UNIX).bind(str(tmp_path / 'app.sock'))"
    test = f"import socket\ndef test_the_server_accepts_a_client(tmp_path): {bind}"
    made = project({"test_a.py": test}, workspace={"setup": ""})
    reading = made.measure(f"{sys.executable} -m pytest -q", kind="exit")
    assert reading.ok, reading.output


def test_an_agent_gets_no_production_mode_and_no_hard_links(project, monkeypatch):
    monkeypatch.setenv("NODE_ENV", "production")
    monkeypatch.setenv("NPM_CONFIG_OMIT", "dev")
    env = Slot(project({"a": ""}).context, "0").sandbox().environment()
    assert {"NODE_ENV", "NPM_CONFIG_OMIT"}.isdisjoint(env)
    assert env["npm_config_package_import_method"] == "clone-or-copy"


def test_the_first_code_beside_a_nested_manifest_brings_its_setup(project):
    made = project({"go.mod": "module a", "a.go": "", "tool/go.mod": "module b"})
    old, new = made.head, made.commit({"tool/cmd/b.go": ""})
    setup = SetupCommand.of(made.repo.snapshot(old), None, SetupChoice())
    updated = setup.updated(made.repo, made.context.settings, SetupChoice(), old, new)
    assert [[step.folder for step in each.steps] for each in (setup, updated)] == [
        [""],
        ["", "tool"],
    ]


def test_checking_what_setup_made_deletes_nothing_behind_a_link(tmp_path):
    write(tmp_path, {"tree/a": "", "outside/node_modules/mine": ""})
    (tmp_path / "tree/web").symlink_to(tmp_path / "outside")
    installed = Installed(made=["web/node_modules/"], fingerprint=Fingerprint(newest=0, digest=""))
    assert not installed.is_intact(tmp_path / "tree")
    assert (tmp_path / "outside/node_modules/mine").exists()
