"""Follows the statements of a test or helper in the languages of `c_like_tests`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING

from colony.holds.c_like_tables import Scope, callee
from colony.holds.cases import CHECKER, Assertion, Body
from colony.holds.tolerances import tolerance
from colony.sensors.syntax import field, parts, text_of, words

if TYPE_CHECKING:
    from tree_sitter import Node

IFS = {"if_statement", "if_expression"}
LOOPS = {"for_statement", "for_in_statement", "enhanced_for_statement", "for_expression"}
_WHILES = {"while_statement", "while_expression"}
_TRIES = {"try_statement", "try_with_resources_statement", "try_expression"}
_HANDLERS = {"catch_clause", "catch_block"}
_BLOCKS = {"statement_block", "block", "statement_list", "lambda_literal", "function_body"}
_SWITCHES = {
    *("switch_body", "switch_block", "match_block", "when_expression", "select_statement"),
    *("expression_switch_statement", "type_switch_statement"),
}
_TRANSPARENT = {"expression_statement", "else_clause", "finally_clause", "finally_block"}
_NESTED = IFS | LOOPS | _WHILES | _BLOCKS | _SWITCHES | (_TRIES - {"try_expression"})

_FAILS = re.compile(
    r"(throw|(Assert\w* \. |assert \. |expect \. )?fail|panic|unreachable)\b"
    r"|(t|tb|b|f|\w+ \. T \( \)|assert|require|s|suite) \. Fa(tal|il)"
    r"|(t|tb|b|f|\w+ \. T \( \)) \. Error"
    r"|(done|reject) \( \w|done \. fail"
)
_FAILS_SOMEWHERE = re.compile(r"\b(throw|fail|panic|unreachable|Fatalf?|Errorf?)\b")
_AVA = re.compile(r"\bt \. (is|not|true|false|deepEqual|equal|throws|ok|assert)\w* [(.]")
# Testing Library's queries throw if nothing matches, and `Expect<…>` fails the type check.
_IMPLICIT = re.compile(r"^(screen \. )?(get|find)(All)?By[A-Z]\w+ \(|^type \w+ = Expect$")
_TESTIFY = re.compile(
    r"(?:^|^if (?:! )?)(\w+ \. (?:(?:Require|Assert) \( \) \. )?)(?!New\b)(Not?|Equal|Exactly|True"
    r"|False|Nil|Error|Len|Empty|Zero|Contains|Subset|ElementsMatch|Greater|Less|Positive|Negative"
    r"|In[DE]|IsType|Implements|Same|Regexp|Panics|JSONEq|YAMLEq|Eventually|Never|Within|\w+Exists)"
)
_NOT_TESTIFY = re.compile(r"(bytes|strings|slices|maps|cmp|reflect|errors|fmt|http|time|s?log\w*) ")
_SKIPS = re.compile(r"(t|this|ctx|context|\w+ \. T \( \)) \. [Ss]kip\w* \(|test \. skip \( \)")
_LOOSE = re.compile(
    r"\b(toBe(Defined|Truthy|Greater|Less|Instance)\w*|not|ok|assert_ne|(assert|is)?Not[A-Z]\w+"
    r"|not[A-Z]\w+|(assert)?True|toContain)\b|^assert (! )?\((?!.* ==)"
    r"|^(screen \. )?(get|find)(All)?By|^\w+ \. (\w+ \( \) \. )?"
    r"(Contains|Greater\w*|Less\w*|IsType|Positive|Negative|NoError|Nil) \("
)
_DIFFERS = re.compile(r" !==? (?!nil)|! [\w. ]*Equal")
_WITH_ITSELF = re.compile(
    r"^expect \( (.+) \) \. to(?:Be|\w*Equal) \( \1 \)$"
    r"|(?:[Ee]quals?|_eq !) \( (?:t , )?(.+) , \2 [,)]"
)
_LITERAL = re.compile(r"""["'\d\W].*|true|false|null|nil|t""", re.DOTALL)
_KEYWORDS = {"if", "for", "while", "switch", "catch", "function", "async", "return", "func"}
_CATCHING = {"catch_unwind", "runCatching", "allSettled"}


@dataclass(frozen=True)
class Place:
    """How surely and how often the code at some place runs, and what it can see."""

    scope: Scope
    reached: bool = True
    certain: bool = True
    caught: bool = False
    times: int = 1
    unsized: int = 0
    in_table: bool = False
    focused: bool = True
    """Whether `.only` lets the place run. It is always true in a file that has no `.only`."""

    def for_each(self, table: Node | None) -> Place:
        """Returns the place inside a loop over the table."""
        if (rows := self.scope.rows(table)) is None:
            return replace(self, unsized=self.unsized + 1, in_table=True)
        return replace(self, times=self.times * rows, in_table=True)


def read_body(ending: str, nodes: Sequence[Node], place: Place) -> Body:
    """Returns what a function does. The loops around its definition give its parameters."""
    reader = _Reader(ending, Body([], runs=place.times, unsized=place.unsized))
    reader.block(nodes, replace(place, times=1, unsized=0))
    return reader.body


def looped_over(node: Node) -> Node | None:
    """Returns what a `for` loop or a call of `forEach` goes through."""
    if node.type in ("call_expression", "method_invocation"):
        receiver, name = callee(node)
        return receiver if name in ("forEach", "for_each") else None
    if node.type not in LOOPS:
        return None
    inside = parts(node)
    if inside[0].type == "range_clause":
        return field(inside[0], "right")
    is_kotlin = inside[0].type.endswith("variable_declaration") and not field(node, "body")
    return inside[1] if is_kotlin and inside[1:] else field(node, "right", "value")


def truth(condition: Node | None) -> bool | None:
    """Returns a condition's value if its text alone decides it, and otherwise None."""
    text = " ".join(words(condition)[0] if condition else ())
    text = text[2:-2] if condition and condition.type == "parenthesized_expression" else text
    if text == "0" or ("||" not in text and "false" in text.split(" && ")):
        return False
    return True if text == "1" or "true" in text.split(" || ") else None


def _statements(node: Node) -> list[Node]:
    """Returns the statements directly in a block, or the node itself if it is no block."""
    if node.type in _BLOCKS | _TRANSPARENT:
        return [statement for part in parts(node) for statement in _statements(part)]
    return [node]


def _fails(block: Node) -> bool:
    """Returns whether a block always fails the test or throws."""
    return any(_FAILS.match(" ".join(words(s, _NESTED)[0])) for s in _statements(block))


class _Reader:
    """Fills a `Body`. Each method that reads statements returns whether they may end early."""

    def __init__(self, ending: str, body: Body) -> None:
        self.ending, self.body = ending, body

    def block(self, nodes: Iterable[Node], place: Place) -> bool:
        may_end = False
        for node in nodes:
            if self.statement(node, place):
                may_end = True
                # Only a simple statement surely leaves.
                reached = place.reached and _statements(node)[0].type in _NESTED | _TRIES
                place = replace(place, certain=False, reached=reached)
            elif node.type == "defer_statement" and self.recovers(node):
                place = replace(place, certain=False, caught=True)
        return may_end

    def statement(self, node: Node, place: Place) -> bool:
        kind = node.type
        if kind in _BLOCKS | _TRANSPARENT:
            return self.block(parts(node), replace(place, scope=place.scope.within(node)))
        if kind in IFS:
            return self.condition(node, place)
        if kind in LOOPS | _WHILES:
            return self.loop(node, place)
        if kind in _TRIES and self.ending != ".rs":  # In Rust, that is the `?` operator.
            return self.try_statement(node, place)
        if kind in _SWITCHES:
            certain = place.certain and bool(_FAILS_SOMEWHERE.search(text_of(node)))
            for branch in parts(node):
                is_branch = re.search(r"_(case|default|arm|entry|group|rule)$", branch.type)
                self.block(
                    parts(branch) if is_branch else [branch], replace(place, certain=certain)
                )
            return False
        return self.simple(node, place)

    def condition(self, node: Node, place: Place) -> bool:
        inside, test = parts(node), field(node, "condition")
        if test not in inside[:-1]:
            return self.block(inside, place)
        at = inside.index(test)
        self.block(inside[:at], place)
        then, *otherwise = inside[at + 1 :]
        value = truth(test)
        if value is None and _fails(then):
            # The condition is the assertion, and leaving after a failure hides nothing.
            self.simple(test, place, failing=True)
            self.body.steps.append(" ".join(words(then)[0]))
            return self.block(otherwise, place)
        self.simple(test, place, prefix="if")
        branches = [(then, value is not False), *((n, value is not True) for n in otherwise)]
        start, ends, checked = len(self.body.checks), False, []
        for branch, reached in branches:
            before = len(self.body.checks)
            sure = value is not None or any(map(_fails, otherwise))
            inner = replace(place, reached=place.reached and reached)
            leaves = self.statement(branch, replace(inner, certain=place.certain and sure))
            checked.append(len(self.body.checks) > before)
            ends |= leaves and reached and not (place.in_table and checked[-1])
        # A table's rows may each take their own way, as long as every way checks something.
        if place.in_table and place.certain and otherwise and all(checked):
            self.body.checks[start:] = [
                replace(check, certain=not check.caught) for check in self.body.checks[start:]
            ]
        return ends

    def loop(self, node: Node, place: Place) -> bool:
        *head, body = parts(node)
        for part in head:
            self.simple(part, place, prefix="for")
        if node.type in _WHILES:
            inner = replace(place, reached=place.reached and truth(head[0]) is not False)
        else:
            inner = self.for_each(looped_over(node), place)
        return self.statement(body, inner) and "return" in words(body)[0]

    def for_each(self, table: Node | None, place: Place) -> Place:
        inner = place.for_each(table)
        self.body.unsized += inner.unsized - place.unsized
        return inner

    def try_statement(self, node: Node, place: Place) -> bool:
        """Reads a `try` statement, whose handlers may swallow the failures in it."""
        swallows = any(self.swallows(part) for part in parts(node) if part.type in _HANDLERS)
        ends = False
        for part in parts(node):
            if part.type in _HANDLERS:
                if not _fails(handler := parts(part)[-1]):
                    ends |= self.statement(handler, replace(place, certain=False))
                else:
                    self.body.steps.append(" ".join(words(part)[0]))
            elif swallows and part.type in _BLOCKS:
                ends |= self.statement(part, replace(place, certain=False, caught=True))
            else:
                ends |= self.statement(part, place)
        return ends

    def swallows(self, handler: Node) -> bool:
        """Returns whether a `catch` takes a failed assertion and lets the test go on."""
        *head, block = parts(handler)
        named = " ".join(map(text_of, head))
        takes = re.search(r"\b(Throwable|Error|Assertion\w+)\b", named)
        return bool(takes or self.ending not in (".java", ".kt")) and not _fails(block)

    def recovers(self, deferred: Node) -> bool:
        """Returns whether Go's `defer` turns a panic into a pass, which skips later assertions."""
        found = words(deferred)[0]
        checks = any(CHECKER.match(word) or word == "require" for word in found)
        return "recover" in found and not checks and not _FAILS_SOMEWHERE.search(" ".join(found))

    def simple(self, node: Node, place: Place, prefix: str = "", failing: bool = False) -> bool:
        """Reads a statement or a condition, and then the functions and blocks inside it."""
        found, nested = words(node, _NESTED)
        if found and CHECKER.match(found[0]) and "(" in found[1:4] and nested:
            # The function that it is given is part of the assertion, unless that asserts too.
            whole = words(node)[0]
            if sum(bool(CHECKER.match(word)) for word in whole) == 1:
                found, nested = whole, []
        if table := looped_over(node):
            place = self.for_each(table, place)
        if _CATCHING.intersection(found) or _drops_rejection(node):
            checks_result = CHECKER.match(found[0]) or (
                found[0] in ("let", "val", "const") and found[1] != "_"
            )
            place = replace(place, certain=False, caught=place.caught or not checks_result)
        elif _is_never_awaited(node, found):
            place = replace(place, certain=False, caught=True)
        found = ["if" if failing else prefix, *found] if failing or prefix else found
        if found:
            self.body.steps.append(text := " ".join(found))
            if place.reached and found[0] != "console":
                self.note(found, text, place, failing)
        for part in nested:
            self.statement(part, place)
        leaves = found[:1] in (["return"], ["continue"], ["break"])
        return leaves or bool(_SKIPS.match(" ".join(found[:9])))

    def note(self, found: list[str], text: str, place: Place, failing: bool) -> None:
        """Records a statement's calls, and the statement itself if it is an assertion."""
        found = [w for w in found if not (w.startswith("<") and w.endswith(">"))]
        code = " ".join('""' if word[0] in '"`' else word for word in found)
        called = [a for a, b in pairwise(found) if b in ("(", "!") and a.isidentifier()]
        called = [name for name in called if name not in _KEYWORDS]
        exact = bool(_DIFFERS.search(code)) if failing else not _LOOSE.search(code)
        check = Assertion.of(text, exact, tolerance(code, place.scope.numbers))
        check = replace(check, certain=place.certain, caught=place.caught, times=place.times)
        self.body.invokes += [(name, check) for name in called[:1]]
        if failing:
            self.body.checks.append(check)
        elif self.asserts(found, code, called):
            if not (_cannot_fail(found, called) or _is_empty(found)):
                self.body.checks.append(check)
            rest = found[found.index("(") :] if "(" in found else []
            called = [a for a, b in pairwise(rest) if b == "(" and a.isidentifier()]
        self.body.calls |= {name for name in called if not _is_matcher(name)}

    def asserts(self, found: list[str], code: str, called: list[str]) -> bool:
        if self.ending == ".go":
            if (testify := _TESTIFY.search(code)) and not _NOT_TESTIFY.match(testify[1]):
                return True
            if re.search(r"\b(assert|require) \. New \(", code):
                return False
        names = [name for name in called if not (self.ending == ".rs" and name == "expect")]
        return bool(
            any(map(CHECKER.match, names))
            or re.search(r"\b(assert|expect|require|Assert\w*) \. \w+ [(.]|\. should\b", code)
            or re.match(r"assert\w*\b(?! :?=)", code)
            or (self.ending == ".kt" and re.search(r" should[A-Z]|^should[A-Z]", code))
            or _AVA.search(code)
            or _IMPLICIT.search(code)
            or (_FAILS.match(code) and found[0] not in ("throw", "done", "reject"))
        )


def _drops_rejection(node: Node) -> bool:
    """Returns whether a statement ends in a `.catch(...)` that neither throws nor asserts."""
    while node.type in ("await_expression", "return_statement") and parts(node):
        node = parts(node)[0]
    if node.type != "call_expression" or callee(node)[1] != "catch":
        return False
    handler = text_of(parts(node)[-1])
    return not re.search(r"\b(throw|done|reject|fail|expect|assert)\b", handler)


def _is_never_awaited(node: Node, found: Sequence[str]) -> bool:
    """Returns whether a statement asserts on a promise that the test does not wait for."""
    is_bare = node.type == "call_expression" and node.parent and node.parent.type in _TRANSPARENT
    asserts = bool(is_bare and CHECKER.match(found[0]))
    return asserts and any(a == "." and b in ("rejects", "resolves") for a, b in pairwise(found))


def _is_matcher(name: str) -> bool:
    return bool(CHECKER.match(name) or re.match("to[A-Z]", name)) or name in _KEYWORDS


def _is_empty(found: Sequence[str]) -> bool:
    """Returns whether an assertion compares a value with itself, or is `expect` with no matcher."""
    if found[:2] == ["expect", "("]:
        depths = list(accumulate((word == "(") - (word == ")") for word in found[1:]))
        if 0 not in depths[:-1] and (",", 1) not in zip(found[1:], depths, strict=True):
            return True
    return bool(_WITH_ITSELF.search(" ".join(found)[:300]))


def _cannot_fail(found: Sequence[str], called: Sequence[str]) -> bool:
    """Returns whether an assertion compares only literals, as `expect(1).toBe(1)` does."""
    if "(" not in found or not found[0].startswith(("assert", "expect", "require")):
        return False
    given = found[found.index("(") :]
    if found[2:3] and found[2].lower().startswith(("fail", "assertions", "hasassertions")):
        return False
    return all(_LITERAL.fullmatch(w) or (w in called and _is_matcher(w)) for w in given)
