"""The lines and the live block of a running build."""

import io
import os
import re
import threading
import time

import pytest
from rich.console import Console

from colony.journal.events import Live, Noted, PersonDecided, Waited, Worker
from colony.journal.store import Journal
from colony.plan.models import Hold
from colony.ui.progress import follow
from tests.support.nights import Night

WORKER = Worker(
    slot=0,
    iteration=1,
    role="implementer",
    task="T-001",
    title="Parse [b]",
    agent="claude",
    started=0,
    activity="pytest\x1b[2J -q",
)


def terminal(file):
    return Console(file=file, force_terminal=True, width=100, _environ={"TERM": "xterm"})


def until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_a_log_gets_one_plain_line_for_each_event(tmp_path):
    night, out = Night(tmp_path), io.StringIO()
    with follow(night.journal, Console(file=out, width=20)):
        night.start()
        night.measure()
        task = night.task("Parse")
        night.turn("implementer", task, minutes=10)
        night.decide(night.change(task), "refused", "test_a fails:\nassert 1 == 2")
        night.decide(night.change(task), "refused", f"{'x' * 50}\nTraceback")
        night.now -= 45
        night.hold(task, [Hold(kind="test-gone", subject="test_b")], "")
        night.add(Waited(agent="claude", until=night.now + 3600, reason="Usage limit."))
    night.add(Noted(text="Nobody is listening."))
    assert out.getvalue().splitlines() == [
        "23:00:00 Run 1 on colony/ledger: claude, 1 worker",
        "23:00:00 Health 0.95: tests: 40 passed, 0 failed, 1 skipped; coverage: 71; "
        "end-to-end: passes",
        "23:00:30 Iteration 1 (implementer, T-001) started: Parse",
        "23:10:30 Iteration 1 (implementer, T-001) finished ($1.00, 419k tokens)",
        '23:11:15 Refused T-001 "Parse": test_a fails: assert 1 == 2',
        f'23:12:00 Refused T-001 "Parse": {"x" * 50}',
        '23:12:00 Held T-001 "Parse" for a second opinion: test gone: test_b',
        "23:12:00 Waiting for claude until Tue 00:12: Usage limit.",
    ]


def test_lines_from_several_threads_stay_whole(night):
    out = io.StringIO()

    def note(name):
        for number in range(25):
            night.journal.add(Noted(text=f"{name} {number}"))

    with follow(night.journal, Console(file=out)):
        threads = [threading.Thread(target=note, args=(name,)) for name in "abcd"]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        assert out.getvalue() == "", "listeners run only on the thread that opened the journal"
        night.journal.announce()
    assert len(set(re.findall(r"^[\d:]{8} ([a-d] \d+)$", out.getvalue(), re.MULTILINE))) == 100


def test_a_terminal_shows_what_each_worker_and_the_gate_are_doing(night):
    out = io.StringIO()
    night.journal.save("live", Live(workers=[WORKER], gate="testing T-002", state="paused"))
    with follow(night.journal, terminal(out)):
        until(lambda: "paused" in out.getvalue())
    for words in ("T-001 Parse [b]", "pytest -q", "testing T-002"):
        assert words in out.getvalue()
    assert out.getvalue().rfind("\x1b[?25h") > out.getvalue().rfind(
        "\x1b[?25l"
    )  # the cursor is back


@pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")
@pytest.mark.parametrize("ends", [os.pipe, os.openpty])
@pytest.mark.parametrize("console", [terminal, lambda file: Console(file=file)])
def test_a_run_outlives_its_terminal(night, monkeypatch, ends, console):
    far, near = ends()
    with io.TextIOWrapper(io.FileIO(near, "w"), write_through=True) as file:
        monkeypatch.setattr("sys.stdout", file)
        with follow(night.journal, shown := console(file)):
            night.add(Noted(text="seen"))
            os.close(far)
            for _ in range(3):
                night.add(Noted(text="unseen"))
        shown.print("The closing summary.")
        print("Anything else.", flush=True)
    assert len(night.journal.events(Noted)) == 4


def test_a_log_that_is_not_utf8_loses_no_line(night):
    file = io.TextIOWrapper(io.BytesIO(), encoding="ascii")
    with follow(night.journal, Console(file=file)):
        night.add(Noted(text="café"))
    assert file.buffer.getvalue().endswith(b"caf?\n")


def test_a_decision_from_another_process_is_printed_once_while_the_run_waits(tmp_path):
    night, out = Night(tmp_path), io.StringIO()
    night.start()
    with follow(night.journal, Console(file=out)), Journal(night.paths.state) as elsewhere:
        elsewhere.add(PersonDecided(action="reject", task="T-001", title="Parse", reason="No."))
        night.journal.announce()
        night.add(PersonDecided(action="pause", reply="Paused docs."))
    assert [line[9:] for line in out.getvalue().splitlines()] == [
        'A person refused the held change of T-001 "Parse": No.',
        "A person decided: Paused docs",
    ]
