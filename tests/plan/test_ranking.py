from colony.plan.dependencies import check_graph
from colony.plan.lifecycle import block_dependents
from colony.plan.models import Actor, Metadata, Pause, Plan, Task, Vote
from colony.plan.ranking import ready, shelved
from colony.plan.votes import tally


def make(id, *values, person=0, **fields):
    votes = [Vote(iteration=n, role="reviewer", value=value) for n, value in enumerate(values, 1)]
    return Task(id=id, title=id, votes=votes + [Vote(value=person)] * abs(person), **fields)


def order(*tasks, now=0, **fields):
    plan = Plan(tasks=list(tasks), metadata=Metadata(last_iteration=now), **fields)
    return [task.id for task in ready(plan)]


def test_the_order_of_precedence():
    best_first = [
        make("person", -1, -1, person=1, kind="docs"),
        make("repair", kind="repair"),
        make("unfinished", work="c1"),
        make("voted", 1),
        make("unblocks"),
        make("plain"),
        make("just failed", 1, 1, work="c2", failed_at=5),
        make("housekeeping", 1, 1, 1, kind="docs"),
    ]
    waiting = make("waiting", 1, 1, depends_on=["unblocks"])
    assert order(waiting, *best_first[::-1], now=5) == [task.id for task in best_first]


def test_a_failure_is_forgiven_and_waiting_counts():
    assert order(make("a"), make("b", 1, failed_at=5), now=9) == ["b", "a"]
    newer = make("new", 1, 1, created_by=Actor(iteration=30, role="reviewer"))
    assert order(newer, make("old"), now=30) == ["old", "new"]


def test_only_a_voters_latest_vote_counts_unless_imported():
    task = make("a")
    task.votes = [Vote(iteration=1, role="implementer", value=value) for value in (1, -1, -1)]
    assert (tally(task).net, shelved(task)) == (-1, False)
    task.votes += [Vote(value=-1), Vote(value=1)]
    assert (tally(task).net, shelved(task)) == (0, False)
    task.imported_votes, task.votes = 3, task.votes[1:3]
    assert (tally(task).net, shelved(task)) == (-2, True)


def test_later_votes_can_shelve_what_a_validator_reopened():
    task = make("a", -1, -1, -1, -1)
    task.votes.append(Vote(iteration=5, role="validator", value=1))
    task.votes.append(Vote(iteration=6, role="reviewer", value=-1))
    assert not shelved(task)
    task.votes.append(Vote(iteration=7, role="reviewer", value=-1))
    assert shelved(task)


def test_pauses_apply_by_area_and_kind_but_not_to_repairs():
    tasks = [
        make("inside", paths=["src/api/*.py"]),
        make("around", paths=["src/**"]),
        make("touched", touched=["src/api/a.py"]),
        make("docs", kind="docs"),
        make("beside", paths=["src/apiary/a.py"]),
        make("repair", kind="repair", paths=["src/api/a.py"]),
    ]
    pauses = [Pause(path="./src/api/"), Pause(kind="docs")]
    assert order(*tasks, pauses=pauses) == ["repair", "beside"]


def test_a_long_chain_is_blocked_and_freed_without_recursion():
    chain = [make(str(n), depends_on=[str(n - 1)]) for n in range(5000, 0, -1)]
    plan = Plan(tasks=[*chain, make("0", person=-1)])
    check_graph(plan)
    block_dependents(plan)
    assert {task.status for task in chain} == {"blocked"}
    assert chain[-1].blocked.reason == "Needs 0, which is shelved."
    plan.tasks[-1].votes.append(Vote(value=1))
    block_dependents(plan)
    assert {task.status for task in chain} == {"open"}
    assert [task.id for task in ready(plan)] == ["0"]
