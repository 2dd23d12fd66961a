"""Strips comments and layout from files, so that reformatting compares equal."""

import json
import re
from typing import Any

from colony.sensors.project_files import Files, table, text

_STRING = r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|`[^`]*`"""
_TOKEN = re.compile(rf"{_STRING}|//[^\n]*|/\*.*?\*/|\w+|\S", re.S)
_HASH_COMMENT = re.compile(rf"({_STRING})|(?:^|(?<=\s))#(?!!).*")


def normalize_code(files: Files, path: str) -> str:
    """Returns C-like code as its tokens."""
    return " ".join(tokens(text(files, path)))


def normalize_settings(files: Files, path: str) -> str:
    """Returns a TOML, JSON or INI file as its settings, and any other without `#` comments."""
    if path.endswith((".toml", ".json", ".jsonc", ".ini", ".cfg")):
        return normalize_table(files, path)
    return _without_comments(text(files, path))


def normalize_table(files: Files, path: str) -> str:
    """Returns a file's settings in order, or its lines if it does not parse."""
    data = table(files, path)
    return canonical(data) if data else _without_comments(text(files, path))


def _without_comments(source: str) -> str:
    lines = (" ".join(_HASH_COMMENT.sub(r"\1", line).split()) for line in source.splitlines())
    return "\n".join(filter(None, lines))


def canonical(data: Any) -> str:
    """Returns one `key = value` line for each setting, in order."""
    return "\n".join(sorted(_settings("", data)))


def _settings(key: str, data: Any) -> list[str]:
    if isinstance(data, dict):
        return [line for name, value in data.items() for line in _settings(f"{key}.{name}", value)]
    if data is None:
        return []
    value = " ".join(data.split()) if isinstance(data, str) else data
    return [f"{key[1:]} = {json.dumps(value, sort_keys=True, default=str)}".removeprefix(" = ")]


def tokens(source: str) -> list[str]:
    """Returns the tokens of C-like code, without the comments and marks that formatters change."""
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


def code_blocks(source: str, opening: str) -> str:
    """Returns each `{...}` whose preceding tokens, joined by spaces, match `opening`."""
    code = " ".join(tokens(source))
    found = []
    end = 0
    for start in re.finditer(rf"{opening} \{{", code):
        if start.start() < end:
            continue
        depth, end = 1, len(code)
        for mark in _TOKEN.finditer(code, start.end()):
            depth += {"{": 1, "}": -1}.get(mark[0], 0)
            if depth == 0:
                end = mark.end()
                break
        found.append(code[start.start() : end])
    return "\n".join(found)
