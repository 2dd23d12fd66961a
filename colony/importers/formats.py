"""Detects the format of a file, and passes it to that format's reader."""

import json
import re
from typing import Any

from colony.errors import ColonyError
from colony.importers import beads, github, markdown, ralph, taskmaster
from colony.importers.items import ImportedList, note
from colony.plan.limits import check_count

ITEMS = 20_000
_READERS = {"ralph": ralph.read, "beads": beads.read, "github": github.read}
_JSON = re.compile(r'\s*(?:\{\s*["}]|\[\s*(?:\{|\]\s*\Z))')
_SPACE = re.compile(r"\s*")
_KNOWN = (
    "Colony reads a Markdown checklist (- [ ] item), the plans of spec-kit, Kiro and ralphex, "
    "Task Master's tasks.json, a Ralph prd.json, a beads export "
    "and the output of `gh issue list --json number,title,body,state,url`."
)


def read(text: str, file: str = "", format: str | None = None, tag: str = "") -> ImportedList:
    """Returns the items in the text, or raises if it has none or too many.

    `tag` chooses one of the lists in a file of Task Master's.
    """
    is_json = file.lower().endswith((".json", ".jsonl")) or _JSON.match(text)
    if format in markdown.FORMATS or not (format or is_json):
        listing = markdown.read(text, file, format)
    elif values := _values(text):
        check_count(len(values), "items in one import", ITEMS)
        format = format or _detect(values)
        listing = (
            taskmaster.read(values, tag) if format == "taskmaster" else _READERS[format](values)
        )
        listing.format = format
    else:
        listing = ImportedList([])
    if not listing.items:
        raise ColonyError("It holds no tasks.", " ".join([*listing.notes, _KNOWN]))
    if tag and listing.format != "taskmaster":
        raise ColonyError("Only Task Master's files have tags.", "Leave --tag out.")
    check_count(len(listing.items), "items in one import", ITEMS)
    return listing


def _values(text: str) -> list[Any]:
    """Parses JSON that is one value, one value a line, or an array of values."""
    decoder = json.JSONDecoder()
    position = 0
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
    objects = [value for value in values if isinstance(value, dict)]
    if any("goalFile" in value for value in objects):
        raise ColonyError("It is a plan already.", "Copy it to agent-colony/plan.json.")
    if taskmaster.recognises(objects):
        return "taskmaster"
    if ralph.recognises(objects):
        return "ralph"
    if any("number" in value for value in objects):
        return "github"
    if beads.recognises(objects):
        return "beads"
    fields = (name for it in ralph.listed(objects) if isinstance(it, dict) for name in it)
    cause = ["Its format is not one that Colony knows for sure.", *note("Its fields are", fields)]
    raise ColonyError(" ".join(cause), f"{_KNOWN} If it is one of them, name it with --format.")
