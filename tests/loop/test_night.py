"""Hangs, crashes, signals and a person's control of a run."""

import json
import os
import re
import signal
import subprocess

import psutil
import pytest

from colony.journal.events import Noted, RunEnded, TurnEnded
from tests.support.colonies import COLONY, until

HALFWAY = """
    if on T-001 && first turn; then echo half > half.txt; touch "$SHARED/working"; await go; fi
"""


def halfway(colony, *arguments):
    colony.tasks("one", "two")
    colony.agent(HALFWAY)
    build = colony.start(*arguments)
    colony.reached("working")
    return build


def noted(colony, words):
    until(lambda: any(words in note.text for note in colony.events(Noted)))


@pytest.mark.parametrize("sandbox", [[], ["--no-sandbox"]])
def test_after_kill_9_nothing_survives_and_the_next_attempt_has_the_files(colony, sandbox):
    colony.tasks("one")
    colony.agent("on T-001 && [ ! -e half.txt ] && { setsid sleep 300 & }" + HALFWAY)
    build = colony.start(*sandbox)
    colony.reached("working")
    family = psutil.Process(build.pid).children(recursive=True)
    build.kill()
    build.wait()
    until(lambda: not any(map(alive, family)), seconds=5)

    colony.run("clean")
    colony.build(*sandbox)
    assert [end.ending for end in colony.events(TurnEnded)] == ["interrupted", *["finished"] * 2]
    assert "half.txt" in colony.files()
    assert colony.task("T-001").attempts == 0
    assert colony.plan().metadata.total_iterations == 2


def alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_second_build_is_refused_and_names_the_first(colony):
    build = halfway(colony)
    assert f"pid {build.pid}" in colony.build(code=1)


def test_the_first_interrupt_finishes_the_current_work(colony):
    build = halfway(colony)
    os.killpg(build.pid, signal.SIGINT)
    noted(colony, "Stopping")
    colony.release("go")

    assert build.wait(60) == 130
    assert colony.statuses() == ["done", "open"]


def test_the_second_interrupt_ends_the_run_at_once_and_keeps_the_work(colony):
    build = halfway(colony)
    os.killpg(build.pid, signal.SIGINT)
    noted(colony, "Stopping")
    os.killpg(build.pid, signal.SIGINT)

    assert build.wait(60) == 130
    assert colony.statuses() == ["open", "open"]
    assert "half.txt" in colony.files(colony.task("T-001").work)


def test_a_stop_during_the_gate_says_so_and_an_interrupt_then_ends_it(colony):
    colony.tasks("one")
    slow = f"if [ -e T-001.txt ]; then touch {colony.shared}/testing; sleep 300; fi"
    colony.configure(sensors=f'[sensors.slow]\ncommand = "{slow}"')
    build = colony.start()
    colony.reached("testing")
    colony.run("stop")
    noted(colony, "Stopping")
    os.killpg(build.pid, signal.SIGINT)

    assert build.wait(60) == 3
    assert [change.task for change in colony.plan().queue] == ["T-001"]


def test_stop_now_keeps_the_work(colony):
    build = halfway(colony)
    colony.run("stop", "--now")

    assert build.wait(60) == 3
    assert "half.txt" in colony.files(colony.task("T-001").work)


def test_pause_a_vote_and_a_new_goal_take_effect_at_the_next_dispatch(colony):
    build = halfway(colony)
    colony.run("pause")
    noted(colony, "Paused")
    colony.release("go")
    until(lambda: colony.statuses()[0] == "done")
    colony.tasks("three")
    colony.run("plan", "vote", "T-003", "+1", "This first")
    (colony.path / "goal.md").write_text("# A larger goal\n")
    assert colony.turns() == ["T-001"]
    colony.run("resume")

    assert build.wait(60) == 0
    assert colony.turns()[:2] == ["T-001", "bootstrap"]
    assert colony.landed() == ["T-001", "T-003", "T-002", "T-004"]
    assert "-# A small goal\n+# A larger goal" in colony.prompt(0)
    assert "A larger goal" in colony.prompt(2)


def test_a_goal_that_changes_during_validation_is_validated_afresh(colony):
    colony.tasks("one")
    colony.agent('on validator && first turn && { touch "$SHARED/working"; await go; }')
    build = colony.start()
    colony.reached("working")
    (colony.path / "goal.md").write_text("# A larger goal\n")
    colony.release("go")

    assert build.wait(60) == 0
    assert colony.turns() == ["T-001", "validator", "bootstrap", "T-002", "validator"]


def test_an_answer_reopens_a_task_during_the_run(colony):
    colony.tasks("one", "two")
    colony.agent("""
        if on T-001 && ! told "Use tabs"; then
            colony plan update T-001 --status blocked --reason "Tabs or spaces?"; exit
        fi
        on T-002 && { touch "$SHARED/working"; await go; }
    """)
    build = colony.start()
    colony.reached("working")
    assert "Tabs or spaces?" in colony.run("status")
    colony.run("plan", "comment", "T-001", "Use tabs")
    colony.release("go")

    assert build.wait(60) == 0
    assert colony.landed() == ["T-002", "T-001"]


def test_a_hung_agent_is_ended_and_its_work_kept(colony):
    colony.tasks("one")
    colony.configure("[limits]\niteration_seconds = 4")
    colony.agent(HALFWAY)
    colony.build()

    assert colony.events(TurnEnded)[0].ending == "timeout"
    assert "half.txt" in colony.files()


def test_the_deadline_ends_the_run_and_costs_the_task_nothing(colony):
    colony.tasks("one")
    colony.agent("await never")
    assert "time limit" in colony.build("--for", "3s", code=3)
    assert (colony.task("T-001").status, colony.task("T-001").attempts) == ("open", 0)


def test_a_cap_that_cannot_be_enforced_is_refused_at_the_start(colony):
    assert "does not report its cost" in colony.build("--max-cost", "5", code=1)
    assert "not a length of time" in colony.build("--for", "soon", code=2)
    assert colony.turns() == []


def test_a_run_outlives_its_terminal(colony):
    colony.tasks("one")
    colony.agent(HALFWAY)
    ours, theirs = os.openpty()
    build = subprocess.Popen(
        [*COLONY, "build"], cwd=colony.path, stdin=theirs, stdout=theirs, stderr=theirs
    )
    colony.started.append(build)
    os.close(theirs)
    colony.reached("working")
    os.close(ours)
    build.send_signal(signal.SIGHUP)
    colony.release("go")

    assert build.wait(60) == 0
    assert colony.landed() == ["T-001"]


def test_a_run_needs_no_stdout(colony):
    subprocess.run(["sh", "-c", '"$@" >&-', "-", *COLONY, "build"], cwd=colony.path, check=True)
    assert colony.landed() == ["T-001"]


def test_detach_returns_while_the_run_goes_on(colony):
    colony.tasks("one", "two")
    colony.agent(HALFWAY)
    build = psutil.Process(int(re.search(r"pid (\d+)", colony.build("--detach"))[1]))
    try:
        colony.reached("working")
        colony.run("stop")
        noted(colony, "Stopping")
        colony.release("go")
        assert until(lambda: colony.events(RunEnded))[0].outcome == "stopped"
        assert colony.statuses() == ["done", "open"]
    finally:
        if alive(build):
            build.kill()


def test_detach_reports_a_run_that_cannot_start(colony):
    assert "no agent 'nobody'" in colony.build("--detach", "--agent", "nobody", code=1)


@pytest.mark.parametrize(
    "damage",
    [
        ': > "$COLONY_PLAN_FILE"',
        'rm -r "$(dirname "$COLONY_PLAN_FILE")"',
        """sed -i.bak 's/"open"/"done"/' "$COLONY_PLAN_FILE" """,
    ],
)
def test_the_plan_heals_from_an_unsandboxed_agent(colony, damage):
    colony.tasks("one", "two")
    colony.agent(f"on T-001 && {damage}")
    output = colony.build("--no-sandbox")

    assert colony.landed() == ["T-001", "T-002"]
    assert "restored" in output


def test_a_persons_syntax_error_is_located_and_left_alone(colony):
    colony.tasks("one")
    colony.build("0", code=3)
    broken = colony.paths.plan.read_text().replace('"one"', "one")
    colony.paths.plan.write_text(broken)

    assert re.search(r"line \d+,? column \d+", colony.build(code=1))
    assert colony.paths.plan.read_text() == broken


def test_notifications_are_sent_and_a_failed_one_stops_nothing(colony):
    heard = colony.shared / "heard"
    command = ["sh", "-c", f'echo "$COLONY_EVENT $(cat)" >> {heard}; exit 1']
    colony.configure(f"[notify]\ncommand = {json.dumps(command)}")
    colony.build()

    assert heard.read_text().startswith("complete The validator passed")


def test_clean_removes_worktrees_and_logs_but_not_unlanded_work(colony):
    colony.tasks("one")
    colony.agent("echo half > half.txt; exit")
    colony.build("1", code=3)
    colony.run("clean", "--days", "0")
    colony.git("gc", "-q", "--prune=now")

    assert len(colony.git("worktree", "list").splitlines()) == 1
    assert not colony.paths.transcript(1).exists()
    colony.agent()
    colony.build()
    assert "half.txt" in colony.files()


def test_what_an_agent_lacked_is_named_once_with_the_line_that_allows_it(colony, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", "postgres://127.0.0.1/test")
    colony.tasks("one")
    colony.agent(': "${DATABASE_URL?}"')
    colony.build("2", code=3)

    assert colony.run("report").count('env = ["DATABASE_URL"]') == 1


def test_a_secret_that_an_agent_repeats_is_written_nowhere(colony, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", 'c0rrect"horsé-9f8e7d6c')
    with (colony.path / "colony.toml").open("a") as settings:
        settings.write('env = ["DEPLOY_TOKEN"]\n')
    colony.tasks("one")
    colony.agent("""
        echo "It is $DEPLOY_TOKEN"
        on T-001 && colony plan comment T-001 "It is $DEPLOY_TOKEN"
        on T-001 && colony plan update T-001 --title "Use $DEPLOY_TOKEN"
        on validator && { colony plan verdict pass "$DEPLOY_TOKEN. Not checked: nothing"; exit; }
    """)
    said = colony.build() + colony.git("log", "--all")

    assert colony.task("T-001").comments[0].message == "It is [secret]"
    files = [*colony.paths.folder.rglob("*"), *colony.paths.state.rglob("*")]
    assert [file for file in files if file.is_file() and b"9f8e7d6c" in file.read_bytes()] == []
    assert "9f8e7d6c" not in said
