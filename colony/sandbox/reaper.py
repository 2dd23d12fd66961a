"""Runs one job as its child, and ends all that the job started when it or the coordinator ends.

Run as `python -I -S reaper.py SOCKET SIGNAL COMMAND...`, so it imports little and none of Colony.
The end of input on SOCKET means stop, which is also what the coordinator's death looks like.
"""

import os
import select
import signal
import sys
import time

GRACE_SECONDS = 2
LINUX = sys.platform == "linux"
PR_SET_PDEATHSIG, PR_SET_CHILD_SUBREAPER = 1, 36
STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)


def prctl(option: int, value: int) -> None:
    """Sets an option of this process on Linux, and does nothing elsewhere."""
    if LINUX:
        import ctypes

        ctypes.CDLL(None).prctl(option, ctypes.c_ulong(value), 0, 0, 0)


def processes() -> list[tuple[int, int, str]]:
    """Returns the id, the parent and the name of every process."""
    if not LINUX:
        with os.popen("/bin/ps -axo pid=,ppid=") as listing:
            return [(int(pid), int(parent), "") for pid, parent in map(str.split, listing)]
    found = []
    for pid in filter(str.isdigit, os.listdir("/proc")):
        try:
            with open(f"/proc/{pid}/stat", errors="replace") as file:
                start, _, rest = file.read().rpartition(")")
            found.append((int(pid), int(rest.split()[1]), start.partition("(")[2]))
        except (OSError, IndexError):
            continue  # It has just ended.
    return found


def descendants(root: int) -> list[int]:
    """Returns the ids of the processes below `root`, parents first.

    bubblewrap is left out: a signal to it would kill what it wraps at once.
    """
    children: dict[int, list[tuple[int, str]]] = {}
    for pid, parent, name in processes():
        children.setdefault(parent, []).append((pid, name))
    found = children.pop(root, [])
    for pid, _ in found:  # Grows as descendants are found.
        found.extend(children.pop(pid, []))
    return [pid for pid, name in found if name != "bwrap"]


def marked(mark: str) -> list[int]:
    """Returns the ids of the processes that have this variable in their environment."""
    with os.popen("/bin/ps axeww -o pid=,command=") as listing:
        rows = [row.split() for row in listing.buffer]  # type: ignore[attr-defined]
    return [int(row[0]) for row in rows if f"{mark}=1".encode() in row and row[0].isdigit()]


def send(pids: list[int], number: int) -> None:
    """Sends the signal to those of the processes that still exist."""
    for pid in pids:
        try:
            os.kill(pid, number)
        except OSError:
            continue


def start(command: list[str], mark: str) -> int:
    """Starts the command in a session of its own, and returns its process id."""
    if pid := os.fork():
        return pid
    try:
        os.setsid()  # So that the job's own `kill 0` does not reach the reaper.
        prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
        for number in (*STOP_SIGNALS, signal.SIGQUIT, signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_DFL)
        if not LINUX:  # Orphans go to launchd there, so only what they inherit tells them apart.
            os.environ[mark] = "1"
        os.execvp(command[0], command)
    except OSError as error:
        os.write(2, os.fsencode(f"{command[0]}: {error.strerror}\n"))
    finally:
        os._exit(127)


def supervise(job: int, control: int, signals: int, stop_signal: int) -> int | None:
    """Waits for the job and returns its exit code, or None if it outlasted its time to stop."""
    deadline = None
    while True:
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if ended[0] == job:
                return os.waitstatus_to_exitcode(ended[1])
        if deadline is None:
            ready = select.select([signals, control], [], [])[0]
        else:
            ready = select.select([signals], [], [], max(deadline - time.monotonic(), 0))[0]
            if not ready:
                return None
        received = os.read(signals, 512) if signals in ready else b""
        if deadline is None and (control in ready or set(received) & set(STOP_SIGNALS)):
            deadline = time.monotonic() + GRACE_SECONDS
            family = descendants(os.getpid())
            send(family, stop_signal)
            if not LINUX:  # Now is the last chance to find one that has cleared its environment.
                time.sleep(GRACE_SECONDS / 4)
                send(family, signal.SIGKILL)


def kill_the_rest() -> None:
    """Kills every process that the job left behind.

    Orphans become our children, whose ids cannot be reused before we wait for them.
    """
    give_up = time.monotonic() + 10  # A setuid child, or one stuck in the kernel.
    try:
        while time.monotonic() < give_up:
            if not os.waitpid(-1, os.WNOHANG)[0]:
                ours = [pid for pid, parent, _ in processes() if parent == os.getpid()]
                send(ours, signal.SIGKILL)
                time.sleep(0.001)
    except ChildProcessError:
        pass


def main() -> None:
    control, stop_signal = int(sys.argv[1]), int(sys.argv[2])
    os.set_inheritable(control, False)
    prctl(PR_SET_CHILD_SUBREAPER, 1)
    signals, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    for number in (signal.SIGCHLD, *STOP_SIGNALS):
        signal.signal(number, lambda *_: None)
    mark = f"COLONY_JOB_{os.urandom(8).hex()}"
    job = start(sys.argv[3:], mark)
    os.close(0)
    code = supervise(job, control, signals, stop_signal)
    if not LINUX:
        send([-job, *marked(mark)], signal.SIGKILL)
    kill_the_rest()
    code = -signal.SIGKILL if code is None else code
    os._exit(code if code >= 0 else 128 - code)


if __name__ == "__main__":
    main()
