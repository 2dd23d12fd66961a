"""Commit messages in which an agent's words stay words."""

import re
from collections.abc import Mapping

from colony.text import clip, line, plain

TITLE_BYTES = 200
BODY_BYTES = 8000

# What git, a forge or a search of the log would take for a trailer or for the end of the message.
_SPECIAL = re.compile(r"^(?=[ \t]*(?:\w+(?:-\w+)+[ \t]*:|---|# -+ >8))", re.MULTILINE)
_LAST_PARAGRAPH_TRAILER = re.compile(r"^(?=[\w-]+[ \t]*:)(?!(?s:.*)\n\n)", re.MULTILINE)


def commit_message(title: str, body: str, trailers: Mapping[str, str]) -> str:
    subject = _SPECIAL.sub("> ", line(title, TITLE_BYTES)) or "Untitled change"
    text = "\n".join(row.rstrip() for row in plain(body).splitlines()).strip()
    text = _SPECIAL.sub("> ", clip(text, BODY_BYTES))
    if not trailers:  # Git reads trailers from the last paragraph, which is then the agent's.
        text = _LAST_PARAGRAPH_TRAILER.sub("> ", text)
    ending = "\n".join(f"{name}: {line(value)}" for name, value in trailers.items())
    return "\n\n".join(part for part in (subject, text, ending) if part) + "\n"
