"""Reads the tests in a Python file."""

import ast
import re
import sys
from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import TYPE_CHECKING

from colony.holds.cases import CHECKER, Assertion, Body, Case, ParsedFile
from colony.holds.tolerances import tolerance
from colony.sensors import syntax
from colony.sensors.toolchains.python_settings import parse_source

if TYPE_CHECKING:
    from tree_sitter import Node

FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef
Tables = Mapping[str, ast.expr]

_RAISING = ("raises", "warns", "deprecated_call", "fail")
_LOOSE = ("True", "False", "In", "Not", "Greater", "Less", "Instance", "Regex")
_LEAVING = ("skip", "skipTest", "xfail", "exit", "_exit")
_PATCHING = ("setattr", "patch", "object", "setitem")
_SAME_ROWS = ("enumerate", "sorted", "list", "tuple", "reversed")
_CATCHING = ("suppress", "raises", "assertRaises")
_ANY_FAILURE = {"Exception", "BaseException", "AssertionError"}
_BUILT_IN = ("len", "str", "int", "bool", "list", "sum", "abs", "print", "isinstance", "range")


def read(path: str, text: str) -> ParsedFile:
    """Returns the tests and helpers in a Python file, and the parts that could not be read."""
    if module := parse_source(text):
        return ParsedFile(_cases(path, text, module), [])
    # The project's Python may be newer than Colony's, so the rest of the file is still read.
    lines, unreadable = text.split("\n"), []
    root = syntax.parse(".py", text)
    for first, last in _invalid_statements(root, lines) if root else ():
        unreadable.append("\n".join(lines[first : last + 1]))
        indent = lines[first].removesuffix(lines[first].lstrip())
        lines[first : last + 1] = [f"{indent}pass", *[""] * (last - first)]
    module = parse_source("\n".join(lines))
    return ParsedFile(_cases(path, text, module), unreadable) if module else ParsedFile([], [text])


def _invalid_statements(node: "Node", lines: Sequence[str]) -> Iterator[tuple[int, int]]:
    """Yields the first and last row of each smallest statement that Python does not accept."""
    for statement in syntax.parts(node):
        first, last = statement.start_point[0], statement.end_point[0]
        if parse_source.__wrapped__(_as_block(lines[first : last + 1])):
            continue
        for block in syntax.words(statement, ["block"])[1]:
            yield from _invalid_statements(block, lines)
        # The caller has replaced those by now, so what still fails is the statement's own.
        if not parse_source.__wrapped__(_as_block(lines[first : last + 1])):
            yield first, last


def _as_block(lines: Sequence[str]) -> str:
    return "\n".join(["if 1:", *lines] if lines and lines[0][:1].isspace() else lines)


def _cases(path: str, text: str, module: ast.Module) -> list[Case]:
    lines = text.split("\n")

    def text_of(*parts: ast.expr | ast.stmt) -> list[str]:
        return [row for part in parts for row in lines[part.lineno - 1 : part.end_lineno]]

    helpers = {node.name: node for _, node in _functions(module.body, ()) if not _is_test(node)}
    owners: list[ast.Module | ast.ClassDef] = [module, *_classes(module)]
    declared: dict[ast.AST, dict[str, ast.expr]]
    declared = {owner: _values(owner.body) for owner in owners}
    sources = {
        value: "\n".join(text_of(value))
        for values in declared.values()
        for value in values.values()
    }
    found = {}
    for classes, node in _functions(module.body, ()):
        marks = [mark for owner in (*classes, node) for mark in owner.decorator_list]
        marks += _module_marks(module)
        source = "\n".join(text_of(*marks, node))
        tables = ChainMap(*(declared[owner] for owner in (*reversed(classes), module)))
        named = dict.fromkeys(re.findall(r"\w+", source) if sources else ())
        used = {name: tables[name] for name in named if name in tables}
        scope = "::".join(owner.name for owner in classes)
        read = partial(_body, node, marks, helpers, used)
        context = tuple(sources[value] for value in used.values())
        found[scope, node.name] = Case(
            path, scope, node.name, _is_test(node), source, read, context
        )
    for name, assignment in _reassigned(module):
        shown = "\n".join(text_of(assignment))
        if case := found.get(("", name)):
            case.source, case.read = shown, partial(Body, [])
        elif "." in name:
            found["", name] = Case(path, "", name, False, shown, partial(Body, [shown]))
    return list(found.values())


def _classes(owner: ast.Module | ast.ClassDef) -> Iterator[ast.ClassDef]:
    for node in owner.body:
        if isinstance(node, ast.ClassDef):
            yield from (node, *_classes(node))


def _values(body: Sequence[ast.stmt]) -> dict[str, ast.expr]:
    """Returns the tables and numbers that the statements give names to."""
    found = {}
    for node in body:
        if isinstance(node, ast.Assign | ast.AnnAssign) and (value := node.value):
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            if isinstance(value, ast.Constant | ast.BinOp) or _rows(value, {}) is not None:
                found[last_name(target)] = value
    return found


def _reassigned(module: ast.Module) -> Iterator[tuple[str, ast.Assign]]:
    """Yields each test, and each function of any module, that an assignment replaces."""
    defined = {node.name for node in module.body if isinstance(node, FunctionNode)}
    ours = sys.stdlib_module_names | defined
    for node in module.body:
        if isinstance(node, ast.Assign):
            function = (
                isinstance(node.value, ast.Lambda) or getattr(node.value, "id", "") in defined
            )
            for name in map(ast.unparse, node.targets):
                root, dot, _ = name.partition(".")
                patches_module = dot and function and root not in ours
                replaces_own = not dot and (function or name.startswith("test"))
                if patches_module or replaces_own:
                    yield name, node


def _is_test(node: FunctionNode) -> bool:
    return node.name.startswith("test") and "fixture" not in map(last_name, node.decorator_list)


@lru_cache(maxsize=4)
def _module_marks(module: ast.Module) -> list[ast.expr]:
    assigned = [node for node in module.body if isinstance(node, ast.Assign)]
    values = [node.value for node in assigned if last_name(node.targets[0]) == "pytestmark"]
    return [mark for value in values for mark in getattr(value, "elts", [value])]


def _functions(
    body: Sequence[ast.stmt], classes: tuple[ast.ClassDef, ...]
) -> Iterator[tuple[tuple[ast.ClassDef, ...], FunctionNode]]:
    for node in body:
        if isinstance(node, FunctionNode):
            yield classes, node
        elif isinstance(node, ast.ClassDef):
            yield from _functions(node.body, (*classes, node))


def last_name(node: ast.AST) -> str:
    """Returns the last name of an expression: `c` of `a.b.c` or of `a.b.c(...)`."""
    node = node.func if isinstance(node, ast.Call) else node
    return str(getattr(node, "attr", None) or getattr(node, "id", ""))


def _rows(node: ast.expr, tables: Tables) -> int | None:
    """Counts a table's unskipped rows, if it is written out here or under a name."""
    if isinstance(node, ast.Call) and node.args and last_name(node) in _SAME_ROWS:
        return _rows(node.args[0], tables)
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        node = node.func.value if node.func.attr == "items" else node
    node = tables.get(last_name(node), node) if isinstance(node, ast.Name | ast.Attribute) else node
    rows = node.keys if isinstance(node, ast.Dict) else getattr(node, "elts", [None])
    if any(row is None or isinstance(row, ast.Starred) for row in rows):
        return None
    return sum(not _is_skipped_row(row) for row in rows)


def _is_skipped_row(row: ast.expr | None) -> bool:
    marks = [k.value for k in getattr(row, "keywords", ()) if k.arg == "marks"]
    return any(last_name(m) in ("skip", "xfail") for v in marks for m in getattr(v, "elts", [v]))


def _names_any_failure(types: Sequence[ast.expr | None]) -> bool:
    """Returns whether these exception types catch a failed assertion. None is a bare `except`."""
    each = [one for given in types for one in getattr(given, "elts", [given])]
    return any(one is None or last_name(one) in _ANY_FAILURE for one in each)


def _swallows(handler: ast.ExceptHandler) -> bool:
    fails = any(
        isinstance(node, ast.Raise)
        or (isinstance(node, ast.Expr) and last_name(node.value) == "fail")
        or (isinstance(node, ast.Assert) and _truth(node.test) is False)
        for node in handler.body
    )
    return not fails and _names_any_failure([handler.type])


def _body(
    node: FunctionNode,
    marks: Sequence[ast.expr],
    helpers: Mapping[str, FunctionNode],
    tables: Tables,
) -> Body:
    statements = node.body[1:] if ast.get_docstring(node) is not None else node.body
    body = Body([ast.unparse(statement) for statement in statements])
    body.fixtures = [argument.arg for argument in node.args.args]
    # A table that starts empty inside the function is filled as it runs.
    own = {name: value for name, value in _values(statements).items() if _rows(value, {}) != 0}
    reader, certain = _Reader(body, helpers, {**tables, **own}), True
    for mark in marks:
        name, given = last_name(mark), getattr(mark, "args", [])
        always = name in ("skipif", "skipIf") and given and _truth(given[0])
        if always or name in ("skip", "expectedFailure") or (name == "xfail" and not given):
            return body
        if name == "parametrize":
            by_name = [k.value for k in getattr(mark, "keywords", ()) if k.arg == "argvalues"]
            for table in given[1:2] or by_name:
                body.runs *= reader.size(table)
        if name in _PATCHING and isinstance(mark, ast.Call):
            body.replaces |= _patched(mark)
        certain &= name not in helpers
    reader.block(statements, certain)
    return body


def _truth(node: ast.AST) -> bool | None:
    """Returns a condition's value if its text alone decides it, and otherwise None."""
    try:
        return bool(ast.literal_eval(node))
    except (ValueError, TypeError):
        return None


def _patched(call: ast.Call) -> set[str]:
    names = [a.value for a in call.args[:2] if isinstance(a, ast.Constant)]
    return {str(name).rpartition(".")[2] for name in names[:1]}


def _cannot_fail(test: ast.AST) -> bool:
    if isinstance(test, ast.BoolOp) and isinstance(test.op, ast.Or):
        return any(map(_cannot_fail, test.values))
    if isinstance(test, ast.Compare) and ast.dump(test.left) == ast.dump(test.comparators[0]):
        return True
    if isinstance(test, ast.Tuple):
        return bool(test.elts)
    return _truth(test) is not False and not any(isinstance(n, ast.Name) for n in ast.walk(test))


def _is_exact(test: ast.expr) -> bool:
    if isinstance(test, ast.BoolOp):
        return (any if isinstance(test.op, ast.And) else all)(map(_is_exact, test.values))
    if isinstance(test, ast.Compare) and isinstance(test.ops[0], ast.Eq | ast.Is):
        return last_name(test.left) != "type" and last_name(test.comparators[0]) != "ANY"
    return False


class _Reader:
    """Follows a function's statements, and those of the helpers that it calls."""

    def __init__(self, body: Body, helpers: Mapping[str, FunctionNode], tables: Tables) -> None:
        self.body, self.helpers, self.tables = body, helpers, tables
        self.budget = 50
        """How many more calls of helpers it may follow."""
        self.times, self.caught = 1, False
        self.numbers = {
            name: ast.unparse(value)
            for name, value in tables.items()
            if isinstance(value, ast.Constant | ast.BinOp)
        }
        self.inside: list[str] = []

    def size(self, table: ast.expr) -> int:
        """Returns how many rows a table has, or 1 after noting that they cannot be counted."""
        rows = _rows(table, self.tables)
        self.body.unsized += rows is None
        return 1 if rows is None else rows

    def block(self, statements: Sequence[ast.stmt], certain: bool) -> bool:
        """Reads the statements, and returns whether the test may end among them."""
        may_end = False
        for node in statements:
            may_end |= self.statement(node, certain and not may_end)
            skips = isinstance(node, ast.Expr) and last_name(node.value) in _LEAVING
            if skips or isinstance(node, ast.Return | ast.Continue | ast.Break):
                return True
        return may_end

    def guarded(self, statements: Sequence[ast.stmt], certain: bool, swallows: bool) -> bool:
        """Reads a block as `block` does, inside something that may swallow its failures."""
        outside, self.caught = self.caught, self.caught or swallows
        ends = self.block(statements, certain and not swallows)
        self.caught = outside
        return ends

    def statement(self, node: ast.stmt, certain: bool) -> bool:
        match node:
            case ast.If() | ast.While() | ast.For() | ast.AsyncFor():
                loop = isinstance(node, ast.For | ast.AsyncFor)
                head = node.iter if isinstance(node, ast.For | ast.AsyncFor) else node.test
                self.expression(head, certain)
                truth, outside = _truth(head), self.times
                if loop:
                    self.times *= self.size(head)
                ends = truth is not False and self.block(
                    node.body, certain and (loop or bool(truth))
                )
                self.times = outside
                return self.block(node.orelse, False) or ends
            case ast.Try() | ast.TryStar():
                returns = any(isinstance(last, ast.Return) for last in node.finalbody)
                swallows = returns or any(map(_swallows, node.handlers))
                ends = self.guarded(node.body, certain, swallows)
                for handler in node.handlers:
                    ends |= self.block(handler.body, False)
                return self.block(node.orelse + node.finalbody, certain) or ends
            case ast.With() | ast.AsyncWith():
                for item in node.items:
                    self.expression(item.context_expr, certain)
                managers = [item.context_expr for item in node.items]
                catching = [m for m in managers if last_name(m) in _CATCHING]
                types = [given for m in catching for given in getattr(m, "args", ())]
                return self.guarded(node.body, certain and not catching, _names_any_failure(types))
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                self.body.replaces.add(node.name)
                # Called by the code under test, perhaps, so its assertions may run.
                self.block(node.body, False)
                return False
            case ast.Assert(test=test) if not _cannot_fail(test):
                both = isinstance(test, ast.BoolOp) and isinstance(test.op, ast.And)
                for part in test.values if both and isinstance(test, ast.BoolOp) else [test]:
                    self.body.checks.append(self.found(part, _is_exact(part), certain))
            case ast.Assign(targets=targets, value=value):
                names = {last_name(t) for t in targets if isinstance(t, ast.Attribute)}
                self.body.replaces |= (
                    {*map(last_name, targets)} if isinstance(value, ast.Lambda) else names
                )
        self.expression(node, certain)
        return False

    def expression(self, node: ast.AST, certain: bool) -> None:
        for call in ast.walk(node):
            if not isinstance(call, ast.Call):
                continue
            name = last_name(call)
            if name in self.helpers and name not in self.inside and self.budget:
                self.budget -= 1
                self.inside.append(name)
                self.block(self.helpers[name].body, certain)
                self.inside.pop()
            elif name in _RAISING or (CHECKER.match(name) and call is getattr(node, "value", None)):
                self.check(call, name, certain)
            elif name in _PATCHING:
                self.body.replaces |= _patched(call)
            elif name not in _BUILT_IN + _LEAVING:
                self.body.calls.add(name)
                self.body.invokes.append(
                    (name, Assertion("", False, certain, self.times, self.caught))
                )

    def check(self, call: ast.Call, name: str, certain: bool) -> None:
        given = [ast.unparse(argument) for argument in call.args]
        same = len(given) == 2 and given[0] == given[1]
        constant = name.startswith("assert") and given and all(map(_cannot_fail, call.args))
        if not same and not (constant and "called" not in name and len(self.body.calls) == 0):
            loose = any(word in name for word in _LOOSE) or given[:1] == ["Exception"]
            self.body.checks.append(check := self.found(call, not loose, certain))
            self.body.invokes.append((name, check))

    def found(self, node: ast.expr, exact: bool, certain: bool) -> Assertion:
        text = ast.unparse(node)
        check = Assertion.of(text, exact, tolerance(text, self.numbers))
        return replace(check, certain=certain, caught=self.caught, times=self.times)
