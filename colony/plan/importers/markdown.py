"""A Markdown checklist, with the task ids, dependencies and phases of spec-kit if it has them."""

import re
from collections import Counter
from itertools import groupby

from colony.errors import ColonyError
from colony.plan.importers.checklist import Box, parse
from colony.plan.importers.items import Item, Listing, key, paragraphs
from colony.plan.importers.order import wait_for
from colony.plan.limits import check_count
from colony.plan.models import Subtask
from colony.text import join_first, one_line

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


def read(text: str, file: str) -> Listing:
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
    return Listing(items, notes=notes)


def _label(box: Box) -> str:
    found = _LABEL.match(box.text)
    return found[1] if found else ""


def _item(box: Box, label: str, title: str, file: str) -> Item:
    words = _PARALLEL.sub("", _LABEL.sub("", box.text, 1) if _label(box) else box.text)
    keys = [key("section", *box.headings, words), key("document", title, words)]
    keys += [key("file", file, words)] if file else []
    keys += [key("label", title, file, label)] if label else []
    place = " > ".join(filter(None, (file, *(one_line(text) for text in box.headings), label)))
    return Item(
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


def _add_stated(boxes: list[Box], items: list[Item], uses: Counter[str]) -> None:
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


def _add_phases(boxes: list[Box], items: list[Item]) -> None:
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


def _phase(box: Box) -> str:
    return next((heading for heading in reversed(box.headings) if _PHASE.match(heading)), "")
