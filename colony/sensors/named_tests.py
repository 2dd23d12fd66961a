"""Finds the tests that a name stands for, when it is spelled as a runner prints or selects them.

An id is cut into parts: folders, file, classes or suites, title, parameters. A name must equal a
run of whole parts, whatever separates them, and stands for every test at or below its last part.
A name that fits two places stands for neither.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from fnmatch import fnmatchcase
from glob import escape

from colony.sensors.formats.results import unnumbered

NEAR = 3
_NESTING = re.compile(r"::| [>\u203a] ")
_SEPARATORS = re.compile(r"(?:::| [>\u203a](?= )|[\s/.#_])+")
_PARAMETERS = re.compile(r"::[^\s\[(]+([\[(].*[\])])$", re.DOTALL)
_PYTHON_ENDING = re.compile(r"\.py(?=::|$)")
_UNITTEST = re.compile(r"(\w+) \((\w+(?:\.\w+)+?)(?:\.\1)?\)")
_PLACEHOLDER = re.compile(r"%[sdifjop]|\$\{[^}]*\}|\$\w+")
_FILE_FIRST = re.compile(r"(?:\./)?(\S+?\.\w+)(?:(?:::| [>\u203a] |:? )(.+))?", re.DOTALL)


@dataclass(frozen=True)
class Match:
    """The tests that a name stands for."""

    tests: list[str] = field(default_factory=list)
    rivals: list[str] = field(default_factory=list)
    """If the name fits several places: a test from each."""


class TestIndex:
    """The ids of a commit's tests, to look names up in."""

    __test__ = False

    def __init__(self, tests: Sequence[str], files: Mapping[str, str]) -> None:
        self._tests, self._files = tests, files
        self._by_file: dict[str, list[str]] = defaultdict(list)
        for test in tests:
            self._by_file[files.get(test, "")].append(test)

    def find(self, name: str) -> Match:
        """Returns the tests that the name stands for."""
        name = name.strip()
        if name in self._tests:
            # Go's subtests can be skipped under a parent that passes.
            below = f"{name}/"
            return Match([t for t in self._tests if unnumbered(t) == name or t.startswith(below)])
        if unittest := _UNITTEST.fullmatch(name):
            name = f"{unittest[2]}.{unittest[1]}"
        places = self._in_file(name) or self._places(name, self._tests)
        if len(places) > 1:
            return Match(rivals=[tests[0] for tests in places])
        return Match(places[0] if places else [])

    def near(self, name: str) -> list[str]:
        """Returns the few ids that are closest to a name, as suggestions when it fits none."""
        words = sorted(re.findall(r"[^\W_]{3,}", name), key=len)[-4:]
        ranked = sorted(self._tests, key=lambda test: -sum(word in test for word in words))[:100]
        # By title too, since a bare title is far from any whole id.
        forms = {form: test for test in ranked for form in (_NESTING.split(test)[-1], test)}
        return list(dict.fromkeys(forms[form] for form in get_close_matches(name, forms, NEAR)))

    def _in_file(self, name: str) -> list[list[str]]:
        """Returns the places that fit a name which starts with a file.

        The file is looked up apart from the ids, since Go's ids do not include it.
        """
        if not (start := _FILE_FIRST.fullmatch(name)):
            return []
        path, rest = start.groups()
        files = [file for file in self._by_file if file == path]
        files = files or [file for file in self._by_file if file.endswith(f"/{path}")]
        groups = [self._by_file[file] for file in files]
        return (
            [place for tests in groups for place in self._places(rest, tests)] if rest else groups
        )

    def _places(self, name: str, tests: Sequence[str]) -> list[list[str]]:
        """Returns the tests below each place that fits. A whole id wins over the end of one."""
        literal = _plain(_PLACEHOLDER.sub(" ", name))
        if not literal:
            return []
        word, wanted = max(literal.split(), key=len), _plain(name)
        candidates = [test for test in tests if word in test]
        places: dict[tuple[bool, str], list[str]] = defaultdict(list)
        for test in candidates:
            for whole, parts in _fits(test, wanted.__eq__):
                places[whole, self._place(test, parts)].append(test)
        if not places and literal != wanted:
            # The title of a table of cases, such as "adds %i and %i", stands for all of its rows.
            pattern = _plain(_PLACEHOLDER.sub("*", escape(name)))
            for test in candidates:
                for whole, parts in _fits(test, lambda run: fnmatchcase(run, pattern), last=True):
                    places[whole, self._place(test, parts[:-1])].append(test)
        best = max((whole for whole, _ in places), default=False)
        return [found for (whole, _), found in places.items() if whole == best]

    def _place(self, test: str, parts: list[str]) -> str:
        return "\0".join([self._files.get(test, ""), *parts] if parts else [test])


def _plain(text: str) -> str:
    """Returns the text with one space for each run of separators."""
    return _SEPARATORS.sub(" ", _PYTHON_ENDING.sub("", text)).strip()


def _fits(
    test: str, accepts: Callable[[str], bool], *, last: bool = False
) -> Iterator[tuple[bool, list[str]]]:
    """Yields the first accepted run of an id's parts, if there is one.

    It comes as a pair: whether the run starts the id, and the id's parts up to the run's end.
    No run ends at a folder. With `last`, a run must end where the id does.
    """
    test = _PYTHON_ENDING.sub("", unnumbered(test))
    parameters = found[1] if (found := _PARAMETERS.search(test)) else ""
    head, *rest = (_cut(piece) for piece in _NESTING.split(test.removesuffix(parameters)))
    parts = [*head, *(part for piece in rest for part in piece)]
    for end in range(len(parts) if last else len(head), len(parts) + 1):
        for start in range(end):
            run = " ".join(parts[start:end])
            if accepts(_plain(run)):
                yield start == 0, parts[:end]
                return
            if parameters and end == len(parts) and accepts(_plain(run + parameters)):
                yield start == 0, [*parts[:-1], parts[-1] + parameters]
                return


def _cut(piece: str) -> list[str]:
    """Returns the parts of a path or a dotted name. A sentence is one part."""
    return [piece] if " " in piece else re.split("[/.#]", piece)
