"""Workers and schedulers that come, go and fail, on loopback."""

import shutil
import time

import pytest

from colony.agents.adapter import CREDIT_FIX
from colony.agents.turn import TurnOutcome
from colony.cluster import workers
from colony.cluster.messages import RunConfig
from colony.cluster.pool import ClusterPool
from colony.errors import ColonyError
from colony.jobs.turn import TurnResult
from colony.journal.events import Decided, TurnEnded
from colony.settings import Settings
from tests.cluster.support import LEASE, STAY, Dask, alive, connect, endings, finished, noted
from tests.support.clis import CLIS, cli_environment
from tests.support.colonies import SENSOR, Colony, until
from tests.support.model import Model, say, shell


@pytest.fixture
def dask(tmp_path):
    with Dask(tmp_path / "dask") as dask:
        dask.start_scheduler()
        yield dask


def hanging_sensor(colony):
    """Hangs the first time that it sees the first task's change."""
    hang = "if [ -e T-001.txt ] && mkdir {0}/testing; then sleep 600; fi; sh suite"
    return SENSOR.replace("sh suite", hang.format(colony.shared))


def test_a_lost_sensor_run_is_no_verdict_and_waits_for_a_fit_worker_or_a_stop(
    colony, dask, tmp_path
):
    first, stopped, runs = dask.start_worker(), Colony(tmp_path / "other"), []
    for each in (colony, stopped):
        each.configure(sensors=hanging_sensor(each))
        each.tasks("One")
        dask.joined(first)
        runs.append(each.start("1", "--cluster", dask.address))
    colony.started += runs
    colony.reached("testing")
    stopped.reached("testing")
    first.kill()

    (bare := tmp_path / "bin").mkdir()
    (bare / "sh").symlink_to(shutil.which("sh"))
    dask.start_worker(env={**dask.environment(), "PATH": str(bare)})
    until(lambda: noted(stopped, "No worker is usable"))
    stopped.run("stop")  # This cancels no change that is at the gate.
    assert finished(stopped, runs[1], 3).outcome == "stopped"
    assert "git" in until(lambda: noted(colony, "Not using the worker"))[0]
    until(lambda: "waiting for a usable worker" in colony.run("status"))
    assert colony.events(Decided) == stopped.events(Decided) == []

    dask.start_worker()
    finished(colony, runs[0], 3)
    assert [decided.result for decided in colony.events(Decided)] == ["landed"]
    assert endings(colony, "T-001") == ["finished"]


def test_a_lost_scheduler_ends_the_run_and_the_agent(colony, dask):
    worker = dask.start_worker()
    colony.configure(f"[cluster]\nlease_seconds = {LEASE}")
    colony.tasks("One")
    colony.agent(f"{STAY}stay a")
    dask.joined(worker)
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
    assert "echo work" in colony.paths.transcript(1).read_text()


def test_a_run_does_not_begin_without_a_usable_worker(colony, dask, monkeypatch):
    def refusal():
        with connect(colony, dask) as pool, pytest.raises(ColonyError) as error:
            pool.check([])
        return str(error.value)

    with monkeypatch.context() as patch:
        patch.setattr(workers, "JOIN_SECONDS", 0)
        assert "Start one with `dask worker`" in refusal()
    older = dask.start_worker("--preload", "import colony; colony.__version__ = '0.0'")
    without = dask.start_worker("--preload", "import sys; sys.modules['colony'] = None")
    dask.joined(older, without)
    text = refusal()
    assert "It has Colony 0.0." in text and "It cannot run this Colony" in text


def test_a_worker_whose_agent_stops_working_gets_no_turns(colony, dask):
    settings, workers = colony.path / "colony.toml", []
    settings.write_text(settings.read_text().replace('["sh",', '["agent",'))
    for name in ("one", "two"):
        (folder := colony.shared / name).mkdir()
        (folder / "agent").symlink_to(shutil.which("sh"))
        env = dask.environment()
        workers += [dask.start_worker(env=env | {"PATH": f"{folder}:{env['PATH']}", "BIN": folder})]
    colony.tasks("One", "Two")
    dask.joined(*workers)
    colony.agent("""
        on implementer && touch "$SHARED/$COLONY_TASK" && await T-001 && await T-002
        [ "$COLONY_SLOT" = 0 ] && first removal && rm "$BIN/agent"
    """)
    colony.build("--cluster", dask.address, "--workers", "2")
    validations = [turn.ending for turn in colony.events(TurnEnded) if turn.role == "validator"]
    assert validations == ["lost", "finished"]
    assert len(noted(colony, "No turns at")) == 1 and not noted(colony, "Not using the worker")


def test_a_tasks_turns_that_are_lost_side_by_side_count_as_one_loss():
    pool, sent = ClusterPool(None, None, None), time.monotonic()
    for _ in range(8):
        pool._count_loss("turn for T-001", sent)
    for _ in range(3):
        pool._count_loss("turn for T-001", time.monotonic())
    with pytest.raises(ColonyError, match="lost 5 times in a row"):
        pool._count_loss("turn for T-001", time.monotonic())


def test_a_refused_worker_is_tried_again_before_it_is_set_aside():
    config = RunConfig("project", Settings(), sandboxed=True, lease_seconds=600)
    one, other = (workers.RemoteWorker(name, 1, None, config, ready=True) for name in "ab")
    known = workers.Workers(None, config, None)
    known._by_address = {"a": one, "b": other}

    def end(worker, ending="fatal", fix=""):
        result = TurnResult(outcome=TurnOutcome(ending=ending, detail="403", fix=fix))
        return ClusterPool(known, None, None)._handle_fatal(worker, result).outcome.ending

    assert [end(one), end(one), end(other)] == ["lost", "lost", "fatal"]
    assert [known._best("0", is_turn) for is_turn in (True, False)] == [other, one]
    end(one, "finished")
    for _ in range(6):
        one.waits_until = 0
        assert one.has_room and end(one) == "lost"
    waits = [f"No turns at a for {seconds} s: 403" for seconds in (30, 30, 60, 120, 240, 480)]
    assert list(known.notices) == [*waits, "Not using the worker at a: 403"]
    one.problem, one.refusals = "", 0
    assert end(one, fix=CREDIT_FIX) == "lost" and not one.usable
