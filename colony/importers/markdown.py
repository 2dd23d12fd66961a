"""A Markdown checklist, with the task ids, dependencies and phases of spec-kit if it has them."""

import re
from collections import Counter
from dataclasses import dataclass, field
from itertools import groupby
from textwrap import dedent

from markdown_it import MarkdownIt
from markdown_it.token import Token

from colony.errors import ColonyError
from colony.importers.items import ImportedItem, ImportedList, key, paragraphs, wait_for
from colony.plan.limits import check_count
from colony.plan.models import Subtask
from colony.text import join_first, one_line, strip_controls

_FRONT_MATTER = re.compile(r"\A---\n(?=[\w-]+:).*?\n---$", re.DOTALL | re.MULTILINE)
_MARK = r"\[ ?([xX✓✔~/>!?-]?) ?\](?![(\[:])"
_BOX = re.compile(rf"{_MARK}(?:\\?\*(?=\s))?\s*")
_BOX_LINE = re.compile(rf"[ \t>]*+(?:[-*+]|[0-9]+[.)])\s*+{_MARK}\s*\S")
_NO_SPACE = re.compile(r"^([ \t]*+[-*+])(?=\[[ xX]?\]\s)", re.MULTILINE)
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)


@dataclass
class Checkbox:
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
    title: str = ""
    boxes: list[Checkbox] = field(default_factory=list)
    strays: list[int] = field(default_factory=list)
    """Lines that look like items and, by Markdown's rules, are none."""


def parse(text: str) -> Checklist:
    text = strip_controls(text).replace(
        "\xa0", " "
    )  # as in a list pasted from a terminal or a page
    text = _FRONT_MATTER.sub(lambda found: "\n" * found[0].count("\n"), text)
    text = _NO_SPACE.sub(r"\1 ", text)
    tokens = MarkdownIt("commonmark", {"maxNesting": 100}).disable("inline").parse(text)
    lines = text.split("\n")
    found = Checklist()
    owners: dict[int, Checkbox | None] = {}  # whose detail each line is
    explained: set[int] = set()
    headings: dict[str, str] = {}
    around: list[Checkbox | str] = []
    for index, token in enumerate(tokens):
        start, end = token.map or (0, 0)
        if token.type == "heading_open" and not around:
            headings = {tag: words for tag, words in headings.items() if tag < token.tag}
            headings[token.tag] = tokens[index + 1].content
            found.title = found.title or headings[token.tag]
        elif token.type == "fence" or _is_comment(token):
            explained.update(range(start, end))
        elif token.type == "list_item_close":
            around.pop()
        elif token.type == "list_item_open":
            words, details = _first_words(tokens, index)
            if not (mark := _BOX.match(words)) or not words[mark.end() :]:
                around.append(words[:200])
                continue
            above = [*headings.values(), *(it for it in around if isinstance(it, str))]
            box = Checkbox(start + 1, mark[1], words[mark.end() :], above)
            top = next((it for it in around if isinstance(it, Checkbox)), None)
            (top.nested if top else found.boxes).append(box)
            around.append(box)
            owners |= {number: box if number >= details else None for number in range(start, end)}
            explained.update((start, (tokens[index + 2].map or [start])[0]))
    for number, words in enumerate(lines):
        if owner := owners.get(number):
            owner.details.append(words)
        if number not in explained and _BOX_LINE.match(words):
            found.strays.append(number + 1)
    return found


def _is_comment(token: Token) -> bool:
    return token.type == "html_block" and token.content.lstrip().startswith("<!--")


def _first_words(tokens: list[Token], index: int) -> tuple[str, int]:
    """A list item's first paragraph on one line, and the line after it."""
    if tokens[index + 1].type not in ("paragraph_open", "heading_open"):
        return "", 0
    words = tokens[index + 2].content
    if "-->" in words and "`" not in words:
        words = _COMMENT.sub("", words)
    return " ".join(words.split()), (tokens[index + 1].map or [0, 0])[1]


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


def read(text: str, file: str) -> ImportedList:
    """`file` names where the text came from, if it has a name."""
    checklist = parse(text)
    boxes = checklist.boxes
    labels = [_label(box) for box in boxes]
    uses = Counter(labels)
    items = [
        _item(box, label if uses[label] == 1 else "", checklist.title, file)
        for box, label in zip(boxes, labels, strict=True)
    ]
    if any(labels):
        _add_stated(boxes, items, uses)
        _add_phases(boxes, items)
    every = [one for box in boxes for one in (box, *box.nested)]
    unsure = [str(box.line) for box in every if box.mark and not box.ticked]
    notes = (
        [f"A mark other than x counts as unticked: line {join_first(unsure)}."] if unsure else []
    )
    if checklist.strays:
        notes.append(
            f"Not read as an item: line {join_first(list(map(str, checklist.strays)))}. "
            "Check its indent, and put a blank line between HTML and a list."
        )
    return ImportedList(items, notes=notes)


def _label(box: Checkbox) -> str:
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


def _add_stated(boxes: list[Checkbox], items: list[ImportedItem], uses: Counter[str]) -> None:
    """Reads "depends on T001, T004-T007". A subtask's id stands for its task."""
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


def _add_phases(boxes: list[Checkbox], items: list[ImportedItem]) -> None:
    """A phase waits for the one before it, but user stories do not wait for each other."""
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
