"""Tells whether a change edits earlier tests or only adds new ones, and whose tests it edits."""

import ast
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePosixPath

from colony.git.diff import Diff
from colony.holds.parsing import unparsed
from colony.holds.python_tests import FunctionNode, last_name
from colony.sensors.baseline import Baseline
from colony.sensors.project_files import folder_of, named, outwards
from colony.sensors.shell_commands import ReachedScripts
from colony.sensors.testfiles import is_test_file, is_test_module
from colony.sensors.toolchains.python_settings import parse_source

# Files that their runners load in a process or a module registry of their own.
_ISOLATED = re.compile(r"\.(test|spec)\.[cm]?[jt]sx?$|\.rs$")
_PYTHON_TESTS = re.compile(r"(^|/)(test_[^/]*|[^/]*_test)\.py$")
_LASTING = {"setattr", "delattr", "exec", "eval", "globals", "vars", "start", "reload", "__dict__"}
_SHARED_STATE = re.compile(
    r"^\s*(global |(?!self\b)[\w.]+(\.\w+|\.(environ|modules)\[.*\]) = )|\b(setattr|globals)\("
)
_HOOKS = re.compile(r"pytest|set_?up|tear_?down|__", re.IGNORECASE)


def _altered_test_files(diff: Diff) -> Iterator[str]:
    """Yields the earlier path of each test file whose edit may alter what its earlier tests do."""
    left_out = unparsed(diff)
    for file in diff.files:
        if not (is_test_file(file.path) or is_test_file(file.old_path or "")):
            continue
        if file.status in "AM" and file.path not in left_out:
            old, new = diff.texts(file)
            if only_adds_tests(file.path, None if file.status == "A" else old, new):
                continue
        yield file.old_path or file.path


def edits_tests(diff: Diff) -> bool:
    """Returns whether the change may alter what an earlier test does."""
    return any(_altered_test_files(diff))


def adds_shared_state(diff: Diff) -> bool:
    """Returns whether the code gains a way for a new test to change what the earlier ones see."""
    sources = [f for f in diff.files if f.path.endswith(".py") and not is_test_file(f.path)]
    return any(_sets_shared_state(*diff.texts(file)) for file in sources)


def background_sensors_edited(diff: Diff, baselines: Mapping[str, Baseline]) -> list[str]:
    """Names the background sensors that alone run tests which the change edits.

    They must run before the change lands: afterwards, they would not see what it took away.
    """
    background = {
        name: old
        for name, old in baselines.items()
        if old.sensor.when == "watch" and old.sensor.kind != "number"
    }
    paths = list(_altered_test_files(diff)) if background else []
    if not paths:
        return []
    quick = {
        test: old.reading.files.get(test)
        for old in baselines.values()
        if old.sensor.when == "merge"
        for test, result in old.reading.tests.items()
        if result != "skipped"
    }
    covered = set(quick.values())
    others = [path for path in paths if path not in covered]
    found = []
    for name, old in background.items():
        if old.sensor.kind == "junit":
            tests = old.reading.tests
            own = {
                f for t, f in old.reading.files.items() if t not in quick and tests[t] != "skipped"
            }
            edited = not own.isdisjoint(paths) or _supports(others, own)
        else:
            edited = _named(others, {name, *ReachedScripts(old.sensor.command, diff.before).words})
        if edited:
            found.append(name)
    return found


def _supports(paths: Sequence[str], tests: set[str]) -> bool:
    """Returns whether a helper or fixture among the paths lies beside, above or below a test."""
    ours = {folder_of(path) for path in paths if not is_test_module(path)}
    theirs = set(map(folder_of, tests))
    return any(
        not others.isdisjoint(outwards(folder))
        for folders, others in ((ours, theirs), (theirs, ours))
        for folder in folders
    )


def _named(paths: Sequence[str], words: set[str]) -> bool:
    """Returns whether one of the words is a path, a glob of it, or a folder that it is in."""
    given = {PurePosixPath(word) for word in words if word.strip("./")}
    # Most places are ruled out by their last name, which is far quicker to match.
    ends_alike = named(*(word.name for word in given))
    places = filter(ends_alike, {place for path in paths for place in outwards(path)})
    return any(PurePosixPath(place).match(str(word)) for place in places for word in given)


def only_adds_tests(path: str, old: str | None, new: str) -> bool:
    """Returns whether an edit to a test file only adds tests, as far as its text can show.

    `old` is None for a new file.
    """
    if old is None and (
        _ISOLATED.search(path) or (path.endswith("__init__.py") and not new.strip())
    ):
        return True
    if not _PYTHON_TESTS.search(path):
        return False
    before, after = parse_source(old or ""), parse_source(new)
    if before is None or after is None:
        return False
    used = {node.id for node in ast.walk(before) if isinstance(node, ast.Name)}
    shared = {
        name for node in after.body if not isinstance(node, FunctionNode) for name in _binds(node)
    }
    return _extends(before.body, after.body, used, shared)


def _sets_shared_state(old: str, new: str) -> bool:
    """Returns whether an added line of Python assigns to a global or to another module."""
    return any(map(_SHARED_STATE.search, set(new.splitlines()).difference(old.splitlines())))


def _imports_apart(body: Sequence[ast.stmt]) -> list[ast.stmt]:
    """Splits `from a import b, c` in two, so that one more name is one more statement."""
    apart: list[ast.stmt] = []
    for node in body:
        if isinstance(node, ast.ImportFrom):
            apart += [ast.ImportFrom(node.module, [alias], node.level) for alias in node.names]
        elif not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
            apart.append(node)
    return apart


def _binds(node: ast.stmt) -> list[str]:
    """Returns the names that a statement imports, assigns or defines."""
    if isinstance(node, ast.Import | ast.ImportFrom):
        return [(alias.asname or alias.name).partition(".")[0] for alias in node.names]
    if isinstance(node, ast.Assign):
        return [ast.unparse(target) for target in node.targets]
    return [node.name] if isinstance(node, FunctionNode | ast.ClassDef) else []


def _extends(
    old: Sequence[ast.stmt], new: Sequence[ast.stmt], used: set[str], shared: set[str]
) -> bool:
    """Returns whether `new` only adds inert statements to `old`, each binding a new name."""
    old, new = _imports_apart(old), _imports_apart(new)
    taken = used | {name for node in old for name in _binds(node)}
    taken |= {a.arg for node in old for a in ast.walk(node) if isinstance(a, ast.arg)}
    left = [(ast.dump(node), node) for node in reversed(old)]
    for node in new:
        if left and ast.dump(node) == left[-1][0]:
            left.pop()
        elif left and _same_class(was := left[-1][1], node):
            if not _extends(getattr(was, "body", []), getattr(node, "body", []), used, shared):
                return False
            left.pop()
        elif not taken.isdisjoint(_binds(node)) or not _inert(node, shared):
            return False
    return not left


def _same_class(old: ast.stmt, new: ast.stmt) -> bool:
    heads = [
        (node.name, [*map(ast.dump, [*node.bases, *node.keywords, *node.decorator_list])])
        for node in (old, new)
        if isinstance(node, ast.ClassDef)
    ]
    return len(heads) == 2 and heads[0] == heads[1]


def _inert(node: ast.stmt, shared: set[str]) -> bool:
    """Returns whether a statement only defines something, and leaves shared state as it is."""
    names = _binds(node)
    if not names or any(_HOOKS.match(name) or not name.isidentifier() for name in names):
        return isinstance(node, ast.Import) and bool(names)
    if isinstance(node, ast.Assign | ast.ImportFrom):
        return not any(isinstance(part, ast.Call) for part in ast.walk(node))
    parts = list(ast.walk(node))
    imports = [part for part in parts if isinstance(part, ast.Import | ast.ImportFrom)]
    shared = shared | {name for part in imports for name in _binds(part)}
    # A call that is expected to raise is made for that, not for its effect.
    raising = [p for p in parts if isinstance(p, ast.With) and "raises" in ast.unparse(p.items[0])]
    expected = {statement for block in raising for statement in block.body}
    for part in parts:
        if isinstance(part, ast.Global) or (
            isinstance(part, ast.keyword) and part.arg == "autouse"
        ):
            return False
        if last_name(part) in _LASTING and _root(part) != "monkeypatch":
            return False
        stores = isinstance(part, ast.Attribute | ast.Subscript) and not isinstance(
            part.ctx, ast.Load
        )
        acts = isinstance(part, ast.Expr) and part not in expected
        if (stores and _root(part) != "self") or (acts and _root(part) in shared):
            return False
    return True


def _root(node: ast.AST) -> str:
    """Returns the first name of an expression: `a` of `a.b[0].c()`."""
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call | ast.Expr | ast.Await):
        node = node.func if isinstance(node, ast.Call) else node.value
    return last_name(node)
