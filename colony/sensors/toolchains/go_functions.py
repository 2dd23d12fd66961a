"""How to find and empty Go's functions."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from colony.sensors.syntax import field, parts, text_of
from colony.sensors.toolchains.function_syntax import (
    FunctionSyntax,
    Insertions,
    inside_braces,
    name_field,
)

if TYPE_CHECKING:
    from tree_sitter import Node


def _name(node: Node) -> str:
    if node.type == "method_declaration":
        receiver = re.search(r"(\w+)(?:\[.*\])?\s*,?\s*\)$", text_of(field(node, "receiver")))
        return f"{receiver[1] if receiver else ''}.{name_field(node)}"
    return name_field(node) if node.type == "function_declaration" else ""


def _emptied(function: Node) -> list[Insertions]:
    """Returns the insertions that empty a function with a bare `return`.

    They also name its results, so that the return gives the zero value of any type.
    """
    if field(function, "body") is None:
        return []
    result = field(function, "result")
    if result and result.type != "parameter_list":
        naming = [(result.start_byte, "(_ "), (result.end_byte, ")")]
    else:
        naming = [(each.start_byte, "_ ") for each in parts(result) if not field(each, "name")]
    return [[*naming, (inside_braces(function), "if true { return }; ")]]


FUNCTIONS = FunctionSyntax(
    endings=(".go",),
    functions={"function_declaration", "method_declaration", "func_literal"},
    name=_name,
    emptied=_emptied,
    unimplemented=r"panic\(|return\b.*\b(?:errors\.New|fmt\.Errorf|Err\w+)",
)
