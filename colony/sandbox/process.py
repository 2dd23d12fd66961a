"""Starts processes under a reaper, and reads their output in bounded memory."""

import os
import selectors
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Literal, Self

from colony.errors import ColonyError
from colony.sandbox.reaper import descendants
from colony.sandbox.secrets import mask
from colony.text import strip_controls

Cancelled = Callable[[], bool]
Stream = Literal["stdout", "stderr", "quiet"]

REAPER = Path(__file__).with_name("reaper.py")
TICK_SECONDS = 0.1
PROBE_SECONDS = 60
CHUNK = 64 * 1024
MASK_MARGIN = 8192
"""Bytes kept beyond a limit until after masking, so that the cut leaves no half of a secret."""


class Process:
    """A running command. When the block ends, so does everything that the command started."""

    def __init__(
        self,
        argv: Sequence[str],
        folder: Path,
        env: Mapping[str, str],
        stdin: bytes = b"",
        stop_signal: signal.Signals = signal.SIGTERM,
    ) -> None:
        """Starts the command. `stop_signal` asks it to stop, shortly before it is killed."""
        self._stdin = memoryview(stdin)
        self._control, theirs = socket.socketpair()
        try:
            self._reaper = subprocess.Popen(
                [
                    sys.executable,
                    "-I",
                    "-S",
                    REAPER,
                    str(theirs.fileno()),
                    f"{stop_signal:d}",
                    *argv,
                ],
                cwd=folder,
                env=env,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                bufsize=0,
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # Out of reach of the terminal's Ctrl-C and hang-up.
            )
        except (OSError, ValueError) as error:
            self._control.close()
            raise ColonyError(f"Cannot start {argv[0]}: {error}.") from error
        finally:
            theirs.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._control.close()
        self._reaper.__exit__(None, None, None)

    def stop(self) -> None:
        """Asks the command to end. `output` goes on until it has."""
        with suppress(OSError):
            self._control.shutdown(socket.SHUT_WR)

    def wait(self) -> int:
        """Waits for the command and returns its exit code."""
        return self._reaper.wait()

    def output(self) -> Iterator[tuple[Stream, bytes]]:
        """Feeds stdin and yields what comes, or "quiet" every tick, until the job has ended."""
        stdin, stdout, stderr = self._reaper.stdin, self._reaper.stdout, self._reaper.stderr
        assert stdin and stdout and stderr
        os.set_blocking(stdin.fileno(), False)
        with selectors.DefaultSelector() as selector:
            selector.register(stdin, selectors.EVENT_WRITE)
            selector.register(stdout, selectors.EVENT_READ, "stdout")
            selector.register(stderr, selectors.EVENT_READ, "stderr")
            selector.register(self._control, selectors.EVENT_READ)
            # The reaper's exit is the end, not the pipes': a process that escaped may hold those.
            last_rounds = None
            while last_rounds != 0:
                ready = selector.select(TICK_SECONDS if last_rounds is None else 0)
                if last_rounds is not None:
                    last_rounds = last_rounds - 1 if ready else 0
                elif not ready:
                    yield "quiet", b""
                for key, _ in ready:
                    if key.fileobj is self._control:
                        selector.unregister(self._control)
                        last_rounds = 32  # More than a pipe can hold.
                    elif key.fileobj is stdin:
                        if not self._feed(key.fd):
                            selector.unregister(stdin)
                            stdin.close()
                    elif data := os.read(key.fd, CHUNK):
                        yield key.data, data
                    else:
                        selector.unregister(key.fileobj)

    def _feed(self, pipe: int) -> bool:
        """Writes the next piece of stdin, and returns whether there is more to write."""
        try:
            self._stdin = self._stdin[os.write(pipe, self._stdin[:CHUNK]) :]
        except BlockingIOError:
            pass
        except BrokenPipeError:
            return False
        return bool(self._stdin)

    def has_children(self) -> bool:
        """Returns whether the command has started another that still runs."""
        return len(descendants(self._reaper.pid)) > 1


class Tail:
    """Keeps the last `limit` bytes of a stream."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._data = bytearray()

    def add(self, data: bytes) -> None:
        self._data += data
        del self._data[: -self._limit - MASK_MARGIN]

    def text(self, secrets: Sequence[str]) -> str:
        """Returns what was kept, with the secrets masked."""
        masked = mask(self._data.decode(errors="replace"), secrets)
        return masked.encode()[-self._limit :].decode(errors="ignore")


class Lines:
    """Regroups chunks into blocks of whole lines. A line loses what is past `limit` bytes."""

    def __init__(self, limit: int) -> None:
        self._limit = limit + MASK_MARGIN
        self._open = bytearray()

    def add(self, data: bytes) -> Iterator[str]:
        """Yields the lines that this chunk completes."""
        end, newline, rest = data.partition(b"\n")
        self._open += end[: max(self._limit - len(self._open), 0)]
        if newline:
            yield from self.finish()
            whole, _, start = rest.rpartition(b"\n")
            self._open += start
            if whole:
                yield whole.decode(errors="replace")

    def finish(self) -> Iterator[str]:
        """Yields the last line, if no newline has ended it."""
        line, self._open = self._open, bytearray()
        if line:
            yield line.decode(errors="replace")


def probe(argv: Sequence[str], folder: Path, env: Mapping[str, str]) -> tuple[int, str]:
    """Runs a short command, and returns its exit code and the end of both its streams."""
    output = Tail(2000)
    code = _run_briefly(Process(argv, folder, env), {"stdout": output, "stderr": output})
    return code, strip_controls(output.text(())).strip()


def capture(
    argv: Sequence[str], folder: Path, env: Mapping[str, str], stdin: str
) -> tuple[int, str, str]:
    """Runs a short command with this input, and returns its exit code, stdout and stderr."""
    streams = {"stdout": Tail(16 * CHUNK), "stderr": Tail(2000)}
    code = _run_briefly(Process(argv, folder, env, stdin.encode()), streams)
    return code, streams["stdout"].text(()), streams["stderr"].text(())


def _run_briefly(process: Process, streams: Mapping[str, Tail]) -> int:
    deadline = time.monotonic() + PROBE_SECONDS
    with process:
        for stream, data in process.output():
            if data:
                streams[stream].add(data)
            if time.monotonic() > deadline:
                process.stop()
        return process.wait()


_INHIBITORS = (
    ["caffeinate", "-i", "-s"],
    ["systemd-inhibit", "--what=idle:sleep", "--who=colony", "--why=A build is running"],
)


@contextmanager
def keep_awake() -> Iterator[None]:
    """Keeps the machine from sleeping during the block, where the system allows it."""
    inhibitor = next((argv for argv in _INHIBITORS if shutil.which(argv[0])), None)
    # `cat` waits on a pipe that is never fed. If the system refuses, the run goes on regardless.
    inhibiting: AbstractContextManager[object] = (
        Process([*inhibitor, "cat"], Path("/"), os.environ) if inhibitor else nullcontext()
    )
    with inhibiting:
        yield
