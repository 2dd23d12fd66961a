"""A scrolling list that draws only the lines in sight, so that its length costs nothing."""

from dataclasses import dataclass

from rich.cells import cell_len
from rich.style import Style
from rich.text import Text
from textual.binding import Binding
from textual.events import Click
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from colony.reports.document import Tone
from colony.reports.needs import Need
from colony.text import one_line
from colony.ui.terminal import COLOURS

LABEL = 13


@dataclass(frozen=True)
class RowSubject:
    """What a row or a screen is about, and so what the keys act on."""

    task: str | None = None
    iteration: int | None = None
    path: str | None = None
    need: Need | None = None
    """Something that needs a person, and concerns no task."""


@dataclass(frozen=True)
class Row:
    """One line of a list, as plain text. The cursor passes over a row that has no subject."""

    text: str = ""
    label: str = ""
    tone: Tone = "plain"
    note: str = ""
    subject: RowSubject | None = None
    style: str = ""

    def drawn(self, width: int, chosen: bool) -> Text:
        left = Text(">" if chosen else " ", end="")
        if self.label or self.subject:
            left.append(f"{one_line(self.label, LABEL):{LABEL}} ", COLOURS[self.tone])
        left.append(one_line(self.text, 500), self.style)
        # The note gets the room that the text leaves, or up to a third of the line if that is more.
        note = Text(one_line(self.note, 500), "dim")
        note.truncate(max(width - left.cell_len - 3, width // 3), overflow="ellipsis")
        room = width - 1 - (cell_len(note.plain) + 2 if note else 0)
        left.truncate(max(room, 1), overflow="ellipsis", pad=True)
        return left.append("  " if note else "").append(note).append(" ")


class Listing(ScrollView, can_focus=True):
    """A scrolling list of rows with a cursor."""

    BINDINGS = [
        Binding("enter", "open", "Open"),
        Binding("up,k", "move(-1)", show=False),
        Binding("down,j", "move(1)", show=False),
        Binding("pageup", "page(-1)", show=False),
        Binding("pagedown,space", "page(1)", show=False),
        Binding("home,g", "page(-1000000)", show=False),
        Binding("end,G", "page(1000000)", show=False),
    ]
    COMPONENT_CLASSES = {"listing--cursor"}
    DEFAULT_CSS = """
    Listing { overflow-x: hidden; }
    Listing > .listing--cursor { background: $primary 35%; }
    """

    class Opened(Message):
        pass

    class Moved(Message):
        pass

    def __init__(self, id: str) -> None:
        super().__init__(id=id)
        self.rows: list[Row] = []
        self.cursor = 0

    @property
    def subject(self) -> RowSubject | None:
        return self.rows[self.cursor].subject if self.rows else None

    def show(self, rows: list[Row]) -> None:
        """Replaces the rows, and keeps the cursor with its subject.

        Otherwise a key meant for one task could reach another.
        """
        if [row.subject for row in rows] == [row.subject for row in self.rows]:
            # Nothing has moved, as when a worker's clock ticks, so only those lines are drawn.
            before, self.rows = self.rows, rows
            for index, row in enumerate(rows):
                if row != before[index]:
                    self.refresh_line(index)
            return
        was, subject = self.cursor, self.subject
        self.rows, self.virtual_size = rows, Size(0, len(rows))
        same = [index for index, row in enumerate(rows) if subject and row.subject == subject]
        self._put(min(same, key=lambda index: abs(index - was)) if same else was, 1)
        if same and self.scroll_y:
            self.scroll_to(y=self.scroll_y + self.cursor - was, animate=False)

    def render_line(self, y: int) -> Strip:
        index, width = y + self.scroll_offset.y, self.scrollable_content_region.width
        if index >= len(self.rows):
            return Strip.blank(width, self.rich_style)
        row, base = self.rows[index], self.rich_style
        chosen = index == self.cursor and row.subject is not None
        if chosen:
            base += Style(bgcolor=self.get_component_rich_style("listing--cursor").bgcolor)
        return Strip(row.drawn(width, chosen).render(self.app.console)).apply_style(base)

    def action_open(self) -> None:
        self.post_message(self.Opened())

    def action_move(self, by: int) -> None:
        self._put(self.cursor + by, 1 if by > 0 else -1)
        # At either end, the lines that the cursor cannot reach come into sight too.
        beyond = self.rows[self.cursor + 1 :] if by > 0 else self.rows[: self.cursor]
        if not any(row.subject for row in beyond):
            self.scroll_to(y=self.max_scroll_y if by > 0 else 0, animate=False, immediate=True)
        around = Region(0, max(self.cursor - 2, 0), 1, 5)
        self.scroll_to_region(around, animate=False, immediate=True)

    def action_page(self, by: int) -> None:
        self.action_move(by * self.size.height)

    def on_click(self, event: Click) -> None:
        index = event.y + self.scroll_offset.y
        if index < len(self.rows) and self.rows[index].subject:
            self._put(index, 1)
            if event.chain > 1:
                self.action_open()

    def _put(self, index: int, step: int) -> None:
        """Puts the cursor on the nearest row with a subject, looking first along `step`."""
        index = max(min(index, len(self.rows) - 1), 0)
        down, up = range(index, len(self.rows)), range(min(index, len(self.rows) - 1), -1, -1)
        ways = (down, up) if step > 0 else (up, down)
        self.cursor = next((i for way in ways for i in way if self.rows[i].subject), 0)
        self.refresh()
        self.post_message(self.Moved())
