"""Reads the text that `cargo test` and nextest print, with stdout and stderr together."""

import posixpath
import re
from collections.abc import Iterator

from colony.sensors.formats.results import ReportFormat, Results
from colony.sensors.project_files import at, name_of, table
from colony.sensors.reading import TestResult
from colony.text import strip_controls

_RESULTS: dict[str, TestResult] = {"ok": "passed", "FAILED": "failed", "ignored": "skipped"}
_TARGET = re.compile(
    r"^ +(?:Running (?:unittests )?(.+) \(.*/(.+)-[0-9a-f]+\)|Doc-tests (\S+))$", re.M
)
_TEST = re.compile(r"^test (.+?)(?: - should panic)? \.\.\. (ok|FAILED|ignored)?(?:, )?(.*)", re.M)
_CAPTURED = re.compile(r"^---- (.+) stdout ----\n", re.M)
_SUMMARY = re.compile(r"^test result: ", re.M)
_NEXTEST_START = r"^ +Starting \d+ tests? across "
_NEXTEST = re.compile(
    r"^ +(?:TRY \d+ )?(PASS|LEAK|SKIP|FAIL|TIMEOUT|ABORT|SIG\w+) \[[^]]*\] +(?:\([^)]*\) +)?"
    r"([\w-]+)(?:::(\S+))? +(\S+)$",
    re.M,
)
_NEXTEST_RESULTS: dict[str, TestResult] = {"PASS": "passed", "LEAK": "passed", "SKIP": "skipped"}


def recognises(data: bytes) -> bool:
    signs = rf"^running \d+ tests?\r?$|^error(\[E\d+\])?: |{_NEXTEST_START}"
    return bool(re.search(signs, strip_controls(data.decode(errors="replace")), re.M))


def read(data: bytes, results: Results) -> None:
    output = strip_controls(data.decode(errors="replace"))
    results.log.append(output)
    crates = _crates(results)
    if re.search(_NEXTEST_START, output, re.M):
        _read_nextest(output, crates, results)
        return
    for target, source, section in _sections(output, crates, results):
        # What tests printed comes after this line, and may look like anything.
        listing, _, captured = section.partition("\nfailures:\n")
        parts = _CAPTURED.split(captured)
        messages = dict(zip(parts[1::2], parts[2::2], strict=True))
        failed = set(re.findall(r"^    (.+)", captured.rpartition("\nfailures:\n")[2], re.M))
        modules: dict[str, str | None] = {}
        for name, status, rest in _TEST.findall(listing):
            # A child process can print between a test's name and its status.
            ended = bool(status) or _SUMMARY.search(section)
            result = _RESULTS.get(status, "passed" if ended and name not in failed else "failed")
            message = messages.get(name, rest).partition("\nfailures:\n")[0]
            if source is None and " - " in name:
                name = re.sub(r" ?\(line \d+\)", "", name)
                file = results.locate(name.partition(" - ")[0])
            else:
                module = name.rpartition("::")[0]
                if module not in modules:
                    modules[module] = _module_file(source, module, results)
                file = modules[module]
            results.add(f"{target}::{name}", result, file, message)
        if re.search(r"^running \d", section, re.M) and not _SUMMARY.search(section):
            results.add(target, "failed", source, section[-1500:])  # the process died


def _read_nextest(output: str, crates: dict[str, str], results: Results) -> None:
    """Adds nextest's tests, under the ids that `cargo test` gives them."""
    # The summary lists failures again, and a test that is retried has a line for each try.
    parts = _NEXTEST.split(re.split(r"^ +Summary \[", output, flags=re.M)[0])
    lines = zip(*(parts[n::5] for n in range(1, 6)), strict=True)
    latest = {(crate, target, name): (status, rest) for status, crate, target, name, rest in lines}
    for (crate, target, name), (status, printed) in latest.items():
        binary = (target or "").removeprefix("bin/")
        if not target:
            paths = ["src/lib.rs"]
        elif binary != target:
            paths = [f"src/bin/{binary}.rs", f"src/bin/{binary}/main.rs", "src/main.rs"]
        else:
            paths = [f"tests/{target}.rs", f"tests/{target}/main.rs"]
        folder = crates.get(crate.replace("-", "_"), results.folder)
        sources = (posixpath.join(folder, path) for path in paths)
        source = next((path for path in sources if path in results.project), None)
        file = _module_file(source, name.rpartition("::")[0], results)
        test = f"{source or f'{crate} ({target})'}::{name}"
        cause = printed[max(printed.find("thread '"), 0) :]
        results.add(test, _NEXTEST_RESULTS.get(status, "failed"), file, cause)


def _sections(
    output: str, crates: dict[str, str], results: Results
) -> Iterator[tuple[str, str | None, str]]:
    """Yields each test binary's name, its first source file if known, and what it printed."""
    parts = _TARGET.split(output)
    if len(parts) == 1:
        yield "cargo", None, output
    folder = results.folder
    for source, binary, documented, section in zip(
        *(parts[n::4] for n in range(1, 5)), strict=True
    ):
        if documented:
            yield f"{documented} (doc)", None, section
            continue
        # Paths are relative to a package, whose library or program runs before its tests/ do.
        folder = crates.get(binary, folder) if source.startswith("src/") else folder
        path = posixpath.join(folder, source)
        found = path if path in results.project else results.locate(source)
        yield found or f"{binary} ({source})", found, section


def _crates(results: Results) -> dict[str, str]:
    """Returns the folder of each crate, by the name that its test binary has."""
    crates = {}
    # Of two crates with one name, that in the command's folder wins.
    for path in sorted(results.project.paths, key=lambda p: p.startswith(f"{results.folder}/")):
        if name_of(path) == "Cargo.toml":
            manifest = table(results.project, path)
            for name in filter(None, (at(manifest, kind, "name") for kind in ("package", "lib"))):
                crates[str(name).replace("-", "_")] = posixpath.dirname(path)
    return crates


def _module_file(source: str | None, module: str, results: Results) -> str | None:
    """Returns the file of a module in the crate that starts at `source`, or else `source`."""
    parts = module.split("::") if source else []
    for size in range(len(parts), 0, -1):
        stem = posixpath.join(posixpath.dirname(source or ""), *parts[:size])
        for path in (f"{stem}.rs", f"{stem}/mod.rs"):
            if path in results.project:
                return path
    return source


FORMAT = ReportFormat(("cargo",), recognises, read, rank=2)
