"""Workers and schedulers that come, go and fail, on loopback."""

import shutil

import pytest

from colony.records import Decided, TurnEnded
from tests.cluster.support import STAY, Dask, alive, endings, finished, noted
from tests.support.clis import CLIS, cli_environment
from tests.support.colonies import SENSOR, until
from tests.support.model import Model, say, shell

LEASE = "[cluster]\nlease_seconds = 5\n"


@pytest.fixture
def dask(tmp_path):
    with Dask(tmp_path / "dask") as dask:
        dask.start_scheduler()
        yield dask


def hanging_sensor(colony):
    """Hangs the first time that it sees the first task's change."""
    hang = "if [ -e T-001.txt ] && mkdir {0}/testing; then sleep 600; fi; sh suite"
    return SENSOR.replace("sh suite", hang.format(colony.shared))


def test_a_lost_sensor_run_is_no_verdict_and_an_unfit_latecomer_gets_no_job(colony, dask, tmp_path):
    colony.configure(LEASE, hanging_sensor(colony))
    colony.tasks("One")
    dask.joined(first := dask.start_worker())
    run = colony.start("--cluster", dask.address)
    colony.reached("testing")
    first.kill()

    (bare := tmp_path / "bin").mkdir()
    (bare / "sh").symlink_to(shutil.which("sh"))
    dask.start_worker(env={**dask.environment(), "PATH": str(bare)})
    assert "git" in until(lambda: noted(colony, "Not using the worker"))[0]
    until(lambda: "waiting for a usable worker" in colony.run("status"))
    assert colony.events(Decided) == []

    dask.start_worker()
    finished(colony, run, 0)
    assert [decided.result for decided in colony.events(Decided)] == ["landed"]
    assert endings(colony, "T-001") == ["finished"]


@pytest.mark.parametrize("by", ["stop", "deadline"])
def test_a_wait_for_a_worker_can_be_ended(colony, dask, by):
    """The worker dies with a change at the gate, which neither of these cancels."""
    colony.configure(LEASE, hanging_sensor(colony))
    colony.tasks("One")
    dask.joined(worker := dask.start_worker())
    run = colony.start("--cluster", dask.address, *(["--for", "6s"] if by == "deadline" else []))
    until(lambda: (colony.shared / "testing").exists() or run.poll() is not None)
    worker.kill()
    if by == "stop":
        until(lambda: noted(colony, "No worker is usable"))
        colony.run("stop")
    assert finished(colony, run, 3).outcome == "stopped"
    assert colony.events(Decided) == []


def test_a_lost_scheduler_ends_the_run_and_the_agent(colony, dask):
    colony.configure(LEASE)
    colony.tasks("One")
    colony.agent(f"{STAY}stay a")
    dask.joined(dask.start_worker())
    run = colony.start("--cluster", dask.address)
    colony.reached("a")
    dask.scheduler.kill()
    assert "Lost the Dask scheduler" in finished(colony, run, 1).reason
    until(lambda: not alive(colony, "a"))
    assert (colony.statuses(), colony.task("T-001").attempts) == (["open"], 0)


def test_the_real_clis_use_the_workers_login_and_not_the_coordinators(colony, dask, tmp_path):
    def script(request):
        done = 'echo work > work.txt && colony plan update "$COLONY_TASK" --status done'
        verdict = "colony plan verdict pass 'It ran. Not checked: nothing'"
        return request.play(
            [shell(verdict if "as validator" in request.prompt else done), say(".")]
        )

    colony.tasks("One")
    colony.configure(f'[roles.validator]\nagent = "{CLIS[1]}"')
    with Model(script) as model:
        dask.joined(dask.start_worker(env=cli_environment(tmp_path / "worker", model.url)))
        colony.build("--cluster", dask.address, "--agent", CLIS[0])
    assert colony.read("work.txt") == "work"
    assert "echo work" in colony.places.transcript(1).read_text()


def test_a_run_does_not_begin_without_a_usable_worker(colony, dask):
    colony.configure("[cluster]\nlease_seconds = 2")
    colony.tasks("One")
    assert "Start one with `dask worker`" in colony.build("--cluster", dask.address, code=1)

    colony.configure()
    older = dask.start_worker("--preload", "import colony; colony.__version__ = '0.0'")
    without = dask.start_worker("--preload", "import sys; sys.modules['colony'] = None")
    dask.joined(older, without)
    output = colony.build("--cluster", dask.address, code=1)
    assert "It has Colony 0.0." in output and "It cannot run this Colony" in output
    assert colony.turns() == []


def test_a_worker_whose_agent_stops_working_is_set_aside(colony, dask):
    settings, workers = colony.path / "colony.toml", []
    settings.write_text(settings.read_text().replace('["sh",', '["agent",'))
    for name in ("one", "two"):
        (folder := colony.shared / name).mkdir()
        (folder / "agent").symlink_to(shutil.which("sh"))
        env = dask.environment()
        workers += [dask.start_worker(env=env | {"PATH": f"{folder}:{env['PATH']}", "BIN": folder})]
    dask.joined(*workers)
    colony.tasks("One", "Two")
    colony.agent("""
        on implementer && touch "$SHARED/$COLONY_TASK" && await T-001 && await T-002
        [ "$COLONY_SLOT" = 0 ] && first removal && rm "$BIN/agent"
    """)
    colony.build("--cluster", dask.address, "--workers", "2")
    validations = [turn.ending for turn in colony.events(TurnEnded) if turn.role == "validator"]
    assert validations == ["lost", "finished"]
    assert len(noted(colony, "Not using the worker")) == 1
