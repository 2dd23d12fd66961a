"""Notifications reach a person, and can neither hold up a run nor outlive it."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import psutil
import pytest

from colony.journal.events import Noted, RunEnded, TurnEnded, Waited
from colony.journal.store import Journal
from colony.loop import notify
from colony.settings import NotifySettings


def announce(folder, events, **settings):
    """Returns the warnings."""
    with Journal(folder / "state", create=True) as journal:
        notifier = notify.Notifier(NotifySettings(**settings), folder, journal)
        for event in events:
            notifier.on_event(event)
        notifier.finish()
        return [note.text for note in journal.events(Noted)]


@pytest.mark.parametrize("then", ["exit", "wait"])
def test_a_command_that_hangs_or_leaves_children_is_ended(tmp_path, monkeypatch, then):
    monkeypatch.setattr(notify, "SECONDS", 2)
    command = ["sh", "-c", f"sleep 300 & echo $! > child; {then}"]
    warnings = announce(tmp_path, [RunEnded(outcome="complete", reason="Done.")], command=command)

    assert not psutil.pid_exists(int((tmp_path / "child").read_text()))
    assert ["did not finish" in text for text in warnings] == [True] * (then == "wait")


def test_short_waits_that_add_up_to_a_long_one_are_told_once(tmp_path):
    waits = [Waited(agent="codex", at=0, until=960, reason="A limit.")] * 5
    worked = TurnEnded(iteration=1, role="implementer", slot=0, agent="codex", ending="finished")
    command = ["sh", "-c", "echo $COLONY_EVENT >> heard"]
    announce(tmp_path, [*waits, worked, waits[0], worked, waits[0]], command=command)

    assert (tmp_path / "heard").read_text() == "wait\n"


def test_apprise_delivers_and_a_failure_names_no_url(tmp_path):
    pytest.importorskip("apprise")
    heard = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            heard.append(json.loads(self.rfile.read(int(self.headers["content-length"]))))
            self.send_response(200 if self.path == "/good" else 403)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        urls = [f"json://127.0.0.1:{server.server_port}/{path}" for path in ("good", "t0ken")]
        ended = RunEnded(outcome="failed", reason="<b> @everyone <!channel>")
        warnings = announce(tmp_path, [ended], urls=urls)
        server.shutdown()

    assert [message["message"] for message in heard] == ["<b> @\u200beveryone <\u200b!channel>"] * 2
    assert ["t0ken" in text for text in warnings] == [False]
