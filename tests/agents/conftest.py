import json
import os
from contextlib import ExitStack
from dataclasses import replace

import pytest

from colony.agents.adapter import TurnSpec
from colony.agents.registry import withheld
from colony.agents.turn import run_turn
from colony.sandbox.environment import Withheld
from colony.sandbox.sandbox import Sandbox
from colony.settings import Settings
from tests.support.clis import CLIS, cli_environment, use_environment
from tests.support.model import Model
from tests.support.repos import git


class Bench:
    """A sandbox on a real worktree, and turns in it."""

    def __init__(self, top, checkout):
        self.top, self.checkout = top, checkout
        self.tree, self.inbox = top / "slot/tree", top / "slot/inbox"
        git(checkout, "worktree", "add", "--detach", str(self.tree))
        self.transcript = top / "transcripts/1.jsonl"
        self.activity = []
        scratch, cache = top / "slot/scratch", top / "cache"
        self._sandbox = Sandbox(
            self.tree, scratch, cache, checkout, checkout / ".git", Settings(), Withheld(), True
        )
        self.change(writable=(self.inbox,))

    @property
    def sandbox(self):
        """The sandbox as a job that starts now would get it."""
        return replace(self._sandbox, withheld=withheld(self._sandbox.settings))

    def change(self, **fields):
        self._sandbox = replace(self._sandbox, **fields)

    def configure(self, **tables):
        self.change(settings=Settings.model_validate(tables))

    def turn(self, agent, prompt="Do the task.", cancelled=lambda: False, **spec):
        spec = TurnSpec(agent=agent, prompt=prompt, **spec)
        return run_turn(spec, self.sandbox, self.transcript, cancelled, self.activity.append)

    def command(self, script, prompt="Do the task.", cancelled=lambda: False, **tables):
        self.configure(agents={"mine": {"command": ["sh", "-c", script]}}, **tables)
        return self.turn("mine", prompt, cancelled)

    def entries(self, *kinds):
        entries = map(json.loads, self.transcript.read_bytes().splitlines())
        return [(e["kind"], e["text"]) for e in entries if not kinds or e["kind"] in kinds]


@pytest.fixture
def bench(tmp_path, repo):
    return Bench(tmp_path, repo)


@pytest.fixture(params=CLIS)
def cli(request):
    return request.param


@pytest.fixture
def serve(home, monkeypatch):
    """Starts a scripted model, and leaves nothing in the environment but what leads to it."""
    with ExitStack() as stack:

        def start(script, **options):
            model = stack.enter_context(Model(script))
            use_environment(monkeypatch, cli_environment(home, model.url, **options))
            return model

        yield start


@pytest.fixture
def nap():
    """A `sleep` that no other process on the machine has, and a way to find it."""
    import psutil

    class Nap:
        seconds = f"300.{os.getpid()}{int.from_bytes(os.urandom(3))}"
        command = f"sleep {seconds}"

        def alive(self):
            found = psutil.process_iter(["cmdline"])
            return [p for p in found if p.info["cmdline"] == ["sleep", self.seconds]]

    nap = Nap()
    yield nap
    for process in nap.alive():
        process.kill()
