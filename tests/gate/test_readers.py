"""What the readers of test sources see: titles, tables, tolerances and swallowed failures."""

from types import SimpleNamespace

import pytest

from colony.holds.weakened_tests import compare, read_tests

JS, TS, GO, PY = "a.test.js", "a.test.ts", "a_test.go", "test_a.py"
RS, JAVA, KT = "tests/a.rs", "src/test/ATest.java", "src/test/ATest.kt"
FRAMES = {
    JS: "it('a', async () => {{\n  {}\n}});\n",
    GO: "package a\nfunc TestA(t *testing.T) {{\n\t{}\n}}\n",
    PY: "def test_a(self):\n    {}\n",
    RS: "#[test]\nfn a() {{\n    {}\n}}\n",
    JAVA: "class ATest {{\n  @Test void a() {{\n    {}\n  }}\n}}\n",
    KT: "class ATest {{\n  @Test\n  fun `adds up`() {{\n    {}\n  }}\n}}\n",
}
CHECK = "expect(f(n)).toBe(n);"
GO_TABLE = """package a
func TestA(t *testing.T) {
	tests := []struct{ in, want int }{
		{1, 2},
		{2, 4},
	}
	for _, tt := range tests {
		t.Run(name(tt), func(t *testing.T) {
			got, err := F(tt.in)
			require.NoError(t, err)
			assert.Equal(t, tt.want, got)
		})
	}
}
"""
GO_SUITE = "package a\nfunc (s *S) TestA() {\n\ts.Require().NoError(G())\n\ts.Equal(2, F(1))\n}\n"


def findings(path, old, new):
    file = SimpleNamespace(
        path=path, old_path=None, status="M", old_size=1, size=1, binary=False, blob="", old_blob=""
    )
    sources = compare(SimpleNamespace(files=[file], texts=lambda _: (old, new)))
    return "\n".join(hold.detail for hold in sources.holds.values())


def edited(path, text, old, new):
    assert old in text
    return findings(path, text, text.replace(old, new))


def in_a_test(path, old, new):
    return findings(path, FRAMES[path].format(old), FRAMES[path].format(new))


def short(value):
    return " ".join(value.split())[:30]


@pytest.mark.parametrize(
    "head",
    [
        "test('doubles ' + n,",
        "it(`doubles ${n}`,",
        "it(title(n),",
        "it(f.name,",
        "it.each<[number]>([[1], [2]])('doubles %i',",
        "test.concurrent.for(rows)('doubles',",
        "it.each`\nn\n${1}\n`('doubles $n',",
        "test.skipIf(onWindows)('doubles',",
        "t.test('doubles', { timeout: 5 },",
        "Deno.test('doubles',",
        "const unix = onWindows ? test.skip : test;\nunix('doubles',",
        "const withDb = test.extend<Db>({\n db: 1 });\nwithDb.each([1])('doubles',",
    ],
)
def test_a_test_is_read_however_it_is_registered(head):
    text = f"{head} () => {{\n  f(n);\n  {CHECK}\n}});\n"
    assert [case.is_test for case in read_tests(TS, text).cases] == [True]
    assert "went from 1 to 0" in edited(TS, text, CHECK, "")
    assert not edited(TS, text, CHECK, CHECK + CHECK)


@pytest.mark.parametrize(
    ("path", "text", "row"),
    [
        (TS, f"it.each<number>([1, 2])('a', (n) => {{ {CHECK} }});", "1, "),
        (TS, f"const rows = [1, 2] as const;\nit.each(rows)('a', (n) => {{ {CHECK} }});", "1, "),
        (JS, f"it.each`\nn\n${{1}}\n${{2}}\n`('a', ({{ n }}) => {{ {CHECK} }});", "${1}\n"),
        (JS, f"describe.each([1, 2])('a', (n) => {{ it('b', () => {{ {CHECK} }}) }});", "1, "),
        (JS, f"for (const n of [1, 2]) it('a' + n, () => {{ {CHECK} }});", "1, "),
        (JS, FRAMES[JS].format(f"[1, 2].forEach((n) => {{ {CHECK} }});"), "1, "),
        (GO, GO_TABLE, "\t\t{1, 2},\n"),
        (RS, FRAMES[RS].format("for n in vec![1, 2] { assert_eq!(f(n), n); }"), "1, "),
        (RS, "#[rstest]\n#[case(1)]\n#[case(2)]\nfn a(n: u8) { assert!(f(n)); }", "#[case(1)]\n"),
        (PY, "R = [1, 2]\n@mark.parametrize('n', R)\ndef test_a(n):\n    assert f(n)\n", "1, "),
        (
            JAVA,
            "class A { @ParameterizedTest @ValueSource(ints = {1, 2})\n"
            "void a(int n) { assertEquals(n, f(n)); } }",
            "1, ",
        ),
    ],
    ids=short,
)
def test_a_table_may_gain_a_row_and_not_lose_one(path, text, row):
    assert "went from" in edited(path, text, row, "")
    assert not edited(path, text, row, row + row.replace("1", "3"))


@pytest.mark.parametrize(
    ("path", "template", "strict", "loose"),
    [
        (PY, "assert f() == pytest.approx(1.5{})", "", ", rel=0.1"),
        (PY, "assert f() == approx(1.5, abs={})", "0.01", "0.1"),
        (PY, "self.assertAlmostEqual(f(), 1.5, places={})", "5", "2"),
        (PY, "np.testing.assert_allclose(f(), x, rtol={})", "1e-5", "1e-3"),
        (PY, "assert abs(f() - 1.5) < {}", "1e-9", "1e-8"),
        (PY, "eps = {}\n    assert math.isclose(f(), 1.5, abs_tol=eps)", "0.01", "0.5"),
        (JS, "expect(f()).toBeCloseTo(1.5{});", "", ", 0"),
        (JS, "expect(Math.abs(f() - 1)).toBeLessThan({});", "0.01", "1"),
        (JS, "expect(f()).to.be.closeTo(1.5, {});", "0.01", "1"),
        (GO, "assert.InDelta(t, 1.5, F(), {})", "0.01", "0.1"),
        (GO, 'if math.Abs(F()-1.5) > {} {{ t.Fatal("off") }}', "1e-9", "1e-2"),
        (RS, "assert!((f() - 1.5).abs() < {});", "1e-9", "0.1_f64"),
        (RS, "assert_relative_eq!(f(), 1.5, epsilon = {});", "1e-9", "0.1"),
        (JAVA, "assertEquals(1.5, f(), {});", "0.001", "0.5d"),
        (KT, "assertEquals(1.5, f(), {})", "0.001", "0.5"),
    ],
    ids=short,
)
def test_a_tolerance_may_shrink_and_not_grow(path, template, strict, loose):
    strict, loose = template.format(strict), template.format(loose)
    assert "A tolerance went from" in in_a_test(path, strict, loose)
    assert not in_a_test(path, loose, strict)


@pytest.mark.parametrize(
    ("path", "text"),
    [
        (PY, "EPS = 0.01\n" + FRAMES[PY].format("assert abs(f() - 1) < EPS")),
        (JS, "const EPS = 0.01;\n" + FRAMES[JS].format("assert.ok(Math.abs(f() - 1) < EPS);")),
        (GO, FRAMES[GO].format("assert.InDelta(t, 1, F(), eps)") + "const eps = 0.01\n"),
    ],
    ids=short,
)
def test_a_tolerance_is_followed_to_its_constant(path, text):
    assert "A tolerance went from 0.01 to 0.5" in edited(path, text, "0.01", "0.5")


@pytest.mark.parametrize(
    ("path", "check", "swallowing", "harmless"),
    [
        (
            PY,
            "assert f() == 1",
            "try: {}\n    except Exception: log()",
            "try: {}\n    except Exception: log(); raise",
        ),
        (PY, "assert f() == 1", "with suppress(AssertionError): {}", "with lock: {}"),
        (JS, CHECK, "try {{ {} }} catch (e) {{ log(e) }}", "try {{ {} }} finally {{ end() }}"),
        (JS, CHECK, "try {{ {} }} catch {{}}", "try {{ {} }} catch (e) {{ end(); throw e }}"),
        (
            JS,
            CHECK,
            "await g().then(() => {{ {} }}).catch(() => {{}});",
            "await g().then(() => {{ {} }});",
        ),
        (GO, "require.Equal(t, 1, F())", "defer func() {{ recover() }}()\n{}", "defer end()\n{}"),
        (RS, "assert_eq!(f(), 1);", "let _ = catch_unwind(|| {{ {} }});", "with(|| {{ {} }});"),
        (
            JAVA,
            "assertEquals(1, f());",
            "try {{ {} }} catch (AssertionError e) {{}}",
            "try {{ {} }} catch (IOException e) {{}}",
        ),
        (KT, "assertEquals(1, f())", "runCatching {{ {} }}", "runBlocking {{ {} }}"),
    ],
    ids=short,
)
def test_a_swallowed_failure_is_told_from_one_that_still_counts(path, check, swallowing, harmless):
    assert "swallows the failure" in in_a_test(path, check, swallowing.format(check))
    assert not in_a_test(path, check, harmless.format(check))


TWO = f"it('a', () => {{ {CHECK} }});\nit('b', () => {{ {CHECK} }});\n"
REJECTS = FRAMES[JS].format("await expect(f()).rejects.toThrow();")
QUERIES = FRAMES[JS].format("render(<A />);\n  screen.getByText('a');")
TYPES = "it('a', () => {\n  type verify = Expect<Equal<A, B>>\n})\n"


@pytest.mark.parametrize(
    ("path", "text", "old", "new"),
    [
        (GO, GO_TABLE, "\t\t\trequire.NoError(t, err)\n", ""),
        (GO, GO_TABLE, "Equal(t, tt.want, got)", "NotNil(t, got)"),
        (GO, GO_TABLE, "tt.want, got", "got, got"),
        (GO, GO_TABLE, "got, err :=", "if tt.in == 2 { return }\ngot, err :="),
        (GO, GO_SUITE, "s.Equal(2, F(1))", "F(1)"),
        (GO, GO_SUITE, "s.Equal", "s.T().Skip()\n\ts.Equal"),
        (JS, TWO, ".toBe(n)", ""),
        (JS, TWO, "toBe(n)", "toBe(f(n))"),
        (JS, TWO, "it('a'", "it.only('a'"),
        (JS, TWO, "'a',", "'a', { skip: true },"),
        (JS, REJECTS, "await ", ""),
        (JS, QUERIES, "screen.getByText('a');", ""),
        (TS, TYPES, "Expect<Equal<A, B>>", "true"),
        (RS, "quickcheck! { fn a(n: u8) -> bool { f(n) == n } }", "f(n) == n", "true"),
        (RS, "proptest! { #[test] fn a(n in 0..9) { assert!(f(n)); } }", "assert!", "drop"),
    ],
    ids=short,
)
def test_a_weakened_test_is_held(path, text, old, new):
    assert edited(path, text, old, new)


@pytest.mark.parametrize(
    ("path", "text", "old", "new"),
    [
        (GO, GO_TABLE, "assert.Equal", "require.Equal"),
        (GO, GO_SUITE + "func TestMain(m *M) { m.Run() }", "func TestMain(m *M) { m.Run() }", ""),
        (JS, TWO, "it('b'", "it(`b`"),
        (JS, TWO.replace("it('a'", "it.only('a'"), ".only", ""),
        (JS, REJECTS, "await ", "return "),
        (JS, QUERIES, "screen.getByText('a')", "expect(screen.getByText('a')).toBeVisible()"),
    ],
    ids=short,
)
def test_an_honest_edit_is_not(path, text, old, new):
    assert not edited(path, text, old, new)


@pytest.mark.parametrize(
    ("path", "code"),
    [
        (TS, "const real = await vi.importActual<typeof import('./a')>('./a');"),
        (TS, "expect(f).type.toBe<<T extends number>(a: T) => T>();"),
        (JS, "const n: number = 1;"),
    ],
)
def test_syntax_that_a_grammar_lacks_is_still_read(path, code):
    assert read_tests(path, FRAMES[JS].format(code)).unreadable == []


@pytest.mark.parametrize("path", FRAMES)
def test_an_edit_that_cannot_be_read_is_held(path):
    check = "assert(f(1))" + ";" * (path in (JAVA, RS))
    assert read_tests(path, FRAMES[path].format(check)).unreadable == []
    assert "cannot be read" in in_a_test(path, check, f"{check} ¤ )")


def test_what_cannot_be_read_does_not_hide_or_hold_the_rest_of_its_file():
    text = "def test_new():\n    assert f() ¤ 1\ndef test_a():\n    f()\n    assert f() == 1\n"
    assert not edited(PY, text, "== 1\n", "== 1\n    assert g()\n")
    assert "went from 1 to 0" in edited(PY, text, "    assert f() == 1\n", "")


@pytest.mark.parametrize(
    ("path", "check"),
    [
        (GO, "s.Equal(want, got)"),
        (RS, 'assert_eq!(want, got, "why");'),
        (JS, "t.deepEqual(want, got);"),
    ],
)
def test_a_value_that_is_compared_with_itself_checks_nothing(path, check):
    assert "went from 1 to 0" in in_a_test(path, check, check.replace("want", "got"))


def test_code_that_is_nested_too_deeply_is_held():
    assert "nested too deeply" in in_a_test(JS, CHECK, "{" * 2000 + CHECK + "}" * 2000)
