"""Tells which files of the user's checkout a failed run lacked, since git does not track them."""

import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path, PurePosixPath

from colony.git.run import Git
from colony.paths import FOLDER
from colony.sandbox import denials
from colony.sandbox.secrets import assignments
from colony.sensors.project_files import named
from colony.sensors.toolchains.registry import declared

MOST_RESULTS = 10
MOST_ENTRIES = 5000
MOST_IN_FOLDER = 200

_MODULE = re.compile(
    r"""cannot import name '(\w+)' from (?:partially initialized module )?'([\w.]+)'"""
    r"""|No module named '?([\w.]+)"""
    r"""|(?:find module|resolve(?: import)?|load url|such file --):? ['"]?([^\s'"]+)"""
)
is_env_file = named(".env", ".env.*", "*.env", ".envrc", ".flaskenv", ".dev.vars")
_is_source = named("*.py", "*.rb", "*.json", "*.[jt]s", "*.[jt]sx", "*.[cm][jt]s")


def missing_inputs(checkout: Path, output: str) -> list[str]:
    """Returns the untracked files, ignored or not, that the output of a failed run asks for.

    A file counts if a line that complains has its path, its name as a module, or a variable that
    it sets. The result has paths from the top of the checkout, and nothing from inside a file.
    """
    complaints = denials.complaints(output)
    if not complaints:
        return []
    words = {word.rstrip(".") for word in re.findall(r"[\w.@/+-]+", complaints)}
    paths = {_without_dots(word) for word in words}
    modules = set(_modules(complaints))
    variables = denials.variables_in(complaints)

    def is_wanted(file: str) -> bool:
        if _is_named(file, paths):
            return True
        if is_env_file(file):
            return any(name in variables for name, _ in assignments(checkout / file))
        module = re.sub(r"(/__init__|/index)?\.\w+$", "", file)
        return _is_source(file) and _is_named(module, modules)

    return list(islice(filter(is_wanted, untracked_files(checkout)), MOST_RESULTS))


def _modules(complaints: str) -> Iterator[str]:
    """Yields the modules that could not be imported, as paths with no suffix."""
    for name, package, dotted, path in _MODULE.findall(complaints):
        if path:
            yield re.sub(r"^[@~]/|\.[cm]?js$", "", _without_dots(path))
        else:
            yield (dotted or f"{package}.{name}").replace(".", "/")


def _without_dots(path: str) -> str:
    return re.sub(r"^(\.\.?/)+", "", path)


def _is_named(file: str, names: set[str]) -> bool:
    """Returns whether one of the names is a tail of the file's path, or its path in a slot."""
    parts = file.split("/")
    tails = {"/".join(parts[start:]) for start in range(len(parts))}
    return not tails.isdisjoint(names) or any(name.endswith(f"/tree/{file}") for name in names)


def untracked_files(checkout: Path) -> Iterator[str]:
    """Yields a bounded number of untracked files, none of them a package's or a cache's."""
    skipped = {".git", FOLDER, *declared(lambda t: t.dependency_folders + t.cache_folders)}
    skipped |= {name.rstrip("/") for name in declared(lambda t: t.ignored)}
    skipped |= set(declared(lambda t: t.build_output.values()))
    entries = Git(checkout).fields("ls-files", "-z", "--others", "--directory")
    for entry in sorted(entries, key=lambda path: path.count("/"))[:MOST_ENTRIES]:
        if not skipped.isdisjoint(PurePosixPath(entry).parts):
            continue
        if entry.endswith("/"):
            files = islice(_files_in(checkout / entry, skipped), MOST_IN_FOLDER)
            yield from (str(file.relative_to(checkout)) for file in files)
        else:
            yield entry


def _files_in(top: Path, skipped: set[str]) -> Iterator[Path]:
    for folder, inner, names in islice(os.walk(top), MOST_IN_FOLDER):
        if "pyvenv.cfg" in names:
            inner.clear()
        else:
            inner[:] = sorted(set(inner) - skipped)
            yield from (Path(folder, name) for name in sorted(names))
