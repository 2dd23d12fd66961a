"""From goal.md to a complete run through the real CLIs, sandbox on, against a scripted model."""

import json
import re
import shlex
import shutil
import subprocess
import time

import pytest

from colony.journal.events import Decided, RunEnded, TurnEnded, Waited
from tests.support.clis import CLIS, cli_environment
from tests.support.colonies import COLONY, Colony, until
from tests.support.model import (
    Model,
    error,
    quota_headers,
    say,
    shell,
    silence,
    stream_error,
    usage_limit,
    write,
)

pytestmark = pytest.mark.parametrize("cli", CLIS)

DONE = 'colony plan update "$COLONY_TASK" --status done'
PASS = "colony plan verdict pass 'It ran. Not checked: nothing'"
TEST = "\n\ndef test_it():\n    assert double(2) == 4\n"
PLAN = """colony plan batch <<'EOF'
create --as double --title "Double a number" --subtask "Test it"
create --title "Describe it" --after double
EOF"""


def put(files):
    return " && ".join(
        f"mkdir -p $(dirname {name}) && printf %s {shlex.quote(text)} > {name}"
        for name, text in files.items()
    )


def role_of(request):
    named = re.search(r"Iteration \d+, as (\w+)", request.prompt)[1]
    return "bootstrap" if named == "planner" else named


def builder(files, check):
    """Writes `files` for the first task, and claims nothing unless `check` passes for it."""

    def script(request):
        steps = {
            "bootstrap": [shell(PLAN)],
            "validator": [shell(f"{check} && {PASS}")],
            "implementer": [shell(put(files)), shell(f"{check} && {DONE}")]
            if "T-001: Double" in request.prompt
            else [write("NOTES.md", "It doubles.\n"), shell(DONE)],
        }
        return request.play([*steps.get(role_of(request), []), say("Did my part.")])

    return script


@pytest.fixture
def build(tmp_path, cli):
    def build(colony, script, *arguments, code=0, **environment):
        with Model(script) as model:
            env = cli_environment(tmp_path / "home", model.url, **environment)
            output = colony.run("build", "--agent", cli, *arguments, code=code, env=env)
        return output, model

    return build


def project(tmp_path, files):
    colony = Colony(tmp_path, files)
    (colony.path / "colony.toml").unlink()
    return colony


def assert_complete(colony):
    assert colony.turns() == ["bootstrap", "T-001", "T-002", "validator"]
    landings = colony.events(Decided)
    assert [decided.result for decided in landings] == ["landed"] * 2
    assert landings[0].tests_added == 1
    assert all(turn.usage.tokens for turn in colony.events(TurnEnded))


def test_an_empty_folder(tmp_path, build):
    colony = project(tmp_path, {})
    shutil.rmtree(colony.path / ".git")
    files = {
        "double.py": "def double(n):\n    return 2 * n\n",
        "test_double.py": f"from double import double{TEST}",
    }
    build(colony, builder(files, "python -m pytest -q"))

    assert_complete(colony)
    assert colony.files() == ["NOTES.md", "double.py", "test_double.py"]


def test_a_python_project_with_src_layout(tmp_path, build):
    colony = project(
        tmp_path,
        {
            "pyproject.toml": '[project]\nname = "sums"\nversion = "1"\n',
            "src/sums/__init__.py": "ONE = 1\n",
            "tests/test_one.py": "from sums import ONE\n\ndef test_one():\n    assert ONE == 1\n",
            "AGENTS.md": "Indent with four spaces.\n",
        },
    )
    files = {
        "src/sums/double.py": "def double(n):\n    return 2 * n\n",
        "tests/test_double.py": f"from sums.double import double{TEST}",
    }
    _, model = build(colony, builder(files, "python -m pytest -q"))

    assert_complete(colony)
    assert set(colony.files()) - set(colony.files("main")) == {"NOTES.md", *files}
    assert all("Indent with four spaces." in request.everything for request in model.requests)


def test_a_node_project_with_dependencies(tmp_path, build):
    manifest = {"scripts": {"test": "node --test"}, "dependencies": {"two": "file:vendor/two"}}
    test = "require('node:test')('%s', () => require('node:assert').equal(%s));\n"
    colony = project(
        tmp_path,
        {
            "package.json": json.dumps(manifest),
            "vendor/two/package.json": '{"name": "two", "version": "1.0.0"}',
            "vendor/two/index.js": "module.exports = 2;\n",
            "two.test.js": test % ("two", "require('two'), 2"),
        },
    )
    files = {
        "double.js": "module.exports = (n) => require('two') * n;\n",
        "double.test.js": test % ("double", "require('./double')(2), 4"),
    }
    build(colony, builder(files, "npm test"))

    assert_complete(colony)
    assert set(colony.files()) - set(colony.files("main")) == {"NOTES.md", *files}


def trouble(*steps):
    """The first turn writes half.txt and then meets each step in turn; later turns finish."""
    left = list(steps)

    def script(request):
        if role_of(request) == "validator":
            return request.play([shell(PASS), say("Passed.")])
        if left:
            return left.pop(0) if request.results else shell("echo half > half.txt")
        return request.play([shell(f"test -e half.txt && {DONE}"), say("Finished.")])

    return script


@pytest.fixture
def night(colony):
    colony.tasks("one")
    colony.configure("[limits]\nbackoff_seconds = 0.5")
    return colony


def endings(colony):
    return [turn.ending for turn in colony.events(TurnEnded)]


def assert_cost_nothing(colony):
    assert colony.task("T-001").attempts == 0
    assert "half.txt" in colony.files(colony.task("T-001").work)  # unlanded, or on the branch


def test_a_usage_limit_is_slept_through(night, build):
    reset, rest = [], trouble(None)

    def script(request):
        if (step := rest(request)) is None:
            reset.append(int(time.time()) + 4)
        return step or usage_limit(reset[0])

    build(night, script, "2", subscription=True)

    assert endings(night) == ["usage-limit", "finished", "finished"]
    (wait,) = night.events(Waited)
    second = night.events(TurnEnded)[1]
    assert reset[0] <= wait.until <= second.at - second.seconds + 0.1
    assert_cost_nothing(night)


def test_a_reset_past_the_deadline_ends_the_run(night, build):
    script = trouble(usage_limit(int(time.time()) + 3 * 86400))
    output, _ = build(night, script, code=3, subscription=True)

    assert endings(night) == ["usage-limit"]
    assert "after this run's time limit" in output
    assert_cost_nothing(night)


def test_the_fallback_takes_over_at_a_usage_limit(night, build, cli):
    night.configure(f'[agents.{cli}]\nfallback = "script"')
    build(night, trouble(usage_limit(int(time.time()) + 3600)), subscription=True)

    assert [turn.agent for turn in night.events(TurnEnded)] == [cli, "script", "script"]
    assert_cost_nothing(night)


def test_an_outage_is_waited_out_with_a_growing_backoff(night, build):
    build(night, trouble(error(500), error(529, type="overloaded_error")), "2", retries=0)

    assert endings(night) == ["outage", "outage", "finished", "finished"]
    assert [round(wait.until - wait.at, 1) for wait in night.events(Waited)] == [0.5, 1]
    assert_cost_nothing(night)


def test_a_task_on_which_the_model_always_fails_holds_up_no_other(colony, build):
    colony.tasks("cursed", "two")
    colony.configure("[limits]\nbackoff_seconds = 0.1")

    def script(request):
        steps = [shell(f"echo two > two.txt && {DONE}"), say("Finished.")]
        return error(500) if "T-001: cursed" in request.prompt else request.play(steps)

    build(colony, script, "1", code=3, retries=0)

    assert endings(colony) == ["outage", "outage", "finished"]
    assert colony.landed() == ["T-002"]
    assert colony.task("T-001").attempts == 0


def test_a_model_that_never_answers_costs_the_task_nothing_but_time(night, build):
    night.configure("[limits]\nidle_seconds = 4\nbackoff_seconds = 0.5")
    build(night, trouble(silence()))

    assert endings(night) == ["outage", "finished", "finished"]
    assert_cost_nothing(night)


@pytest.mark.parametrize("fault", ["login", "credit", "model"])
def test_what_only_a_person_can_fix_stops_the_run(colony, build, cli, fault):
    colony.tasks(*"abcdef")
    refusal = {
        "login": error(401, "Bad key.", "authentication_error"),
        "credit": error(429, "No quota.", "insufficient_quota", {"code": "insufficient_quota"})
        if cli == "codex"
        else error(400, "Your credit balance is too low.", "invalid_request_error"),
        "model": error(404, "The model `x` does not exist.", "not_found_error"),
    }[fault]
    workers = 8 if fault == "login" else 1
    output, _ = build(colony, [refusal], "--workers", str(workers), code=1)

    assert endings(colony) == ["fatal"] * min(workers, 3)
    assert f"{cli} cannot run" in output
    assert colony.plan().metadata.total_iterations == 0
    assert colony.statuses() == ["open"] * 6


def test_an_overflow_keeps_the_work_and_suggests_a_split(night, build, cli):
    full = (
        stream_error("context_length_exceeded")
        if cli == "codex"
        else error(
            400, "prompt is too long: 1200000 tokens > 1000000 maximum", "invalid_request_error"
        )
    )
    build(night, [shell("echo half > half.txt"), full], "1", code=3)

    assert endings(night) == ["overflow"]
    assert "split" in night.task("T-001").feedback
    assert "half.txt" in night.files(night.task("T-001").work)


def test_a_token_cap_ends_the_run(night, build):
    spend = [shell("echo half > half.txt"), say("More later.", tokens=(6000, 0, 10))]
    output, _ = build(night, spend, "--max-tokens", "5k", code=3)

    assert len(endings(night)) == 1
    assert "5,000 tokens" in output
    assert_cost_nothing(night)


def test_a_quota_cap_leaves_some_for_the_morning(night, build):
    headers = quota_headers(0.85, int(time.time()) + 3600, minutes=10080)
    steps = [shell("echo half > half.txt", headers=headers), say("More later.", headers=headers)]
    output, _ = build(night, steps, "--max-quota", "80%", code=3, subscription=True)

    assert len(endings(night)) == 1
    assert "85%" in output


def test_a_cost_cap_is_enforced_or_refused(night, build, cli):
    spend = [shell("echo half > half.txt", tokens=(100_000, 0, 10)), shell("true")]
    output, _ = build(night, spend, "--max-cost", "0.1", code=3 if cli == "claude" else 1)

    assert endings(night) == (["budget"] if cli == "claude" else [])
    assert ("cost limit" if cli == "claude" else "does not report its cost") in output


def test_a_run_started_from_inside_the_cli_works(night, tmp_path, cli):
    outer = {
        "codex": ["codex", "exec", "--sandbox", "danger-full-access", "Start the colony"],
        "claude": ["claude", "--print", "Start the colony", "--allowedTools", "Bash"],
    }[cli]

    def script(request):
        if "Start the colony" not in request.prompt:
            return request.play([shell(f"echo one > one.txt && {DONE}"), say("Finished.")])
        # Codex's login shell resets PATH. NOTES is any variable that leads into Claude's folder.
        variables = f"PATH={shlex.quote(env['PATH'])} NOTES=$CLAUDE_CODE_CHILD_NOTES_DIR"
        start = f"{variables} {shlex.join(COLONY)} build 1 --agent {cli} --detach"
        return request.play([shell(start), say("Started.")])

    with Model(script) as model:
        env = cli_environment(tmp_path / "home", model.url)
        subprocess.run(outer, cwd=night.path, env=env, input=b"", check=True, timeout=120)
        until(lambda: night.events(RunEnded))

    assert night.landed() == ["T-001"]


def test_doctor_checks_the_cli_and_names_what_a_local_database_needs(colony, tmp_path, cli):
    with Model([say("Unasked.")]) as model:
        env = cli_environment(tmp_path / "home", model.url)
        output = colony.run("doctor", "--agent", cli, env=env)

    assert re.search(rf"ok +agent +{cli}: .*\d+\.\d+", output)
    assert re.search(rf"ok +login +{cli}: paid by the key in \w+_KEY", output)
    assert "Billed turns stop at" in output
    assert ("local_services" in output) == (cli == "claude")
    assert model.requests == []
