"""Draws documents in a terminal. Text never passes through Rich's markup."""

from collections.abc import Iterator
from dataclasses import dataclass

from rich.cells import cell_len, set_cell_size
from rich.console import Console, ConsoleOptions, RenderResult
from rich.segment import Segment
from rich.style import Style
from rich.text import Text

from colony.paths import ProjectPaths
from colony.reports import health as health_report
from colony.reports.document import Document, Item, Section
from colony.reports.health import breaker_document, health_document
from colony.reports.report import closing_document, report
from colony.text import strip_controls

COLOURS = {"plain": "cyan", "good": "green", "warn": "yellow", "bad": "red"}
WIDEST = 110


def closing(paths: ProjectPaths) -> "TerminalDocument":
    """Returns the short summary that ends a build."""
    return TerminalDocument(closing_document(report(paths, limit=5, approvals=None)), apart=True)


def health(paths: ProjectPaths) -> "TerminalDocument":
    """Returns the latest health, ready to print."""
    return TerminalDocument(health_document(health_report.health(paths)))


def breaker(paths: ProjectPaths) -> "TerminalDocument":
    """Returns the state of the circuit breaker, ready to print."""
    return TerminalDocument(breaker_document(health_report.breaker(paths)))


@dataclass
class TerminalDocument:
    """A document that Rich can print.

    Print it with `crop=False`: a command stays on one line, however long, to paste whole.
    """

    document: Document
    apart: bool = False
    """A blank line sets it off from what was printed before."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        renderer = _Renderer(console, min(options.max_width, WIDEST))
        if self.apart:
            yield Segment.line()
        for segment in renderer.document(self.document):
            # A terminal or a log that is not UTF-8 gets a question mark rather than an error.
            text = segment.text.encode(options.encoding, "replace").decode(options.encoding)
            yield Segment(text, segment.style)


def _flat(text: str) -> str:
    return " ".join(strip_controls(text).split())


def _joined(facts: list[str]) -> str:
    return " · ".join(_flat(fact) for fact in facts if fact)


@dataclass
class _Renderer:
    """Turns the parts of a document into Rich's segments, wrapped to `width`."""

    console: Console
    width: int

    def document(self, document: Document) -> Iterator[Segment]:
        colour = "" if document.tone == "plain" else COLOURS[document.tone]
        yield from self.text(_flat(document.title), f"bold {colour}")
        yield from self.text(_joined(document.facts), "dim")
        yield from self.text(document.text)
        if document.figures:
            yield Segment.line()
        room = max((len(figure.label) for figure in document.figures), default=0) + 2
        for figure in document.figures:
            note = f" ({figure.note})" if figure.note else ""
            label = Segment(f"  {figure.label:{room}}", Style(bold=True))
            yield from self.text(_flat(figure.value + note), indent=room + 2, lead=label)
        for section in document.sections:
            yield Segment.line()
            yield from self.section(section)

    def section(self, section: Section) -> Iterator[Segment]:
        yield from self.text(_flat(section.title), "bold")
        yield from self.text(section.text, indent=2)
        room = max((cell_len(_flat(item.label)) for item in section.items), default=0)
        for item in section.items:
            yield from self.item(item, room)
        yield from self.table(section.table)
        yield from self.commands(section.commands, 2)
        yield from self.text(section.more, "dim", 2)

    def item(self, item: Item, room: int) -> Iterator[Segment]:
        indent = room + 4 if room else 2
        label = set_cell_size(f"  {_flat(item.label)}", indent)
        lead = Segment(label, Style.parse(COLOURS[item.tone]))
        yield from self.text(_flat(item.title), indent=indent, lead=lead)
        indent += 2 if item.title and not room else 0
        yield from self.text(_joined(item.facts), "dim", indent)
        yield from self.text(item.text, indent=indent)
        for quote in item.quotes:
            yield from self.text(_flat(quote.label), "bold", indent)
            yield from self.text(quote.text, indent=indent, bar="│ ")
        yield from self.commands(item.commands, indent)

    def table(self, table: list[list[str]]) -> Iterator[Segment]:
        rows = [[_flat(cell) for cell in row] for row in table]
        widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
        for number, row in enumerate(rows):
            cells = "  ".join(map(set_cell_size, row, widths))
            yield Segment(f"  {cells}".rstrip(), Style(dim=number == 0))
            yield Segment.line()

    def commands(self, commands: list[str], indent: int) -> Iterator[Segment]:
        for command in commands:
            yield Segment(" " * indent)
            yield Segment(strip_controls(command), Style(color="cyan", bold=True))
            yield Segment.line()

    def text(
        self,
        text: str,
        style: str = "",
        indent: int = 0,
        lead: Segment | None = None,
        bar: str = "",
    ) -> Iterator[Segment]:
        """Wraps and indents a text; `lead` takes the place of the first line's indent."""
        room = max(self.width - indent - len(bar), 10)
        look = Style.parse(style)
        for paragraph in strip_controls(text).expandtabs(4).strip("\n").splitlines():
            lines = [paragraph]
            if cell_len(paragraph) > room:
                lines = [part.plain for part in Text(paragraph).wrap(self.console, room)]
            for line in lines:
                yield lead or Segment(" " * indent + bar, Style(dim=bool(bar)))
                yield Segment(line.rstrip(), look)
                yield Segment.line()
                lead = None
