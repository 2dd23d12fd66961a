"""Draws `colony diff` in a terminal. Lines are never wrapped, so that they can be searched."""

from collections.abc import Iterator
from dataclasses import dataclass

from rich.console import Console, ConsoleOptions, RenderResult
from rich.segment import Segment
from rich.style import Style

from colony.reports.diff_view import ChangeDiff, DiffReport, FileDiff
from colony.reports.phrases import named
from colony.text import join_first, plural, strip_controls
from colony.ui.terminal import COLOURS

_LINE_STYLES = {"+": "green", "-": "red", "@": "cyan", "\\": "dim"}
Line = tuple[str, str]
"""A line's text and its style."""


@dataclass
class TerminalDiff:
    """A diff that Rich can print, with `crop=False`."""

    view: DiffReport
    show_more: str = ""
    """The command that shows more of it, if there is one."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for text, style in self._lines():
            data = strip_controls(text).encode(options.encoding, "replace")
            yield Segment(data.decode(options.encoding), Style.parse(style))
            yield Segment.line()

    def _lines(self) -> Iterator[Line]:
        yield named(self.view.name, self.view.title), "bold"
        if not self.view.changes:
            yield "It has no change to show.", ""
        for change in self.view.changes:
            yield "", ""
            yield from _summary(change)
            for file in change.files.items:
                if file.patch:
                    yield from _patch(file)
            ways = [self.show_more, change.git_command]
            if change.is_cut and any(ways):
                yield "", ""
                yield f"To see more: {' or '.join(f'`{way}`' for way in ways if way)}", "dim"


def _summary(change: ChangeDiff) -> Iterator[Line]:
    size = "" if change.missing else f": {change.size}"
    yield change.heading + size, f"bold {COLOURS[change.tone]}"
    if change.note:
        yield change.note.strip(), ""
    for heading, files in change.groups.items():
        yield f"  {heading}", "bold"
        for file in files:
            facts = [file.path, f"+{file.added:,} -{file.removed:,}", *file.facts]
            yield f"    {'  '.join(facts)}  {file.shortfall if file.omitted else ''}".rstrip(), ""
            if file.unnoticed:
                yield f"      no test notices {join_first(file.unnoticed, 10)}", "yellow"
    if change.files.left_out:
        yield f"  and {plural(change.files.left_out, 'more file')}", ""


def _patch(file: FileDiff) -> Iterator[Line]:
    yield "", ""
    yield f"=== {file.path}" + (" (tests)" if file.group == "tests" else ""), "bold"
    for number, line in enumerate(file.patch.split("\n")):
        if number in file.marked:
            yield "! No test notices this function:", "bold yellow"
        yield line, _LINE_STYLES.get(line[:1], "")
    if file.shortfall:
        yield file.shortfall, "dim"
