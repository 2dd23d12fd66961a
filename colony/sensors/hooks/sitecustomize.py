"""Makes Python import the worktree's code where it would import the user's checkout's.

An editable install points at the checkout, by a line in a .pth file or by an import finder.
This file runs in the project's Python, after those are in place. In a per-test sensor it also
loads the hook for unittest.
"""

from __future__ import annotations

import importlib.machinery
import importlib.util
import os
import sys

TYPE_CHECKING = False  # Importing typing would slow the start of every Python.
if TYPE_CHECKING:
    from typing import Any

CHECKOUT = os.environ.get("COLONY_CHECKOUT", "")
WORKTREE = os.environ.get("COLONY_WORKTREE", "")
HERE = os.path.dirname(os.path.abspath(__file__))


def _within(path: str, folder: str) -> bool:
    return (path + os.sep).startswith(folder + os.sep)


def _moved(path: str) -> str:
    """Returns the worktree's counterpart of a path in the checkout; any other path as it is."""
    real = os.path.realpath(path)
    if not _within(real, CHECKOUT) or _within(real, WORKTREE) or _within(real, HERE):
        return path
    # The environment may itself be in the checkout.
    homes = {os.path.realpath(home) for home in (sys.prefix, sys.base_prefix)} - {CHECKOUT}
    if "site-packages" in real or any(_within(real, h) and _within(h, CHECKOUT) for h in homes):
        return path
    return WORKTREE + real[len(CHECKOUT) :]


class Redirect:
    """Wraps an editable install's finder, so that it finds the worktree's modules."""

    def __init__(self, finder: Any) -> None:
        self._finder = finder

    def __getattr__(self, name: str) -> Any:
        return getattr(self._finder, name)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        spec = self._finder.find_spec(name, path, target)
        if spec is None or not spec.has_location or _moved(spec.origin) == spec.origin:
            return spec
        origin = _moved(spec.origin)
        # A module that the worktree lacks is missing, whatever the checkout has.
        return (
            importlib.util.spec_from_file_location(name, origin) if os.path.isfile(origin) else None
        )


def _hidden_editables() -> list[str]:
    """Returns the checkout's folders that .pth files name, but that Python left off its path.

    The sandbox hides the checkout, and Python skips a folder that does not exist.
    """
    found = []
    for folder in sys.path:
        if folder.endswith("-packages") and os.path.isdir(folder):
            for name in sorted(os.listdir(folder)):
                if name.endswith(".pth") and os.access(f"{folder}/{name}", os.R_OK):
                    with open(f"{folder}/{name}", encoding="utf-8", errors="replace") as file:
                        found += [line.rstrip() for line in file if line.startswith("/")]
    return [path for path in found if path not in sys.path and _moved(path) != path]


def _redirect() -> None:
    sys.path[:] = [_moved(path) for path in (*sys.path, *_hidden_editables())]
    for name, module in list(sys.modules.items()):
        # setuptools keeps its targets in these, and finds namespace packages through them.
        if name.startswith("__editable__"):
            for package, path in getattr(module, "MAPPING", {}).items():
                module.MAPPING[package] = _moved(path)
            for paths in getattr(module, "NAMESPACES", {}).values():
                paths[:] = map(_moved, paths)
    sys.meta_path[:] = [
        Redirect(finder) if "editable" in getattr(finder, "__module__", "") else finder
        for finder in sys.meta_path
    ]


class UnittestFinder:
    """Installs Colony's hook when unittest's runner is imported, which most programs never do."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name != "unittest.runner":
            return None
        spec: Any = importlib.machinery.PathFinder.find_spec(name, path)
        load = spec.loader.exec_module

        def load_and_hook(module: Any) -> None:
            load(module)
            if importlib.util.find_spec("colony_unittest"):  # A script may have reset sys.path.
                importlib.import_module("colony_unittest").install(module)

        spec.loader.exec_module = load_and_hook
        return spec


def _run_shadowed_sitecustomize() -> None:
    others = [path for path in sys.path if os.path.realpath(path) != os.path.realpath(HERE)]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", others)
    if spec and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


if CHECKOUT and WORKTREE:
    _redirect()
if os.environ.get("COLONY_HOOK_REPORTS"):
    sys.meta_path.insert(0, UnittestFinder())
_run_shadowed_sitecustomize()
