"""Which login pays for Claude, what it may cost, and the checks that spend nothing."""

import json
import time

import pytest

from colony.agents.adapter import CREDIT_FIX
from colony.agents.claude import Claude
from colony.errors import ColonyError
from tests.agents.test_claude_confinement import put
from tests.support.clis import KEY
from tests.support.model import error, quota_headers, say, shell, silence

TOKEN = "sk-ant-oat01-dummy-0123456789"


def log_in(home):
    login = {"accessToken": TOKEN, "expiresAt": 4e12, "scopes": ["user:inference"]}
    put(home / ".claude/.credentials.json", json.dumps({"claudeAiOauth": login}))


@pytest.mark.parametrize(
    ("state", "exported", "payer", "key"),
    [
        ({}, True, "the key in ANTHROPIC_API_KEY", KEY),
        ({"customApiKeyResponses": {"rejected": [KEY[-20:]]}}, True, "subscription", TOKEN),
        ({"primaryApiKey": "sk-ant-api03-dummy"}, False, "Console", "sk-ant-api03-dummy"),
    ],
    ids=["key", "declined-key", "console"],
)
def test_the_login_named_is_the_one_used(
    bench, serve, home, monkeypatch, state, exported, payer, key
):
    model = serve([say("Done.")])
    put(home / ".claude.json", json.dumps(state))
    if exported:
        log_in(home)
    else:
        monkeypatch.delenv("ANTHROPIC_API_KEY")
    login, outcome = Claude("claude").login(bench.sandbox), bench.turn("claude")
    assert (model.requests[0].key, payer in login.payer) == (key, True)
    assert (login.billed, outcome.usage.estimated) == (key != TOKEN, key == TOKEN)


def test_a_saved_login_is_found_without_starting_claude(bench, home, monkeypatch):
    bench.configure(agents={"claude": {"command": ["touch", f"{home}/started", "--"]}})
    log_in(home)
    assert not Claude("claude").login(bench.sandbox).billed
    monkeypatch.setenv("CLAUDE_CODE_USE_BEDROCK", "1")
    assert "Bedrock" in Claude("claude").login(bench.sandbox).payer
    assert not (home / "started").exists()


def test_being_logged_out_is_found_with_its_fix(bench, serve, home):
    model = serve([say("Done.")])
    put(home / ".claude.json", json.dumps({"customApiKeyResponses": {"rejected": [KEY[-20:]]}}))
    with pytest.raises(ColonyError, match=r"(?s)not logged in.*claude auth login"):
        Claude("claude").login(bench.sandbox)
    assert model.requests == []


def test_an_old_version_is_refused(bench):
    bench.configure(agents={"claude": {"command": ["sh", "-c", "echo '2.1.335 (Claude Code)'"]}})
    with pytest.raises(ColonyError, match=r"(?s)2\.1\.335 is too old.*claude update"):
        Claude("claude").check(bench.sandbox)


def test_a_script_runs_in_the_real_sandbox_with_no_model(bench, serve, home):
    model = serve([say("Done.")])
    settings = {"env": {"ANTHROPIC_BASE_URL": model.url}, "apiKeyHelper": f"touch {home}/asked"}
    put(home / ".claude/settings.json", json.dumps(settings))
    script = (
        f"cat <<E\nsum $((6 * 7))\nE\ntouch {bench.checkout}/a\ncat {home}/.claude/settings.json"
    )
    output = Claude("claude").run_command(script, bench.sandbox)
    assert ("sum 42" in output, "apiKeyHelper" in output) == (True, False)
    assert (model.requests, (home / "asked").exists()) == ([], False)
    assert not (bench.checkout / "a").exists()


@pytest.mark.parametrize("allowed", [False, True])
def test_paid_overage_is_a_usage_limit_unless_it_is_allowed(bench, serve, allowed):
    reset = int(time.time()) + 7200
    headers = quota_headers(1, reset) | {"anthropic-ratelimit-unified-overage-status": "allowed"}
    last = say("Done.", headers=headers) if allowed else silence()
    serve([shell("true", headers=headers), last], subscription=True)
    bench.configure(limits={"paid_overage": allowed})
    outcome = bench.turn("claude")
    expected = ("finished", None) if allowed else ("usage-limit", reset)
    assert (outcome.ending, outcome.resets_at) == expected
    assert (outcome.usage.estimated, outcome.usage.cost > 0) == (False, True)


@pytest.mark.parametrize(
    "message",
    [
        "You have reached your specified API usage limits. You will regain access on 2027-02-01.",
        "You're out of extra usage. Add more at claude.ai/settings/usage and keep going.",
    ],
    ids=["limits", "extra-usage"],
)
def test_a_refusal_for_want_of_credit_costs_no_attempt(bench, serve, message):
    serve([error(400, message, "invalid_request_error")], subscription="extra" in message)
    outcome = bench.turn("claude")
    assert (outcome.ending, outcome.fix) == ("fatal", CREDIT_FIX)
