import pytest

from colony.agents.registry import check_agent, reports
from colony.errors import ColonyError
from colony.journal.events import Usage


def test_it_gets_the_prompt_and_its_last_words_are_the_summary(bench):
    outcome = bench.command("cat > prompt; echo noise >&2; echo All done.", prompt="Héllo")
    assert (outcome.ending, outcome.summary, outcome.usage) == ("finished", "All done.", Usage())
    assert (bench.tree / "prompt").read_text() == "Héllo"
    assert {("prompt", "Héllo"), ("output", "All done."), ("stderr", "noise")} == {*bench.entries()}
    assert bench.activity == ["All done."]
    assert reports("mine", bench.sandbox.settings) == frozenset()


def test_a_failure_is_a_crash_whatever_it_says(bench):
    outcome = bench.command('echo "You\'ve hit your usage limit"; echo 429 oops >&2; exit 7')
    assert (outcome.ending, outcome.detail) == ("crashed", "mine exited with code 7. 429 oops")


def test_a_missing_command_is_fatal(bench):
    bench.configure(agents={"mine": {"command": ["no-such-agent"]}})
    outcome = bench.turn("mine")
    assert (outcome.ending, "[agents.mine]" in outcome.fix) == ("fatal", True)
    with pytest.raises(ColonyError, match="no-such-agent"):
        check_agent("mine", bench.sandbox)


def test_a_relative_command_is_the_users_own_copy(bench):
    for folder, word in ((bench.checkout, "user"), (bench.tree, "agent")):
        (folder / "run").write_text(f"#!/bin/sh\necho {word}\n")
        (folder / "run").chmod(0o755)
    bench.configure(agents={"mine": {"command": ["./run"]}})
    assert bench.turn("mine").summary == "user"


@pytest.mark.parametrize(("script", "said"), [("echo ok", "ok"), ("wc -c", "1000000")])
def test_a_large_prompt_never_hangs(bench, script, said):
    assert bench.command(script, prompt="x" * 1_000_000).summary == said


@pytest.mark.parametrize(
    ("script", "ending"),
    [
        ("exec sleep 60", "idle"),
        ("sleep 1.3; true", "finished"),
        (
            "exec python -uc 'import time\nfor _ in range(13): print(1); time.sleep(.1)'",
            "finished",
        ),
    ],
)
def test_only_silence_with_no_child_is_idleness(bench, script, ending):
    assert bench.command(script, limits={"idle_seconds": 0.8}).ending == ending


def test_a_busy_agent_still_has_a_time_limit(bench):
    assert bench.command("yes", limits={"iteration_seconds": 0.3}).ending == "timeout"


def test_a_cancelled_turn_is_interrupted(bench):
    outcome = bench.command("touch begun; sleep 60", cancelled=(bench.tree / "begun").exists)
    assert outcome.ending == "interrupted"


def test_it_gets_only_the_keys_and_folders_that_it_names(bench, home, monkeypatch):
    monkeypatch.setenv("MY_MODEL", "mine-0123456789")
    monkeypatch.setenv("OPENAI_API_KEY", "other-0123456789")
    command = ["sh", "-c", "echo $MY_MODEL,$OPENAI_API_KEY | tee ~/.mine/session"]
    agent = {"command": command, "keys": ["MY_MODEL"], "writable": ["~/.mine"]}
    bench.configure(agents={"mine": agent})
    assert bench.turn("mine").summary == "[secret],"
    assert (home / ".mine/session").read_text() == "mine-0123456789,\n"
