"""Draws a document as GitHub's Markdown, fit to be the body of a pull request."""

import re
from collections.abc import Iterator
from dataclasses import replace

from colony.reports.document import Document, Item, Section
from colony.reports.report import Report, report_document
from colony.text import strip_controls

LIMIT = 65_000
"""GitHub takes 65,536 characters. This counts bytes, which are never fewer."""

_MARKUP = re.compile(r"[\\`*_\[\]<>&|~$#]|^[-+=]")
_NUMBERED = re.compile(r"^(\d+)([.)])(?= |$)")
# GitHub looks for mentions, references, links and emoji after it has undone Markdown's escapes,
# so only a character in the way stops it: a space of no width.
_ACTIVE = re.compile(r"[@#](?=\w)|:(?=//|[\w+-]+:(?!:))(?<!\d:)|\bwww(?=\.)|\bgh(?=-\d)", re.I)


def body(report: Report, whole: bool = False) -> str:
    """Returns the report as Markdown."""
    return render(report_document(report, whole))


def render(document: Document) -> str:
    """Returns a document as Markdown within LIMIT bytes.

    While the text is too long, the longest section loses half of its items.
    """
    head = "\n\n".join(_head(document))
    kept = [len(section.items) for section in document.sections]
    parts = [_section(section, len(section.items)) for section in document.sections]
    while _size(text := "\n\n".join([head, *parts])) > LIMIT and any(kept):
        longest = max(range(len(parts)), key=lambda i: _size(parts[i]) if kept[i] else 0)
        kept[longest] //= 2
        parts[longest] = _section(document.sections[longest], kept[longest])
    return text


def _size(text: str) -> int:
    return len(text.encode())


def _inert(text: str) -> str:
    """Returns the text changed so that GitHub finds no mention, reference, link or emoji."""
    return _ACTIVE.sub("\\g<0>\u200b", strip_controls(text))


def _inline(text: str) -> str:
    """Returns the text on one line, with its markup escaped."""
    escaped = _MARKUP.sub(r"\\\g<0>", _inert(" ".join(strip_controls(text).split())))
    return _NUMBERED.sub(r"\1\\\2", escaped)


def _prose(text: str) -> str:
    """Returns the text with its line breaks kept and its markup escaped."""
    return "\\\n".join(filter(None, map(_inline, text.splitlines())))


def _fenced(text: str, language: str = "text") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"


def _commands(commands: list[str]) -> str:
    return _fenced(strip_controls("\n".join(commands)), "sh") if commands else ""


def _facts(facts: list[str]) -> str:
    return " · ".join(filter(None, map(_inline, facts)))


def _head(document: Document) -> Iterator[str]:
    yield f"# {_inline(document.title)}"
    figures = (
        f"- **{figure.label}:** {_inline(figure.value)}"
        + (f" ({_inline(figure.note)})" if figure.note else "")
        for figure in document.figures
    )
    yield from filter(None, (_facts(document.facts), _prose(document.text), "\n".join(figures)))


def _section(section: Section, keep: int) -> str:
    if keep < len(section.items):
        cut = f"{len(section.items) - keep:,} more did not fit; `colony report --all` shows all."
        section = replace(section, items=section.items[:keep], more=f"{cut} {section.more}")
    rows = [f"| {' | '.join(map(_inline, row))} |" for row in section.table]
    blocks = [
        f"## {_inline(section.title)}",
        _prose(section.text),
        *map(_item, section.items),
        "\n".join([rows[0], "|---" * len(section.table[0]) + "|", *rows[1:]]) if rows else "",
        _commands(section.commands),
        section.more.strip(),
    ]
    return "\n\n".join(filter(None, blocks))


def _item(item: Item) -> str:
    lead = f"**{_inline(item.label)}** {_inline(item.title)}" if item.label else _inline(item.title)
    blocks = ["\\\n".join(filter(None, (lead, _facts(item.facts), _prose(item.text))))]
    for quote in item.quotes:
        blocks.append(f"*{_inline(quote.label)}*")
        if quote.code and quote.text.strip():
            # Inert even here: a squash merge can copy the body into a commit message.
            blocks.append(_fenced(_inert(quote.text)))
        elif text := _prose(quote.text):
            blocks.append("> " + text.replace("\n", "\n> "))
    blocks.append(_commands(item.commands))
    return "- " + "\n\n".join(filter(None, blocks)).replace("\n", "\n  ")
