"""How to find and empty the functions of JavaScript and TypeScript."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from colony.sensors.syntax import field, text_of
from colony.sensors.toolchains.function_syntax import (
    FunctionSyntax,
    Insertions,
    inside_braces,
    name_field,
    statements,
)

if TYPE_CHECKING:
    from tree_sitter import Node

_FUNCTIONS = {
    *("function_declaration", "generator_function_declaration", "method_definition"),
    *("function_expression", "generator_function", "arrow_function"),
}
_CLASSES = {"class", "class_declaration", "abstract_class_declaration"}
_NAMING = {
    *("variable_declarator", "assignment_expression", "pair"),
    *("field_definition", "public_field_definition"),
}
_TYPES = {"type_annotation", "type_parameters", "type_arguments", "accessibility_modifier"}
_UNCHECKED = "// @ts-nocheck\n/* eslint-disable */\n"


def _name(node: Node) -> str:
    if node.type not in _FUNCTIONS and node.type not in _CLASSES:
        return ""
    if (holder := node.parent) and holder.type in _NAMING:
        return text_of(field(holder, "name", "left", "key", "property"))
    return name_field(node) or ("default" if holder and holder.type == "export_statement" else "")


def _is_constructor(node: Node) -> bool:
    return node.type == "method_definition" and name_field(node) == "constructor"


def _calls_super(statement: Node) -> bool:
    return text_of(statement).startswith("super(")


def _declares_only(node: Node) -> bool:
    return _is_constructor(node) and all(map(_calls_super, statements(node)))


def _is_test(node: Node) -> bool:
    return node.type == "if_statement" and "import.meta.vitest" in text_of(field(node, "condition"))


def _emptied(leave: str, function: Node) -> list[Insertions]:
    if (body := field(function, "body")) is None:
        return []
    if body.type != "statement_block":
        return [[(body.start_byte, f"{{ {leave} return ("), (body.end_byte, "); }")]]
    # A constructor that leaves before `super` throws, which any test that uses it would notice.
    supers = filter(_calls_super, statements(function)) if _is_constructor(function) else ()
    start = next((call.end_byte for call in supers), inside_braces(function))
    return [[(start, f"; {leave}")]]


def _unchecked(text: str) -> str:
    return re.sub(r"\A(#!.*\n)?", lambda first: first[0] + _UNCHECKED, text)


JAVASCRIPT = FunctionSyntax(
    endings=(".js", ".jsx", ".mjs", ".cjs"),
    functions=_FUNCTIONS,
    name=_name,
    # The cast keeps the type that is inferred for the function, on which other files rely.
    emptied=partial(_emptied, "if (Boolean(1)) return /** @type {never} */ (undefined);"),
    unimplemented=r"throw\b",
    declares_only=_declares_only,
    is_test=_is_test,
    is_remark=lambda node: node.type in _TYPES,
    unchecked=_unchecked,
)
TYPESCRIPT = replace(
    JAVASCRIPT,
    endings=(".ts", ".tsx", ".mts", ".cts"),
    emptied=partial(_emptied, "if (Boolean(1)) return undefined as never;"),
)
