"""Finds the expected output that a change edits, wherever it lives, and runs the earlier one.

Golden files, snapshots and fixtures are told from the product's own data by their names, or by who
names them on the tip. What the change itself says of a file cannot take it out of the count.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from colony.git.changes import FileChange
from colony.git.diff import Diff
from colony.holds.hold import LISTED, FoundHold, HoldKind, few_lines
from colony.holds.inputs import SensorInput
from colony.holds.missing_tests import Names
from colony.holds.old_tests import _suspects, may_run_tests
from colony.sensors.baseline import WHOLE, Baseline, clip_output
from colony.sensors.project_files import Files, folder_of, name_of, outwards
from colony.sensors.reading import Reading
from colony.sensors.testfiles import is_data, is_test_file
from colony.sensors.toolchains.registry import matchers, toolchains_of
from colony.text import clip, join_first

_USUAL_FOLDER = re.compile(
    r"(?i)(?:^|/)_*((?:\w+[-_])?(?:goldens?|snapshots?|snaps|fixtures?|baselines?|expected|approved"
    r"|cassettes)(?:[-_](?:files|data|outputs?|results?))?)_*/"
)
_USUAL_NAME = re.compile(r"(?i)(?:^|[-_.])(?:golden|expected|approved|verified|snap)(?:[-_.]|$)")
# Code here may name expected output because it writes it anew.
_TOOLING = re.compile(r"(?:^|/)(?:scripts?|tools?|hack|xtask|bench\w*|examples?|docs?)/")
# Frameworks load what is here by convention, so the product need not name it.
_SERVED = re.compile(r"(?:^|/)(?:templates?|views|static|assets|public|locales?|migrations)/")
_PATH = re.compile(r"""["'`]?[\w./*-]+["'`]?""")


def expected_output(diff: Diff, baselines: Collection[Baseline]) -> list[FileChange]:
    """Returns the changed files that say what tests expect, or are given, and are no test code."""
    reported = {file for old in baselines for file in old.reading.files.values()}
    users = _Users(diff.before, [old.sensor.command for old in baselines])
    known = matchers()

    def counts(file: FileChange) -> bool:
        path = file.old_path or file.path
        if is_test_file(path):
            return file.status != "A" and is_data(path)
        if known.is_code(path):
            folder = _USUAL_FOLDER.search(path)
            return bool(folder and not users.product_imports(folder[1]))
        if known.is_manifest(path) or known.is_task_file(path):
            return False
        if _USUAL_FOLDER.search(path) or _USUAL_NAME.search(name_of(path)):
            return True
        return file.status != "A" and (path in reported or users.only_tests_name(path))

    return list(filter(counts, diff.files))


@dataclass
class _Users:
    """Tells which files a commit's tests name, and which its product does."""

    files: Files
    commands: Sequence[str]

    def only_tests_name(self, path: str) -> bool:
        """Whether tests name the file, or a folder of data around it, and the product does not."""
        if _SERVED.search(path):
            return False
        places = [p for p in outwards(path) if p and p not in self._code_folders]
        names = list(map(name_of, places))
        nearest = next((n for n, name in enumerate(names) if name in self._named_by_tests), None)
        return nearest is not None and self._named_by_product.isdisjoint(names[: nearest + 1])

    def product_imports(self, folder: str) -> bool:
        """Whether the product's code has a folder's name as a word, as an import of it would."""
        return folder in self._product_words

    @cached_property
    def _code(self) -> list[str]:
        return list(filter(matchers().is_code, self.files.paths))

    @cached_property
    def _product(self) -> list[str]:
        others = (is_test_file, _TOOLING.search, _USUAL_FOLDER.search)
        return [path for path in self._code if not any(is_other(path) for is_other in others)]

    @cached_property
    def _code_folders(self) -> set[str]:
        return {folder for path in self._product for folder in outwards(folder_of(path))}

    @cached_property
    def _named_by_tests(self) -> set[str]:
        tests = (self.files.read(path) or "" for path in self._code if is_test_file(path))
        inline = (self._parts(path)[1] for path in self._product if _inline_tests(path))
        return _path_parts(self.commands) | _path_parts(tests) | _path_parts(inline)

    @cached_property
    def _named_by_product(self) -> set[str]:
        return _path_parts(self._parts(path)[0] for path in self._product)

    @cached_property
    def _product_words(self) -> set[str]:
        texts = (self._parts(path)[0] for path in self._product)
        return {word for text in texts for word in re.findall(r"[\w-]+", text)}

    def _parts(self, path: str) -> tuple[str, str]:
        """Splits a file of the product into its code and the tests at its end."""
        text, start = self.files.read(path) or "", _inline_tests(path)
        tests = re.search(start, text) if start else None
        return (text[: tests.start()], text[tests.start() :]) if tests else (text, "")


def _inline_tests(path: str) -> str:
    return "|".join(filter(None, (toolchain.inline_tests for toolchain in toolchains_of(path))))


def _path_parts(texts: Iterable[str]) -> set[str]:
    """Returns the names in whatever may be a path: a word in quotes, or with a dot or a slash."""
    words = {word for text in texts for word in _PATH.findall(text)}
    paths = (w for w in words if "/" in w or "." in w or (w[0] == w[-1] and w[0] in "\"'`"))
    return {part for path in paths for part in path.strip("\"'`").split("/")}


def changed_output(given: SensorInput, expected: Sequence[FileChange]) -> list[FoundHold]:
    """Holds each test that fails on the new code once it and the `expected` files are put back."""
    diff, before = given.diff, given.before
    sensors = {name: old.sensor for name, old in before.items() if may_run_tests(name, given)}
    paths = {*_earlier_tests(diff), *(p for f in expected for p in (f.path, f.old_path) if p)}
    if sensors and paths != diff.path_set:
        tree = diff.repo.overlay(diff.new, diff.old, sorted(paths))
        commit = diff.repo.commit(tree, [diff.new], "The earlier tests on the new code")
        readings = given.run_sensors(commit, sensors)
    else:
        commit = diff.old
        readings = {name: before[name].reading for name in sensors if not before[name].reading.ok}
    holds = []
    for name, reading in readings.items():
        if tests := _suspects(before[name], given.after[name], reading, given.renamed[name]):
            failed = sorted(given.still_failing(name, commit, reading, tests))
            for number, test in enumerate(failed):
                detail = _detail(test, reading, expected, given) if number < LISTED else ""
                holds.append(FoundHold(HoldKind.EXPECTATION_CHANGED, test or name, detail))
    return holds


def _earlier_tests(diff: Diff) -> Iterator[str]:
    """Yields the test files to put back. A new Rust file stays, since the code may declare it."""
    for file in diff.files:
        if not (file.status == "A" and file.path.endswith(".rs")):
            yield from filter(is_test_file, filter(None, (file.path, file.old_path)))


def _detail(test: str, earlier: Reading, expected: Sequence[FileChange], given: SensorInput) -> str:
    """Shows the failure, the test's own edit, and the file that shares most words with them."""
    failure = clip_output(earlier.output, 400) if test == WHOLE else earlier.failures.get(test)
    case = Names(given.sources.old).find(test, earlier.files.get(test))
    words = set(re.findall(r"[^\W_]+", f"{test} {failure} {case.source if case else ''}"))
    file = max(expected, key=lambda f: len(words.intersection(re.findall(r"[^\W_]+", f.path))))
    others = [other.path for other in expected if other is not file]
    successor = given.sources.successors.get(case) if case else None
    edit = few_lines(case.source, successor.source, 300) if case and successor else ""
    parts = [
        f"With the earlier tests and expected output: {clip(failure or 'it did not run', 400)}",
        edit and f"The test changed:\n{edit}",
        f"Expected output changed in {file.path}:",
        few_lines(*given.diff.texts(file), limit=300 if edit else 500) or "(no line of text)",
        f"Also changed: {join_first(others, 3)}" if others else "",
    ]
    return "\n".join(filter(None, parts))
