import json
import shutil
import sys

import pytest

from colony.errors import ColonyError
from colony.jobs.attempt import Attempt, Start
from colony.jobs.context import Interrupted
from colony.jobs.sensors import SensorJob, run_sensors
from colony.jobs.slot import Slot
from colony.sandbox.shell import run_shell
from colony.settings import Sensor
from tests.support.repos import git, write

pytestmark = pytest.mark.slow


# Like a package manager: it installs what the manifest lists, and counts its own runs.
INSTALL = """mkdir -p deps && for name in $(cat requirements.txt); do echo real > deps/$name; done
[ $COLONY_SLOT = gate ] && cache=gate || cache=agents
echo run >> "$COLONY_WORKTREE/../../cache/$cache/runs"
"""
FILES = {"requirements.txt": "one", "install.sh": INSTALL, "app.txt": "first"}
SETUP = {"setup": "sh install.sh"}


def runs(made, cache="gate"):
    return len((made.context.work / "cache" / cache / "runs").read_text().split())


def printed(made, command, **options):
    reading = made.measure(command, kind="exit", **options)
    assert reading.ran, reading.output
    return reading.output.split()


def test_setup_runs_again_only_when_what_it_reads_changes(project):
    made = project(FILES, workspace=SETUP)
    made.slot()
    made.commit({"app.txt": "second"})
    slot = made.slot()
    assert runs(made, "agents") == 1
    assert (slot.worktree.path / "deps/one").exists()
    for count, change in enumerate([{"requirements.txt": "two"}, {"install.sh": f"{INSTALL}:"}], 2):
        made.commit(change)
        made.slot()
        assert runs(made, "agents") == count
    made.context.settings.workspace.setup = "sh install.sh again"
    made.slot()
    assert runs(made, "agents") == 4


@pytest.mark.parametrize("damage", [{"deps/one": "edited"}, None])
def test_setup_runs_again_after_an_agent_changed_or_deleted_the_packages(project, damage):
    made = project(FILES, workspace=SETUP)
    slot = made.slot()
    write(slot.worktree.path, damage) if damage else shutil.rmtree(slot.worktree.path / "deps")
    slot.capture()
    made.slot()
    assert runs(made, "agents") == 2


def test_a_refused_candidates_packages_do_not_linger(project):
    made = project(FILES, workspace=SETUP)
    refused = made.candidate({"requirements.txt": "one two"})
    assert printed(made, "ls deps", at=refused) == ["one", "two"]
    assert printed(made, "ls deps") == ["one"]


@pytest.mark.parametrize("sandboxed", sorted({False, bool(shutil.which("bwrap"))}))
@pytest.mark.parametrize(
    ("tampering", "setups"),
    [
        ("cp -p deps/one $$; echo fake > deps/one; touch -r $$ deps/one", 2),
        ("mv deps/one deps/two", 2),
        ("mv deps other; ln -s other deps", 2),
        ("mkdir -p deps/.cache/deep; echo x > deps/.cache/deep/x; echo x > deps/extra", 1),
    ],
)
def test_a_test_cannot_change_the_packages_of_later_runs(project, tampering, setups, sandboxed):
    made = project(FILES, workspace=SETUP, sandboxed=sandboxed)
    printed(made, tampering)
    assert printed(made, "ls -A deps; cat deps/one") == ["one", "real"]
    assert runs(made) == setups


def test_a_candidate_that_tracks_what_setup_made_is_tested_as_it_is(project):
    made = project(FILES, workspace=SETUP)
    printed(made, "true")
    tracking = made.candidate({"deps/own": "mine"})
    assert printed(made, "cat deps/one deps/own", at=tracking) == ["real", "mine"]
    assert printed(made, "ls deps") == ["one"]


def test_a_sensor_sees_nothing_that_an_earlier_one_wrote(project):
    made = project({**FILES, ".gitignore": "*.log"}, workspace=SETUP)
    sensors = {
        "first": Sensor(command='echo edit > app.txt; touch new a.log "$TMPDIR/note"'),
        "second": Sensor(command='cat app.txt; ls new a.log "$TMPDIR/note" 2>/dev/null'),
    }
    readings = run_sensors(
        SensorJob(commit=made.head, sensors=sensors), made.context, lambda: False
    )
    assert (readings["first"].ok, readings["second"].output) == (True, "first")


def test_sensors_see_tracked_files_as_committed_whatever_setup_did(project):
    made = project(FILES, workspace={"setup": "echo rewritten > app.txt"})
    assert printed(made, "cat app.txt") == ["first"]


@pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")
def test_jobs_cannot_write_the_record_the_checkout_or_the_gates_caches(project):
    made = project(FILES, workspace=SETUP)
    printed(made, "true")
    work = made.context.work
    attempt = 'for file in {}; do (echo x >> "$file") 2>/dev/null && echo "$file"; done; true'
    targets = f'../installed.json ../bin/python "{made.path}/app.txt" "{work}/cache/gate/pip/x"'
    assert printed(made, attempt.format(targets)) == []
    sandbox = made.slot().sandbox()
    targets += f' "{work}/cache/gate/x" "{work}/gate/tree/deps/one"'
    assert run_shell(attempt.format(targets), sandbox, 30, lambda: False).output == ""


def test_only_the_agents_work_is_captured(project):
    setup = "echo made > package-lock.json; echo edited > app.txt; mkdir out; echo a > out/made"
    made = project(FILES, workspace={"setup": setup, "copy": [".env", "keys/*"]})
    write(made.path, {".env": "KEY=1", "keys/a[1].pem": "key"})
    slot = made.slot()
    assert (slot.worktree.path / "keys/a[1].pem").read_text() == "key"
    litter = ["a/__pycache__/a.pyc", "node_modules/a.js", ".venv/pyvenv.cfg", ".pytest_cache/v"]
    litter += [".coverage", "a.egg-info/PKG-INFO", ".bashrc", ".mcp.json"]
    work = ["a/__init__.py", "keys/README", "out/mine", "src/target/mod.rs"]
    write(slot.worktree.path, dict.fromkeys(litter + work, "") | {".env": "KEY=2"})
    # A new Slot is all that a process has after a crash.
    assert made.captured(Slot(made.context, "0")) == work

    slot = made.slot()
    assert made.captured(slot) == []
    assert (slot.worktree.path / "out/made").exists()
    assert not (slot.worktree.path / "out/mine").exists()
    write(slot.worktree.path, {"package-lock.json": "changed"})
    assert made.captured(slot) == ["package-lock.json"]


@pytest.mark.skipif(not shutil.which("npm"), reason="needs npm")
def test_carried_work_is_set_up_and_captured(project):
    made = project({"README.md": ""})
    local = {"package.json": json.dumps({"dependencies": {"own": "file:own"}})}
    carried = made.candidate(local | {"own/package.json": '{"name": "own", "version": "1.0.0"}'})
    slot = made.slot(tree=made.repo.tree(carried))
    assert (slot.worktree.path / "node_modules/own").exists()
    assert made.captured(slot) == ["own/package.json", "package.json"]
    assert "node_modules" not in git(slot.worktree.path, "status", "--short")


def test_changing_task_keeps_packages_and_scratch(project):
    made = project(FILES, workspace=SETUP)
    slot = made.slot()
    (slot.scratch / "session").touch()
    slot.reset(made.commit({"app.txt": "second"}))
    assert (slot.worktree.path / "deps/one").exists()
    assert (slot.scratch / "session").exists()
    assert made.captured(slot) == []


@pytest.mark.parametrize(
    ("workspace", "cause"),
    [
        ({"setup": "echo no such package; exit 3"}, "no such package"),
        ({"setup": "sleep 30", "setup_seconds": 0.1}, "workspace.setup_seconds"),
    ],
)
def test_failed_setup_is_told_and_tried_again(project, workspace, cause):
    made = project(FILES, workspace=workspace)
    for _ in range(2):
        reading = made.measure("true", kind="exit")
        assert not reading.ran
        assert cause in reading.output


def test_cancelled_setup_is_not_taken_for_done(project):
    made = project(FILES, workspace={"setup": "touch begun; sleep 0.5; touch done"})
    slot = Slot(made.context, "0")
    with pytest.raises(Interrupted):
        slot.prepare(made.head, clean=False, cancelled=(slot.worktree.path / "begun").exists)
    assert (made.slot().worktree.path / "done").exists()


def test_every_slot_has_its_own_ports(project):
    made = project(FILES, workspace={"first_port": 65000, "ports": 100})
    ranges = [
        Slot(made.context, n).sandbox().env["COLONY_PORTS"] for n in ("gate", "watch", "0", "1")
    ]
    assert ranges == ["65000-65099", "65100-65199", "65200-65299", "65300-65399"]
    assert printed(made, "echo $COLONY_SLOT $COLONY_PORT") == ["gate", "65000"]
    with pytest.raises(ColonyError, match="first_port"):
        Slot(made.context, "3").sandbox()


@pytest.mark.skipif(sys.platform != "linux", reason="macOS refuses such names")
def test_file_names_that_are_not_utf8_survive_setup_and_saving(project):
    made = project({"app.txt": ""}, workspace={"setup": r"""touch "$(printf 'made\351')" """})
    slot = Slot(made.context, "0")
    attempt = Attempt(made.context, slot, "refs/colony/test/1")
    attempt.begin(Start(tip=made.head), lambda: False)
    (slot.worktree.path / "caf\udce9").touch()
    assert json.loads(attempt.save().model_dump_json())["files"] == ["caf\\udce9"]


@pytest.mark.skipif(not shutil.which("mvn"), reason="Maven is not installed")
def test_maven_uses_the_slots_cache_though_its_path_has_a_space(project):
    made = project({"app.txt": ""})
    command = "mvn -X -o -B validate 2>&1 | grep 'Using local repository'"
    assert "work area/cache/gate/maven/repository" in made.measure(command, kind="exit").output
