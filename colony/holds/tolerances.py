"""Reads how far from the expected value an assertion lets a result be, in any language."""

import ast
import operator
import re
from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from typing import NamedTuple

from colony.sensors.toolchains.python_settings import parse_source

ROUNDING = 1e-6
"""An assertion with at most this tolerance still counts as pinning its result."""


class _Signature(NamedTuple):
    """Where an assertion function takes its tolerance, and the default that it has."""

    name: str
    """A pattern for the end of the function's dotted name."""
    positions: tuple[int, ...]
    default: float | None = None
    digits: bool = False
    """Whether the positions give decimal places, so that more is stricter."""


_SIGNATURES = [
    _Signature(r"\bapprox", (1, 2), 1e-6),
    _Signature(r"assert_allclose", (2, 3), 1e-7),
    _Signature(r"(np|numpy|torch)\.isclose|allclose", (2, 3), 1e-5),
    _Signature(r"isclose", (), 1e-9),
    _Signature(r"assertAlmostEquals?|assert_almost_equal", (2,), 1e-7, digits=True),
    _Signature(r"assert_array_almost_equal", (2,), 1e-6, digits=True),
    _Signature(r"toBeCloseTo|expect\.closeTo", (1,), 1e-2, digits=True),
    _Signature(r"assert\.(closeTo|approximately)|In(Delta|Epsilon)\w*|WithinDuration", (2,)),
    _Signature(r"closeTo|approximately", (1,)),
    _Signature(r"EquateApprox", (0, 1)),
    _Signature(r"\b(offset|within|isWithin|withPrecision|withPercentage|plusOrMinus)", (0,)),
    _Signature(r"assert(Array)?Equals|(?i:(approx|almost|close|near)\w*)", (2,)),
    _Signature(r"\bassert\w+|(relative|abs_diff|ulps)_eq", ()),
]
_NAMES = [re.compile(f"(?:{signature.name})$") for signature in _SIGNATURES]
_AMOUNT = re.compile(r"rel|abs|[ra]?tol|(rel|abs)_tol|\w*olerance|delta|eps(ilon)?|max_relative")
_DIGITS = ("places", "decimal")
_STRING = re.compile(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'""")
_CALL = re.compile(r"(?<![\w.])([\w.]+)!?\(")
_BOUND = re.compile(
    r"\b[Aa]bs\(.*?\)(?:[<>]=?|\)\.(?:toBeLessThan\w*|isLessThan\w*|to\.be\.below)\()"
    r"|assertLess\w*\(abs\(.*\),"
)
_SUFFIX = re.compile(r"(?<=[\d.])_?(f32|f64|[fFdDL])\b")
_OPERATORS: dict[type[ast.operator], Callable[[float, float], float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
}


def tolerance(assertion: str, constants: Mapping[str, str]) -> float | None:
    """Returns the sum of an assertion's tolerances. None if it has none that can be worked out.

    `constants` has the source of each named value that the assertion can see.
    """
    text = re.sub(r" (?!\w)|(?<!\w) ", "", _STRING.sub('""', assertion[:2000]))
    found = []
    for call in islice(_CALL.finditer(text), 20):
        known = (s for s, name in zip(_SIGNATURES, _NAMES, strict=True) if name.search(call[1]))
        if signature := next(known, None):
            found += _given(signature, list(_arguments(text[call.end() :])), constants)
    if bound := _BOUND.search(text):
        limit = re.split(r"&&|\|\|", next(_arguments(text[bound.end() :])))[0]
        found.append(number(limit, constants))
    amounts = [amount for amount in found if amount is not None]
    return sum(amounts) if amounts else None


def _given(
    signature: _Signature, arguments: list[str], constants: Mapping[str, str]
) -> list[float | None]:
    """Returns the tolerances among a call's arguments, or else the function's default."""
    # Go's `t` and JUnit 4's message come before the values.
    if arguments[0] in ("t", '""') or arguments[0].endswith(".T()"):
        arguments = arguments[1:]
    found: list[float | None] = []
    for position, argument in enumerate(arguments):
        keyword, _, value = argument.rpartition("=")
        if keyword in _DIGITS or (signature.digits and not keyword):
            if keyword or position in signature.positions:
                found.append(number(f"10 ** -({value})", constants))
        elif _AMOUNT.fullmatch(keyword) if keyword else position in signature.positions:
            found.append(number(value, constants))
    return found or [signature.default]


def _arguments(text: str) -> Iterator[str]:
    """Yields the arguments of the call whose opening bracket comes just before the text."""
    depth = start = 0
    for mark in re.finditer(r"[()\[\]{},]|$", text):
        if not mark[0] or (depth == 0 and mark[0] in ",)"):
            yield text[start : mark.start()]
            if mark[0] != ",":
                return
            start = mark.end()
        elif mark[0] != ",":
            depth += 1 if mark[0] in "([{" else -1


def number(source: str, constants: Mapping[str, str]) -> float | None:
    """Returns the value of short arithmetic on numbers and on names for such arithmetic."""

    def value(node: ast.expr) -> float:
        match node:
            case ast.Constant(value=int() | float() as amount):
                return float(amount)
            case ast.UnaryOp(op=ast.USub()):
                return -value(node.operand)
            case ast.BinOp():
                return float(_OPERATORS[type(node.op)](value(node.left), value(node.right)))
            case ast.Name(id=name) | ast.Attribute(attr=name):
                if (named := number(constants[name], {})) is not None:
                    return named
        raise ValueError

    if len(source) > 80 or not re.fullmatch(r"[\w.+\-*/() ]+", source):
        return None
    tree = parse_source.__wrapped__(_SUFFIX.sub("", source).strip())  # too small to cache
    try:
        match tree:
            case ast.Module(body=[ast.Expr(value=expression)]):
                return value(expression)
    except (ValueError, KeyError, TypeError, ArithmeticError):
        pass
    return None
