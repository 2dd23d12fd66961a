"""A disk that really fills: a small tmpfs, in a mount namespace that ends with the test."""

import shlex
import subprocess

import pytest

from colony.journal.events import TurnEnded
from tests.support.colonies import COLONY, SENSOR

UNSHARE = ["unshare", "--user", "--map-root-user", "--mount"]
SCRIPT = """
set -e
mkdir -p "$DISK"; cp -a "$DISK" "$SHARED/copy"
mount -t tmpfs -o size=24m none "$DISK"; cp -a "$SHARED/copy/." "$DISK"
colony build --no-sandbox > "$SHARED/stopped" 2>&1 && exit 1
colony clean
rm "$DISK/filler"
colony build --no-sandbox --review-every 0
cp -a "$DISK" "$SHARED/after"; umount "$DISK"; rm -rf "$DISK"; mv "$SHARED/after" "$DISK"
"""


@pytest.mark.parametrize(
    ("where", "when"), [("work", "turn"), ("work", "gate"), ("git", "turn"), ("plan", "turn")]
)
def test_a_full_disk_costs_no_attempt_and_no_work(colony, where, when):
    if subprocess.run(f"{shlex.join(UNSHARE)} true", shell=True, capture_output=True).returncode:
        pytest.skip("this system gives no mount namespace")
    colony.tasks("one")
    paths, shared = colony.paths, colony.shared
    disk = {"work": paths.work.parent, "git": paths.git, "plan": paths.folder}[where]
    fill = f"[ -e half.txt ] && mkdir {shared}/filled && cat /dev/zero > {disk}/filler"
    notify = f'[notify]\ncommand = ["sh", "-c", "cat >> {shared}/heard"]'
    colony.configure(notify, SENSOR.replace("sh ", f"{fill}; sh ") if when == "gate" else SENSOR)
    colony.agent("on T-001 && first turn && echo half > half.txt\n" + fill * (when == "turn"))
    setup = f'DISK={disk} SHARED={shared}; colony() {{ {shlex.join(COLONY)} "$@"; }}'
    subprocess.run([*UNSHARE, "sh", "-c", setup + SCRIPT], cwd=colony.path, check=True, timeout=120)

    assert "is full" in " ".join((shared / "stopped").read_text().split())
    assert "is full" in (shared / "heard").read_text()
    assert "half.txt" in colony.files()
    assert colony.task("T-001").attempts == 0
    assert "crashed" not in [turn.ending for turn in colony.events(TurnEnded)]
