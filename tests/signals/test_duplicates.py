"""Rewordings are recognised, and near misses are not taken for them."""

import pytest

from benchmarks.rewordings import DATA, load, score
from colony.errors import ColonyError
from colony.operations.commands import CastVote, Create, Update
from colony.operations.verdicts import GiveVerdict
from colony.plan.models import Actor, Turn
from colony.signals.similarity import same
from tests.signals.support import CRASH, PERSON, agent, confirm, do, gate


def test_precision_on_the_held_out_pairs():
    pairs = load(DATA / "rewordings.jsonl")
    precision, recall, *_ = score(pairs)
    assert len(pairs) >= 200 and precision >= 0.95 and recall >= 0.5


@pytest.mark.parametrize("titles", [True, False])
@pytest.mark.parametrize(
    "pair",
    [
        "Add login|Add logout",
        "Migrate step 1 of the schema|Migrate step 2 of the schema",
        "Add type hints to a.py|Add type hints to b.py",
        "Convert CSV to JSON|Convert JSON to CSV",
        "The cache is cleared on logout|The cache is not cleared on logout",
        "Implement feature A|Implement feature B",
        "Add the delete command|Add tests for the delete command",
        "ログインを追加|ログアウトを追加",
        "???|!!!",
    ],
)
def test_near_misses_are_different(pair, titles):
    a, b = pair.split("|")
    assert not same(a, [], b, [], titles=titles) and not same(b, [], a, [], titles=titles)
    assert same(a, [], a.upper(), [], titles=titles)


def test_an_agent_is_pointed_to_the_existing_task_and_the_rest_of_its_batch_stands(plan):
    reviewer = Actor(iteration=3, role="validator")
    plan.turns.append(Turn(iteration=3, role="validator"))
    reply = do(
        plan,
        reviewer,
        Create(title="Implement user login", description="With a password", name="login"),
        Create(title="Add logout", after=["login"]),
        GiveVerdict(passed=False, evidence="Nobody can log in"),
    )

    assert "T-001 already covers it" in reply
    assert [(task.title, task.depends_on) for task in plan.tasks[1:]] == [("Add logout", ["T-001"])]
    assert "With a password" in plan.tasks[0].comments[0].message and plan.turns[0].verdict


@pytest.mark.parametrize("actor", [PERSON, agent(0, "bootstrap")])
def test_a_person_or_planner_is_never_second_guessed(plan, actor):
    do(plan, actor, Create(title="Add login"), Create(title="Implement login"))
    assert len(plan.tasks) == 3


def test_an_agents_own_similar_tasks_go_through_but_not_a_repeated_line(plan):
    web, cli = (Create(title="Add search", description=where) for where in ("web", "cli"))
    do(plan, agent(3), web, cli, web)
    assert [task.description for task in plan.tasks[1:]] == ["web", "cli"]


def test_the_same_title_for_other_files_or_after_the_first_is_another_task(plan):
    do(plan, agent(3), Create(title="Add login", paths=["web/login.js"]))
    do(plan, agent(4), Create(title="Add login", paths=["src/auth.py"], after=["T-001"]))
    assert len(plan.tasks) == 3


@pytest.mark.parametrize("fate", ["done", "shelved", "housekeeping"])
def test_a_validator_can_always_file_what_is_broken(plan, fate):
    if fate == "done":
        gate(plan, "T-001", "landed")
    elif fate == "shelved":
        do(plan, PERSON, CastVote(id="T-001", value=-1, reason="Not now"))
    else:
        plan.tasks[0].kind = "bug"
    assert "Created T-002" in do(plan, agent(5, "validator"), Create(title="Add login"))
    assert not plan.tasks[1].housekeeping


def test_a_defect_that_a_reviewer_files_is_goal_work_even_if_consensus_came_first(plan):
    confirm(plan)
    do(plan, agent(5), Create(title=f"Fix: {CRASH}"))
    assert [task.kind for task in plan.tasks] == ["goal", "goal"]


def test_a_simplifiers_task_is_housekeeping_and_a_scout_files_none(plan):
    do(plan, agent(5, "simplifier"), Create(title="Merge the two parsers"))
    assert plan.tasks[1].housekeeping
    for operation in (Create(title="Rewrite it all"), Update(id="T-001", title="Rewrite it all")):
        with pytest.raises(ColonyError, match="only leaves signals"):
            do(plan, agent(6, "scout"), operation)
