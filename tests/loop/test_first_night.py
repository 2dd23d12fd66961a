"""Logins, the default cap, `--detach` and `doctor`, through the real CLIs and a scripted model."""

import json
import re
import shutil
import time

import psutil
import pytest

from colony.journal.events import RunEnded, TurnEnded, Waited
from tests.loop.test_real_clis import DONE, endings, trouble
from tests.support.clis import CLIS, cli_environment
from tests.support.codex import store_subscription, use_openai_login
from tests.support.colonies import SENSOR, until
from tests.support.model import Model, error, quota_headers, say, shell, silence, usage_limit

pytestmark = pytest.mark.real_cli
each_cli = pytest.mark.parametrize("cli", CLIS)
FINISH = [shell(f"echo $COLONY_TASK > $COLONY_TASK.txt && {DONE}"), say("Finished.")]
COSTLY = (100, 0, 30_000_000)
"""The tokens of one response that passes the default cap, in dollars and in tokens."""


@pytest.fixture
def night(colony):
    colony.tasks("one")
    colony.configure("[limits]\nbackoff_seconds = 0.2")
    return colony


@pytest.fixture
def model():
    with Model([say("Unasked.")]) as model:
        yield model


@pytest.fixture
def environment(tmp_path, model):
    return lambda **options: cli_environment(tmp_path / "home", model.url, **options)


def logged_out(env):
    return {name: value for name, value in env.items() if not name.endswith("_KEY")}


def flat(output):
    return " ".join(output.split())


def end_detached(colony, output):
    run = psutil.Process(int(re.search(r"pid (\d+)", output)[1]))
    colony.run("stop", "--now")
    until(lambda: colony.events(RunEnded))
    until(lambda: not run.is_running() or run.status() == psutil.STATUS_ZOMBIE)


@each_cli
def test_a_key_is_named_first_and_its_default_cap_ends_a_turn_in_flight(
    night, model, environment, cli
):
    model.script = [shell("echo half > half.txt", tokens=COSTLY), shell("sleep 1")]
    output = night.run("build", "--agent", cli, code=3, env=environment())

    key, cap, option = {
        "claude": ("ANTHROPIC_API_KEY", "$50", "--max-cost 100"),
        "codex": ("SCRIPTED_MODEL_KEY", "25,000,000 tokens", "--max-tokens 50000000"),
    }[cli]
    first, second, *_ = output.splitlines()
    assert f"{cli} (paid by the key in {key}" in first
    assert f"Billed turns stop at {cap}" in second
    assert endings(night) == ["budget"]
    assert night.task("T-001").attempts == 0
    assert f"`colony build --agent {cli} {option}`" in flat(output)


def test_a_subscription_is_not_capped_and_outlasts_its_billed_fallback(night, model, environment):
    night.tasks("two")
    night.configure('[agents.claude]\nfallback = "codex"')
    limited = []

    def script(request):
        if request.cli == "codex":
            return say("That was dear.", tokens=COSTLY)
        if not limited:
            limited.append(time.time() + 8)
            return usage_limit(limited[0])
        return request.play([FINISH[0], say("Finished.", tokens=COSTLY)])

    model.script = script
    arguments = ["build", "3", "--agent", "claude", "--review-every", "0"]
    output = night.run(*arguments, code=3, env=environment(subscription=True))

    assert re.search(r"claude \(paid by .*subscription.*codex \(paid by the key", output)
    turns = [(turn.agent, turn.usage.billed) for turn in night.events(TurnEnded)]
    assert turns[:4] == [("claude", False), ("codex", True), ("claude", False), ("claude", False)]
    assert "The run goes on without codex" in output
    assert sorted(night.landed()) == ["T-001", "T-002"]


@each_cli
def test_paid_overage_is_slept_through_or_if_allowed_is_capped(
    night, model, environment, tmp_path, monkeypatch, cli
):
    env = environment(subscription=True)
    use_openai_login(tmp_path / "home", model.url, monkeypatch)
    store_subscription(tmp_path / "home")
    credit = {"has-credits": "true", "unlimited": "false", "balance": "10"}
    paid = quota_headers(1, time.time() + 3600)
    paid |= {f"x-codex-credits-{name}": value for name, value in credit.items()}
    paid |= {"anthropic-ratelimit-unified-overage-status": "allowed"}

    model.script = [shell("date > half.txt", headers=paid), silence()]
    output = night.run("build", "--agent", cli, "--for", "30m", code=3, env=env)
    assert "subscription" in output.splitlines()[0] and "stop at" not in output
    assert endings(night) == ["usage-limit"] and "must wait until" in output

    night.configure("[limits]\npaid_overage = true")
    steps = [shell("sleep 1", tokens=(9000, 0, 0)), shell("sleep 1", headers=paid)]
    model.script = lambda request: request.play([*steps, say("Dear.", tokens=COSTLY, headers=paid)])
    output = night.run("build", "--agent", cli, code=3, env=env)
    assert "Turns on paid overage stop at" in output.splitlines()[1]
    assert "The default cap on billed turns" in output
    assert 9000 <= night.events(TurnEnded)[1].usage.tokens_before_overage < 10_000


@each_cli
def test_a_short_window_and_one_refused_login_do_not_end_the_night(night, model, environment, cli):
    resets, rest = [], trouble(error(403, "Forbidden.", "permission_error"))

    def script(request):
        if len(night.events(TurnEnded)) != 1:
            return rest(request)
        resets.append(int(time.time()) + 4)
        headers = quota_headers(0.85, resets[-1])
        return request.play(
            [shell("date > more.txt", headers=headers), say("More.", headers=headers)]
        )

    model.script = script
    env = environment(subscription=True, retries=0)
    night.run("build", "--agent", cli, "--max-quota", "80%", "--review-every", "0", env=env)

    assert endings(night) == ["fatal", "finished", "finished", "finished"]
    _, window = night.events(Waited)
    after = night.events(TurnEnded)[2]
    assert "85%" in window.reason and resets[-1] == window.until <= after.at - after.seconds
    assert night.task("T-001").attempts == 0


@each_cli
def test_detach_waits_for_the_models_answer(night, model, environment, cli):
    model.script = [error(500), shell("sleep 100")]
    output = night.run("build", "--agent", cli, "--detach", env=environment(retries=0))
    asked = len(model.requests)
    end_detached(night, output)

    assert asked == 2 and f"{cli} has answered." in output
    assert "paid by the key" in output.splitlines()[0]


@each_cli
def test_detach_gives_the_reason_when_the_key_is_refused(night, model, environment, cli):
    model.script = [error(401, "Bad key.", "authentication_error", delay=1)]
    output = night.run("build", "--agent", cli, "--detach", code=1, env=environment(retries=0))
    assert f"{cli} cannot run" in output and "background" not in output


def test_detach_gives_up_on_a_model_that_is_down_and_not_on_a_limit(night, model, environment):
    env, arguments = environment(retries=0), ["build", "--agent", "codex", "--detach"]
    model.script = [usage_limit(time.time() + 3600)]
    output = night.run(*arguments, env=env)
    end_detached(night, output)
    assert "begins at a usage limit, and is waiting for codex until" in output

    model.script = [error(500)]
    output = night.run(*arguments, code=1, env=env)
    assert "codex did not answer in 3 tries" in output and "background" not in output


def test_the_default_agent_is_one_that_is_logged_in(
    night, model, environment, tmp_path, monkeypatch
):
    (night.path / "colony.toml").write_text(SENSOR)
    env = logged_out(environment(subscription=True))
    use_openai_login(tmp_path / "home", model.url, monkeypatch)
    output = night.run("build", "0", "--detach", code=3, env=env)
    assert "claude (paid by" in output.splitlines()[0] and "codex" not in output

    del env["CLAUDE_CODE_OAUTH_TOKEN"]
    assert "codex login" in night.run("build", "--detach", code=1, env=env)
    assert model.requests == []


def doctor(colony, env, cli, code):
    checks = json.loads(colony.run("doctor", "--json", "--agent", cli, code=code, env=env))[
        "checks"
    ]
    return [f"{check['result']} {check['name']} {check['detail']}" for check in checks]


@each_cli
def test_doctor_tries_commands_in_the_real_sandbox_and_finds_a_logged_out_cli(
    colony, model, environment, cli
):
    env = environment() | {"SHELL": shutil.which("zsh") or "/bin/bash"}
    checks = doctor(colony, logged_out(env), cli, code=1)

    trials = "a here-document, mktemp, a Unix socket, a refused write, a refused read"
    assert f"ok commands {cli}: {trials}" in checks
    assert f"ok commands set-up and sensors: {trials}" in checks
    (problem,) = [check for check in checks if check.startswith("problem")]
    assert problem.startswith("problem login") and cli in problem.lower()
    assert model.requests == []


@each_cli
def test_doctor_finds_a_cli_that_is_too_old(colony, environment, tmp_path, cli):
    old = tmp_path / "old"
    version = {"codex": "codex-cli 0.20.0", "claude": "2.1.252 (Claude Code)"}[cli]
    old.write_text(f"#!/bin/sh\necho '{version}'\n")
    old.chmod(0o755)
    colony.configure(f'[agents.{cli}]\ncommand = ["{old}"]')

    (problem,) = [c for c in doctor(colony, environment(), cli, code=1) if c.startswith("problem")]
    assert problem.startswith("problem agent") and "too old" in problem
