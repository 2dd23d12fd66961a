import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

from colony.git.run import Git, GitError

# An alias that ignores SIGTERM and says which process it is.
STUBBORN = {"alias.hang": "!trap '' TERM; echo $$ > draft; mv draft pid; exec sleep 60"}


def eventually(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def ended(folder):
    try:
        return psutil.Process(int((folder / "pid").read_text())).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_command_past_its_time_is_ended_with_its_children(tmp_path):
    with pytest.raises(GitError, match="did not finish"):
        Git(tmp_path, STUBBORN).run("hang", seconds=1)
    eventually(lambda: ended(tmp_path))


def test_git_has_its_own_session_and_ends_when_colony_is_killed(tmp_path):
    code = f"from colony.git.run import Git; Git({str(tmp_path)!r}, {STUBBORN}).run('hang')"
    with subprocess.Popen([sys.executable, "-c", code]) as colony:
        try:
            eventually((tmp_path / "pid").exists)
            assert os.getsid(int((tmp_path / "pid").read_text())) != os.getsid(colony.pid)
        finally:
            colony.send_signal(signal.SIGKILL)
    eventually(lambda: ended(tmp_path))
