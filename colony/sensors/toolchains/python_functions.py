"""How to find and empty Python's functions."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from colony.sensors.syntax import field, parts, text_of
from colony.sensors.toolchains.function_syntax import (
    FunctionSyntax,
    Insertions,
    name_field,
    statements,
)

if TYPE_CHECKING:
    from tree_sitter import Node

_DECLARING = re.compile(r"@(?:\w+\.)*(?:overload|abstract\w+)\s*$")
_PROTOCOL = re.compile(r"\bProtocol\b")


def _name(node: Node) -> str:
    return name_field(node) if node.type in ("function_definition", "class_definition") else ""


def _is_remark(node: Node) -> bool:
    is_statement = node.type == "expression_statement"
    return node.type == "type" or (is_statement and [p.type for p in parts(node)] == ["string"])


def _declares_only(node: Node) -> bool:
    if node.type == "decorated_definition":
        return any(_DECLARING.match(text_of(part)) for part in parts(node)[:-1])
    if node.type == "if_statement":
        return text_of(field(node, "condition")).endswith("TYPE_CHECKING")
    is_class = node.type == "class_definition"
    return is_class and bool(_PROTOCOL.search(text_of(field(node, "superclasses"))))


def _emptied(function: Node) -> list[Insertions]:
    """Returns the insertion that empties a function with a `return`.

    It goes after the docstring, which may hold tests or a command's help.
    """
    if not (body := statements(function)):
        return []
    first = next((statement for statement in body if not _is_remark(statement)), None)
    if first is None:
        return [[]]
    before = (function.text or b"")[: first.start_byte - function.start_byte]
    indent = before.rpartition(b"\n")[2].decode(errors="replace")
    return [[(first.start_byte, f"return\n{indent}" if indent.isspace() else "return; ")]]


FUNCTIONS = FunctionSyntax(
    endings=(".py",),
    functions={"function_definition"},
    name=_name,
    emptied=_emptied,
    unimplemented=r"raise\b|assert (?:False|0)\b",
    declares_only=_declares_only,
    is_remark=_is_remark,
    unchecked=lambda text: f"{text}\n# mypy: ignore-errors\n# flake8: noqa\n",
)
