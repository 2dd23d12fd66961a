"""Finds the expected output that a change edits, wherever it lives.

Golden files, snapshots and fixtures are told from the product's own data by their names, or by who
names them on the tip. What the change itself says of a file cannot take it out of the count.
"""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from colony.git.changes import FileChange
from colony.git.diff import Diff
from colony.sensors.baseline import Baseline
from colony.sensors.project_files import Files, folder_of, name_of, outwards
from colony.sensors.testfiles import is_data, is_test_file
from colony.sensors.toolchains.registry import matchers, toolchains_of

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
