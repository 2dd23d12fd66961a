"""Three machines, with mutual TLS and separate disks."""

import shutil
import subprocess

from colony.journal.events import Decided, TurnEnded, TurnStarted
from tests.cluster.network import HOSTS, Network, own_disk
from tests.cluster.support import (
    LEASE,
    STAY,
    Dask,
    alive,
    endings,
    finished,
    make_certificates,
    noted,
    tls_options,
    tls_settings,
)
from tests.support.colonies import COLONY, until

AGENT = """
ls -A {project} >> "$SHARED/seen-of-the-project"
cat "$HOME"/*.key >> "$SHARED/seen-of-the-key"
if on implementer && first "$COLONY_TASK"; then
  echo late > late.txt
  colony plan comment "$COLONY_TASK" "In time from $MACHINE"
  [ "$MACHINE" = one ] || (await cut; touch "$SHARED/asked"; colony plan create --title Late) &
  stay "$MACHINE"
fi
on validator && await mended
"""


def test_a_run_completes_with_one_worker_killed_and_one_cut_off(colony, tmp_path, home):
    keys = make_certificates(tmp_path / "keys")
    colony.configure(f"{tls_settings(keys)}lease_seconds = {LEASE + 2}")
    colony.agent(STAY + AGENT.format(project=colony.path))
    colony.tasks("One", "Two")
    disks, mount_point = tmp_path / "disks", tmp_path / "disk"

    with Network() as network, Dask(tmp_path / "dask") as dask:

        def start_worker(name):
            (disks / name).mkdir(parents=True, exist_ok=True)
            for file in ("ca.pem", f"{name}.pem", f"{name}.key"):
                shutil.copy(keys / file, disks / name)
            disk = own_disk(disks / name, mount_point, [colony.path, home, keys, disks])
            return dask.start_worker(
                *tls_options(mount_point, name),
                host=HOSTS[name],
                inside=[*network.inside(name), *disk],
                env={**dask.environment(mount_point), "MACHINE": name},
            )

        desk = network.inside("desk")
        dask.start_scheduler(*tls_options(keys, "desk"), host=HOSTS["desk"], inside=desk)
        one, two = start_worker("one"), start_worker("two")
        dask.joined(one, two)
        build = ["build", "--cluster", dask.address, "--workers", "2", "--review-every", "0"]
        with (colony.shared / "build.log").open("w") as log:
            run = subprocess.Popen(
                [*desk, *COLONY, *build], cwd=colony.path, stdout=log, stderr=log
            )
        colony.started.append(run)

        colony.reached("one")
        colony.reached("two")
        assert alive(colony, "one") and alive(colony, "two")
        one.kill()
        network.cut("two")
        colony.release("cut")
        colony.reached("asked")
        start_worker("one")
        until(lambda: len([t for t in colony.events(TurnEnded) if t.ending == "lost"]) == 2)
        assert not alive(colony, "one") and not alive(colony, "two")

        network.mend("two")
        # Dask itself drops a worker that has been cut off for half a minute.
        news = ("is back in touch", "has left the cluster")
        until(lambda: any(HOSTS["two"] in text for end in news for text in noted(colony, end)))
        colony.release("mended")
        assert finished(colony, run, 0).outcome == "complete"

    tasks = colony.plan().tasks
    said = sorted(c.message for task in tasks for c in task.comments if c.role == "implementer")
    assert said == ["In time from one", "In time from two"]
    assert sorted(colony.landed()) == [task.id for task in tasks] == ["T-001", "T-002"]
    assert "late.txt" not in colony.files()
    assert endings(colony, "T-001") == endings(colony, "T-002") == ["lost", "finished"]
    assert [task.attempts for task in tasks] == [0, 0]
    assert colony.plan().metadata.total_iterations == len(colony.events(TurnStarted)) - 2
    assert {decided.result for decided in colony.events(Decided)} == {"landed"}
    assert (colony.shared / "seen-of-the-project").read_text() == ""
    assert (colony.shared / "seen-of-the-key").read_text() == ""
