"""Reads the nesting and the definitions of a text file from its layout, in any language.

That is enough to see whether two insertions disturb each other. Where it is wrong it sees a
disturbance, which costs a turn, rather than none.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum

_LOG = re.compile(r"(?i)(change(s|log)|history|news|release.?notes|authors|contributors)\b")
_PROSE = re.compile(r"(?i).*\.(md|mdx|markdown|rst|adoc)|[a-z_-]+(\.txt)?")
_SECTIONED = re.compile(r".*\.(toml|ini|cfg)|\.editorconfig|\.gitmodules")
_LIST = re.compile(r"\..*ignore|\.gitattributes|CODEOWNERS|(requirements|constraints).*\.(txt|in)")

RULE = re.compile(r"([=~^*#+-])\1{2,}\s*")
"""A line that underlines a heading."""
IMPORT = re.compile(
    r"""(from [\w.]+ )?import [^({]+|(import|export) .*\bfrom ['"].*"""
    r"""|(pub(\(\w+\))? )?(use|mod) .*;|#include .*|require(_relative)? ['"].*"""
)
"""A line that is a whole import."""
_COMMENT = re.compile(r"#(?![\[a-z])|//|/\*|\*( |/|$)|<!--")
_DECORATOR = re.compile(r"@[\w.]+(\(.*)?$|#\[")
_CLOSER = re.compile(r"[)\]}]|end\b")
_CONTINUATION = re.compile(r"(else|elif|elsif|except|finally|rescue)\b|\.\w+\(")
_CONTROL = re.compile(
    r"[}\s]*(if|else|for|while|do|switch|match|with|try|catch|except|finally|return|loop|unsafe"
    r"|defer|go|assert)\b(?!['\"]?\s*[:=]\s*\S)|(public|private|protected):"
)
_MODIFIERS = (
    r"(?:(?:export|default|declare|async|static|public|private|protected|abstract|final|unsafe"
    r"|pub(?:\(\w+\))?|local|const)\s+)*"
)
_NAMES = [
    re.compile(pattern)
    for pattern in (
        r"func \((?:\w+ )?\*?([\w\[\]]+)\) (\w+)",
        _MODIFIERS + r"(?:def|class|function\*?|func|fun|fn|sub|const|let|var|val|type|struct|enum"
        r"|interface|trait|module|mod|#define)\s+(?:mut\s+)?([\w$.]+)",
        r"(case .*):",
        r"""(?:@|await )?([\w$.]+)[( ]\s*['"`](.*?)['"`]\s*(?:,|\)$|do\b)""",  # A test, a route.
        r"""['"]([^'"]+)['"]\s*(?::|=(?!=))""",
        _MODIFIERS + r"([\w$][\w$./@-]*(?:\[[^\]]*\])?)\??\s*(?::(?!:)|=|[<>~!]=)",
        r"(?:[\w<>\[\],*&:]+\s+)*\*?([\w$]+)\s*\(.*\)[^()]*\{$",  # A method, a function in C.
        r"""<([\w:-]+) (?:name|id|key)=['"](.*?)['"]""",
    )
]
_PYTHON_IMPORT = re.compile(r"from [\w.]+ import ([\w, ]+)")
_NUMBERED = re.compile(r"[\w. <>,]+\s*=\s*(\d+)[,;]?")


class TextLayout(Enum):
    """How a file shows what belongs to what, besides indentation."""

    CODE = "nothing else"
    PROSE = "headings"
    SECTIONS = "[sections]"


def layout_of(path: str) -> TextLayout:
    """Returns a file's layout, going by its name."""
    name = path.rpartition("/")[2]
    if _PROSE.fullmatch(name) and ("." in name.removesuffix(".txt") or _LOG.match(name)):
        return TextLayout.PROSE
    return TextLayout.SECTIONS if _SECTIONED.fullmatch(name) else TextLayout.CODE


def is_list(path: str) -> bool:
    """Returns whether a file's entries are independent of each other, as a changelog's are."""
    name = path.rpartition("/")[2]
    return bool(_LIST.fullmatch(name) or (_LOG.match(name) and layout_of(path) == TextLayout.PROSE))


def is_comment(text: str) -> bool:
    """Returns whether a stripped line of code is a comment."""
    return bool(_COMMENT.match(text))


def depths(lines: Sequence[str], layout: TextLayout) -> list[int | None]:
    """Returns each line's indentation: negative for a heading, and None if it is blank."""
    found: list[int | None] = []
    fenced = False
    for line, below in zip(lines, [*lines[1:], ""], strict=False):
        text = line.expandtabs(4).rstrip()
        depth = len(text) - len(text.lstrip())
        fenced ^= text.startswith("```")
        if layout == TextLayout.SECTIONS and text.startswith("["):
            depth = -1
        elif layout == TextLayout.PROSE and not fenced and not depth:
            if hashes := re.match("#{1,6} ", text):
                depth = hashes.end() - 10
            elif RULE.fullmatch(below) and not RULE.fullmatch(text):
                depth = {"=": -8, "-": -7}.get(below[0], -6)
        found.append(depth if text else None)
    return found


@dataclass
class _Block:
    """A line, with what has been read so far of the lines that it holds."""

    depth: int
    text: str
    names: set[str] = field(default_factory=set)
    decorators: list[str] = field(default_factory=list)
    statement: str = ""
    """The last one, which an `else` would continue."""


class TextOutline:
    """What each line of a file belongs to, and what the file defines twice."""

    def __init__(self, lines: Sequence[str], layout: TextLayout) -> None:
        self.places: set[tuple[str, ...]] = set()
        """The context of each line, as a tuple.

        A line comes with its block's first line and its decorators, and a comment with the line
        below it.
        """
        self.repeated: Counter[str] = Counter()
        """How often each name is defined in a block that has it already."""
        blocks, above = [_Block(-100, "")], ""
        for line, depth in zip(lines, depths(lines, layout), strict=True):
            text = line.strip()
            if depth is not None:
                while blocks[-1].depth >= depth:
                    blocks.pop()
                if layout == TextLayout.PROSE or depth < 0:
                    self._add_heading_or_text(blocks[-1], text, is_heading=depth < 0)
                else:
                    self._add_code(blocks[-1], text, above)
                blocks.append(_Block(depth, text))
            above = text

    def _add_heading_or_text(self, block: _Block, text: str, *, is_heading: bool) -> None:
        self.places.add((block.text, text))
        if is_heading and not text.startswith("[["):
            self._define(block, text)

    def _add_code(self, block: _Block, text: str, above: str) -> None:
        if is_comment(above):
            self.places.add((above, text))
        if is_comment(text) or _CLOSER.match(text):
            self.places.add((block.text, text))
            return
        if _DECORATOR.match(text):
            block.decorators.append(text)
            if "/" not in text:  # Only a route's decorator names something.
                return
        elif _CONTINUATION.match(text):
            self.places.add((block.text, block.statement, text))
        else:
            self.places.add((block.text, *block.decorators, text))
            block.decorators, block.statement = [], text
        for name in defined_names(text):
            self._define(block, name)

    def _define(self, block: _Block, name: str) -> None:
        # Numbers count once they run on, as an enumeration's do, and not as mere values.
        is_mere_value = name.startswith("=") and f"={int(name[1:]) - 1}" not in block.names
        if name in block.names and not is_mere_value:
            self.repeated[name] += 1
        block.names.add(name)


def defined_names(text: str) -> Iterator[str]:
    """Yields what a stripped line of code defines: a function, a key, a test, a number."""
    text = text[:300]
    if imported := _PYTHON_IMPORT.match(text):
        yield from (name.split()[-1] for name in imported[1].split(",") if name.strip())
    elif not _CONTROL.match(text):
        if found := next(filter(None, (pattern.match(text) for pattern in _NAMES)), None):
            yield " ".join(found.groups())
        if numbered := _NUMBERED.fullmatch(text):
            yield f"={int(numbered[1])}"
