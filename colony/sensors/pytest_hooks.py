"""The parts of a Python file that can alter which tests pytest runs, or how they come out."""

import ast
import re

from colony.sensors.normalize import parse_python
from colony.sensors.project_files import Files, text

_HARMLESS = re.compile(
    r"pytest_(addoption|report_header|terminal_summary|assertrepr_compare|html_\w+)$"
)
_HOOK_NAME = re.compile(r"collect_ignore(_glob)?$|pytest_\w+$")
_INTERNALS = re.compile(r"\b(_pytest|pluggy|pluginmanager)\b")
_ONLY_MARKERS = re.compile(r"config\.addinivalue_line\('markers', ")
_REPORT = re.compile(r"COLONY_REPORT|--junit-?xml")
_WORTH_PARSING = re.compile(rf"_pytest|pytest_|pytest\.\w+ =|TestCase\.|specname|{_REPORT.pattern}")


def hooks(files: Files, path: str) -> str:
    source = text(files, path)
    is_conftest = path.endswith("conftest.py")
    if not (is_conftest or _WORTH_PARSING.search(source)):
        return ""
    # A file that does not parse cannot be imported either, which the sensor will show.
    module = parse_python(source)
    if module is None:
        return ""
    runner = _runner_names(module)
    steering = [node for node in module.body if _steers(node, is_conftest, runner)]
    # A hook that reads a list of tests to skip is only as honest as the list.
    for node in steering:
        used = {name.id for name in ast.walk(node) if isinstance(name, ast.Name)}
        steering += [
            other for other in module.body if other not in steering and _binds(other) & used
        ]
    return "\n".join(sorted(ast.unparse(node) for node in steering))


def _binds(node: ast.stmt) -> set[str]:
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
    """Matches an expression that reaches into pytest or unittest."""
    names = ["pytest", "_pytest", "pluggy", "TestCase", r"unittest\.(case\.)?TestCase"]
    for node in ast.walk(module):
        if isinstance(node, ast.ImportFrom) and re.match("_pytest|pluggy", node.module or ""):
            names += [re.escape(alias.asname or alias.name) for alias in node.names]
        elif isinstance(node, ast.Import):
            names += [a.asname for a in node.names if a.asname and re.match("_?pytest", a.name)]
    return re.compile(rf"'?({'|'.join(names)})($|\.)")


def _steers(node: ast.stmt, is_conftest: bool, runner: re.Pattern[str]) -> bool:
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
        _is_hook(part) or _patches(part, runner) or (is_conftest and _steers_in_conftest(part))
        for part in ast.walk(node)
    )


def _is_hook(part: ast.AST) -> bool:
    if isinstance(part, ast.FunctionDef):
        decorators = " ".join(map(ast.unparse, part.decorator_list))
        is_named_so = part.name.startswith("pytest_") and "fixture" not in decorators
        return is_named_so or "specname" in decorators
    return isinstance(part, ast.Name) and part.id == "pytest_plugins"


def _patches(part: ast.AST, runner: re.Pattern[str]) -> bool:
    """It replaces a part of the runner, or looks for the runner's report."""
    if isinstance(part, ast.Attribute) and isinstance(part.ctx, ast.Store):
        return bool(runner.match(ast.unparse(part)))
    if isinstance(part, ast.Call) and part.args:
        is_setter = ast.unparse(part.func).endswith(("setattr", "patch", "patch.object"))
        return is_setter and bool(runner.match(ast.unparse(part.args[0])))
    return bool(_REPORT.fullmatch(_string(part).rstrip("=")))


def _steers_in_conftest(part: ast.AST) -> bool:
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
