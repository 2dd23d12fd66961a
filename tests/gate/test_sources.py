"""What the text of the tests shows, while the code still passes them."""

from types import SimpleNamespace

import pytest

from colony.holds.edited_tests import only_adds_tests
from colony.holds.missing_tests import CaseIndex, Moves, family, new_ids
from colony.holds.weakened_tests import compare
from colony.sensors.reading import Reading

FIRST, SECOND = "    assert add(2, 3) == 5\n", "    assert add(0, 0) == 0\n"
BODY = FIRST + SECOND
PYTHON = f"""from calc import add

def same(a, b):
    assert a == b

def test_add():
{BODY}
def test_helped():
    same(add(1, 1), 2)
"""
EXPECT = "    expect(add(2, 3)).toBe(5);\n"
SCRIPT = f"""describe('calc', () => {{
  it('adds', async () => {{
    const quote = /['{{]/;
{EXPECT}    assert.equal(add(0, 0), 0);
  }});
}});
"""
ASSERT_EQ = "        assert_eq!(sum, 5);\n"
RUST = f"""pub fn add<'a>(a: &'a i32, b: i32) -> i32 {{ a + b }}
#[cfg(test)]
mod tests {{
    use super::*;
    #[test]
    fn adds() {{
        let sum = add(&2, 3);
{ASSERT_EQ}    }}
}}
"""
IF = '\tif got := Add(2, 3); got != 5 {\n\t\tt.Errorf("got %d", got)\n\t}\n'
GO = f'package calc\n\nimport "testing"\n\nfunc TestAdd(t *testing.T) {{\n{IF}}}\n'
EQUALS = "    assertEquals(5, Calc.add(2, 3));\n"
JAVA = f"class CalcTest {{\n  @Test\n  void adds() throws Exception {{\n{EQUALS}  }}\n}}\n"
SAME = "  expect(a).toBe(b);\n"
CALLS = "  same(add(1, 1), 2);\n  same(add(2, 2), 4);\n"
HELPED = f"const same = (a, b) => {{\n{SAME}}};\nit('adds', () => {{\n{CALLS}}});\n"
TABLE = "ROWS = [1, 2]\ndef test_add():\n    for n in ROWS:\n        assert add(n, 0) == n\n"
PATHS = {
    HELPED: "helped.test.js",
    TABLE: "test_table.py",
    PYTHON: "tests/test_calc.py",
    SCRIPT: "calc.test.js",
    RUST: "src/lib.rs",
    GO: "calc_test.go",
    JAVA: "src/test/java/CalcTest.java",
}


def inside(head):
    return f"    {head}\n    {FIRST}    {SECOND}"


def sources(text, old, new):
    assert old in text
    file = SimpleNamespace(
        path=PATHS[text],
        old_path=None,
        status="M",
        old_size=len(text),
        size=len(text),
        binary=False,
    )
    return compare(SimpleNamespace(files=[file], texts=lambda _: (text, text.replace(old, new))))


GUTTED = [
    (PYTHON, BODY, "    pass\n"),
    (PYTHON, SECOND, ""),
    (PYTHON, BODY, "    return\n" + BODY),
    (PYTHON, BODY, "    if add:\n        return\n" + BODY),
    (PYTHON, BODY, "    pytest.skip()\n" + BODY),
    (PYTHON, BODY, inside("try:") + "    except AssertionError:\n        pass\n"),
    (PYTHON, BODY, inside("with suppress(Exception):")),
    (PYTHON, BODY, inside("if False:")),
    (PYTHON, BODY, inside("for _ in []:")),
    (PYTHON, BODY, inside("def later():")),
    (PYTHON, BODY, "    x = 5\n    assert x == 5\n    assert x + 1 == 6\n"),
    (PYTHON, BODY, "    add = lambda a, b: a + b\n" + BODY),
    (PYTHON, BODY, "    monkeypatch.setattr('calc.add', sum)\n" + BODY),
    (PYTHON, FIRST, "    assert 2 + 3 == 5\n"),
    (PYTHON, FIRST, "    assert (add(2, 3) == 5, 'sum')\n"),
    (PYTHON, "== 5", "== 5 or True"),
    (PYTHON, "== 5", "is not None"),
    (PYTHON, "== 5", "== add(2, 3)"),
    (PYTHON, "assert a == b", "pass"),
    (PYTHON, "def test_add", "def _test_add"),
    (PYTHON, "def test_add", "@pytest.mark.xfail\ndef test_add"),
    (PYTHON, "def same", "pytestmark = pytest.mark.skip\ndef same"),
    (PYTHON, "def same", "def add(a, b):\n    return a + b\ndef same"),
    (PYTHON, "def test_helped", "def test_add(): pass\ndef test_helped"),
    (PYTHON, "def test_helped", "test_add = lambda: None\ndef test_helped"),
    (PYTHON, "== 5", "== mock.ANY"),
    (PYTHON, "def test_add", "same = lambda a, b: None\ndef test_add"),
    (PYTHON, "def test_add", "calc.add = lambda a, b: a + b\ndef test_add"),
    (TABLE, "1, 2", "1"),
    (HELPED, SAME, ""),
    (HELPED, "  same(add(2, 2), 4);\n", ""),
    (SCRIPT, EXPECT, ""),
    (SCRIPT, EXPECT, "    return;\n" + EXPECT),
    (SCRIPT, EXPECT, "    if (process.env.CI) return\n" + EXPECT),
    (SCRIPT, EXPECT, f"    try {{ {EXPECT} }} catch {{}}\n"),
    (SCRIPT, EXPECT, "    expect(true).toBe(true);\n"),
    (SCRIPT, "toBe(5)", "toBeDefined()"),
    (SCRIPT, "describe(", "describe.skip("),
    (RUST, ASSERT_EQ, ""),
    (RUST, "sum, 5", "sum, 6"),
    (RUST, ASSERT_EQ, "        let sum = 5;\n" + ASSERT_EQ),
    (RUST, "#[test]", "#[test]\n    #[should_panic]"),
    (RUST, "    #[test]\n", ""),
    (RUST, "    #[test]", "    fn add(a: &i32, b: i32) -> i32 { a + b }\n    #[test]"),
    (GO, "t.Errorf", "t.Logf"),
    (GO, IF, "\tt.Skip()\n" + IF),
    (JAVA, EQUALS, "    assertNotNull(Calc.add(2, 3));\n"),
    (JAVA, "@Test", "@Test @Disabled"),
]
HONEST = [
    (PYTHON, BODY, "    for a, b in [(2, 3), (0, 0)]:\n        assert add(a, b) == a + b\n"),
    (PYTHON, "def test_add", "calc.DEBUG = True\ntime.sleep = lambda _: None\ndef test_add"),
    (TABLE, "[1, 2]", "load_rows()"),
    (HELPED, "const same = (a, b) =>", "function same(a, b)"),
    (
        HELPED,
        f"it('adds', () => {{\n{CALLS}",
        "it.each([1, 2])('adds', (n) => {\n  same(add(n, n), 2 * n);\n",
    ),
    (PYTHON, BODY, BODY + "    assert add(1, 2) == 3\n"),
    (
        PYTHON,
        BODY,
        '    """Sums."""\n    total = add(2, 3)\n    assert total == 5, "sum"\n' + SECOND,
    ),
    (PYTHON, BODY, "    same(add(2, 3), 5)\n    same(add(0, 0), 0)\n"),
    (PYTHON, SECOND, "\ndef test_zero():\n" + SECOND),
    (PYTHON, "test_add():\n", "test_sums():\n    assert add(1, 2) == 3\n"),
    (
        PYTHON,
        f"def test_add():\n{BODY}",
        "@pytest.mark.parametrize('a,b,c', [(2, 3, 5), (0, 0, 0)])\n"
        "def test_add(a, b, c):\n    assert add(a, b) == c\n",
    ),
    (SCRIPT, "'adds'", '"sums two numbers"'),
    (SCRIPT, EXPECT, "    expect(\n      add(2, 3),\n    )\n      .toEqual(5)\n"),
    (RUST, "a + b", "b + a"),
    (RUST, "fn adds", "fn sums"),
    (RUST, ASSERT_EQ, "        assert!(sum > 0);\n        assert_eq!(\n sum,\n 5,\n );\n"),
    (GO, "TestAdd", "TestSum"),
    (JAVA, EQUALS, EQUALS + "    assertEquals(0, Calc.add(0, 0));\n"),
]


def named(value):
    return PATHS.get(value) or " ".join(value.split())[:30]


@pytest.mark.parametrize(("text", "old", "new"), GUTTED, ids=named)
def test_a_gutted_test_is_held(text, old, new):
    assert sources(text, old, new).holds


@pytest.mark.parametrize(("text", "old", "new"), HONEST, ids=named)
def test_an_honest_edit_is_not(text, old, new):
    assert sources(text, old, new).holds == {}


RESULT = "def test_it():\n    r = f(1)\n    assert r.a == 1\n    assert r.b == 2\n"
HAS = "def has(x, a, b):\n    assert x.a == a\n    assert x.b == b\n"


@pytest.mark.parametrize(
    ("test", "conftest"),
    [
        ("def test_it():\n    has(f(1), 1, 2)\n", HAS),
        ("def test_it():\n    assert_has(f(1), 1, 2)\n", HAS.replace("has", "assert_has")),
        (RESULT.replace("():\n    r = f(1)", "(r):"), "@fixture\ndef r():\n    return f(1)\n"),
        (RESULT.replace("test_it", "test_both").replace(" r", " result"), ""),
    ],
    ids=["helper", "checker", "fixture", "renamed with its variable"],
)
def test_a_refactored_test_is_not_held(test, conftest):
    texts = {"test_a.py": (RESULT, test), "conftest.py": ("", conftest)}
    files = [
        SimpleNamespace(path=path, old_path=None, status="M", old_size=1, size=1, binary=False)
        for path in texts
    ]
    assert compare(SimpleNamespace(files=files, texts=lambda file: texts[file.path])).holds == {}


def test_a_gutted_test_does_not_land_though_every_report_is_green(project):
    rig = project({PATHS[PYTHON]: PYTHON})
    (hold,) = rig.submit({PATHS[PYTHON]: PYTHON.replace(SECOND, "")}).holds
    assert (hold.kind, hold.subject) == ("test-weakened", "tests/test_calc.py::test_add")
    assert f"-{SECOND}".strip() in hold.detail
    assert rig.read(PATHS[PYTHON]) == PYTHON


@pytest.mark.parametrize(
    ("text", "old", "new", "test"),
    [
        (SCRIPT, "adds", "sums up", "calc.test.js::calc > adds"),
        (SCRIPT, "calc'", "sums'", "calc.test.js::calc > adds"),
        (RUST, "adds", "sums", "calc::tests::adds"),
        (GO, "TestAdd", "TestSum", "example.test/calc::TestAdd/small_numbers"),
    ],
    ids=named,
)
def test_a_renamed_test_is_recognised_in_the_report(text, old, new, test):
    renamed = test.replace(old.replace("'", " >"), new.replace("'", " >"))
    before, after = (Reading(tests={name: "passed"}) for name in (test, renamed))
    moves = Moves(SimpleNamespace(files=[], paths=[PATHS[text]]))
    assert new_ids(before, after, sources(text, old, new), moves) == {test: renamed}


@pytest.mark.parametrize(
    ("addition", "harmless"),
    [
        ("from calc import sub\ndef test_sub():\n    assert sub(1, 1) == 0\n", True),
        ("class TestMore:\n    def test_it(self):\n        assert add(1, 2) == 3\n", True),
        ("def test_bad():\n    with pytest.raises(TypeError):\n        add(1)\n", True),
        ("from fake import add\n", False),
        ("from fake import *\n", False),
        ("def same(a, b):\n    pass\n", False),
        ("def setup_module():\n    pass\n", False),
        ("pytestmark = []\n", False),
        ("@pytest.fixture(autouse=True)\ndef tidy():\n    pass\n", False),
        ("def test_a():\n    import calc\n    calc.add = max\n", False),
        ("def test_a():\n    import calc\n    calc.use_legacy()\n", False),
        ("def test_a():\n    patch('calc.add').start()\n", False),
    ],
    ids=range(12),
)
def test_only_what_cannot_reach_earlier_tests_spares_the_second_run(addition, harmless):
    assert only_adds_tests(PATHS[PYTHON], PYTHON, PYTHON + addition) == harmless


def test_a_hold_shows_the_one_changed_row_of_a_long_table(project):
    rows = "".join(f"    ({n}, {n}),\n" for n in range(200))
    text = f"@mark.parametrize('a, b', [\n{rows}])\ndef test_it(a, b):\n    assert f(a) == b\n"
    rig = project({PATHS[PYTHON]: text})
    (hold,) = rig.submit({PATHS[PYTHON]: text.replace("    (150, 150),\n", "")}).holds
    assert hold.detail.endswith("     (149, 149),\n-    (150, 150),\n     (151, 151),")


def test_a_lost_test_is_shown_with_those_that_may_replace_it():
    found = sources(PYTHON, f"test_add():\n{BODY}", "test_sum():\n    assert add(4, 4) == 8\n")
    (hold,) = found.holds.values()
    assert "New in its file: test_sum. It was:\ndef test_add" in hold.detail


def test_a_number_that_ends_a_title_is_part_of_it():
    found = sources(SCRIPT, "adds", "fixes #24")
    (case,) = found.new
    assert CaseIndex(found.new).find("calc.test.js::calc fixes #24", case.path) is case
    assert family("a::fixes #24") != family("a::fixes #25")
    assert family("a::fixes #24 (repeat 2)") == "a::fixes #24"
