"""A project's convention for commit messages, and how it is learned from the history.

A subject is read as up to three prefixes, an emoji, a ticket and a label, and then its text.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from colony.git.repo import Repo
from colony.journal.events import Record
from colony.text import one_line

KEY = "convention"
COMMITS = 300
RECENT = 50
"""How many of the latest commits decide the form. Older ones only add types and scopes."""
ENOUGH = 10
"""Fewer commits than this say nothing about capitals and lengths."""
LONGEST_SUBJECT = 100
"""The most characters in a subject, where the project shows no limit of its own."""

TYPES = {
    "feat": ("feat", "feature", "features"),
    "fix": ("fix", "bugfix", "bug", "hotfix"),
    "docs": ("docs", "doc"),
    "test": ("test", "tests"),
    "refactor": ("refactor",),
    "perf": ("perf",),
    "style": ("style",),
    "build": ("build", "deps"),
    "ci": ("ci",),
    "chore": ("chore",),
    "revert": ("revert",),
}
"""The usual types of Conventional Commits, each with the names that projects give it."""
USUAL_TYPE = {name: usual for usual, names in TYPES.items() for name in names}

_SUBJECT = re.compile(
    r"(?:(?P<emoji>:[a-z0-9_+-]+:|[\u2190-\u2bff\U0001f000-\U0001faff][\ufe0f\u200d"
    r"\u2190-\u2bff\U0001f000-\U0001faff]*) *)?"
    r"(?P<ticket>\[?(?P<key>[A-Z][A-Z0-9]+|gh)-\d+\]?(?:[:.]| -)? +)?"
    r"(?:(?P<label>[\w./*-]+(?:, ?[\w./*-]+)*)(?:\((?P<scope>[^()]+)\))?(?P<breaking>!)?: +"
    r"|\[(?P<bracketed>[\w ./-]+)\] +)?"
    r"(?P<text>.*)"
)
_BOT = re.compile(r"(?i)(?:\b|ro)bot\b|(?-i:Bot)\b|github-actions|renovate")
# Git and release tools write these, whatever the convention.
_AUTOMATIC = re.compile(r'Merge |Revert "|(?:fixup|squash|amend)! |v?\d+\.\d+\S*$|Initial commit$')


@dataclass(frozen=True)
class Subject:
    """The parts of a commit's first line. Those that it lacks are empty."""

    emoji: str
    ticket: str
    """The ticket with its punctuation, such as `[ABC-12] `."""
    key: str
    """The ticket's project, such as `ABC`."""
    label: str
    """A type or an area."""
    scope: str
    breaking: str
    bracketed: str
    """An area in square brackets."""
    text: str

    @classmethod
    def parse(cls, line: str) -> "Subject":
        found = _SUBJECT.match(line)
        assert found
        return cls(**found.groupdict(""))

    @property
    def usual_type(self) -> str:
        return USUAL_TYPE.get(self.label.lower(), "")


class Convention(Record):
    """How a project writes its commit messages. The default leaves a title as it is."""

    label: Literal["", "type", "area", "bracketed"] = ""
    types: list[str] = []
    only_these_types: bool = False
    scopes: list[str] = []
    """The scopes, or the areas. As with the types, the most used comes first."""
    only_these_scopes: bool = False
    scope: Literal["optional", "always", "never"] = "optional"
    emoji: Literal["", "character", "code"] = ""
    emoji_of_type: dict[str, str] = {}
    ticket: str = ""
    """The form of the prefix, such as `[{}] `."""
    ticket_keys: list[str] = []
    case: Literal["any", "upper", "lower", "never-upper", "all-lower"] = "any"
    """The case of the text's first letter. `upper` and `lower` leave a name like `iOS` alone."""
    no_full_stop: bool = False
    subject_limit: int | None = None
    width: int = 72
    """The column at which prose is wrapped."""
    line_limit: int | None = None
    """The length that no line may exceed, not even a line of code."""
    examples: list[str] = []
    hook_says: str = ""
    """What the hook said, if it refused a sample in every form that Colony knows."""

    @property
    def has_prefix(self) -> bool:
        return bool(self.label or self.emoji or self.ticket)

    @property
    def longest_subject(self) -> int:
        return self.subject_limit or LONGEST_SUBJECT

    def is_area(self, name: str) -> bool:
        """Returns whether a label can be an area.

        The "Fix" of "Fix: ..." cannot, unless the project's areas have capitals.
        """
        return bool(name) and (not name.istitle() or any(map(str.istitle, self.scopes)))

    def _offered_types(self) -> list[str]:
        """Returns the types to list. A short history may lack one for a feature or a fix."""
        if not self.types:
            return list(TYPES)
        if self.only_these_types:
            return self.types
        used = {name.lower() for name in self.types}
        lacking = [kind for kind in ("feat", "fix") if used.isdisjoint(TYPES[kind])]
        return [*lacking, *self.types]

    def describe(self) -> str:
        """Returns the convention as a line for an agent. Empty if there is nothing to follow."""
        scope = "" if self.scope == "never" else "(scope)"
        label = {"type": f"type{scope}: ", "area": "area: ", "bracketed": "[area] ", "": ""}
        first = "Text" if self.case == "upper" else "text"
        form = f"{self.emoji and 'GITMOJI '}{self.ticket.format('TICKET')}{label[self.label]}"
        rules = [f"at most {self.subject_limit} characters"] if self.subject_limit else []
        if self.label == "type":
            rules.append(f"types: {_some(self._offered_types(), 110)}")
            if self.scope == "optional":
                rules.append("scope optional")
        if self.scopes and self.scope != "never":
            rules.append(f"{'scopes' if self.label == 'type' else 'areas'}: {_some(self.scopes)}")
        if self.ticket:
            rules.append("only a ticket that the goal names")
        hook = self.hook_says and f"The commit-msg hook says: {self.hook_says}"
        if not (form or rules):
            return hook
        examples = " or ".join(f'"{example}"' for example in self.examples)
        shape = f"read `{form}{first}`" if form else "have no prefix"
        text = f"Commit subjects here {shape}"
        text += f" ({'; '.join(rules)})" if rules else ""
        text += f", like {examples}" if examples else ""
        return f"{text}. {hook}".strip()


def read_history(repo: Repo, tip: str) -> list[str]:
    """Returns the latest messages that people wrote, the newest first."""
    options = ("-z", "--no-merges", "--no-show-signature", f"-n{COMMITS}", "--format=%an%n%B")
    not_ours = ("--invert-grep", "--grep=^Colony-Iteration: ")
    listed = repo.store.run("log", *options, *not_ours, tip, "--").out.decode(errors="replace")
    commits = (entry.partition("\n") for entry in listed.split("\0"))
    return [
        message
        for author, _, message in commits
        if message.strip() and not _BOT.search(author) and not _AUTOMATIC.match(_line(message))
    ]


def learn(messages: Sequence[str]) -> Convention:
    """Returns what most of the latest messages have in common. They come newest first."""
    lines = [_line(message) for message in messages]
    subjects = [Subject.parse(line) for line in lines]
    recent, found = subjects[:RECENT], Convention()

    def most(values: Iterable[object]) -> bool:
        count = sum(map(bool, values))
        return count >= 2 and count * 2 > len(recent)

    if most(each.label for each in recent):
        labels = [each for each in recent if each.label]
        # `docs:` and `test:` are areas too, so the types must outnumber the other labels.
        is_typed = _share(each.usual_type or each.scope for each in labels) >= 0.6
        found.label = "type" if is_typed else "area"
    elif most(each.bracketed for each in recent):
        found.label = "bracketed"
    if found.label == "type":
        used = Counter(each.label for each in subjects if re.fullmatch("[A-Za-z]+", each.label))
        found.scopes = _by_use(each.scope for each in subjects)
        own = {name for name, count in used.items() if count > 2 and name not in found.scopes}
        found.types = [name for name, _ in used.most_common(20) if name in {*USUAL_TYPE, *own}]
        scoped = [each.scope for each in recent if each.label]
        if len(scoped) >= ENOUGH and _share(scoped) >= 0.95:
            found.scope = "always"
        elif len(scoped) >= ENOUGH and not found.scopes:
            found.scope = "never"
    elif found.label:
        found.scopes = _by_use(each.label or each.bracketed for each in subjects)
    if most(each.emoji for each in recent):
        codes = _share(each.emoji.startswith(":") for each in recent if each.emoji)
        found.emoji = "code" if codes > 0.5 else "character"
        pairs = Counter((each.usual_type, each.emoji) for each in subjects if each.emoji)
        found.emoji_of_type = {t: emoji for (t, emoji), _ in reversed(pairs.most_common()) if t}
    if most(each.ticket for each in recent):
        found.ticket = _by_use(re.sub(r"\w+-\d+", "{}", each.ticket) for each in recent)[0]
        found.ticket_keys = _by_use(each.key for each in subjects)
    _learn_text(found, recent)
    if len(recent) >= ENOUGH:
        found.subject_limit = _limit(lines[:RECENT], (72, 100), 0.95)
    rows = [row for message in messages for row in message.splitlines()[2:] if row.count(" ") > 5]
    if len(rows) >= 5 * ENOUGH:
        found.width = _limit(rows, (72, 80), 0.9) or 72
    found.examples = examples(found, messages)
    return found


def has_prefixes(convention: Convention, subject: Subject) -> bool:
    """Returns whether a subject has the emoji and the label that the convention asks for."""
    if convention.emoji and not subject.emoji:
        return False
    if convention.label == "type":
        is_usual = subject.label in TYPES and not convention.only_these_types
        return is_usual or subject.label in convention.types
    return not convention.label or convention.is_area(subject.label or subject.bracketed)


def examples(convention: Convention, messages: Sequence[str]) -> list[str]:
    """Returns two short subjects that follow the convention, with different prefixes."""
    by_prefix: dict[object, str] = {}
    for line in map(_line, messages[:RECENT]):
        subject = Subject.parse(line)
        has = bool(subject.ticket), bool(subject.label or subject.bracketed)
        is_typical = has == (bool(convention.ticket), bool(convention.label))
        is_telling = " " in subject.text and 15 <= len(line.encode()) <= 72
        if has_prefixes(convention, subject) and is_typical and is_telling:
            by_prefix.setdefault((subject.emoji, subject.label, subject.ticket), line)
    return list(by_prefix.values())[: 2 if convention.has_prefix else 1]


def _learn_text(found: Convention, recent: Sequence[Subject]) -> None:
    """Learns the case of the first letter, and whether subjects end in a full stop.

    Where subjects have a prefix, two commits are enough to tell.
    """
    texts = [s.text for s in recent if found.label or not (s.label or s.bracketed)]
    if len(texts) < (2 if found.has_prefix else ENOUGH):
        return
    found.no_full_stop = _share(text.endswith(".") for text in texts) <= 0.3
    words = [word for text in texts if (word := text.partition(" ")[0]).isalpha()]
    if cased := [word for word in words if word.islower() or word.istitle()]:
        upper = _share(word.istitle() for word in cased)
        found.case = "upper" if upper >= 0.7 else "lower" if upper <= 0.3 else "any"


def _line(message: str) -> str:
    """Returns a message's subject, without the number that a forge adds when it squashes."""
    return re.sub(r"( \(#\d+\))+$", "", one_line(message.lstrip().partition("\n")[0], 400))


def _share(values: Iterable[object]) -> float:
    """Returns the fraction of the values that are true."""
    listed = list(map(bool, values))
    return sum(listed) / len(listed)


def _limit(lines: Sequence[str], limits: Sequence[int], share: float) -> int | None:
    """Returns the first of the limits that at least this share of the lines keeps to."""
    return next((n for n in limits if _share(len(line) <= n for line in lines) >= share), None)


def _by_use(names: Iterable[str]) -> list[str]:
    return [name for name, _ in Counter(filter(None, names)).most_common(100)]


def _some(names: Iterable[str], budget: int = 70) -> str:
    """Lists the first names that fit in `budget` characters."""
    kept: list[str] = []
    for name in names:
        if (budget := budget - len(name) - 2) < 0:
            return ", ".join([*kept, "…"])
        kept.append(name)
    return ", ".join(kept)
