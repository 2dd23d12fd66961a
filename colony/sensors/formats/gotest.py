"""Reads the events of `go test -json`, one a line."""

import json
import posixpath
import re
from collections import defaultdict

from colony.files import MB
from colony.sensors.formats.results import ReportFormat, Results
from colony.sensors.project_files import name_of, text
from colony.sensors.reading import TestResult

_RESULTS: dict[str, TestResult] = {"pass": "passed", "fail": "failed", "skip": "skipped"}
_FUNCTION = re.compile(r"^func ((?:Test|Example|Fuzz)\w*)\(", re.M)
# Most events only mark a test's start or end, and are not worth parsing.
_WANTED = re.compile(
    rb'^\{(?:"Time":"[^"]*",|"ImportPath":"[^"]*",)?"Action":'
    rb'(?!"run"|"pause"|"cont"|"output",[^\n]*"Output":"\s*(?:=== |--- PASS))[^\n]*',
    re.M,
)


def recognises(data: bytes) -> bool:
    return bool(re.search(rb'^\{"(Time|ImportPath|Action)":', data[:MB], re.M))


def read(data: bytes, results: Results) -> None:
    files = _files(results)
    printed: dict[tuple[str, str], list[str]] = defaultdict(list)
    failing = set()
    for event in json.loads(b"[" + b",".join(_WANTED.findall(data)) + b"]"):
        package, test = str(event.get("Package", "")), str(event.get("Test", ""))
        if event["Action"] == "build-output":
            results.log.append(str(event.get("Output")).rstrip())
            printed[str(event.get("ImportPath")), ""].append(str(event.get("Output")))
        elif event["Action"] == "output":
            printed[package, test].append(str(event.get("Output")))
        elif result := _RESULTS.get(str(event["Action"])):
            message = "".join(printed.pop((package, test), ()))
            if test:
                file = files.get((package, test.partition("/")[0]))
                results.add(f"{package}::{test}", result, file, message)
                if result == "failed":
                    failing.add(package)
            elif result == "failed" and package not in failing:
                # It did not build, or its process died in the middle of a test.
                build = str(event.get("FailedBuild"))
                causes = [lines for key, lines in printed.items() if key[0] in (package, build)]
                message = "".join(line for lines in causes for line in lines) + message
                results.add(package, "failed", None, message)


def _files(results: Results) -> dict[tuple[str, str], str]:
    """Returns the file of each test function, by its package and name."""
    project = results.project
    modules = {}
    for path in project.paths:
        if name_of(path) == "go.mod" and (
            name := re.search(r"^module\s+(\S+)", text(project, path), re.M)
        ):
            modules[path.removesuffix("go.mod")] = name[1].strip('"')
    files: dict[tuple[str, str], str] = {}
    # Of two modules with one name, that in the command's folder wins.
    for path in sorted(project.paths, key=lambda path: path.startswith(f"{results.folder}/")):
        if path.endswith("_test.go") and (homes := [m for m in modules if path.startswith(m)]):
            home = max(homes, key=len)
            package = posixpath.dirname(f"{modules[home]}/{path.removeprefix(home)}")
            files |= {(package, name): path for name in _FUNCTION.findall(text(project, path))}
    return files


FORMAT = ReportFormat(("go test",), recognises, read)
