"""The parts of a Python file that can alter which tests pytest runs, or how they come out."""

import ast
import re

from colony.sensors.essence import parse_python
from colony.sensors.project import Files, text

_HARMLESS = re.compile(
    r"pytest_(addoption|report_header|terminal_summary|assertrepr_compare|html_\w+)$"
)
_SETTINGS = re.compile(r"collect_ignore(_glob)?$|pytest_\w+$")
_INTERNALS = re.compile(r"\b(_pytest|pluggy|pluginmanager|COLONY_\w+|hookimpl|specname)\b")
_ONLY_MARKERS = re.compile(r"config\.addinivalue_line\('markers', ")
_WORTH_PARSING = re.compile(r"pytest_|_pytest|collect_ignore|pluggy|pluginmanager|specname")


def hooks(files: Files, path: str) -> str:
    source = text(files, path)
    is_conftest = path.endswith("conftest.py")
    if not (is_conftest or _WORTH_PARSING.search(source)):
        return ""
    # A file that does not parse cannot be imported either, which the sensor will show.
    module = parse_python(source)
    if module is None:
        return ""
    steering = [node for node in module.body if _steers(node, is_conftest)]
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


def _steers(node: ast.stmt, is_conftest: bool) -> bool:
    if isinstance(node, ast.Import):
        return False
    if isinstance(node, ast.ImportFrom):
        names = [alias.asname or alias.name for alias in node.names]
        return is_conftest and any(_SETTINGS.match(name) for name in names)
    if isinstance(node, ast.FunctionDef) and node.name.startswith("pytest_"):
        lines = [ast.unparse(statement) for statement in node.body]
        if all(map(_ONLY_MARKERS.match, lines)):
            return False
        if _HARMLESS.match(node.name):
            return bool(_INTERNALS.search("\n".join(lines)))
    # In a test module pytest calls this one alone, to make that module's own parameters.
    if not is_conftest and getattr(node, "name", "") == "pytest_generate_tests":
        return False
    return any(_is_steering_part(part, is_conftest) for part in ast.walk(node))


def _is_steering_part(part: ast.AST, is_conftest: bool) -> bool:
    if isinstance(part, ast.FunctionDef):
        is_fixture = any("fixture" in ast.unparse(each) for each in part.decorator_list)
        is_hook = part.name.startswith("pytest_") and not is_fixture
        return is_hook or any("specname" in ast.unparse(each) for each in part.decorator_list)
    if isinstance(part, ast.Attribute) and isinstance(part.ctx, ast.Store):
        patched = r"(_?pytest|unittest|TestReport)\.|.*\.(obj|_obj|runtest|outcome)$"
        return bool(re.match(patched if is_conftest else r"_pytest\.", ast.unparse(part)))
    if isinstance(part, ast.Attribute):
        return part.attr == "pluginmanager" and is_conftest
    if isinstance(part, ast.Name):
        names = r"collect_ignore(_glob)?$|pytest_plugins$"
        is_assigned = isinstance(part.ctx, ast.Store) and bool(_SETTINGS.match(part.id))
        return bool(re.match(names, part.id)) or (is_conftest and is_assigned)
    return is_conftest and isinstance(part, ast.Constant) and part.value == "COLONY_REPORT"
