"""Reads the reports of `bun test` and CTest, which `hooks/launcher.sh` leaves.

Each is JUnit XML after a line with the runner's name and the folder that it ran in. The XML alone
would not tell one package's tests from another's.
"""

import os
import posixpath
from collections.abc import Iterator
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from colony.sensors.formats.results import MESSAGE_BYTES, ReportFormat, Results
from colony.sensors.reading import TestResult

_C_ENDINGS = (".c", ".cc", ".cpp", ".cxx")


def _parse(data: bytes) -> tuple[str, Element]:
    """Returns the folder that the runner ran in, and its report."""
    header, _, body = data.partition(b"\n")
    source = body.decode(errors="replace")
    if "<!DOCTYPE" in source:
        raise ValueError("it has a DOCTYPE, whose entities could expand without bound")
    try:
        return os.fsdecode(header.partition(b" ")[2]), ElementTree.fromstring(source)
    except ElementTree.ParseError as error:
        raise ValueError(f"it is not valid XML ({error})") from error


def _outcome(case: Element) -> tuple[TestResult, str]:
    for child in case:
        if child.tag in ("failure", "error", "skipped"):
            message = child.text or child.get("message", "")
            return "skipped" if child.tag == "skipped" else "failed", message
    return "passed", ""


def _cases(suite: Element, titles: tuple[str, ...] = ()) -> Iterator[tuple[str, Element]]:
    """Yields each test under a suite, with its full name, as in "suite > inner suite > test"."""
    for child in suite:
        path = (*titles, child.get("name", ""))
        if child.tag == "testcase":
            yield " > ".join(path), child
        elif child.tag == "testsuite":
            yield from _cases(child, path)


def _read_bun(data: bytes, results: Results) -> None:
    folder, report = _parse(data)
    for module in report.findall("testsuite"):
        file = results.relative(posixpath.normpath(posixpath.join(folder, module.get("name", ""))))
        for name, case in _cases(module):
            result, message = _outcome(case)
            test = file if name == "(unhandled error)" else f"{file}::{name}"
            results.add(test, result, file, message)


def _source_of(test: str, results: Results) -> str | None:
    """Returns the file that a CTest test is named after, since a report names none."""
    stems = (test, f"{test}_test", f"test_{test}")
    paths = (results.locate(stem + ending) for stem in stems for ending in _C_ENDINGS)
    return next((path for path in paths if path and "test" in path.lower()), None)


def _read_ctest(data: bytes, results: Results) -> None:
    cases = list(_cases(_parse(data)[1]))
    files = {name: _source_of(name, results) for name, _ in cases}
    # With only some of the files named, the others would seem not to have run.
    if not all(files.values()):
        files = {}
    for name, case in cases:
        result, message = _outcome(case)
        # CTest reports a test that it could not start as skipped, though it fails the run.
        if case.get("status") == "notrun" and not message.startswith("SKIP_"):
            result = "failed"
        printed = case.findtext("system-out", "")[-MESSAGE_BYTES // 2 :]
        results.add(f"ctest::{name}", result, files.get(name), f"{message}\n{printed}")


BUN = ReportFormat((), lambda data: data.startswith(b"colony-bun "), _read_bun, rank=-1)
CTEST = ReportFormat((), lambda data: data.startswith(b"colony-ctest "), _read_ctest, rank=-1)
