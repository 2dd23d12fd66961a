"""Changes that no test notices, in whole runs."""

import pytest

from colony.journal.events import Decided
from tests.support.colonies import FILES, Colony

pytestmark = pytest.mark.slow

CALCULATOR = {
    "calc.py": "def add(a, b):\n    return a + b\n",
    "tests/add.sh": "python -Sc 'import calc; assert calc.add(1, 2) == 3'\n",
}


@pytest.fixture
def calculator(tmp_path):
    colony = Colony(tmp_path, FILES | CALCULATOR)
    yield colony
    colony.close()


def test_the_author_is_asked_once_and_then_a_reviewer_decides(calculator):
    calculator.tasks("Tested", "Untested")
    calculator.agent("""
        if on T-001; then
          printf 'def one():\\n    return 1\\n' > one.py
          told 'one.py::one does nothing' &&
            echo "python -Sc 'import one; assert one.one() == 1'" > tests/one.sh
          finish; exit
        fi
        if on T-002; then printf 'def two():\\n    return 2\\n' > two.py; finish; exit; fi
        if on reviewer; then told unproven && colony plan verdict pass "Read it."; exit; fi
    """)
    calculator.build()
    results = {
        task.id: [each.result for each in calculator.events(Decided, task=task.id)]
        for task in calculator.plan().tasks
    }
    assert results == {"T-001": ["returned", "landed"], "T-002": ["returned", "held", "landed"]}
    assert [task.attempts for task in calculator.plan().tasks] == [0, 0]
    report = calculator.run("report")
    assert "tests notice 1 function" in report and "no test notices two.py::two" in report


def test_a_change_that_waits_alone_and_fails_costs_no_check(calculator):
    calculator.tasks("Commute")
    calculator.agent("""
        on implementer || { colony plan verdict pass "It works. Not checked: nothing"; exit; }
        told 'did not land' && sum='b + a' || sum='a - b'
        printf 'def add(a, b):\\n    return %s\\n' "$sum" > calc.py
        echo "echo \\$COLONY_SLOT $sum >> $SHARED/runs" > tests/count.sh
        finish; exit
    """)
    calculator.build()
    refused, landed = calculator.events(Decided)
    assert (refused.result, refused.change.noticing) == ("refused", None)
    assert (landed.result, landed.change.noticing.noticed) == ("landed", ["calc.py::add"])
    runs = (calculator.shared / "runs").read_text().splitlines()
    assert "0 a - b" not in runs and runs.count("gate b + a") == 1


def test_changes_are_checked_side_by_side_and_again_after_a_crash(calculator):
    calculator.tasks("One", "Two")
    calculator.agent("""
        on implementer || { colony plan verdict pass "It works. Not checked: nothing"; exit; }
        n=m${COLONY_TASK#T-}
        printf 'def f():\\n    return "%s"\\n' $n > $n.py
        cat > tests/$n.sh <<END
        case \\$COLONY_SLOT in [0-9])
          touch $SHARED/checking-\\$COLONY_SLOT
          until [ -e $SHARED/go ]; do sleep 0.05; done
        esac
        python -Sc 'import $n; assert $n.f()'
END
        finish; exit
    """)
    run = calculator.start("--workers", "2")
    calculator.reached("checking-0")
    calculator.reached("checking-1")
    run.kill()
    run.wait()
    assert [change.noticing for change in calculator.plan().queue] == [None, None]
    calculator.release("go")
    calculator.build()
    assert [each.change.noticing.extent for each in calculator.events(Decided)] == ["all", "all"]
