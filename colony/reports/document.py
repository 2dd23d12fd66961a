"""A report as text with structure, which the terminal, Markdown and HTML each render.

Every string in it is plain text. Escaping is each renderer's job, and happens nowhere else.
"""

from dataclasses import dataclass, field
from typing import Literal

Tone = Literal["plain", "good", "warn", "bad"]


@dataclass
class Quote:
    """A labelled quotation under an item."""

    label: str
    text: str = ""
    code: bool = False
    """Program output or a diff, whose layout matters."""


@dataclass
class Item:
    """One entry in a section's list."""

    title: str
    label: str = ""
    """A word or two before the title: a state, an id or a time."""
    tone: Tone = "plain"
    facts: list[str] = field(default_factory=list)
    text: str = ""
    quotes: list[Quote] = field(default_factory=list)
    commands: list[str] = field(default_factory=list)
    diff: str = ""
    """The key of the diff that the item opens on the page: a commit, or a held change's task."""


@dataclass
class Section:
    """A titled part of a document. One with nothing in it is left out."""

    title: str
    items: list[Item] = field(default_factory=list)
    text: str = ""
    table: list[list[str]] = field(default_factory=list)
    """The first row is the heading."""
    commands: list[str] = field(default_factory=list)
    more: str = ""
    """What was left out, and how to see it."""
    name: str = ""
    """A stable key, by which the page places its charts among the sections."""

    def __bool__(self) -> bool:
        return bool(self.items or self.text or self.table or self.commands)


@dataclass
class Figure:
    """A headline number, such as the cost."""

    label: str
    value: str
    note: str = ""
    meaning: str = ""
    """What the number is, for the page, whose reader may never have run Colony."""


@dataclass
class Document:
    """All that one command prints for a person."""

    title: str
    tone: Tone = "plain"
    facts: list[str] = field(default_factory=list)
    text: str = ""
    figures: list[Figure] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.sections = [section for section in self.sections if section]
