"""Finds the tests in JavaScript, TypeScript, Go, Rust, Java and Kotlin, by their syntax trees."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from colony.holds.c_like_bodies import IFS, Place, looped_over, read_body, truth
from colony.holds.c_like_tables import Scope
from colony.holds.cases import Case, ParsedFile
from colony.sensors import syntax
from colony.sensors.syntax import field, parts, text_of, words

if TYPE_CHECKING:
    from tree_sitter import Node

ENDINGS = tuple(ending for ending in syntax.GRAMMARS if ending != ".py")
INLINE = re.compile(r"#\[(\w+::)*(rs)?test\b")
"""Marks a test in a Rust source file."""

_SKIPPED = "// skipped\n"
"""Put before the source of a test that does not run, so that a skip from outside is an edit."""
_DECLARED = (".go", ".rs", ".java", ".kt")
_FUNCTIONS = {"function_declaration", "method_declaration", "function_item"}
_CALLBACKS = {"arrow_function", "function_expression", "generator_function"}
_TESTS = {"it", "test", "specify", "xit", "xtest", "fit"}
_GROUPS = {"describe", "suite", "context", "xdescribe", "fdescribe"}
_OFF = {"skip", "todo", "fixme", "failing", "fails", "xit", "xtest", "xdescribe"}
_ONLY = {"only", "fit", "fdescribe"}
_NOT_TESTS = re.compile(r"step|extend|use|(before|after)\w*")
_VARIANT = re.compile(r"(\w+)(?:\.(\w+))?(?:[<(].*\))?", re.DOTALL)
_VARIANTS = _OFF | _ONLY | {"concurrent", "serial", "skipIf", "runIf", "extend"}
_IMPORTED_TYPE = re.compile(r"""(?<=typeof )import\(\s*['"][^'"\n]*['"]\s*\)""")
_GENERIC_FUNCTION_TYPE = re.compile(r"(?<=\w)<(?=<[A-Z]\w*(?: extends |>\())")
_GO_TEST = re.compile(r"(?!TestMain$)(Test|Fuzz)(?![a-z])")
_MARKED = re.compile(r"[\[:@.] \w*(?i:test)\b")
_DISABLED = re.compile(r"[\[@.] (ignore|Disabled|Ignore)\b")


def read(path: str, text: str, *, inline: bool) -> ParsedFile:
    """Returns the tests and helpers in a file, and the parts of it that could not be read.

    With `inline`, the file is source code, and only what is marked as test code counts.
    """
    ending = path[path.rindex(".") :]
    # TypeScript's grammar trips on `f<typeof import("x")>()`, which Vitest's mocks often have,
    # and takes the start of `f<<T>(a: T) => T>()` for a shift.
    text = _GENERIC_FUNCTION_TYPE.sub("< ", text)
    text = _IMPORTED_TYPE.sub(lambda found: re.sub(r"[^\w\n]", "_", found[0]), text)
    root = syntax.parse(ending, text)
    if root and root.has_error and ending in (".js", ".jsx"):  # It may have Flow's types.
        typed = syntax.parse(".tsx", text)
        root = typed if typed and not typed.has_error else root
    if root is None:
        return ParsedFile([], [text])
    finder, place = _Finder(path, ending, {}), Place(Scope.of_file(text))
    if ending in _DECLARED:
        found = list(finder.declared(root, place, test_code=not inline))
    else:
        found = list(finder.registered(root, place, ""))
        if finder.focused:  # Runners leave out every test that `.only` does not reach.
            found = list(finder.registered(root, replace(place, focused=False), ""))
    lines = text.split("\n")
    marker = INLINE.search(text) if inline else None
    start = text.count("\n", 0, marker.start()) if marker else 0
    stretches = dict.fromkeys(syntax.errors(root))
    return ParsedFile(found, ["\n".join(lines[a : b + 1]) for a, b in stretches if b >= start])


@dataclass
class _Finder:
    """Finds the cases in one file."""

    path: str
    ending: str
    aliases: dict[str, set[str]]
    """For each of the file's own names for `test` or `describe`, the names that it stands for."""
    focused: bool = False
    """Whether it has come across a test or group that asks to be the only one."""

    def case(
        self, scope: str, name: str, is_test: bool, source: str, body: Sequence[Node], place: Place
    ) -> Case:
        read = partial(read_body, self.ending, body, place)
        return Case(self.path, scope, name, is_test, source, read, place.scope.used_by(source))

    def declared(self, block: Node, place: Place, test_code: bool) -> Iterator[Case]:
        """Yields the functions in a file, module or class, for languages that declare tests."""
        place = replace(place, scope=place.scope.within(block))
        marks: list[Node] = []
        for node in parts(block):
            if node.type == "attribute_item":
                marks.append(node)
                continue
            marks += [part for part in parts(node) if part.type == "modifiers"]
            head = " ".join(word for mark in marks for word in words(mark)[0])
            inner = replace(place, reached=place.reached and not _DISABLED.search(head))
            if node.type in _FUNCTIONS:
                name = text_of(field(node, "name")).strip("`")
                by_name = self.ending == ".go" and bool(_GO_TEST.match(name))
                is_test = by_name or bool(_MARKED.search(head))
                body = [part for part in parts(node) if part.type in ("block", "function_body")]
                if body and (is_test or test_code):
                    above = [mark for mark in marks if mark.type != "modifiers"]
                    source = "" if inner.reached else _SKIPPED
                    source += "\n".join(map(text_of, [*above, node]))
                    inner = replace(inner, times=_parameter_sets(marks, head))
                    yield self.case("", name, is_test, source, body, inner)
            elif node.type == "token_tree":
                all_tests = text_of(field(block, "macro")).endswith("quickcheck")
                yield from self.in_macro(node, inner, test_code, all_tests)
            elif node.type not in ("const_item", "static_item", "var_declaration"):
                yield from self.declared(node, inner, test_code or "cfg ( test )" in head)
            marks = []

    def in_macro(
        self, tokens: Node, place: Place, test_code: bool, all_tests: bool = False
    ) -> Iterator[Case]:
        """Yields the functions inside a Rust macro such as `proptest!`, which are bare tokens."""
        head: list[str] = []
        for node in tokens.children:
            if node.type != "token_tree" or node.children[0].type != "{":
                head = [] if node.type == ";" else [*head[-40:], text_of(node)]
                continue
            if "fn" not in head[:-1]:
                yield from self.in_macro(node, place, test_code)
            elif root := syntax.parse(".rs", text_of(node)):
                is_test = all_tests or bool(INLINE.search("".join(head)))
                inner = replace(place, reached=place.reached and "[ignore]" not in head)
                if is_test or test_code:
                    name, source = head[head.index("fn") + 1], " ".join([*head, text_of(node)])
                    yield self.case("", name, is_test, source, parts(root), inner)
            head = []

    def registered(
        self, top: Node, outer: Place, group: str, around: str = "", helpers: bool = True
    ) -> Iterator[Case]:
        """Yields a script's helpers, and the tests that its calls register.

        `around` is the source of the tables that the enclosing loops and groups go through.
        """
        waiting = [(top, outer, around)]
        while waiting:
            node, place, around = waiting.pop()
            if node.type in ("program", "statement_block"):
                place = replace(place, scope=place.scope.within(node))
            elif node.type in IFS and truth(field(node, "condition")) is False:
                place = replace(place, reached=False)
            elif table := looped_over(node):
                place, around = place.for_each(table), _with_table(around, table, place)
            elif node.type == "variable_declarator" and (meant := _aliased(field(node, "value"))):
                self.aliases[text_of(field(node, "name"))] = meant
            elif helpers and (helper := _helper(node)):
                name, body = helper
                yield self.case("", name, False, text_of(node), [body], Place(place.scope))
                yield from self.registered(body, place, group, around, helpers=False)
                continue
            elif call := _registration(node, self.aliases):
                names, table, title, rest = call
                options = " ".join(w for n in rest if n.type == "object" for w in words(n)[0])
                if _OFF & names or re.search(r'\b(skip|todo) : (true|")', options):
                    place = replace(place, reached=False)
                if _ONLY & names:
                    self.focused, place = True, replace(place, focused=True)
                if table:
                    place, around = place.for_each(table), _with_table(around, table, place)
                if _GROUPS & names:
                    inner = f"{group} {title}".lstrip()
                    for part in rest:
                        yield from self.registered(part, place, inner, around, helpers)
                else:
                    place = replace(place, reached=place.reached and place.focused)
                    source = text_of(node) if place.reached else _SKIPPED + text_of(node)
                    bodies = [(n.type in _CALLBACKS and field(n, "body")) or n for n in rest]
                    case = self.case(group, title, True, source, bodies, place)
                    if around:
                        case.context += (around,)
                    yield case
                continue
            waiting += [(part, place, around) for part in reversed(node.named_children)]


def _with_table(around: str, table: Node, place: Place) -> str:
    """Returns `around` with the source of one more table."""
    source = text_of(table)
    return "\n".join(filter(None, [around, source, *place.scope.used_by(source)]))


def _parameter_sets(marks: Sequence[Node], head: str) -> int:
    """Counts the rows that rstest's `#[case]` or JUnit's `@ValueSource` and `@CsvSource` give."""
    lists = ("element_value_array_initializer", "collection_literal")
    sources = [part for mark in marks for part in parts(mark) if "Source" in text_of(part)[:15]]
    rows = sum(len(parts(table)) for part in sources for table in words(part, lists)[1])
    return rows + len(re.findall(r"\[ (?:test_)?case\b", head)) or 1


def _helper(node: Node) -> tuple[str, Node] | None:
    """Returns the name and body of `function name() {}` or `const name = () => {}`."""
    function = field(node, "value") if node.type == "variable_declarator" else node
    declares = node.type == "function_declaration" or (
        function and function != node and function.type in _CALLBACKS
    )
    body = field(function, "body") if function and declares else None
    return (text_of(field(node, "name")), body) if body else None


def _aliased(value: Node | None) -> set[str]:
    """Returns the test functions that a value stands for, such as `test.extend(...)`.

    Of `on ? test : test.skip` it takes the side that runs.
    """
    if value and value.type == "ternary_expression":
        sides = [_aliased(field(value, side)) for side in ("consequence", "alternative")]
        return min(filter(None, sides), key=lambda names: len(names & _OFF), default=set())
    found = _VARIANT.fullmatch(text_of(value))
    if not found or found[1] not in _TESTS | _GROUPS:
        return set()
    is_variant = found[2] in _VARIANTS or found[0] == found[1]
    return set(filter(None, found.groups())) if is_variant else set()


def _registration(
    node: Node, aliases: Mapping[str, set[str]]
) -> tuple[set[str], Node | None, str, list[Node]] | None:
    """Returns the names, table, title and other arguments of `it.each(table)(title, ...)`."""
    arguments = field(node, "arguments") if node.type == "call_expression" else None
    if not arguments or arguments.type != "arguments" or not (given := parts(arguments)):
        return None
    names: list[str] = []
    table, function = None, field(node, "function")
    while function and len(names) < 6:
        inner = field(function, "function", "object")
        if function.type == "call_expression" and inner:
            passed = field(function, "arguments")
            if passed and text_of(field(inner, "property")) in ("each", "for"):
                table = passed if passed.type == "template_string" else [*parts(passed), None][0]
            names.append("")
        elif function.type in ("member_expression", "identifier"):
            names.append(text_of(field(function, "property") or function))
        function = inner
    every = {*names, *aliases.get(names[-1], ())} if names else set()
    if (_TESTS | _GROUPS).isdisjoint(every) or _NOT_TESTS.fullmatch(names[0]):
        return None
    title, *rest = given
    if title.type in ("string", "template_string"):
        name = re.sub(r"\\(.)", r"\1", text_of(title)[1:-1])
    elif title.type in _CALLBACKS | {"object"} and names[-1] in _TESTS | {"Deno"}:
        name, rest = text_of(field(title, "name")) or "<anonymous>", given
    else:
        name = "${" + " ".join(words(title)[0]) + "}"
    return (every, table, name, rest) if rest else None
