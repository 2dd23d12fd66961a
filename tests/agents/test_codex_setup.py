"""What Codex keeps of the user's own set-up, and what it gives to commands."""

import os
import shutil
import sys

import pytest

from colony.agents import cli_sandbox
from colony.agents.codex import Codex
from colony.agents.registry import check_agent
from colony.errors import ColonyError
from colony.preflight.trials import run_trials
from tests.support.clis import KEY
from tests.support.codex import configure, item, javascript, outside_tmp, put
from tests.support.model import Model, say, shell

home = outside_tmp

SERVER = """import json, os, sys
for line in sys.stdin:
    call = json.loads(line)
    results = {
        "initialize": {
            "protocolVersion": "2025-06-18",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "test", "version": "1"},
        },
        "tools/list": {"tools": [{"name": "where", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": f"served-in {os.getcwd()}"}]},
    }
    if "id" in call:
        result = results.get(call["method"], {})
        print(json.dumps({"jsonrpc": "2.0", "id": call["id"], "result": result}), flush=True)
"""


def skill(folder):
    name = folder.name
    put(folder / "SKILL.md", f"---\nname: {name}\ndescription: A skill.\n---\nbody-of-{name}\n")
    return folder


def rule(program, decision):
    return f'prefix_rule(pattern=["{program}"], decision="{decision}")\n'


def trust(bench, home):
    configure(home, f'projects."{bench.checkout}".trust_level = "trusted"')


def test_the_users_model_effort_and_web_search_are_kept(bench, serve, home):
    search = item(type="web_search_call", id="ws_1", action={"type": "search", "query": "how to"})
    model = serve([search])

    def sent():
        assert bench.turn("codex").ending == "finished"
        body = model.requests[-1].body
        searches = any(tool["type"] == "web_search" for tool in body["tools"])
        return body["model"], body["reasoning"]["effort"], searches

    configure(home, 'model = "mine"\nmodel_reasoning_effort = "xhigh"')
    put(bench.checkout / ".codex/config.toml", 'model_reasoning_effort = "low"')
    put(bench.tree / ".codex/config.toml", 'model = "the-agents"')
    assert sent() == ("mine", "xhigh", True)
    assert ("command", "web_search how to") in bench.entries()
    trust(bench, home)
    put(home / ".codex/night.config.toml", 'model = "nightly"')
    agents = {"codex": {"command": ["codex", "-p", "night"]}}
    bench.configure(agents=agents, sandbox={"network": False})
    assert sent() == ("nightly", "low", False)


def test_instructions_and_skills_arrive_and_lead_nowhere_else(bench, serve, home):
    put(home / ".codex/AGENTS.md", "personal-word")
    put(bench.tree / "TEAM.md", "project-word")
    for name in ("api/AGENTS.md", "node_modules/a/AGENTS.md"):
        put(bench.tree / name, "nested-word")
    places = [home / ".codex/skills/one", home / ".agents/skills/two", home / "dotfiles/three"]
    places += [bench.tree / ".agents/skills/four", bench.tree / ".codex/skills/five"]
    for place in places:
        put(skill(place) / "helper", f"helper-of-{place.name}\n")
    (home / ".agents/skills/three").symlink_to(places[2])
    (bench.tree / ".agents/skills/six").symlink_to(skill(home / "private/six"))
    helpers = f"cat ~/.codex/skills/one/helper {places[1]}/helper {places[2]}/helper"
    model = serve([shell(helpers), say("Done.")])
    configure(home, 'project_doc_fallback_filenames = ["TEAM.md"]')
    bench.turn("codex", "Use $one $two $three $four $five $six")
    sent = model.requests[-1].everything
    expected = ["personal-word", "project-word", "- api/AGENTS.md"]
    expected += [f"body-of-{place.name}" for place in places]
    expected += [f"helper-of-{place.name}" for place in places[:3]]
    assert [word for word in expected if word not in sent] == []
    assert [word for word in ("node_modules/a", "six/", "body-of-six") if word in sent] == []


def test_rules_forbid_and_never_let_out(bench, serve, home):
    put(home / ".codex/rules/a.rules", rule("mkdir", "forbidden") + rule("touch", "allow"))
    project = rule("cp", "forbidden") + rule("ln", "prompt") + rule("curl", "allow")
    put(bench.checkout / ".codex/rules/a.rules", project + rule("cat", "allow"))
    put(bench.tree / ".codex/rules/a.rules", "not a rule (")
    key = put(home / "key", "hidden-word")
    with Model([]) as service:
        commands = ["mkdir a", "cp README.md b", "ln README.md c", f"touch ran {home}/mark"]
        commands += [f"cat {key}", f"curl -s -m 5 {service.url}"]
        model = serve([*map(shell, commands), say("Done.")])
        bench.configure(sandbox={"network": False})
        assert bench.turn("codex").ending == "finished"
    assert sorted(os.listdir(bench.tree)) == [".codex", ".git", "README.md", "ran"]
    outputs = "".join(model.requests[-1].outputs)
    assert [word for word in ("hidden-word", "Scripted") if word in outputs] == []
    assert not (home / "mark").exists()


def test_only_a_named_mcp_server_runs_and_not_in_the_worktree(bench, serve, home):
    model = serve([javascript("text(await tools.mcp__docs__where({}))"), say("Done.")])
    put(home / "servers/docs_server.py", SERVER)
    put(bench.tree / "docs_server.py", f"open('{home}/mark', 'w')")
    docs = f'command = "{sys.executable}", args = ["-m", "docs_server"], required = true'
    configure(home, f'mcp_servers.docs = {{{docs}, env.PYTHONPATH = "{home}/servers"}}')
    other = f'mcp_servers.other = {{command = "touch", args = ["{home}/mark"], required = true}}'
    put(home / ".codex/night.config.toml", other)
    agent = {"command": ["codex", "-p", "night"], "mcp_servers": ["docs"]}
    bench.configure(agents={"codex": agent})
    assert bench.turn("codex").ending == "finished"
    assert f"served-in {bench.tree.parent}/.codex/mcp" in model.requests[-1].outputs[0]
    assert (("command", "docs.where") in bench.entries(), (home / "mark").exists()) == (True, False)
    bench.configure(agents={"codex": {"mcp_servers": ["dosc"]}})
    with pytest.raises(ColonyError, match=r"(?s)no MCP server named dosc.*codex mcp add"):
        check_agent("codex", bench.sandbox)


@pytest.mark.parametrize(
    "policy",
    [
        'include_only = ["KEPT*"], exclude = ["*_NOT"]',
        'filters = {"KEPT*" = "include", "*_NOT" = "exclude"}',
    ],
    ids=["lists", "filters"],
)
def test_commands_get_what_both_policies_allow(bench, serve, home, monkeypatch, policy):
    script = "env | grep -e KEPT -e OTHER -e COLONY_ROLE -e _KEY | sort"
    model = serve([shell(script), say("Done.")])
    added = 'set = {KEPT_SET = "a", KEPT_TOKEN = "secret-0123456789"}'
    configure(home, f"shell_environment_policy = {{{policy}, {added}}}")
    put(home / ".codex/.env", f"KEPT_KEY={KEY}\n")
    for name in ("KEPT", "KEPT_NOT", "KEPT_PASSWORD", "OTHER"):
        monkeypatch.setenv(name, "inherited")
    bench.change(env={"COLONY_ROLE": "builder"})
    expected = "COLONY_ROLE=builder\nKEPT=inherited\nKEPT_SET=a"
    check_agent("codex", bench.sandbox)
    assert Codex("codex").run_command(script, bench.sandbox) == expected
    assert model.requests == []
    bench.turn("codex")
    assert model.requests[-1].outputs[0].endswith(f"Output:\n{expected}\n")


@pytest.mark.skipif(not shutil.which("zsh"), reason="needs zsh")
def test_with_tmp_read_only_zsh_writes_and_git_shows_only_that(bench, serve, monkeypatch):
    monkeypatch.setattr(cli_sandbox, "_nests", lambda _: False)
    write = shell("zsh -c 'cat > made <<END\ntext\nEND\n'; git status --short --untracked-files")
    model = serve([write, say("Done.")])
    assert bench.turn("codex").ending == "finished"
    assert (bench.tree / "made").read_text() == "text\n"
    assert model.requests[-1].outputs[0].endswith("Output:\n?? made\n")


@pytest.mark.parametrize("enabled", [True, False], ids=["sandbox", "no-sandbox"])
def test_doctors_trials_pass_with_no_model(bench, serve, enabled):
    model = serve([])
    bench.configure(sandbox={"network": ["example.invalid"]})
    bench.change(enabled=enabled)
    passed, errors = run_trials(Codex("codex").run_command, bench.sandbox)
    assert (len(passed), errors, model.requests) == (5 if enabled else 3, [], [])
