"""Finds the expected output that a change edits, wherever it lives.

Golden files, snapshots and fixtures are told from the product's own data by their names, or by who
names them on the tip. What the change itself says of a file cannot take it out of the count.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from colony.git.changes import FileChange
from colony.git.diff import Diff
from colony.sensors.baseline import Baseline, is_passing
from colony.sensors.detect import runs_tests
from colony.sensors.project_files import folder_of, name_of, outwards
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
_COMMENT = re.compile(r"\s*(?:# |// |/?\*)")
_PATH = re.compile(r"""["'`]?[\w./*-]+["'`]?""")


def expected_output(diff: Diff, baselines: Mapping[str, Baseline]) -> list[FileChange]:
    """Returns the changed files that say what tests expect, or are given, and are no test code."""
    reported = {file for old in baselines.values() for file in old.reading.files.values()}
    # A file that a failing linter's command names is what it finds fault with, and is to be mended.
    commands = [
        old.sensor.command
        for name, old in baselines.items()
        if runs_tests(name, old.sensor) or is_passing(old)
    ]
    users = _Users(diff, commands)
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
    """Tells which of a diff's files the earlier commit's tests name, and which its product does."""

    diff: Diff
    commands: Sequence[str]

    def only_tests_name(self, path: str) -> bool:
        """Returns whether tests name the file or its folder of data, and the product does not."""
        if _SERVED.search(path):
            return False
        by_tests, by_product = self._named
        names = self._names(path)
        return not by_tests.isdisjoint(names) and by_product.isdisjoint(names)

    def product_imports(self, folder: str) -> bool:
        """Returns whether the product's code mentions a folder's name, as an import of it would."""
        return folder in self._product_words

    def _names(self, path: str) -> list[str]:
        return [name_of(p) for p in outwards(path) if p and p not in self._code_folders]

    @cached_property
    def _code(self) -> list[str]:
        return list(filter(matchers().languages_of, self.diff.before.paths))

    @cached_property
    def _code_folders(self) -> set[str]:
        folders: set[str] = set()
        for path in self._code:
            if folder_of(path) not in folders and _is_product(path):
                folders.update(outwards(folder_of(path)))
        return folders

    @cached_property
    def _named(self) -> tuple[set[str], set[str]]:
        tests, product = self._mentions
        return _path_parts([*self.commands, *tests]), _path_parts(product)

    @cached_property
    def _product_words(self) -> set[str]:
        return {word for text in self._mentions[1] for word in re.findall(r"[\w-]+", text)}

    @cached_property
    def _mentions(self) -> tuple[list[str], list[str]]:
        """The code of the tests, and of the product, that may name one of the changed files."""
        diff, tests, product = self.diff, [], []
        names = {n for p in diff.paths if not matchers().is_code(p) for n in self._names(p)}
        names |= {folder[1] for path in diff.paths if (folder := _USUAL_FOLDER.search(path))}
        globs = {f"*.{path.rpartition('.')[2]}" for path in self._code}
        for path, lines in diff.repo.grep(diff.old, names, globs).items():
            if matchers().is_code(path) and is_test_file(path):
                tests += [line for line in lines if not _COMMENT.match(line)]
            elif _is_product(path) and (start := _inline_tests(path)):
                code, *inline = re.split(start, diff.before.read(path) or "", maxsplit=1)
                product.append(code)
                tests += inline
            elif _is_product(path):
                product += lines
        return tests, product


def _is_product(path: str) -> bool:
    is_other = is_test_file(path) or _TOOLING.search(path) or _USUAL_FOLDER.search(path)
    return matchers().is_code(path) and not is_other


def _inline_tests(path: str) -> str:
    return "|".join(filter(None, (toolchain.inline_tests for toolchain in toolchains_of(path))))


def _path_parts(texts: Iterable[str]) -> set[str]:
    """Returns the names in whatever may be a path: a word in quotes, or with a dot or a slash."""
    words = {word for text in texts for word in _PATH.findall(text)}
    paths = (w for w in words if "/" in w or "." in w or (w[0] == w[-1] and w[0] in "\"'`"))
    return {part for path in paths for part in path.strip("\"'`").split("/")}
