"""A pytest plugin that keeps a sensor from stopping early, and runs only the selected tests.

It runs in the project's Python. pytest finds it through the entry point beside it, so a command
that replaces PYTHONPATH loses the plugin and still works.
"""

from __future__ import annotations

import json
import os
import re
from typing import Any


def _address(node_id: str) -> str:
    """A node id as a JUnit report keeps it, where `/`, `::` and `.` are all one."""
    node_id = node_id.replace(os.environ["COLONY_WORKTREE"] + "/", "")
    return re.sub(r"\.py(?=::|$)", "", node_id).replace("::", ".").replace("/", ".")


class Selection:
    def __init__(self, tests: list[dict[str, Any]]) -> None:
        self.addresses = {_address(test["id"]) for test in tests}
        self.parts = {part for address in self.addresses for part in address.split(".")}
        self.modules = {_address(test["id"]) for test in tests if "::" not in test["id"]}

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


def pytest_configure(config: Any) -> None:
    if "COLONY_PYTEST_OPTIONS" not in os.environ:
        return
    config.option.maxfail = 0
    if os.environ.get("COLONY_ONLY") and hasattr(config, "stash"):  # the hook above needs pytest 7
        with open(os.environ["COLONY_ONLY"], encoding="utf-8") as file:
            config.pluginmanager.register(Selection(json.load(file)))


def pytest_collection_finish() -> None:
    """A pytest that a test starts is that test's business. pytest-xdist's workers are up by now."""
    if ours := os.environ.pop("COLONY_PYTEST_OPTIONS", ""):
        os.environ["PYTEST_ADDOPTS"] = os.environ.get("PYTEST_ADDOPTS", "").replace(ours, "")
