"""The inbox and the coordinator trust nothing that an agent leaves."""

import json
import os

import pytest

from colony.errors import ColonyError
from colony.operations import inbox
from colony.operations.requests import respond
from colony.plan.limits import REQUEST_BYTES
from tests.plan.support import begin


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "inbox").mkdir()
    return tmp_path / "inbox"


def served(folder):
    requests = {}
    inbox.serve(folder, lambda id, request: requests.setdefault(id, request).upper())
    return requests


def test_only_ordinary_files_are_read_and_each_only_once(folder, tmp_path):
    private = tmp_path / "private"
    private.write_text("private")
    (folder / "link.request").symlink_to(private)
    os.mkfifo(folder / "pipe.request")
    (folder / "folder.request").mkdir()
    (folder / "huge.request").touch()
    os.truncate(folder / "huge.request", REQUEST_BYTES + 1)
    (folder / "bytes.request").write_bytes(b"\xff")
    (folder / "bytes.reply").mkdir()
    (folder / "good.request").write_text("hello")
    (folder / "good.reply").symlink_to(private)
    assert served(folder) == {"huge": "", "bytes": "\ufffd", "good": "hello"}
    assert served(folder) == {}
    assert ((folder / "good.reply").read_text(), private.read_text()) == ("HELLO", "private")


def test_a_replaced_or_missing_inbox_is_not_served(folder, tmp_path):
    (folder / "a.request").write_text("hello")
    (tmp_path / "link").symlink_to(folder)
    os.mkfifo(tmp_path / "pipe")
    assert [served(tmp_path / name) for name in ("link", "pipe", "missing")] == [{}, {}, {}]


def test_an_unanswered_request_is_withdrawn(folder, monkeypatch):
    monkeypatch.setattr(inbox, "PICKUP_SECONDS", 0.02)
    with pytest.raises(ColonyError, match="nothing was changed"):
        inbox.ask(folder, "hello")
    assert served(folder) == {}


@pytest.mark.parametrize(
    "request_text",
    [
        "",
        "null",
        "[" * 100_000,
        '[[1e999, "Claim", {"id": "T-001"}]]',
        "[[0, [], {}]]",
        '[[0, "Retry", {"id": "T-001"}]]',
        '[[0, "Adopt", {"baseBranch": "a", "branch": "b"}]]',
        '[[0, "Create", {"title": "x", "kind": "repair"}]]',
        '[[0, "Create", {"title": "\\ud800"}]]',
        '[[0, "CastVote", {"id": "T-001", "value": -5, "reason": "x"}]]',
        '[[0, "AddComment", {"id": "T-001", "text": "x", "role": "person"}]]',
        json.dumps([[0, "Query", {"view": "summary"}]] * 21),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_request_gets_an_error_and_changes_nothing(store, request_text):
    agent = begin(store, 1)
    before = store.path.read_bytes()
    assert json.loads(respond(store, request_text, agent))["cause"]
    assert store.path.read_bytes() == before
