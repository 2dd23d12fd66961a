"""A file's meaning without its comments and layout, so that reformatting compares equal."""

import ast
import json
import re
from typing import Any

from colony.sensors.project_files import Files, name_of, table, text

_INI_NAMES = (".coveragerc", ".flake8", ".pylintrc")
_CODE = (".js", ".cjs", ".mjs", ".ts", ".cts", ".mts", ".go", ".rs", ".gradle", ".kts")
_STRING = r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|`[^`]*`"""
_TOKEN = re.compile(rf"{_STRING}|//[^\n]*|/\*.*?\*/|\w+|\S", re.S)
_HASH_COMMENT = re.compile(rf"({_STRING})|(?:^|(?<=\s))#(?!!).*")


def normalize(files: Files, path: str) -> str:
    source = text(files, path)
    if path.endswith(".py"):
        module = parse_python(source)
        return ast.unparse(module) if module else source
    if path.endswith(_CODE):
        return " ".join(tokens(source))
    is_table = path.endswith((".toml", ".json", ".jsonc", ".ini", ".cfg"))
    if (is_table or name_of(path) in _INI_NAMES) and (data := table(files, path)):
        return canonical(data)
    lines = (" ".join(_HASH_COMMENT.sub(r"\1", line).split()) for line in source.splitlines())
    return "\n".join(filter(None, lines))


def canonical(data: Any) -> str:
    """One `key = value` line for each setting, in order."""
    return "\n".join(sorted(_settings("", data)))


def _settings(key: str, data: Any) -> list[str]:
    if isinstance(data, dict):
        return [line for name, value in data.items() for line in _settings(f"{key}.{name}", value)]
    if data is None:
        return []
    value = " ".join(data.split()) if isinstance(data, str) else data
    return [f"{key[1:]} = {json.dumps(value, sort_keys=True, default=str)}".removeprefix(" = ")]


def parse_python(source: str) -> ast.Module | None:
    """The syntax tree without docstrings; None if it does not parse."""
    try:
        module = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError):
        return None
    for node in ast.walk(module):
        holders = (ast.Module, ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
        if isinstance(node, holders) and ast.get_docstring(node) is not None:
            del node.body[0]
    return module


def tokens(source: str) -> list[str]:
    """C-like code without what a formatter may change: comments, quotes and optional marks."""
    found: list[str] = []
    for token in _TOKEN.findall(source):
        if token.startswith(("//", "/*")) or token == ";":
            continue
        if token in ")]}" and found[-1:] == [","]:
            found.pop()
        elif token == ":" and found and re.fullmatch(r'"\w+"', found[-1]):
            found[-1] = found[-1][1:-1]
        found.append(f'"{token[1:-1]}"' if token[0] == "'" and len(token) > 1 else token)
    return found


def blocks(source: str, opening: str) -> str:
    """Each `{...}` whose preceding tokens, joined by spaces, match the pattern `opening`."""
    code = " ".join(tokens(source))
    found = []
    end = 0
    for start in re.finditer(rf"{opening} \{{", code):
        if start.start() < end:
            continue
        depth, end = 1, len(code)
        for mark in _TOKEN.finditer(code, start.end()):
            depth += (mark[0] == "{") - (mark[0] == "}")
            if depth == 0:
                end = mark.end()
                break
        found.append(code[start.start() : end])
    return "\n".join(found)
