"""A new agent CLI needs only its adapter and a line in the registry."""

import json
import os
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pytest

from colony.agents import registry
from colony.agents.adapter import Adapter, End, TurnSpec, events
from colony.agents.command import launch_confined
from colony.agents.turn import run_turn
from colony.errors import ColonyError
from colony.git.repo import Repo
from colony.jobs.context import JobContext
from colony.jobs.pool import empty_sandbox
from colony.sandbox.shell import run_shell
from colony.settings import AGENT_CLIS, Settings, load_settings

KEY, LOGIN = "key-0123456789", "login-0123456789"
SHOW = 'echo "$PARROT_SEED,$PARROT_SESSION,$(cat ~/.parrot/login.json 2>/dev/null)"'
PROGRAM = f"""#!/bin/sh
cat > prompt
{SHOW} > seen
echo '{{"said": "Done with {KEY} and {LOGIN}.", "dollars": 0.25}}'
"""


class Parrot(Adapter):
    install_fix = "Install parrot."
    reports = frozenset({"cost"})
    instruction_files = (("PARROT.md",),)
    session_variables = ("PARROT_SESSION",)
    placeholders = (".parrotrc",)

    def key_variables(self):
        return ["PARROT_SEED"]

    def login_files(self):
        return [Path.home().resolve() / ".parrot/login.json"]

    def notes(self, sandbox):
        return ["It repeats itself."]

    def check(self, sandbox):
        return self.executable(sandbox)[0]

    @contextmanager
    def launch(self, spec, sandbox):
        argv, folders = self.executable(sandbox), [self.login_files()[0].parent]
        with launch_confined(argv, spec, sandbox, self.key_variables(), folders) as launch:
            yield replace(launch, preface=self.instructions(sandbox.worktree))

    def read(self, lines):
        for event in events(lines):
            self.progress.summary, self.progress.usage.cost = event["said"], event["dollars"]
            self.progress.end = End("finished")
            yield "message", event["said"]

    def exited(self, code, stderr):
        return End("crashed", stderr)


@pytest.fixture
def context(tmp_path, repo, home, monkeypatch):
    """A machine on which parrot is registered, installed and logged in."""
    monkeypatch.setitem(AGENT_CLIS, "parrot", f"{__name__}:Parrot")
    (home / ".parrot").mkdir()
    (home / ".parrot/login.json").write_text(json.dumps({"token": LOGIN}))
    (home / "parrot").write_text(PROGRAM)
    (home / "parrot").chmod(0o755)
    monkeypatch.setenv("PATH", f"{home}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("PARROT_SEED", KEY)
    monkeypatch.setenv("PARROT_SESSION", "outer")
    git = repo / ".git"
    return JobContext(Repo(repo, git), repo, git, tmp_path / "work", Settings(), sandboxed=True)


def test_a_registered_cli_runs_a_turn_with_its_own_key_and_login(context, tmp_path):
    sandbox = empty_sandbox(context)
    sandbox.make_folders()
    (sandbox.worktree / "PARROT.md").write_text("Be brief.\n")
    spec = TurnSpec(agent="parrot", prompt="Work.")
    outcome = run_turn(spec, sandbox, tmp_path / "1.jsonl", lambda: False, lambda _: None)
    assert (outcome.ending, outcome.usage.cost) == ("finished", 0.25)
    assert outcome.summary == "Done with [secret] and [secret]."
    assert (sandbox.worktree / "prompt").read_text().endswith("Be brief.\nWork.")
    assert (sandbox.worktree / "seen").read_text() == f'{KEY},,{{"token": "{LOGIN}"}}\n'
    assert registry.agent_notes("parrot", sandbox) == ["It repeats itself."]
    assert ".parrotrc" in registry.placeholders()


def test_its_key_and_login_are_hidden_from_a_sensor_and_known_to_the_gate(context):
    assert run_shell(SHOW, empty_sandbox(context), 60, lambda: False).stdout == ",,\n"
    assert {KEY, LOGIN} <= set(context.secrets())


def test_the_settings_know_an_agent_once_it_is_registered(tmp_path, monkeypatch):
    path = tmp_path / "colony.toml"
    path.write_text('[roles.reviewer]\nagent = "parrot"\n')
    with pytest.raises(ColonyError, match=r"no agent 'parrot'\. Use claude, codex, or add"):
        load_settings(path)
    monkeypatch.setitem(AGENT_CLIS, "parrot", f"{__name__}:Parrot")
    assert load_settings(path).roles.reviewer.agent == "parrot"
