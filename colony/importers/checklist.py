"""Reads a Markdown checklist, with its task ids, dependencies and phases if it has them."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import groupby

from colony.errors import ColonyError
from colony.importers.graph import wait_for
from colony.importers.items import ImportedItem, ImportedList, key, note, paragraphs
from colony.importers.outline import Checkbox, MarkdownPlan, text_left_out
from colony.plan.limits import check_count

ID = r"T-?[0-9]{1,9}[a-zA-Z]?\b"
_LABEL = re.compile(rf"(?:\*\*)?\[?({ID})(?![.-]\w)\]?:?(?:\*\*)?:? +(?:[-\u2013\u2014] )?(?=\S)")
_PARALLEL = re.compile(r"^\[P\] +")
_MARKS = re.compile(r"(?:\[(?:P|US[0-9][^\]]{0,20})\] *)*(?=\S)")
_RANGE = re.compile(rf"({ID})(?: ?(?:[-\u2013\u2014]|\.\.|through|to) ?({ID}))?")
_STATED = re.compile(
    r"(?i:\b(?<!not )(?:depends(?: on)?|blocked by|dependencies|requires)|\(after)"
    rf"((?:(?:[\s:*`,&+/.\u2013\u2014-]|and\b|through\b|to\b){{0,8}}+{ID})++)"
)
_PHASE = re.compile(r"\W*phase\b", re.IGNORECASE)
_NUMBERED = re.compile(r"\W*(?:(?:phase|stage|step|layer|part) )?[0-9]{1,3}\b", re.IGNORECASE)
_STORY = re.compile(r"\buser stor|\bUS[0-9]", re.IGNORECASE)


@dataclass(eq=False)
class Phase:
    """Consecutive tasks under one heading "Phase ...", or under no such heading."""

    title: str
    tasks: list[tuple[Checkbox, ImportedItem]]

    @property
    def is_story(self) -> bool:
        return bool(_STORY.search(self.title))

    @property
    def unfinished(self) -> list[ImportedItem]:
        return [item for _, item in self.tasks if not item.finished]


def read(document: MarkdownPlan) -> ImportedList:
    """Returns an item for each outermost checkbox."""
    phases = read_phases(document)
    items = [item for phase in phases for _, item in phase.tasks]
    if any(map(task_id, document.boxes)):
        order_phases([phase for phase in phases if phase.title])
    notes = text_left_out(document.sections)
    if not any(item.after or item.implied for item in items):
        above = (title for box in document.boxes if not box.ticked for title in box.headings)
        if len(numbered := dict.fromkeys(filter(_NUMBERED.match, above))) > 1:
            notes += note("Order left out, so these may run side by side", numbered)
    return ImportedList(items, notes=notes)


def read_phases(document: MarkdownPlan) -> list[Phase]:
    """Returns the outermost checkboxes as items with their stated dependencies, by phase."""
    boxes = document.boxes
    labels = [task_id(box) for box in boxes]
    uses = Counter(labels)
    items = [
        _item(box, label if uses[label] == 1 else "", document)
        for box, label in zip(boxes, labels, strict=True)
    ]
    if any(labels):
        _add_stated_dependencies(boxes, items, uses)
    runs = groupby(zip(boxes, items, strict=True), lambda pair: phase_title(pair[0].headings))
    return [Phase(title, list(tasks)) for title, tasks in runs]


def order_phases(phases: list[Phase]) -> None:
    """Makes each phase wait for the one before it. User stories do not wait for each other."""
    before: list[str] = []
    stories: list[str] = []
    for phase in phases:
        if not (members := phase.unfinished):
            continue
        if phase.is_story:
            wait_for(members, before)
            stories += [item.name for item in members]
        else:
            wait_for(members, stories or before)
            before, stories = [item.name for item in members], []


def phase_title(headings: list[str]) -> str:
    """Returns the innermost of the headings that names a phase, or ""."""
    return next((heading for heading in reversed(headings) if _PHASE.match(heading)), "")


def task_id(box: Checkbox) -> str:
    """Returns the id, such as T012, that the checkbox starts with, or ""."""
    found = _LABEL.match(box.text)
    return found[1] if found else ""


def _item(box: Checkbox, label: str, document: MarkdownPlan) -> ImportedItem:
    """Returns a checkbox as an item. `label` is its task id, if that is unique in the file."""
    title, file = document.title, document.file
    words = _PARALLEL.sub("", _LABEL.sub("", box.text, 1) if task_id(box) else box.text)
    keys = [key("section", *box.headings, words), key("document", title, words)]
    keys += [key("file", file, words)] if file else []
    keys += [key("label", title, file, label)] if label else []
    # A title becomes a commit's subject, where "[US1]" means nothing.
    marks = found[0] if task_id(box) and (found := _MARKS.match(words)) else ""
    source = document.source(*box.headings, f"{label} {marks}")
    return ImportedItem(
        name=label or f"line {box.line}",
        keys=keys,
        title=words.removeprefix(marks),
        description=paragraphs(box.detail, source=source),
        subtasks=[one.as_subtask() for one in box.nested],
        state="done" if box.ticked else "open",
    )


def _add_stated_dependencies(
    boxes: list[Checkbox], items: list[ImportedItem], uses: Counter[str]
) -> None:
    """Adds dependencies such as "depends on T001, T004-T007". A subtask stands for its task."""
    names = {
        task_id(one): item.name
        for box, item in zip(boxes, items, strict=True)
        for one in (*box.nested, box)
        if task_id(one)
    }
    order = list(names)
    places = {label: place for place, label in enumerate(order)}
    for box, item in zip(boxes, items, strict=True):
        text = "\n".join(f"{one.text}\n{one.detail}" for one in (box, *box.nested))
        own = {task_id(one) for one in box.nested}
        for first, last in _RANGE.findall(", ".join(_STATED.findall(text))):
            span = order[places[first] : places[last]] if {first, last} <= places.keys() else []
            for label in filter(None, dict.fromkeys([first, *span, last])):
                if uses[label] > 1 and not item.finished:
                    cause = f"Line {box.line} depends on {label}, which more than one item has."
                    raise ColonyError(cause, "Give each item its own id.")
                if label not in own:
                    item.after.append(names.get(label, label))
            check_count(len(item.after), f"dependencies on line {box.line}")
