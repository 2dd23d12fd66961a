"""Reads Kiro's tasks.md: numbered tasks that are done in order, where 2.1 is a part of 2."""

import re
from collections import Counter
from dataclasses import replace

from colony.importers.graph import in_order
from colony.importers.items import ImportedItem, ImportedList, State, note, paragraphs
from colony.importers.outline import Checkbox, MarkdownPlan, text_left_out

_NUMBER = re.compile(
    r"(\*\*)?([0-9]{1,4}[a-z]?(?:\.[0-9]{1,4}[a-z]?)+|[0-9]{1,4}[a-z]?(?=\.))\.? +"
)


def recognises(document: MarkdownPlan) -> bool:
    """Returns whether most boxes are numbered, and the path, title or parts look like Kiro's."""
    boxes = document.boxes
    every = [one for box in boxes for one in (box, *box.nested)]
    return sum(bool(_number(box)) for box in boxes) * 2 > len(boxes) and (
        ".kiro/" in document.file
        or document.title.lower().startswith("implementation plan")
        or any("." in _number(box) or "_Requirements:" in box.detail for box in every)
    )


def read(document: MarkdownPlan) -> ImportedList:
    """Returns an item for each top-level task, which waits for the task before it."""
    tasks = _with_parts(document.boxes)
    uses = Counter(map(_number, tasks))
    opening = [_words(box) for box in tasks[:2]]
    items = []
    for box in tasks:
        number = _number(box) if uses[_number(box)] == 1 else ""
        source = document.source(*box.headings, number)
        items.append(
            ImportedItem(
                name=number or f"line {box.line}",
                keys=document.step_keys(number, _words(box), opening),
                title=_words(box),
                description=paragraphs(box.detail, source=source),
                subtasks=[one.as_subtask() for one in box.nested],
                state=_state(box),
                reason="It is optional in Kiro.",
            )
        )
    in_order([item] for item in items)
    # Waves order the parts and interleave their tasks, so they give whole tasks no order.
    waves = [section.title for section in document.sections if '"waves"' in section.prose]
    notes = note("Waves left out, so each task waits for the one before it", waves)
    return ImportedList(items, notes=[*notes, *text_left_out(document.sections)])


def _with_parts(boxes: list[Checkbox]) -> list[Checkbox]:
    """Returns the boxes with 2.1 nested in 2, since Kiro often does not indent it."""
    tasks: list[Checkbox] = []
    parents: dict[str, Checkbox] = {}
    for box in boxes:
        number = _number(box)
        if parent := parents.get(number.rpartition(".")[0]):
            parent.nested += [box, *box.nested]
        else:
            parent = replace(box, nested=list(box.nested))
            tasks.append(parent)
        if number:
            parents[number] = parent
    return tasks


def _state(box: Checkbox) -> State:
    """Returns a task's state. A task with no text below it is done once its required parts are."""
    required = [one.ticked for one in box.nested if not one.optional]
    if box.ticked or (required and all(required) and not box.detail):
        return "done"
    return "shelved" if box.optional else "open"


def _number(box: Checkbox) -> str:
    return found[2] if (found := _NUMBER.match(box.text)) else ""


def _words(box: Checkbox) -> str:
    """Returns a box's text without its number."""
    found = _NUMBER.match(box.text)
    return (found[1] or "") + box.text[found.end() :] if found else box.text
