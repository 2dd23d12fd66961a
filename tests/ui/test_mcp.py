"""`colony mcp`, with the SDK's client and with both real CLIs."""

import json
import re
import shlex
import subprocess
from pathlib import Path

import pytest

from colony.plan.store import PlanStore
from colony.plan.tasks import find
from colony.ui.mcp_server import BUDGET
from tests.support import model, nights
from tests.support.clis import CLIS, cli_environment
from tests.support.model import Model, say, tool
from tests.ui.clients import mcp_tools

pytestmark = pytest.mark.slow


ROOT = Path(__file__).parents[2]


def task(paths, id):
    return find(PlanStore(paths).read(), id)


def test_plan_commands_are_a_persons_and_all_or_nothing(troubled):
    (troubled.checkout / "colony.py").write_text("raise SystemExit('the wrong colony')")
    with mcp_tools(troubled.checkout) as call:
        failed, (said,) = call("plan", commands="comment T-005 'On pay day, é.'\nvote T-003 +1 Now")
        assert not failed and "T-005 is open again" in said
        before = troubled.plan.read_bytes()
        for commands, cause in (
            ("vote T-003 -1 No\nshow T-999", "Line 2"),
            ("approve T-006", "not a command"),
            ("import goal.md", "not a command"),
            ("comment T-003 'open", "never closed"),
        ):
            failed, (said,) = call("plan", commands=commands)
            assert failed and cause in said
        failed, (said,) = call("explain", name="T-999")
        assert failed and "T-999" in said
    assert troubled.plan.read_bytes() == before
    comment = task(troubled, "T-005").comments[-1]
    assert (comment.role, comment.message) == ("person", "On pay day, é.")


def test_an_agent_does_not_become_a_person(troubled):
    with mcp_tools(troubled.checkout, COLONY_ROLE="reviewer", COLONY_ITERATION="7") as call:
        assert not call("plan", commands="comment T-005 'On pay day.'")[0]
    asked = task(troubled, "T-005")
    assert (asked.status, asked.comments[-1].role) == ("blocked", "reviewer")


def test_inside_an_iteration_it_goes_through_the_inbox_or_refuses(colony):
    colony.tasks("One")
    colony.agent("""
        if on T-001; then
            printf '%s\\n%s\\n' "$PWD" "$COLONY_INBOX" > "$SHARED/where"
            touch "$SHARED/working"; await go
        fi""")
    colony.start("1")
    colony.reached("working")
    tree, inbox = (colony.shared / "where").read_text().splitlines()
    with mcp_tools(tree, COLONY_INBOX=inbox, COLONY_ROLE="person") as call:
        assert not call("plan", commands="vote T-001 +1 Mine")[0]
    with mcp_tools(tree) as call:
        failed, (said,) = call("plan", commands="vote T-001 +1 Mine")
        assert failed and "iteration's worktree" in said
    assert [(v.role, v.iteration) for v in colony.task("T-001").votes] == [("implementer", 1)]
    colony.release("go")
    colony.started[0].wait(60)


def test_answers_are_bounded_and_hold_no_escapes(tmp_path):
    long = "\x1b[2J\x9b1m\u202e" + "日本語 " * 3000
    paths = nights.troubled(tmp_path / "night", lambda said: f"{said} {long}")
    with mcp_tools(paths.checkout) as call:
        for name, arguments in (("status", {}), ("triage", {}), ("explain", {"name": "T-002"})):
            failed, (text, *note) = call(name, **arguments)
            assert not failed and len(text) <= BUDGET and text.isascii() and text.isprintable()
            assert json.loads(text) and all("Cut to fit" in one for one in note)
        text, note = call("status")[1]
        assert "colony approve T-006" in text and json.loads(text)["needs"]["total"] == 5
        many = "\n".join(f"create --title 'Task {n} {'x' * 80}'" for n in range(300))
        failed, (said,) = call("plan", commands=f"show T-004\n{many}\nsummary")
        assert not failed and len(said.encode()) <= BUDGET
        assert "Cut to fit" in said and "308 tasks" in said
        assert not re.search("[\x1b\x9b\u202e]", said)


@pytest.fixture
def codex_scripts(monkeypatch):
    """Codex's model reaches an MCP tool from a line of JavaScript, and not by a plain call."""
    usual = model._openai_item

    def scripted(step):
        item = usual(step)
        if step.kind != "tool":
            return item
        code = f"text(await tools.{item['name']}({item.pop('arguments')}))"
        return item | {"type": "custom_tool_call", "name": "exec", "input": code}

    monkeypatch.setattr(model, "_openai_item", scripted)


@pytest.mark.parametrize("cli", CLIS)
def test_a_real_cli_reads_and_steers_after_the_documented_line(cli, troubled, home, codex_scripts):
    (set_up,) = re.findall(f"^{cli} mcp add .*", (ROOT / "docs/morning.md").read_text(), re.M)
    # Nobody is there to allow the tool that writes, and the script does not wait for the server.
    settings = ['tools.plan.approval_mode="approve"', "required=true", "startup_timeout_sec=60"]
    overrides = [f"--config=mcp_servers.colony.{setting}" for setting in settings]
    talk = {
        "codex": ["codex", "exec", *overrides, "What needs me?"],
        "claude": ["claude", "-p", "What needs me?", "--allowedTools", "mcp__colony"],
    }
    steps = [
        tool("mcp__colony__status", {}),
        tool("mcp__colony__triage", {}),
        tool("mcp__colony__explain", {"name": "T-006"}),
        tool("mcp__colony__plan", {"commands": "comment T-005 'On pay day.'"}),
        say("Answered."),
    ]
    with Model(lambda request: request.play(steps)) as scripted:
        options = {"env": cli_environment(home, scripted.url), "cwd": troubled.checkout}
        for command in (shlex.split(set_up), talk[cli]):
            subprocess.run(command, stdin=subprocess.DEVNULL, check=True, timeout=120, **options)
    status, triage, explanation, written = scripted.requests[-1].outputs
    assert "needs-person" in status and "T-006" in triage and "test_empty_year" in explanation
    assert "T-005 is open again" in written
    assert task(troubled, "T-005").comments[-1].role == "person"
