"""Formats times, titles, long texts and holds in the same way for every report."""

import time
from collections.abc import Sequence
from typing import Any

from colony.plan.models import Hold
from colony.reports.base import Page
from colony.reports.document import Quote, Tone
from colony.text import clip, join_first, one_line

STATE_TONES: dict[str, Tone] = {
    **dict.fromkeys(("landed", "approved", "done", "closed", "rising"), "good"),
    **dict.fromkeys(("held", "returned", "shelved", "half-open", "falling"), "warn"),
    **dict.fromkeys(("blocked", "refused", "reverted"), "bad"),
}
HOLDS = 5
TEXT = 600
NAMES = 160


def clock(at: float, form: str = "%H:%M") -> str:
    """Returns a timestamp as local time."""
    return time.strftime(form, time.localtime(at))


def duration(seconds: float) -> str:
    """Returns a length of time such as "45 s" or "2 h 05 min"."""
    minutes, rest = divmod(max(round(seconds), 0), 60)
    if not minutes:
        return f"{rest} s"
    return f"{minutes} min" if minutes < 60 else f"{minutes // 60} h {minutes % 60:02} min"


def named(task: str | None, title: str) -> str:
    """Returns a task's id and title on one line."""
    return one_line(f"{task or ''} {title}")


def cut(text: str, whole: bool) -> str:
    """Returns the text, shortened unless `whole`."""
    return text if whole else clip(text, TEXT)


def more(part: Page[Any], how: str, which: str = "earlier") -> str:
    """Returns the note on how much of a list was left out, and on the command that shows it all."""
    return f"{part.left_out:,} {which} left out; `{how}` shows all." if part.left_out else ""


def hold_name(hold: Hold) -> str:
    return one_line(f"{hold.kind.replace('-', ' ')}: {hold.subject}", 400)


def hold_names(holds: Sequence[Hold]) -> str:
    """Returns the names of the first few holds, or of fewer where the names are long."""
    names = [hold_name(hold) for hold in holds]
    return join_first(names, 3 if len("".join(names[:3])) <= NAMES else 1)


def hold_quotes(holds: Sequence[Hold], author_reason: str = "", whole: bool = False) -> list[Quote]:
    """Quotes a change's holds and its author's reason.

    Unless `whole`, it names the first HOLDS, and gives details up to about TEXT bytes in all.
    """
    shown = holds if whole else holds[:HOLDS]
    quotes: list[Quote] = []
    size = 0
    for hold in shown:
        size += len(hold.detail.encode())
        detail = cut(hold.detail, whole) if whole or not quotes or size <= TEXT else ""
        quotes.append(Quote(hold_name(hold), detail, code=True))
    if len(holds) > len(shown):
        quotes.append(Quote(f"and {len(holds) - len(shown):,} more"))
    if author_reason:
        quotes.append(Quote("The author's reason", cut(author_reason, whole)))
    return quotes
