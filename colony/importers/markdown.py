"""Reads a Markdown checklist, with spec-kit's task ids, dependencies and phases if it has them."""

import re
from collections import Counter
from dataclasses import dataclass, field
from itertools import groupby
from textwrap import dedent

from colony.errors import ColonyError
from colony.importers.items import ImportedItem, ImportedList, key, paragraphs, wait_for
from colony.plan.limits import check_count
from colony.plan.models import Subtask
from colony.signals.markdown_lists import ListItem, read_outline
from colony.text import join_first, one_line, strip_controls

_FRONT_MATTER = re.compile(r"\A---\n(?=[\w-]+:).*?\n---$", re.DOTALL | re.MULTILINE)
_MARK = r"\[ ?([xX✓✔~/>!?-]?) ?\](?![(\[:])"
_BOX = re.compile(rf"{_MARK}(?:\\?\*(?=\s))?\s*")
_BOX_LINE = re.compile(rf"[ \t>]*+(?:[-*+]|[0-9]+[.)])\s*+{_MARK}\s*\S")
_NO_SPACE = re.compile(r"^([ \t]*+[-*+])(?=\[[ xX]?\]\s)", re.MULTILINE)
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)

_ID = r"T-?[0-9]{1,9}[a-zA-Z]?\b"
_LABEL = re.compile(rf"(?:\*\*)?\[?({_ID})(?![.-]\w)\]?:?(?:\*\*)?:? +(?:[-\u2013\u2014] )?(?=\S)")
_PARALLEL = re.compile(r"^\[P\] +")
_RANGE = re.compile(rf"({_ID})(?: ?(?:[-\u2013\u2014]|\.\.|through|to) ?({_ID}))?")
_STATED = re.compile(
    r"(?i:\b(?<!not )(?:depends(?: on)?|blocked by|dependencies|requires)|\(after)"
    rf"((?:(?:[\s:*`,&+/.\u2013\u2014-]|and\b|through\b|to\b){{0,8}}+{_ID})++)"
)
_PHASE = re.compile(r"\W*phase\b", re.IGNORECASE)
_STORY = re.compile(r"\buser stor|\bUS[0-9]", re.IGNORECASE)


@dataclass
class Checkbox:
    """A list item that starts with a box such as `[ ]` or `[x]`."""

    line: int
    mark: str
    text: str
    headings: list[str]
    """The headings, and the plain list items, that it stands under."""
    details: list[str] = field(default_factory=list)
    nested: list["Checkbox"] = field(default_factory=list)
    """The boxes at any depth below it."""

    @property
    def ticked(self) -> bool:
        return self.mark in ("x", "X", "✓", "✔")

    @property
    def detail(self) -> str:
        return dedent("\n".join(self.details)).strip("\n")


@dataclass
class Checklist:
    """A document's first heading and its outermost checkboxes."""

    title: str = ""
    boxes: list[Checkbox] = field(default_factory=list)
    unread_lines: list[int] = field(default_factory=list)
    """Lines that look like items and, by Markdown's rules, are none."""


def read(text: str, file: str) -> ImportedList:
    """Returns an item for each outermost checkbox. `file` is the text's source, if it has one."""
    checklist = _parse(text)
    boxes = checklist.boxes
    labels = [_label(box) for box in boxes]
    uses = Counter(labels)
    items = [
        _item(box, label if uses[label] == 1 else "", checklist.title, file)
        for box, label in zip(boxes, labels, strict=True)
    ]
    if any(labels):
        _add_stated_dependencies(boxes, items, uses)
        _add_phase_dependencies(boxes, items)
    every = [one for box in boxes for one in (box, *box.nested)]
    unsure = [str(box.line) for box in every if box.mark and not box.ticked]
    notes = []
    if unsure:
        notes.append(f"A mark other than x counts as unticked: line {join_first(unsure)}.")
    if checklist.unread_lines:
        notes.append(
            f"Not read as an item: line {join_first(list(map(str, checklist.unread_lines)))}. "
            "Check its indent, and put a blank line between HTML and a list."
        )
    return ImportedList(items, notes=notes)


def _parse(text: str) -> Checklist:
    """Finds the checkboxes, each with the lines of detail that belong to it."""
    outline = read_outline(_tidy(text))
    checklist = Checklist(outline.title)
    boxes: dict[ListItem, Checkbox] = {}
    plain: dict[ListItem, str] = {}
    owners: dict[int, Checkbox | None] = {}  # whose detail each line is
    understood = set(outline.literal_lines)
    for item in outline.items:
        words = _visible_words(item.text)
        if not (mark := _BOX.match(words)) or not words[mark.end() :]:
            plain[item] = words[:200]
            continue
        above = [*item.headings, *(plain[parent] for parent in item.parents if parent in plain)]
        box = boxes[item] = Checkbox(item.span.start + 1, mark[1], words[mark.end() :], above)
        top = next((boxes[parent] for parent in item.parents if parent in boxes), None)
        (top.nested if top else checklist.boxes).append(box)
        owners |= {number: box if number >= item.text_span.stop else None for number in item.span}
        understood.update((item.span.start, item.text_span.start))
    for number, line in enumerate(outline.lines):
        if owner := owners.get(number):
            owner.details.append(line)
        if number not in understood and _BOX_LINE.match(line):
            checklist.unread_lines.append(number + 1)
    return checklist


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


def _label(box: Checkbox) -> str:
    """Returns the id, such as T012, that the checkbox starts with, or ""."""
    found = _LABEL.match(box.text)
    return found[1] if found else ""


def _item(box: Checkbox, label: str, title: str, file: str) -> ImportedItem:
    words = _PARALLEL.sub("", _LABEL.sub("", box.text, 1) if _label(box) else box.text)
    keys = [key("section", *box.headings, words), key("document", title, words)]
    keys += [key("file", file, words)] if file else []
    keys += [key("label", title, file, label)] if label else []
    place = " > ".join(filter(None, (file, *(one_line(text) for text in box.headings), label)))
    return ImportedItem(
        name=label or f"line {box.line}",
        keys=keys,
        title=words,
        description=paragraphs(box.detail, source=place),
        subtasks=[
            Subtask(description=f"{one.text}\n{one.detail}".strip(), done=one.ticked)
            for one in box.nested
        ],
        state="done" if box.ticked else "open",
    )


def _add_stated_dependencies(
    boxes: list[Checkbox], items: list[ImportedItem], uses: Counter[str]
) -> None:
    """Adds dependencies such as "depends on T001, T004-T007". A subtask stands for its task."""
    names = {
        _label(one): item.name
        for box, item in zip(boxes, items, strict=True)
        for one in (*box.nested, box)
        if _label(one)
    }
    order = list(names)
    places = {label: place for place, label in enumerate(order)}
    for box, item in zip(boxes, items, strict=True):
        text = "\n".join(f"{one.text}\n{one.detail}" for one in (box, *box.nested))
        own = {_label(one) for one in box.nested}
        for first, last in _RANGE.findall(", ".join(_STATED.findall(text))):
            span = order[places[first] : places[last]] if {first, last} <= places.keys() else []
            for label in filter(None, dict.fromkeys([first, *span, last])):
                if uses[label] > 1 and not item.finished:
                    cause = f"Line {box.line} depends on {label}, which more than one item has."
                    raise ColonyError(cause, "Give each item its own id.")
                if label not in own:
                    item.after.append(names.get(label, label))
            check_count(len(item.after), f"dependencies on line {box.line}")


def _add_phase_dependencies(boxes: list[Checkbox], items: list[ImportedItem]) -> None:
    """Makes each phase wait for the one before it. User stories do not wait for each other."""
    before: list[str] = []
    stories: list[str] = []
    for phase, pairs in groupby(zip(boxes, items, strict=True), lambda pair: _phase(pair[0])):
        members = [item for _, item in pairs if not item.finished]
        if not phase or not members:
            continue
        if _STORY.search(phase):
            wait_for(members, before)
            stories += [item.name for item in members]
        else:
            wait_for(members, stories or before)
            before, stories = [item.name for item in members], []


def _phase(box: Checkbox) -> str:
    return next((heading for heading in reversed(box.headings) if _PHASE.match(heading)), "")
