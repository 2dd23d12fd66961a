"""A pytest plugin that reports each test, runs only those selected, and stops early only if asked.

It runs in the project's Python. pytest finds it through the entry point beside it, so a command
that replaces PYTHONPATH loses the plugin and still works.
"""

from __future__ import annotations

import os
import re
from typing import Any

from colony_report import FOLDER, ReportWriter, selected_ids  # type: ignore[import-not-found]


def _address(node_id: str) -> str:
    """Returns a node id as a JUnit report keeps it, where `/`, `::` and `.` are all one."""
    node_id = node_id.replace(os.environ["COLONY_WORKTREE"] + "/", "")
    return re.sub(r"\.py(?=::|$)", "", node_id).replace("::", ".").replace("/", ".")


class Selection:
    """Leaves out the tests that were not selected, and does not import their modules."""

    def __init__(self, tests: list[str]) -> None:
        self.addresses = set(map(_address, tests))
        self.parts = {part for address in self.addresses for part in address.split(".")}
        self.modules = {_address(test) for test in tests if "::" not in test}

    def pytest_ignore_collect(self, collection_path: Any) -> bool | None:
        is_module = collection_path.suffix == ".py" and collection_path.stem != "__init__"
        return (is_module and collection_path.stem.split(".")[0] not in self.parts) or None

    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        items[:] = filter(self.has, items)

    def has(self, item: Any) -> bool:
        """Returns whether a test is selected, by its node id or by its file's path from the top."""
        module, _, name = item.nodeid.partition("::")
        return any(
            _address(f"{file}::{name}") in self.addresses or _address(file) in self.modules
            for file in (module, str(item.path))
        )


class Reporter:
    """Records results as they arrive, from pytest-xdist's workers too."""

    def __init__(self, root: str, report: ReportWriter) -> None:
        self.root, self.report = root, report

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed:
            self.add(report)

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.failed or report.skipped or (report.passed and report.when == "call"):
            self.add(report)

    def add(self, report: Any) -> None:
        module, _, name = report.nodeid.partition("::")
        file = os.path.join(self.root, module)
        # The node id of a test outside pytest's root folder does not say where it is.
        if name and not os.path.isfile(file):
            file = os.path.join(self.root, report.location[0])
        message = report.longreprtext
        if report.skipped and isinstance(report.longrepr, (tuple, list)):
            message = report.longrepr[2].replace("Skipped: ", "", 1)
        elif report.skipped:
            message = getattr(report, "wasxfail", "") or "expected failure"
        self.report.add(os.path.normpath(file), name, report.outcome, message)

    def pytest_sessionfinish(self) -> None:
        self.report.write()


def pytest_configure(config: Any) -> None:
    if os.environ.get(FOLDER):
        report = ReportWriter()
        config.add_cleanup(report.close)
        own = getattr(config.option, "xmlpath", None) or ""
        if not own.startswith(os.environ["COLONY_REPORT"]):
            root = getattr(config, "rootpath", None) or config.rootdir
            config.pluginmanager.register(Reporter(str(root), report))
    if "COLONY_PYTEST_OPTIONS" not in os.environ:
        return
    config.option.maxfail = int(os.environ.get("COLONY_MOST_FAILURES") or 0)
    if selected_ids() and hasattr(config, "stash"):  # `Selection` needs pytest 7
        config.pluginmanager.register(Selection(selected_ids()))


def pytest_collection_finish() -> None:
    """Removes Colony's options, so that a pytest which a test starts does not inherit them.

    pytest-xdist's workers, which need them, have started by now.
    """
    if ours := os.environ.pop("COLONY_PYTEST_OPTIONS", ""):
        os.environ["PYTEST_ADDOPTS"] = os.environ.get("PYTEST_ADDOPTS", "").replace(ours, "")
