"""Draws the report as one HTML file that needs nothing else, and the pages of `colony serve`."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from colony.errors import ColonyError
from colony.reports.base import command, short
from colony.reports.diff_view import ChangeDiff, FileDiff
from colony.reports.document import Document, Item, Section
from colony.reports.page_details import PageDetails
from colony.reports.report import Report, report_document
from colony.text import plural, strip_controls
from colony.ui import charts

_COMMAND = re.compile(r"`((?:colony|git|gh|claude|codex|dask|npm|pip|apt|brew|sudo) [^`\n]*)`")
"""What Colony itself tells a person to run. Other backticks are an agent's, and stay."""
_OPTION = re.compile(r"(?<= )(--[a-z][a-z-]{0,30})")
_WORD = re.compile(r"(\w(?:[\w.-]*\w)?)")
_HUNK = re.compile(r"@@ -\S+ \+(\d+)")
_LINE_TAGS = {"+": "ins", "-": "del", " ": "span"}


@dataclass(frozen=True)
class _Links:
    """Makes links to tasks: to their own pages if served, and otherwise within the page."""

    tasks: Collection[str]
    served: bool

    def to(self, task: str) -> str:
        return ("/task?name=" if self.served else "#task-") + quote(task, errors="replace")

    def within(self, text: str) -> list[tuple[str, str]]:
        """Splits a text into parts, each with its address if it is the id of a task."""
        parts = _WORD.split(strip_controls(text))
        return [(part, self.to(part) if part in self.tasks else "") for part in parts]


def page(
    report: Report,
    whole: bool = False,
    details: PageDetails | None = None,
    now: Sequence[Item] | None = None,
) -> str:
    """Returns the report as an HTML page. Only a served page has `now`: what the workers do."""
    details = details or PageDetails(graph=report.graph)
    served = now is not None
    tasks = {id for id, _, _ in details.index} if served else details.histories.keys()
    axis = charts.time_axis(report)
    return _render(
        report_document(report, whole),
        _Links(tasks, served),
        project=report.project,
        run=report.run,
        details=details,
        now=Section("Now", list(now or ()), name="now"),
        timeline=axis and charts.timeline(report, axis),
        health=axis and charts.health(report, axis),
        graph=charts.graph(details.graph),
        spend=charts.spend(report),
    )


def served_page(
    document: Document,
    tasks: Collection[str] = (),
    changes: Sequence[ChangeDiff] = (),
    search: str | None = None,
) -> str:
    """Returns a document as a page of `colony serve`, with any diffs and search field."""
    return _render(document, _Links(tasks, True), changes=changes, search=search)


def save(
    report: Report, path: Path, whole: bool = False, details: PageDetails | None = None
) -> None:
    """Writes the report's HTML page to a file that, like the journal, only this user can read."""
    text = page(report, whole, details)
    try:
        with open(path, "w", encoding="utf-8", opener=partial(os.open, mode=0o600)) as file:
            if path.is_file():  # It may have been there before.
                os.fchmod(file.fileno(), 0o600)
            file.write(text)
    except OSError as error:
        raise ColonyError(
            f"Cannot write {path}: {error.strerror}.", "Choose another path."
        ) from error


def _render(document: Document, links: _Links, **parts: object) -> str:
    absent = dict.fromkeys(("project", "now", "timeline", "health", "graph", "spend", "search"))
    given = {**absent, "details": PageDetails(), "changes": (), **parts}
    return _template().render(document=document, links=links, **given)


@cache
def _template() -> Template:
    templates = Environment(
        loader=PackageLoader("colony.ui"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_shown,
    )
    templates.globals |= {"command": command, "plural": plural, "short": short}
    templates.globals |= {"around_commands": _around_commands, "around_options": _around_options}
    templates.globals["patch_lines"] = _patch_lines
    return templates.get_template("report.html")


def _around_commands(text: str) -> list[str]:
    """Splits a text so that every second part is a command that stood between backticks."""
    return _COMMAND.split(strip_controls(text))


def _around_options(command: str) -> list[str]:
    """Splits a command so that every second part is a long option."""
    return _OPTION.split(strip_controls(command))


def _patch_lines(file: FileDiff) -> Iterator[tuple[str, str, int | None, bool]]:
    """Yields each line of a patch as its HTML tag, its text, a number and whether it is marked.

    Only a hunk's header has a number: that of the line before the hunk's first.
    """
    for number, line in enumerate(file.patch.split("\n")):
        hunk = _HUNK.match(line)
        before = int(hunk[1]) - 1 if hunk else None
        yield _LINE_TAGS.get(line[:1], "b"), line, before, number in file.marked


def _shown(value: object) -> object:
    """Strips control characters from a template's value, and rounds a float."""
    # Before escaping, so that an escape sequence cannot swallow the markup that follows it.
    if type(value) is str:
        return strip_controls(value)
    return f"{value:.2f}" if isinstance(value, float) else value
