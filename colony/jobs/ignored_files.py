"""What tools leave in a worktree. It is nobody's work, even in a project with no .gitignore."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath

from colony.agents.registry import placeholders
from colony.sensors.project_files import Files

DEPENDENCIES = ("node_modules/", ".venv/")
_DISPOSABLE = ("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis")
_OTHERS = (
    *("*.egg-info/", ".tox/", ".nox/", ".coverage", ".coverage.*", ".nyc_output/", ".eslintcache"),
    *("*.tsbuildinfo", ".gradle/", ".pnpm-store/", ".turbo/", ".DS_Store"),
)
# Ordinary names, which mean a tool's output only if the file on the left is there.
_OUTPUTS = {
    "Cargo.toml": "target",
    "pom.xml": "target",
    "build.gradle": "build",
    "build.gradle.kts": "build",
    "settings.gradle": "build",
    "settings.gradle.kts": "build",
}
_MARKED = ["venv/pyvenv.cfg", "env/pyvenv.cfg", "htmlcov/index.html", "coverage/lcov.info"]
_MARKED += ["coverage/coverage-final.json", "coverage/coverage-summary.json"]


def patterns(root: Path) -> list[str]:
    """In gitignore's syntax."""
    found = [*DEPENDENCIES, *(f"{name}/" for name in _DISPOSABLE), *_OTHERS]
    found += [f"/{name}" for name in placeholders() if _is_empty_file(root / name)]
    for name in {name for manifest, name in _OUTPUTS.items() if os.path.exists(root / manifest)}:
        found += [f"/{name}/", *_module_outputs(root, name)]
    return found + [
        f"/{mark.partition('/')[0]}/" for mark in _MARKED if os.path.exists(root / mark)
    ]


def _module_outputs(root: Path, name: str) -> list[str]:
    manifests = [manifest for manifest, output in _OUTPUTS.items() if output == name]
    folders = [*root.glob(f"*/{name}"), *root.glob(f"*/*/{name}")]
    return [
        f"/{folder.relative_to(root)}/"
        for folder in folders
        if any(folder.with_name(manifest).exists() for manifest in manifests)
    ]


def build_caches(files: Files) -> list[str]:
    """What a clean checkout keeps. Maven's and Gradle's folders can hold deleted classes."""
    return ["/target/"] if "Cargo.toml" in files else []


def is_disposable(path: str) -> bool:
    return PurePosixPath(path).name in _DISPOSABLE


def _is_empty_file(path: Path) -> bool:
    return os.path.isfile(path) and not path.stat().st_size


def hide_from_git(root: Path, made: Sequence[str]) -> None:
    """Keeps installed packages out of the agent's `git status`."""
    for path in made:
        if f"{PurePosixPath(path).name}/" in DEPENDENCIES and path.endswith("/"):
            with suppress(OSError), (root / path / ".gitignore").open("x") as file:
                file.write("*\n")
