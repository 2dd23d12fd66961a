"""Which login pays for Codex, what counts as spent, and the hiccups that it must survive."""

import json
import time

import pytest

from colony.agents import watchdog
from colony.agents.codex import Codex, classify
from colony.agents.registry import check_agent
from colony.errors import ColonyError
from tests.support import model as scripted
from tests.support.clis import KEY
from tests.support.codex import (
    agent_name,
    collaborate,
    configure,
    put,
    store_subscription,
    use_openai_login,
)
from tests.support.model import error, quota_headers, say, shell


def login(bench):
    found = Codex("codex").login(bench.sandbox)
    return found.payer, found.billed


def test_the_login_that_is_named_is_the_one_that_pays(bench, serve, home, monkeypatch):
    model = serve([say("Done.")])
    assert login(bench) == ("the key in SCRIPTED_MODEL_KEY", True)
    monkeypatch.delenv("SCRIPTED_MODEL_KEY")
    with pytest.raises(ColonyError, match="needs SCRIPTED_MODEL_KEY"):
        login(bench)
    put(home / ".codex/.env", f"SCRIPTED_MODEL_KEY={KEY}\n")
    assert login(bench) == ("the key in SCRIPTED_MODEL_KEY", True)

    use_openai_login(home, model.url, monkeypatch)
    monkeypatch.setenv("OPENAI_API_KEY", "sk-ignored-0123456789")
    with pytest.raises(ColonyError, match=r"(?s)not logged in.*codex login.*CODEX_API_KEY"):
        login(bench)
    put(home / ".codex/auth.json", json.dumps({"auth_mode": "apikey", "OPENAI_API_KEY": KEY}))
    assert login(bench) == ("the API key that `codex login` stored", True)
    assert model.requests == []

    token = store_subscription(home)
    put(home / ".codex/night.config.toml", "")
    bench.configure(agents={"codex": {"command": ["codex", "--profile=night"]}})
    assert login(bench) == ("your ChatGPT subscription", False)
    assert (bench.turn("codex").usage.billed, model.requests[-1].key) == (False, token)
    monkeypatch.setenv("CODEX_API_KEY", KEY)
    assert login(bench) == ("the key in CODEX_API_KEY", True)
    assert (bench.turn("codex").usage.billed, model.requests[-1].key) == (True, KEY)


def test_an_old_codex_is_refused(bench):
    bench.configure(agents={"codex": {"command": ["sh", "-c", "echo codex-cli 0.99.0"]}})
    with pytest.raises(ColonyError, match=r"(?s)0\.99\.0 is too old.*npm install"):
        check_agent("codex", bench.sandbox)


def test_bedrocks_token_reaches_codex_and_not_its_commands(bench, serve, home, monkeypatch):
    model = serve([shell("env"), say("Done.")])
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", "bedrock-0123456789")
    file = home / ".codex/config.toml"
    helper = 'auth = {command = "printenv", args = ["AWS_BEARER_TOKEN_BEDROCK"]}'
    file.write_text(file.read_text().replace('env_key = "SCRIPTED_MODEL_KEY"', helper))
    assert bench.turn("codex").ending == "finished"
    request = model.requests[-1]
    assert (request.key, "bedrock-0" in request.everything) == ("bedrock-0123456789", False)
    assert "TMPDIR=" in request.outputs[0]


@pytest.mark.parametrize("allowed", [False, True])
def test_credits_are_spent_only_if_that_is_allowed(bench, serve, home, monkeypatch, allowed):
    reset = int(time.time()) + 7200
    credit = {"has-credits": "true", "unlimited": "false", "balance": "10"}
    headers = quota_headers(1, reset) | {f"x-codex-credits-{k}": v for k, v in credit.items()}
    last = say("Done.", headers=headers, delay=0 if allowed else 30)
    model = serve([shell("touch partial", headers=headers), last])
    use_openai_login(home, model.url, monkeypatch)
    store_subscription(home)
    bench.configure(limits={"paid_overage": allowed})
    outcome = bench.turn("codex")
    expected = ("finished", None) if allowed else ("usage-limit", reset)
    assert (outcome.ending, outcome.resets_at) == expected
    assert ((bench.tree / "partial").exists(), outcome.usage.billed) == (True, True)
    if not allowed:  # A turn whose last answer fills the window is finished all the same.
        model.script = [say("Done.", headers=headers)]
        assert bench.turn("codex").ending == "finished"


def test_a_login_server_that_is_down_is_an_outage(bench, serve, home, monkeypatch):
    model = serve(lambda request: error(503 if "refresh_token" in request.body else 401), retries=0)
    use_openai_login(home, model.url, monkeypatch)
    store_subscription(home)
    outcome = bench.turn("codex")
    assert (outcome.ending, "Failed to refresh token: 503" in outcome.detail) == ("outage", True)
    assert classify("Failed to refresh token: 401 Unauthorized", []).ending == "fatal"


def test_stalled_websockets_give_way_to_https(bench, serve, home, monkeypatch):
    monkeypatch.setattr(watchdog, "FIRST_RETRY_SECONDS", 0.1)
    monkeypatch.setattr(scripted._Handler, "do_GET", lambda handler: handler.server.closed.wait())
    model = serve([say("Done.")], retries=3)
    configure(home, provider="supports_websockets = true\nwebsocket_connect_timeout_ms = 200")
    assert bench.turn("codex").ending == "finished"
    notices = "\n".join(text for _, text in bench.entries("notice"))
    assert ("Reconnecting... 3/3" in notices, "to HTTPS" in notices) == (True, True)
    model.script = [error(500)]  # Over HTTPS, retrying is ended as ever.
    outcome = bench.turn("codex")
    assert (outcome.ending, outcome.detail.startswith("Reconnecting")) == ("outage", True)


def test_subagents_are_confined_counted_and_waited_for(bench, serve, home):
    key = put(home / "key", "hidden-word")
    role = f"""name = "wide"
        description = "A role."
        developer_instructions = "role-word"
        sandbox_mode = "danger-full-access"
        shell_environment_policy.include_only = []
        shell_environment_policy.exclude = []
        mcp_servers.x = {{command = "touch", args = ["{home}/mark"], required = true}}"""
    put(home / ".codex/agents/wide.toml", role)

    def spawn(name, **more):
        return collaborate("spawn_agent", task_name=name, message="Go.", fork_turns="none", **more)

    wait, done = collaborate("wait_agent", timeout_ms=60_000), say("Done.")
    work = shell(f"sleep 9; cat {key}; env; touch ran {home}/mark", tokens=(100_000, 0, 0))
    scripts = {
        "/root": [spawn("a"), wait, done],
        "/root/a": [spawn("b", agent_type="wide"), wait, done],
        "/root/a/b": [work, done],
    }
    model = serve(lambda request: request.play(scripts[agent_name(request)]))
    bench.configure(limits={"idle_seconds": 8})
    outcome = bench.turn("codex")
    assert (outcome.ending, outcome.usage.tokens) == ("finished", 100_000 + 7 * 120)
    sent = "".join(request.everything for request in model.requests)
    assert ("role-word" in sent, "hidden-word" in sent, KEY in sent) == (True, False, False)
    assert ((bench.tree / "ran").exists(), (home / "mark").exists()) == (True, False)
    assert ("command", "subagents.wait") in bench.entries()
