"""Each way in which a provider fails, through the real CLIs."""

import socket
import time

import pytest

from colony.agents import watchdog
from colony.agents.registry import check_agent
from colony.errors import ColonyError
from tests.support.clis import cli_environment, use_environment
from tests.support.model import cut, error, say, shell, silence, stall, stream_error, usage_limit

NO_CREDIT = {
    "codex": error(429, "You exceeded your quota.", "insufficient_quota"),
    "claude": error(400, "Your credit balance is too low to access the Anthropic API."),
}
TOO_LONG = {
    "codex": stream_error("context_length_exceeded"),
    "claude": error(400, "prompt is too long: 1200000 tokens > 1000000 maximum"),
}
NO_MODEL = error(404, "The model `nope` does not exist.", extra={"code": "model_not_found"})
FAILURES = {
    "401": (error(401, "Incorrect API key.", "authentication_error"), "fatal", "login"),
    "429": (error(429, type="rate_limit_error"), "usage-limit", ""),
    "500": (error(500), "outage", ""),
    "503": (error(503, "Overloaded", extra={"code": "server_is_overloaded"}), "outage", ""),
    "529": (error(529, "Overloaded", "overloaded_error"), "outage", ""),
    "cut": (cut(), "outage", ""),
    "no-credit": (NO_CREDIT, "fatal", "credit"),
    "no-model": (NO_MODEL, "fatal", "[roles]"),
    "too-long": (TOO_LONG, "overflow", ""),
}


@pytest.mark.parametrize("failure", FAILURES)
def test_a_failure_gets_its_ending(bench, serve, cli, failure):
    step, ending, fix = FAILURES[failure]
    serve([step[cli] if isinstance(step, dict) else step], retries=0)
    outcome = bench.turn(cli)
    assert (outcome.ending, outcome.summary) == (ending, ""), outcome.detail
    assert outcome.detail
    assert fix in outcome.fix


def test_a_bad_key_is_not_retried_for_minutes(bench, serve):
    model = serve([FAILURES["401"][0]])
    assert bench.turn("claude").ending == "fatal"
    assert len(model.requests) <= 4


def test_no_login(bench, serve, cli, monkeypatch):
    model = serve([say("Done.")])
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.delenv("SCRIPTED_MODEL_KEY")
    outcome = bench.turn(cli)
    assert (outcome.ending, "login" in outcome.fix, model.requests) == ("fatal", True, [])


def test_a_usage_limit_gives_its_reset_and_keeps_the_work(bench, serve, cli):
    reset = int(time.time()) + 7200
    serve([shell("touch partial"), usage_limit(reset)], subscription=True)
    outcome = bench.turn(cli)
    assert (outcome.ending, outcome.resets_at, outcome.usage.tokens) == ("usage-limit", reset, 120)
    assert (bench.tree / "partial").exists()


@pytest.mark.parametrize("wait", [120, 3 * 86400])
def test_codex_states_a_reset_in_local_time(bench, serve, wait):
    reset = int(time.time()) + wait
    serve([error(429, type="usage_limit_reached", extra={"resets_at": reset})])
    outcome = bench.turn("codex")
    assert (outcome.ending, 0 < outcome.resets_at - reset <= 60) == ("usage-limit", True)


def test_a_cli_is_not_left_to_sleep_out_a_rate_limit(bench, serve, cli, monkeypatch):
    monkeypatch.setattr(watchdog, "FIRST_RETRY_SECONDS", 0.2)
    serve([error(429, type="rate_limit_error", headers={"retry-after": 3600})])
    outcome = bench.turn(cli)
    assert (outcome.ending, outcome.resets_at) == ("usage-limit", None)


def test_retrying_is_not_progress(bench, serve, cli, monkeypatch):
    monkeypatch.setattr(watchdog, "RETRY_SECONDS", 0.5)
    model = serve([shell("true"), error(500)], retries=10)
    assert bench.turn(cli).ending == "outage"
    assert len(model.requests) < 9


def test_a_refused_connection_is_an_outage(bench, cli, home, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        use_environment(monkeypatch, cli_environment(home, url, retries=0))
        assert bench.turn(cli).ending == "outage"


@pytest.mark.parametrize("script", [[silence()], [shell("true"), stall()]], ids=["first", "later"])
def test_a_model_that_does_not_answer_is_an_outage(bench, serve, cli, script):
    serve(script)
    bench.configure(limits={"idle_seconds": 1.5})
    assert bench.turn(cli).ending == "outage"


def test_a_cli_that_does_not_start_is_fatal(bench, serve, cli):
    serve([])
    bench.configure(agents={cli: {"command": [cli, "--no-such-flag"]}})
    outcome = bench.turn(cli)
    assert (outcome.ending, "--no-such-flag" in outcome.detail) == ("fatal", True)


def test_a_cli_that_is_not_installed(bench, cli, monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(ColonyError, match="npm install"):
        check_agent(cli, bench.sandbox)
    assert bench.turn(cli).ending == "fatal"
