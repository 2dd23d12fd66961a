"""Runs on two workers of one machine, each with one thread."""

import random

import pytest

from colony.errors import ColonyError
from colony.jobs.sensors import SensorJob
from colony.journal.events import Decided, Live, TurnEnded
from colony.journal.store import Journal
from tests.cluster.support import (
    LEASE,
    STAY,
    Dask,
    alive,
    connect,
    context,
    endings,
    finished,
    make_certificates,
    tls_options,
    tls_settings,
)
from tests.support.colonies import Colony, until
from tests.support.repos import commit


@pytest.fixture(scope="module")
def dask(tmp_path_factory):
    with Dask(tmp_path_factory.mktemp("dask")) as dask:
        dask.keys = make_certificates(dask.folder / "keys")
        dask.start_scheduler(*tls_options(dask.keys, "desk"))
        one = dask.start_worker(*tls_options(dask.keys, "one"), nanny=True)
        dask.joined(one, dask.start_worker(*tls_options(dask.keys, "two")))
        yield dask


@pytest.fixture
def cluster(colony, dask, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", dask.environment()["HOME"] + "/.local/state")
    colony.configure(tls_settings(dask.keys))
    return "--cluster", dask.address


def activities(colony):
    with Journal(colony.paths.state) as journal:
        return [worker.activity for worker in journal.load("live", Live).workers]


def test_a_worker_sees_whether_the_tests_notice_a_change(colony, cluster):
    test = "python -Sc 'import calc; assert calc.one() == 1'\n"
    commit(colony.path, {"calc.py": "def one():\n    return 1\n", "tests/one.sh": test})
    colony.tasks("One")
    colony.agent("on T-001 && printf 'def one():\\n    return 2 - 1\\n' > calc.py")
    colony.build(*cluster)
    assert colony.events(Decided)[0].change.noticing.noticed == ["calc.py::one"]
    assert not (colony.paths.work / "0").exists()


def test_the_gate_works_while_turns_fill_every_thread(colony, cluster, dask):
    commit(colony.path, {".gitignore": ".env\n", "tests/env.sh": "grep -q TOKEN .env\n"})
    (colony.path / ".env").write_text("TOKEN=a-secret-of-the-project\n")
    colony.configure(f'{tls_settings(dask.keys)}[workspace]\ncopy = [".env"]')
    colony.tasks("One", "Two", "Three")
    colony.agent(f"""
        (cd {dask.keys}; grep -l BEGIN ca.pem desk.key one.key two.key >> "$SHARED/readable")
        if [ "$COLONY_ROLE" = implementer ] && ! first quick; then
          echo "$PWD $COLONY_PORTS" >> "$SHARED/places"
          cat .env; echo "thinking hard"; await go
        fi
    """)
    run = colony.start("3", *cluster, "--workers", "3")
    until(lambda: "done" in colony.statuses())
    until(lambda: activities(colony) == ["thinking hard"] * 2)
    colony.release("go")
    finished(colony, run, 3)

    assert sorted(colony.landed()) == ["T-001", "T-002", "T-003"]
    assert ".env" not in colony.files()
    folders, ports = zip(*map(str.split, (colony.shared / "places").open()), strict=True)
    assert len(set(folders)) == len(set(ports)) == 2
    assert not any(folder.startswith(str(colony.paths.work)) for folder in folders)
    assert set((colony.shared / "readable").read_text().split()) == {"ca.pem"}
    transcripts = "".join(colony.paths.transcript(n).read_text() for n in (1, 2, 3))
    assert transcripts.count("thinking hard") == 2
    assert "TOKEN=" in transcripts and "a-secret-of-the-project" not in transcripts
    for turn in colony.events(TurnEnded):
        ref = f"refs/colony/{colony.plan().id}/attempts/{turn.iteration}"
        assert colony.git("rev-parse", ref) == turn.commit


def test_an_agent_that_claims_another_task_gets_its_unlanded_work(colony, cluster):
    large = random.Random(1).randbytes(4_500_000)  # More than one call carries, either way.
    (colony.path / "large").write_bytes(large)
    colony.git("add", "large")
    colony.git("commit", "-qm", "Add a large file")
    colony.tasks("One")
    colony.agent("echo half > half.txt; exit")
    colony.build("1", code=3)  # Here, so that no worker has seen this work.
    colony.tasks("Urgent\nvote T-002 +1 'It is urgent'")
    colony.agent("""
        if on T-002; then
          echo mine > mine.txt
          colony plan update T-001 --status in-progress
          grep half half.txt && head -c 4500000 /dev/urandom > noise
          colony plan update T-001 --status done
          exit
        fi
    """)
    colony.build("1", *cluster, code=3)
    assert colony.landed() == ["T-001"]
    assert {"half.txt", "mine.txt", "noise"} <= set(colony.files())
    assert len(colony.git("for-each-ref", f"refs/colony/{colony.plan().id}/attempts/2-*")) > 40
    colony.git("fsck", "--connectivity-only")


def test_two_colonies_share_no_slot_or_port_and_a_killed_one_loses_its_agent(
    colony, cluster, dask, tmp_path
):
    record = 'echo "$PWD $COLONY_PORT" >> "$SHARED/places"\n'
    colony.configure(f"{tls_settings(dask.keys)}lease_seconds = {LEASE}")
    colony.tasks("One")
    colony.agent(f"{STAY}{record}stay a")
    run = colony.start(*cluster)
    other = Colony(tmp_path / "other")
    other.configure(tls_settings(dask.keys))
    other.tasks("One", "Two")
    other.agent(f'{record}touch "$SHARED/$COLONY_TASK"; exit')
    colony.reached("a")

    # One of its turns first queues behind the busy one.
    other_run = other.start("2", *cluster, "--workers", "2")
    colony.started.append(other_run)
    other.reached("T-001")
    other.reached("T-002")
    assert alive(colony, "a")
    run.kill()
    finished(other, other_run, 3)
    until(lambda: not alive(colony, "a"))

    assert sorted(other.turns()) == ["T-001", "T-002"]
    paths = [(each.shared / "places").read_text().split() for each in (colony, other)]
    assert len(paths[0]) == 2 and set(paths[0]).isdisjoint(paths[1])


def test_stopping_now_ends_the_agent_and_brings_its_work_home(colony, cluster):
    colony.tasks("One")
    colony.agent(f"{STAY}first a && {{ echo half > half.txt; stay a; }}\n")
    run = colony.start(*cluster)
    colony.reached("a")
    colony.run("stop", "--now")
    finished(colony, run, 3)
    assert not alive(colony, "a")
    assert endings(colony, "T-001") == ["interrupted"]
    assert "half.txt" in colony.files(colony.task("T-001").work)


def test_an_agent_that_no_worker_has_is_found_before_any_turn(colony, cluster, dask):
    colony.configure(f'{tls_settings(dask.keys)}[agents.absent]\ncommand = ["no-such-agent"]')
    with connect(colony, dask) as pool, pytest.raises(ColonyError, match="no usable") as refusal:
        pool.check(["absent"])
    assert refusal.value.cause.count("no-such-agent") == 2


def test_lfs_files_end_a_run_at_its_start_and_later_fail_only_their_change(colony, cluster, dask):
    sensors, plain = context(colony).settings.sensors, colony.git("rev-parse", "HEAD")
    lfs = commit(colony.path, {"art/.gitattributes": "*.png filter=lfs diff=lfs -text\n"})
    with connect(colony, dask) as pool:

        def measure(commit):
            return pool.run_sensors(SensorJob(commit=commit, sensors=sensors), lambda: False)[
                "tests"
            ]

        pool.check([])
        with pytest.raises(ColonyError, match="cannot carry Git LFS files"):
            measure(lfs)
        assert measure(plain).ok
        reading = measure(lfs)
    assert not reading.ran and "cannot carry Git LFS files" in reading.output


def test_a_certificate_from_another_authority_is_refused(colony, cluster, dask, tmp_path):
    colony.configure(tls_settings(make_certificates(tmp_path / "other")))
    with pytest.raises(ColonyError, match="verify failed"), connect(colony, dask):
        pass
