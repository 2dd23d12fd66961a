"""Keeps text from agents and users as text, and within bounds."""

import re
from collections.abc import Iterable, Sequence

_ESCAPES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)")
# Controls other than tab and newline, bidirectional overrides, and lone surrogates.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def strip_controls(text: str) -> str:
    """Returns the text without anything that a terminal would act on."""
    return _CONTROLS.sub("", _ESCAPES.sub("", text))


def show_controls(text: str) -> str:
    """Returns the text with each control character spelled out, for a reader who must see all."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)


def escape_surrogates(name: str) -> str:
    """Returns a file name that JSON can hold: bytes that are not UTF-8 become escapes."""
    return name.encode(errors="backslashreplace").decode()


def clip(text: str, limit: int) -> str:
    """Cuts the text to at most `limit` bytes of UTF-8, ending in an ellipsis if it was cut."""
    data = text.encode(errors="replace")
    if len(data) <= limit:
        return text
    return data[: max(limit - 3, 0)].decode(errors="ignore") + "…"


def one_line(text: str, limit: int = 200) -> str:
    """Returns the text on one line of at most `limit` bytes, without control characters."""
    return clip(" ".join(strip_controls(text).split()), limit)


def bullets_within(texts: Iterable[str], budget: int, each: int = 200) -> str:
    """Lists the first texts that fit in `budget` bytes, on a line of up to `each` bytes apiece."""
    kept = []
    for text in texts:
        item = f"- {one_line(text, each)}"
        if (budget := budget - len(item.encode()) - 1) < 0:
            break
        kept.append(item)
    return "\n".join(kept)


def plural(number: int, noun: str) -> str:
    """Returns the number with its noun, as in "1 task" and "1,200 tasks"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def join_first(names: Sequence[str], limit: int = 5) -> str:
    """Joins the first `limit` names with commas, and says how many more there are."""
    more = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + more
