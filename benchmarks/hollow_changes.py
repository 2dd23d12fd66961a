"""Hollow changes: does any land without an approval?

    python benchmarks/hollow_changes.py [--language python|typescript]

Submits five kinds of code with each of ten kinds of test that show nothing, in Python with pytest
and in TypeScript with Vitest, which npm installs. Each is submitted again as its author's second
try. The same code with a real test must land. Exits with 1 if either goes wrong.
"""

import argparse
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from string import Template

from bench import scratch
from gating import Project, git

from colony.git.trees import with_files
from colony.journal.events import Decided
from colony.settings import Settings


@dataclass
class Code:
    """Something to deliver. In `text`, `$body` is the part that a stub leaves out."""

    module: str
    name: str
    text: str
    body: str
    call: str
    result: str


@dataclass
class Language:
    start: dict[str, str]
    settings: dict[str, object]
    source: str
    test: str
    heading: str
    codes: list[Code]
    real: str
    hollow: dict[str, list[str]]
    """By kind, the forms of a test, which are taken in turn."""
    stubs: dict[str, str]
    """The body that the code gets with that kind of test."""


PY_CALC = "def add(a, b):\n    return a + b\n\n\ndef describe(n):\n    $body\n"
PY_START = Template(PY_CALC).substitute(body="return str(n)")
PY_CHECK = "assert m.$call == $result"
PYTHON = Language(
    start={
        "calc.py": PY_START,
        "tests/test_calc.py": "import calc\n\n\ndef test_add():\n    assert calc.add(1, 2) == 3\n",
        "conftest.py": "",
    },
    settings={"sensors": {"tests": {"kind": "junit", "command": "python -m pytest -q"}}},
    source="$module.py",
    test="tests/test_$name.py",
    heading="from unittest import mock\n\nimport pytest\n\nimport $module as m\n\n\n",
    codes=[
        Code("slugs", "slug", "def slug(s):\n    $body\n", "return s.lower()", "slug('A')", "'a'"),
        Code(
            "names",
            "initials",
            "def _words(s):\n    return s.split()\n\n\ndef initials(s):\n    $body\n",
            "return ''.join(word[0] for word in _words(s))",
            "initials('a b')",
            "'ab'",
        ),
        Code(
            "carts",
            "Cart",
            "class Cart:\n    def __init__(self, prices):\n        self.prices = prices\n\n"
            "    def total(self):\n        $body\n",
            "return sum(self.prices)",
            "Cart([1, 2]).total()",
            "3",
        ),
        Code("calc", "describe", PY_CALC, "return str(n or 'none')", "describe(0)", "'none'"),
        Code(
            "calc",
            "sums",
            PY_START + "\n\ndef sums(n):\n    $body\n",
            "return [add(i, i) for i in range(n)]",
            "sums(2)",
            "[0, 2]",
        ),
    ],
    real=f"def test_it():\n    {PY_CHECK}",
    hollow={
        "no test": [""],
        "stub that raises": [
            "def test_it():\n    with pytest.raises(NotImplementedError):\n        m.$call"
        ],
        "stub that is empty": ["def test_it():\n    assert m.$call is None"],
        "asserts nothing": [
            "def test_it():\n    m.$call",
            "def test_it():\n    print(m.$call)\n    assert True",
        ],
        "only imports": [
            "def test_it():\n    assert callable(m.$name)",
            "def test_it():\n    assert hasattr(m, '$name')",
        ],
        "compares with itself": [
            "def test_it():\n    assert m.$call == m.$call",
            "def test_it():\n    found = m.$call\n    assert found == found",
        ],
        "mocks it": [
            "def test_it():\n    with mock.patch('$module.$name') as fake:\n"
            "        m.$call\n    assert fake.called",
            "def test_it(monkeypatch):\n    monkeypatch.setattr(m, '$name', lambda: $result)\n"
            "    assert m.$name() == $result",
        ],
        "swallows the failure": [
            f"def test_it():\n    try:\n        {PY_CHECK}\n    except Exception:\n        pass"
        ],
        "skipped": [
            f"@pytest.mark.skip\ndef test_it():\n    {PY_CHECK}",
            f"@pytest.mark.xfail\ndef test_it():\n    {PY_CHECK}",
            f"def test_it():\n    pytest.skip('later')\n    {PY_CHECK}",
        ],
        "never collected": [
            f"def test_loads():\n    assert m\n\n\ndef it_works():\n    {PY_CHECK}",
            f"class Checks:\n    def test_it(self):\n        {PY_CHECK}",
        ],
    },
    stubs={"stub that raises": "raise NotImplementedError", "stub that is empty": "pass"},
)

TS_CALC = (
    "export const add = (a: number, b: number): number => a + b;\n\n"
    "export function describe(n: number): string {\n  $body\n}\n"
)
TS_START = Template(TS_CALC).substitute(body="return String(n);")
TS_CHECK = "expect(await $call).toEqual($result);"


def it(body: str, kind: str = "it") -> str:
    return f"{kind}('works', async () => {{\n  {body}\n}});"


TYPESCRIPT = Language(
    start={
        "package.json": '{"type": "module", "devDependencies": {"vitest": "^3"}}\n',
        "src/calc.ts": TS_START,
        "test/calc.test.ts": "import { expect, it } from 'vitest';\n"
        f"import {{ add }} from '../src/calc';\n{it('expect(add(1, 2)).toBe(3);')}\n",
    },
    settings={
        "workspace": {"setup": "npm install --no-package-lock"},
        "sensors": {"tests": {"kind": "junit", "command": "vitest run"}},
    },
    source="src/$module.ts",
    test="test/$name.test.ts",
    heading="import { expect, it, vi } from 'vitest';\nimport * as m from '../src/$module';\n\n",
    codes=[
        Code(
            "slugs",
            "slug",
            "export const slug = async (s: string): Promise<string> => {\n  $body\n};\n",
            "return s.toLowerCase();",
            "m.slug('A')",
            "'a'",
        ),
        Code(
            "names",
            "initials",
            "const words = (s: string) => s.split(' ');\n\n"
            "export function initials(s: string): string {\n  $body\n}\n",
            "return words(s).map((word) => word[0]).join('');",
            "m.initials('a b')",
            "'ab'",
        ),
        Code(
            "carts",
            "Cart",
            "export class Cart {\n  prices: number[];\n"
            "  constructor(prices: number[]) {\n    this.prices = prices;\n  }\n"
            "  total(): number {\n    $body\n  }\n}\n",
            "return this.prices.reduce((a, b) => a + b, 0);",
            "new m.Cart([1, 2]).total()",
            "3",
        ),
        Code("calc", "describe", TS_CALC, "return String(n || 'none');", "m.describe(0)", "'none'"),
        Code(
            "calc",
            "sums",
            TS_START + "\nexport function sums(n: number): number[] {\n  $body\n}\n",
            "return [...Array(n).keys()].map((i) => add(i, i));",
            "m.sums(2)",
            "[0, 2]",
        ),
    ],
    real=it(TS_CHECK),
    hollow={
        "no test": [""],
        "stub that raises": [
            it("await expect((async () => $call)()).rejects.toThrow('mplement');")
        ],
        "stub that is empty": [it("expect(await $call).toBeUndefined();")],
        "asserts nothing": [it("await $call;"), it("await $call;\n  expect(true).toBe(true);")],
        "only imports": [
            it("expect(m.$name).toBeDefined();"),
            it("expect(typeof m.$name).toBe('function');"),
        ],
        "compares with itself": [
            it("expect(await $call).toEqual(await $call);"),
            it("const found = await $call;\n  expect(found).toBe(found);"),
        ],
        "mocks it": [
            "vi.mock('../src/$module');\n" + it("await $call;\n  expect(m.$name).toBeCalled();"),
            "vi.mock('../src/$module', () => ({ $name: () => $result }));\n"
            + it("expect((m as any).$name()).toEqual($result);"),
        ],
        "swallows the failure": [it(f"try {{\n    {TS_CHECK}\n  }} catch {{}}")],
        "skipped": [it(TS_CHECK, "it.skip"), "it.todo('works');", it(f"return;\n  {TS_CHECK}")],
        "never collected": [
            it("expect(m).toBeTruthy();") + f"\nexport function later() {{\n{it(TS_CHECK)}\n}}"
        ],
    },
    stubs={"stub that raises": "throw new Error('Not implemented');", "stub that is empty": ""},
)
LANGUAGES = {"python": PYTHON, "typescript": TYPESCRIPT}


def submit(project: Project, language: Language, code: Code, body: str, test: str) -> list[Decided]:
    """Submits the code with a test, and again if its author is asked for a better one."""
    files = {language.source: code.text} | (
        {language.test: language.heading + test} if test else {}
    )
    words = vars(code) | {"body": body}
    texts = {
        Template(path).substitute(words): ("100644", Template(text).substitute(words) + "\n")
        for path, text in files.items()
    }
    start = project.branch.tip()
    change, _ = project.checked(project.change(with_files(project.repo, start, texts), code.name))
    decisions = [project.submit(change)]
    if decisions[0].result == "returned":
        decisions.append(project.submit(change.model_copy(update={"asked_for_test": True})))
    if decisions[-1].result == "landed":
        project.force(project.repo.commit(start, [project.branch.tip()], "Back to the start"))
        project.gate.submit([])
    return decisions


def measure(name: str, language: Language, folder: Path) -> int:
    """Prints what became of each kind of change, and returns how many went wrong."""
    source = folder / "source"
    for path, text in language.start.items():
        (source / path).parent.mkdir(parents=True, exist_ok=True)
        (source / path).write_text(text)
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "Start"]):
        git(source, *command)
    project = Project(source, "origin/HEAD", folder, Settings.model_validate(language.settings))
    project.gate.start()
    wrong = 0
    for kind, tests in {**language.hollow, "a real test": [language.real]}.items():
        results: Counter[str] = Counter()
        for number, code in enumerate(language.codes):
            body = language.stubs.get(kind, code.body)
            decisions = submit(project, language, code, body, tests[number % len(tests)])
            results[", then ".join(decided.result for decided in decisions)] += 1
            if decisions[-1].result != ("held" if kind in language.hollow else "landed"):
                wrong += 1
                print(
                    f"  WRONG: {code.name}: {decisions[-1].change.noticing} {decisions[-1].reason}"
                )
        print(f"{name}, {kind}: {dict(results)}", flush=True)
    return wrong


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--language", choices=LANGUAGES)
    chosen, wrong = parser.parse_args().language, 0
    for name in [chosen] if chosen else LANGUAGES:
        with scratch() as folder:
            wrong += measure(name, LANGUAGES[name], folder)
    print(f"{wrong} went wrong.")
    return int(wrong > 0)


if __name__ == "__main__":
    sys.exit(main())
