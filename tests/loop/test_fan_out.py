"""A task that has failed is tried with several approaches side by side, as one attempt."""

import pytest

from colony.errors import ColonyError
from colony.git.refs import attempt_ref
from colony.journal import queries
from colony.journal.events import Decided, TurnEnded, TurnStarted
from colony.journal.store import Journal
from colony.loop.agent_picker import AgentPicker, Choice
from colony.loop.gate_effects import apply_decision
from colony.loop.prompts import Prompts
from colony.loop.schedule import SchedulerInput, next_turn
from colony.loop.turn_effects import BeginTurn, end_turn
from colony.operations import commands
from colony.plan import summary
from colony.plan.lifecycle import inconsistent, release_stale_claims
from colony.plan.models import SELF, Actor, Hold, Plan, Subtask, Task
from colony.project.goal import Goal
from colony.project.options import Options
from colony.reports.explain import explain
from colony.settings import Escalation, Limits, Settings
from tests.support.clis import cli_environment
from tests.support.colonies import until
from tests.support.model import Model, say, shell


class FanOut:
    """T-001 has failed once. Its approaches are iterations 1 to 3."""

    def __init__(self, workers=3):
        steps = [Subtask(description="one"), Subtask(description="two")]
        self.task = Task(id="T-001", title="Hard", attempts=1, work="earlier", subtasks=steps)
        self.plan, self.attempts = Plan(id="p", tasks=[self.task]), []
        options = Options(review_every=0, simplify_every=0)
        self.facts = SchedulerInput(options, workers, escalation=Escalation(fan_out=3))

    def launch(self):
        launched = []
        while wanted := next_turn(self.plan, self.facts):
            turn = wanted.turn(self.plan.metadata.last_iteration + 1, "tip")
            BeginTurn(turn=turn).apply(self.plan, SELF)
            launched.append(turn.approach if turn.role == "implementer" else turn.role)
        return launched

    def call(self, iteration, operation):
        return operation.apply(self.plan, Actor(iteration=iteration, role="implementer"))

    def end(self, iteration, ending="finished", *, edited=True, status="done", files=("a.py",)):
        if ending == "finished":
            self.call(iteration, commands.Update(id="T-001", status=status, reason="Which?"))
        who = {"iteration": iteration, "role": "implementer", "task": "T-001", "agent": "a"}
        work = {"commit": f"work-{iteration}", "files": list(files), "edited": edited}
        self._note(end_turn(self.plan, TurnEnded(**who, **work, slot=0, ending=ending), Limits()))

    def decide(self, result):
        (change,) = self.plan.queue
        holds = [Hold(kind="test-gone", subject="a")] if result == "held" else []
        fields = {"result": result, "holds": holds, "reason": f"{result} {change.iteration}"}
        self._note(
            apply_decision(self.plan, Decided(change=change, commit="c", **fields), Limits())
        )

    def play(self, iteration, what):
        if what in ("crashed", "outage", "interrupted"):
            self.end(iteration, what, edited=what == "interrupted")
        elif what == "undone":
            self.end(iteration, "interrupted", files=())
        elif what == "no-change":
            self.end(iteration, files=())
            self.decide("held")
        elif what in ("open", "blocked"):
            self.end(iteration, status=what)
        else:
            self.end(iteration)
            self.decide(what)

    def _note(self, attempt):
        self.attempts += [attempt.failed] if attempt else []
        assert not inconsistent(self.plan)


@pytest.fixture
def fan():
    fan = FanOut()
    assert fan.launch() == [1, 2, 3]
    return fan


@pytest.mark.parametrize("other", ["held", "conflict", "returned", "refused", "blocked", "crashed"])
def test_one_approach_lands_whatever_became_of_another_and_the_last_is_shut_out(fan, other):
    fan.call(1, commands.EditSubtask(id="T-001", action="done", index=0))
    fan.call(2, commands.EditSubtask(id="T-001", action="done", index=1))
    fan.play(1, other)
    assert fan.launch() == [], "no review or follow-up while another approach may pass"
    fan.play(2, "landed")
    with pytest.raises(ColonyError, match="has ended"):
        fan.call(3, commands.Create(title="Too late"))
    fan.end(3, "interrupted")

    assert (fan.task.status, fan.task.done.iteration, fan.task.work) == ("done", 2, None)
    assert [each.done for each in fan.task.subtasks] == [False, True]
    assert (fan.attempts, fan.task.attempts, fan.task.turns) == ([False], 1, 0)
    assert not (fan.plan.queue or fan.plan.turns or fan.plan.cadence.interrupted)


@pytest.mark.parametrize(
    ("results", "kept", "status", "failed", "then"),
    [
        ("crashed refused refused", 2, "open", True, [1, 2, 3]),
        ("outage refused outage", 2, "open", True, [1, 2, 3]),
        ("outage outage outage", 1, "open", False, [1, 2, 3]),
        ("refused interrupted outage", 2, "open", False, [0]),
        ("outage undone outage", 1, "open", False, [1, 2, 3]),
        ("held held refused", 2, "in-progress", False, ["reviewer"]),
        ("held no-change refused", 1, "in-progress", False, ["reviewer"]),
        ("refused held open", 2, "in-progress", False, ["reviewer"]),
        ("held refused conflict", 3, "open", False, [0]),
        ("held returned refused", 2, "open", False, [0]),
        ("blocked refused open", 3, "open", False, [0]),
        ("refused blocked crashed", 2, "blocked", False, []),
    ],
)
def test_if_none_lands_the_task_goes_on_from_the_furthest(fan, results, kept, status, failed, then):
    for iteration, result in enumerate(results.split(), 1):
        fan.play(iteration, result)

    assert (fan.task.work, fan.task.status) == (f"work-{kept}", status)
    assert (fan.attempts, fan.task.attempts) == ([True] * failed, 1 + failed)
    assert fan.task.asked_for_test == ("returned" in results)
    assert fan.task.feedback.count("Another approach") == failed * (2 - results.count("outage"))
    assert fan.launch() == then


def test_changes_go_to_the_gate_one_at_a_time_and_outlast_a_crash(fan):
    fan.end(2)
    fan.end(3)
    fan.end(1, "interrupted")
    fan.plan = Plan.model_validate_json(fan.plan.model_dump_json())
    release_stale_claims(fan.plan)
    shown = summary.show(fan.plan, "T-001").model_dump()["approaches"]
    assert [each["result"] for each in shown] == ["unfinished", "submitted", "submitted"]
    fan.decide("refused")
    fan.decide("landed")
    assert fan.plan.tasks[0].done.iteration == 3 and fan.attempts == [False]


def test_with_too_few_workers_an_approach_joins_later_unless_a_change_is_at_the_gate():
    assert FanOut(workers=1).launch() == [0]
    fan = FanOut(workers=2)
    assert fan.launch() == [1, 2]
    fan.end(1)
    assert fan.launch() == []
    fan.decide("refused")
    assert fan.launch() == [3]


def test_an_approach_cannot_change_the_task_under_the_others_but_a_person_can(fan):
    fan.plan.tasks.append(Task(id="T-002", title="Other"))
    for operation in (
        commands.Split(id="T-001", titles=["a", "b"]),
        commands.Update(id="T-001", title="Easier"),
        commands.EditSubtask(id="T-001", action="remove"),
        commands.Claim(id="T-002"),
    ):
        with pytest.raises(ColonyError, match="beside you"):
            fan.call(2, operation)
    fan.end(3)
    commands.AddComment(id="T-001", text="Use the cache.").apply(fan.plan, Actor())
    assert [each.task.new_comments for each in fan.task.approaches] == [["Use the cache."]] * 3

    commands.Update(id="T-001", status="dropped").apply(fan.plan, Actor())
    fan.end(1, "crashed")
    assert (fan.task.status, fan.task.work, fan.attempts) == ("dropped", "work-3", [])
    assert [turn.task for turn in fan.plan.turns] == [None] and not fan.plan.queue


def test_each_approach_is_told_something_else_and_the_agents_take_turns(fan, tmp_path):
    turns = [fan.plan.turns[0].model_copy(update={"approach": n}) for n in range(1, 9)]
    render = Prompts(tmp_path).render
    told = [render(fan.plan, turn, fan.task, Goal("Goal."), sensors={}) for turn in turns]
    assert len({prompt.partition("Your approach:")[2] for prompt in told}) == 8
    assert ["go on from it" in prompt for prompt in told[:2]] == [True, False]

    def choices(**escalation):
        picker = AgentPicker(Settings(escalation=Escalation(**escalation)), "codex")
        begun = (
            fan.task.model_copy(update={"approaches": fan.task.approaches[:n]}) for n in range(3)
        )
        return [picker.choose("implementer", task, 0) for task in begun]

    assert choices(agent="claude") == [Choice("claude"), Choice("codex"), Choice("claude")]
    assert choices(model="large") == [Choice("codex", "large")] * 3


@pytest.mark.slow
def test_the_first_approach_to_pass_lands_and_the_others_stop_with_their_work_kept(colony):
    colony.tasks("hard")
    colony.configure("[escalation]\nfan_out = 3")
    colony.agent("""
        case $COLONY_ITERATION in
          1) exit 1 ;;
          2) echo slow > slow.txt; touch "$SHARED/slow"; await never ;;
          3) echo goodbye > greeting.txt; finish; exit ;;
          4) await slow; await refused ;;
        esac
    """)
    run = colony.start("4", "--workers", "3")
    until(lambda: colony.events(Decided))
    colony.release("refused")

    assert run.wait(120) == 3, "the stopped turn counts towards the limit of four"
    assert [start.approach for start in colony.events(TurnStarted)] == [0, 1, 2, 3]
    assert [each.result for each in colony.events(Decided)] == ["refused", "landed"]
    assert [end.iteration for end in colony.events(TurnEnded) if end.superseded] == [2]
    assert (colony.landed(), colony.task("T-001").attempts) == (["T-001"], 1)
    assert "slow.txt" not in colony.files() and colony.read("greeting.txt") == "hello"
    assert colony.git("show", f"{attempt_ref(colony.plan(), 2)}:slow.txt") == "slow"
    with Journal(colony.paths.state) as journal:
        landing = journal.latest(Decided)
        assert queries.count_author_turns(journal, landing) == 3
        assert [role.turns for role in queries.usage_of_landing(journal, landing)] == [4]


@pytest.mark.slow
def test_the_reports_follow_the_approach_that_goes_on_and_not_the_last_one_decided(colony):
    colony.tasks("hard")
    colony.configure("[escalation]\nfan_out = 2")
    colony.agent("""
        case $COLONY_ITERATION in
          1) exit 1 ;;
          2) finish; exit ;;
          3) await held; echo easier > goal.md; finish; exit ;;
        esac
    """)
    run = colony.start("3", "--workers", "2")
    until(lambda: colony.events(Decided))
    colony.release("held")
    assert run.wait(120) == 3

    assert [each.result for each in colony.events(Decided)] == ["held", "refused"]
    assert "colony log 2" in explain(colony.paths, "T-001").commands
    colony.run("reject", "T-001")
    assert "Iteration 2: refused" in colony.run("log", "2")


@pytest.mark.slow
def test_a_killed_fan_out_goes_on_from_the_approach_that_had_work(colony):
    colony.tasks("hard")
    colony.configure("[escalation]\nfan_out = 2")
    colony.agent("""
        case $COLONY_ITERATION in
          1) exit 1 ;;
          2) touch "$SHARED/idle"; await never ;;
          3) echo half > half.txt; touch "$SHARED/half"; await never ;;
        esac
    """)
    colony.start("--workers", "2")
    colony.reached("idle")
    colony.reached("half")
    colony.close()
    colony.build("--workers", "2")

    assert colony.turns() == ["T-001"] * 4 + ["validator"]
    assert (colony.read("half.txt"), colony.task("T-001").attempts) == ("half", 1)


@pytest.mark.real_cli
def test_approaches_start_fresh_and_the_furthest_gets_the_follow_up(colony, tmp_path):
    colony.tasks("Greet")
    colony.configure("[escalation]\nfan_out = 2")
    done = "colony plan update T-001 --status done"

    def script(request):
        if request.follow_up:
            command = done
        elif "Your approach" not in request.prompt:
            command = f"echo bonjour > greeting.txt; {done}"
        else:  # The first changes nothing. The second forgets to call the task done.
            command = "true" if "mend that" in request.prompt else "echo hello >> greeting.txt"
        return request.play([shell(command), say("Greet in two languages.")])

    with Model(script) as model:
        env = cli_environment(tmp_path / "home", model.url)
        colony.run("build", "4", "--workers", "2", "--agent", "codex", code=3, env=env)

    ends = colony.events(TurnEnded)
    assert [end.iteration for end in ends if end.continued] == [4]
    assert "design was wrong" in model.requests[-1].prompt
    assert (colony.read("greeting.txt"), colony.task("T-001").attempts) == ("bonjour\nhello", 1)
