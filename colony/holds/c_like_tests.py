"""Reads the tests in JavaScript, TypeScript, Go, Rust, Java and Kotlin, by their tokens."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise

from colony.holds.cases import CHECKER, Assertion, Body, Case

_SCRIPTS = (".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts")
ENDINGS = (*_SCRIPTS, ".go", ".rs", ".java", ".kt")

_COMMON = r"""//[^\n]*|/\*.*?(?:\*/|\Z)|"(?:\\.|[^"\\])*"|`(?:\\.|[^`\\])*`|[\w$]+"""
_TOKEN = re.compile(_COMMON + r"|'(?:\\.[^'\n]{0,8}|[^'\\\n])'|\S", re.DOTALL)
_SCRIPT_TOKEN = re.compile(
    _COMMON.replace(r'[^"\\]', r'[^"\\\n]')
    + r"|'(?:\\.|[^'\\\n])*'|(?<=[(,=: ])/(?![ =])(?:\\.|[^/\\\n])+/|\S",
    re.DOTALL,
)
_OFF = {"skip", "todo", "xit", "xtest", "xdescribe", "ignore", "Disabled", "Ignore"}
_FAILS = re.compile(
    r"\b[tb] \. (Error|Fatal|Fail|is|not|true|false|deepEqual|equal|throws|ok)\w* \("
)
_LOOSE = re.compile(
    r"\b(toBe(Defined|Truthy|Greater|Less|Instance)\w*|not|ok|assert_ne|(assert)?Not\w+"
    r"|not[A-Z]\w+|(assert)?True|toContain)\b|^assert (! )?\((?!.* = =)"
)
_LITERAL = re.compile(r"""["'\d\W].*|true|false|null""", re.DOTALL)
_KEYWORDS = {"if", "for", "while", "switch", "catch", "function", "async", "return", "func"}


class _Tokens:
    def __init__(self, text: str, script: bool) -> None:
        found = (_SCRIPT_TOKEN if script else _TOKEN).finditer(text)
        self.matches = [match for match in found if not match[0].startswith(("//", "/*"))]
        self.words = [match[0] for match in self.matches] + [""] * 4
        self.text = text
        self.closing: dict[int, int] = {}
        opened = []
        for at, word in enumerate(self.words):
            if word in ("(", "[", "{"):
                opened.append(at)
            elif word in (")", "]", "}") and opened:
                self.closing[opened.pop()] = at

    def end(self, at: int) -> int:
        return self.closing.get(at, at)

    def rows(self, at: int) -> int | None:
        """Counts the items of the array that opens here, if it is written out."""
        if self.words[at] != "[" or self.words[self.end(at) + 1] != ")":
            return None
        starts: list[str] = []
        last = self.end(at)
        while (at := at + 1) < last:
            starts += [self.words[at]] * (not starts or self.words[at - 1] == ",")
            at = self.end(at)
        return None if "." in starts else len(starts)

    def source(self, first: int, last: int) -> str:
        return self.text[self.matches[first].start() : self.matches[last].end()]


def cases(path: str, text: str, *, inline: bool) -> list[Case]:
    """Returns the tests and helpers in a file.

    With `inline`, the file is source code, and only what is marked as test code counts.
    """
    script = path.endswith(_SCRIPTS)
    tokens = _Tokens(text, script)
    return list(_script_cases(path, tokens) if script else _functions(path, tokens, inline))


def _script_helper(path: str, tokens: _Tokens, first: int) -> Case | None:
    """Reads `function name(...) {...}` or `const name = (...) => {...}`, if one starts here."""
    words = tokens.words
    name, at = words[first + 1], first + 2
    while words[first] != "function" and words[at] in ("=", "async", "function"):
        at += 1
    if words[at] != "(" or not name.isidentifier():
        return None
    at = tokens.end(at) + 1
    arrow = words[at : at + 2] == ["=", ">"]
    at += 2 * arrow
    if words[at] == ":":  # a return type
        at = next((n for n in range(at, min(at + 12, len(words))) if words[n] == "{"), at)
    if words[at] != "{" or at not in tokens.closing:
        return None
    last = tokens.end(at)
    read = partial(_body, tokens, at + 1, last, False)
    return Case(path, "", name, False, tokens.source(first, last), read)


def _script_cases(path: str, tokens: _Tokens) -> Iterator[Case]:
    words = tokens.words
    groups: list[tuple[int, str, bool]] = []
    test_ends = 0
    for first, word in enumerate(words):
        declares = word in ("function", "const", "let", "var") and first >= test_ends
        if declares and (helper := _script_helper(path, tokens, first)):
            yield helper
        if word.removeprefix("x") not in ("it", "test", "describe", "suite"):
            continue
        at = first + 1
        while words[at] == ".":
            at += 2
        off = not _OFF.isdisjoint(words[first:at])
        table = None
        if words[at] == "(" and words[tokens.end(at) + 1] == "(":  # each([...])("title", ...)
            table, at = at + 1, tokens.end(at) + 1
        titled = words[at] == "(" and words[at + 1][:1] in ("'", '"', "`") and words[at + 2] == ","
        if not titled or at not in tokens.closing:
            continue
        groups = [group for group in groups if group[0] > first]
        title, last = re.sub(r"\\(.)", r"\1", words[at + 1][1:-1]), tokens.end(at)
        if word.endswith(("describe", "suite")):
            groups.append((last, title, off))
            continue
        off |= any(group[2] for group in groups)
        source = "// skipped\n" * off + tokens.source(first, last)
        read, test_ends = partial(_body, tokens, at + 3, last, off, table), last
        yield Case(path, " ".join(group[1] for group in groups), title, True, source, read)


def _functions(path: str, tokens: _Tokens, inline: bool) -> Iterator[Case]:
    words = tokens.words
    start = at = test_code_ends = 0
    while at < len(tokens.matches):
        if words[at] in ("(", "["):
            at = tokens.end(at)
        elif words[at] == "{":
            head = words[start:at]
            named = [a for a, b in pairwise(head) if b == "(" and a not in _KEYWORDS]
            if "cfg ( test )" in " ".join(head):
                test_code_ends = max(test_code_ends, tokens.end(at))
            if named and {"mod", "class", "impl"}.isdisjoint(head[-4:]):
                name = head[head.index("fn") + 1] if "fn" in head[:-1] else named[-1]
                marked = any(a in "[:@" and b.lower().endswith("test") for a, b in pairwise(head))
                is_test = marked or (path.endswith(".go") and name.startswith(("Test", "Fuzz")))
                if is_test or not inline or at < test_code_ends:
                    read = partial(_body, tokens, at + 1, tokens.end(at), not _OFF.isdisjoint(head))
                    yield Case(path, "", name, is_test, tokens.source(start, tokens.end(at)), read)
                at = tokens.end(at)
        if words[at] in ("{", "}", ";"):
            start = at + 1
        at += 1


def _statements(tokens: _Tokens, first: int, last: int) -> Iterator[tuple[list[str], bool]]:
    """Yields each statement's words, and whether a condition or a `catch` surrounds it."""
    words = tokens.words
    start, guarded_until, nested_until = first, 0, 0
    for at in range(first, last):
        word, following = words[at], words[at + 1]
        if word in ("(", "[") and at > nested_until and CHECKER.match(words[start]):
            nested_until = tokens.end(at)
        gap = tokens.text[tokens.matches[at].end() : tokens.matches[at + 1].start()]
        complete = "\n" in gap and word not in "([,=+-*&|?:>." and following not in ")].?:&|+-*"
        if at >= nested_until and (word in ("{", "}", ";") or complete or at == last - 1):
            statement = words[start : at + 1]
            yield statement, at <= guarded_until or statement[0] == "if"
            catches = "try" in statement and words[tokens.end(at) + 1] == "catch"
            if word == "{" and (catches or not {"if", "else"}.isdisjoint(statement)):
                guarded_until = max(guarded_until, tokens.end(at))
            start = at + 1


def _body(tokens: _Tokens, first: int, last: int, off: bool, table: int | None = None) -> Body:
    rows = tokens.rows(table) if table else 1
    body = Body([], runs=1 if rows is None else rows, unsized=rows is None)
    certain = True
    for statement, guarded in _statements(tokens, first, last):
        words = [_plain(word) for word in statement if word not in ("{", "}", ";", ",", "await")]
        if not words:
            continue
        body.steps.append(text := " ".join(words))
        if words == ["return"] or re.search(r"\) return$|\b(t|this) \. [Ss]kip\w* \(", text):
            off, certain = off or not guarded, False
        off |= text in ("if ( false )", "if false")
        if off or words[0] == "console":
            continue
        called = [a for a, b in pairwise(words) if b in ("(", "!") and a.isidentifier()]
        named = [w for w in words if CHECKER.match(w) or w == "should"]
        check = Assertion(text, not _LOOSE.search(text), certain and not guarded)
        body.invokes += [(name, check) for name in called[:1]]
        if _FAILS.search(text) or (named and called) or words[:2] == ["require", "."]:
            if not _cannot_fail(words, called):
                body.checks.append(check)
            called = (
                [a for a, b in pairwise(words[words.index("(") :]) if b == "("]
                if "(" in words
                else []
            )
        body.calls |= {name for name in called if name.isidentifier() and not _asserts(name)}
    return body


def _asserts(name: str) -> bool:
    return bool(CHECKER.match(name) or re.match("to[A-Z]", name)) or name in _KEYWORDS


def _plain(word: str) -> str:
    """Returns a string literal in double quotes, since formatters change the quotes."""
    return (
        '"' + re.sub(r"\\(['\"])", r"\1", word[1:-1]) + '"'
        if word[:1] in ("'", '"') and len(word) > 1
        else word
    )


def _cannot_fail(words: Sequence[str], called: Sequence[str]) -> bool:
    """Whether an assertion compares nothing but literals, as in `expect(1).toBe(1)`."""
    if "(" not in words or words[0] == "t" or not words[0].startswith(("assert", "expect")):
        return False
    given = words[words.index("(") :]
    return all(_LITERAL.fullmatch(word) or (word in called and _asserts(word)) for word in given)
