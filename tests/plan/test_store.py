"""The file: its format, its faults, and many writers."""

import json
import multiprocessing
import resource
import signal
from pathlib import Path

import pytest

from colony.errors import ColonyError
from colony.operations.commands import AddComment, CastVote, Create
from colony.paths import last_good
from colony.plan import parsing
from colony.plan.adoption import Adopt
from colony.plan.models import Outsider
from colony.plan.ranking import ready
from colony.plan.store import PlanStore
from colony.plan.votes import tally
from tests.plan.support import PERSON, edit_by_hand, hold, task

NOTE = AddComment(id="T-001", text="Note")


def shell_plan():
    """With the shell tool's oddities: repeated iteration numbers, stale claims, stray keys."""
    by = {"iteration": 7, "role": "implementer"}
    common = {"description": "", "comments": [], "createdBy": by, "claimedBy": by}
    common |= {"splitFrom": None, "subtasks": [{"description": "½ crème", "done": True}]}
    votes = [{**by, "value": 1, "reason": "Needed"}] * 2
    entry = {"iteration": 2, "role": "reviewer", "taskWorked": None, "contextCompacted": False}
    return {
        "project": "",
        "branchName": "",
        "goalFile": "",
        "owner": {"name": None},
        "tasks": [
            {**common, "id": "T-001", "title": "A", "status": "done", "votes": []},
            {
                **common,
                "id": "T-002",
                "title": "B",
                "status": "in-progress",
                "votes": votes,
                "x": 1,
            },
        ],
        "metadata": {"createdAt": "", "totalIterations": 2, "iterationLog": [entry, entry]},
    }


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_a_shell_tool_plan_opens_unchanged_and_keeps_its_keys(store, encoding, newline):
    original = shell_plan()
    store.path.write_text(json.dumps(original, indent=2), encoding=encoding, newline=newline)
    data = store.path.read_bytes()
    assert tally(task(store, "T-002")).net == 2
    assert store.path.read_bytes() == data

    store.apply([Create(title="C")], PERSON)
    text = store.path.read_text(encoding="utf-8")
    saved = json.loads(text)
    assert "½ crème" in text and text.startswith('{\n  "formatVersion": 1,\n')
    assert saved["tasks"].pop().keys() == original["tasks"][0].keys()
    assert (saved.pop("formatVersion"), saved["tasks"][1].pop("importedVotes")) == (1, 2)
    assert saved == original


def test_adoption_counts_done_as_landed_and_releases_claims(store, paths):
    store.path.write_text(json.dumps(shell_plan()))
    store.apply([Adopt(base_branch="main", branch="colony/goal")], PERSON)
    plan = PlanStore(paths).read()
    assert (plan.branch_name, plan.goal_file) == ("colony/goal", "goal.md")
    assert (plan.tasks[0].done.by, plan.metadata.last_iteration) == ("import", 7)
    assert [(each.id, each.subtasks[0].done) for each in ready(plan)] == [("T-002", True)]
    for _ in range(2):
        voter = Outsider(iteration=8, role="reviewer")
        store.apply([CastVote(id="T-002", value=1, reason="Yes")], voter)
    assert tally(task(store, "T-002")).net == 3


def test_the_example_plan_is_valid():
    path = Path(__file__).parents[2] / "plan.json.example"
    assert ready(parsing.parse(path.read_bytes(), path))


def tasks(*fields):
    return json.dumps({"tasks": [{"title": "x", **each} for each in fields]}).encode()


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"", "is empty"),
        (b'{\n "tasks": [\n  oops]}', "line 3, column 3"),
        ('{"tasks": []}'.encode("utf-16"), "not UTF-8"),
        (b'{"tasks": [{"id": "A", "title": "a"}], "tasks": []}', 'key "tasks" twice'),
        (b"[]", "not a valid plan"),
        (b"[" * 100_000, "not a valid plan"),
        (b'{"formatVersion": 2, "tasks": []}', "formatVersion 2"),
        (b'{"formatVersion": 2, "tasks": {}}', "formatVersion 2"),
        (tasks({"id": "A", "status": "finished"}), r"tasks\[0\].status"),
        (tasks({"id": "A"}, {"id": "A"}), "More than one task has the id A"),
        (tasks({"id": "A", "dependsOn": ["B"]}), "A depends on B"),
        (tasks({"id": "A", "dependsOn": ["B"]}, {"id": "B", "dependsOn": ["A"]}), "B after A"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_file_is_explained_and_left_alone(store, data, words):
    store.path.write_bytes(data)
    for call in (store.read, lambda: store.apply([NOTE], PERSON), store.guard(False).__enter__):
        with pytest.raises(ColonyError, match=words):
            call()
    assert store.path.read_bytes() == data
    assert len(json.loads(last_good(store.path).read_bytes())["tasks"]) == 3


def test_a_plan_over_the_limit_is_neither_written_nor_read(store, paths, monkeypatch):
    monkeypatch.setattr(parsing, "PLAN_BYTES", store.path.stat().st_size)
    with pytest.raises(ColonyError, match="the limit"):
        store.apply([NOTE], PERSON)
    store.path.write_bytes(store.path.read_bytes() + b" ")
    with pytest.raises(ColonyError, match="the limit"):
        PlanStore(paths).read()


def test_a_persons_edit_between_runs_is_respected(store):
    hold(store, "T-001")

    def change(plan):
        plan["tasks"][0]["status"] = "done"
        plan["tasks"][1]["status"] = "in-progress"
        del plan["tasks"][2]

    edit_by_hand(store, change)
    with store.guard(sandboxed=False):
        plan = store.read()
    assert (plan.tasks[0].done.by, plan.tasks[0].work, plan.queue) == ("person", "c1", [])
    assert (plan.tasks[1].claimed_by, len(plan.tasks), store.notices()) == (PERSON, 2, [])


def write_comments(paths, writer):
    store = PlanStore(paths)
    for number in range(25):
        store.apply([AddComment(id="T-001", text=f"{writer}.{number}")], PERSON)


def test_sixteen_writers_keep_all_400_comments(store, paths):
    fork = multiprocessing.get_context("fork")
    writers = [fork.Process(target=write_comments, args=(paths, n)) for n in range(16)]
    with store.guard(sandboxed=False):
        for writer in writers:
            writer.start()
        for writer in writers:
            store.read()
            writer.join()
    assert [writer.exitcode for writer in writers] == [0] * 16
    messages = [comment.message for comment in task(store, "T-001").comments]
    assert (len(messages), len(set(messages)), store.notices()) == (400, 400, [])


def write_past_the_file_size_limit(paths):
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))
    store = PlanStore(paths)
    with pytest.raises(ColonyError, match="The plan is intact"):
        store.apply([NOTE], PERSON)
    assert task(store, "T-001").comments == []


def test_a_write_that_does_not_fit_leaves_the_plan_intact(store, paths):
    with store.guard(sandboxed=False):
        before = store.path.read_bytes(), set(paths.folder.iterdir())
        fork = multiprocessing.get_context("fork")
        writer = fork.Process(target=write_past_the_file_size_limit, args=(paths,))
        writer.start()
        writer.join()
        assert writer.exitcode == 0
        assert (store.path.read_bytes(), set(paths.folder.iterdir())) == before
