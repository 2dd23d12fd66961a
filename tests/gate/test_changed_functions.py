"""Which functions a change adds or alters, and that each still builds and runs when emptied."""

import shutil
import subprocess
import sys

import pytest

from colony.gate.changed_functions import ChangedCode
from colony.git.diff import Diff
from tests.support.gates import Rig


@pytest.fixture
def changed(repo):
    rig = Rig(repo)

    def between(old, new):
        before = rig.commit(old)
        return ChangedCode.of(Diff(rig.repo, before, rig.commit(new, on=before)))

    return between


def names(code):
    return sorted(function.name for function in code.functions)


def write_emptied(code, folder, ways=None):
    """Writes the change's files, with every function emptied or else those in `ways`."""
    chosen = {f: (ways or {}).get(f.name, 0) for f in code.functions if not ways or f.name in ways}
    files = code.diff.repo.snapshot(code.emptied(chosen))
    for path in code.diff.paths:
        (folder / path).write_text(files.read(path))


def output(folder, *command):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120)
    return done.stdout.strip() + done.stderr.strip()


def test_layout_comments_types_moves_and_renames_alter_no_function(changed):
    old = {
        "a.py": "def f(x):\n    return g('a', x)\n\ndef moved():\n    return 1\n\n"
        "def old_name():\n    return 2\n",
        "a.ts": "export function f(x) { return g('a', x) }\n",
    }
    new = {
        "a.py": "LIMIT = 3\n\nclass Empty:\n    size: int = 0\n\ndef f(x: int) -> str:\n"
        '    """Doc."""\n    # Why.\n    return (\n        g("a", x,)\n    )\n\n'
        "def new_name():\n    return 2\n",
        "b.py": "def moved():\n    return 1\n",
        "a.ts": 'export function f(x: number): string {\n  // Why.\n  return g("a", x);\n}\n',
    }
    assert names(changed(old, new)) == []


def test_indentation_strings_and_await_alter_the_innermost_named_function(changed):
    old = {
        "a.py": "def f(x):\n    if x:\n        a()\n    b()\n\ndef g():\n    return 'a\\nb'\n\n"
        "def outer():\n    def inner():\n        return 1\n    return inner\n",
        "a.js": "async function h() { xs.map((x) => i(x)); }\napp.get('/', () => 1);\n",
    }
    new = {
        "a.py": old["a.py"].replace("    b()", "        b()").replace("nb", "nc").replace("1", "2"),
        "a.js": old["a.js"].replace("xs", "await xs").replace("1", "2"),
    }
    code = changed(old, new)
    assert names(code) == ["f", "g", "h", "outer.inner", "the function after `app.get('/',`"]
    assert not any(function.is_new for function in code.functions)


def test_declarations_tests_examples_and_tools_have_no_functions_to_try(changed):
    function = "def f():\n    return 1\n"
    code = changed(
        {},
        {
            "a.py": "class A(ABC):\n    @abc.abstractmethod\n    def f(self): ...\n"
            "class P(Protocol):\n    def g(self): ...\n@overload\ndef h(x: int): ...\n",
            "a.ts": "abstract class A extends B { constructor(private x: 1) { super(); }\n"
            "abstract f(): void; }\ndeclare function g(): void;\n",
            "lib.rs": "trait T { fn f(&self); }\n#[cfg(test)]\nmod tests { fn helper() {} }\n",
            "lib.rb": "def f = 1\n",
            **dict.fromkeys(["tests/a.py", "examples/a.py", "docs/a.py", "setup.py"], function),
        },
    )
    assert names(code) == []
    assert code.unread == ["lib.rb"]


def test_a_stub_is_a_function_that_is_empty_or_says_it_is_not_written(changed):
    code = changed(
        {},
        {
            "a.py": "def a():\n    log()\n    raise NotImplementedError\n"
            "def real(x):\n    if x:\n        return 1\n    raise NotImplementedError\n"
            "def fail():\n    raise ValueError('bad input')\n",
            "a.ts": "const b = () => { throw new Error('TODO'); }, one = () => 1;\n",
            "e.py": "def e():\n    'Later.'\n    pass\n",
            "a.go": 'package a\nfunc c() error { return errors.New("not implemented") }\n',
            "a.rs": "fn d() -> u8 { todo!() }\n",
        },
    )
    assert sorted(f.name for f in code.functions if f.is_stub) == ["a", "b", "c", "d", "e"]


def test_emptied_python_keeps_docstrings_and_generators(changed, tmp_path):
    source = (
        "def a(): return 'é'\nclass B:\n\tdef b(self):\n\t\t'Doc.'\n\t\tfor x in 'ab':\n"
        "\t\t\tyield x\nasync def c():\n    global z\n    yield 1\n"
        "print(a(), list(B().b()), B.b.__doc__)\n"
    )
    write_emptied(changed({}, {"a.py": source}), tmp_path)
    assert output(tmp_path, sys.executable, "a.py") == "None [] Doc."


@pytest.mark.skipif(not shutil.which("node"), reason="needs node")
def test_emptied_javascript_returns_nothing_and_throws_nothing(changed, tmp_path):
    source = (
        "#!/usr/bin/env node\nconst a = (x) => ({ x }), b = { c: function () { return 1 } }\n"
        "class D extends Array { constructor() { super()\nthis.e = 1 } get f() { return 2 } }\n"
        "function* g() { yield 1 }\nconsole.log(a(1), b.c(), new D().e, new D().f, [...g()])\n"
    )
    write_emptied(changed({}, {"a.js": source}), tmp_path)
    assert output(tmp_path, "node", "a.js") == "undefined undefined undefined undefined []"


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("go"), reason="needs go")
def test_emptied_go_gives_zero_values_and_leaves_nothing_unused(changed, tmp_path):
    source = (
        "package main\ntype size struct{ n int }\n"
        "func a(size int) (*size, int) { n := size; return nil, n }\n"
        "func (s *size) b() []int { return []int{s.n} }\n"
        "func c() (x, y int) { return 1, 2 }\n"
        "func main() { _, n := a(3); x, _ := c(); print(n, len((&size{}).b()), x) }\n"
    )
    write_emptied(changed({}, {"a.go": source}), tmp_path, {"a": 0, "size.b": 0, "c": 0})
    assert output(tmp_path, "go", "run", "a.go") == "000"


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("rustc"), reason="needs rustc")
def test_emptied_rust_gives_defaults_or_else_panics(changed, tmp_path):
    source = (
        "#![deny(warnings)]\nstruct Plain;\n"
        "fn a(x: u8) -> Result<u8, ()> { Ok(x) }\nfn b(x: &mut u8) { *x = 1 }\n"
        "impl Plain { fn new() -> Self { Plain } }\n"
        'fn main() { let mut x = 0; b(&mut x); println!("{:?} {}", a(2), x); Plain::new(); }\n'
    )
    write_emptied(changed({}, {"a.rs": source}), tmp_path, {"a": 0, "b": 0, "Plain.new": 1})
    said = output(tmp_path, "sh", "-c", "rustc a.rs && ./a")
    assert said.startswith("Ok(0) 0") and "explicit panic" in said


def test_rusts_own_tests_go_onto_the_earlier_code(changed):
    tests = "#[cfg(test)]\nmod tests { #[test] fn %s() {} }"
    old, new = "fn f() -> u8 { 1 }\n" + tests % "old", "fn f() -> u8 { 2 }\n" + tests % "new"
    code = changed({"lib.rs": old}, {"lib.rs": new})
    text = code.diff.repo.snapshot(code.only_tests()).read("lib.rs")
    assert text.split() == ("fn f() -> u8 { 1 }\n" + tests % "new").split()
