"""Records what a release stores and offers: python -m tests.released.record FOLDER

Copy tests/released into a checkout of the release and run this there, so that the release's own
code writes every file. A release's folder is never recorded again or edited: users have that state.
"""

import json
import os
import sys
import tempfile
import time
from pathlib import Path

from tests.released import interface, stored
from tests.support.colonies import FILES, Colony
from tests.support.repos import commit

# Each of these tests misbehaves once, when it finds its file in the shared folder.
TESTS = {
    "tests/flaky.sh": '! rm "$SHARED/stumble" 2>/dev/null\n',
    "tests/lingers.sh": (
        'if rm "$SHARED/linger" 2>/dev/null; then touch "$SHARED/gate-busy"; sleep 6; fi\n'
    ),
}
SENSORS = """
[sensors.tests]
kind = "junit"
command = "SHARED={shared} sh suite.sh"

[sensors.size]
kind = "number"
command = "wc -l < greeting.txt"
direction = "lower"
target = 5

[sensors.slow]
command = "test ! -e slow.txt"
when = "watch"
"""
AGENT = """
on bootstrap && {
  colony plan create --title "Land alone" --desc "The first file." --subtask "Write it"
  colony plan create --title "Land in a batch"
  colony plan create --title "Be reverted by a person" --path T-003.txt
  exit
}
on T-001 && {
  colony plan subtask done T-001 0
  colony plan vote T-002 +1 "It comes next"
  colony plan comment T-002 "Mind the greeting"
  colony plan signal pattern "Each test is one shell script" --path tests
  colony plan signal docs "The greeting is not explained" --path greeting.txt
  touch "$SHARED/linger"
}
{ on T-002 || on T-003; } && await gate-busy
on T-004 && ! told "was reverted" && touch slow.txt
on T-005 && echo goodbye > greeting.txt
on T-006 && { colony plan update T-006 --status blocked --reason "Which language?"; exit; }
on T-009 && { await working; rm tests/greeting.sh; echo "The test is obsolete."; }
on T-008 && { echo "half done" > draft.txt; touch "$SHARED/working"; await never; }
on reviewer && { touch "$SHARED/reviewing"; await never; }
"""


def run_and_archive(colony):
    """Completes a run on a branch of its own, and leaves that branch."""
    colony.git("switch", "--quiet", "--create", "earlier")
    commit(colony.path, {"goal.md": "# An earlier goal\n"})
    colony.build()
    colony.git("switch", "--quiet", "main")
    colony.build(code=4)


def run_and_kill(colony):
    """Brings a task into each state, and kills the coordinator with two turns in flight."""
    colony.agent(AGENT)
    colony.release("stumble")
    colony.build("3", "--workers", "3", code=3)
    colony.tasks("'Regress once'")
    colony.agent(AGENT + 'on validator && { colony plan verdict fail "More is needed"; exit; }')
    colony.build("3", code=3)
    colony.tasks("'Break a test'", "'Ask a question'", "'Be dropped'")
    colony.run("plan", "update", "T-007", "--status", "dropped", "--reason", "Not wanted")
    colony.build(code=4)
    colony.run("revert", "T-003", "It was the wrong file")
    colony.run("pause", "--path", "T-003.txt")
    colony.run("breaker", "reset")
    colony.tasks("'Be interrupted'", "'Be held'")
    colony.tasks("'Wait for another' --after T-008")
    colony.run("plan", "vote", "T-010", "-1", "It can wait")
    colony.run("plan", "comment", "T-008", "Take your time")
    build = colony.start("--workers", "2")
    colony.reached("reviewing")
    build.kill()
    build.wait()


def samples(colony):
    """Returns SQL for one more run, with every kind of event and state and no field left out."""
    from colony.gate.memory import Ledger

    from colony import records as r
    from colony.gate.landing import Landing
    from colony.journal import Journal
    from colony.plan.models import Approval, Change, Hold, Verdict

    plan, path = colony.plan(), colony.path / stored.JOURNAL
    tip, old = colony.git("rev-parse", plan.branch_name, f"{plan.branch_name}^").split()
    before = stored.dump(path).splitlines()
    sensor = r.SensorState(
        name="sample", kind="number", when="watch", result="failed", score=0.25, weight=2,
        passed=7, failed=2, skipped=1, value=12.5, target=10, direction="lower",
        red=["red test"], flaky=["flaky test"], detail="Sample reading", seconds=1.5,
    )  # fmt: skip
    hold = Hold(kind="test-skipped", subject="skipped test", detail="Sample hold")
    change = Change(
        iteration=90, role="implementer", task="T-010", title="Sample change", kind="repair",
        commit=tip, note="Sample note", must_pass=["slow"], holds=[hold], needs_person=True,
        approval=Approval(iteration=91, role="reviewer", reason="Sample approval"),
    )  # fmt: skip
    decided = r.Decided(
        change=change, result="landed", reason="Sample decision", holds=[hold], commit=tip,
        steps=[r.Step(name="policy", passed=True, detail="Sample step")], parent=old, tip=tip,
        files=["sample.txt"], added=11, removed=5, tests_added=3, before=[sensor], after=[sensor],
        flaky=["flaky test"], conflicts=["clash.txt"], conflicts_with=["T-001"],
    )  # fmt: skip
    turn = {"iteration": 90, "role": "implementer", "task": "T-010", "slot": 3, "agent": "claude"}
    usage = r.Usage(
        input_tokens=900, cached_tokens=400, output_tokens=70, cost=1.25, estimated=True
    )
    with Journal(path.parent) as journal:
        journal.run += 1
        events = [
            r.RunStarted(
                branch=plan.branch_name, tip=old, goal="Sample goal", agent="claude", workers=4,
                sandboxed=False, again="colony build --workers 4",
            ),
            r.TurnStarted(**turn, title="Sample turn", model="sample-model"),
            r.TurnEnded(
                **turn, model="sample-model", seconds=42, ending="finished", usage=usage,
                detail="Sample detail", summary="Sample summary", compacted=True, commit=tip,
                verdict=Verdict(passed=True, evidence="Sample evidence"), files=["sample.txt"],
                edited=True, planned=True, goal="0123abcd",
            ),
            *(
                decided.model_copy(update={"result": result, "reason": f"Sample {result}"})
                for result in ("deferred", "conflict", "refused", "held", "empty", "landed")
            ),
            r.Measured(commit=tip, score=0.25, sensors=[sensor]),
            r.Regressed(
                sensors=["sample"], detail="Sample regression", action="note", score=0.4,
                evidence=[r.Evidence(name="Sample suspicion", points=0.4)], commit=tip,
                task="T-010", title="Sample change", files=["sample.txt"],
            ),
            r.BreakerMoved(state="open", cause="attempts", reason="Sample opening"),
            r.Faded(signals=[signal for signal in plan.signals if signal.kind == "docs"]),
            r.Waited(agent="claude", until=time.time() + 600, reason="Sample wait"),
            r.Noted(text="Sample warning", warning=True, task="T-010"),
            r.RunEnded(
                outcome="needs-person", reason="Sample ending", fix="Sample fix", tip=tip,
                catch_up="git merge sample",
            ),
        ]  # fmt: skip
        assert {type(event) for event in events} == set(r.Event.__subclasses__())
        for event in events:
            journal.add(event)
        breaker = r.BreakerState(
            state="open", cause="attempts", reason="Sample opening", scores=[1, 0.25],
            reverts=[False, True], failures=["T-005"], good=1,
        )  # fmt: skip
        journal.save("breaker", breaker)
        cut_short = decided.model_copy(update={"reason": "Sample recovery", "added": 99})
        sensors = journal.load("gate", Ledger).sensors
        landing = Landing(
            old=old, new=tip, sensors=sensors, decisions=[cut_short],
            reverted={"0" * 40: "Sample patch"}, best={"size": 1},
        )  # fmt: skip
        journal.save("landing", landing)
    added = [line for line in stored.dump(path).splitlines() if line not in before]
    return "".join(f"{line.replace('INSERT', 'REPLACE', 1)}\n" for line in added)


def isolate(home):
    """Leaves nothing of the user's in the environment, and puts this checkout's Colony in it."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    os.environ.clear()
    os.environ.update(HOME=str(home), PATH=path, LANG="C.UTF-8", GIT_CONFIG_NOSYSTEM="1")
    os.environ["PYTHONPATH"] = str(Path(__file__).resolve().parents[2])
    home.mkdir()
    (home / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.invalid\n")


def record(release, scratch):
    release.mkdir()
    isolate(scratch / "home")
    colony = Colony(scratch / "run", FILES | TESTS)
    try:
        colony.configure("[limits]\nattempts = 2", SENSORS.format(shared=colony.shared))
        run_and_archive(colony)
        run_and_kill(colony)
    finally:
        colony.close()
    stored.save(colony, release)
    (release / "samples.sql").write_text(stored.masked(colony, samples(colony)))
    snapshot = interface.snapshot(release, scratch)
    (release / "interface.json").write_text(json.dumps(snapshot, indent=1) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        record(Path(sys.argv[1]).resolve(), Path(folder).resolve())
