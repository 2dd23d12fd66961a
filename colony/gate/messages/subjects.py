"""Turns a title into a subject that follows a convention, with no help from a model."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from posixpath import commonpath, dirname

from colony.gate.messages.convention import TYPES, Convention, Subject, has_prefixes
from colony.sensors.layout import is_product_code
from colony.sensors.testfiles import is_test_file
from colony.text import one_line

_VERBS = {
    "fix": "fix repair correct resolve prevent avoid stop handle restore",
    "refactor": "refactor simplify rename move extract split tidy clean inline deduplicate",
    "perf": "speed optimise optimize",
    "test": "test",
    "docs": "document",
    "chore": "merge land bump upgrade release",
}
_TYPE_OF_VERB = {verb: name for name, verbs in _VERBS.items() for verb in verbs.split()}
_GITMOJI = {
    "feat": ("✨", ":sparkles:"),
    "fix": ("🐛", ":bug:"),
    "docs": ("📝", ":memo:"),
    "test": ("✅", ":white_check_mark:"),
    "refactor": ("♻️", ":recycle:"),
    "perf": ("⚡️", ":zap:"),
    "style": ("🎨", ":art:"),
    "build": ("📦️", ":package:"),
    "ci": ("👷", ":construction_worker:"),
    "chore": ("🔧", ":wrench:"),
    "revert": ("⏪️", ":rewind:"),
    "merge": ("🔀", ":twisted_rightwards_arrows:"),
}
_DOCS = re.compile(r"(?:^|/)docs?/|\.(?:md|mdx|rst|adoc)$")
_CI = re.compile(r"\.github/workflows/|\.circleci/|\.gitlab-ci|\.ci/")
_WORD = re.compile(r"`[^`]*`|\w(?:[\w./'-]*\w)?(?:\(\))?")
_CONTAINERS = ("src", "lib", "pkg", "internal", "packages", "crates", "apps")


@dataclass(frozen=True)
class Draft:
    """What is known of a commit before its message is written."""

    title: str
    paths: Sequence[str] = ()
    body: str = ""
    is_merge: bool = False
    is_breaking: bool = False
    reverts: str = ""
    """The commit that it undoes. The title is then that commit's subject."""


def write_subject(convention: Convention, draft: Draft, branch: str = "") -> tuple[str, bool]:
    """Returns the subject, and whether it had to be cut. What the title has right is kept."""
    title = one_line(draft.title, 1000)
    given = _parts(convention, title)
    kind = "revert" if draft.reverts else _kind(convention, given, draft)
    text = given.text
    if draft.reverts:
        is_typed = convention.label == "type"
        text = f'Revert "{title if is_typed else text}"'
        if is_typed and _type(convention, kind).lower() == kind:
            text = title
        given = replace(given, emoji="", breaking="", label="" if is_typed else given.label)
    prefix = _emoji(convention, given, "merge" if draft.is_merge else kind)
    prefix += _ticket(convention, given, f"{title}\n{branch}\n{draft.body}")
    prefix += _label(convention, given, kind, draft)
    # Release tools know a revert by git's own wording, capital included.
    subject = prefix + (text if draft.reverts and not prefix else _cased(convention, text))
    limit = convention.longest_subject
    if len(subject.encode("utf-16-le")) <= 2 * limit:
        return subject, False
    # Commitlint counts as JavaScript does, where an emoji is two characters.
    room = limit - len("…`" if "`" in subject else "…")
    cut = subject.encode("utf-16-le")[: 2 * room].decode("utf-16-le", errors="ignore")
    if len(words := cut.rpartition(" ")[0]) > len(prefix) + 10:
        cut = words.rstrip(",;:")
    closing_quote = "`" if cut.count("`") % 2 else ""
    return f"{cut}…{closing_quote}", True


def needs_subject(convention: Convention, title: str) -> bool:
    """Returns whether a change's author is asked for a subject, as Colony could only guess one."""
    if convention.hook_says or write_subject(convention, Draft(title))[1]:
        return True
    return not has_prefixes(convention, Subject.parse(one_line(title)))


def find_ticket(convention: Convention, text: str) -> str:
    """Returns the first of the project's tickets that the text names. None is ever made up."""
    keys = {key.lower(): key for key in convention.ticket_keys}
    named = re.findall(r"(?<![a-z0-9])([a-z][a-z0-9]+)-(\d+)(?![a-z0-9])", text.lower())
    return next((f"{keys[key]}-{number}" for key, number in named if key in keys), "")


def _parts(convention: Convention, title: str) -> Subject:
    """Parses a title. A prefix for which the convention has no place stays in the text."""
    given = Subject.parse(title)
    if convention.label == "type":
        if given.label in convention.scopes and not (given.usual_type or given.scope):
            given = replace(given, label="", scope=given.label)
        is_label = bool(given.usual_type) or given.label in convention.types
    else:
        is_label = bool(convention.label) and convention.is_area(given.label or given.bracketed)
    if (given.label or given.bracketed) and not is_label:
        start = title.index(given.label or f"[{given.bracketed}", len(given.emoji + given.ticket))
        given = replace(given, label="", scope="", breaking="", bracketed="", text=title[start:])
    # "SHA-256 checksums" begins with no ticket.
    is_word = given.ticket.rstrip()[-1:].isdigit() and given.key not in convention.ticket_keys
    if given.ticket and (is_word or not convention.ticket):
        given = replace(given, ticket="", text=given.ticket + given.text)
    if given.emoji and not convention.emoji:
        given = replace(given, emoji="", text=f"{given.emoji} {given.text}")
    return given if convention.has_prefix else replace(given, text=title)


def _kind(convention: Convention, given: Subject, draft: Draft) -> str:
    """Returns the usual type of a change: by its label, else its files, else its first word."""
    if convention.label == "type" and given.usual_type:
        return given.usual_type
    if draft.is_merge:
        return "chore"
    for kind, is_of in (("ci", _CI.match), ("test", is_test_file), ("docs", _DOCS.search)):
        if draft.paths and all(map(is_of, draft.paths)):
            return kind
    verb = given.text.partition(" ")[0].lower().rstrip(":")
    is_code = any(map(is_product_code, draft.paths)) or verb in ("add", "implement", "support")
    return _TYPE_OF_VERB.get(verb, "feat" if is_code else "chore")


def _type(convention: Convention, kind: str) -> str:
    """Returns the project's name for a usual type, or the most neutral one that it allows."""
    names = {name.lower(): name for name in reversed(convention.types)}
    wanted = TYPES[kind]
    if convention.only_these_types:
        wanted += ("chore", "refactor", "build", convention.types[0].lower())
    return next((names[name] for name in wanted if name in names), kind)


def _emoji(convention: Convention, given: Subject, kind: str) -> str:
    if not convention.emoji:
        return ""
    character, code = _GITMOJI[kind]
    usual = code if convention.emoji == "code" else character
    return f"{given.emoji or convention.emoji_of_type.get(kind, usual)} "


def _ticket(convention: Convention, given: Subject, text: str) -> str:
    ticket = re.search(r"\w+-\d+", given.ticket)
    name = ticket[0] if ticket else find_ticket(convention, text)
    return convention.ticket.format(name) if name else ""


def _label(convention: Convention, given: Subject, kind: str, draft: Draft) -> str:
    if not convention.label:
        return ""
    if convention.label != "type":
        area = given.scope or given.label or given.bracketed or _area(convention, draft.paths)
        return f"[{area}] " if convention.label == "bracketed" else f"{area}: "
    name = given.label if given.label in convention.types else _type(convention, kind)
    scope = given.scope if not draft.reverts else ""
    if convention.only_these_scopes and not set(re.split(", ?", scope)) <= {*convention.scopes}:
        scope = "" if scope not in convention.scopes else scope
    if not scope and convention.scope == "always":
        scope = _area(convention, draft.paths)
    elif not (scope or given.label or draft.reverts or draft.is_merge):
        scope = _known_scope(convention, draft.paths)
        scope = "" if scope in TYPES[kind] else scope
    scope = f"({scope})" if scope and convention.scope != "never" else ""
    breaking = "!" if given.breaking or draft.is_breaking else ""
    return f"{name}{scope}{breaking}: "


def _main_files(paths: Sequence[str]) -> Sequence[str]:
    return [path for path in paths[:200] if is_product_code(path)] or paths[:200]


def _known_scope(convention: Convention, paths: Sequence[str]) -> str:
    """Returns the narrowest of the project's scopes that is in the path of most of the files."""
    files = [f"/{path.rsplit('.', 1)[0] or path}/".lower() for path in _main_files(paths)]
    depths = Counter[str]()
    for scope in convention.scopes:
        name = f"/{scope.lower()}/"
        if len(found := [file for file in files if name in file]) * 2 > len(files):
            depths[scope] = found[0].index(name) + len(name)
    return max(depths, key=depths.__getitem__, default="")


def _area(convention: Convention, paths: Sequence[str]) -> str:
    """Returns a scope for a subject that must have one: a known one, or the name of a place."""
    if known := _known_scope(convention, paths):
        return known
    if convention.only_these_scopes:
        return convention.scopes[0]
    files = _main_files(paths)
    folder = commonpath([dirname(path) for path in files]) if files else ""
    names = [name for name in folder.split("/") if name not in _CONTAINERS]
    if len(files) == 1 and not any(names):
        names = [files[0].rpartition("/")[2].lstrip(".").partition(".")[0]]
    return re.sub(r"[^\w-]+", "-", "".join(names[-1:])).strip("-").lower()[:24] or "all"


def _cased(convention: Convention, text: str) -> str:
    """Gives plain words the convention's case. A name, such as `readList`, keeps its own."""

    def cased(found: re.Match[str]) -> str:
        word = found[0]
        is_plain = re.fullmatch(r"[^\W\d_]+(?:[-'][^\W\d_]+)*", word)
        if is_plain and word[1:] == word[1:].lower():
            return word.capitalize() if convention.case == "upper" else word.lower()
        checked = {"all-lower": word, "never-upper": word[0]}.get(convention.case, "")
        # Commitlint passes over what is quoted.
        return f"`{word}`" if checked != checked.lower() and word[0] != "`" else word

    text = (text.rstrip(". ") if convention.no_full_stop else text) or "Untitled change"
    if convention.case == "all-lower":
        return _WORD.sub(cased, text)
    first = _WORD.match(text)
    return cased(first) + text[first.end() :] if first and convention.case != "any" else text
