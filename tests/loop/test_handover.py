"""What a prompt says of the code and the plan, so that a turn need not find it out."""

import json
import re

import pytest

from colony.git.repo import Repo
from colony.jobs.handover import Lesson, lessons_note, map_note, setup_note
from colony.loop.plan_notes import landed_dependencies, other_tasks
from colony.plan.models import Done, Plan, Sighting, Signal, Task, Vote
from colony.sensors.start_commands import start_commands
from colony.signals.lessons import describe
from tests.support.repos import git, make_repo

FILES = {
    "src/cart.py": "class Cart:\n    def add(self): ...\n\ndef total_of(cart): ...\n",
    "src/old.py": "def to_cents(price): ...\n",
    "web/app.ts": "export const port = 1;\nconst x = 2;\nexport async function serve() {}\n",
    "package.json": json.dumps({"scripts": {"dev": "vite", "start": "node .", "test": "x"}}),
}


def opened(path):
    return Repo(path, path / ".git"), git(path, "rev-parse", "HEAD")


def test_the_map_says_what_each_path_holds(tmp_path):
    repo, tip = opened(make_repo(tmp_path / "shop", FILES))
    paths = ["./src/cart.py:3", "web/app.ts", "src", "src/o*.py", "src/tax.py", ".", "doc"]

    assert map_note(repo.snapshot(tip), paths).split("\n")[2:-1] == [
        "- src/cart.py: 4 lines; defines Cart, total_of",
        "- web/app.ts: 3 lines; defines port, serve",
        "- src/: cart.py, old.py",
        "- src/o*.py: src/old.py",
        "- ./: src/, web/, package.json",
        "- Not on the branch yet: src/tax.py, doc",
    ]
    assert "defines total_of, Cart" in map_note(repo.snapshot(tip), paths, "Round `total_of`.")
    assert setup_note(repo.snapshot(tip), "", "npm ci").strip() == (
        "Set-up (`npm ci`) has already run here. "
        "To start the product: `npm run start` or `npm run dev`."
    )
    assert setup_note(repo.snapshot(tip), "src", "") == ""


@pytest.mark.parametrize(
    ("files", "commands"),
    [
        ({"pyproject.toml": "[project.scripts]\ntodo = 'todo:main'"}, ["todo"]),
        ({"src/todo/__main__.py": ""}, ["python -m todo"]),
        ({"package.json": '{"bin": {"todo": "cli.js"}}'}, ["node cli.js"]),
        ({"go.mod": "", "main.go": "", "cmd/a/main.go": ""}, ["go run ./cmd/a", "go run ."]),
        ({"Cargo.toml": "", "src/main.rs": "", "Makefile": "run:\n\tx"}, ["make run", "cargo run"]),
        ({"Makefile": '$(warning "To install it, run: make tools")\nall:\n'}, []),
        ({"package.json": "not JSON", "pyproject.toml": "project = 1"}, []),
        ({"package.json": '{"scripts": {"dev": "vitest"}}', "pnpm-lock.yaml": ""}, []),
        ({"package.json": '{"scripts": {"dev": "tsup && npm test", "test": "jest"}}'}, []),
        ({"package.json": '{"scripts": {"dev": "tsc -w", "serve": "vite"}}'}, ["npm run serve"]),
        ({"package.json": '{"scripts": {"start": "tsc && node dist"}}'}, ["npm run start"]),
        ({"package.json": '{"scripts": {"dev": "rollup -c -w"}}'}, ["npm run dev"]),
        ({"Makefile": "run:\n\tpython -m pytest"}, []),
    ],
)
def test_how_a_product_starts(tmp_path, files, commands):
    repo, tip = opened(make_repo(tmp_path / "product", files))
    assert start_commands(repo.snapshot(tip)) == commands


def test_a_lesson_goes_once_the_code_has_lost_what_it_names(tmp_path):
    path = make_repo(tmp_path / "shop", FILES)
    repo, then = opened(path)
    git(path, "rm", "-q", "src/old.py")
    (path / "src/cart.py").write_text("class Cart: ...\n\ndef sum_up(cart: Cart): ...\n")
    (path / "CHANGES.md").write_text("total_of is now sum_up.\n")
    git(path, "add", ".")
    git(path, "commit", "-qam", "Rename")
    tip = opened(path)[1]

    def holds(text, where="", learned_on=then):
        fields = {"strength": 1, "at": 0, "seen_by": [Sighting()]}
        signal = Signal(id="S-001", kind="pattern", text=text, path=where, **fields)
        return text in lessons_note(repo, tip, [Lesson(signal=signal, learned_on=learned_on)])

    assert holds("Every `Cart` is immutable", "src/cart.py")
    assert holds("Do not use decimal.getcontext() or big_money, e.g. in src/")
    assert holds("There is no router yet", "web")
    assert holds("Call total_of", learned_on=None) and holds("Call total_of", learned_on="a" * 40)
    assert not holds("Call total_of for sums.")
    assert not holds("Prices are integers", "src/old.py")
    assert not holds("Helpers live in src/old.py.")
    assert not holds("A cart cannot be summed yet", "src")


def test_a_long_lesson_is_cut_between_words_and_says_where_the_rest_is():
    fields = {"kind": "pattern", "strength": 1, "at": 0, "seen_by": [Sighting()]}
    texts = ["Rounding happens everywhere. " * 20, "Prices are cents.", "価格" * 200]
    long, short, unspaced = (Signal(id=f"S-00{n}", text=t, **fields) for n, t in enumerate(texts))
    cut, whole = describe([long, short]).split("\n")
    assert re.search(r" (Rounding|happens|everywhere\.)… \(`colony plan show S-000`\)$", cut)
    assert whole == "- pattern: Prices are cents."
    assert describe([unspaced]).count("価格") > 50


def test_the_other_tasks_show_no_votes_and_dependencies_show_their_files():
    tasks = [Task(id=f"T-{n:03}", title=f"Task {n}") for n in range(1, 501)]
    base, own = tasks[:2]
    base.status, base.done, base.touched = "done", Done(by="landing", commit="a" * 40), ["a.py"]
    own.depends_on, own.paths = [base.id], ["src/b.py"]
    tasks[400].depends_on, tasks[300].paths = [own.id], ["src/c.py"]
    plan = Plan(tasks=tasks)
    before = other_tasks(plan, own)
    tasks[5].votes = [Vote(value=1, iteration=n, role="implementer") for n in range(5)]

    lines = other_tasks(plan, own).split("\n")
    assert lines == before.split("\n")
    assert lines[:3] == ["- T-401 Task 401 (after T-002)", "- T-301 Task 301", "- T-003 Task 3"]
    assert lines[-1] == f"and {499 - len(lines)} more: `colony plan summary`"
    assert landed_dependencies(plan, own) == "- T-001 Task 1 (`git show aaaaaaaaaa`): a.py"
