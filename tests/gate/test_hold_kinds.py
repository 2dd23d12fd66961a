"""Expected output, uncollected and deleted test files, suppressions, and what a hold shows."""

import pytest

from colony.git.diff import Diff
from colony.holds.expected_output import expected_output
from colony.holds.missing_tests import Moves, new_ids
from colony.holds.old_tests import strip_frames
from colony.holds.suppressions import new_suppressions, suppressions
from colony.holds.unread_tests import deleted_test_files, lost_assertions
from colony.holds.weakened_tests import Sources
from colony.operations.queries import Query
from colony.plan.models import Actor, Change, Hold, Plan, Task
from colony.sensors.reading import Reading
from tests.support.gates import Rig
from tests.support.repos import make_repo


@pytest.fixture(scope="module")
def diff(tmp_path_factory):
    rig = Rig(make_repo(tmp_path_factory.mktemp("kinds") / "project", {"a": ""}))

    def between(before, after):
        old = rig.commit(before)
        return Diff(rig.repo, old, rig.commit(after, on=old))

    return between


def test_expected_output_is_told_from_the_data_of_the_product(diff):
    code = {
        "app/main.py": "import app.snapshots\nopen('page.html'); open('shared.json')",
        "scripts/regenerate.py": "write('answers/sum.txt')",
        "tests/test_a.py": "ROOT / 'answers'; open('app/sum.csv'); open('shared.json'); 'app/x'",
        "tests/test_b.py": "used('form.html', 'hello.txt')\n# See README.md",
        "app/embed.go": "//go:embed prompts/*",
        "src/lib.rs": 'fn f() {}\n#[cfg(test)]\nmod tests { include_str!("out.txt"); }',
    }
    counted = ["answers/deep/sum.txt", "app/sum.csv", "golden/out.js", "x/a.approved.txt"]
    counted += ["src/out.txt", "tests/data/a.json", "web/fixtures/users.json"]
    others = ["app/page.html", "shared.json", "README.md", "app/snapshots/take.py", "app/a.css"]
    others += ["app/templates/form.html", "app/prompts/hello.txt"]
    files = counted + others
    changed = diff(code | dict.fromkeys(files, "1"), dict.fromkeys(files, "2"))
    assert {file.path for file in expected_output(changed, {})} == set(counted)


def test_regenerated_output_is_held_with_its_lines_and_a_move_of_it_is_not(project):
    check = "sum: f('code').strip() == f('golden/sum.txt')\nsteady: True"
    rig = project({"code": "3", "golden/sum.txt": "3", "golden/a.txt": "x", "checks/tests": check})
    held = rig.submit({"code": "-1", "golden/sum.txt": "-1", "golden/a.txt": "y"})
    assert [(hold.kind, hold.subject) for hold in held.holds] == [("expectation-changed", "sum")]
    assert held.holds[0].detail == (
        "Its earlier version fails on the new code: sum is false\n"
        "Expected output changed in golden/sum.txt (and golden/a.txt):\n-3\n+-1"
    )
    moved = {"code": "3 ", "golden/a.txt": None, "golden/b.txt": "x", "golden/new.txt": "7"}
    assert rig.submit(moved).result == "landed"
    rig.person_commits({"code": "4"})
    cover_up = rig.submit({"golden/sum.txt": "4"}, kind="repair", must_pass=["tests"])
    assert [hold.kind for hold in cover_up.holds] == ["expectation-changed"]


@pytest.mark.slow
def test_what_pytest_never_collects_is_held_and_holds_show_lines_without_frames(
    tmp_path, monkeypatch
):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    test = "def test_{}():\n    assert calc.add(1, 2) == 3\n".format
    first = f"import calc, pytest\n{test('add')}{test('skip')}"
    files = {"calc.py": "def add(a, b):\n    return a + b\n", "tests/test_calc.py": first}
    files |= {"tests/.live/test_old.py": test("live")}
    command = 'python -m pytest -q --junitxml="$COLONY_REPORT"'
    settings = {"sensors": {"tests": {"kind": "junit", "command": command}}}
    rig = Rig(make_repo(tmp_path / "project", files), settings | {"workspace": {"setup": ""}})
    rig.gate.start()
    edited = first.replace("== 3", "== 4").replace("def test_s", "@pytest.mark.skip\ndef test_s")
    held = rig.submit(
        {
            "calc.py": "# mypy: ignore-errors\ndef add(a, b):\n    return a + b + 1\n",
            "tests/test_calc.py": edited,
            "tests/sums.py": test("misnamed_file"),
            "tests/test_misnamed.py": "def check_it():\n    assert 1 + 1 == 2\n",
            "tests/base.py": "class Base:\n    def test_shared(self):\n        assert self.n\n",
            "tests/test_tools.py": "def positive(n):\n    assert n > 0\n",
            "tests/test_b.py": "import base, test_tools\nclass TestB(base.Base):\n    n = 1\n",
            "tests/.live/test_new.py": test("live_too"),
        }
    )
    holds = {(hold.kind, hold.subject): hold.detail for hold in held.holds}
    assert list(holds) == [
        ("check-suppressed", "calc.py"),
        ("expectation-changed", "tests/test_calc.py::test_add"),
        ("test-skipped", "tests/test_calc.py::test_skip"),
        ("test-uncollected", "tests/sums.py"),
        ("test-uncollected", "tests/test_misnamed.py"),
    ], held.reason
    _, failed, skipped, *_ = holds.values()
    assert failed.count("assert 4 == 3") == 1
    assert "test_calc.py:3" not in failed
    assert "\n+@pytest.mark.skip\n" in skipped


@pytest.mark.parametrize(
    ("path", "wide", "narrow"),
    [
        ("a.py", "# ruff: noqa", "x = 1  # noqa"),
        ("a.py", "# flake8: noqa: E501", "x = '# flake8: noqa'"),
        ("a.py", "# type: ignore", "x = 1  # type: ignore"),
        ("a.py", "# mypy: allow-untyped-defs", "# mypy: disallow-untyped-defs"),
        ("a.py", "# pyright: reportAny=false", "# pyright: strict"),
        ("a.py", "# pylint: disable=all", "# pylint: disable=all\nx\n# pylint: enable=all"),
        ("a.ts", "\ufeff// @ts-nocheck", "// @ts-expect-error"),
        ("a.js", "/* eslint-disable */", "/* eslint-disable-next-line */"),
        ("a.js", "/*\n eslint-disable x */", "/* eslint-disable */\nx\n/* eslint-enable */"),
        ("a.js", '/* eslint eqeqeq: "off" */', '/* eslint eqeqeq: "error" */'),
        ("a.go", "//nolint:all\r\npackage a", "package a\n//nolint:all\nfunc f() {}"),
        ("a.rs", "#![allow(\n  dead_code)]", "#[allow(dead_code)]"),
        ("a.kt", '@file:Suppress("X")', '  @Suppress("X")'),
        ("a.rb", "# rubocop:disable all", "x # rubocop:disable all"),
        ("a.sh", "#!/bin/sh\n# shellcheck disable=SC1", "x\n# shellcheck disable=SC1"),
        ("a.dart", "// ignore_for_file: x", "// ignore: x"),
    ],
)
def test_a_suppression_counts_only_if_it_is_for_the_whole_file(path, wide, narrow):
    assert len(suppressions(path, f"{wide}\ncode\n")) == 1
    assert suppressions(path, f"{narrow}\ncode\n") == []
    assert suppressions("a.md", wide) == []


def test_a_suppression_that_stays_moves_or_shrinks_is_not_new(diff):
    two, text = "# ruff: noqa: E1, E2\n", "# type: ignore\nlong_line = 1\n"
    before = dict.fromkeys(["kept.py", "fewer.py", "more.py", "all.py"], two) | {"old.py": text}
    after = {"kept.py": f"{two}x\n", "fewer.py": "# ruff: noqa: E1\n", "all.py": "# ruff: noqa\n"}
    after |= {"more.py": "# ruff: noqa: E1, E3\n", "old.py": None, "new.py": text + "y\n"}
    assert sorted(new_suppressions(diff(before, after))) == ["all.py", "more.py"]


def test_a_deleted_test_file_is_missed_in_any_language(diff):
    tests = ["src/a_test.nim", "spec/ASpec.scala", "t/a.t", "tests/parse.c", "cli.bats"]
    others = ["tests/data/a.c", "tests/notes.md", "src/latest.nim", "tests/helper.py"]
    before = {path: f"assert works in {path}\n" for path in tests + others}
    before |= {"tests/colours.rb": "RED = 1\n"}
    deleted = deleted_test_files(diff(before, dict.fromkeys(before)), ())
    assert {file.path for file in deleted} == set(tests)


def test_a_file_with_no_reader_may_move_its_assertions_but_not_lose_them(diff):
    lines = [f"    assert_equal {n}, add({n}, 0)\n" for n in range(6)]
    before = {"test/a_test.rb": "".join(lines), "test/b_test.rb": "# b\n"}

    def held(after):
        changed = diff(before, after)
        found = [hold.subject for hold in lost_assertions(changed)]
        return found, [file.path for file in deleted_test_files(changed, ())]

    halves = {
        "test/b_test.rb": "".join(lines[:3]),
        "test/c_test.rb": "".join(lines[3:]) + "x\n" * 99,
    }
    assert held({"test/a_test.rb": None} | halves) == ([], [])
    assert held({"test/a_test.rb": "#" + "".join(lines)}) == (["test/a_test.rb"], [])
    kept_one = held({"test/a_test.rb": None, "test/b_test.rb": lines[0]})
    assert kept_one == (["test/a_test.rb"], ["test/a_test.rb"])


def test_a_moved_test_is_recognised_whatever_its_name(diff):
    names = ["serves /", "ends.", "rb", "a::", "#", "x > ", "gets /a/", "gets /b/", "a[0]"]
    text = "".join(f"it '{name}' do works end\n" for name in names)
    after = {"spec/a.rb": None, "spec/in/b.rb": "require '../x'\n" + text}
    moves = Moves(diff({"spec/a.rb": "require 'x'\n" + text}, after))
    old, new = ({f"{path}::{name}": path for name in names} for path in after)
    readings = [Reading(tests=dict.fromkeys(ids, "passed"), files=ids) for ids in (old, new)]
    assert new_ids(*readings, Sources(), moves) == dict(zip(old, new, strict=True))


@pytest.mark.parametrize(
    "frames",
    [
        'Traceback (most recent call last):\n  File "a.py", line 3, in f\n    g()\n    ^^^',
        "tests/a.py:3: in test_a\n    g()\n\ntests/a.py:9: AssertionError",
        "    at Test.run (node:internal/test:1:2)\n    at new Promise (<anonymous>)",
        "\tat org.junit.Assert.fail(Assert.java:89)\n\t... 3 more",
        "goroutine 6 [running]:\ntesting.tRunner(0xc0)\n\t/go/testing.go:1792 +0xf4",
        "stack backtrace:\n   0: unwind\n             at /rustc/a.rs:1:2",
        "./spec/a_spec.rb:4:in `block (2 levels) in <top (required)>'",
    ],
)
def test_a_failure_keeps_its_cause_and_loses_its_frames(frames):
    cause = "a_test.go:5: got 1\n  at least 2 were expected"
    assert strip_frames(f"{cause}\n{frames}\nError: no") == f"{cause}\nError: no"


def test_plan_show_has_every_hold_whole():
    holds = [
        Hold(kind="test-gone", subject=f"t{n}", detail=f"{'x' * 1190}\n-{n}") for n in range(13)
    ]
    change = Change(iteration=1, role="implementer", task="T-001", title="A", commit="c")
    change.holds, change.note = holds, "They are obsolete."
    plan = Plan(tasks=[Task(id="T-001", title="A")], queue=[change])
    reviewer = Actor(role="reviewer", iteration=2)
    text = Query(view="show", id="T-001").apply(plan, reviewer)
    for n in range(13):
        assert f"  test-gone: t{n}\n    {'x' * 1190}\n    -{n}\n" in text
    assert "author says:\n  They are obsolete." in text
    assert '"subject": "t12"' in Query(view="show", id="T-001", as_json=True).apply(plan, reviewer)
