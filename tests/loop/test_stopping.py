"""A stop in the middle of a step that would never end, which a git filter stands in for."""

import json
import subprocess

import psutil
import pytest
from filelock import FileLock

from colony.control import running_build
from colony.journal.events import RunEnded, TurnEnded
from colony.loop.stop import CUT_SHORT
from tests.support.colonies import BRANCH, COLONY, until

FILTER = """
if [ -e '{shared}/hang' ] && {condition}; then
  echo $$ > '{shared}/pid'; touch '{shared}/hanging'; exec sleep 600
fi
cat
"""
AGENT = 'on T-001 && first work && { echo work > work.slow; touch "$SHARED/hang"; }'
STEPS = {
    "saving": ("clean", "true"),
    "the gate's checkout": ("smudge", "true"),
    "the user's checkout": ("smudge", "[ -e .git/index.lock ]"),
}


@pytest.mark.parametrize("step", STEPS)
def test_a_stop_ends_any_step_and_the_next_run_lands_the_work(colony, step):
    direction, condition = STEPS[step]
    script = colony.shared / "filter.sh"
    script.write_text(FILTER.format(shared=colony.shared, condition=condition))
    colony.git("config", f"filter.slow.{direction}", f"sh '{script}'")
    (colony.path / ".gitattributes").write_text("*.slow filter=slow\n")
    colony.git("add", ".gitattributes")
    colony.git("commit", "-qm", "Filter")
    colony.agent(AGENT)
    colony.tasks("Work")
    if step == "the user's checkout":
        colony.paths.plan.write_text(
            json.dumps(json.loads(colony.paths.plan.read_text()) | {"branchName": BRANCH})
        )
        colony.git("switch", "-qc", BRANCH)

    run = colony.start("1")
    colony.reached("hanging")
    hanging = psutil.Process(int((colony.shared / "pid").read_text()))
    by_signal = step == "the gate's checkout"
    run.terminate() if by_signal else colony.run("stop", "--now")

    assert run.wait(60) == (130 if by_signal else 3)
    assert [end.reason for end in colony.events(RunEnded)] == [CUT_SHORT]
    assert CUT_SHORT in (colony.shared / "build.log").read_text()
    until(lambda: not hanging.is_running() or hanging.status() == psutil.STATUS_ZOMBIE)
    locks = (colony.path / ".git").rglob("*.lock")
    assert [lock for lock in locks if "index" in lock.name or "refs" in lock.parts] == []
    assert len(colony.events(TurnEnded)) == (0 if step == "saving" else 1)

    (colony.shared / "hang").unlink()
    colony.build()
    assert (colony.read("work.slow"), colony.statuses()) == ("work", ["done"])
    if step == "the user's checkout":
        assert colony.git("status", "--porcelain", "-uno") == ""
        assert (colony.path / "work.slow").read_text() == "work\n"


@pytest.mark.parametrize("command", [["build"], ["revert", "T-001"]])
def test_a_stop_does_not_wait_for_the_checks_before_a_run(colony, command):
    colony.tasks("Work")
    colony.build("1", code=3)
    with FileLock(colony.path / ".git/colony/branch.lock"):  # which the run needs for its branch
        colony.git("switch", "-q", "--detach")  # so that opening the project does not need it
        run = subprocess.Popen([*COLONY, *command], cwd=colony.path)
        colony.started.append(run)
        until(lambda: running_build(colony.paths))
        colony.run("stop", "--now")
        assert run.wait(60) == 3
