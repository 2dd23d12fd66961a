"""Reads spec-kit's tasks.md: a checklist that is done in order, but for the tasks marked [P]."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

from colony.importers.checklist import Phase, order_phases, phase_title, read_phases, task_id
from colony.importers.graph import in_order
from colony.importers.items import ImportedItem, ImportedList, note, paragraphs
from colony.importers.outline import (
    Checkbox,
    MarkdownPlan,
    MarkdownSection,
    boxes_left_out,
    text_left_out,
)
from colony.importers.story_order import order_stories
from colony.text import clip

_CONTEXT_BYTES = 2_000
_TESTS_FIRST = "A failing test cannot land, so add with these tests the code that makes them pass."

_TAGS = re.compile(r"\S*(?:[ *`]*+\[[^\]]{1,30}\])+")
_MARKED = re.compile(r"\[(?:P|US[0-9]+)\]")
_TESTS = re.compile(r"(?:^|\W)tests (?:first|for user stor|for us[0-9])|^tests$", re.IGNORECASE)


def recognises(document: MarkdownPlan) -> bool:
    """Returns whether a checklist with task ids has spec-kit's title or marks."""
    marked = (_MARKED.search(_tags(box)) for box in document.boxes)
    return document.title.startswith("Tasks:") or any(marked)


def read(document: MarkdownPlan) -> ImportedList:
    """Returns an item for each task's checkbox, waiting for what comes before it."""
    checks = _checklists(document)
    kept = [section for section in document.sections if section not in checks]
    phases = read_phases(replace(document, sections=kept))
    order_phases(phases)
    for phase in phases:
        in_order(_steps(phase))
    order_stories(document, phases)
    cut = _add_context(document, phases)
    titles = {phase.title for phase in phases if phase.title}
    outside = [it for it in document.sections if phase_title(it.heading.path) not in titles]
    notes = boxes_left_out([section for section in document.sections if section in checks])
    notes += [*text_left_out(outside), *note("Text of a phase, cut in its tasks", cut)]
    return ImportedList([item for phase in phases for _, item in phase.tasks], notes=notes)


def _checklists(document: MarkdownPlan) -> set[MarkdownSection]:
    """Returns the sections such as "Before merging", which are in no phase and have no ids."""
    if sum(bool(task_id(box)) for box in document.boxes) * 2 <= len(document.boxes):
        return set()
    outside = (it for it in document.sections if not phase_title(it.heading.path))
    return {section for section in outside if not any(map(task_id, section.boxes))}


def _tags(box: Checkbox) -> str:
    """Returns the start of the box's text: its id, and marks such as [P] and [US1]."""
    return found[0] if (found := _TAGS.match(box.text[:200])) else ""


def _steps(phase: Phase) -> Iterator[list[ImportedItem]]:
    """Yields a phase's steps: single tasks, or adjacent [P] tasks under one heading together."""
    runs = groupby(phase.tasks, lambda task: ("[P]" in _tags(task[0]), task[0].headings))
    for (parallel, _), tasks in runs:
        items = [item for _, item in tasks]
        yield from [items] if parallel else ([item] for item in items)


def _add_context(document: MarkdownPlan, phases: list[Phase]) -> list[str]:
    """Gives each task the text of its phase, such as its goal. Returns the phases that were cut."""
    texts = defaultdict(list)
    for section in document.sections:
        texts[phase_title(section.heading.path)].append(section.prose)
    whole = {phase.title: paragraphs(*texts[phase.title]) for phase in phases if phase.title}
    kept = {title: clip(text, _CONTEXT_BYTES) for title, text in whole.items()}
    for phase in phases:
        for box, item in phase.tasks:
            tests_first = box.headings and _TESTS.search(box.headings[-1])
            item.description = paragraphs(
                item.description, kept.get(phase.title, ""), _TESTS_FIRST if tests_first else ""
            )
    return [title for title in whole if kept[title] != whole[title]]
