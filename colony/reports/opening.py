"""Extracts the title or the first sentences of a Markdown text, to stand for the whole."""

import re
from itertools import pairwise, takewhile
from typing import NamedTuple

from markdown_it import MarkdownIt

from colony.text import clip, one_line

_CHARACTERS = 20_000
_LABEL = re.compile(r"\*\*[^*]{1,30}\*\*:?|goal:?", re.IGNORECASE)
_NEXT_SENTENCE = re.compile(r"(?<=[.!?])\s+(?=[A-Z`])|\n(?=[A-Z][a-z])")


class _Block(NamedTuple):
    text: str
    is_heading: bool
    is_nested: bool


def title_of(markdown: str) -> str:
    """Returns the heading that the text starts with, or else its first sentence."""
    first = next(iter(_blocks(markdown)), _Block("", False, False))
    title = first.text if first.is_heading else _NEXT_SENTENCE.split(first.text)[0]
    return re.sub(r"(?i)^goal ?: ?", "", one_line(title, 1000))


def first_paragraph(markdown: str, limit: int) -> str:
    """Returns the first paragraph with any list that it leads to, in at most `limit` bytes."""
    blocks = [block for block in _blocks(markdown) if not block.is_heading]
    if not blocks:
        return ""
    first, *rest = blocks
    listed = "; ".join(block.text.rstrip(".;,") for block in takewhile(lambda b: b.is_nested, rest))
    if first.is_nested and listed:
        return shortened(f"{first.text.rstrip('.;,')}; {listed}", limit)
    return shortened(f"{first.text} {listed}" if first.text.endswith(":") else first.text, limit)


def shortened(text: str, limit: int) -> str:
    """Returns the text on one line of at most `limit` bytes, cut after a sentence or a word."""
    whole = one_line(text, _CHARACTERS)
    if (cut := clip(whole, limit)) == whole:
        return whole
    ends = [found.start() for found in _NEXT_SENTENCE.finditer(cut) if found.start() > limit / 3]
    if ends:
        return cut[: ends[-1]]
    words = cut.rpartition(" ")[0].rstrip(",;:")
    return f"{words}…" if len(words) * 2 > len(cut) else cut


def _blocks(markdown: str) -> list[_Block]:
    """Returns the headings and paragraphs, without code, HTML and labels such as "**Summary**"."""
    tokens = MarkdownIt("commonmark").disable("inline").parse(markdown[:_CHARACTERS])
    return [
        _Block(token.content, opener.type == "heading_open", opener.level > 0)
        for opener, token in pairwise(tokens)
        if token.type == "inline" and token.content and not _LABEL.fullmatch(token.content)
    ]
