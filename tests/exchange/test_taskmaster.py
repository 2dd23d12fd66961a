import pytest

from colony.errors import ColonyError
from colony.plan.limits import TEXT_BYTES


def task(id, status="pending", **fields):
    return {"id": id, "title": f"Task {id}", "description": "", "status": status, **fields}


TASKS = [
    task(
        1,
        description="Price a cart.",
        details="Round half to even.",
        testStrategy="Try 0.125.",
        assignee="a",
        subtasks=[
            task(1, "done", description="Sum.", details="In cents.", testStrategy=None),
            task(2, dependencies=[1, "6.1"], parentId="undefined"),
            task(3, "cancelled"),
        ],
    ),
    task(2, "cancelled"),
    task(3, "deferred"),
    task("4", "in-progress", dependencies=[2, "1.2"]),
    task(5, "review"),
    task(6, "someday", subtasks=[task(1)]),
    task(7, "done", priority="low"),
]


@pytest.mark.parametrize(
    "file", [{"tasks": TASKS}, {"master": {"tasks": []}, "v2": {"tasks": TASKS}}]
)
def test_both_formats_keep_details_subtasks_and_states(project, file):
    said = project.take(file)
    states = [it.origin.state for it in project.tasks]
    assert states == ["open", "dropped", "shelved", "open", "blocked", "open", "done"]
    price = project.tasks[0]
    assert price.description == (
        "Price a cart.\n\nDetails: Round half to even.\n\nTests: Try 0.125.\n\n"
        "Leave out, as cancelled: Task 3"
    )
    assert [(one.description, one.done) for one in price.subtasks] == [
        ("Task 1\nSum.\n\nDetails: In cents.", True),
        ("Task 2", False),
    ]
    assert {title: it for title, it in project.after().items() if it} == {
        "Task 1": {"Task 6"},
        "Task 4": {"Task 1"},
    }
    for named in ("4 after 2.", "subtasks left out: 1.3.", "open: someday.", "out: assignee."):
        assert named in said
    assert project.take(file).startswith("Nothing new")


def test_one_of_several_tags_is_chosen(project):
    file = {"master": {"tasks": TASKS}, "v2": {"tasks": [task(1)]}}
    with pytest.raises(ColonyError, match=r"more than one tag.*master \(7 tasks\), v2 \(1 task\)"):
        project.take(file)
    with pytest.raises(ColonyError, match="no tag v3"):
        project.take(file, "--tag", "v3")
    assert "Tags left out: v2." in project.take(file, "--tag", "master")
    assert project.take(file, "--tag", "v2").startswith("Imported 1 task ")
    with pytest.raises(ColonyError, match="Only Task Master"):
        project.take("- [ ] One", "--tag", "v2")


def test_a_file_is_known_after_it_was_read_as_ralph_and_gained_tags(project):
    tasks = [task(1, description="Price a cart.", details="In cents.")]
    assert "Fields left out: details." in project.take({"tasks": tasks}, "--format", "ralph")
    assert project.take({"master": {"tasks": tasks}}).startswith("Nothing new")


def test_a_subtask_that_outgrew_the_limit_is_cut_and_named(project):
    said = project.take({"tasks": [task(1, subtasks=[task(1, details="log " * TEXT_BYTES)])]})
    assert "limits: a subtask of T-001." in said
    assert len(project.tasks[0].subtasks[0].description.encode()) == TEXT_BYTES


@pytest.mark.parametrize(
    "file",
    [
        {"version": "2.0.0", "tasks": [{"label": "build", "command": "make"}]},
        {"tasks": [{"id": 1, "title": "Shop", "completed": True}]},
        {"features": [{"id": 1, "title": "Lake", "geometry": {}}]},
        [{"id": 1, "title": "Shop", "status": "done"}],
    ],
)
def test_another_tools_list_is_refused(project, file):
    with pytest.raises(ColonyError, match=r"knows for sure\. Its fields are: (label|id),"):
        project.take(file)


@pytest.mark.parametrize("fields", [{}, {"passes": False, "details": "More."}])
def test_ralph_stories_may_still_be_called_tasks(project, fields):
    assert "Read as ralph." in project.take({"tasks": [task(1, "cancelled", **fields)]})
    assert project.each("status") == {"Task 1": "dropped"}
