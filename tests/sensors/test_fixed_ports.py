import shutil
import socket
import subprocess
import sys
import threading

import pytest

from colony.jobs.pool import LocalPool
from colony.jobs.sensors import SensorJob
from colony.sandbox import private_ports
from colony.settings import Sensor

needs_bubblewrap = pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")
HOLD = """import socket, sys
server = socket.create_server(("127.0.0.1", 0))
print(server.getsockname()[1], flush=True)
sys.stdin.read()
"""


@pytest.fixture
def other_job():
    """A process of ours that holds a port until its input is closed."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLD], **pipes) as process:
        process.port = int(process.stdout.readline())
        yield process


def listen(port):
    return f"import socket; socket.socket().bind(('127.0.0.1', {port}))"


def measure(made):
    sensors = {"tests": Sensor(command=f"{sys.executable} check.py")}
    job = SensorJob(commit=made.head, sensors=sensors)
    return LocalPool(made.context).run_sensors(job, lambda: False)["tests"]


@needs_bubblewrap
@pytest.mark.parametrize("code", [0, 1])
def test_a_sensor_gets_a_held_port_and_still_reaches_a_local_service(project, other_job, code):
    with socket.create_server(("127.0.0.1", 0)) as database:

        def answer():
            with database.accept()[0] as client:
                client.sendall(client.recv(10).upper())

        threading.Thread(target=answer, daemon=True).start()
        ask = f"s = socket.create_connection({database.getsockname()}); s.send(b'row')"
        check = f"{listen(other_job.port)}; {ask}; print(s.recv(10).decode()); exit({code})"
        reading = measure(project({"check.py": check}, workspace={"setup": ""}))
    assert (reading.ok, reading.output) == (code == 0, "ROW")


@needs_bubblewrap
def test_a_test_that_collides_with_itself_still_fails(project):
    twice = "import socket; a = socket.create_server(('127.0.0.1', 0)); "
    twice += "socket.socket().bind(a.getsockname())"
    reading = measure(project({"check.py": twice}, workspace={"setup": ""}))
    assert not reading.ok
    assert "already in use" in reading.output


def test_with_no_network_of_its_own_a_command_waits_for_the_port(other_job):
    script = [*private_ports.command_line()[:-1], "", str(other_job.port)]
    with subprocess.Popen([*script, sys.executable, "-c", listen(other_job.port)]) as waiting:
        with pytest.raises(subprocess.TimeoutExpired):
            waiting.wait(0.5)
        other_job.stdin.close()
        assert waiting.wait() == 0


@pytest.mark.parametrize("arguments", [["3000"], ["npm", "test"], ["70000", "true"]])
def test_with_ports_explains_its_arguments(arguments):
    command = [*private_ports.command_line(), *arguments]
    finished = subprocess.run(command, capture_output=True, text=True)
    assert (finished.returncode, finished.stderr.strip()) == (1, private_ports.USAGE)
