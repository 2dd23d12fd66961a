"""Status, health and the breaker."""

from colony.control import only_run
from colony.journal.events import BreakerState, Live, PersonDecided, TurnEnded, TurnStarted, Worker
from colony.journal.store import Journal
from colony.operations.decisions import Reject
from colony.paths import ProjectPaths
from colony.plan.models import Actor, ChangeKind, Hold
from colony.plan.store import PlanStore
from colony.reports.explain import explain
from colony.reports.health import breaker, health
from colony.reports.log import log
from colony.reports.report import report
from colony.reports.status import status
from colony.ui import terminal
from tests.support.screens import drawn

WORKER = Worker(slot=0, iteration=1, role="implementer", agent="claude", started=0)


def test_a_project_that_never_ran_is_read_and_left_alone(repo):
    paths, before = ProjectPaths.find(repo), set(repo.rglob("*"))
    assert (status(paths).run, status(paths).commands) == (None, ["colony build"])
    assert report(paths).run is None
    assert log(paths).iterations.total == 0
    assert "not been measured" in drawn(terminal.health(paths))
    assert "is closed" in drawn(terminal.breaker(paths))
    assert set(repo.rglob("*")) == before


def test_a_run_without_an_end_is_running_only_while_its_lock_is_held(night):
    night.add(TurnStarted(**WORKER.model_dump()))
    night.journal.save("live", Live(workers=[WORKER]))
    paths = night.save()
    with only_run(paths):
        alive = status(paths)
        assert log(paths).iterations.items[0].ending == "running"
    assert (alive.run.state, alive.live.workers) == ("running", [WORKER])
    assert "colony build" not in alive.commands
    dead = status(paths)
    assert (dead.run.state, dead.live) == ("killed", None)
    assert "colony build" in dead.commands
    assert log(paths).iterations.items[0].ending == "killed"


def test_a_killed_run_does_not_last_until_it_is_recovered(night):
    died = night.add(TurnStarted(**WORKER.model_dump()), night.now + 60).at
    night.now += 86400
    night.add(TurnEnded(**WORKER.model_dump(), ending="interrupted"))
    night.start()
    paths = night.save()
    with only_run(paths):
        run = report(paths, 1).run
    assert (run.state, run.ended, run.latest) == ("killed", died, False)


def test_what_needs_a_person_comes_in_order_with_its_commands(troubled):
    view = status(troubled)
    assert [(need.kind, need.commands[0]) for need in view.needs.items] == [
        ("catch-up", "git merge --ff-only refs/colony/p1/tip"),
        ("held", "colony approve T-006"),
        ("question", "colony plan comment T-005 'your answer'"),
        ("attempts", "colony retry T-004"),
        ("dependency", "colony explain T-004"),
    ]
    counts = {"done": 2, "in-progress": 1, "open": 1, "blocked": 3, "shelved": 1, "dropped": 0}
    assert view.tasks == counts


def test_a_failed_run_names_its_fix(night):
    night.end("failed", "Claude is not logged in.", fix="Run `claude login`.")
    shown = drawn(terminal.closing(night.save()))
    assert "Claude is not logged in." in shown
    assert shown.count("Run `claude login`.") == 1


def test_an_open_breaker_says_why_and_needs_a_person(calm):
    with Journal(calm.state) as journal:
        journal.save("breaker", BreakerState(state="open", cause="reverts", reason="3 reverts."))
    assert (breaker(calm).state, breaker(calm).cause) == ("open", "reverts")
    assert "3 reverts." in drawn(terminal.breaker(calm))
    assert status(calm).needs.items[0].commands == ["colony breaker reset"]


def test_health_has_each_sensor_and_a_trend(night):
    night.slow = True
    night.measure()
    paths = night.save()
    assert (health(paths).trend, round(health(paths).score, 2)) == ("falling", 0.70)
    shown = drawn(terminal.health(paths))
    assert "passes tests: 40 passed, 0 failed, 1 skipped score 1.00 · weight 2" in shown
    assert "failing end-to-end: fails" in shown


def test_a_later_decision_does_not_lengthen_a_killed_run(night):
    night.turn("implementer", night.task("Parse"))
    ended = night.journal.latest(TurnEnded).at
    night.add(PersonDecided(action="retry", task="T-001"), at=night.now + 86400)
    assert status(night.save()).run.ended == ended


def test_a_held_revert_needs_a_person_while_its_task_stays_done(night):
    task = night.task("Parse")
    night.turn("implementer", task)
    night.land(task)
    holds = [Hold(kind="test-gone", subject="test_a")]
    revert = night.change(task).model_copy(update={"kind": ChangeKind.REVERT, "holds": holds})
    night.decide(revert, "held", holds=holds)
    night.plan.queue.append(revert)
    paths = night.save()
    now, explained = status(paths), explain(paths, task.id)
    assert (now.tasks["done"], [need.kind for need in now.needs.items]) == (1, ["held"])
    assert (explained.state, explained.holds) == ("held", holds)
    assert explained.why.startswith("Its revert lands only if")

    PlanStore(paths).apply([Reject(id=task.id)], Actor())
    assert explain(paths, task.id).state == "landed"
    assert log(paths).iterations.items[0].result == "landed"
