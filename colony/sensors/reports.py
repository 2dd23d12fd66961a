"""Reads the reports that a sensor left. The code under test wrote them, so nothing is trusted."""

import codecs
import os
import stat
from collections.abc import Iterator, Sequence
from pathlib import Path

from colony.files import MB
from colony.sensors.formats import junit
from colony.sensors.formats.results import Results
from colony.sensors.toolchains.registry import TOOLCHAINS, declared

MOST_FILES = 100_000
CLOCK_SLACK = 2
"""Seconds by which a file system may round a time down."""


class BadReport(Exception):
    """Raised for a report that exists and cannot be used."""


def read_all_reports(
    sources: Sequence[Sequence[Path]], results: Results, since: float, limit_mb: float
) -> bool:
    """Adds the tests from each group of places, each test once. False if there is no report."""
    found = False
    for places in sources:
        if found:
            more = Results(results.project, results.root, results.folder)
            _read_reports(places, more, since, limit_mb)
            results.add_others(more)
        else:
            found = _read_reports(places, results, since, limit_mb)
    return found


def _read_reports(places: Sequence[Path], results: Results, since: float, limit_mb: float) -> bool:
    """Adds the tests in those files and folders to `results`. False if there is no report."""
    room = limit_mb * MB
    found = False
    for number, (path, status) in enumerate(each for place in places for each in _files(place)):
        room -= status.st_size
        if room < 0 or number >= MOST_FILES:
            raise BadReport(
                f"Its report is over {limit_mb:g} MB or {MOST_FILES:,} files (gate.max_report_mb)."
            )
        # A report that was committed has the time of the checkout.
        if status.st_mtime < since - CLOCK_SLACK or results.relative(str(path)) in results.project:
            raise BadReport(f"Its report {path.name} is older than this run.")
        try:
            # In case it was swapped since it was looked at: follow no link, and wait for no pipe.
            with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
                data = file.read(status.st_size)
            found |= _read(data or b"", results)
        except (OSError, ValueError, RecursionError) as error:
            raise BadReport(f"Its report {path.name} cannot be read: {error}.") from error
    return found


def _files(place: Path) -> Iterator[tuple[Path, os.stat_result]]:
    """Yields the report files at a path, each with its status. Raises for a symbolic link."""
    if not os.path.lexists(place):
        return
    if os.path.realpath(place) != str(place):
        raise BadReport(f"Its report {place.name} is behind a symbolic link.")
    paths = [place]
    if place.is_dir():
        # Runners leave logs and attachments beside their reports.
        names = (Path(folder, name) for folder, _, names in os.walk(place) for name in names)
        paths = sorted(filter(_is_report, names))
    for path in paths:
        status = path.lstat()
        if not stat.S_ISREG(status.st_mode):
            raise BadReport(f"Its report {path.name} is not a regular file.")
        yield path, status


def _is_report(path: Path) -> bool:
    if any(toolchain.is_report_attachment(path) for toolchain in TOOLCHAINS):
        return False
    return path.suffix in (".xml", ".json", ".jsonl", ".libtest")


def _read(data: bytes, results: Results) -> bool:
    """Adds one report's tests to `results`. Returns False if it is empty."""
    data = data.removeprefix(codecs.BOM_UTF8).lstrip()
    if not data:
        return False
    if data.startswith(b"<"):
        junit.read(data, results)
        return True
    formats = sorted(declared(lambda t: t.report_formats), key=lambda each: each.rank)
    for report_format in formats:
        if report_format.recognises(data):
            report_format.read(data, results)
            return True
    results.log.append(data[-4000:].decode(errors="replace"))
    *writers, last = (writer for each in formats for writer in each.writers)
    raise ValueError(f"it is not JUnit XML, nor from {', '.join(writers)} or {last}")
