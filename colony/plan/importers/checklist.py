"""The ticked and unticked items of a Markdown file, as GitHub would show them."""

import re
from dataclasses import dataclass, field
from textwrap import dedent

from markdown_it import MarkdownIt
from markdown_it.token import Token

from colony.text import strip_controls

_FRONT_MATTER = re.compile(r"\A---\n(?=[\w-]+:).*?\n---$", re.DOTALL | re.MULTILINE)
_MARK = r"\[ ?([xX✓✔~/>!?-]?) ?\](?![(\[:])"
_BOX = re.compile(rf"{_MARK}(?:\\?\*(?=\s))?\s*")
_BOX_LINE = re.compile(rf"[ \t>]*+(?:[-*+]|[0-9]+[.)])\s*+{_MARK}\s*\S")
_NO_SPACE = re.compile(r"^([ \t]*+[-*+])(?=\[[ xX]?\]\s)", re.MULTILINE)
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)


@dataclass
class Box:
    line: int
    mark: str
    text: str
    headings: list[str]
    """The headings, and the plain list items, that it stands under."""
    details: list[str] = field(default_factory=list)
    nested: list["Box"] = field(default_factory=list)
    """The boxes at any depth below it."""

    @property
    def ticked(self) -> bool:
        return self.mark in ("x", "X", "✓", "✔")

    @property
    def detail(self) -> str:
        return dedent("\n".join(self.details)).strip("\n")


@dataclass
class Checklist:
    title: str = ""
    boxes: list[Box] = field(default_factory=list)
    strays: list[int] = field(default_factory=list)
    """Lines that look like items and, by Markdown's rules, are none."""


def parse(text: str) -> Checklist:
    text = strip_controls(text).replace(
        "\xa0", " "
    )  # as in a list pasted from a terminal or a page
    text = _FRONT_MATTER.sub(lambda found: "\n" * found[0].count("\n"), text)
    text = _NO_SPACE.sub(r"\1 ", text)
    tokens = MarkdownIt("commonmark", {"maxNesting": 100}).disable("inline").parse(text)
    lines = text.split("\n")
    found = Checklist()
    owners: dict[int, Box | None] = {}  # whose detail each line is
    explained: set[int] = set()
    headings: dict[str, str] = {}
    around: list[Box | str] = []
    for index, token in enumerate(tokens):
        start, end = token.map or (0, 0)
        if token.type == "heading_open" and not around:
            headings = {tag: words for tag, words in headings.items() if tag < token.tag}
            headings[token.tag] = tokens[index + 1].content
            found.title = found.title or headings[token.tag]
        elif token.type == "fence" or _is_comment(token):
            explained.update(range(start, end))
        elif token.type == "list_item_close":
            around.pop()
        elif token.type == "list_item_open":
            words, details = _first_words(tokens, index)
            if not (mark := _BOX.match(words)) or not words[mark.end() :]:
                around.append(words[:200])
                continue
            above = [*headings.values(), *(it for it in around if isinstance(it, str))]
            box = Box(start + 1, mark[1], words[mark.end() :], above)
            top = next((it for it in around if isinstance(it, Box)), None)
            (top.nested if top else found.boxes).append(box)
            around.append(box)
            owners |= {number: box if number >= details else None for number in range(start, end)}
            explained.update((start, (tokens[index + 2].map or [start])[0]))
    for number, words in enumerate(lines):
        if owner := owners.get(number):
            owner.details.append(words)
        if number not in explained and _BOX_LINE.match(words):
            found.strays.append(number + 1)
    return found


def _is_comment(token: Token) -> bool:
    return token.type == "html_block" and token.content.lstrip().startswith("<!--")


def _first_words(tokens: list[Token], index: int) -> tuple[str, int]:
    """A list item's first paragraph on one line, and the line after it."""
    if tokens[index + 1].type not in ("paragraph_open", "heading_open"):
        return "", 0
    words = tokens[index + 2].content
    if "-->" in words and "`" not in words:
        words = _COMMENT.sub("", words)
    return " ".join(words.split()), (tokens[index + 1].map or [0, 0])[1]
