"""Parses a Markdown plan into its sections and checkboxes, for the readers of each format."""

import re
from dataclasses import dataclass, field
from textwrap import dedent

from colony.importers.items import key, note
from colony.plan.models import Subtask
from colony.signals.markdown_lists import Heading, ListItem, MarkdownOutline, read_outline
from colony.text import join_first, one_line, strip_controls

_FRONT_MATTER = re.compile(r"\A\s*+---[ \t]*\n\s*+(?=[\w-]+:).*?\n---[ \t]*$", re.S | re.M)
_MARK = r"\[ ?([xX✓✔~/>!?-]?) ?\](?![(\[:])"
_BOX = re.compile(rf"{_MARK}(\\?\*(?=\s))?\s*")
_BOX_LINE = re.compile(rf"[ \t>]*+(?:[-*+]|[0-9]+[.)])\s*+{_MARK}\s*\S")
_NO_SPACE = re.compile(r"^([ \t]*+[-*+])(?=\[[ xX]?\]\s)", re.MULTILINE)
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_WORD = re.compile(r"[^\W_]")


@dataclass(eq=False)
class Checkbox:
    """A list item that starts with a box such as `[ ]` or `[x]`."""

    line: int
    mark: str
    text: str
    headings: list[str]
    """The headings, and the plain list items, that it stands under."""
    optional: bool = False
    """A star follows the box, which is how Kiro marks work that may be skipped."""
    details: list[str] = field(default_factory=list)
    nested: list["Checkbox"] = field(default_factory=list)
    """The boxes at any depth below it."""

    @property
    def ticked(self) -> bool:
        return self.mark in ("x", "X", "✓", "✔")

    @property
    def detail(self) -> str:
        return dedent("\n".join(self.details)).strip("\n")

    def as_subtask(self) -> Subtask:
        title = f"{self.text} (optional)" if self.optional else self.text
        text = f"{title}\n{self.detail}"
        return Subtask(description=text.strip(), done=self.ticked)


@dataclass(eq=False)
class MarkdownSection:
    """A heading and what follows it, up to the next heading of any level."""

    heading: Heading
    boxes: list[Checkbox] = field(default_factory=list)
    """Its outermost checkboxes."""
    lines: list[str] = field(default_factory=list)
    """Its lines that are in no checkbox."""

    @property
    def title(self) -> str:
        return self.heading.path[-1] if self.heading.path else ""

    @property
    def prose(self) -> str:
        text = re.sub(r"\n{3,}", "\n\n", "\n".join(self.lines)).strip("\n")
        return text.removesuffix("\n---").rstrip() if _WORD.search(text) else ""


@dataclass
class MarkdownPlan:
    """A Markdown plan. Its first section is whatever comes before any heading."""

    file: str
    """Where it came from; empty for a pipe."""
    title: str
    sections: list[MarkdownSection]
    notes: list[str]
    """What the person should know of marks and lines that were not understood."""

    @property
    def boxes(self) -> list[Checkbox]:
        return [box for section in self.sections for box in section.boxes]

    def source(self, *place: str) -> str:
        """Returns where an item stands, for its description."""
        return " > ".join(filter(None, (self.file, *map(one_line, place))))

    def step_keys(self, label: str, words: str, opening: list[str]) -> list[str]:
        """Returns the keys of a numbered step, in a plan whose first steps are `opening`.

        Two of file, title and opening must match to identify the plan. One is not enough, since
        many plans have the title "Implementation Plan" or the step "Update the docs", and a new
        plan.md often replaces the last.
        """
        start = key(*opening)
        plans = [("", self.title, start)]
        plans += [(self.file, self.title, ""), (self.file, "", start)] if self.file else []
        keys = [key("step", *plan, words) for plan in plans]
        return keys + [key("step number", *plan, label) for plan in plans if label and plan[2]]


def text_left_out(sections: list[MarkdownSection]) -> list[str]:
    """Returns a note that names the sections with text outside their checkboxes."""
    titles = (section.title or "the top" for section in sections if section.prose)
    return note("Text left out, which is in no task", titles)


def boxes_left_out(sections: list[MarkdownSection]) -> list[str]:
    """Returns a note of how many checkboxes each of the sections has."""
    counts = (f"{len(it.boxes)} under {it.title or 'no heading'}" for it in sections if it.boxes)
    return note("Boxes left out, which are in no task", counts)


def parse(text: str, file: str) -> MarkdownPlan:
    """Finds the sections and their checkboxes, each with the lines of detail that belong to it."""
    outline = read_outline(_tidy(text))
    boxes, owners, understood = _find_boxes(outline)
    headings = {heading.span.start: heading for heading in outline.headings}
    starts = {box.line - 1: box for box in boxes}
    sections = [MarkdownSection(Heading(range(0), 0, []))]
    unread = []
    for number, line in enumerate(outline.lines):
        if number in headings:
            sections.append(MarkdownSection(headings[number]))
        if number in starts:
            sections[-1].boxes.append(starts[number])
        if owner := owners.get(number):
            owner.details.append(line.rstrip())
        elif number not in owners and number not in sections[-1].heading.span:
            sections[-1].lines.append(line.rstrip())
        if number not in understood and _BOX_LINE.match(line):
            unread.append(str(number + 1))
    every = [one for box in boxes for one in (box, *box.nested)]
    notes = []
    if unsure := [str(box.line) for box in every if box.mark and not box.ticked]:
        notes.append(f"A mark other than x counts as unticked: line {join_first(unsure)}.")
    if unread:
        notes.append(
            f"Not read as an item: line {join_first(unread)}. "
            "Check its indent, and put a blank line between HTML and a list."
        )
    return MarkdownPlan(file, outline.title, sections, notes)


def _find_boxes(
    outline: MarkdownOutline,
) -> tuple[list[Checkbox], dict[int, Checkbox | None], set[int]]:
    """Returns the outermost boxes, the owner of each line, and the lines that were understood.

    A line's owner is the box that has it as detail, or None if the line is a box's own text.
    """
    outermost: list[Checkbox] = []
    boxes: dict[ListItem, Checkbox] = {}
    plain: dict[ListItem, str] = {}
    owners: dict[int, Checkbox | None] = {}
    understood = set(outline.literal_lines)
    for item in outline.items:
        words = _visible_words(item.text)
        if not (mark := _BOX.match(words)) or not words[mark.end() :]:
            plain[item] = words[:200]
            continue
        above = [*item.headings, *(plain[parent] for parent in item.parents if parent in plain)]
        box = Checkbox(item.span.start + 1, mark[1], words[mark.end() :], above, bool(mark[2]))
        boxes[item] = box
        top = next((boxes[parent] for parent in item.parents if parent in boxes), None)
        (top.nested if top else outermost).append(box)
        owners |= {number: box if number >= item.text_span.stop else None for number in item.span}
        understood.update((item.span.start, item.text_span.start))
    return outermost, owners, understood


def _tidy(text: str) -> str:
    """Blanks front matter, and repairs a list that was pasted from a terminal or a page."""
    text = strip_controls(text).replace("\xa0", " ")
    text = _FRONT_MATTER.sub(lambda found: "\n" * found[0].count("\n"), text)
    return _NO_SPACE.sub(r"\1 ", text)


def _visible_words(text: str) -> str:
    """Returns the text on one line, without HTML comments."""
    if "-->" in text and "`" not in text:
        text = _COMMENT.sub("", text)
    return " ".join(text.split())
