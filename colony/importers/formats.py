"""Detects the format of a file, and passes it to that format's reader."""

import json
import re
from typing import Any

from colony.errors import ColonyError
from colony.importers import beads, github, markdown, ralph
from colony.importers.items import ImportedList
from colony.plan.limits import check_count

ITEMS = 20_000
_READERS = {"ralph": ralph.read, "beads": beads.read, "github": github.read}
_JSON = re.compile(r'\s*(?:\{\s*["}]|\[\s*(?:\{|\]\s*\Z))')
_SPACE = re.compile(r"\s*")
_KNOWN = (
    "Colony reads a Markdown checklist (- [ ] item), a Ralph prd.json, a beads export "
    "and the output of `gh issue list --json number,title,body,state,url`."
)


def read(text: str, file: str = "", format: str | None = None) -> ImportedList:
    """Returns the items in the text, or raises if it has none or too many."""
    is_json = file.lower().endswith((".json", ".jsonl")) or _JSON.match(text)
    if format == "markdown" or not (format or is_json):
        listing = markdown.read(text, file)
    elif values := _values(text):
        check_count(len(values), "items in one import", ITEMS)
        listing = _READERS[format or _detect(values)](values)
    else:
        listing = ImportedList([])
    if not listing.items:
        raise ColonyError("It holds no tasks.", " ".join(listing.notes) or _KNOWN)
    check_count(len(listing.items), "items in one import", ITEMS)
    return listing


def _values(text: str) -> list[Any]:
    """Parses JSON that is one value, one value a line, or an array of values."""
    decoder, position = json.JSONDecoder(), 0
    values: list[Any] = []
    try:
        while (gap := _SPACE.match(text, position)) and gap.end() < len(text):
            value, position = decoder.raw_decode(text, gap.end())
            values += value if isinstance(value, list) else [value]
    except json.JSONDecodeError as bad:
        cause = f"It is not valid JSON at line {bad.lineno}, column {bad.colno}: {bad.msg}."
        raise ColonyError(cause, "Correct that line.") from bad
    except (RecursionError, ValueError) as bad:
        raise ColonyError("Its JSON is nested too deeply, or has too long a number.") from bad
    return values


def _detect(values: list[Any]) -> str:
    for value in values:
        if not isinstance(value, dict):
            continue
        if "goalFile" in value:
            raise ColonyError("It is a plan already.", "Copy it to agent-colony/plan.json.")
        if "passes" in value or ralph.stories(value) is not None:
            return "ralph"
        if "number" in value:
            return "github"
        if "id" in value and value.keys() & {"status", "issue_type"}:
            return "beads"
    raise ColonyError("Its format is not one that Colony knows.", f"{_KNOWN} --format names one.")
