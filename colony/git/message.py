"""Commit messages in which an agent's words stay words."""

import re
import textwrap
from collections.abc import Mapping

from colony.text import clip, one_line, strip_controls

TITLE_BYTES = 200
BODY_BYTES = 8000

# What git, a forge or a search of the log would take for a trailer or for the end of the message.
_SPECIAL = re.compile(r"^(?=[ \t]*(?:\w+(?:-\w+)+[ \t]*:|---|# -+ >8))", re.MULTILINE)
# Git takes no subject for a trailer, so "Follow-up: ..." can stand there.
_SPECIAL_SUBJECT = re.compile(r"^(?=colony-\w+ ?:|[\w-]+-by ?:|---|# -+ >8)", re.IGNORECASE)
_LAST_PARAGRAPH_TRAILER = re.compile(r"^(?=[\w-]+[ \t]*:)(?!(?s:.*)\n\n)", re.MULTILINE)


def commit_message(title: str, body: str, trailers: Mapping[str, str]) -> str:
    """Builds a message in which nothing of the title or body can pass for a trailer."""
    subject = _SPECIAL_SUBJECT.sub("> ", one_line(title, TITLE_BYTES)) or "Untitled change"
    rows = clip(strip_controls(body).strip(), BODY_BYTES).splitlines()
    text = _SPECIAL.sub("> ", "\n".join(map(_wrapped, rows)))
    if not trailers:  # Git reads trailers from the last paragraph, which is then the agent's.
        text = _LAST_PARAGRAPH_TRAILER.sub("> ", text)
    ending = "\n".join(f"{name}: {one_line(value)}" for name, value in trailers.items())
    return "\n\n".join(part for part in (subject, text, ending) if part) + "\n"


def _wrapped(row: str) -> str:
    """Wraps prose at git's usual width. An indented line is code, and stays whole."""
    if row[:1].isspace():
        return row.rstrip()
    indent = "  " if row.startswith(("- ", "* ")) else ""
    return textwrap.fill(
        row, 72, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )
