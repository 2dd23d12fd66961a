"""The report on a whole branch, after real runs, and its commands from wherever a person is."""

import json
import subprocess

import pytest

from colony.plan.models import Blocked
from colony.reports.explain import explain
from colony.reports.report import report
from colony.reports.status import status
from tests.support.colonies import BRANCH
from tests.support.repos import git

PLACES = (["main"], [BRANCH], ["third"], ["--detach", "third"])


def as_json(colony, *arguments):
    return json.loads(colony.run(*arguments, "--json"))


def as_text(colony, *arguments):
    return " ".join(colony.run(*arguments).split())


def paste(colony, command):
    """Runs an offered command as a shell would, and returns what it printed."""
    done = subprocess.run(command, shell=True, cwd=colony.path, capture_output=True, text=True)
    assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
    return done.stdout


def titles(view):
    return [one.title for one in view.landings.items]


@pytest.mark.slow
def test_it_lists_what_the_merge_brings_and_merges_into_the_base_from_anywhere(colony, tmp_path):
    colony.git("branch", "third")
    colony.tasks("Alpha", "Beta")
    colony.build("1", code=3)
    colony.git("switch", "-q", BRANCH)
    (colony.path / "mine.txt").write_text("mine\n")
    colony.git("add", "mine.txt")
    colony.git("commit", "-qm", "My own fix")
    colony.git("switch", "-q", "main")
    closing = colony.build()

    view = report(colony.paths)
    assert all(words in closing for words in ("Alpha", "Beta", "My own fix", "2 runs on"))
    assert (titles(view), view.spend.turns, view.spend_of_run.turns) == (["Alpha", "Beta"], 3, 2)
    listed = {one.commit for one in (*view.landings.items, *view.other_commits.items)}
    assert listed == set(colony.git("rev-list", f"main..{BRANCH}").split())
    assert [(one.state, one.landed) for one in view.runs.items] == [("stopped", 1), ("complete", 1)]
    last = report(colony.paths, 2)
    assert titles(last) == ["Beta"] and not any("merge" in one for one in last.commands)

    start, tip = colony.git("rev-parse", "main", BRANCH).split()
    for place in PLACES:
        colony.git("switch", "-q", *place)
        _, log, merge = report(colony.paths).commands
        assert all(commit in paste(colony, log) for commit in listed)
        paste(colony, merge)
        assert colony.git("rev-parse", "main", "third", BRANCH).split() == [tip, start, tip]
        merged = report(colony.paths)
        assert (merged.now.title, merged.commands) == ("Merged into main", [])
        colony.git("reset", "-q", "--hard", start)

    colony.git("switch", "-q", "third")
    colony.git("worktree", "add", "-q", str(other := tmp_path / "other place"), "main")
    paste(colony, report(colony.paths).commands[-1])
    assert (other / "T-002.txt").exists() and colony.git("rev-parse", "HEAD") == start
    git(other, "switch", "-q", "--detach")

    assert "`git switch main && colony build" in colony.run("retry", "T-001", "Shorter")
    paste(colony, report(colony.paths).commands[-1])
    view = report(colony.paths)
    assert (view.now.state, titles(view), view.runs.total) == ("complete", ["Follow up: Alpha"], 1)


@pytest.mark.slow
def test_catching_up_moves_the_colonys_branch_and_no_other(colony):
    colony.git("branch", "third")
    colony.tasks("One")
    colony.build("0", code=3)
    colony.git("switch", "-q", BRANCH)
    (colony.path / "T-001.txt").write_text("in the way\n")
    colony.build()
    (colony.path / "T-001.txt").unlink()
    start, tip = colony.git("rev-parse", "main"), colony.task("T-001").done.commit

    for place in PLACES:
        colony.git("switch", "-q", *place)
        view = report(colony.paths)
        (need,) = view.needs.items
        assert need.kind == "catch-up" and f"git merge {BRANCH}" not in " ".join(view.commands)
        paste(colony, need.commands[0])
        assert colony.git("rev-parse", "main", "third", BRANCH).split() == [start, start, tip]
        assert status(colony.paths).needs.total == 0
        colony.git("reset", "-q", "--hard", start)


@pytest.mark.slow
def test_the_headline_follows_what_a_person_does(colony):
    def now():
        view = status(colony.paths)
        assert view.now == report(colony.paths).now
        return view.now.title, any(one.startswith("colony build") for one in view.commands)

    colony.tasks("One", "Two", "Three")
    colony.agent("""
        on T-002 || on T-003 && first $COLONY_TASK && {
            colony plan update $COLONY_TASK --status blocked --reason "Tabs?"; exit; }
    """)
    colony.build(code=4)
    assert now() == ("Needs you", True)
    colony.run("plan", "comment", "T-002", "Spaces")
    assert "1 task cannot go on without you: T-003. 1 task can go on" in as_text(colony, "status")
    colony.run("plan", "update", "T-003", "--status", "dropped")
    assert now() == ("Ready to go on", True)
    colony.build()
    assert now() == ("Complete", False)

    colony.git("switch", "-qc", "third")
    (colony.path / "goal.md").write_text("# Another goal\n")
    colony.git("commit", "-qm", "Aim elsewhere", "goal.md")
    assert now() == ("Complete", False)
    colony.git("switch", "-q", "main")
    (colony.path / "goal.md").write_text("# A small goal\n\nIt also greets.\n")
    assert now() == ("The goal has changed", True)
    colony.build()
    assert now() == ("Complete", False)
    assert "Run 3 planned for an edited goal The edit │ +It also greets." in as_text(
        colony, "report"
    )

    colony.run("revert", "T-001", "Not wanted", "--drop")
    assert colony.statuses()[0] == "dropped" and "T-001.txt" not in colony.files()
    assert now() == ("Changed since it was validated", True)
    colony.run("revert", "T-002")
    assert now() == ("No longer complete", True)
    assert not any("merge" in one for one in as_json(colony, "report")["commands"])
    assert report(colony.paths, 3).now.title == "Complete"


def test_a_conflict_is_no_refusal(night):
    task = night.task("Parse")
    night.turn("implementer", task)
    night.decide(night.change(task), "conflict", conflicts=["a.py"], conflicts_with=["T-009"])
    paths = night.save()
    view, explained = report(paths), explain(paths, task.id)
    assert (view.totals.refused, view.refusals.total) == (0, 0)
    assert (view.totals.conflicts, view.conflicts.items[0].kind) == (1, "conflict")
    assert explained.state == "conflict" and "with T-009 in a.py" in explained.why


def test_a_run_that_needed_a_person_keeps_its_reason_until_something_changes(night):
    night.task("Parse", status="blocked", blocked=Blocked(cause="question", reason="Tabs?"))
    night.end("needs-person", "Validation keeps failing.")
    now = status(night.save()).now
    assert (now.state, now.reason) == ("needs-person", "Validation keeps failing.")
