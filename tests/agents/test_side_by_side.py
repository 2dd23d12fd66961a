"""Turns that run at once, and the folders that they share."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace

import pytest

from colony.agents.adapter import TurnSpec
from colony.agents.turn import run_turn
from colony.sandbox import placeholders
from colony.sandbox.backends import CODEX_PLACEHOLDERS
from tests.support.colonies import until
from tests.support.model import say, shell

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs bubblewrap")


@contextmanager
def in_a_command(bench, cli, slot):
    """A turn in a slot of its own, whose command lasts as long as the block."""
    tree = bench.top / slot / "tree"
    tree.mkdir(parents=True)
    sandbox = replace(bench.sandbox, worktree=tree, scratch=tree.with_name("scratch"), writable=())
    spec, log = TurnSpec(agent=cli, prompt="Work."), tree.with_name("log")
    with ThreadPoolExecutor() as threads:
        turn = threads.submit(run_turn, spec, sandbox, log, lambda: False, lambda _: None)
        try:
            until(lambda: turn.done() or (tree / "here").exists())
            yield
        finally:
            (tree / "go").touch()
    assert turn.result().ending == "finished" and (tree / "here").exists()


def entries(*folders):
    return {entry.path for folder in folders for entry in os.scandir(folder)}


def test_a_turn_that_ends_takes_no_mount_point_from_under_another(bench, serve, cli, home):
    steps = [shell("touch here; until [ -e go ]; do sleep 0.05; done"), say("Done.")]
    serve(lambda request: request.play(steps))
    bench.configure(sandbox={"writable": ["~/extra"]})
    shared = [bench.sandbox.cache, home / "extra", home / f".{cli}"]
    first, second = in_a_command(bench, cli, "0"), in_a_command(bench, cli, "1")
    first.__enter__()
    with second:
        before = entries(*shared)
        first.__exit__(None, None, None)
        gone = before - entries(*shared)
    assert [path for path in gone if "sqlite" not in path] == []
    assert os.listdir(home / "extra") == []


def test_only_colonys_own_placeholders_go_and_those_of_a_crash_too(bench, home):
    bench.configure(sandbox={"writable": ["~/extra"]})
    bench.sandbox.make_folders()
    (home / "extra/.aws").mkdir()
    (home / "extra/.git").symlink_to(home)
    (home / "extra/.agents").mkdir(0o1700)
    with placeholders.sharing(bench.sandbox, CODEX_PLACEHOLDERS):
        assert len(os.listdir(home / "extra")) == 4
    assert sorted(os.listdir(home / "extra")) == [".aws", ".git"]
