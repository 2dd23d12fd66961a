import random

import pytest

from colony.errors import ColonyError
from colony.importers.graph import dependencies
from colony.importers.items import ImportedItem
from colony.plan.dependencies import on_cycles

SPEC_KIT = """\
# Tasks: Library

## Phase 1: Setup
- [ ] T001 Skeleton
- [x] T002 Licence
- [ ] T003 [P] Linter
- [ ] **T004** [P] Formatter

## Phase 2: User Story 1 - Borrow

**Goal**: A member takes a book home.

### Tests for User Story 1
- [ ] T005 [P] [US1] Contract
### Implementation for User Story 1
- [ ] T006 [P] [US1] Book
- [ ] T007 [US1] [P] Member
- [ ] T008 [US1] Loan

## Phase 3: User Story 2 - Search
- [ ] T009 [US2] Index

## Phase 4: User Story 3 - Return
- [ ] T010 [US3] Desk

## Phase 5: Polish
- [ ] T011 Manual

## Dependencies
"""

KIRO = """\
# Implementation Plan

- [x] 1. Set up
- [ ] 2. Store books
- [x] 2.1 Table
  - One row a copy
  - _Requirements: 1.2_
- [ ] 2.2 Queries
- [ ]* 2.3 Fuzz them

- [ ] 3. Show books
  - [x] 3.1 List
  - [ ]* 3.2 Screenshots
- [ ]* 4. Benchmark
- [ ] 5. Checkpoint
"""

RALPHEX = """\
# Lend books

## Overview
Members borrow books.

### Task 1: Store loans
- [x] add the table
- [ ] tick `[ ]` boxes as you go

### Task 2: Lend

Three weeks at most.

- [x] add the route
  - [ ] with its errors
#### Checks
```md
### Task 9: An example
- [ ] not a step
```
- [ ] run the tests

### Iteration 2.5: Update the docs
- [ ] run the tests

## Success criteria
- [ ] T1 a member can borrow
"""


def waits(project):
    """Returns the numbers of the tasks that each task waits for."""
    return {int(it.id[2:]): {int(id[2:]) for id in it.depends_on} for it in project.tasks}


def test_spec_kit_runs_in_order_but_for_parallel_neighbours(project):
    assert "Read as spec-kit." in project.take(SPEC_KIT)
    setup = {1, 3, 4}
    assert waits(project) == {
        1: set(),
        2: set(),
        3: {1},
        4: {1},
        5: setup,
        6: setup | {5},
        7: setup | {5},
        8: setup | {6, 7},
        9: setup,
        10: setup,
        11: {5, 6, 7, 8, 9, 10},
    }
    contract, book = project.tasks[4:6]
    assert "takes a book home" in book.description and "failing test" not in book.description
    assert "A failing test cannot land" in contract.description


@pytest.mark.parametrize(
    ("line", "needed"),
    [
        ("- **US3**: Depends on US2", {9}),
        ("- **User Story 3 (P2)**: Can start after Setup (Phase 1) - Depends on US2 models", {9}),
        ("- **Phase 4 (US3)**: Depends on Phase 3 (not on US1)", {9}),
        ("- US3 depends on US1-US2", {5, 6, 7, 8, 9}),
        ("1. US3 requires User Stories 1 and 2", {5, 6, 7, 8, 9}),
        ("- **US3**: Can start after Phase 1 + T006", {6}),
        ("- **US3**: Depends on Phase 1; no dependency on US1/US2", set()),
        ("- **US3**: Can start after Setup - May integrate with US2", set()),
        ("- US2 (Search) is a prerequisite for US4, and US3.", {9}),
        ("```mermaid\nUS2[Search] --> US3[Return]\n```", {9}),
        ("| Story | Depends on | Beside |\n|--|--|--|\n| US3 (Return) | US2 | US1 |", {9}),
        ("```\nPhase 3: Search\n \t↓\nPhase 4: Return\n```", {9}),
        ("## Delivery\nUS2 → US3", set()),
        ("- **US3**: Does not depend on US2", set()),
        ("- **US3**: Depends on Phase 1, independent of US2", set()),
    ],
)
def test_a_story_waits_for_what_the_file_says(project, line, needed):
    project.take(SPEC_KIT + line)
    assert waits(project)[10] == {1, 3, 4} | needed and waits(project)[9] == {1, 3, 4}


def test_a_stated_dependency_undoes_only_the_order_that_it_contradicts(project):
    lines = [
        f"- [ ] T{n} Step {n}" + f" (depends on T{n + 1})" * (n in (1, 6)) for n in range(1, 8)
    ]
    said = project.take("# Tasks: Odd\n" + "\n".join(lines))
    assert waits(project) == {1: {2}, 2: set(), 3: {2}, 4: {3}, 5: {4}, 6: {5, 7}, 7: set()}
    assert "closing a cycle: T2 after T1, T7 after T6." in said


def test_spec_kits_marks_and_checklists_are_no_titles_or_tasks(project):
    rest = "### Phase Dependencies\nIn order.\n## Before merging\n- [ ] Deploy\n- [ ] Tell sales\n"
    said = project.take(SPEC_KIT + rest)
    assert [task.title for task in project.tasks[4:7]] == ["Contract", "Book", "Member"]
    assert "T005 [US1]" in project.tasks[4].description and len(project.tasks) == 11
    assert "no task: 2 under Before merging." in said and "no task: Phase Dependencies." in said


def test_any_order_gives_way_to_stated_dependencies():
    chance = random.Random(15)
    for _ in range(200):
        names = [str(n) for n in range(9)]
        items = [
            ImportedItem(name, [], name, after=chance.sample(names[:n], min(n, 1)))
            for n, name in enumerate(names)
        ]
        chance.shuffle(items)
        for item in items:
            item.implied = chance.sample(names, 2)
        graph = dependencies({item.name: item for item in items})
        assert not on_cycles(graph)
        assert all(set(item.after) <= set(graph[item.name]) for item in items)


def test_kiro_parts_belong_to_their_number_indented_or_not(project):
    said = project.take(KIRO + '## Graph\n```json\n{"waves": [{"tasks": ["2.2", "5"]}]}\n```')
    assert "Read as kiro." in said and "Waves left out, so each task waits" in said
    assert {it.title: it.origin.state for it in project.tasks} == {
        "Set up": "done",
        "Store books": "open",
        "Show books": "done",
        "Benchmark": "shelved",
        "Checkpoint": "open",
    }
    assert [(one.description, one.done) for one in project.tasks[1].subtasks] == [
        ("2.1 Table\n- One row a copy\n- _Requirements: 1.2_", True),
        ("2.2 Queries", False),
        ("2.3 Fuzz them (optional)", False),
    ]
    assert {number: it for number, it in waits(project).items() if it} == {5: {2}}


def test_a_numbered_checklist_is_not_kiros(project):
    assert "Read as markdown." in project.take("# Chores\n- [ ] 1. Sweep\n- [ ] 2. Dust\n")
    assert waits(project) == {1: set(), 2: set()}


def test_a_section_is_a_task_and_its_boxes_are_its_steps(project):
    said = project.take(RALPHEX)
    store, lend, docs = project.tasks
    assert [it.title for it in project.tasks] == ["Store loans", "Lend", "Update the docs"]
    assert (store.status, lend.status, docs.depends_on) == ("done", "open", [lend.id])
    assert [(one.description, one.done) for one in lend.subtasks] == [
        ("add the route", True),
        ("with its errors", False),
        ("run the tests", False),
    ]
    assert "Three weeks at most." in lend.description and "not a step" in lend.description
    assert "no task: 1 under Success criteria." in said and "no task: Overview." in said


def test_numbered_sections_are_tasks_only_in_a_list_of_tasks(project):
    steps = "### 1. Store\nIn `loans`.\n- [ ] table\n- [ ] index\n### Step 2: Lend\n- [ ] route\n"
    assert "Read as ralphex." in project.take(f"# Loans\n## Tasks\n{steps}")
    assert project.after() == {"Store": set(), "Lend": {"Store"}}
    said = project.take(f"# Maps\n{steps}", name="maps.md")
    assert "Imported 3 tasks" in said and "side by side: 1. Store, Step 2: Lend." in said
    assert "Imported 2 tasks" in project.take(f"# X\n{steps}x", "--format", "ralphex", name="x.md")
    assert "Imported 2 tasks" in project.take("## Task List:\n- [ ] Sweep\n- [ ] Dust", name="y.md")


def test_a_plan_that_is_partly_in_sections_needs_its_format_named(project):
    text = "- [ ] One\n- [ ] Two\n## Task 1: Three\n- [ ] Four\n"
    with pytest.raises(ColonyError, match="most of its boxes") as refusal:
        project.take(text)
    assert "--format ralphex" in refusal.value.fix
    project.take(text, "--format", "ralphex")
    assert [task.title for task in project.tasks] == ["Three"]


@pytest.mark.parametrize("text", [SPEC_KIT, KIRO, RALPHEX], ids=["spec-kit", "kiro", "ralphex"])
@pytest.mark.parametrize("options", [(), ("--format", "markdown")])
def test_a_plan_is_known_again_however_it_was_read_or_saved(project, text, options):
    project.take(text, *options)
    saved = "\ufeff" + text.replace("\n", "  \r\n")
    assert project.take(saved, name="moved").startswith("Nothing new")
    assert project.take(text.replace("- [ ]", "- [x]")).startswith("Nothing new")
    assert {task.status for task in project.tasks} == {"done"}


def test_steps_that_plans_have_in_common_are_new_work(project):
    project.take(KIRO, "--format", "markdown", name="books.md")
    for thing in ("maps", "films"):
        text = f"# Implementation Plan\n- [ ] 1. Store {thing}\n- [ ] 5. Checkpoint\n"
        assert project.take(text, name=f"{thing}.md").startswith("Imported 2 tasks")
    for thing in ("maps", "films"):
        text = f"# {thing}\n### Task 1: Store {thing}\n- [ ] a\n### Task 2: Docs\n- [ ] b\n"
        assert project.take(text, name="plan.md").startswith("Imported 2 tasks")


def test_a_section_that_is_put_in_is_the_only_new_one(project):
    project.take(RALPHEX)
    changed = RALPHEX.replace("### Iteration 2.5", "### Iteration 2.5: Fine\n- [ ] a\n### Task 3")
    said = project.take(changed.replace("- [x] add the route", "- [ ] more\n- [x] add the route"))
    assert said.startswith("Imported 1 task ") and "fewer subtasks, and not changed: T-002" in said
    assert project.after()["Fine"] == {"Lend"}
