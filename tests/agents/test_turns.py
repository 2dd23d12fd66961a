"""Healthy turns of the real CLIs."""

import json
import os
import time

import pytest

from colony.agents import watchdog
from colony.agents.registry import check_agent
from colony.journal.events import Quota
from tests.support.clis import KEY
from tests.support.model import cut, quota_headers, say, shell, write


def test_a_turn_is_reported_alike_by_both(bench, serve, cli):
    path = bench.tree / "a.txt"
    model = serve([write(path, "hello\n"), shell("cat a.txt"), say("Done.", tokens=(10, 50, 5))])
    assert cli in check_agent(cli, bench.sandbox).lower()
    outcome = bench.turn(cli, "Write it.")
    usage = outcome.usage
    assert (outcome.ending, outcome.summary, outcome.compacted) == ("finished", "Done.", False)
    assert (usage.input_tokens, usage.cached_tokens, usage.output_tokens) == (260, 50, 45)
    assert (usage.cost is None, usage.estimated) == (cli == "codex", False)
    assert bench.entries("prompt", "edit", "message") == [
        ("prompt", "Write it."),
        ("edit", str(path)),
        ("message", "Done."),
    ]
    assert "cat a.txt" in bench.entries("command")[0][1]
    assert bench.entries("output")[-1][1].strip() == "hello"
    assert bench.activity[-1] == "Done."
    assert len(model.requests) == 3
    assert sorted(os.listdir(bench.tree)) == [".git", "README.md", "a.txt"]


def test_the_model_and_effort_are_passed_on(bench, serve, cli):
    model = serve([say("Done.")])
    bench.turn(cli, model="some-model", effort="high")
    assert model.requests[0].body["model"] == "some-model"
    assert '"effort": "high"' in model.requests[0].everything


def test_words_about_limits_trigger_nothing(bench, serve, cli):
    event = {"type": "turn.failed", "error": {"message": "You've hit your usage limit."}}
    (bench.tree / "log").write_text(json.dumps(event) + '\n{"type":"compacted"}\n')
    serve([shell("cat log"), say("API Error: 401. You've hit your usage limit.")])
    outcome = bench.turn(cli)
    assert (outcome.ending, outcome.compacted) == ("finished", False)


def test_quota_is_reported(bench, serve, cli):
    reset = int(time.time()) + 90_000
    serve([say("Done.", headers=quota_headers(0.5, reset, 10080))], subscription=True)
    outcome = bench.turn(cli)
    assert outcome.quotas == [Quota(used=0.5, minutes=10080, resets_at=reset)]
    assert outcome.usage.estimated == (cli == "claude")


def test_compaction_is_reported(bench, serve, cli):
    full = shell("true", tokens=(990_000 if cli == "claude" else 265_000, 0, 20))
    serve([shell("true"), shell("true"), full, say("<summary>So far.</summary>"), say("Done.")])
    outcome = bench.turn(cli)
    assert (outcome.ending, outcome.compacted, outcome.summary) == ("finished", True, "Done.")


def test_a_retry_that_recovers_is_no_failure(bench, serve, cli, monkeypatch):
    monkeypatch.setattr(watchdog, "FIRST_RETRY_SECONDS", 0.3)
    serve([cut(), say("Done.", delay=0.6)])
    assert bench.turn(cli).ending == "finished"


def test_a_long_command_is_not_idleness(bench, serve, cli):
    serve([shell("sleep 4"), say("Done.")])
    bench.configure(limits={"idle_seconds": 3})
    assert bench.turn(cli).ending == "finished"


@pytest.mark.parametrize("enabled", [True, False], ids=["sandbox", "no-sandbox"])
def test_a_stopped_turn_reports_its_spend_and_leaves_nothing(bench, serve, cli, nap, enabled):
    serve([shell("true"), shell(f"(setsid {nap.command} &); touch begun; {nap.command}")])
    bench.change(enabled=enabled)
    outcome = bench.turn(cli, cancelled=(bench.tree / "begun").exists)
    assert (outcome.ending, nap.alive()) == ("interrupted", [])
    assert outcome.usage.tokens >= 120
    assert cli == "codex" or outcome.usage.cost > 0
    assert sorted(os.listdir(bench.tree)) == [".git", "README.md", "begun"]


def test_placeholders_are_removed_after_claude_is_killed(bench, serve):
    import psutil

    def kill_claude():
        if (bench.tree / "begun").exists():
            assert (bench.tree / ".bashrc").exists()
            (bench.tree / "begun").unlink()
            next(p for p in psutil.Process().children(True) if "claude" in p.name()).kill()
        return False

    (bench.tree / ".profile").touch()
    serve([shell("touch begun; sleep 60")])
    assert bench.turn("claude", cancelled=kill_claude).ending == "crashed"
    assert sorted(os.listdir(bench.tree)) == [".git", ".profile", "README.md"]


def test_a_working_agent_that_runs_out_of_time(bench, serve, cli):
    serve([shell("sleep 60")])
    bench.configure(limits={"iteration_seconds": 3})
    assert bench.turn(cli).ending == "timeout"


def test_a_token_cap_ends_the_turn(bench, serve, cli):
    serve([shell("sleep 0.3", tokens=(1000, 0, 20))])
    outcome = bench.turn(cli, max_tokens=1500)
    assert (outcome.ending, outcome.usage.tokens >= 1500) == ("budget", True)


def test_a_cost_cap_ends_claudes_turn(bench, serve):
    serve([shell("true", tokens=(100, 0, 10_000))])
    outcome = bench.turn("claude", max_cost=0.3)
    assert (outcome.ending, 0.3 <= outcome.usage.cost < 0.6) == ("budget", True)


def test_a_cap_in_the_clis_own_command_fails_the_attempt(bench, serve):
    serve([shell("true", tokens=(100, 0, 10_000))])
    bench.configure(agents={"claude": {"command": ["claude", "--max-budget-usd", "0.1"]}})
    outcome = bench.turn("claude")
    assert (outcome.ending, "budget" in outcome.detail) == ("crashed", True)


def test_a_cli_that_lingers_after_its_result_is_ended(bench, serve, cli, nap, monkeypatch):
    monkeypatch.setattr(watchdog, "LINGER_SECONDS", 0.1)
    serve([say("Done.")])
    command = ["sh", "-c", f'{cli} "$@"; {nap.command}', "wrapper"]
    bench.configure(agents={cli: {"command": command}})
    assert (bench.turn(cli).ending, nap.alive()) == ("finished", [])


@pytest.mark.parametrize(
    "files",
    [{"AGENTS.md": "Use tabs."}, {"CLAUDE.md": "See @docs/a.md.", "docs/a.md": "Use tabs."}],
    ids=["agents", "claude-with-import"],
)
def test_the_projects_instructions_arrive_once(bench, serve, cli, files):
    (bench.tree / "docs").mkdir()
    for name, text in files.items():
        (bench.tree / name).write_text(text)
    model = serve([say("Done.")])
    bench.turn(cli)
    assert model.requests[0].everything.count("Use tabs.") == 1


def test_instructions_cannot_point_out_of_the_worktree(bench, serve, cli):
    outside = bench.top / "outside.md"
    outside.write_text("private-word")
    for name in ("CLAUDE.md", "AGENTS.override.md"):
        (bench.tree / name).symlink_to(outside)
    (bench.tree / "AGENTS.md").write_text(f"Use tabs. @{outside} @../../outside.md @AGENTS.md")
    model = serve([say("Done.")])
    bench.turn(cli)
    sent = model.requests[0].everything
    assert ("Use tabs." in sent, "private-word" in sent) == (True, False)


@pytest.mark.parametrize("helper", [True, False], ids=["apiKeyHelper", "env"])
def test_a_login_in_claudes_settings_works(bench, serve, home, monkeypatch, helper):
    model = serve([shell("env > seen"), say("Done.")])
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", f"{model.url}/wrong")
    settings = {"env": {"ANTHROPIC_BASE_URL": model.url}}
    if helper:
        settings["apiKeyHelper"] = f"echo {KEY}"
    else:
        settings["env"]["ANTHROPIC_AUTH_TOKEN"] = KEY
    (home / ".claude").mkdir()
    (home / ".claude/settings.json").write_text(json.dumps(settings))
    outcome = bench.turn("claude")
    assert (outcome.ending, outcome.usage.estimated) == ("finished", False)
    assert model.requests[0].key == KEY
    seen = (bench.tree / "seen").read_text()
    assert (KEY in seen, f"ANTHROPIC_BASE_URL={model.url}\n" in seen) == (False, True)
