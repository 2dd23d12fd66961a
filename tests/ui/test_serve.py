"""`colony serve`, as a real process, and its page in a real Chromium."""

import base64
import json
import os
import signal
import socket
import subprocess
import sys
from unittest import mock

import psutil
import pytest

from colony.control import only_run
from colony.journal.events import Live, Noted, Worker
from colony.journal.store import Journal
from colony.operations.commands import Create, Update
from colony.plan.models import Actor
from colony.plan.store import PlanStore
from colony.ui import login
from tests.support import nights
from tests.support.browser import browser
from tests.support.colonies import COLONY, until
from tests.support.repos import git
from tests.ui.clients import served
from tests.ui.conftest import ODD

pytestmark = pytest.mark.slow


def test_it_only_reads_and_only_for_this_machine(site, troubled):
    (listener,) = psutil.Process(site.process.pid).net_connections("inet")
    assert listener.laddr == ("127.0.0.1", site.port)
    before = troubled.plan.read_bytes()
    for path in ("/", "/live.js", "/api/status", "/api/triage", "/api/explain?name=T-001"):
        response = site.ask(path, Host=f"localhost:{site.port}")
        assert response.status == 200
        assert response.headers["Content-Security-Policy"].startswith("default-src 'none'")
        assert response.headers["X-Content-Type-Options"] == "nosniff"
        assert "Access-Control-Allow-Origin" not in response.headers
        for host in ("example.invalid", "localhost.example.invalid", "127.0.0.1.example.invalid"):
            refused = site.ask(path, Host=f"{host}:{site.port}")
            assert (refused.status, refused.text) == (400, "Invalid host header")
        assert {site.ask(path, method).status for method in ("POST", "PUT", "DELETE")} == {405}
    assert troubled.plan.read_bytes() == before
    site.process.send_signal(signal.SIGINT)
    assert site.process.wait(30) in (0, 130)


def test_another_user_reads_nothing_without_the_password(troubled):
    def basic(password):
        return {"Authorization": f"Basic {base64.b64encode(f'any:{password}'.encode()).decode()}"}

    # The server takes itself for another user than the one who runs this test.
    start = f"import os; os.geteuid = lambda: {os.geteuid() + 1}; import colony.__main__"
    with served(troubled, [sys.executable, "-c", start]) as site:
        wrong = [{}, basic(""), basic(site.password[:-1]), {"Authorization": "Basic \xe9"}]
        for path in ("/", "/task?name=T-006", "/tasks", "/api/status", "/api/diff?name=T-006"):
            for refused in (site.ask(path, **headers) for headers in wrong):
                assert refused.status == 401 and "password" in json.loads(refused.text)["fix"]
                assert refused.headers["WWW-Authenticate"].startswith("Basic ")
            allowed = site.ask(path, **basic(site.password))
            assert allowed.status == 200 and "Set-Cookie" not in allowed.headers


@pytest.mark.parametrize("is_own", [login.is_own, login._in_processes])
def test_a_connection_is_the_users_own_only_while_their_program_has_it(is_own, monkeypatch):
    monkeypatch.setattr(psutil, "process_iter", lambda: [psutil.Process()])  # All would be slow.
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = listener.getsockname()
        with socket.create_connection(server) as connection:
            client = connection.getsockname()
            assert is_own(client, server)
            assert not is_own(("127.0.0.2", client[1]), server)
            assert not is_own(client, ("127.0.0.1", server[1] - 1))
            with mock.patch("os.geteuid", return_value=os.geteuid() + 1):
                assert not is_own(client, server)
        assert not is_own(client, server)


def test_a_busy_port_and_a_bad_question_name_their_fix(site, troubled):
    command = [*COLONY, "serve", "--port", str(site.port)]
    done = subprocess.run(command, cwd=troubled.checkout, capture_output=True, text=True)
    assert done.returncode == 1
    assert f"Port {site.port} is in use" in done.stderr and "--port" in done.stderr
    for query, said in (("?name=T-999", "T-999"), ("", "Name a task")):
        response = site.ask(f"/api/explain{query}")
        assert response.status == 400 and said in json.loads(response.text)["cause"]


def test_the_page_is_sent_again_only_after_a_change(site, troubled):
    def again(response):
        return site.ask("/", **{"If-None-Match": response.headers["ETag"]})

    first = site.ask("/")
    assert again(first).status == 304
    PlanStore(troubled).apply([Create(title="A late idea", description="Sum <all> rows.")], Actor())
    second = again(first)
    assert "A late idea" in second.text
    with Journal(troubled.state) as journal:
        journal.add(Noted(text="Nothing that the page shows."))
    assert again(second).status == 304
    whole = troubled.plan.read_text()
    troubled.plan.write_text("{")
    assert again(second).status == 400
    troubled.plan.write_text(whole)
    troubled.settings.write_text("not = [toml")
    assert "not valid TOML" in site.ask("/").text
    troubled.settings.unlink()
    assert "A late idea" in site.ask("/").text and "TOML" not in site.ask("/").text
    assert "Sum &lt;all&gt; rows." in site.ask("/task?name=T-009").text


def test_the_page_shows_workers_while_the_run_lives(tmp_path):
    night = nights.Night(tmp_path / "night")
    night.start()
    worker = Worker(slot=0, iteration=1, role="implementer", agent="a", started=0, activity=ODD)
    night.journal.save("live", Live(workers=[worker]))
    paths = night.save()
    with served(paths) as site:
        with only_run(paths):
            page = site.ask("/").text
        assert '<section id="now">' in page and "&lt;img src=x.png" in page
        assert "<img" not in page and "\x1b" not in page
        page = site.ask("/").text
        assert "<h1>Killed</h1>" in page and '<section id="now">' not in page


@pytest.mark.browser
def test_the_live_page_keeps_the_readers_place_and_text_stays_text(odd, tmp_path):
    where = "document.querySelector('#landed h3').getBoundingClientRect().top"
    with served(odd) as site, browser(tmp_path / "profile") as tab:
        tab.open(f"http://127.0.0.1:{site.port}/")
        assert tab.value("getComputedStyle(document.querySelector('.figures')).display") == "grid"
        # The browser's own anchoring is off, as in those that have none.
        tab.value("document.documentElement.style.overflowAnchor = 'none'")
        tab.value("document.querySelector('#landed').scrollIntoView()")
        tab.value("getSelection().selectAllChildren(document.querySelector('#needs code'))")
        top, scrolled = tab.value(where), tab.value("scrollY")

        question = Update(id="T-003", status="blocked", reason=f"Which bank? {ODD}")
        PlanStore(odd).apply([question], Actor())
        until(lambda: "Which bank?" in tab.value("document.body.innerText"))
        assert tab.value("scrollY") > scrolled + 50
        assert abs(tab.value(where) - top) < 1.5
        assert tab.value("getSelection().toString()").startswith("git merge --ff-only")

        assert "Which bank? <img src=x.png onerror=alert(1)>" in tab.value("main.innerText")
        assert tab.value("document.querySelectorAll('body script, img').length") == 0
        assert tab.value("document.title").startswith("Needs you")
        assert tab.complaints == []

        site.process.terminate()
        until(lambda: "does not answer" in tab.value("document.body.innerText"))
        assert abs(tab.value(where) - top) < 1.5


@pytest.mark.browser
def test_a_review_in_the_browser_outlasts_a_broken_plan_and_a_hung_server(tmp_path):
    def has(words):
        return until(lambda: words in (tab.value("document.body?.innerText") or ""))

    paths = nights.calm(nights.with_commits(tmp_path / "calm", 6))
    whole = paths.plan.read_text()
    paths.plan.write_text("{")
    with served(paths) as site, browser(tmp_path / "profile") as tab:
        tab.open(f"http://127.0.0.1:{site.port}/")
        assert tab.value("document.querySelector('h1').innerText") == "Cannot show this page"
        paths.plan.write_text(whole)
        has("What landed (6)")
        assert "def total_0" not in tab.value("main.innerText")
        tab.value("document.querySelector('#landed summary').click()")
        PlanStore(paths).apply([Create(title="A late idea")], Actor())
        has("A late idea")
        assert "+def total_0" in tab.value("main.innerText")

        tab.value("document.forms[0].find.value = 'SQLITE'; document.forms[0].submit()")
        has("with SQLITE")
        tab.value("document.querySelector('#found a').click()")
        has("T-002: landed")
        has("+def test_0")
        site.process.send_signal(signal.SIGSTOP)
        try:
            has("may be out of date")
        finally:
            site.process.send_signal(signal.SIGCONT)
        until(lambda: not tab.value("document.querySelector('#stale') !== null"))
        assert "in 12 files" in site.ask("/diff").text
        git(paths.checkout, "merge", "-q", f"{nights.BRANCH}~2")
        assert "in 4 files" in site.ask("/diff").text
