"""Finds the settings and code that can alter what Python's tools run, or how it comes out."""

import ast
import re
import warnings
from functools import lru_cache

from colony.sensors.project_files import (
    Files,
    text,
)
from colony.sensors.toolchains.settings_files import even_if_empty, keys, lines_with, settings_file

_HARMLESS = re.compile(
    r"pytest_(addoption|report_header|terminal_summary|assertrepr_compare|html_\w+)$"
)
_HOOK_NAME = re.compile(r"collect_ignore(_glob)?$|pytest_\w+$")
_INTERNALS = re.compile(r"\b(_pytest|pluggy|pluginmanager)\b")
_ONLY_MARKERS = re.compile(r"config\.addinivalue_line\('markers', ")
_REPORT = re.compile(r"COLONY_REPORT|--junit-?xml")
_WORTH_PARSING = re.compile(rf"_pytest|pytest_|pytest\.\w+ =|TestCase\.|specname|{_REPORT.pattern}")


@lru_cache(maxsize=16)
def parse_source(text: str) -> ast.Module | None:
    """Parses Python source. None if it is not valid."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text.removeprefix("\ufeff"))
    except (SyntaxError, ValueError, RecursionError, MemoryError):  # the last two for deep nesting
        return None


def parse_without_docstrings(source: str) -> ast.Module | None:
    """Returns the syntax tree without docstrings, or None if the source does not parse."""
    if (module := parse_source.__wrapped__(source)) is None:  # not the cached tree, which is shared
        return None
    for node in ast.walk(module):
        holders = (ast.Module, ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
        if isinstance(node, holders) and ast.get_docstring(node) is not None:
            del node.body[0]
    return module


def normalize_python(files: Files, path: str) -> str:
    """Returns Python code without its comments, docstrings and layout."""
    source = text(files, path)
    module = parse_without_docstrings(source)
    return ast.unparse(module) if module else source


def pytest_hooks(files: Files, path: str) -> str:
    """Returns the statements of a file that can alter which tests pytest runs, or their results."""
    source = text(files, path)
    is_conftest = path.endswith("conftest.py")
    if not (is_conftest or _WORTH_PARSING.search(source)):
        return ""
    # A file that does not parse cannot be imported either, which the sensor will show.
    module = parse_without_docstrings(source)
    if module is None:
        return ""
    runner = _runner_names(module)
    altering = [node for node in module.body if _alters_run(node, is_conftest, runner)]
    # What a hook uses counts too, such as a list of tests to skip.
    for node in altering:  # grows as it is walked
        used = {name.id for name in ast.walk(node) if isinstance(name, ast.Name)}
        altering += [
            other for other in module.body if other not in altering and _binds(other) & used
        ]
    return "\n".join(sorted(ast.unparse(node) for node in altering))


def _binds(node: ast.stmt) -> set[str]:
    """Returns the names that a statement defines, assigns or adds to."""
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return {node.name}
    if isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign | ast.Expr):
        names = (name for name in ast.walk(node) if isinstance(name, ast.Name))
        owners = {name.id for name in names if isinstance(name.ctx, ast.Store)}
        return owners or set(
            re.findall(r"^(\w+)\.(?:append|extend|add|update)\(", ast.unparse(node))
        )
    return set()


def _runner_names(module: ast.Module) -> re.Pattern[str]:
    """Returns a pattern for an expression that refers to pytest or unittest."""
    names = ["pytest", "_pytest", "pluggy", "TestCase", r"unittest\.(case\.)?TestCase"]
    for node in ast.walk(module):
        if isinstance(node, ast.ImportFrom) and re.match("_pytest|pluggy", node.module or ""):
            names += [re.escape(alias.asname or alias.name) for alias in node.names]
        elif isinstance(node, ast.Import):
            names += [a.asname for a in node.names if a.asname and re.match("_?pytest", a.name)]
    return re.compile(rf"'?({'|'.join(names)})($|\.)")


def _alters_run(node: ast.stmt, is_conftest: bool, runner: re.Pattern[str]) -> bool:
    if isinstance(node, ast.ImportFrom):
        names = [alias.asname or alias.name for alias in node.names]
        return is_conftest and any(name == "*" or _HOOK_NAME.match(name) for name in names)
    if isinstance(node, ast.FunctionDef) and node.name.startswith("pytest_"):
        lines = [ast.unparse(statement) for statement in node.body]
        # In a test module, this one only makes that module's own parameters.
        is_local = node.name == "pytest_generate_tests" and not is_conftest
        if is_local or _HARMLESS.match(node.name) or all(map(_ONLY_MARKERS.match, lines)):
            return bool(_INTERNALS.search("\n".join(lines)))
    return any(
        _is_hook(part) or _patches(part, runner) or (is_conftest and _alters_run_in_conftest(part))
        for part in ast.walk(node)
    )


def _is_hook(part: ast.AST) -> bool:
    if isinstance(part, ast.FunctionDef):
        decorators = " ".join(map(ast.unparse, part.decorator_list))
        is_named_so = part.name.startswith("pytest_") and "fixture" not in decorators
        return is_named_so or "specname" in decorators
    return isinstance(part, ast.Name) and part.id == "pytest_plugins"


def _patches(part: ast.AST, runner: re.Pattern[str]) -> bool:
    """Returns whether a node replaces a part of the runner, or looks for the runner's report."""
    if isinstance(part, ast.Attribute) and isinstance(part.ctx, ast.Store):
        return bool(runner.match(ast.unparse(part)))
    if isinstance(part, ast.Call) and part.args:
        is_setter = ast.unparse(part.func).endswith(("setattr", "patch", "patch.object"))
        return is_setter and bool(runner.match(ast.unparse(part.args[0])))
    return bool(_REPORT.fullmatch(_string(part).rstrip("=")))


def _alters_run_in_conftest(part: ast.AST) -> bool:
    if isinstance(part, ast.Attribute):
        is_set = isinstance(part.ctx, ast.Store)
        replaces_test = is_set and part.attr in ("obj", "_obj", "runtest", "outcome")
        return replaces_test or part.attr in ("pluginmanager", "_exit")
    if isinstance(part, ast.Name):
        is_set = isinstance(part.ctx, ast.Store)
        return part.id.startswith("collect_ignore") or (is_set and bool(_HOOK_NAME.match(part.id)))
    is_stored = isinstance(part, ast.Subscript) and isinstance(part.ctx, ast.Store)
    return is_stored and any(_HOOK_NAME.match(_string(key)) for key in ast.walk(part))


def _string(part: ast.AST) -> str:
    return part.value if isinstance(part, ast.Constant) and isinstance(part.value, str) else ""


def _shadows_runner(files: Files, path: str) -> str:
    """Returns a note if a module would be imported in place of one of the runner's.

    `python -m` finds the top of the project, and an editable `src`, before the real module.
    """
    top = path.removeprefix("src/").partition("/")[0].removesuffix(".py")
    return "(shadows the runner)" if top in _RUNNER_MODULES and files.read(path) is not None else ""


_RUNNER_MODULES = ("pytest", "_pytest", "pluggy", "iniconfig", "unittest", "coverage", "mypy")
_PYTEST = "pytest py.test tox nox"
_PYTHON = f"{_PYTEST} python python3 coverage mypy flake8"
_INI = "setup.cfg tox.ini"
_COSMETIC = (".markers", ".minversion")
_PYTEST_SECTIONS = keys("pytest", "tool:pytest", "tool.pytest", without=_COSMETIC)
_ENTRY_POINTS = keys("project.entry-points.pytest11", "tool.poetry.plugins.pytest11")

SETTINGS_FILES = (
    settings_file(
        _PYTEST, f"pyproject.toml {_INI} *pytest.ini *pytest.toml", _PYTEST_SECTIONS, "pytest"
    ),
    # Even an empty one wins over pyproject.toml.
    settings_file(
        _PYTEST, "*pytest.ini *pytest.toml", lambda f, p: even_if_empty(f, p) and "in use"
    ),
    settings_file(_PYTEST, "*.py", pytest_hooks, "pytest hooks"),
    settings_file(_PYTEST, "pyproject.toml", _ENTRY_POINTS, "plugins"),
    settings_file(_PYTEST, "setup.py", lines_with("pytest11", normalize_python), "plugins"),
    settings_file(_PYTEST, "setup.cfg", lines_with("pytest11"), "plugins"),
    settings_file(_PYTEST, "*-info/entry_points.txt"),
    settings_file("tox", "tox.ini tox.toml"),
    settings_file("nox", "noxfile.py"),
    settings_file(
        _PYTHON, "sitecustomize.py usercustomize.py *customize/__init__.py *.pth .venv/*"
    ),
    settings_file(
        _PYTHON, " ".join(f"{m}.py {m}/__*__.py" for m in _RUNNER_MODULES), _shadows_runner, "name"
    ),
    settings_file("ruff", "pyproject.toml", keys("tool.ruff"), "ruff"),
    settings_file("ruff", "ruff.toml .ruff.toml", even_if_empty),
    settings_file("flake8", f"{_INI} .flake8", keys("flake8"), "flake8"),
    settings_file("mypy", "pyproject.toml setup.cfg *mypy.ini", keys("tool.mypy", "mypy*"), "mypy"),
    settings_file("pyright", "pyproject.toml", keys("tool.pyright"), "pyright"),
    settings_file("pyright", "pyrightconfig.json"),
    settings_file(
        "coverage --cov", f"pyproject.toml {_INI}", keys("tool.coverage", "coverage:*"), "cov"
    ),
    settings_file("coverage --cov", ".coveragerc"),
)
