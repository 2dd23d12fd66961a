"""What `watch` and `serve` cost while nothing happens, and the time of each HTTP and MCP call.

Run `python -m benchmarks.idle`; it needs Chromium. Each figure is taken on a calm night and on
5,000 tasks with 10,000 iterations. Idle cost is Colony's own CPU time over the time that passed,
with a page open on `serve`: once after the run, and once while its lock is held, as by a build
whose agents are thinking. The time of a call is a median.
"""

import fcntl
import os
import pty
import select
import statistics
import struct
import subprocess
import tempfile
import termios
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil

from colony.control import only_run
from colony.journal.events import Live, RunStarted, Worker
from colony.journal.store import Journal
from colony.operations.commands import AddComment
from colony.plan.models import Actor
from colony.plan.store import PlanStore
from tests.support import nights
from tests.support.browser import browser
from tests.support.colonies import COLONY
from tests.ui.clients import mcp_tools, served

SECONDS = 20
ROUNDS = 5
TARGET = 3


class Terminal:
    def __init__(self, process, descriptor):
        self.process, self.descriptor = process, descriptor

    def read(self, seconds, until=None):
        """Returns how long `until` took to show."""
        start, seen = time.perf_counter(), b""
        while (left := start + seconds - time.perf_counter()) > 0:
            if select.select([self.descriptor], [], [], left)[0]:
                seen += os.read(self.descriptor, 1 << 16)
            if until and until in seen:
                return time.perf_counter() - start
        assert not until, f"{until} never showed"
        return seconds

    def press(self, keys, until):
        os.write(self.descriptor, keys)
        return self.read(60, until)


@contextmanager
def watched(paths):
    ours, theirs = pty.openpty()
    fcntl.ioctl(ours, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    with subprocess.Popen([*COLONY, "watch"], cwd=paths.checkout, **streams) as process:
        try:
            yield Terminal(process, ours)
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)


@contextmanager
def thinking(paths):
    worker = Worker(slot=0, iteration=1, role="implementer", agent="claude", started=time.time())
    with only_run(paths), Journal(paths.state) as journal:
        fields = journal.latest(RunStarted).model_dump(exclude={"at"})
        journal.run += 1
        journal.add(RunStarted(**fields))
        journal.save("live", Live(workers=[worker]))
        yield


def idle(terminal, site, when):
    def used():
        return [sum(psutil.Process(one.process.pid).cpu_times()[:2]) for one in (terminal, site)]

    terminal.read(10)  # for what changed to be read
    before = used()
    terminal.read(SECONDS)
    shares = [100 * (now - then) / SECONDS for now, then in zip(used(), before, strict=True)]
    return {
        f"{name} idle, {when}": f"{share:.1f}%"
        for name, share in zip(("watch", "serve"), shares, strict=True)
    }


def timed(call, prepare=lambda: None):
    times = []
    for _ in range(ROUNDS):
        prepare()
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return milliseconds(statistics.median(times))


def milliseconds(seconds):
    return f"{1000 * seconds:,.0f} ms"


def calls(paths, site):
    def change():
        PlanStore(paths).apply([AddComment(id="T-001", text="A remark.")], Actor())

    def succeeds(tool, arguments):
        failed, said = call(tool, **arguments)
        assert not failed, said

    found = {
        "GET /, unchanged": timed(lambda: site.ask("/")),
        "GET /, after a change": timed(lambda: site.ask("/"), change),
    }
    for path in ("status", "triage", "explain?name=T-002", "explain?name=goal.md"):
        found[f"GET /api/{path}"] = timed(lambda path=path: site.json(f"/api/{path}"))
    with mcp_tools(paths.checkout) as call:
        for tool, arguments in (
            ("status", {}),
            ("triage", {}),
            ("explain", {"name": "T-002"}),
            ("plan", {"commands": "summary"}),
            ("plan", {"commands": "comment T-002 Hello"}),
        ):
            name = " ".join(["MCP", tool, *arguments.values()])
            found[name] = timed(lambda tool=tool, arguments=arguments: succeeds(tool, arguments))
    return found


def measure(paths):
    with ExitStack() as stack:
        terminal = stack.enter_context(watched(paths))
        found = {"watch, first picture": milliseconds(terminal.read(60, b"Breaker"))}
        terminal.read(1)
        found["watch, to the plan"] = milliseconds(terminal.press(b"2", b"T-"))
        found["watch, an explanation"] = milliseconds(terminal.press(b"\r", b"History"))
        terminal.press(b"q", b"Triage")
        os.write(terminal.descriptor, b"1")
        site = stack.enter_context(served(paths))
        with browser(paths.checkout.with_suffix(".profile")) as tab:
            tab.open(f"http://127.0.0.1:{site.port}/")
            assert not tab.value("document.hidden")
            found |= idle(terminal, site, "finished")
            with thinking(paths):
                found |= idle(terminal, site, "running")
                assert tab.value("document.querySelector('h1').innerText") == "Running"
        terminal.process.kill()
        return found | calls(paths, site)


def main():
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.invalid\n")
        os.environ["HOME"] = folder
        os.environ.pop("COLONY_PLAN_FILE", None)
        small = measure(nights.calm(Path(folder, "small")))
        large = measure(nights.large(Path(folder, "large")))
    print(f"The target when idle is under {TARGET}% of a core.")
    print(f"{'':34}{'small':>10}{'large':>10}")
    for name in small:
        print(f"{name:34}{small[name]:>10}{large[name]:>10}")


if __name__ == "__main__":
    main()
