"""How to find and empty Rust's functions."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from colony.sensors.syntax import field, text_of
from colony.sensors.toolchains.function_syntax import (
    FunctionSyntax,
    Insertions,
    inside_braces,
    name_field,
)

if TYPE_CHECKING:
    from tree_sitter import Node

_TEST_ATTRIBUTE = re.compile(r"#\[\s*(?:cfg\s*\(\s*(?:all\s*\(\s*)?test\b|(?:\w+::)*\w*test\b)")


def _name(node: Node) -> str:
    if node.type == "impl_item":
        return text_of(field(node, "type")).partition("<")[0]
    return name_field(node) if node.type in ("function_item", "mod_item", "trait_item") else ""


def _is_test(node: Node) -> bool:
    """Returns whether an item has a test attribute. That attribute and later ones count too."""
    if not node.type.endswith(("_item", "use_declaration", "macro_definition")):
        return False
    above = node if node.type == "attribute_item" else node.prev_named_sibling
    while above and (above.type == "attribute_item" or "comment" in above.type):
        if _TEST_ATTRIBUTE.match(text_of(above)):
            return True
        above = above.prev_named_sibling
    return False


def _emptied(function: Node) -> list[Insertions]:
    """Returns two ways to empty a function: return a default value, or else panic.

    The panic is for a return type that has no default.
    """
    returned = text_of(field(function, "return_type")).partition("<")[0]
    value = "Ok(Default::default())" if returned.endswith("Result") else "Default::default()"
    ways = [f"return {value if returned else ''}", "panic!()"]
    return [[(inside_braces(function), f"if true {{ {way} }} ")] for way in ways]


FUNCTIONS = FunctionSyntax(
    endings=(".rs",),
    functions={"function_item"},
    name=_name,
    emptied=_emptied,
    unimplemented=r"(?:todo|unimplemented|panic)!|Err\(",
    is_test=_is_test,
)
