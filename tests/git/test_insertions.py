import json
import random

import pytest

from colony.git.insertions import keep_both, take_out
from colony.git.run import Git


@pytest.fixture
def merge(tmp_path):
    def run(path, *texts):
        merged = keep_both(Git(tmp_path), path, *(text.encode("latin-1") for text in texts))
        return merged and merged.decode("latin-1")

    return run


@pytest.fixture
def insert(merge):
    """Merges two insertions at the `^` of a file, and returns what stands there, or None."""

    def run(path, file, ours, theirs):
        start, end = file.split("^")
        merged = merge(path, *(start + text + end for text in ("", ours, theirs)))
        assert merged is None or (merged.startswith(start) and merged.endswith(end))
        return merged and merged.removeprefix(start).removesuffix(end)

    return run


JS = "it('{0}', () => {{\n  check({0})\n}})\n\n"
JAVA = "  /**\n   * {0}\n   */\n  @Test\n  void {0}() {{\n    run();\n  }}\n\n"
PYTHON = "\n\n@mark.slow\ndef test_{0}():\n    x = {0}()\n    assert x\n"
GO = "\nfunc (s *{0}) Close() error {{\n\treturn nil\n}}\n"
YAML = "  - name: {0}\n    run: make\n"


@pytest.mark.parametrize(
    ("path", "file", "entry"),
    [
        ("CHANGELOG.md", "# Log\n\n^- old\n", "- Fixed: {0}\n"),
        ("CHANGELOG.md", "# Log\n\n^## 1\n\n- old\n", "## {0}\n\n### Added\n\n- more\n\n"),
        ("CHANGELOG.md", "# Log\r\n^- old\r\n", "- {0} caf\xe9\r\n"),
        ("NEWS.rst", "News\n=======\n^", "\n{0}\n=======\n\n<<<<<<< x\n|||||||\n>>>>>>> y\n"),
        ("a.test.js", f"{JS.format('x')}^{JS.format('z')}", JS),
        ("A.java", f"class A {{\n^{JAVA.format('z')}}}\n", JAVA),
        ("test_a.py", f"import a{PYTHON.format('x')}^", PYTHON),
        ("a.go", f"package a\n{GO.format('X')}^", GO),
        ("ci.yml", f"steps:\n{YAML.format('x')}^", YAML),
        ("Cargo.toml", "[package]\n^", '\n[[bin]]\nname = "{0}"\n'),
        ("index.ts", "export * from './z'\n^", "export * from './{0}'\n"),
        ("__init__.py", "^", "from .{0} import {0}\n"),
        (".gitignore", "^", "/{0}\n"),
    ],
)
def test_both_insertions_are_kept_whole_and_in_landing_order(insert, path, file, entry):
    ours, theirs = entry.format("b"), entry.format("a")
    assert insert(path, file, ours, theirs) == ours + theirs


@pytest.mark.parametrize(
    ("path", "file", "ours", "theirs"),
    [
        ("test_a.py", "import a\n^", "def test_x():\n    a.b()\n", "def test_x():\n    a.c()\n"),
        ("a.py", "class A:\n    x = 0\n^", "    def f(s): a()\n", "    async def f(s): b()\n"),
        ("a.py", "A = {\n^}\n", "    'k': 1,\n", '    "k": 2,\n'),
        ("a.py", "import a\n^", "from b import load\n", "from c import read as load, save\n"),
        ("a.py", "class E(Enum):\n    A = 1\n^", "    B = 2\n", "    C = 2\n"),
        ("a.py", "x = 0\n^", "@app.get('/a')\ndef b(): ...\n", "@app.get('/a')\ndef c(): ...\n"),
        ("a.js", "class A {\n^}\n", "  run(a) {\n    a()\n  }\n", "  run() {\n    b()\n  }\n"),
        ("a.js", "x()\n^", "it('works', () => a())\n", "it('works', () => b())\n"),
        ("a.js", "switch (x) {\n^}\n", "  case 1:\n    a()\n", "  case 1:\n    b()\n"),
        ("a.json", '{\n^  "z": 0\n}\n', '  "a": "1",\n', '  "a": "2",\n'),
        ("a.yml", "a:\n^", "  port: 1\n", "  port: 2\n"),
        ("a.toml", "[a]\n^", "[b]\nk = 1\n", "[b]\nk = 2\n"),
        ("Makefile", "all: a\n^", "\nlint:\n\truff\n", "\nlint:\n\tmypy\n"),
        ("requirements.txt", "a\n^", "b==1\n", "b>=2\n"),
        ("new.py", "^", "def a(): ...\n", "def b(): ...\n"),
        ("README.md", "^", "One tool.\n", "Another.\n"),
        ("a.bin", "\0\n^", "a\n", "b\n"),
    ],
)
def test_what_would_be_defined_or_written_twice_is_a_conflict(insert, path, file, ours, theirs):
    assert insert(path, file, ours, theirs) is None


def test_a_name_counts_wherever_the_other_side_defines_it(merge):
    base = "a = 1\n\nb = 2\n\nc = 3\n"
    ours = f"def f(): ...\n{base}def g(): ...\n"
    assert merge("a.py", base, ours, f"{base}def f(): return 1\n") is None
    assert merge("a.py", base, ours, f"{base}def h(): ...\n") == f"{ours}def h(): ...\n"


@pytest.mark.parametrize(
    ("path", "file", "ours", "theirs"),
    [
        ("a.py", "class T:\n    a = 0\n^", "\ndef f():\n    pass\n", "\n    def test(s): ...\n"),
        ("a.py", "a = 0\n\n^def old(): ...\n", "@login_required\n", "def new(): ...\n\n"),
        ("a.py", "if a:\n    b()\n^", "if c:\n    d()\n", "else:\n    e()\n"),
        ("a.rs", "use a;\n^fn old() {}\n", "// About old.\n", "fn new() {}\n"),
        ("a.toml", "[dependencies]\n^", "\n[features]\nb = []\n", 'c = "1"\n'),
        ("CHANGES.md", "## Next\n^- old\n", "## 1.0\n", "- new\n"),
        ("a.py", "import a\n^import z\n", "import c\n", "import b\n"),
    ],
)
def test_the_later_goes_first_where_only_that_is_right(insert, path, file, ours, theirs):
    assert insert(path, file, ours, theirs) == theirs + ours


@pytest.mark.parametrize(
    ("path", "entry"),
    [
        ("a.c", "#ifdef {0}\n#include <stdio.h>\n#endif\n"),
        ("a.py", '{0} = """\nimport os\n"""\n'),
        (".gitignore", "*.{0}\n!keep.*\n"),
    ],
)
def test_a_repeated_line_stays_where_the_lines_above_give_it_its_meaning(insert, path, entry):
    ours, theirs = entry.format("A"), entry.format("B")
    assert insert(path, "x\n^", ours, theirs) == ours + theirs


@pytest.mark.parametrize(
    ("path", "inserted", "now", "left"),
    [
        ("a.py", "import b\n", "import a\nimport b\nimport c\n", "import a\nimport c\n"),
        ("a.js", JS.format("a"), JS.format("a") + JS.format("b"), JS.format("b")),
        ("NEWS.md", "## New\n\n- a\n", "## New\n\n- a\n- b\n", "## New\n\n- b\n"),
        ("NEWS.md", "## New\n\n- a\n\n", "## New\n\n- b\n- a\n\n", "## New\n\n- b\n\n"),
        ("NEWS.md", "- a\n", "- a\n  and more of it\n", None),
        ("NEWS.md", "- a\n", "- a, reworded\n- b\n", None),
        ("a.py", "def f():\n    a()\n", "def f():\n    a()\n    b()\n", None),
        ("a.py", "a()\n", "a()\nb()\na()\n", None),
    ],
)
def test_a_revert_leaves_only_what_stands_without_it(tmp_path, path, inserted, now, left):
    def file(text):
        return f"first\n\n{text}".encode()

    result = take_out(Git(tmp_path), path, file(inserted), file(now), file(""))
    assert result == (left and file(left))


def test_what_both_add_stands_once(insert):
    ours, theirs = "### Added\n\n- a\n\n", "### Added\n\n- b\n\n### Fixed\n\n- c\n\n"
    assert insert("CHANGELOG.md", "## Next\n\n^## 1\n", ours, theirs) == (
        "### Added\n\n- a\n- b\n\n### Fixed\n\n- c\n\n"
    )
    imports = insert("a.py", "import z\n^", "import os\nimport a\n", "import os\nimport b\n")
    assert imports == "import os\nimport a\nimport b\n"
    assert insert("CHANGELOG.md", "^", "# Log\n\n- a\n", "# Log\n\n- b\n") == "# Log\n\n- a\n- b\n"
    assert insert("a.sh", "x\n^", "a\nrun\n", "b\nrun\n") == "a\nrun\nb\nrun\n"


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_missing_last_newline_is_no_edit(merge, newline):
    def run(*texts):
        return merge("list", *(text.replace(" ", newline) for text in texts)).replace(newline, " ")

    assert run("x", "x a", "x b") == "x a b"
    assert run("x", "x a ", "x b") == run("x", "x a", "x b ") == "x a b "


@pytest.mark.parametrize("values", [("1", "2"), ({"k": 1}, {"k": 2}), ([1], [2])])
def test_items_at_the_end_of_a_json_list_get_their_comma(merge, values):
    a, b = values
    for versions in (
        [{"all": {"x": a} | more} for more in ({}, {"a": a}, {"b": b}, {"a": a, "b": b})],
        [{"all": ["x", *more]} for more in ([], [a], [b], [a, b])],
    ):
        *sides, both = (json.dumps(version, indent=2) for version in versions)
        assert merge("package.json", *sides) == both


def test_an_edit_beside_an_insertion_is_a_conflict(merge):
    assert merge("list", "x\ny\n", "x\na\ny\n", "x\nY\n") is None
    assert merge("list", "x\ny\n", "a\nx\ny\nc\n", "b\nx\nY\n") is None


@pytest.mark.parametrize("entry", [JS, JAVA, PYTHON, GO, YAML])
def test_random_insertions_of_blocks_are_never_mixed_up(merge, entry):
    dice = random.Random(0)
    for _ in range(8):
        old, at = [entry.format(f"old{n}") for n in range(3)], dice.randint(1, 3)
        ours, theirs = ([entry.format(f"{s}{n}") for n in range(dice.randint(1, 3))] for s in "ab")
        texts = ["".join(old[:at] + new + old[at:]) for new in ([], ours, theirs, ours + theirs)]
        assert merge("file.x", *texts[:3]) == texts[3]
