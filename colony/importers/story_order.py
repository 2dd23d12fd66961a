"""Reads which of spec-kit's user stories wait for which, from a file's sentences and tables."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise, product

from colony.importers.checklist import ID, Phase, phase_title
from colony.importers.graph import wait_for
from colony.importers.outline import MarkdownPlan

_REFERENCE = re.compile(
    r"\b(US|(?:user )?stor(?:y|ies)|phases?)[ -]?"
    r"([0-9]{1,3}(?:\.[0-9]+)?(?: ?(?:,? ?and|[-\u2013,&+/]) ?(?:US)?[0-9]{1,3}\b){0,9})\b",
    re.IGNORECASE,
)
_NEEDS = re.compile(
    r"\b(?<!not )(?<!n't )(?<!no )(?<!may )"
    r"(?:depends?(?: only)? on|depends:|dependencies(?=\W{0,2}:)|prerequisites?(?=\W{0,2}:)"
    r"|after|requires|needs|builds on|blocked by)"
    r"(.{0,200}?)(?=$|[;\u2014]|\. | [-\u2013] "
    r"|\b(?:but|no|not|none|independent\w*|parallel|blocks|before|may|can)\b)",
    re.IGNORECASE,
)
_ASIDE = re.compile(r"\([^()]*\)")
_BULLET = re.compile(r"^\W*(?:[0-9]+\. \W*)?")
_NODE_LABEL = re.compile(r"\[[^\[\]]*\]")
_PRECEDES = re.compile(
    r"(?<![-\u2500])[-\u2500]++>|→|\b(?<!not )(?:prerequisite for|before|blocks)\b"
)
_DOWN = re.compile(r"\n *+↓ *\n")
_RULE = re.compile(r"[ :-]*+\|[ |:-]*")


def order_stories(document: MarkdownPlan, phases: list[Phase]) -> None:
    """Makes a story wait for the stories, and their tasks, that the file says it needs."""
    stories = [phase for phase in phases if phase.is_story and phase.unfinished]
    named: dict[str, Phase] = {}
    for story in stories:
        named |= dict.fromkeys([story.title, *_references(story.title)], story)
    homes = {item.name: story for story in stories for item in story.unfinished}
    needs: dict[Phase, dict[Phase | str, None]] = defaultdict(dict)
    for subject, needed in _statements(document):
        if waiting := named.get(subject):
            others = (named.get(name, waiting) for name in _references(needed))
            ids = (id for id in re.findall(ID, needed) if homes.get(id, waiting) is not waiting)
            needs[waiting] |= dict.fromkeys([*(it for it in others if it is not waiting), *ids])
    for story, found in needs.items():
        names = [it for it in found if isinstance(it, str)]
        names += [item.name for it in found if isinstance(it, Phase) for item in it.unfinished]
        wait_for(story.unfinished, names)


def _statements(document: MarkdownPlan) -> Iterator[tuple[str, str]]:
    """Yields each story or phase that the text says must wait, and the words that say for what."""
    for section in document.sections:
        lines = [_ASIDE.sub("", line[:1000].expandtabs()) for line in section.lines]
        for line in lines:
            yield from _in_sentence(line, phase_title(section.heading.path))
        # Elsewhere an arrow, or "before", gives an order of delivery.
        if any("depend" in heading.lower() for heading in section.heading.path):
            yield from _in_table(lines)
            for line in _DOWN.sub("→", "\n".join(lines)).splitlines():
                yield from _in_sequence(line)


def _in_sentence(line: str, phase: str) -> Iterator[tuple[str, str]]:
    """Reads "US2: depends on US1". A line that starts with no story or phase is about `phase`."""
    subjects = _subjects(line) or [phase]
    yield from product(subjects, _NEEDS.findall(line))


def _in_sequence(line: str) -> Iterator[tuple[str, str]]:
    """Reads "US1 -> US2" and "US1 is a prerequisite for US2"."""
    for first, then in pairwise(_PRECEDES.split(_NODE_LABEL.sub("", line))):
        yield from product(_subjects(then), _subjects(first))


def _in_table(lines: list[str]) -> Iterator[tuple[str, str]]:
    """Reads the rows of a table that has a column such as "Depends on"."""
    column = None
    for line in lines:
        cells = line.split("|")[1:]
        if not (subjects := _subjects(line)):
            if not _RULE.fullmatch(line):
                column = next((n for n, it in enumerate(cells) if _NEEDS.search(f"{it}:")), None)
        elif column and column < len(cells):
            yield from product(subjects, [cells[column]])


def _subjects(text: str) -> list[str]:
    """Returns the stories or phases that the text starts with."""
    found = _REFERENCE.match(_BULLET.sub("", text))
    return _references(found[0]) if found else []


def _references(text: str) -> list[str]:
    """Returns the stories and phases in words such as "US1-US3 and Phase 5", one by one."""
    names = []
    for word, numbers in _REFERENCE.findall(text):
        kind = "phase" if word.lower().startswith("phase") else "story"
        for first, last in re.findall(r"([0-9.]+)(?:[-\u2013](?:US)?([0-9]+))?", numbers):
            span = range(int(first), int(last) + 1) if last and first.isdecimal() else [first]
            names += [f"{kind} {number}" for number in span]
    return names
