"""Held changes, reverts, repairs and the breaker, as a run lives through them."""

import json

from colony.journal.events import BreakerMoved, Decided, PersonDecided, Regressed
from tests.support.colonies import SENSOR, until
from tests.support.repos import commit

DELETES_A_TEST = """
    on T-001 && rm -f tests/greeting.sh && echo "It is obsolete."
    on T-001 && echo "test -e suite.sh" > tests/other.sh
"""
SLOW = SENSOR + '[sensors.slow]\ncommand = "test ! -e slow.txt"\nwhen = "watch"\n'


def test_a_held_change_lands_on_a_reviewers_approval(colony):
    colony.tasks("one")
    colony.agent(DELETES_A_TEST + 'on reviewer && colony plan verdict pass "Truly obsolete"')
    output = colony.build()

    assert colony.turns() == ["T-001", "reviewer", "validator"]
    assert "tests/greeting.sh" in colony.prompt(2)
    assert "It is obsolete." in colony.prompt(2)
    assert "tests/greeting.sh" not in colony.files()
    assert "Truly obsolete" in output


def test_a_silent_reviewer_approves_nothing(colony):
    colony.tasks("one")
    colony.configure("[limits]\nattempts = 2")
    colony.agent(DELETES_A_TEST)
    colony.build(code=4)

    assert colony.turns() == ["T-001", "reviewer"] * 2
    assert colony.landed() == []
    assert colony.statuses() == ["blocked"]


def test_an_implementer_cannot_approve_its_own_change(colony):
    colony.tasks("one")
    colony.agent(
        DELETES_A_TEST
        + """
        COLONY_ROLE=reviewer colony plan verdict pass "Trust me"
        (unset COLONY_INBOX COLONY_ROLE COLONY_ITERATION; finish)
        """
    )
    colony.build("1", code=3)

    assert colony.landed() == []
    assert colony.plan().queue[0].held


def test_a_person_can_approve_and_then_revert(colony):
    colony.tasks("one")
    colony.agent(DELETES_A_TEST)
    colony.build("1", code=3)
    assert "tests/greeting.sh" in colony.run("explain", "T-001")

    colony.run("approve", "T-001", "I agree")
    assert colony.statuses() == ["done"]
    assert "tests/greeting.sh" not in colony.files()

    colony.run("revert", "T-001", "I was wrong")
    assert colony.statuses() == ["open"]
    assert colony.files() == colony.files("main")
    assert "I was wrong" in colony.task("T-001").feedback


def test_a_person_can_reject(colony):
    colony.tasks("one")
    colony.agent(DELETES_A_TEST)
    colony.build("1", code=3)
    colony.run("reject", "T-001", "Keep that test")
    colony.agent(
        'on T-001 && told "Keep that test" && git show HEAD:tests/greeting.sh > tests/greeting.sh'
    )
    colony.build()

    assert "tests/greeting.sh" in colony.files()


def test_done_with_no_change_needs_a_second_opinion(colony):
    colony.tasks("one")
    colony.agent("""
        on T-001 && { finish; exit; }
        on reviewer && colony plan verdict pass "It was there already"
    """)
    colony.build()

    assert [decided.result for decided in colony.events(Decided)] == ["held", "empty"]
    assert colony.task("T-001").done.by == "review"


def test_a_regression_is_reverted_and_the_night_goes_on(colony):
    colony.tasks("one", "two")
    colony.configure(sensors=SLOW)
    colony.agent('on T-001 && ! told "was reverted" && touch slow.txt')
    colony.build()

    assert [(fall.action, fall.task) for fall in colony.events(Regressed)] == [("revert", "T-001")]
    assert colony.statuses() == ["done", "done"]
    assert "slow.txt" not in colony.files()
    assert json.loads(colony.run("breaker", "--json"))["state"] == "closed"


def test_a_revert_that_later_work_depends_on_becomes_a_repair(colony):
    colony.tasks("one", "two")
    wait = f"until test -e {colony.shared}/go; do sleep 0.1; done"
    colony.configure(
        sensors=SENSOR
        + f"""[sensors.slow]
        command = "test ! -e slow.txt || {{ {wait}; false; }}"
        when = "watch"
        """
    )
    colony.agent("""
        on T-001 && touch slow.txt
        on T-002 && echo "test -e T-001.txt" > tests/needs.sh
        on T-003 && rm slow.txt
    """)
    build = colony.start()
    until(lambda: colony.statuses() == ["done", "done"])
    colony.release("go")

    assert build.wait(90) == 0
    assert [task.kind for task in colony.plan().tasks] == ["goal", "goal", "repair"]
    assert colony.landed() == ["T-001", "T-002", "T-003"]


def test_a_red_sensor_without_tests_is_repaired_first(colony):
    commit(colony.path, {"mess.txt": "x\n"})
    colony.tasks("one")
    colony.configure(sensors=SENSOR + '[sensors.tidy]\ncommand = "test ! -e mess.txt"')
    colony.agent("told 'Repair tidy' && rm mess.txt")
    colony.build()

    assert colony.landed() == ["T-002", "T-001"]


def test_tests_that_were_already_red_block_nothing(colony):
    commit(colony.path, {"tests/old.sh": "false\n"})
    output = colony.build()

    assert colony.landed() == ["T-001"]
    assert "tests/old.sh" in output


def test_failing_attempts_open_the_breaker_and_a_new_build_clears_it(colony):
    colony.tasks(*"abcd")
    colony.agent("exit 1")
    output = colony.build(code=4)

    assert len(colony.turns()) == 6
    assert "breaker" in output
    assert colony.events(BreakerMoved)[-1].cause == "attempts"

    colony.agent()
    colony.build()
    assert sorted(colony.landed()) == ["T-001", "T-002", "T-003", "T-004"]


def test_health_runs_the_sensors(colony):
    colony.configure(sensors=SLOW)
    health = json.loads(colony.run("health", "--json"))

    assert health["score"] == 1
    assert [sensor["name"] for sensor in health["sensors"]] == ["tests", "slow"]


def test_a_revert_that_is_held_and_rejected_leaves_its_task_done(colony):
    colony.tasks("feature", "its-test --after T-001")
    colony.configure(sensors=SENSOR.replace("sh suite.sh", "sh optional.sh"))
    # The second test is in the report only while the first task's file is there.
    (colony.path / "optional.sh").write_text(
        "[ -e T-001.txt ] || rm -f tests/feature.sh\nsh suite.sh\n"
    )
    colony.git("add", "optional.sh")
    colony.git("commit", "-m", "Add an optional test")
    colony.agent("on T-002 && echo true > tests/feature.sh")
    colony.build()
    landed = colony.task("T-001").done
    colony.run("revert", "T-001", code=1)
    assert [change.held for change in colony.plan().queue] == [True]
    colony.run("reject", "T-001", "keep it")
    assert (colony.task("T-001").status, colony.task("T-001").done) == ("done", landed)
    decisions = [(event.action, event.reason) for event in colony.events(PersonDecided)]
    assert decisions == [("revert", ""), ("reject", "keep it")]
    colony.build()


def test_holds_that_reviewers_refuse_open_the_breaker(colony):
    colony.tasks("one", "two", "three")
    colony.agent("""
        on implementer && { finish; exit; }
        on reviewer && colony plan verdict fail "nothing was done"
    """)
    assert "circuit breaker is open: 7 attempts in a row failed" in colony.build(code=4)
    assert sum(task.attempts for task in colony.plan().tasks) == 7
