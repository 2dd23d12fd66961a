"""Reads Jest's JSON, which Vitest and Colony's reporter for node write too, and Mocha's."""

import json
from typing import Any

from colony.sensors.formats.results import ReportFormat, Results
from colony.sensors.reading import TestResult

_RESULTS: dict[str, TestResult] = {"passed": "passed", "failed": "failed"}


def read(data: bytes, results: Results) -> None:
    try:
        report = json.loads(data)
        if "testResults" in report:
            for module in report["testResults"]:
                _module(module, results)
        else:
            _mocha(report, results)
    except (KeyError, TypeError, AttributeError, RecursionError) as error:
        raise ValueError("it is JSON, but not from Jest, Vitest or Mocha") from error


def _module(module: dict[str, Any], results: Results) -> None:
    file = results.relative(module["name"])
    cases = module["assertionResults"]
    for case in cases:
        result = _RESULTS.get(case["status"], "skipped")
        # Jest's `test.failing` passes by failing, like an xfail.
        if result == "passed" and case.get("failing"):
            result = "skipped"
        message = case["status"] if result == "skipped" else ""
        message = "\n".join(case.get("failureMessages") or []) or message
        name = " > ".join([*filter(None, case["ancestorTitles"]), case["title"]])
        results.add(f"{file}::{name}" if name else file, result, file, message)
    # The file could not be loaded, or something failed outside its tests.
    if module["status"] == "failed" and all(case["status"] != "failed" for case in cases):
        results.add(file, "failed", file, module.get("message") or "")


def _mocha(report: dict[str, Any], results: Results) -> None:
    def key(case: dict[str, Any]) -> tuple[str, str]:
        return results.relative(case.get("file") or ""), case["fullTitle"]

    pending = {key(case) for case in report["pending"]}
    tests = {key(case) for case in report["tests"]}
    failed_hooks = [case for case in report["failures"] if key(case) not in tests]
    for case in report["tests"] + failed_hooks:
        file, name = key(case)
        if error := case.get("err"):
            results.add(f"{file}::{name}", "failed", file, str(error.get("stack") or error))
        else:
            results.add(f"{file}::{name}", "skipped" if key(case) in pending else "passed", file)


FORMAT = ReportFormat(("Jest", "Vitest", "Mocha"), lambda data: data.startswith(b"{"), read, rank=1)
