"""Puts the project's own tools within reach of a job, and its own code within reach of them."""

import os
import shlex
import shutil
import sys
from dataclasses import replace
from pathlib import Path

from colony.files import write_atomic
from colony.sandbox.caches import redirect_caches
from colony.sandbox.sandbox import Sandbox
from colony.sensors.runners import HOOKS

# Which Python has pytest is asked only when pytest is wanted, and inside the sandbox.
_PYTHON = """#!/bin/sh
# The project's Python. Written by Colony.
case ":$PYTHONPATH:" in
    *":$COLONY_PYTHONPATH:"*|::) ;;
    *) export PYTHONPATH="$PYTHONPATH${{COLONY_PYTHONPATH:+:$COLONY_PYTHONPATH}}" ;;
esac
[ -x {own} ] && exec {own} "$@"
case "$*" in
    *pytest*)
        for python in {others}; do
            "$python" -c 'import importlib.util as u; assert u.find_spec("pytest")' \\
                </dev/null >/dev/null 2>&1 && exec "$python" "$@"
        done
        exec {colonys} "$@" ;;
esac
exec {usual} "$@"
"""
# Unlike `python -m pytest`, the `pytest` command does not put the current folder on the path.
_PYTEST = """#!/bin/sh
exec {python} -c 'import sys; sys.path[:] = filter(None, sys.path)
import runpy; runpy.run_module("pytest", run_name="__main__", alter_sys=True)' "$@"
"""
_DOWNLOADS = ("PIP_CACHE_DIR", "UV_CACHE_DIR", "POETRY_CACHE_DIR", "npm_config_cache")
# Where packages are used in place, by the words of the set-up command that fills each.
_STORES = {
    "cargo fetch": "CARGO_HOME",
    "go mod download": "GOMODCACHE",
    "pnpm install": "PNPM_HOME",
    "yarn install": "YARN_GLOBAL_FOLDER",
}


def search_path(folder: Path, checkout: Path, worktree: Path) -> tuple[Path, ...]:
    """The start of a job's PATH. Writes `python`, `python3` and `pytest` into `folder`."""
    others = [str(checkout / ".venv/bin/python"), "python", "python3"]
    # These commands must not find themselves.
    path = os.pathsep.join(part for part in os.get_exec_path() if part != str(folder))
    found = [python for name in others if (python := shutil.which(name, path=path))]
    python = _PYTHON.format(
        own=shlex.quote(str(worktree / ".venv/bin/python")),
        others=shlex.join(found),
        usual=shlex.quote([*found, sys.executable][0]),
        colonys=shlex.quote(sys.executable),
    )
    pytest = _PYTEST.format(python=shlex.quote(str(folder / "python")))
    folder.mkdir(parents=True, exist_ok=True)
    for name, script in {"python": python, "python3": python, "pytest": pytest}.items():
        file, data = folder / name, os.fsencode(script)
        if not file.exists() or file.read_bytes() != data:
            write_atomic(file, data, durable=False, mode=0o755)
    users = [place for place in [checkout / ".venv/bin"] if place.is_dir()]
    return folder, worktree / ".venv/bin", worktree / "node_modules/.bin", *users


def environment(checkout: Path, worktree: Path, is_gate: bool) -> dict[str, str]:
    env = {
        "COLONY_CHECKOUT": str(checkout.resolve()),
        "COLONY_WORKTREE": str(worktree),
        # A user's setting for either would have every slot build in one place.
        "UV_PROJECT_ENVIRONMENT": str(worktree / ".venv"),
        "CARGO_TARGET_DIR": str(worktree / "target"),
        **python_hooks(),
    }
    if is_gate:
        # A hard link would let a test edit the package cache through the worktree.
        env |= {"UV_LINK_MODE": "copy", "UV_COMPILE_BYTECODE": "1"}
        env |= {f"{tool}_config_package_import_method": "clone-or-copy" for tool in ("npm", "pnpm")}
    return env


def python_hooks(*more: Path) -> dict[str, str]:
    hooks = os.pathsep.join(map(str, (HOOKS, *more)))
    path = os.pathsep.join(filter(None, [hooks, os.environ.get("PYTHONPATH")]))
    return {"COLONY_PYTHONPATH": hooks, "PYTHONPATH": path}


def guard_packages(sandbox: Sandbox, setup: str) -> Sandbox:
    """For sensors: the caches that set-up installs from become read-only."""
    if not sandbox.enabled:
        return sandbox
    caches: dict[str, str] = {}
    redirect_caches(caches, sandbox.cache)
    stores = [name for words, name in _STORES.items() if words in setup]
    guarded = [Path(caches[name]) for name in (*_DOWNLOADS, *stores)]
    for folder in guarded:
        folder.mkdir(parents=True, exist_ok=True)
    own = {name: str(sandbox.cache / "sensors" / Path(caches[name]).name) for name in _DOWNLOADS}
    return replace(sandbox, read_only=(*sandbox.read_only, *guarded), env={**own, **sandbox.env})
