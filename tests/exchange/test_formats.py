import json

import pytest

from colony.errors import ColonyError
from colony.paths import PLAN

CHECKLIST = """\
---
title: Shop
---
# Shop

<!--

- [ ] A sample in a comment

-->
## Cart

- [ ] Add items
  to the cart <!-- id: 4 -->
  - Keep the order.
  - [x] One item
    - [ ] Its price

  ```sh
  - [ ] a sample in a fence
  ```
* [X] Show the total
- A plain bullet
  1. [ ] Apply a coupon
- [x](https://example.invalid) is a link
- [P] is a legend
- [ ]

~~~
- [ ] another sample
~~~
"""

SPEC = """\
# Tasks: Library

## Phase 1: Setup
- [x] T001 Skeleton
- [ ] T002 [P] Linter
## Phase 2: Foundational
- [ ] **T003** Schema
## Phase 3: User Story 1 - Borrow
### Implementation
- [ ] T004 [P] Book
- [ ] T005 [P] Member
- [ ] T006 Loan (depends on T001, T004-T005)
## Phase 4: User Story 2 - Return
- [ ] T007 Return, which does not depend on T006
## Phase 5: Polish
- [ ] T008 Manual
"""


def jsonl(*issues):
    return "".join(json.dumps(issue) + "\n" for issue in issues)


def bead(id, status="open", **links):
    dependencies = [
        {"issue_id": id, "depends_on_id": other, "type": kind.replace("_", "-")}
        for kind, others in links.items()
        for other in others.split()
    ]
    return {"id": id, "title": id, "status": status, "dependencies": dependencies or None}


def issue(number, body="", **fields):
    return {"number": number, "title": f"Issue {number}", "body": body, **fields}


@pytest.mark.parametrize(
    "save",
    [
        str,
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace("- [ ] Add", "-[] Add"),
        lambda text: text.replace(" ", "\xa0"),
        lambda text: text.replace("* [X]", "\x1b[32m* [X]\x1b[0m"),
    ],
)
def test_a_checklist_is_read_as_markdown(project, save):
    said = project.take(save(CHECKLIST))
    assert said.splitlines()[1:] == [
        "Imported 3 tasks (T-001 to T-003): 2 open, 1 done.",
        "Read as markdown.",
        "Text left out, which is in no task: Shop, Cart.",
    ]
    cart, total, coupon = project.tasks
    assert (cart.title, coupon.title) == ("Add items to the cart", "Apply a coupon")
    assert [(one.description, one.done) for one in cart.subtasks] == [
        ("One item", True),
        ("Its price", False),
    ]
    assert "- Keep the order." in cart.description and "sample in a fence" in cart.description
    assert (total.status, total.done.by) == ("done", "import")
    assert coupon.description == "Source: tasks > Shop > Cart > A plain bullet"


def test_what_was_not_understood_is_told(project):
    said = project.take("- [-] Half\n\n<details>\n- [ ] Hidden\n</details>\n")
    assert project.each("status") == {"Half": "open"}
    assert "unticked: line 1." in said and "Not read as an item: line 4." in said


def test_a_long_item_keeps_all_its_words(project):
    words = "word " * 200 + "end"
    assert "limits: the title of T-001." in project.take(f"- [ ] \x1b[31m{words}")
    (task,) = project.tasks
    assert task.title.startswith("word") and len(task.title.encode()) <= 500
    assert task.description.startswith(words)


def test_spec_kit_phases_and_ids_become_dependencies(project):
    project.take(SPEC)
    loan, back = "Loan (depends on T001, T004-T005)", "Return, which does not depend on T006"
    assert project.after() == {
        "Skeleton": set(),
        "Linter": set(),
        "Schema": {"Linter"},
        "Book": {"Schema"},
        "Member": {"Schema"},
        loan: {"Skeleton", "Schema", "Book", "Member"},
        back: {"Schema"},
        "Manual": {"Book", "Member", loan, back},
    }


def test_wide_phases_keep_the_graph_linear(project):
    lines = [
        f"## Phase {n // 300}\n" * (n % 300 == 0) + f"- [ ] T{n} Step {n}\n" for n in range(600)
    ]
    project.take("".join(lines))
    tasks = project.tasks
    assert len(tasks[300].depends_on) == 300
    assert all(task.depends_on == [tasks[300].id] for task in tasks[301:])


@pytest.mark.parametrize("name", ["userStories", "stories"])
def test_ralph_stories_come_by_priority(project, name):
    stories = [
        {"id": "US-2", "title": "Pay", "priority": 10, "passes": False, "dependsOn": ["US-1"]},
        {"id": "US-1", "title": "Cart", "priority": 2, "passes": True, "notes": None},
    ]
    stories[0] |= {"description": "By card.", "acceptanceCriteria": ["Declines"], "notes": "Slow."}
    project.take({"branchName": "ralph/shop", name: stories})
    cart, pay = project.tasks
    assert (cart.status, pay.status, pay.depends_on) == ("done", "open", [cart.id])
    assert pay.description == "By card.\n\nNotes: Slow."
    assert [one.description for one in pay.subtasks] == ["Declines"]


def test_a_bare_list_of_ralph_features(project):
    project.take([{"description": "Cart opens", "steps": ["Click it"], "passes": False}])
    assert project.each("status") == {"Cart opens": "open"}


def test_beads_states_and_links(project):
    said = project.take(
        jsonl(
            {"_type": "memory", "key": "k", "value": "v"},
            bead("old", "closed", blocks="purged"),
            bead("base", "in_progress", discovered_from="old", related="nowhere"),
            bead("epic", " Open", Blocks="base"),
            bead("child", "blocked", parent_child="epic", blocks="base gone"),
            bead("twin", parent_child="epic"),
            bead("gone", "tombstone"),
            bead("stuck", "blocked"),
            bead("far", blocks="external:api:auth"),
            bead("later", "deferred"),
        )
    )
    assert {title: it for title, it in project.each("status").items() if it != "open"} == {
        "old": "done",
        "gone": "dropped",
        "stuck": "blocked",
        "far": "blocked",
    }
    assert {title: it for title, it in project.after().items() if it} == {
        "epic": {"base", "child", "twin"},
        "child": {"base"},
        "twin": {"base"},
    }
    assert [vote.value for vote in project.each("votes")["later"]] == [-1]
    assert "no issues: memory." in said and "Links left out: discovered-from, related." in said


def test_only_a_stated_cycle_of_unfinished_work_is_a_fault(project):
    closed = [bead("a", "closed", blocks="b"), bead("b", "closed", blocks="a")]
    project.take(jsonl(*closed, bead("epic"), bead("part", parent_child="epic", blocks="epic")))
    assert project.after() == {"a": set(), "b": {"a"}, "epic": set(), "part": {"epic"}}


def test_github_states_and_links(project):
    outside = [{"number": 90, "state": "CLOSED"}, {"number": 91, "state": "OPEN"}]
    said = project.take(
        [
            issue(6, blockedBy={"nodes": outside}),
            issue(5, blockedBy={"nodes": [{"number": 4}, outside[0]]}, parent={"number": 6}),
            issue(4, "**Depends on:**\r\n- [ ] #3\r\n- #2 and #77\r\n\r\nSee #1"),
            issue(3, "Not blocked by #4. <!-- Depends on #5 -->", state="OPEN"),
            issue(2, state="CLOSED", stateReason="NOT_PLANNED"),
            issue(1, state="CLOSED", stateReason="COMPLETED"),
        ]
    )
    assert [task.status for task in project.tasks] == ["done", "dropped", *["open"] * 3, "blocked"]
    assert [task.depends_on for task in project.tasks[2:]] == [[], ["T-003"], ["T-004"], ["T-005"]]
    assert "#91" in project.tasks[5].blocked.reason and "#4 after #77" in said


def test_the_format_can_be_named(project):
    project.take([{"id": 1, "title": "Bare"}], "--format", "beads")
    assert project.each("status") == {"Bare": "open"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "holds no tasks"),
        ("[]", "holds no tasks"),
        ({"userStories": []}, "holds no tasks"),
        ("- Only a bullet", "holds no tasks"),
        ({"name": "a package"}, "--format"),
        (jsonl(bead("a")) + "<<<<<<< HEAD\n", "line 2, column 1"),
        ('[{"a":' * 50_000, "nested too deeply"),
        ([{"number": 1}], "title: Field required"),
        ({"userStories": [{"id": "US-1"}]}, "title of US-1 is empty"),
        (jsonl(bead("a"), bead("a", "closed")), "Two different items have the id a"),
        (jsonl(bead("a", blocks="z")), "neither in the file nor in the plan: a after z"),
        (jsonl(bead("a", blocks="b"), bead("b", blocks="a")), "cycle.*a after b"),
        (jsonl(bead("a", blocks="a")), "cycle.*a after a"),
        ("- [ ] T1 One (depends on T9)", "T1 after T9"),
        ("- [ ] T1 A\n- [ ] T1 B\n- [ ] T2 C (after T1)", "Line 3 depends on T1, which more"),
        ("- [ ] Big\n" + "  - [ ] part\n" * 201, "201 subtasks of line 1"),
        ([issue(n) for n in range(20_001)], "the limit is 20,000"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_input_is_named_and_makes_no_plan(project, content, message):
    with pytest.raises(ColonyError, match=message):
        project.take(content)
    assert not (project.path / PLAN).exists()
