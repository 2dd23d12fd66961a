"""Compares the tests' source before and after a change. It sees what a green report cannot."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from colony.git.diff import Diff
from colony.holds import c_like_tests, python_tests
from colony.holds.cases import Assertion, Body, Case, ParsedFile, weakening, with_helpers
from colony.holds.hold import FoundHold, HoldKind, few_lines
from colony.holds.parsing import may_hold_tests, unparsed
from colony.sensors.testfiles import is_test_file, is_test_module
from colony.text import clip, join_first

_AUTOUSE_PATCH = re.compile(r"autouse=True(?s:.*)(setattr|patch[.(]|\w\.\w+ = )")
_LOCAL = re.compile(r"^(?:const |let |var )?([^\W\d]\w*) (?:: ?)?= ", re.M)
_CALLED = re.compile(r"(?<![\w.$])(?<!def )([\w.$]+)\(")
SEARCHED = 200
"""Beyond this many tests without a successor, none is looked for by likeness."""


@dataclass
class Sources:
    """The tests and helpers in the files that a change touches."""

    old: list[Case] = field(default_factory=list)
    new: list[Case] = field(default_factory=list)
    successors: dict[Case, Case] = field(default_factory=dict)
    """The new version of each earlier test or helper that has one."""
    holds: dict[Case, FoundHold] = field(default_factory=dict)


def compare(diff: Diff) -> Sources:
    """Reads the tests in a diff's files, pairs old with new, and finds the lost or weakened."""
    try:
        return _compare(diff)
    except RecursionError:
        sources = Sources()
        for file in filter(may_hold_tests, diff.files):
            _hold_file(sources, file.path, "Code in the change's tests is nested too deeply.")
        return sources


def _compare(diff: Diff) -> Sources:
    sources, left_out = Sources(), unparsed(diff)
    versions: list[tuple[str, ParsedFile, ParsedFile]] = []
    for file in filter(may_hold_tests, diff.files):
        if file.path not in left_out:
            old, new = diff.texts(file)
            before, after = read_tests(file.old_path or file.path, old), read_tests(file.path, new)
            sources.old += before.cases
            sources.new += after.cases
            versions.append((file.path, before, after))
            if file.binary and file.blob != file.old_blob and is_test_module(file.path):
                _hold_file(sources, file.path, "Git takes it for a binary file.")
    if sources.old:
        _pair(sources)
    for case, kind, detail in _findings(sources):
        sources.holds[case] = FoundHold(kind, case.label, detail)
    for path, lines in _unreadable_edits(versions, sources):
        _hold_file(
            sources, path, f"The change touches lines that do not parse:\n{clip(lines, 600)}"
        )
    return sources


def _hold_file(sources: Sources, path: str, why: str) -> None:
    detail = f"It cannot be read, so a test in it may have been weakened. {why}"
    whole = Case(path, "", "", False, "", partial(Body, []))
    sources.holds[whole] = FoundHold(HoldKind.TEST_WEAKENED, path, detail)


def _unreadable_edits(
    versions: Sequence[tuple[str, ParsedFile, ParsedFile]], sources: Sources
) -> Iterator[tuple[str, str]]:
    """Yields each file in which the change edits what cannot be read, with such a stretch.

    Grammars lag behind their languages. So a stretch may stay or move, and a single new line
    may be unreadable if it is no part of an earlier test or helper.
    """
    old = Counter(_squeezed(s) for _, before, _ in versions for s in before.unreadable)
    new = Counter(_squeezed(s) for _, _, after in versions for s in after.unreadable)
    gone, come, kept = old - new, new - old, set(sources.successors.values())
    for path, before, after in versions:
        if not (is_test_module(path) or any(c.is_test for c in before.cases + after.cases)):
            continue  # Among fixtures, invalid code is usual.
        edited = [stretch for stretch in before.unreadable if _squeezed(stretch) in gone]
        if added := [stretch for stretch in after.unreadable if _squeezed(stretch) in come]:
            earlier = {
                _squeezed(line) for c in after.cases if c in kept for line in c.source.split("\n")
            }
            edited += [s for s in added if "\n" in s or not after.cases or _squeezed(s) in earlier]
        if edited:
            yield path, edited[0]


def _squeezed(text: str) -> str:
    return "".join(text.split())


def read_tests(path: str, text: str) -> ParsedFile:
    """Returns the tests and helpers in a file. One in a language with no reader has none."""
    inline = not is_test_file(path)
    if text and path.endswith(".py") and not inline:
        return python_tests.read(path, text)
    has_tests = text and (not inline or c_like_tests.INLINE.search(text))
    if has_tests and path.endswith(c_like_tests.ENDINGS):
        return c_like_tests.read(path, text, inline=inline)
    return ParsedFile([], [])


def _pair(sources: Sources) -> None:
    """Finds each test's successor, trying the surest sign first."""
    keys: list[Callable[[Case], Hashable]] = [
        lambda case: (case.path, case.scope, case.name),
        lambda case: (case.name, *case.body.steps),
        lambda case: _shape(case) or id(case),
        lambda case: case.name,
    ]
    for key in keys:
        old, new = _unpaired(sources)
        free = defaultdict(list)
        for case in reversed(new if old else []):
            free[case.is_test, key(case)].append(case)
        for case in old:
            if same := free[case.is_test, key(case)]:
                sources.successors[case] = same.pop()
    old, new = _unpaired(sources)
    if not 0 < len(old) <= SEARCHED:
        return
    offered = {case: {check.text for check in case.body.checks} for case in new}
    for case in old:
        checks = {check.text for check in case.body.checks}
        for other, theirs in offered.items() if checks else ():
            if other.is_test == case.is_test and checks <= theirs:
                sources.successors[case] = other
                del offered[other]
                break


def _shape(case: Case) -> str:
    """Returns a test's statements with its variables' names taken out."""
    text = "\n".join(case.body.steps)
    names = {name: f"${n}" for n, name in enumerate(dict.fromkeys(_LOCAL.findall(text)))}
    return re.sub(r"""(?<![\w.'"])\w+""", lambda word: names.get(word[0], word[0]), text)


def _unpaired(sources: Sources) -> tuple[list[Case], list[Case]]:
    taken = set(sources.successors.values())
    old = [case for case in sources.old if case not in sources.successors]
    return old, [case for case in sources.new if case not in taken]


def _findings(sources: Sources) -> Iterator[tuple[Case, HoldKind, str]]:
    """Yields each test or helper that needs a hold, with the kind and the detail."""
    gone, added = _unpaired(sources)
    edited = {old: new for old, new in sources.successors.items() if old.differs_from(new)}
    elsewhere = Counter(c.text for case in (added if edited else ()) for c in case.body.checks)
    for old, new in edited.items():
        before, after = (Counter(c.text for c in case.body.checks) for case in (old, new))
        elsewhere.update(after - before)

    def moved(check: Assertion) -> bool:
        return check.text in elsewhere

    gains: dict[str, list[str]] = defaultdict(list)
    for case in added:
        if case.is_test:
            gains[case.path].append(case.name)
    for case in gone:
        if case.is_test:
            new_tests = clip(join_first(gains[case.path], 3), 300) or "none"
            heading = f"No test keeps its name or its assertions. New in its file: {new_tests}."
            yield case, HoldKind.TEST_GONE, f"{heading} It was:\n{case.source[:600]}"
    helpers = [{c.name: c for c in side if not c.is_test} for side in (sources.old, sources.new)]
    for old, new in edited.items():
        if (old.is_test or old.body.checks) and (how := _weakened(old, new, helpers, moved)):
            yield old, HoldKind.TEST_WEAKENED, f"{how}\n{_edit(old, new)}"
        elif not is_test_file(old.path) and not _only_adds(old, new):
            why = "It lives in a source file, so its earlier version cannot be run on the new code."
            yield old, HoldKind.EXPECTATION_CHANGED, f"{why}\n{_edit(old, new)}"
    known = {case.name for case in sources.old}
    tested: dict[str, set[str]] = {}  # By file with earlier tests: the functions that they call.
    for case in sources.old if added else ():
        if case.is_test:
            tested.setdefault(case.path, set()).update(_CALLED.findall(case.source))
    for case in added:
        if case.is_test or case.name in known:
            continue
        if case.name in tested.get(case.path, ()) and not case.scope:
            shown = clip(case.source, 600)
            yield case, HoldKind.TEST_WEAKENED, f"Earlier tests now call this:\n{shown}"
        elif "." in case.name or (
            _AUTOUSE_PATCH.search(case.source) and (case.path in tested or "conftest" in case.path)
        ):
            yield (
                case,
                HoldKind.TEST_WEAKENED,
                f"It patches what other tests run:\n{clip(case.source, 600)}",
            )


def _edit(old: Case, new: Case) -> str:
    return few_lines(old.full_source, new.full_source)


def _weakened(
    old: Case, new: Case, helpers: Sequence[Mapping[str, Case]], moved: Callable[[Assertion], bool]
) -> str | None:
    """Returns how a test checks less than it did, counting what moved to a helper or fixture."""
    before, after = with_helpers(old.body, helpers[0]), with_helpers(new.body, helpers[1])
    for fixture in helpers[1].keys() & new.body.fixtures:
        after.calls |= helpers[1][fixture].body.calls
    how = weakening(before, after, moved)
    # A call that it did not make before may be to a helper in a file that is not read.
    unread = {name for name, _ in new.body.invokes}.difference(helpers[1], dict(old.body.invokes))
    return weakening(old.body, new.body, moved) if how and unread else how


def _only_adds(old: Case, new: Case) -> bool:
    """Returns whether the old statements stand in order, with only assertions put between them."""
    if old.source.count("should_panic") != new.source.count("should_panic"):
        return False
    checks, left = {check.text for check in new.body.checks}, old.body.steps[::-1]
    for step in new.body.steps:
        if left and step == left[-1]:
            left.pop()
        elif left and step not in checks:
            return False
    return not left
