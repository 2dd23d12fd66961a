"""Draws the report as one HTML file that needs nothing else: no script, and no request."""

from functools import cache
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from colony.errors import ColonyError
from colony.reports.report import Report, report_document
from colony.text import strip_controls
from colony.ui import charts


def page(report: Report, whole: bool = False) -> str:
    """The report as a whole HTML page, with its charts."""
    return _template().render(
        document=report_document(report, whole),
        project=report.project,
        timeline=charts.timeline(report),
        health=charts.health(report),
        graph=charts.graph(report),
        spend=charts.spend(report),
    )


def save(report: Report, path: Path, whole: bool = False) -> None:
    """Writes the report's HTML page to a file."""
    text = page(report, whole)
    try:
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise ColonyError(
            f"Cannot write {path}: {error.strerror}.", "Choose another path."
        ) from error


@cache
def _template() -> Template:
    return Environment(
        loader=PackageLoader("colony.ui"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_shown,
    ).get_template("report.html")


def _shown(value: object) -> object:
    """Strips control characters from a template's value, and rounds a float."""
    # Before escaping, so that an escape sequence cannot swallow the markup that follows it.
    if type(value) is str:
        return strip_controls(value)
    return f"{value:.2f}" if isinstance(value, float) else value
