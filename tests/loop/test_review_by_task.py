"""A person asks for a change, overrules a reviewer and drops a task, in whole runs."""

import pytest

from colony.journal.events import PersonDecided
from colony.reports.status import status
from tests.support.repos import git

pytestmark = pytest.mark.slow


def test_a_person_overrules_a_reviewer_and_then_asks_for_a_change(colony):
    colony.tasks("one")
    colony.configure("[limits]\nattempts = 2")
    colony.agent("""
        on T-001 && first turn && rm tests/greeting.sh && echo true > tests/other.sh
        on T-001 && told "Keep that test" && echo false > tests/other.sh
        on reviewer && colony plan verdict fail "Keep that test"
        on T-002 && told "Say hello" && echo hello > T-001.txt
    """)
    colony.build(code=4)
    (need,) = status(colony.paths).needs.items
    retry, look, approve = need.commands
    assert (retry, approve) == ("colony retry T-001", "colony approve T-001")
    assert "+true" in git(colony.path, *look.split()[1:])

    colony.run("approve", "T-001", "It is obsolete")
    assert colony.read("tests/other.sh") == "true", "what was refused lands, and no later work"
    assert "tests/greeting.sh" not in colony.files()
    assert "A person overruled the reviewer" in colony.run("report")

    assert "Say what to change" in colony.run("retry", "T-001", code=1)
    assert "Created T-002" in colony.run("retry", "T-001", "Say hello")
    colony.build()
    assert (colony.landed(), colony.read("T-001.txt")) == (["T-001", "T-002"], "hello")
    assert [one.action for one in colony.events(PersonDecided)] == ["overrule", "change"]

    assert "T-003 gives it to an agent" in colony.run("revert", "T-001", "Wrong approach", code=1)
    again = colony.task("T-001")
    assert (again.status, again.depends_on) == ("open", ["T-003"])
    assert "Wrong approach" in again.feedback
