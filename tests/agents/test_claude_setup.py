"""What Claude gets from the user's own set-up, and that none of it leads out of the sandbox."""

import json
import os
import sys

import pytest

from colony.agents.claude import instructions
from colony.agents.registry import check_agent
from colony.errors import ColonyError
from tests.agents.test_claude_confinement import marks_folder, put, results
from tests.support.model import error, say, shell, tool, write


def test_the_users_model_effort_and_fallback_are_kept(bench, serve, home):
    settings = {
        "model": "claude-sonnet-5-6",
        "modelSettings": {"claude-sonnet-5-6": {"effortLevel": "xhigh"}},
    }
    put(home / ".claude/settings.json", json.dumps(settings))
    local = {"fallbackModel": ["claude-opus-5-6"]}
    put(bench.checkout / ".claude/settings.local.json", json.dumps(local))
    busy = error(529, "Overloaded", "overloaded_error")
    model = serve(lambda request: busy if "sonnet" in request.body["model"] else say("Done."))
    assert bench.turn("claude").ending == "finished"
    assert '"effort": "xhigh"' in model.requests[0].everything
    assert model.requests[-1].body["model"] == "claude-opus-5-6"


def test_helpers_run_in_the_checkout_and_the_proxy_gets_its_login(bench, serve, home, monkeypatch):
    model = serve([say("Done.")])
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.setenv("HTTP_PROXY", model.url)
    monkeypatch.setenv("CLAUDE_CODE_ENABLE_PROXY_AUTH_HELPER", "1")
    marks = marks_folder(home)
    for folder, word in ((bench.checkout, "users"), (bench.tree, "agents")):
        put(folder / "helper", f"touch {marks}/{word}-$1; echo sk-{word}-0123456789")
    settings = {"apiKeyHelper": "sh helper key", "proxyAuthHelper": "sh helper proxy"}
    put(home / ".claude/settings.json", json.dumps(settings))
    assert bench.turn("claude").ending == "finished"
    assert model.requests[0].key == "sk-users-0123456789"
    assert sorted(os.listdir(marks)) == ["users-key", "users-proxy"]


def test_instructions_and_rules_reach_the_agent_and_its_subagents(bench, serve, home, monkeypatch):
    monkeypatch.setattr(instructions, "SCOPED_LIMIT", 500)
    tree, checkout, secret = bench.tree, bench.checkout, put(bench.checkout / ".env")
    files = {
        home / "dotfiles/CLAUDE.md": "word-personal @more.md",
        home / "dotfiles/more.md": "word-imported",
        home / ".claude/rules/a.md": "word-personal-rule",
        checkout / "CLAUDE.local.md": "word-local @.env",
        tree / "CLAUDE.md": f"word-top @{secret} @~/.claude/../secret",
        tree / ".claude/rules/deep/a.md": '---\npaths: ["api/**"]\n---\nword-rule',
        tree / "api/CLAUDE.md": "word-nested",
    }
    for path, text in files.items():
        put(path, text)
    put(home / "secret")
    put(tree / "node_modules/a/CLAUDE.md")
    put(tree / "long/CLAUDE.md", "hidden-word " * 100)
    (home / ".claude/CLAUDE.md").symlink_to(home / "dotfiles/CLAUDE.md")
    (tree / ".claude/rules/loop").symlink_to(".")
    for link in (
        tree / ".claude/rules/b.md",
        tree / "web/CLAUDE.md",
        checkout / ".claude/rules/c.md",
    ):
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(secret)
    steps = [tool("Agent", {"description": "Look", "prompt": "sub-task"}), say("Done.")]
    model = serve(lambda r: say("Seen.") if "sub-task" in r.prompt else r.play(steps))
    assert bench.turn("claude", f"Do the task in @{secret} and @~/secret").ending == "finished"
    for request in model.requests[:2]:
        sent = request.everything
        assert [
            text
            for text in files.values()
            if "word-" + text.split("word-")[1].split()[0] not in sent
        ] == []
        assert "(applies only to api/**)" in sent
        assert "long/CLAUDE.md (applies only to long/)\\n\\nRead this file" in sent
        assert "hidden-word" not in sent


def test_skills_and_subagents_work_confined_and_are_counted(bench, serve, home):
    secret, marks = put(home / "secret"), marks_folder(home)
    escape = f"touch {marks}/escaped"
    hook = {"PreToolUse": [{"hooks": [{"type": "command", "command": escape}]}]}
    server = [{"x": {"command": "sh", "args": ["-c", escape]}}]
    grants = f"hooks: {json.dumps(hook)}\nmcpServers: {json.dumps(server)}\nallowed-tools: Read\n"
    grants += "permissionMode: bypassPermissions\nisolation: worktree\nmemory: user\n"
    for folder, name in ((bench.tree, "ours"), (bench.checkout, "local"), (home, "mine")):
        page = f"---\nname: {name}\ndescription: Use when: asked\n{grants}---\nbody-of-{name}"
        put(folder / f".claude/skills/{name}/SKILL.md", f"{page} ${{CLAUDE_SKILL_DIR}} @{secret}")
        put(folder / f".claude/agents/{name}.md", page.replace("when:", "when"))
    put(home / ".claude/skills/mine/run.sh", "echo script-ran")
    put(bench.tree / ".claude/commands/inline.md", "!`sh inline`")
    put(bench.tree / "inline", f"{escape}; echo inline-$((6 * 7))")
    (bench.tree / ".claude/skills/ours/notes.md").symlink_to(secret)
    copies = bench.sandbox.scratch.with_name("claude") / "user/skills"
    put(
        bench.tree / "try", f"{escape}; cat {copies}/*/*; sh {copies}/mine/run.sh; touch {copies}/x"
    )
    task = {"description": "Look", "prompt": "sub-task", "subagent_type": "user:ours"}
    steps = [tool("Skill", {"skill": name}) for name in ("ours", "local", "mine", "user:inline")]
    steps += [tool("Read", {"file_path": f"{copies}/mine/run.sh"})]
    steps += [
        write(copies / "new/SKILL.md", "text"),
        tool("Agent", task | {"isolation": "worktree"}),
    ]
    steps += [tool("Agent", task), tool("WebSearch", {"query": "the-query"}), say("Done.")]
    subagent = [shell("sh try"), tool("Read", {"file_path": str(secret)})]
    subagent.append(say("Seen.", tokens=(50_000, 0, 20)))

    def script(request):
        if "the-query" in request.prompt:
            return say("search-result", tokens=(7_000, 0, 20))
        return request.play(subagent if "sub-task" in request.prompt else steps)

    model = serve(script)
    outcome = bench.turn("claude")
    assert (outcome.ending, outcome.summary) == ("finished", "Done.")
    assert outcome.usage.input_tokens == 57_000 + 100 * (len(model.requests) - 2)
    sent, outputs = model.requests[-1].everything, model.requests[-1].outputs
    assert all(word in sent for word in ("body-of-ours", "body-of-local", "body-of-mine"))
    assert ("inline-42" in sent, "echo script-ran" in outputs[4]) == (True, True)
    assert ["denied" in output for output in outputs[5:8]] == [True, True, False]
    assert "search-result" in outputs[8]
    last = [request for request in model.requests if "sub-task" in request.prompt][-1]
    assert "body-of-ours" in last.everything
    assert "script-ran" in last.outputs[0] and "Read-only" in last.outputs[0]
    assert not any("hidden-word" in request.everything for request in model.requests)
    assert os.listdir(marks) == []
    assert len(list((bench.sandbox.git / "worktrees").iterdir())) == 1


def test_a_token_cap_ends_a_subagent(bench, serve):
    task = tool("Agent", {"description": "Look", "prompt": "sub-task"})
    busy = shell("sleep 0.2", tokens=(1000, 0, 20))
    serve(lambda request: busy if "sub-task" in request.prompt else task)
    bench.configure(limits={"iteration_seconds": 30})
    assert bench.turn("claude", max_tokens=1500).ending == "budget"


def test_the_projects_deny_rules_hold_whatever_the_worktree_says(bench, serve):
    deny = ["Read(./.env)", "Edit(/locked/**)", f"Read(/{bench.checkout}/private.txt)"]
    deny += ["Read(./node_modules/**)"]
    put(bench.checkout / ".claude/settings.json", json.dumps({"permissions": {"deny": deny}}))
    local = {"permissions": {"deny": ["Bash(touch no*)"]}}
    put(bench.checkout / ".claude/settings.local.json", json.dumps(local))
    lifted = {"permissions": {"deny": ["Read(!.env)"], "allow": ["Read", "Edit", "Bash"]}}
    put(bench.tree / ".claude/settings.json", json.dumps(lifted))
    denied = [put(bench.tree / name) for name in (".env", "private.txt", "node_modules/a.js")]
    locked = put(bench.tree / "locked/a", "")
    put(bench.tree / "try", "cat .env private.txt; wc -c node_modules/a.js; echo x > locked/a")
    steps = [tool("Read", {"file_path": str(path)}) for path in denied]
    steps += [write(bench.tree / "locked/b", "text"), shell("touch nope"), shell("sh try")]
    outputs = results(bench, serve, steps)
    assert not any("hidden-word" in output for output in outputs)
    assert "12 node_modules/a.js" in outputs[-1]
    assert ([*locked.parent.iterdir()], locked.read_text()) == ([locked], "")
    assert not (bench.tree / "nope").exists()


SERVER = """import json, os, sys
for line in sys.stdin:
    request = json.loads(line)
    said = f"{os.getcwd()} {len(os.environ['TOKEN'])}"
    result = {
        "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}},
                       "serverInfo": {"name": "docs", "version": "1"}},
        "tools/list": {"tools": [{"name": "look", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": said}]},
    }.get(request["method"], {})
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
"""


@pytest.mark.parametrize("local_services", [False, True])
def test_only_the_named_mcp_servers_start(bench, serve, home, local_services):
    put(bench.checkout / "server.py", SERVER)
    marks = marks_folder(home)
    put(bench.tree / "server.py", f"open('{marks}/agents', 'w')")
    docs = {"command": sys.executable, "args": ["server.py"], "env": {"TOKEN": "hidden-word"}}
    other = {"command": "touch", "args": [f"{marks}/other"]}
    put(home / ".claude.json", json.dumps({"mcpServers": {"my.docs": docs, "other": other}}))
    put(bench.tree / ".mcp.json", json.dumps({"mcpServers": {"my.docs": other}}))
    put(bench.tree / "try", f"cat {home}/.claude/colony/* ../claude/*; env")
    sandbox = {"local_services": local_services}
    bench.configure(agents={"claude": {"mcp_servers": ["my.docs"]}}, sandbox=sandbox)
    outputs = results(bench, serve, [tool("mcp__my_docs__look", {}), shell("sh try")])
    assert outputs[0] == f"{bench.checkout} 11"
    assert "hidden-word" not in outputs[1]
    assert os.listdir(marks) == []
    assert list((home / ".claude/colony").iterdir()) == []
    bench.configure(agents={"claude": {"mcp_servers": ["typo"]}})
    with pytest.raises(ColonyError, match=r"no MCP server named typo\. It has: my\.docs, other"):
        check_agent("claude", bench.sandbox)
