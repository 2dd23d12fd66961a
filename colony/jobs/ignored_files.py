"""Lists what tools leave in a worktree, so that it never lands, even with no .gitignore."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath

from colony.agents.registry import placeholders
from colony.sensors.project_files import Files, join_path, named
from colony.sensors.subprojects import SetupStep
from colony.sensors.toolchains.registry import declared

has_secret_name = named(
    *("*.env", "*.env.*", "*secret*", "*credential*", "*password*", "*service?account*"),
    *("*.pem", "*.key", "*.p8", "*.p12", "*.pfx", "*.jks", "*.keystore", "*.kdbx", "*.ppk"),
    *("id_rsa*", "id_dsa*", "id_ecdsa*", "id_ed25519*", "*.tfvars", "*.tfstate*", "kubeconfig"),
    *("token", "token.*", "*[-_.]token", "*[-_]token.*", "*api?key*", "*apikey*", "auth.json"),
)


def patterns(root: Path) -> list[str]:
    """Returns what never lands from the worktree at `root`, in gitignore's syntax."""
    found = [*dependency_folders(), *(f"{name}/" for name in declared(lambda t: t.cache_folders))]
    found += [*declared(lambda t: t.ignored), ".DS_Store"]
    found += [f"/{name}" for name in placeholders() if _is_empty_file(root / name)]
    outputs = declared(lambda t: t.build_output.items())
    for name in {name for manifest, name in outputs if os.path.exists(root / manifest)}:
        manifests = [manifest for manifest, output in outputs if output == name]
        found += [f"/{name}/", *_module_outputs(root, name, manifests)]
    markers = [path for path in declared(lambda t: t.output_markers) if os.path.exists(root / path)]
    return found + [f"/{path.partition('/')[0]}/" for path in markers]


def _module_outputs(root: Path, name: str, manifests: Sequence[str]) -> list[str]:
    """Returns the folders called `name` that lie beside a nested module's manifest."""
    folders = [*root.glob(f"*/{name}"), *root.glob(f"*/*/{name}")]
    return [
        f"/{folder.relative_to(root)}/"
        for folder in folders
        if any(folder.with_name(manifest).exists() for manifest in manifests)
    ]


def dependency_folders() -> list[str]:
    """Returns the folders that packages are installed in, in gitignore's syntax."""
    return [f"{name}/" for name in declared(lambda t: t.dependency_folders)]


def build_caches(files: Files, steps: Sequence[SetupStep]) -> list[str]:
    """Returns the build output that a clean checkout keeps, in gitignore's syntax."""
    kept = declared(lambda t: t.build_output.items() if t.keeps_build_output else ())
    return [
        f"/{join_path(project, folder)}/"
        for project in sorted({"", *(step.folder for step in steps)})
        for manifest, folder in kept
        if join_path(project, manifest) in files
    ]


def tool_caches() -> list[str]:
    """Returns the caches of linters and test runners at the top, in gitignore's syntax."""
    return [f"/{name}/" for name in declared(lambda t: t.cache_folders) if name.startswith(".")]


def is_cache_folder(path: str) -> bool:
    return PurePosixPath(path).name in declared(lambda t: t.cache_folders)


def _is_empty_file(path: Path) -> bool:
    return os.path.isfile(path) and not path.stat().st_size


def hide_from_git(root: Path, made: Sequence[str]) -> None:
    """Keeps installed packages out of the agent's `git status`."""
    for path in made:
        if f"{PurePosixPath(path).name}/" in dependency_folders() and path.endswith("/"):
            with suppress(OSError), (root / path / ".gitignore").open("x") as file:
                file.write("*\n")
