"""Finds the functions that a change adds or alters, and commits the code without them."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from posixpath import splitext
from typing import TYPE_CHECKING, TypeVar

from colony.files import MB
from colony.git.changes import FileChange
from colony.git.diff import Diff
from colony.git.snapshot import SYMLINK
from colony.git.trees import with_files
from colony.sensors import syntax
from colony.sensors.detect import affects_setup
from colony.sensors.layout import is_product_code
from colony.sensors.testfiles import is_test_file
from colony.sensors.toolchains.function_syntax import FunctionSyntax, Insertions, statements
from colony.sensors.toolchains.registry import matchers
from colony.text import escape_surrogates, one_line

if TYPE_CHECKING:
    from tree_sitter import Node

T = TypeVar("T")

MOST_BYTES_EACH = MB
MOST_BYTES = 4 * MB
"""The limit for all the files that are parsed, before and after the change."""
MOST_FILES = 1000

_LAYOUT = frozenset(",;(){}\"'") | {"string_start", "string_end"}
_NOTHING = re.compile(r"pass|\.\.\.|return(?: None| null| undefined| nil)?;?")
_NOT_WRITTEN = re.compile(r"(?i)not.?(?:yet.?)?implemented|unimplemented|\b(?:todo|stub)\b")


@dataclass(eq=False)
class Function:
    """A function in one version of a file. Anonymous functions inside it count as part of it."""

    path: str
    name: str
    ways: Sequence[Insertions]
    """The ways to empty it, the best first."""
    is_stub: bool
    """Whether it does nothing, or only reports that it is not implemented."""
    tokens: list[object] = field(default_factory=list)
    """Its code, without its name, layout, comments or types."""
    is_new: bool = True

    @property
    def label(self) -> str:
        return one_line(f"{escape_surrogates(self.path)}::{self.name}", 300)

    @property
    def code(self) -> int:
        """A hash of its tokens, which is the same after a rename or a move."""
        return hash(tuple(self.tokens))


@dataclass
class ChangedCode:
    """The product's code in a change, as opposed to its tests, docs, examples and settings."""

    diff: Diff
    functions: list[Function] = field(default_factory=list)
    """The functions that the change adds or alters, the largest first. A move is neither."""
    paths: list[str] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)
    """The paths whose functions cannot be found, because of their language or their size."""
    with_tests: dict[str, str] = field(default_factory=dict)
    """By source file whose inline tests are edited: its earlier code with the new tests."""
    _texts: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, diff: Diff) -> ChangedCode:
        """Parses the product's files in a diff, as far as the limits on size allow."""
        found, room = cls(diff), MOST_BYTES
        old: list[Function] = []
        for file in diff.files:
            if not is_product_code(file.path) or file.mode == SYMLINK:
                continue
            size = max(file.old_size, file.size)
            fits = size <= min(MOST_BYTES_EACH, room) and len(found._texts) < MOST_FILES
            if file.new_bytes:
                found.paths.append(file.path)
            if file.blob == file.old_blob:
                continue
            if (
                fits
                and _syntax_of(file.path)
                and (before := found._read_functions(file)) is not None
            ):
                old += before
                room -= file.old_size + file.size
            elif file.new_bytes:
                found.unread.append(file.path)
        found.functions = sorted(_changed(old, found.functions), key=lambda f: -len(f.tokens))
        return found

    def emptied(self, ways: Mapping[Function, int]) -> str:
        """Commits the change with these functions emptied, each by that index into its `ways`."""
        by_file: dict[str, list[tuple[int, str]]] = defaultdict(list)
        for function, way in ways.items():
            by_file[function.path] += function.ways[way]
        texts = {}
        for path, insertions in by_file.items():
            language = _syntax_of(path)
            assert language
            edits = [(at, at, text) for at, text in insertions]
            texts[path] = language.unchecked(_edited(self._texts[path], edits))
        return self._commit(self.diff.new, texts, "The change with functions emptied")

    def only_tests(self) -> str:
        """Commits the change's tests on the earlier code. Its dependencies stay installed."""
        diff = self.diff
        undone = [path for path in diff.paths if not (is_test_file(path) or affects_setup(path))]
        tree = diff.repo.overlay(diff.new, diff.old, undone)
        return self._commit(tree, self.with_tests, "The new tests on the earlier code")

    def _commit(self, tree: str, texts: Mapping[str, str], message: str) -> str:
        repo, modes = self.diff.repo, {file.path: file.mode for file in self.diff.files}
        files = {path: (modes[path], text) for path, text in texts.items()}
        return repo.commit(with_files(repo, tree, files), [self.diff.new], message)

    def _read_functions(self, file: FileChange) -> list[Function] | None:
        """Notes a file's functions, and returns its earlier ones. None if parsing is too slow."""
        old, new = self.diff.texts(file)
        before, after = _parse(file.path, old), _parse(file.path, new)
        if before is None or after is None:
            return None
        self._texts[file.path] = new
        self.functions += after.functions
        old_tests, new_tests = (list(map(syntax.text_of, each.tests)) for each in (before, after))
        if new_tests and new_tests != old_tests:
            code = _edited(old, [(test.start_byte, test.end_byte, "") for test in before.tests])
            self.with_tests[file.path] = "\n".join([code, *new_tests, ""])
        return before.functions


def _syntax_of(path: str) -> FunctionSyntax | None:
    return matchers().functions.get(splitext(path)[1])


def _edited(text: str, edits: Iterable[tuple[int, int, str]]) -> str:
    """Returns the text with each range of its bytes replaced."""
    data, done, pieces = text.encode(errors="replace"), 0, []
    for start, end, new in sorted(edits, key=lambda edit: edit[0]):
        pieces += [data[done:start], new.encode()]
        done = end
    return b"".join([*pieces, data[done:]]).decode(errors="replace")


def _changed(old: Sequence[Function], new: Sequence[Function]) -> Iterator[Function]:
    """Yields the new functions whose code was not there before, under their name or another."""
    named = Counter((function.name, function.code) for function in old)
    others = [function for function in new if not _take(named, (function.name, function.code))]
    renamed = Counter(code for _, code in named.elements())
    names = {function.name for function in old}
    for function in others:
        if not _take(renamed, function.code):
            function.is_new = function.name not in names
            yield function


def _take(counts: Counter[T], key: T) -> bool:
    """Takes one from a key's count, and returns whether there was one to take."""
    counts[key] -= 1
    return counts[key] >= 0


@dataclass
class _Parsed:
    functions: list[Function] = field(default_factory=list)
    tests: list[Node] = field(default_factory=list)
    """The test code at the top of the file."""


def _parse(path: str, text: str) -> _Parsed | None:
    """Returns the functions and the test code in a file, or None if it cannot be parsed."""
    language, found = _syntax_of(path), _Parsed()
    if language is None or (root := syntax.parse(splitext(path)[1], text)) is None:
        return None
    source = text.encode(errors="replace")
    waiting: list[tuple[Node, tuple[str, ...], Function | None, int]] = [(root, (), None, 0)]
    while waiting:
        node, scope, owner, depth = waiting.pop()
        kind, children = node.type, node.children
        if kind in _LAYOUT or "comment" in kind or language.is_remark(node):
            continue
        if kind in (":", "->") and (after := node.next_sibling) and language.is_remark(after):
            continue
        if language.is_test(node):
            if node.parent == root:
                found.tests.append(node)
            continue
        if not node.is_named or kind == "string_content" or not children:
            if owner:
                owner.tokens.append((depth, node.text))
            continue
        if language.declares_only(node):
            continue
        name = language.name(node)
        scope = (*scope, name) if name else scope
        if kind in language.functions and (name or not owner) and (ways := language.emptied(node)):
            label = ".".join(scope if name else (*scope, _unnamed(node, source)))
            owner, depth = Function(path, label, ways, _is_stub(node, language)), 0
            found.functions.append(owner)
            children = [child for child in children if child != syntax.field(node, "name")]
        elif kind == "parenthesized_expression" or kind.endswith("_parameter"):
            depth -= 1
        elif owner:
            owner.tokens.append((depth, kind))
        waiting += [(child, scope, owner, depth + 1) for child in reversed(children)]
    return found


def _unnamed(function: Node, source: bytes) -> str:
    """Describes a function without a name by what stands before it, such as `app.get("/",`."""
    before = source[max(function.start_byte - 60, 0) : function.start_byte]
    last_line = before.decode(errors="ignore").strip().rpartition("\n")[2]
    return f"the function after `{last_line.strip()}`"


def _is_stub(function: Node, language: FunctionSyntax) -> bool:
    """Returns whether a function is empty already, or always ends as not implemented."""
    steps = [syntax.text_of(s) for s in statements(function) if not language.is_remark(s)]
    if all(map(_NOTHING.fullmatch, steps)):
        return True
    *others, last = steps
    gives_up = re.match(language.unimplemented, last) and _NOT_WRITTEN.search(last)
    return bool(gives_up) and not re.search(r"\b(?:return|yield)\b", "\n".join(others))
