"""The scheduler: examples, and what must hold for any plan and any luck."""

import random

import pytest

from colony.loop import reviews
from colony.loop.schedule import SchedulerInput, next_turn, next_turn_or_waits, waiting
from colony.plan.lifecycle import inconsistent
from colony.plan.models import Actor, Change, Hold, Plan, Task, Turn, Verdict, Vote
from colony.plan.permissions import judged_by
from colony.plan.tasks import add_task
from colony.project.options import Options
from colony.settings import Escalation
from tests.support.simulation import Simulation, World


def plan_of(*tasks):
    return Plan(tasks=[Task(id=f"T-{n:03}", title="t", **task) for n, task in enumerate(tasks, 1)])


def beside_the_first(*tasks, **situation):
    plan = plan_of(*tasks)
    plan.tasks[0].status = "in-progress"
    plan.turns = [Turn(iteration=1, role="implementer", task="T-001")]
    turn = next_turn(plan, SchedulerInput(workers=2, **situation))
    return turn and turn.task.id


def test_a_revert_is_not_held_up_by_a_deferred_change_of_the_same_iteration():
    plan = plan_of({}, {})
    plan.queue = [
        Change(iteration=2, role="colony", task="T-001", title="t", kind="revert", commit="a"),
        Change(iteration=2, role="implementer", task="T-002", title="t", commit="b"),
    ]
    assert waiting(plan, SchedulerInput(deferred={"b"})) == plan.queue[:1]


def test_a_task_does_not_start_on_a_dependency_that_is_being_reverted():
    plan = plan_of({"status": "done"}, {"depends_on": ["T-001"]}, {})
    plan.queue = [
        Change(iteration=1, role="colony", task="T-001", title="t", kind="revert", commit="a")
    ]
    assert next_turn(plan, SchedulerInput(workers=2)).task.id == "T-003"


def test_a_task_waits_for_the_turn_that_will_hand_it_work():
    assert beside_the_first({}, {"split_from": "T-001"}, {"split_from": "T-001"}) == "T-003"
    plan = plan_of({"created_by": Actor(iteration=4, role="implementer")})
    plan.turns = [Turn(iteration=4, role="implementer")]
    assert next_turn(plan, SchedulerInput(workers=2)) is None


def test_overlap_yields_most_for_a_file_and_less_for_a_folder():
    busy, file, folder, apart = ({"paths": [p]} for p in ("a/x.py", "a/*.py", "a/y.md", "b/z.py"))
    assert beside_the_first(busy, file, folder, apart) == "T-004"
    assert beside_the_first(busy, file, folder) == "T-003"
    assert beside_the_first(busy, file) == "T-002"


def test_earlier_attempts_and_files_being_changed_now_count_as_overlap():
    assert beside_the_first({}, {"touched": ["a/x.py"]}, {}, changing={1: ["a/x.py"]}) == "T-003"


def test_a_file_that_everyone_touches_hides_no_other_overlap():
    tasks = [{"paths": ["NEWS", own]} for own in ("a/x.py", "a/x.py", "b/y.py")]
    assert beside_the_first(*tasks) == "T-003"


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("a", "a/b/x.py"),
        ("a/", "a/x.py"),
        ("a/b", "a/b/*.py"),
        ("a/*", "a/b/x.py"),
        ("*.py", "x.py"),
    ],
)
def test_a_folder_or_a_glob_overlaps_what_is_in_it_either_way(one, other):
    for busy, wanted in ((one, other), (other, one)):
        assert beside_the_first({"paths": [busy]}, {"paths": [wanted]}, {}) == "T-003"
    assert beside_the_first({"paths": ["a/b"]}, {"paths": ["a/bc/x.py"]}, {}) == "T-002"


def test_a_task_does_not_yield_for_having_more_files_in_a_busy_folder():
    busy, large, small = ({"paths": p} for p in (["a/x.py"], ["a/y.py", "a/z.py"], ["a/w.py"]))
    assert beside_the_first(busy, large, small) == "T-002"


def test_each_link_of_the_chain_that_waits_on_a_task_excuses_one_shared_file():
    both, link = {"paths": ["a/x.py", "a/y.py"]}, {"depends_on": ["T-002"]}
    assert beside_the_first(both, {"paths": ["a/x.py"]}, {}, link) == "T-002"
    assert beside_the_first(both, both, {}, link) == "T-003"
    assert beside_the_first(both, both, {}, link, {"depends_on": ["T-004"]}) == "T-002"


def test_a_chain_does_not_outrank_votes():
    voted = {"votes": [Vote(iteration=1, role="reviewer", value=1)]}
    assert beside_the_first({}, {}, voted, {"depends_on": ["T-002"]}) == "T-003"


def test_tasks_that_have_conflicted_take_turns():
    assert beside_the_first({}, {"conflicts_with": ["T-001"]}) is None
    assert beside_the_first({"conflicts_with": ["T-002"]}, {}) is None


def test_overlap_does_not_outrank_a_repair():
    same = {"paths": ["x.py"]}
    assert beside_the_first(same, {}, same | {"kind": "repair"}) == "T-003"


def test_an_open_breaker_dispatches_repairs_alone():
    assert beside_the_first({}, {}, repairs_only=True) is None
    assert beside_the_first({}, {}, {"kind": "repair"}, repairs_only=True) == "T-003"


def test_housekeeping_that_fails_does_not_hold_up_completion():
    class NoHousekeeping(World):
        def act(self, plan, turn):
            return {} if turn.task == "T-001" else super().act(plan, turn)

    plan = plan_of({"kind": "docs"}, {})
    assert Simulation(plan, Options(review_every=0), NoHousekeeping()).run().outcome == "complete"
    assert [entry.task_worked for entry in plan.metadata.iteration_log] == ["T-002", "T-001", None]


def test_housekeeping_that_an_agent_has_voted_against_gets_no_spare_turn():
    against = Vote(iteration=1, role="reviewer", value=-1, reason="Done already")
    plan = plan_of({"kind": "docs", "votes": [against]}, {"kind": "docs"})
    assert Simulation(plan, Options(review_every=0), World()).run().outcome == "complete"
    assert [entry.task_worked for entry in plan.metadata.iteration_log] == ["T-002", None]


class Luck(World):
    def __init__(self, seed, workers, fan_out):
        self.fan_out = fan_out
        self.random, self.workers, self.landed = random.Random(seed), workers, []
        self.owed, self.assigned, self.read = set(), set(), set()
        """The landings that somebody must be given, that somebody was, and that were read."""

    def seconds(self, turn):
        return self.random.uniform(1, 10)

    def launched(self, plan, turn, now):
        others = plan.turns
        assert len(others) < self.workers
        assert not inconsistent(plan)
        assert self.read.union(*(other.reads for other in others)).isdisjoint(turn.reads)
        assert len(turn.reads) <= reviews.REVIEW.landings
        self.assigned.update(turn.reads)
        assert "validator" not in [other.role for other in others]
        if turn.role == "validator":
            assert all(other.role == "reviewer" and not other.task for other in others)
            assert not plan.queue
        elif turn.role == "reviewer":
            assert turn.task or turn.reads, "no review has nothing to read"
            mine = {*turn.judges, turn.task} - {None}
            judged = {change.task for other in others for change in judged_by(plan, other)}
            assert mine.isdisjoint(judged)
        elif turn.role != "implementer":
            assert turn.role not in [other.role for other in others]
        elif turn.task:
            assert turn.task not in [change.task for change in plan.queue]
            beside = [other.approach for other in others if other.task == turn.task]
            assert bool(beside) == (turn.approach > 1)
            assert all(0 < approach < turn.approach <= self.fan_out for approach in beside)
            assert turn.task not in self.landed
            task = next(task for task in plan.tasks if task.id == turn.task)
            assert set(task.depends_on) <= set(self.landed)
            assert not turn.approach or (task.attempts and self.workers > 1)

    def act(self, plan, turn):
        waits = next_turn_or_waits(plan, SchedulerInput(workers=self.workers + 1))
        if isinstance(waits, list) and all(wait.task for wait in waits):
            left = {t.id for t in plan.tasks if t.status == "open" and not t.housekeeping}
            assert left <= {wait.task for wait in waits}, "an idle worker accounts for every task"
        fields = super().act(plan, turn)
        roll = self.random.random()
        if roll < 0.2:
            fields["ending"] = self.random.choice(["crashed", "outage", "lost", "overflow"])
        elif roll < 0.3:
            turn.claims_done = False
            fields["verdict"] = Verdict(passed=False, evidence="no")
            turn.verdicts = dict.fromkeys(turn.judges[1:], fields["verdict"])
        elif turn.role == "simplifier" or (turn.role == "validator" and roll < 0.6):
            fields |= {"files": ["tidy.py"], "edited": True}
        elif turn.role == "reviewer" and roll < 0.4:
            add_task(plan, Actor(iteration=turn.iteration, role=turn.role), "A defect", "")
        if "ending" not in fields:
            self.read.update(turn.reads)
        return fields

    def judge(self, plan, changes):
        results = self.random.choices(["landed", "refused", "conflict", "held"], [7, 1, 1, 1], k=99)
        holds = [Hold(kind="test-gone", subject="a")]
        sizes = self.random.choices([0, 1, 8, 60, 300, 4000], k=len(changes))
        return 2, [
            {"result": result, "holds": holds, "to_read": lines}
            for result, lines in zip(results, sizes, strict=False)
        ]

    def decided(self, plan, decided, now):
        if decided.result == "landed" and decided.change.task:
            self.landed.append(decided.change.task)
        only_tests = decided.change.role == "validator" and not decided.to_read
        judged = decided.change.approval and not decided.change.approved_earlier
        if decided.result == "landed" and not judged and not only_tests:
            self.owed.add(decided.commit)


@pytest.mark.parametrize("seed", range(120))
def test_any_run_ends_with_every_landing_assigned_and_done_means_landed_once(seed):
    chance = random.Random(seed)
    plan = plan_of(
        *(
            {"depends_on": [f"T-{n:03}" for n in range(1, number) if chance.random() < 0.1]}
            for number in range(1, chance.randint(2, 25))
        )
    )
    workers, every = chance.choice([1, 2, 3, 8, 32]), chance.choice([None, None, 3, 50])
    world = Luck(seed, workers, fan_out := chance.choice([1, 1, 2, 5]))
    options = Options(
        workers=workers, max_iterations=1000, review_every=every, simplify_every=every
    )
    stop = Simulation(plan, options, world, escalation=Escalation(fan_out=fan_out)).run()

    assert sorted(world.landed) == [task.id for task in plan.tasks if task.status == "done"]
    assert not plan.turns and not plan.queue and not any(task.approaches for task in plan.tasks)
    left = [task for task in plan.tasks if task.status != "done" and not task.housekeeping]
    assert all(task.status == "blocked" for task in left)
    assert stop.outcome == "needs-person" or (stop.outcome == "complete" and not left)
    assert {each.commit for each in plan.unread} == world.owed - world.read
    if stop.outcome == "complete":
        assert world.assigned == world.owed
        assert all(each.misses == reviews.MISSES for each in plan.unread)
        assert ("Nobody read" in stop.reason) == bool(plan.unread)
