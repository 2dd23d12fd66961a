"""`FunctionSyntax`, with which a toolchain says how to find and empty a language's functions."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from colony.sensors.syntax import field, parts, text_of

if TYPE_CHECKING:
    from tree_sitter import Node

Insertions = Sequence[tuple[int, str]]
"""Texts to put into a file, each at its offset in bytes.

A function is emptied by a return at its start. Its body stays, so that nothing becomes unused.
"""


@dataclass(frozen=True, kw_only=True)
class FunctionSyntax:
    """The functions of one language, in terms of its tree-sitter grammar."""

    endings: tuple[str, ...]
    functions: Collection[str]
    """The types of the nodes that are functions."""
    name: Callable[[Node], str]
    """Returns the name of a function, or of a class that holds some. Empty for any other node."""
    emptied: Callable[[Node], Sequence[Insertions]]
    """Returns the ways to empty a function. Each is tried if the one before does not build."""
    unimplemented: str
    """A regular expression for the start of a statement which says that nothing is written yet."""
    declares_only: Callable[[Node], bool] = lambda node: False
    """Whether a node has nothing to test by design, such as an abstract method."""
    is_test: Callable[[Node], bool] = lambda node: False
    """Whether a node of a source file is test code."""
    is_remark: Callable[[Node], bool] = lambda node: False
    """Whether a node has no effect when the code runs, such as a docstring or a type."""
    unchecked: Callable[[str], str] = lambda text: text
    """Returns a file's text with its type checker and linter off, since a runner may run them."""


def statements(function: Node) -> list[Node]:
    """Returns the statements of a function's body, or the expression that stands for them."""
    body = field(function, "body")
    found = [body] if body and not body.type.endswith("block") else parts(body)
    return parts(found[0]) if found and found[0].type == "statement_list" else found


def name_field(node: Node) -> str:
    """Returns the text of a node's name."""
    return text_of(field(node, "name"))


def inside_braces(function: Node) -> int:
    """Returns the offset after the brace that opens a function's body."""
    return (field(function, "body") or function).start_byte + 1
