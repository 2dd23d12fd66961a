"""Several workers and one merge queue."""

from colony.journal.events import Decided, TurnEnded
from tests.support.colonies import BRANCH, SENSOR, until
from tests.support.repos import commit

# No task ends until all have begun, which only real concurrency allows.
TOGETHER = """
    on implementer && touch "$SHARED/$COLONY_TASK" && for task in %s; do await $task; done
"""


def test_waiting_changes_land_as_one_batch_and_a_bad_one_costs_the_others_nothing(colony):
    colony.tasks(*"abcde")
    slow = f"test ! -e T-001.txt || until test -e {colony.shared}/go; do sleep 0.1; done; sh suite"
    colony.configure(sensors=SENSOR.replace("sh suite", slow))
    colony.agent(
        TOGETHER % "T-001 T-002 T-003 T-004 T-005"
        + """
        on implementer && echo "$COLONY_SLOT $COLONY_PORTS $TMPDIR" > "$COLONY_TASK.slot"
        on implementer && ! on T-001 && await queued
        on T-004 && { first bad && echo bye > greeting.txt || echo hello > greeting.txt; }
        """
    )
    build = colony.start("--workers", "5")
    until(lambda: colony.plan().queue)
    colony.release("queued")
    until(lambda: len(colony.plan().queue) == 5)
    colony.release("go")

    assert build.wait(120) == 0
    assert sorted(colony.landed()) == ["T-001", "T-002", "T-003", "T-004", "T-005"]
    assert [task.attempts for task in colony.plan().tasks] == [0, 0, 0, 1, 0]
    assert colony.git("log", "--merges", "--first-parent", "--oneline", f"main..{BRANCH}")
    slots = [colony.read(f"T-00{n}.slot").split() for n in (1, 2, 3, 5)]
    assert all(len(set(column)) == 4 for column in zip(*slots, strict=True))

    colony.run("revert", "T-003")
    assert {"T-002.txt", "T-003.txt", "T-005.txt"} - set(colony.files()) == {"T-003.txt"}


def test_a_conflict_goes_back_with_both_sides_and_costs_no_attempt(colony):
    colony.tasks("one", "two")
    colony.agent(
        TOGETHER % "T-001 T-002"
        + """
        if told "conflict markers"; then grep ^T- list.txt | sort > both; mv both list.txt
        elif on implementer; then echo "$COLONY_TASK" > list.txt; fi
        """
    )
    colony.build("--workers", "2")

    assert [decided.result for decided in colony.events(Decided)].count("conflict") == 1
    assert colony.read("list.txt") == "T-001\nT-002"
    assert [task.attempts for task in colony.plan().tasks] == [0, 0]


def test_changes_that_pass_alone_and_fail_together_never_both_land(colony):
    colony.tasks("one", "two")
    colony.configure("[limits]\nattempts = 1")
    colony.agent(
        TOGETHER % "T-001 T-002"
        + """
        on T-001 && echo "test ! -e T-002.txt" > tests/alone.sh
        """
    )
    colony.build("--workers", "2", code=4)

    assert sorted(colony.statuses()) == ["blocked", "done"]
    # Losing the race costs no attempt. Failing again on the newer tip does.
    results = [decided.result for decided in colony.events(Decided)]
    assert results == ["landed", "conflict", "refused"]


def test_a_task_starts_from_a_tip_that_holds_its_dependencies(colony):
    colony.tasks("a", "b --after T-001", "c --after T-001", "d --after T-002 --after T-003")
    colony.agent("""
        on T-002 || on T-003 && { test -e T-001.txt || exit 1; }
        on T-004 && { test -e T-002.txt -a -e T-003.txt || exit 1; }
    """)
    colony.build("--workers", "4")

    assert [end.ending for end in colony.events(TurnEnded)] == ["finished"] * 5


def test_a_dependency_that_a_person_did_is_waited_for_while_the_gate_is_busy(colony):
    colony.tasks("a", "mine", "b --after T-002")
    colony.run("plan", "update", "T-002", "--status", "blocked", "--reason", "I will do it.")
    wait = f"touch {colony.shared}/testing; until test -e {colony.shared}/go; do sleep 0.1; done"
    colony.configure(sensors=SENSOR.replace("sh s", f"test ! -e T-001.txt || {{ {wait}; }}; sh s"))
    colony.agent("on T-003 && { test -e mine.txt || exit 1; }")
    build = colony.start("--workers", "2")
    colony.reached("testing")
    colony.git("switch", "-q", BRANCH)
    commit(colony.path, {"mine.txt": "mine\n"})
    colony.run("plan", "update", "T-002", "--status", "done")
    colony.run("status")  # Time enough for a launch.
    colony.release("go")

    assert build.wait(120) == 0
    assert colony.turns() == ["T-001", "T-003", "validator"]


def test_the_first_part_of_a_split_starts_with_the_work_so_far(colony):
    colony.tasks("whole")
    colony.agent("""
        on T-001 && { colony plan split T-001 one two; await T-003; echo half > half.txt; exit; }
        on T-002 && { test -e half.txt || exit 1; }
        on T-003 && touch "$SHARED/T-003"
    """)
    colony.build("--workers", "3")

    assert sorted(colony.turns()) == ["T-001", "T-002", "T-003", "validator"]
    assert colony.read("half.txt") == "half"


def test_a_task_that_failed_goes_to_the_stronger_model_with_its_work_and_no_other_does(colony):
    colony.tasks("hard", "easy")
    colony.configure('[escalation]\nmodel = "large"')
    colony.agent("""
        on implementer && echo "${COLONY_MODEL:-usual}" >> "$COLONY_TASK.models"
        on T-001 && first try && exit 1
    """)
    colony.build("--workers", "2")

    assert (colony.read("T-001.models"), colony.read("T-002.models")) == ("usual\nlarge", "usual")


def test_the_iteration_limit_counts_work_in_flight(colony):
    colony.tasks(*"abcdef")
    colony.build("3", "--workers", "6", code=3)

    assert sorted(colony.turns()) == ["T-001", "T-002", "T-003"]
    assert len(colony.landed()) == 3
