import random
import subprocess
import sys

import pytest

from colony.errors import ColonyError
from colony.paths import PLAN

LIST = (
    "# Shop\n## Cart\n- [ ] Build it\n- [ ] Test it\n## Pay\n- [ ] Test it\n- [x] Choose a bank\n"
)
SAMPLES = [
    LIST,
    {"userStories": [{"id": "US-1", "title": "Cart", "passes": False}]},
    {"id": "a-1", "title": "Cart", "status": "deferred"},
    [{"number": 1, "title": "Cart"}],
]


@pytest.mark.parametrize("content", SAMPLES)
def test_a_second_import_changes_nothing_even_after_a_rename(project, content):
    project.take(content)
    project.run("update", "T-001", "--title", "Renamed", "--desc", "Mine")
    before = (project.path / PLAN).read_bytes()
    assert project.take(content).startswith("Nothing new")
    assert project.take(content, name="moved").startswith("Nothing new")
    assert (project.path / PLAN).read_bytes() == before


def test_shuffled_and_ticked_items_are_known(project):
    chance = random.Random(7)
    items = [[" ", f"Step {n % 12}"] for n in range(20)]
    for _ in range(12):
        chance.shuffle(items)
        chance.choice(items)[0] = "x"
        lines = [f"## Part {chance.randrange(3)}\n- [{mark}] {text}\n" for mark, text in items]
        project.take("# Work\n" + "".join(lines))
        assert sorted(task.title for task in project.tasks) == sorted(text for _, text in items)


def test_a_tick_finishes_the_right_one_of_two_with_the_same_words(project):
    project.take(LIST)
    project.take("# Shop\n## Pay\n- [x] Test it\n## Cart\n- [ ] New\n- [ ] Test it\n")
    assert [task.status for task in project.tasks] == ["open", "open", "done", "done", "open"]


def test_what_happened_in_the_plan_stands(project):
    project.take(LIST)
    project.run("update", "T-001", "--status", "done")
    project.run("claim", "T-002")
    project.run("update", "T-003", "--status", "dropped")
    project.run("update", "T-004", "--status", "open")
    for content in (LIST, LIST.replace("[ ]", "[x]"), LIST.replace("[x]", "[ ]")):
        project.take(content)
        assert [task.status for task in project.tasks] == ["done", "in-progress", "dropped", "open"]
    assert project.tasks[0].done.by == "person"


def test_another_list_that_reuses_ids_is_new_work(project):
    project.take("# Cart\n- [ ] T001 Build it\n", name="cart.md")
    project.take("# Pay\n- [ ] T001 Build it\n", name="pay.md")
    for title in ("Cart", "Pay"):
        project.take({"userStories": [{"id": "US-1", "title": title}]})
        project.take([{"number": 1, "title": title, "url": f"https://h/o/{title}/issues/1"}])
    assert len(project.tasks) == 6


def test_a_reworded_item_with_an_id_is_the_same_item(project):
    project.take("- [ ] T001 Build it\n")
    assert "T001 as T-001" in project.take("- [x] T001 Build it, in cart.py\n")
    assert project.each("status") == {"Build it": "done"}


def test_a_new_item_waits_for_the_parts_of_an_earlier_one(project):
    project.take({"id": "a", "title": "Whole", "status": "open"})
    project.run("split", "T-001", "Left", "Right")
    links = [{"depends_on_id": "a", "type": "blocks"}]
    project.take({"id": "b", "title": "Next", "status": "open", "dependencies": links})
    assert project.after()["Next"] == {"Left", "Right"}


def test_a_refused_import_leaves_the_plan_alone(project):
    project.take("- [ ] T1 One\n")
    before = (project.path / PLAN).read_bytes()
    with pytest.raises(ColonyError, match="T3 after T9"):
        project.take("- [x] T1 One\n- [ ] T2 Two\n- [ ] T3 Three (depends on T9)\n")
    assert (project.path / PLAN).read_bytes() == before


@pytest.mark.parametrize("variable", ["COLONY_ROLE", "COLONY_INBOX"])
def test_an_agent_cannot_import(project, monkeypatch, variable):
    monkeypatch.setenv(variable, "implementer")
    with pytest.raises(ColonyError, match="Only a person"):
        project.take(LIST)
    assert not (project.path / PLAN).exists()


def test_a_batch_cannot_import(project):
    project.take(LIST)
    with pytest.raises(ColonyError, match="not a command of a batch"):
        project.run("batch", stdin="import tasks")


def test_stdin_is_the_same_as_a_file(project):
    command = [sys.executable, "-m", "colony", "plan", "import", "-"]
    subprocess.run(command, input=LIST, text=True, check=True)
    assert project.take(LIST) == "Nothing new: 4 items were in the plan already.\n"


def test_other_plan_commands_load_no_importer():
    code = "import sys, colony.cli.plan; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert "colony.importers" not in loaded and "markdown_it" not in loaded
