"""What is refused or withheld before anything connects, and what a worker does on its own."""

import pickle
import subprocess
import sys
import tarfile
import threading
import time

import dask
import pytest

from colony.agents.adapter import TurnSpec
from colony.cluster.contents import CommitChecker, pack_extras
from colony.cluster.messages import JobDropped, JobRequest, Poll, TurnDone
from colony.cluster.pool import run_config
from colony.cluster.tls import secure
from colony.cluster.worker.job import WorkerJob
from colony.cluster.worker.project_folder import ProjectFolder
from colony.errors import ColonyError
from colony.git.repo import Repo
from colony.jobs.attempt import Start
from colony.jobs.pool import empty_sandbox
from colony.jobs.turn import Answer, TurnJob
from colony.sandbox.cluster_keys import record_keys
from colony.sandbox.shell import run_shell
from colony.settings import ClusterSettings
from tests.cluster.support import context, make_certificates, tls_settings
from tests.support.colonies import until
from tests.support.repos import commit, git


@pytest.mark.parametrize(
    ("address", "complaint"),
    [
        ("tcp://192.0.2.1:8786", "needs mutual TLS"),
        ("desk.invalid:8786", "needs mutual TLS"),
        ("tcp://0.0.0.0:8786", "needs mutual TLS"),
        ("tcp://127.0.0.1.invalid:8786", "needs mutual TLS"),
        ("tcp://127.0.0.1:1@desk.invalid:8786", "needs mutual TLS|not the address"),
        ("tcp://desk.invalid:1@127.0.0.1:8786", "not the address"),
        ("tls://desk.invalid:8786", "no certificates"),
        ("ws://127.0.0.1:8786", "not the address"),
        ("127.0.0.1", "not the address"),
        ("127.0.0.1:port", "not the address"),
        ("", "not the address"),
    ],
)
def test_an_address_is_judged_without_connecting(tmp_path, address, complaint):
    with pytest.raises(ColonyError, match=complaint):
        secure(address, ClusterSettings(), tmp_path)


def test_loopback_needs_no_certificates(tmp_path):
    for host in ("127.0.0.1", "localhost", "[::1]"):
        assert secure(f"{host}:8786", ClusterSettings(), tmp_path)[0] == f"tcp://{host}:8786"


def test_certificates_come_from_the_settings_or_from_dask(tmp_path):
    keys = make_certificates(tmp_path)
    ours = ClusterSettings(tls_ca="ca.pem", tls_cert="desk.pem", tls_key="desk.key")
    assert secure("desk.invalid:8786", ours, keys)[0] == "tls://desk.invalid:8786"
    with pytest.raises(ColonyError, match="ask for TLS"):
        secure("tcp://127.0.0.1:8786", ours, keys)
    with pytest.raises(ColonyError, match="Cannot load the TLS files"):
        secure("desk.invalid:8786", ours.model_copy(update={"tls_key": "one.key"}), keys)
    files = {"ca-file": "ca.pem", "client.cert": "one.pem", "client.key": "one.key"}
    with dask.config.set({f"distributed.comm.tls.{k}": str(keys / v) for k, v in files.items()}):
        assert secure("desk.invalid:8786", ClusterSettings(), keys)[1].tls_client_key.endswith(
            "one.key"
        )


def test_workers_get_no_notify_url_no_tls_path_and_no_key(colony, tmp_path):
    keys = make_certificates(colony.path / "private")
    more = (
        '[notify]\nurls = ["json://token@notify.invalid"]\n[workspace]\ncopy = ["private/desk.*"]'
    )
    colony.configure(tls_settings(keys) + more)
    here = context(colony)
    record_keys(secure("127.0.0.1:1", here.settings.cluster, colony.path)[1])
    sent = pickle.dumps(run_config(here))
    assert b"notify.invalid" not in sent and bytes(keys) not in sent
    pack_extras(here, tmp_path / "extras.tar")
    with tarfile.open(tmp_path / "extras.tar") as tar:
        assert "private/desk.pem" in tar.getnames() and "private/desk.key" not in tar.getnames()


def test_a_run_on_one_machine_hides_the_key_too(colony):
    (key := colony.shared / "desk.key").write_text("private")
    colony.configure(f'[cluster]\ntls_key = "{key}"')
    seen = run_shell(
        f"cat {key}; echo ran", empty_sandbox(context(colony)), 60, lambda: False
    ).stdout
    assert seen == "ran\n"


def test_a_commit_that_a_worker_would_get_only_in_part_is_refused(repo):
    git(repo, "config", "filter.crypt.smudge", "cat")
    checker = CommitChecker(Repo(repo, repo / ".git"))
    checker.check(commit(repo, {".gitattributes": "# *.png filter=lfs\n*.c filter=unset\n"}))
    for name, what in [("lfs", "Git LFS"), ("crypt", "the crypt filter")]:
        with pytest.raises(ColonyError, match=what):
            checker.check(commit(repo, {".gitattributes": f"*.bin\tfilter={name}\r\n"}))
    plain = commit(repo, {".gitattributes": None})
    checker.check(plain)
    git(repo, "update-index", "--add", "--cacheinfo", f"160000,{plain},vendor/library")
    git(repo, "commit", "-qm", "Add a submodule")
    with pytest.raises(ColonyError, match="submodules: vendor/library"):
        checker.check(git(repo, "rev-parse", "HEAD"))


def test_port_ranges_of_any_size_never_overlap_across_processes(tmp_path):
    code = """
from colony.jobs.ports import reserve_ports
for slot, (first, size) in enumerate([(20000, 20), (20005, 7), (20000, 20)]):
    print(*reserve_ports(slot, first, size), end=" ")
print(flush=True)
input()
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    workers = [subprocess.Popen([sys.executable, "-c", code], **pipes) for _ in range(2)]
    ports = [port for worker in workers for port in worker.stdout.readline().split()]
    for worker in workers:
        worker.communicate("\n")
    assert len(set(ports)) == 2 * 47


@pytest.fixture
def offer(colony):
    """A turn as a worker has it, with the test for its coordinator."""

    def offer(script, lease=60):
        colony.configure(f"[cluster]\nlease_seconds = {lease}")
        colony.agent(f'echo started >> "$SHARED/starts"\n{script}\nexit\n')
        here, folder, tip = (
            context(colony),
            ProjectFolder("project"),
            colony.git("rev-parse", "HEAD"),
        )
        here.repo.bundle([tip], [], folder.transfers / "start")
        folder.receive("start", "0", tip)
        job = TurnJob(
            iteration=1,
            role="implementer",
            slot=0,
            start=Start(tip=tip),
            ref="refs/colony/plan/attempts/1",
            turn=TurnSpec(agent="script", model=None, effort=None, prompt="Work."),
            plan_file=str(colony.paths.plan),
        )
        return WorkerJob(JobRequest("token", run_config(here), job), folder, closing=lambda: False)

    return offer


def poll(**fields):
    return Poll("token", time.monotonic(), 0, **fields)


def test_a_task_that_dask_runs_again_starts_no_second_agent(colony, offer):
    job = offer("")
    job.run()
    job.run()
    assert isinstance(job.report(poll()).end, TurnDone)
    assert (colony.shared / "starts").read_text() == "started\n"


def test_a_turn_that_was_taken_back_or_whose_lease_ran_out_never_starts(colony, offer):
    taken_back, late = offer(""), offer("", lease=0.01)
    time.sleep(0.02)
    for job, last in [(taken_back, poll(withdraw=True)), (late, poll())]:
        assert job.report(last).end == JobDropped(started=False)
        job.run()
    assert not (colony.shared / "starts").exists()


def test_a_plan_call_is_reported_until_it_is_answered_and_then_never_again(offer):
    job, answers = offer(""), []
    asking = threading.Thread(target=lambda: answers.append(job.ask("1", "vote")))
    asking.start()
    for _ in range(2):
        assert until(lambda: job.report(poll()).questions) == {"1": "vote"}
    for _ in range(2):
        assert job.report(poll(answers={"1": Answer(text="Voted.")})).questions == {}
    asking.join()
    assert answers == [Answer(text="Voted.")]


def test_a_lease_that_ran_out_cannot_be_renewed_and_gives_no_result(colony, offer):
    job = offer("echo work > work.txt; colony plan create --title Late", lease=1.5)
    job.run()
    report = job.report(poll())
    assert (report.end, report.questions) == (JobDropped(started=True), {})
