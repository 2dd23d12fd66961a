"""Reads a plan whose tasks are sections, as ralphex's are: "### Task 1: ...", done in order."""

import re
from collections import Counter
from dataclasses import dataclass

from colony.errors import ColonyError
from colony.importers.checklist import ID
from colony.importers.graph import in_order
from colony.importers.items import ImportedItem, ImportedList, paragraphs
from colony.importers.outline import (
    Checkbox,
    MarkdownPlan,
    MarkdownSection,
    boxes_left_out,
    text_left_out,
)

_FORM = r"(?:\[[xX ]\])?\W*+({})(?:\*\*)?[\s:.\u2013\u2014-]*(.*)"
# The label may be "A" or "2b", but "Task List:" heads no task.
_LABEL = r"(?![A-Za-z][a-z]{2,}\W{0,2}:)[^\s:]{1,12}(?=\W{0,2}:)|[0-9][\w.]*+"
_HEADING = re.compile(_FORM.format(rf"(?i:task|iteration) +(?:{_LABEL})|{ID}"))
_NUMBERED = re.compile(_FORM.format(r"(?i:step) +[0-9][\w.]*+|[0-9]{1,4}\.[0-9.]*+(?= )"))
_TASK_LIST = re.compile(r"\b(?:tasks|steps)\W*$", re.IGNORECASE)
_TICKED = re.compile(r"\[[xX]\]|✅")
_QUOTED_BOX = re.compile(r"\[\s*+[xX]?\s*\]")


@dataclass
class TaskSection:
    """A task's heading, with its section and those below it."""

    label: str
    words: str
    sections: list[MarkdownSection]

    @property
    def boxes(self) -> list[Checkbox]:
        return [one for it in self.sections for box in it.boxes for one in (box, *box.nested)]

    @property
    def done(self) -> bool:
        """Whether the task's boxes are all ticked, or else its heading is if it has none.

        As in ralphex, an unticked box whose text quotes a box is only an example.
        """
        steps = [box.ticked for box in self.boxes if box.ticked or not _QUOTED_BOX.search(box.text)]
        return all(steps) if steps else bool(_TICKED.search(self.sections[0].title))


def recognises(document: MarkdownPlan) -> bool:
    """Returns whether the work is under task headings. Raises if most boxes are outside them."""
    tasks, others = _split(document, _HEADING)
    outside = sum(len(section.boxes) for section in others)
    inside = len(document.boxes) - outside
    if not inside:
        return len(tasks) > 1 and not outside
    if inside < outside:
        raise ColonyError(
            f"It has a section for {tasks[0].label}, but most of its boxes are in no such section.",
            "Use --format ralphex for a task a section, or --format markdown for a task a box.",
        )
    return True


def has_numbered_tasks(document: MarkdownPlan) -> bool:
    """Returns whether most boxes are in sections such as "### 1. ...", under "## Tasks"."""
    tasks, others = _split(document, _NUMBERED)
    above = ("".join(task.sections[0].heading.path[-2:-1]) for task in tasks)
    outside = sum(len(section.boxes) for section in others)
    return outside * 2 < len(document.boxes) and all(map(_TASK_LIST.search, above))


def read(document: MarkdownPlan) -> ImportedList:
    """Returns an item for each task's section, which waits for the item before it."""
    tasks, others = _split(document, _HEADING)
    if not tasks:
        tasks, others = _split(document, _NUMBERED)
    uses = Counter(task.label for task in tasks)
    opening = [task.words for task in tasks[:2]]
    items = []
    for task in tasks:
        first, *below = task.sections
        label = task.label if uses[task.label] == 1 else ""
        texts = [first.prose, *(f"{it.title}\n{it.prose}" for it in below)]
        items.append(
            ImportedItem(
                name=label or f"line {first.heading.span.start + 1}",
                keys=document.step_keys(label, task.words, opening),
                title=task.words,
                description=paragraphs(*texts, source=document.source(*first.heading.path)),
                subtasks=[box.as_subtask() for box in task.boxes],
                state="done" if task.done else "open",
            )
        )
    in_order([item] for item in items)
    return ImportedList(items, notes=[*boxes_left_out(others), *text_left_out(others)])


def _split(
    document: MarkdownPlan, heading: re.Pattern[str]
) -> tuple[list[TaskSection], list[MarkdownSection]]:
    """Returns the tasks, and the sections that belong to none.

    As in ralphex, a third-level heading that names no task does not end the task before it.
    """
    tasks: list[TaskSection] = []
    others: list[MarkdownSection] = []
    level = 0  # of the task that is being read
    for section in document.sections:
        found = heading.match(section.title) if section.heading.level > 1 else None
        if level and section.heading.level >= (level + 1 if found else max(level, 3)):
            tasks[-1].sections.append(section)
        elif found:
            level = section.heading.level
            words = found[2].removesuffix("**") if section.title.startswith("**") else found[2]
            tasks.append(TaskSection(found[1].rstrip(".*"), words or found[1], [section]))
        else:
            level = 0
            others.append(section)
    return tasks, others
