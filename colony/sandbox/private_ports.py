"""Runs a command that listens on fixed ports: `private_ports.py BWRAP 3000,8080 COMMAND...`.

The command gets a network of its own, into which this machine's other TCP ports are relayed.
Where no such network can be made, it waits for the ports. This script imports nothing of Colony's.
"""

import errno
import fcntl
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path

WAIT_SECONDS = 60
USAGE = "Usage: with-ports PORT[,PORT...] COMMAND [ARGUMENT...]"
_INSIDE = "--inside"
_LOOPBACK = {"127.0.0.1": socket.AF_INET, "::1": socket.AF_INET6}
_LISTENING = "0A"


def command_line() -> list[str]:
    """Returns the start of the command line, which the ports and a command follow."""
    return [*_this_script(), shutil.which("bwrap") or ""]


def is_free(port: int) -> bool:
    """Returns whether nothing listens on this machine's port."""
    for host, family in {**_LOOPBACK, "": socket.AF_INET}.items():
        try:
            socket.create_server((host, port), family=family).close()
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                return False
    return True


def wait_until(ready: Callable[[], bool]) -> None:
    """Waits for `ready`, or gives up after WAIT_SECONDS."""
    deadline = time.monotonic() + WAIT_SECONDS
    while not ready() and time.monotonic() < deadline:
        time.sleep(0.2)


def handing_out(ports: Collection[int], channel: str) -> list[str]:
    """Returns a command prefix that listens on `ports` in its network and passes the sockets out.

    They are sent to `channel`, which is the path of a Unix socket or the number of an open one.
    """
    return [*_this_script(), _INSIDE, channel, ",".join(map(str, ports))]


def _this_script() -> list[str]:
    return [sys.executable, "-I", "-S", __file__]


def _run_in_own_network(bwrap: str, ports: Collection[int], command: list[str]) -> int | None:
    """Returns the command's exit code, or None if there was no network to start it in."""
    namespace = [bwrap, "--dev-bind", "/", "/", "--unshare-net", "--die-with-parent", "--"]
    # Twice, because the command may be a sandbox itself.
    if not bwrap or subprocess.run([*namespace * 2, "/bin/true"], capture_output=True).returncode:
        return None
    ours, theirs = socket.socketpair()
    inside = [*handing_out(listening().difference(ports), str(theirs.fileno())), *command]
    with subprocess.Popen([*namespace, *inside], pass_fds=[theirs.fileno()]) as process:
        theirs.close()
        while descriptors := socket.recv_fds(ours, 1, 1)[1]:
            in_background(_accept, socket.socket(fileno=descriptors[0]))
        return process.wait()


def listening() -> set[int]:
    """Returns the TCP ports that something on this machine listens on."""
    tables = (path.read_text().splitlines()[1:] for path in Path("/proc/net").glob("tcp*"))
    rows = (line.split() for table in tables for line in table)
    return {int(row[1].rpartition(":")[2], 16) for row in rows if row[3] == _LISTENING}


def _start_inside(channel: socket.socket, services: list[int], command: list[str]) -> None:
    """Hands out a listener for each service's port, and becomes the command."""
    for port in services:
        for host, family in _LOOPBACK.items():
            with suppress(OSError), socket.create_server((host, port), family=family) as listener:
                socket.send_fds(channel, [b"."], [listener.fileno()])
    channel.sendall(b".")
    channel.close()
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these.
        signal.signal(number, signal.SIG_DFL)
    os.execvp(command[0], command)


def _accept(listener: socket.socket) -> None:
    """Relays every connection to this listener, each in a thread."""
    while True:
        in_background(relay, listener.accept()[0])


def relay(client: socket.socket) -> None:
    """Joins a client to the service that has the same port on this machine."""
    with client:
        for host in _LOOPBACK:
            try:
                service = socket.create_connection((host, client.getsockname()[1]))
            except OSError:
                continue
            with service:
                join(client, service)
            return


def join(client: socket.socket, service: socket.socket) -> None:
    """Copies both ways until both sides have ended."""
    replies = in_background(_copy, service, client)
    _copy(client, service)
    replies.join()


def _copy(source: socket.socket, target: socket.socket) -> None:
    with suppress(OSError):
        target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(65536):
            target.sendall(data)
    with suppress(OSError):
        target.shutdown(socket.SHUT_WR)


def in_background(work: Callable[..., None], *sockets: socket.socket) -> threading.Thread:
    """Starts `work` on the sockets in a daemon thread, and returns the thread."""
    thread = threading.Thread(target=work, args=sockets, daemon=True)
    thread.start()
    return thread


def _run_when_free(ports: Collection[int], command: list[str]) -> int:
    """Runs the command once the ports are free. Waiters queue on a lock on this script."""
    with open(__file__, "rb") as lock:

        def ready() -> bool:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return False
            return all(map(is_free, ports))

        wait_until(ready)
        return subprocess.call(command)


def _numbers(text: str) -> list[int]:
    return [int(part) for part in text.split(",") if part]


def main(arguments: list[str]) -> int | str:
    if arguments[0] == _INSIDE:
        if arguments[1].isdigit():
            channel = socket.socket(fileno=int(arguments[1]))
        else:
            channel = socket.socket(socket.AF_UNIX)
            channel.connect(arguments[1])
        _start_inside(channel, _numbers(arguments[2]), arguments[3:])
    try:
        bwrap, listed, program, *rest = arguments
        ports = _numbers(listed)
    except ValueError:
        return USAGE
    if not all(0 < port < 65536 for port in ports):
        return USAGE
    if not shutil.which(program):
        return f"with-ports: {program}: command not found"
    code = _run_in_own_network(bwrap, ports, [program, *rest])
    if code is None:
        code = _run_when_free(ports, [program, *rest])
    return code if code >= 0 else 128 - code


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
