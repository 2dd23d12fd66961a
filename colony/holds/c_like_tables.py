"""Counts the rows of test tables in the languages of `c_like_tests`, and finds named values."""

from __future__ import annotations

import re
from collections import ChainMap
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from colony.holds.tolerances import number
from colony.sensors import syntax
from colony.sensors.syntax import parts, text_of

if TYPE_CHECKING:
    from tree_sitter import Node

_LISTS = {"array", "array_expression", "array_initializer", "literal_value", "collection_literal"}
_WRAPPERS = {"as_expression", "satisfies_expression", "parenthesized_expression", "expression_list"}
_HOLDERS = {"composite_literal", "reference_expression", "array_creation_expression"}
_DECLARATORS = {
    *("variable_declarator", "short_var_declaration", "var_spec", "const_spec"),
    *("let_declaration", "const_item", "static_item", "property_declaration"),
}
_DECLARATIONS = {
    *("lexical_declaration", "variable_declaration", "export_statement", "var_declaration"),
    *("var_spec_list", "const_declaration", "local_variable_declaration", "field_declaration"),
}
_BUILDS = re.compile(r"(List|Set|Stream)\.of|Arrays\.asList|(list|array|set|map)Of")
_SAME_ROWS = re.compile(r"(\w+\.)?(iter|into_iter|enumerate|entries|keys|values|withIndex|stream)")
_FILLED = re.compile(r"\b(\w+)(?:\.(?:push|add|insert|extend)\w*\(|\[\w*\] = )|\bappend\((\w+)")


@dataclass(frozen=True)
class Value:
    """A table or a number that has a name."""

    source: str
    rows: int | None


@dataclass(frozen=True)
class Scope:
    """The named tables and numbers that can be seen from some place in a file."""

    filled: frozenset[str]
    """The names of collections that gain rows as the code runs."""
    values: ChainMap[str, Value] = field(default_factory=ChainMap)
    numbers: ChainMap[str, str] = field(default_factory=ChainMap)

    @classmethod
    def of_file(cls, text: str) -> Scope:
        """Returns the empty scope around a file."""
        return cls(frozenset(a or b for a, b in _FILLED.findall(text)))

    def within(self, block: Node) -> Scope:
        """Returns the scope inside a block, with what the block itself declares."""
        if not (declared := list(_declared(block))):
            return self
        inner = Scope(self.filled, self.values.new_child(), self.numbers.new_child())
        for name, node in declared:
            rows = None if name in self.filled else inner.rows(node)
            source = text_of(node) if rows is not None or len(node.text or b"") < 80 else ""
            is_number = number(source, {}) is not None
            inner.numbers[name] = source if is_number else ""
            inner.values[name] = Value(source if is_number or rows is not None else "", rows)
        return inner

    def used_by(self, source: str) -> tuple[str, ...]:
        """Returns the source of each table and number that a piece of code names."""
        named = map(self.values.get, dict.fromkeys(re.findall(r"\w+", source)))
        return tuple(value.source for value in named if value and value.source)

    def rows(self, node: Node | None) -> int | None:
        """Counts a table's rows, if they are written out."""
        while node:
            kind, inside = node.type, parts(node)
            if kind in _LISTS:
                spread = any(part.type == "spread_element" for part in inside)
                repeated = node.child_by_field_name("length")
                rows = [part for part in inside if part.type != "attribute_item"]
                return None if spread or repeated else len(rows)
            if kind == "identifier":
                value = self.values.get(text_of(node))
                return value.rows if value else None
            if kind == "template_string":  # Jest's table: headings, and then a row on each line
                return len({p.start_point[0] for p in inside if p.type == "template_substitution"})
            if kind == "macro_invocation" and text_of(inside[0]) == "vec":
                marks = [part.type for part in inside[-1].children if "comment" not in part.type]
                open_end = marks[-2] not in (",", "[")
                return None if ";" in marks else marks.count(",") + open_end
            if kind == "object":
                return None if any(p.type == "spread_element" for p in inside) else len(inside)
            if kind in ("call_expression", "method_invocation"):
                receiver, name = callee(node)
                given = parts(inside[-1])
                if _BUILDS.fullmatch(f"{text_of(receiver)}.{name}".lstrip(".")):
                    return len(given)
                node = (given[0] if given else receiver) if _SAME_ROWS.fullmatch(name) else None
            elif inside and kind in _WRAPPERS | _HOLDERS:
                node = inside[0 if kind in _WRAPPERS else -1]
            else:
                break
        return None


def callee(call: Node) -> tuple[Node | None, str]:
    """Returns what a call is made on, if anything, and the name of the function."""
    if call.type == "method_invocation":
        return syntax.field(call, "object"), text_of(syntax.field(call, "name"))
    function = parts(call)[0]
    if function.type == "identifier":
        return None, text_of(function)
    inside = parts(function)
    if len(inside) > 1 and inside[-1].type.endswith("identifier"):
        return inside[0], text_of(inside[-1])
    return None, ""


def _declared(block: Node) -> Iterator[tuple[str, Node]]:
    """Yields the name and the value of each variable or constant that a block declares."""
    for node in block.named_children:
        if node.type in _DECLARATIONS:
            yield from _declared(node)
        elif node.type == "property_declaration":
            names = [p for p in parts(node) if p.type == "variable_declaration"]
            yield from ((text_of(parts(name)[0]), parts(node)[-1]) for name in names)
        elif node.type in _DECLARATORS and (value := syntax.field(node, "value", "right")):
            yield text_of(syntax.field(node, "name", "left", "pattern")), value
