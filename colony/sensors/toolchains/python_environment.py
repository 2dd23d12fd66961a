"""The launchers and variables that make each Python tool use the `.venv` of the project at hand."""

import os
import sys
from pathlib import Path

from colony.sensors.toolchains.launchers import launcher, real_program, wrapper
from colony.sensors.toolchains.toolchain import HOOKS, JobPlace, RunRequest, with_options

_KEEP_GOING = "--continue-on-collection-errors --maxfail=0"
_TOOLS = ("coverage", "flake8", "mypy", "ruff")
_INSTALLERS = ("uv", "poetry", "pdm", "pipenv")

# Sets $venv to the nearest `.venv` at or above the current folder. Failing that, it looks from the
# job's project, and from each argument, as in `pytest backend/tests` at the top.
_FIND_VENV = """\
case ":$PYTHONPATH:" in
    *":$COLONY_PYTHONPATH:"*|::) ;;
    *) export PYTHONPATH="$PYTHONPATH${COLONY_PYTHONPATH:+:$COLONY_PYTHONPATH}" ;;
esac
look_from() {
    folder=$1
    while case "$folder/" in "$top"/*) true ;; *) false ;; esac; do
        [ -x "$folder/.venv/bin/python" ] && venv=$folder/.venv && return
        folder=${folder%/*}
    done
    false
}
venv=
here=$(pwd -P)
look_from "$here" || look_from "$COLONY_PROJECT" || for word; do
    case $word in *..*) ;; *) [ -e "./${word%%::*}" ] && look_from "$here/$word" && break ;; esac
done
"""
# Which Python has pytest is asked only when pytest is wanted, and inside the sandbox.
_PYTHON = """\
if [ "$1 $2" = "-m venv" ]; then
    exec "$("$colonys" -I "$chooser" "$usual" "$usual3" "$colonys")" "$@"
fi
[ -n "$venv" ] && exec "$venv/bin/python" "$@"
look_from_checkout() {
    folder=$checkout${1#"$top"}
    until [ -x "$folder/.venv/bin/python" ] || [ "$folder" = "$checkout" ]; do
        folder=${folder%/*}
    done
    users=$folder/.venv/bin/python
}
case "$here/" in "$top"/*) look_from_checkout "$here" ;; *) look_from_checkout "$top" ;; esac
case "$*" in
    *pytest*)
        for python in "$users" "$usual" "$usual3"; do
            "$python" -c 'import importlib.util as u; assert u.find_spec("pytest")' \\
                </dev/null >/dev/null 2>&1 && exec "$python" "$@"
        done
        exec "$colonys" "$@" ;;
esac
[ -x "$users" ] && exec "$users" "$@"
exec "${usual:-${usual3:-$colonys}}" "$@"
"""
# Unlike `python -m pytest`, the `pytest` command does not put the current folder on the path.
_PYTEST = """\
exec "$launchers/python" -c 'import sys; sys.path[:] = filter(None, sys.path)
import runpy; runpy.run_module("pytest", run_name="__main__", alter_sys=True)' "$@"
"""
# With no `.venv`, pip would install into the user's own Python. uv makes one that has no pip.
_PIP = """\
if [ -z "$venv" ]; then
    case " $* " in
        *" --target"*|*" -t "*|*" --prefix"*|*" --python"*) ;;
        *" install "*|*" uninstall "*)
            venv=${COLONY_PROJECT:-$top}/.venv
            "$launchers/python" -m venv "$venv" && "$venv/bin/pip" install -q pytest || exit ;;
    esac
    [ -n "$venv" ] || exec "$launchers/python" -m pip "$@"
fi
[ -x "$venv/bin/pip3" ] || "$venv/bin/python" -m ensurepip >/dev/null
exec "$venv/bin/python" -m pip "$@"
"""
_TOOL = """\
[ -x "$venv/bin/$name" ] && [ -n "$venv" ] && exec "$venv/bin/$name" "$@"
IFS=:
for folder in $PATH; do
    [ "$folder" != "$launchers" ] && [ -x "$folder/$name" ] && exec "$folder/$name" "$@"
done
echo "$name: command not found" >&2
exit 127
"""
# Left alone, these install into whichever environment the user had active.
_INSTALLER = """\
if [ -n "$venv" ] || [ "$1" != run ]; then
    [ "$VIRTUAL_ENV" = "$active" ] && unset VIRTUAL_ENV
    unset CONDA_PREFIX UV_SYSTEM_PYTHON
fi
# Left to choose, Poetry takes the newest Python, for which pinned packages may not build.
case "${real##*/} $1" in "poetry install"|"poetry sync"|"poetry lock")
    [ -f pyproject.toml ] && [ ! -e .venv ] && "$launchers/python" -m venv .venv
esac
exec "$real" "$@"
"""


def launchers(place: JobPlace) -> dict[str, str]:
    """Returns scripts, by name, that pick the project's Python from the current folder."""
    shared = {"top": str(place.worktree), "launchers": str(place.launchers)}
    python = launcher(
        _FIND_VENV + _PYTHON,
        checkout=str(place.checkout),
        usual=real_program("python", place) or "",
        usual3=real_program("python3", place) or "",
        colonys=sys.executable,
        chooser=str(HOOKS / "choose_python.py"),
        **shared,
    )
    pip = launcher(_FIND_VENV + _PIP, **shared)
    scripts = {"python": python, "python3": python, "pip": pip, "pip3": pip}
    scripts["pytest"] = launcher(_PYTEST, **shared)
    scripts |= {name: launcher(_FIND_VENV + _TOOL, name=name, **shared) for name in _TOOLS}
    active = os.environ.get("VIRTUAL_ENV", "")
    for name in _INSTALLERS:
        scripts |= wrapper(name, _FIND_VENV + _INSTALLER, place, active=active, **shared)
    return scripts


def job_environment(place: JobPlace) -> dict[str, str]:
    """Returns the variables that put each project's packages in its own `.venv`."""
    env = {
        "COLONY_PROJECT": str(place.worktree / place.folder),
        # uv takes this from the top of the project or workspace.
        "UV_PROJECT_ENVIRONMENT": ".venv",
        "POETRY_VIRTUALENVS_CREATE": "true",
        "POETRY_VIRTUALENVS_IN_PROJECT": "true",
        "PIPENV_VENV_IN_PROJECT": "1",
        "PIPENV_IGNORE_VIRTUALENVS": "1",
        "PDM_IGNORE_ACTIVE_VENV": "1",
        **_import_path(HOOKS),
    }
    # A hard link would let a job edit the package cache, and other worktrees, through its own.
    env["UV_LINK_MODE"] = "copy"
    if place.is_gate:
        env["UV_COMPILE_BYTECODE"] = "1"
    return env


def runner_environment(request: RunRequest) -> dict[str, str]:
    """Returns the variables that load the hooks into pytest and unittest, through tox too."""
    passed = "pass_env+=COLONY_*,PYTHONPATH,PYTEST_ADDOPTS"
    overrides = [f"{table}.{passed}" for table in ("testenv", "env_run_base")]
    return {
        # These apply even where the plugin is not loaded.
        "PYTEST_ADDOPTS": with_options("PYTEST_ADDOPTS", _KEEP_GOING),
        "COLONY_PYTEST_OPTIONS": _KEEP_GOING,
        "TOX_OVERRIDE": ";".join(filter(None, [os.environ.get("TOX_OVERRIDE"), *overrides])),
        **_import_path(HOOKS, HOOKS / "pytest_plugin"),
    }


def _import_path(*folders: Path) -> dict[str, str]:
    """Returns the variables that put Colony's folders first on Python's import path."""
    hooks = os.pathsep.join(map(str, folders))
    path = os.pathsep.join(filter(None, [hooks, os.environ.get("PYTHONPATH")]))
    return {"COLONY_PYTHONPATH": hooks, "PYTHONPATH": path}
