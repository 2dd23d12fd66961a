"""Builds a task's commit message from its turns, and lays it out so that no prose is a trailer."""

import re
import textwrap
from collections.abc import Iterable, Mapping

from colony.plan.models import Message
from colony.text import clip, one_line, strip_controls

TITLE_BYTES = 1000
BODY_BYTES = 8000
MESSAGE_BYTES = 4000
"""The limit for a task's message, which the plan holds."""
FOOTERS = 20
FOOTER_BYTES = 600
BREAKING = "BREAKING CHANGE: "

# What git, a forge or a search of the log would take for a trailer or for the end of the message.
_SPECIAL = re.compile(r"^(?=[ \t]*(?:\w+(?:-\w+)+[ \t]*:|---|# -+ >8))", re.MULTILINE)
# Git takes no subject for a trailer, so "Follow-up: ..." can stand there.
_SPECIAL_SUBJECT = re.compile(r"^(?=colony-\w+ ?:|[\w-]+-by ?:|---|# -+ >8)", re.IGNORECASE)
_LAST_PARAGRAPH_TRAILER = re.compile(r"^(?=[\w-]+[ \t]*:)(?!(?s:.*)\n\n)", re.MULTILINE)

# The footers that an author may write. None speaks for a person or for Colony.
_ISSUE = r"(?:(?:[\w.-]+/[\w.-]+)?#\d+|[A-Z][A-Z0-9]+-\d+|https://[^\s,]*[\w/])"
_REFERENCE = re.compile(
    r"((?i:close[sd]?|fix(?:e[sd])?|resolve[sd]?|refs?|references|related-to|part-of|see-also))"
    rf":? +({_ISSUE}(?:(?:, *|,? and | +){_ISSUE})*)\.?"
)
_NOTE = re.compile(r"(?:[-*] )?\**(BREAKING[ -]CHANGE|DEPRECATED)S?\**:\** *(.*)")
_NEW_BODY = re.compile(r"^[#*`_ ]*commit message[*`_]*:[*`_]*", re.IGNORECASE | re.MULTILINE)
_SUBJECT = re.compile(r"^```(?s:.*?)^```|^[*_]*Subject[*_]*:[*_]* *(`?)(.+?)\1 *$\n*", re.MULTILINE)
_FENCED = re.compile(r"\A```\w*\n(.*)\n```\Z", re.DOTALL)


def revise(earlier: Message | None, said: str, *, edited: bool, done: bool) -> Message:
    """Returns a task's message after a turn whose last words were `said`.

    Turns add to the message until the task is first called done. After that they mostly speak of
    their own repair, so they change it only by giving a new one after "Commit message:". Footers
    are kept from every turn, and the subject until a new body comes with another.
    """
    earlier = earlier or Message(text="")
    prose, footers = split_footers(earlier.text)
    *remarks, last = _NEW_BODY.split(said)
    words, new_footers = split_footers(_FENCED.sub(r"\1", last.strip()))
    if words and (remarks or not prose):
        subject = split_subject(said)[0] or split_subject(prose)[0]
        prose = f"Subject: {subject}\n\n{split_subject(words)[1]}" if subject else words
    elif edited and not earlier.complete and words not in prose:
        prose = f"{prose}\n\n{words}"
    footers += [*split_footers("\n".join(remarks))[1], *new_footers]
    text = join_footers(prose, footers, MESSAGE_BYTES)
    return Message(text=text, complete=earlier.complete or done)


def split_subject(text: str) -> tuple[str, str]:
    """Returns the last subject that a message offers after "Subject:", and the rest of it."""
    offered = [found[2] for found in _SUBJECT.finditer(text) if found[2]]
    rest = _SUBJECT.sub(lambda found: "" if found[2] else found[0], text)
    return "".join(offered[-1:]), rest.strip()


def commit_message(
    title: str, body: str, trailers: Mapping[str, str], width: int = 72, limit: int | None = None
) -> str:
    """Builds a message in which only the body's footers and `trailers` are trailers.

    Prose is wrapped at `width`. A line of code or a long word is broken only to keep to `limit`.
    """
    subject = _SPECIAL_SUBJECT.sub("> ", one_line(title, TITLE_BYTES)) or "Untitled change"
    prose, footers = split_footers(body)
    room = limit - 2 if limit else None  # Any line may yet be quoted.
    width = min(width, room or width)
    rows, in_code = [], False
    for row in clip(prose, BODY_BYTES).splitlines():
        in_code ^= row.startswith("```")
        is_laid_out = in_code or row.startswith((" ", "\t", "|"))
        rows.append(_wrapped(row, None if is_laid_out else width, room))
    text = _SPECIAL.sub("> ", "\n".join(rows))
    # Release tools look for this spelling. Git allows no space in a trailer's name, and would take
    # none of the paragraph for trailers.
    breaking = [_folded(footer, width) for footer in footers if footer.startswith(BREAKING)]
    last = [_folded(footer, width) for footer in footers if not footer.startswith(BREAKING)]
    last += [f"{name}: {one_line(value)}" for name, value in trailers.items()]
    if not last:  # Git reads trailers from the last paragraph, which is then the agent's.
        text = _LAST_PARAGRAPH_TRAILER.sub("> ", text)
    return "\n\n".join(filter(None, (subject, text, *breaking, "\n".join(last)))) + "\n"


def split_footers(text: str) -> tuple[str, list[str]]:
    """Returns a message's prose, and each of its footers as one line of `Name: value`."""
    prose: list[str] = []
    footers: list[str] = []
    in_note = in_code = False
    for row in strip_controls(text).splitlines():
        in_code ^= row.startswith("```")
        if in_code:
            prose.append(row)
            in_note = False
        elif reference := _REFERENCE.fullmatch(row.rstrip()):
            # A forge closes only the first issue after each keyword.
            issues = re.findall(_ISSUE, reference[2])
            footers += [f"{reference[1].capitalize()}: {issue}" for issue in issues]
            in_note = False
        elif note := _NOTE.match(row):
            footers.append(f"{note[1]}: {note[2]}")
            in_note = True
        elif in_note and (row.strip() or footers[-1].endswith(": ")):
            footers[-1] = f"{footers[-1]} {row.strip()}" if row.strip() else footers[-1]
        else:
            prose.append(row)
            in_note = False
    kept = _first_of(one_line(each, FOOTER_BYTES) for each in footers if not each.endswith(": "))
    return re.sub(r"\n{3,}", "\n\n", "\n".join(prose)).strip(), kept


def join_footers(prose: str, footers: Iterable[str], limit: int) -> str:
    """Returns a message of at most `limit` bytes. The prose is cut before any footer is."""
    ending = clip("\n".join(_first_of(footers)), limit)
    room = limit - len(ending.encode()) - 2
    return "\n\n".join(filter(None, (clip(prose, room) if room > 3 else "", ending)))


def shorten(text: str, limit: int) -> str:
    """Cuts a message to at most `limit` bytes, and keeps its footers."""
    return text if clip(text, limit) == text else join_footers(*split_footers(text), limit)


def _first_of(footers: Iterable[str]) -> list[str]:
    """Returns at most `FOOTERS` distinct footers, with notes before references."""
    return sorted(dict.fromkeys(footers), key=lambda footer: not _NOTE.match(footer))[:FOOTERS]


def _folded(footer: str, width: int) -> str:
    """Wraps a footer. Git joins an indented line to the one before, and takes it for no trailer."""
    if not _NOTE.match(footer):
        return footer
    return textwrap.fill(
        footer, width, subsequent_indent=" ", break_long_words=False, break_on_hyphens=False
    )


def _wrapped(row: str, width: int | None, limit: int | None) -> str:
    """Wraps prose. Code and tables have no width, and stay whole unless they are over the limit."""
    rows = [row.rstrip()]
    if width:
        indent = "  " if row.startswith(("- ", "* ")) else ""
        rows = textwrap.wrap(
            row, width, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
        )
    return "\n".join(
        textwrap.fill(each, limit, subsequent_indent="    ", break_on_hyphens=False)
        if limit and len(each) > limit
        else each
        for each in rows
    )
