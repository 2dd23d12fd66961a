"""Finds the list items of a Markdown text, for importing lessons and checklists."""

import re
from dataclasses import dataclass, field

from markdown_it import MarkdownIt
from markdown_it.token import Token


@dataclass(eq=False)
class ListItem:
    """One item of a list, at any depth. Lines count from 0."""

    span: range
    """The item's lines, with everything nested in it."""
    first_line: str
    """The item's first line as written, after its bullet or number."""
    headings: list[str]
    """The headings that the item stands under, outermost first."""
    parents: list["ListItem"]
    """The items that it is nested in, outermost first."""
    text: str = ""
    """The content of the paragraph or heading that the item starts with, if it does."""
    text_span: range = range(0)
    starts_with_paragraph: bool = False


@dataclass
class Heading:
    """A heading that is in no list."""

    span: range
    level: int
    path: list[str]
    """The headings that it stands under, outermost first, and then its own words."""


@dataclass
class MarkdownOutline:
    """A Markdown text's lines and list items."""

    lines: list[str]
    title: str = ""
    """The first heading."""
    headings: list[Heading] = field(default_factory=list)
    items: list[ListItem] = field(default_factory=list)
    literal_lines: set[int] = field(default_factory=set)
    """The lines of code fences and HTML comments."""


def read_outline(text: str) -> MarkdownOutline:
    """Parses the text as CommonMark, and leaves its inline markup as written."""
    tokens = MarkdownIt("commonmark", {"maxNesting": 100}).disable("inline").parse(text)
    outline = MarkdownOutline(re.split(r"\r\n?|\n", text))
    headings: dict[str, str] = {}
    parents: list[ListItem] = []
    for index, token in enumerate(tokens):
        if token.type == "heading_open" and not parents:
            headings = {tag: words for tag, words in headings.items() if tag < token.tag}
            headings[token.tag] = tokens[index + 1].content
            outline.title = outline.title or headings[token.tag]
            outline.headings.append(Heading(_span(token), int(token.tag[1]), [*headings.values()]))
        elif token.type == "fence" or _is_comment(token):
            outline.literal_lines.update(_span(token))
        elif token.type == "list_item_close":
            parents.pop()
        elif token.type == "list_item_open":
            span, first_block = _span(token), tokens[index + 1]
            first_line = outline.lines[span.start].partition(token.markup)[2].strip()
            item = ListItem(span, first_line, list(headings.values()), list(parents))
            if first_block.type in ("paragraph_open", "heading_open"):
                item.text, item.text_span = tokens[index + 2].content, _span(first_block)
                item.starts_with_paragraph = first_block.type == "paragraph_open"
            outline.items.append(item)
            parents.append(item)
    return outline


def _span(token: Token) -> range:
    return range(*token.map or (0, 0))


def _is_comment(token: Token) -> bool:
    return token.type == "html_block" and token.content.lstrip().startswith("<!--")
