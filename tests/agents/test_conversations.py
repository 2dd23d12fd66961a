"""Conversations of the real CLIs: continued in another slot, stored privately, and bounded."""

import os
import sqlite3
import stat
from contextlib import closing
from dataclasses import replace

import pytest

from colony.agents import conversations
from colony.agents.adapter import TurnSpec
from colony.agents.turn import run_turn
from tests.support.model import say, shell
from tests.support.repos import git


@pytest.mark.real_cli
def test_a_conversation_goes_on_in_another_slot_under_that_slots_rules(bench, serve, cli, home):
    store = conversations.store_in(bench.top)
    folder, other = conversations.create(store), bench.top / "other/tree"
    git(bench.checkout, "worktree", "add", "--detach", str(other))
    trial = (
        f"echo new > new.txt; echo old > {bench.tree}/old.txt; echo forged > {folder}/a.jsonl; "
        f'cat {folder}/*.jsonl; echo "keys: $ANTHROPIC_API_KEY$SCRIPTED_MODEL_KEY."'
    )
    costly = say("I chose plums.", tokens=(900_000 if cli == "claude" else 9000, 70, 5))
    model = serve([costly, shell(trial), say("Mended.", tokens=(10, 50, 5))])
    users = home / (
        ".claude/projects/-mine/mine.jsonl" if cli == "claude" else ".codex/sessions/mine.jsonl"
    )
    users.parent.mkdir(parents=True)
    users.write_text("{}\n")

    def turn(prompt, slot, **caps):
        hidden = replace(bench.sandbox.withheld, login_folders=(store,))
        place = {"worktree": slot / "tree", "scratch": slot / "scratch", "withheld": hidden}
        spec = TurnSpec(agent=cli, prompt=prompt, conversation=folder, **caps)
        sandbox = replace(bench.sandbox, **place)
        return run_turn(spec, sandbox, bench.transcript, lambda: False, bench.activity.append)

    first = turn("Choose a fruit.", bench.tree.parent)
    # Both caps are below what the first turn spent.
    second = turn("It was refused.", other.parent, max_tokens=5000, max_cost=0.5)

    assert (first.ending, second.ending, second.summary) == ("finished", "finished", "Mended.")
    usage, last = second.usage, model.requests[-1]
    assert (usage.input_tokens, usage.cached_tokens, usage.output_tokens) == (160, 50, 25)
    assert cli == "codex" or 0 < usage.cost < 0.01 < 0.5 < first.usage.cost
    assert "I chose plums." in last.everything and "It was refused." in last.prompt
    assert (other / "new.txt").exists() and not (bench.tree / "old.txt").exists()
    assert "plums" not in last.outputs[-1] and "keys: ." in last.outputs[-1]
    (record,) = folder.glob("*.jsonl")
    modes = [stat.S_IMODE(path.stat().st_mode) for path in (store, folder, record)]
    assert modes == [0o700, 0o700, 0o600] and "Mended." in record.read_text()
    with conversations.locked(folder):  # Codex forgets the thread after the turn has ended.
        assert list(home.glob(".c*/**/*.jsonl")) == [users]
    for database in home.glob(".codex/*.sqlite"):
        with closing(sqlite3.connect(database)) as connection:
            assert "Choose a fruit" not in "".join(connection.iterdump())


def test_the_oldest_conversations_go_when_there_are_too_many_or_too_large(tmp_path, monkeypatch):
    made = [conversations.create(tmp_path / "store") for _ in range(5)]
    for age, folder in enumerate(reversed(made)):
        (folder / "a.jsonl").write_bytes(bytes(400_000))
        os.utime(folder, (1000 - age, 1000 - age))
    monkeypatch.setattr(conversations, "KEPT", 4)

    for limit_mb, kept in ((100, 4), (1, 2), (0.1, 1)):
        conversations.prune(tmp_path / "store", limit_mb)
        assert [folder for folder in made if folder.exists()] == made[-kept:]
