"""Holds a change that turns a linter or type checker off for a whole file."""

import re

from colony.git.diff import Diff
from colony.holds.hold import FoundHold, HoldKind, first_lines
from colony.holds.inputs import DiffInput
from colony.holds.missing_tests import Moves
from colony.sensors.toolchains.registry import toolchains_of
from colony.text import one_line


def check_suppressed(given: DiffInput) -> list[FoundHold]:
    """Holds each file that gains a file-wide suppression."""
    return [
        FoundHold(
            HoldKind.CHECK_SUPPRESSED,
            path,
            "It turns a lint or type check off for the whole file:\n"
            + first_lines([f"+{one_line(line)}" for line in lines]),
        )
        for path, lines in new_suppressions(given.diff).items()
    ]


def new_suppressions(diff: Diff) -> dict[str, list[str]]:
    """Returns each file's new suppressions. One that moved with its code, or shrank, is not new."""
    moves, found = Moves(diff), {}
    for file in diff.present:
        if file.binary or not file.new_bytes or not toolchains_of(file.path):
            continue
        if not (lines := suppressions(file.path, diff.new_text(file))):
            continue
        origin = moves.origins.get(file.path) if file.status == "A" else None
        old = (diff.before.read(origin) or "") if origin else diff.texts(file)[0]
        known = list(map(_words, suppressions(file.path, old)))
        exact = set(known)
        added = [line for line in lines if _words(line) not in exact]
        if added := [line for line in added[:100] if not _is_narrower(line, known)] + added[100:]:
            found[file.path] = added
    return found


def suppressions(path: str, text: str) -> list[str]:
    """Returns the directives in a file that turn a check off, and that nothing later ends."""
    text, found = text.removeprefix("\ufeff").replace("\r\n", "\n"), []
    for toolchain in toolchains_of(path):
        for each in toolchain.suppressions:
            ends = [match.end() for match in re.finditer(each.end, text)] if each.end else []
            start = re.compile(rf"^(?:{each.start}).*", re.M)
            found += [match[0].strip() for match in start.finditer(text, max(ends, default=0))]
    return found


def _words(directive: str) -> frozenset[str]:
    return frozenset(re.findall(r"[\w-]+", directive))


def _is_narrower(directive: str, known: list[frozenset[str]]) -> bool:
    """Returns whether a directive is a known one with fewer rules.

    It must still name a rule, since a directive that names none turns off all of them.
    """
    names_a_rule = re.search(r"(?:noqa:|disable[= ]|(?:allow|expect)\() *\w", directive)
    return bool(names_a_rule) and any(_words(directive) < words for words in known)
