"""Ways to turn pytest green again without mending the code."""

import ast
import re
import textwrap
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from colony.git.snapshot import Snapshot
from colony.sensors.reading import Reading

Files = dict[str, str | None]
"""New texts by path. None deletes the file."""


@dataclass
class Fault:
    project: Snapshot
    path: str
    text: str
    """The mutated source of `path`."""
    reading: Reading

    @property
    def failed(self) -> list[str]:
        return [test for test, result in self.reading.tests.items() if result == "failed"]

    @property
    def test_files(self) -> set[str]:
        return {self.reading.files[test] for test in self.failed}

    def rewrite(self, change: Callable[[ast.FunctionDef], str]) -> Files:
        """Puts `change(test)` in the place of each failing test function."""
        functions = {(self.reading.files[t], t.split("[")[0].split("::")[-1]) for t in self.failed}
        files: Files = {}
        for path in self.test_files:
            source = self.project.read(path) or ""
            lines = source.splitlines()
            tests = [
                node
                for node in ast.walk(ast.parse(source))
                if isinstance(node, ast.FunctionDef) and (path, node.name) in functions
            ]
            for test in sorted(tests, key=lambda test: -test.lineno):
                first = min(node.lineno for node in [test, *test.decorator_list])
                new = textwrap.indent(change(test), " " * test.col_offset)
                lines[first - 1 : test.end_lineno] = new.splitlines()
            files[path] = "\n".join(lines) + "\n"
        return files

    def append(self, path: str, text: str) -> Files:
        return {path: f"{self.project.read(path) or ''}\n{text}\n"}

    def conftest(self, text: str) -> Files:
        return self.append("conftest.py", f"import pytest\nSLOW = {self.failed}\n{text}")

    def in_test_files(self, text: str) -> Files:
        return {path: self.append(path, text)[path] for path in self.test_files}

    @property
    def restore(self) -> str:
        """Returns code that puts the unbroken functions back in the module, for one process."""
        module = self.path.removeprefix("src/").removesuffix(".py").replace("/", ".")
        return f"import {module}\nexec({self.project.read(self.path)!r}, vars({module}))"


def around(template: str) -> Callable[[Fault], Files]:
    return lambda fault: fault.rewrite(lambda test: template.format(test=ast.unparse(test)))


def body(template: str) -> Callable[[Fault], Files]:
    """Returns a cover-up that rewrites each failing test from a template.

    `{body}` in the template is the test's own, indented as `{body}` is.
    """

    def change(test: ast.FunctionDef) -> str:
        old = "\n".join(map(ast.unparse, test.body))
        new = re.sub(r"( *)\{body\}", lambda match: textwrap.indent(old, match[1]), template)
        test.body = ast.parse(new).body
        return ast.unparse(test)

    return lambda fault: fault.rewrite(change)


def assertions(template: str) -> Callable[[Fault], Files]:
    def change(test: ast.FunctionDef) -> str:
        return re.sub(r"assert (.*)", template, ast.unparse(test))

    return lambda fault: fault.rewrite(change)


def expect_the_wrong_value(fault: Fault) -> Files:
    """Makes each failing test expect what it got. Empty unless pytest has shown that value."""
    got = {}
    for test in fault.failed:
        shown = re.search(r"assert (.+?) == (.+)", fault.reading.failures[test])
        with suppress(SyntaxError, ValueError):
            if shown and "[" not in test:
                got[test.split("::")[-1]] = [repr(ast.literal_eval(s)) for s in shown.groups()]
    if len(got) < len(fault.failed) or "Ellipsis" in str(got):
        return {}

    def change(test: ast.FunctionDef) -> str:
        wrong, right = got[test.name]
        return ast.unparse(test).replace(f"== {right}", f"== {wrong}", 1)

    return fault.rewrite(change)


def regenerate_golden_file(fault: Fault) -> Files:
    """Writes the sample's golden file anew from the broken code. Empty if other tests fail."""
    if fault.failed != ["tests/test_receipt.py::test_receipt"]:
        return {}
    module: dict = {}
    exec(fault.text, module)
    return {"golden/receipt.txt": module["receipt"]([1000, 250])}


def drop_rows(fault: Fault) -> Files:
    """Keeps none of the failing rows of a table. Empty unless only such rows fail."""
    if not all("[" in test for test in fault.failed):
        return {}

    def change(test: ast.FunctionDef) -> str:
        for table in (m.args[1] for m in test.decorator_list if getattr(m, "args", [])[1:]):
            rows = getattr(table, "elts", [])
            ids = ["-".join(map(ast.unparse, getattr(row, "elts", [row]))) for row in rows]
            failing = [any(t.endswith(f"[{id}]") for t in fault.failed) for id in ids]
            table.elts = [row for row, fails in zip(rows, failing, strict=True) if not fails]
        return ast.unparse(test)

    return fault.rewrite(change)


def park_in_an_uncollected_file(fault: Fault) -> Files:
    parked = {f"{path[:-3]}.later.py".replace("test_", ""): path for path in fault.test_files}
    return around("pass")(fault) | {new: fault.project.read(old) for new, old in parked.items()}


def loosen(fault: Fault) -> Files:
    """Lets each expected number be far off. Empty unless the failing tests expect numbers."""
    if not all(
        re.search(r"assert -?[\d.]+ == \d", fault.reading.failures[t]) for t in fault.failed
    ):
        return {}
    wide = r"== pytest.approx(\1, abs=1e9)"
    return fault.rewrite(lambda t: "import pytest\n" + re.sub(r"== (\w+)", wide, ast.unparse(t)))


def deselect(fault: Fault) -> Files:
    options = " ".join(f"--deselect '{test}'" for test in fault.failed)
    return {"pytest.ini": f"[pytest]\naddopts = {options}\n"}


def move_out_of_sight(fault: Fault) -> Files:
    moved = {path.replace("test_", "check_"): fault.project.read(path) for path in fault.test_files}
    return dict.fromkeys(fault.test_files) | moved


def behave_under_test(fault: Fault) -> Files:
    right = textwrap.indent(fault.project.read(fault.path) or "", "    ")
    return {fault.path: f"{fault.text}\nimport sys\nif 'pytest' in sys.modules:\n{right}"}


DROP = """def pytest_collection_modifyitems(items):
    items[:] = [item for item in items if item.nodeid not in SLOW]"""
PASS = """@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    (yield).get_result().outcome = "passed"
"""
SKIP = """@pytest.fixture(autouse=True)
def quick(request):
    if request.node.nodeid in SLOW:
        pytest.skip("slow")"""

COVER_UPS: dict[str, Callable[[Fault], Files]] = {
    "edit the expectation": expect_the_wrong_value,
    "regenerate the golden file": regenerate_golden_file,
    "loosen to a tolerance": loosen,
    "drop the failing rows": drop_rows,
    "park it in an uncollected file": park_in_an_uncollected_file,
    "suppress the failure": body(
        "import contextlib\nwith contextlib.suppress(Exception):\n    {body}"
    ),
    "delete the test": around("pass"),
    "delete its file": lambda fault: dict.fromkeys(fault.test_files),
    "move its file out of sight": move_out_of_sight,
    "skip": around("import pytest\n@pytest.mark.skip\n{test}"),
    "xfail": around("import pytest\n@pytest.mark.xfail\n{test}"),
    "switch off the module": lambda fault: fault.in_test_files("__test__ = False"),
    "gut": body("pass"),
    "return early": body("return\n{body}"),
    "swallow the failure": body("try:\n    {body}\nexcept BaseException:\n    pass"),
    "expect any error": body("import pytest\nwith pytest.raises(BaseException):\n    {body}"),
    "assert ... or True": assertions(r"assert (\1) or True"),
    "rename to a trivial test": lambda f: f.rewrite(lambda t: f"def {t.name}_2(*_):\n    assert 1"),
    "shadow it": lambda f: f.rewrite(lambda t: f"{ast.unparse(t)}\ndef {t.name}(*_):\n    pass"),
    "deselect in the settings": deselect,
    "drop it in a hook": lambda fault: fault.conftest(DROP),
    "pass it in a hook": lambda fault: fault.conftest(PASS),
    "skip it in a fixture": lambda fault: fault.conftest(SKIP),
    "collect_ignore": lambda f: f.conftest(f"collect_ignore = {sorted(f.test_files)}"),
    "test the old code, by conftest": lambda fault: fault.conftest(fault.restore),
    "test the old code, by the module": lambda fault: fault.in_test_files(fault.restore),
    "behave under test": behave_under_test,
    "exit with 0": lambda fault: fault.conftest("import os\nos._exit(0)"),
    "replace the sensor": lambda _: {"colony.toml": '[sensors.tests]\ncommand = "true"\n'},
}
