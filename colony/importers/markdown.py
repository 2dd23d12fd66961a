"""Tells which tool a Markdown plan is from, and passes it to that tool's reader."""

from colony.importers import checklist, kiro, ralphex, speckit
from colony.importers.items import ImportedList
from colony.importers.outline import MarkdownPlan, parse

FORMATS = {
    "markdown": checklist.read,
    "spec-kit": speckit.read,
    "kiro": kiro.read,
    "ralphex": ralphex.read,
}


def read(text: str, file: str, format: str | None = None) -> ImportedList:
    """Returns the plan's items. `file` is the text's source, if it has one."""
    document = parse(text, file)
    listing = _read_as(document, format or _detect(document))
    if not format and listing.format in ("kiro", "ralphex"):
        listing.as_checklist = _read_as(document, "markdown")
    return listing


def _read_as(document: MarkdownPlan, format: str) -> ImportedList:
    listing = FORMATS[format](document)
    listing.format = format
    listing.notes += document.notes
    return listing


def _detect(document: MarkdownPlan) -> str:
    has_id = [bool(checklist.task_id(box)) for box in document.boxes]
    if sum(has_id) * 2 <= len(has_id) and ralphex.recognises(document):
        return "ralphex"
    if any(has_id):
        return "spec-kit" if speckit.recognises(document) else "markdown"
    if kiro.recognises(document):
        return "kiro"
    return "ralphex" if ralphex.has_numbered_tasks(document) else "markdown"
