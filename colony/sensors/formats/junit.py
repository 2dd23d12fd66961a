"""Reads JUnit XML as a stream, as pytest, Maven, Gradle and many others write it."""

import re
from xml.parsers import expat

from colony.sensors.formats.results import MESSAGE_BYTES, Results
from colony.sensors.reading import TestResult

_JVM_ENDINGS = (".java", ".kt", ".groovy", ".scala")
CAUSE_WITHIN = 300
"""How far into a message its cause may be, since refusals and holds quote only the start."""


def read(data: bytes, results: Results) -> None:
    try:
        _JUnitReader(results).parser.Parse(data, True)
    except (expat.ExpatError, LookupError) as error:
        raise ValueError(f"it is not valid XML ({error})") from error


def cause_first(summary: str, detail: str) -> str:
    """Returns the message of a failure, with its cause at the start."""
    # Python puts the cause last, and the JVM first.
    if "\nE " in detail:
        # pytest lists the test's source up to the line that failed, which it marks.
        detail = detail[detail.rfind("\n> ") + 1 :][-MESSAGE_BYTES // 2 :]
        first, _, rest = summary.partition("\n")
        if rest and detail.startswith(">"):  # Its "E" lines are whole, and repeat the rest.
            return f"{first}\n{detail}"
    if summary and summary in detail[:CAUSE_WITHIN]:
        return detail
    return f"{summary}\n{detail}"


class _JUnitReader:
    """The handlers with which expat adds each <testcase> to the results."""

    def __init__(self, results: Results) -> None:
        self.results = results
        self.paths: dict[tuple[str, str | None], tuple[str, str | None]] = {}
        self.suites: list[str] = []
        self.case: dict[str, str] = {}
        self.result: TestResult = "passed"
        self.summary = self.detail = ""
        self.parser = expat.ParserCreate()
        self.parser.buffer_text = True
        self.parser.StartDoctypeDeclHandler = self.refuse_doctype
        self.parser.StartElementHandler = self.start_root
        self.parser.EndElementHandler = self.end

    def refuse_doctype(self, *_: object) -> None:
        raise ValueError("it has a DOCTYPE, whose entities could expand without bound")

    def start_root(self, tag: str, attributes: dict[str, str]) -> None:
        if tag not in ("testsuites", "testsuite"):
            raise ValueError(f"it starts with <{tag[:40]}>, not <testsuite>")
        self.parser.StartElementHandler = self.start
        self.start(tag, attributes)

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        if tag == "testcase":
            self.case = attributes
            self.result = "passed"
            self.summary = self.detail = ""
        elif tag == "testsuite":
            self.suites.append(attributes.get("name", ""))
        elif tag in ("failure", "error", "skipped"):
            # node's runner reports a todo test that fails as skipped, and then as a failure too.
            if self.result == "failed" or self.summary == "todo":
                return
            self.result = "skipped" if tag == "skipped" else "failed"
            is_todo = attributes.get("type") == "todo"
            self.summary = "todo" if is_todo else attributes.get("message", "")
            self.parser.CharacterDataHandler = self.keep

    def keep(self, text: str) -> None:
        self.detail = (self.detail + text)[: 50 * MESSAGE_BYTES]

    def end(self, tag: str) -> None:
        if tag == "testcase":
            self.add()
        elif tag == "testsuite":
            self.suites.pop()
        else:
            self.parser.CharacterDataHandler = None

    def add(self) -> None:
        case, results = self.case, self.results
        owner, name = case.get("classname", ""), case.get("name", "")
        if owner == "test":  # node's runner gives every test this class, and nests its suites
            owner = " > ".join(self.suites) or owner
        # pytest reports a module that it could not collect, or skipped whole, by its name alone.
        key = (owner or name, case.get("file"))
        if key not in self.paths:
            self.paths[key] = self.locate_class(*key)
        prefix, file = self.paths[key]
        test = f"{prefix}::{name}" if owner else prefix
        if self.result == "passed":
            results.add(test, "passed", file)
        # pytest reports a test twice if both it and its teardown fail.
        elif not (self.summary.startswith("failed on teardown") and test in results.failures):
            results.add(test, self.result, file, self.message())

    def message(self) -> str:
        summary, detail = self.summary[: MESSAGE_BYTES // 2], self.detail.strip()
        if self.result == "skipped":
            return detail if summary == "collection skipped" else summary or detail
        return cause_first(summary, detail)

    def locate_class(self, owner: str, file: str | None) -> tuple[str, str | None]:
        """Returns the start of the ids in a class, and its file. pytest's become node ids."""
        locate = self.results.locate
        parts = owner.split(".")
        for size in range(min(len(parts), 30), 0, -1):
            module = "/".join(parts[:size]) + ".py"
            if found := locate(module):
                return "::".join([found if self.results.folder else module, *parts[size:]]), found
        if file:
            file = self.results.relative(file)
            return owner, locate(file) or file
        source = re.sub(r"\$.*", "", owner).replace(".", "/")
        tails = (self.results.relative(owner), *(source + ending for ending in _JVM_ENDINGS))
        return owner, next(filter(None, map(locate, tails)), None)
