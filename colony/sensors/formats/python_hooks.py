"""Reads the JSON that Colony's hooks in pytest and unittest write."""

import json

from colony.sensors.formats.junit import cause_first
from colony.sensors.formats.results import ReportFormat, Results
from colony.sensors.reading import TestResult

_RESULTS: dict[str, TestResult] = {"passed": "passed", "failed": "failed", "skipped": "skipped"}


def read(data: bytes, results: Results) -> None:
    try:
        for path, name, result, message in json.loads(data)["python_tests"]:
            file = results.relative(path)
            if message.startswith("Traceback"):  # It ends with its cause.
                last_frame = message[message.rfind("\n  File ") + 1 :]
                message = f"{last_frame}\n{message}"
            test = "::".join(filter(None, [file, name]))
            known = file if file in results.project else None
            results.add(test, _RESULTS[result], known, cause_first("", message))
    except (KeyError, TypeError, AttributeError) as error:
        raise ValueError("it is not as Colony's hooks write it") from error


FORMAT = ReportFormat((), lambda data: data.startswith(b'{"python_tests"'), read)
