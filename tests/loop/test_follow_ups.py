"""A change that is sent back returns to its author, and its commit describes the whole task."""

import shlex
import threading

import pytest

from colony.agents import conversations
from colony.journal.events import Decided, TurnEnded
from colony.loop.agent_picker import Choice
from colony.loop.follow_up import conversation_to_continue
from colony.loop.gate_effects import apply_decision
from colony.loop.turn_effects import BeginTurn, end_turn
from colony.operations.commands import AddComment, Update
from colony.operations.decisions import Approve
from colony.plan.models import SELF, Actor, Hold, Plan, Task, Turn
from colony.settings import Limits
from tests.support.clis import CLIS, cli_environment
from tests.support.model import Model, say, shell
from tests.support.repos import commit, git

DONE = 'colony plan update "$COLONY_TASK" --status done'
ID = "0" * 36
BODY = "Greet in French too.\n\nBREAKING CHANGE: there are two lines.\nCloses #12"


@pytest.fixture
def plan():
    return Plan(tasks=[Task(id="T-001", title="Greet")])


def take_turn(plan, *, done=True, meanwhile=lambda: None, **end):
    number = plan.metadata.last_iteration + 1
    who = {"iteration": number, "role": "implementer", "task": "T-001", "agent": "codex"}
    BeginTurn(turn=Turn(**who, claims_done=done)).apply(plan, SELF)
    meanwhile()
    usual = {"ending": "finished", "commit": f"c{number}", "files": ["a"], "edited": True}
    end = usual | {"slot": 0, "goal": "g", "conversation": ID} | end
    end_turn(plan, TurnEnded(**who, **end), Limits())


def decide(plan, result, **fields):
    apply_decision(plan, Decided(change=plan.queue[0], result=result, **fields), Limits())


def continues(plan, choice=Choice("codex"), goal="g"):  # noqa: B008
    return conversation_to_continue(plan.tasks[-1], choice, goal) is not None


def comment(plan, text="Keep the sign"):
    AddComment(id="T-001", text=text).apply(plan, Actor())


def test_the_author_goes_on_until_a_second_failure(plan):
    for result, expected in [("conflict", True), ("refused", True), ("conflict", True)]:
        take_turn(plan)
        decide(plan, result)
        assert continues(plan) == expected
    assert not continues(plan, Choice("claude")) and not continues(plan, Choice("codex", "big"))
    assert not continues(plan, goal="another")
    take_turn(plan)
    decide(plan, "refused")
    assert not continues(plan)


def test_a_task_that_a_person_takes_back_starts_fresh(plan):
    take_turn(plan)
    Update(id="T-001", status="open").apply(plan, Actor())
    assert not continues(plan)


def test_a_reworded_task_starts_fresh(plan):
    take_turn(plan, done=False)
    assert continues(plan)
    plan.tasks[0].description = "In French."
    assert not continues(plan)


@pytest.mark.parametrize(
    "end", [{"compacted": True}, {"ending": "usage-limit"}, {"conversation": None}]
)
def test_a_conversation_that_is_not_whole_is_not_continued(plan, end):
    take_turn(plan, done=False, **end)
    assert not continues(plan)


@pytest.mark.parametrize("end", [{"ending": "overflow"}, {"ending": "crashed"}, {"edited": False}])
def test_a_follow_up_that_comes_to_nothing_costs_the_task_nothing(plan, end):
    take_turn(plan)
    decide(plan, "refused", reason="It fails.")
    take_turn(plan, done=False, continued=True, **end)

    task = plan.tasks[0]
    assert (task.status, task.attempts, task.turns, task.feedback) == ("open", 1, 0, "It fails.")
    assert not continues(plan)


def test_a_comment_during_the_turn_keeps_the_change_from_the_gate(plan):
    take_turn(plan, meanwhile=lambda: comment(plan))

    task = plan.tasks[0]
    assert (task.status, task.attempts, task.turns, plan.queue) == ("open", 0, 0, [])
    assert continues(plan) and task.new_comments == ["Keep the sign"]
    take_turn(plan)
    decide(plan, "landed", commit="abc")
    assert len(plan.tasks) == 1


def test_a_comment_at_the_gate_becomes_a_task_for_the_same_author(plan):
    take_turn(plan)
    comment(plan)
    decide(plan, "landed", commit="abc")

    landed, late = plan.tasks
    assert (landed.status, late.status, late.housekeeping) == ("done", "open", False)
    assert [(each.role, each.message) for each in late.comments] == [("person", "Keep the sign")]
    assert continues(plan) and late.new_comments == ["Keep the sign"]


def test_a_comment_before_a_persons_approval_asks_for_nothing(plan):
    take_turn(plan)
    decide(plan, "held", holds=[Hold(kind="test-gone", subject="a")])
    comment(plan, "Looks right")
    Approve(id="T-001").apply(plan, Actor())
    decide(plan, "landed", commit="abc")
    assert len(plan.tasks) == 1


def test_a_reviewer_reads_the_latest_words_and_the_first(plan):
    take_turn(plan, summary="Removed a test of the old flag.")
    assert plan.queue[0].note == "Removed a test of the old flag."
    decide(plan, "conflict")
    take_turn(plan, summary="Resolved it.")
    assert plan.queue[0].note == "Resolved it.\n\nRemoved a test of the old flag."


def assert_describes_the_task(colony):
    message = colony.git("log", "-1", "--format=%B", colony.task("T-001").done.commit)
    assert message.startswith(
        "Greet\n\nGreet in French too.\n\nBREAKING CHANGE: there are two lines.\n\nCloses: #12\n"
    )


@pytest.mark.slow
def test_a_custom_agent_starts_fresh_with_the_earlier_message_and_hears_of_comments(colony):
    colony.tasks("Greet --path greeting.txt", "Later --after T-001")
    colony.agent(f"""
        if on T-001 && first try; then
          echo bonjour > greeting.txt; finish > /dev/null
          colony plan signal pattern "Keep it short" > /dev/null; echo {shlex.quote(BODY)}; exit
        elif on T-001; then
          touch "$SHARED/working"; await commented; echo hello >> greeting.txt
          finish > "$SHARED/first"; finish > "$SHARED/second"; echo "Fixed the test."; exit
        fi""")
    run = colony.start()
    colony.reached("working")
    colony.run("plan", "comment", "T-001", "Keep the accents")
    colony.release("commented")

    assert run.wait(120) == 0
    assert colony.turns()[:3] == ["T-001", "T-001", "T-002"]
    assert_describes_the_task(colony)
    first, second = ((colony.shared / name).read_text() for name in ("first", "second"))
    assert first.startswith("T-001 is not ready") and "- Keep the accents" in first
    assert "will be done" not in first and second.startswith("T-001 will be done")
    for told in ("  Greet in French too.", "- T-002 Later", "- greeting.txt: ", ": Keep it short"):
        assert told in colony.prompt(2)
    assert "It builds on:\n- T-001 Greet (`git show" in colony.prompt(3)
    assert not any(end.continued or end.conversation for end in colony.events(TurnEnded))


@pytest.mark.real_cli
@pytest.mark.parametrize("cli", CLIS)
def test_a_real_cli_gets_a_follow_up_and_starts_fresh_if_that_fails(colony, tmp_path, cli):
    colony.tasks("Greet")
    store = conversations.store_in(tmp_path / "home/.local/state/colony" / colony.paths.work.name)

    def script(request):
        if "as implementer" not in request.prompt:
            return say("Nothing to add.")
        if "did not land" in request.prompt:
            return request.play([shell(f"echo hello >> greeting.txt; {DONE}"), say("Fixed it.")])
        if request.follow_up:  # It was not called done. The gate will refuse it.
            peek = f"cat {store}/*/*.jsonl; {DONE}"
            return request.play([shell(peek), say("Marked it done.")])
        return request.play([shell("echo bonjour > greeting.txt"), say(BODY)])

    with Model(script) as model:
        env = cli_environment(tmp_path / "home", model.url)
        colony.run("build", "2", "--agent", cli, code=3, env=env)
        follow_up = model.requests[-1]
        conversations.record(store / colony.task("T-001").conversation.id).write_text("broken\n")
        colony.run("build", "1", "--agent", cli, code=3, env=env)

    ends = colony.events(TurnEnded)
    assert [(end.ending, end.continued, end.usage.tokens) for end in ends] == [
        ("finished", continued, 240) for continued in (False, True, False)
    ]
    assert "did not mark the task done" in follow_up.follow_up and len(colony.prompt(2)) < 1000
    assert "Greet in French too." in follow_up.everything
    assert "will be done" in follow_up.outputs[0] and "bonjour" not in follow_up.outputs[0]
    assert colony.task("T-001").attempts == 1
    assert_describes_the_task(colony)
    assert colony.run("log").count("implementer, follow-up") == 1


@pytest.mark.real_cli
@pytest.mark.parametrize("cli", CLIS)
def test_a_real_cli_resolves_a_conflict_in_its_own_conversation(colony, tmp_path, cli):
    commit(colony.path, {"list": "all:\n"})
    colony.tasks("one", "two")
    both_began = threading.Barrier(2)

    def script(request):
        if "as implementer" not in request.prompt:
            return say("Nothing to add.")
        if request.follow_up:
            resolve = f"cat list; echo 'all: both' > list; {DONE}"
            return request.play([shell(resolve), say("Resolved the conflict.")])
        if not request.results:
            both_began.wait(120)
        name = "one" if "T-001: one" in request.prompt else "two"
        return request.play([shell(f"echo all: {name} > list; {DONE}"), say(f"I listed {name}.")])

    with Model(script) as model:
        env = cli_environment(tmp_path / "home", model.url)
        colony.run("build", "3", "--workers", "2", "--agent", cli, code=3, env=env)

    first, second = colony.landed()
    names = {"T-001": "one", "T-002": "two"}
    last = [request for request in model.requests if request.follow_up][-1]
    assert [end.continued for end in colony.events(TurnEnded)] == [False, False, True]
    assert f'conflicts with {first} "{names[first]}" in list' in last.follow_up
    assert f"I listed {names[first]}." in last.follow_up
    assert f"I listed {names[second]}." in last.everything.replace(last.follow_up, "")
    assert f"<<<<<<< landed: {first}" in last.outputs[0]
    assert (colony.read("list").strip(), colony.task(second).attempts) == ("all: both", 0)
    message = git(colony.path, "log", "-1", "--format=%B", colony.task(second).done.commit)
    assert f"I listed {names[second]}." in message and "Resolved" not in message
