"""The screens that open over the lists: details, a question and a confirmation."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass

from rich.console import Console, ConsoleOptions, RenderResult
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical, VerticalScroll
from textual.events import Key
from textual.screen import ModalScreen, Screen
from textual.widgets import Footer, Input, Static

from colony.errors import ColonyError
from colony.paths import ProjectPaths
from colony.reports.area import area, area_document
from colony.reports.document import Document, Section
from colony.reports.explain import explain, explanation_document
from colony.reports.log import iteration_document, iteration_log
from colony.reports.needs import need_item
from colony.text import strip_controls
from colony.ui.terminal import TerminalDocument
from colony.ui.watch.listing import RowSubject


@dataclass
class FoldedDocuments:
    """Documents as the commands print them, with long lines folded, since none can be scrolled."""

    documents: list[Document]

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for number, document in enumerate(self.documents):
            segments = console.render(TerminalDocument(document, apart=number > 0), options)
            text = Text.assemble(*((part.text, part.style or "") for part in segments))
            text.rstrip()
            yield text


class DocumentView(VerticalScroll):
    """A scrolling view of documents."""

    BINDINGS = [
        Binding("j", "scroll_down", show=False),
        Binding("k", "scroll_up", show=False),
        Binding("space", "page_down", show=False),
        Binding("g", "scroll_home", show=False),
        Binding("G", "scroll_end", show=False),
    ]
    DEFAULT_CSS = "DocumentView { padding-left: 1; & > Static { padding-right: 1; } }"

    def __init__(self, *documents: Document, id: str | None = None) -> None:
        self._documents = list(documents)
        self._content = Static(FoldedDocuments(self._documents))
        super().__init__(self._content, id=id)

    def show(self, *documents: Document) -> None:
        if list(documents) != self._documents:
            self._documents = list(documents)
            self._content.update(FoldedDocuments(self._documents))


class Detail(Screen[None]):
    """Shows a task, a path or an iteration, kept up to date. It follows a running transcript."""

    BINDINGS = [Binding("escape,q,backspace", "dismiss", "Back", key_display="esc")]

    def __init__(
        self, paths: ProjectPaths, subject: RowSubject, stamp: Callable[[], object]
    ) -> None:
        super().__init__()
        self.subject = subject
        self._paths, self._stamp = paths, stamp
        self._view = DocumentView()
        self._seen: object = None
        self._running_turn = False

    def compose(self) -> ComposeResult:
        yield self._view
        yield Footer(compact=True)

    def on_mount(self) -> None:
        self.run_worker(self._follow())

    async def _follow(self) -> None:
        while True:
            now = (self._stamp(), self._transcript_size())
            if now != self._seen:
                first = self._seen is None
                self._seen = now
                self._view.show(await asyncio.to_thread(self._read))
                if first and self._running_turn:
                    self._view.anchor()
            await asyncio.sleep(0.5)

    def _transcript_size(self) -> int:
        try:
            number = self.subject.iteration
            return 0 if number is None else self._paths.transcript(number).stat().st_size
        except OSError:
            return 0

    def _read(self) -> Document:
        subject = self.subject
        try:
            if subject.path:
                return area_document(area(self._paths, subject.path))
            if subject.need:
                item = need_item(subject.need, whole=True)
                return Document("What needs you", sections=[Section("", [item])])
            if subject.iteration is None:
                return explanation_document(explain(self._paths, subject.task or ""))
            view = iteration_log(self._paths, subject.iteration)
            self._running_turn = view.ending == "running"
            return iteration_document(view)
        except (ColonyError, OSError) as error:
            return Document("Cannot show this", "bad", text=str(error))


class Ask(ModalScreen[str | None]):
    """Asks for one line of text, and gives None if the person cancels."""

    BINDINGS = [Binding("escape", "dismiss")]

    def __init__(self, question: str, hint: str, text: str = "") -> None:
        super().__init__()
        self._question, self._hint, self._text = question, hint, text

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog"):
            yield Static(Text(strip_controls(self._question), "bold"))
            yield Static(Text(strip_controls(self._hint)))
            yield Input(self._text, select_on_focus=False)
            yield Static(Text("enter goes ahead · esc cancels", "dim"))

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self.dismiss(event.value)


class Confirm(ModalScreen[str | None]):
    """Asks for one of several keys, and gives that key or None. Enter is never a choice."""

    BINDINGS = [Binding("escape,n,q", "dismiss")]

    def __init__(self, document: Document, choices: dict[str, str]) -> None:
        super().__init__()
        self._document, self._choices = document, choices

    def compose(self) -> ComposeResult:
        keys = Text(" ")
        for key, meaning in (self._choices | {"esc": "cancel"}).items():
            keys.append(key, "bold yellow").append(f" {meaning}   ")
        with Vertical(classes="dialog"):
            yield DocumentView(self._document)
            yield Static(keys, classes="keys")

    def on_key(self, event: Key) -> None:
        if event.key in self._choices and self.is_current:
            event.stop()
            self.dismiss(event.key)
