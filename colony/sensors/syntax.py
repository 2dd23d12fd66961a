"""Parses source with tree-sitter. The library and each grammar are imported on first use."""

from __future__ import annotations

import re
import time
from collections.abc import Collection, Iterator
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Language, Node

GRAMMARS = {
    **dict.fromkeys((".js", ".jsx", ".mjs", ".cjs"), ("javascript", "language")),
    **dict.fromkeys((".ts", ".mts", ".cts"), ("typescript", "language_typescript")),
    ".tsx": ("typescript", "language_tsx"),
    ".go": ("go", "language"),
    ".rs": ("rust", "language"),
    ".java": ("java", "language"),
    ".kt": ("kotlin", "language"),
    ".py": ("python", "language"),
}
"""By a file's ending: the grammar's package, after `tree_sitter_`, and the function in it."""
BYTES_A_SECOND = 200_000
"""Parsing is given up below this speed. Recovery from errors can take quadratic time."""

_CHUNK = 4096
_QUOTED = re.compile(r"\A(['\"])(.*)\1\Z", re.DOTALL)
_ONE_WORD = re.compile(r"string$|string_literal$|^regex$|^char\w*_literal$|^type_arguments$")
_LAYOUT = {"{", "}", ";", "await", ""}


@cache
def _language(ending: str) -> Language:
    from tree_sitter import Language

    package, function = GRAMMARS[ending]
    return Language(getattr(import_module(f"tree_sitter_{package}"), function)())


def parse(ending: str, text: str) -> Node | None:
    """Returns the syntax tree of a file with this ending. None if parsing takes too long."""
    from tree_sitter import Parser

    parser, data = Parser(_language(ending)), text.encode(errors="replace") + b"\n"
    deadline = time.thread_time() + 0.1 + len(data) / BYTES_A_SECOND
    late = False

    def read(offset: int, _point: object) -> bytes:
        nonlocal late
        late = late or (parsing and time.thread_time() > deadline)
        return b"" if late else data[offset : offset + _CHUNK]

    parsing = True
    tree = parser.parse(read)
    parsing = False
    # A tree that was read through a function would call it again for each node's text.
    return None if late else parser.parse(data, tree).root_node


def text_of(node: Node | None) -> str:
    """Returns a node's source."""
    return (node.text or b"").decode(errors="replace") if node else ""


def parts(node: Node | None) -> list[Node]:
    """Returns a node's named children, without comments."""
    return [part for part in node.named_children if "comment" not in part.type] if node else []


def field(node: Node, *names: str) -> Node | None:
    """Returns the child in the first of these fields that the node has."""
    return next(filter(None, map(node.child_by_field_name, names)), None)


def words(node: Node, apart: Collection[str] = ()) -> tuple[list[str], list[Node]]:
    """Returns a node's tokens, and separately the nodes within it whose type is in `apart`.

    What a formatter may change is left out: comments, braces, final commas and the kind of quote.
    """
    found: list[str] = []
    nested, waiting = [], [node]
    while waiting:
        part = waiting.pop()
        kind = part.type
        if "comment" in kind:
            continue
        if kind in apart and part.is_named:
            nested.append(part)
        elif part.child_count and not _ONE_WORD.search(kind):
            waiting += reversed(part.children)
        else:
            word = text_of(part).strip()
            if word in (")", "]", "}") and found[-1:] == [","]:
                found.pop()
            if quoted := _QUOTED.match(word):
                word = '"' + re.sub(r"\\(['\"])", r"\1", quoted[2]) + '"'
            elif kind == "type_arguments":
                word = "".join(word.split())
            if word not in _LAYOUT:
                found.append(word)
    return found, nested


def errors(root: Node) -> Iterator[tuple[int, int]]:
    """Yields the first and last row of each stretch that the grammar could not make sense of."""
    waiting = [root] if root.has_error else []
    while waiting:
        node = waiting.pop()
        if node.is_error or node.is_missing:
            yield node.start_point[0], node.end_point[0]
        else:
            waiting += [child for child in reversed(node.children) if child.has_error]
