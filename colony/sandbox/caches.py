"""Points package managers at caches that a job may write."""

import shlex
from contextlib import suppress
from pathlib import Path

_CACHES = {
    "XDG_CACHE_HOME": "xdg",
    "PIP_CACHE_DIR": "pip",
    "UV_CACHE_DIR": "uv",
    "POETRY_CACHE_DIR": "poetry",
    "npm_config_cache": "npm",
    "PNPM_HOME": "pnpm",  # Its store is below this in every version.
    "YARN_GLOBAL_FOLDER": "yarn",
    "COREPACK_HOME": "corepack",
    "BUN_INSTALL_CACHE_DIR": "bun",
    "GOPATH": "go",
    "GOMODCACHE": "go/pkg/mod",
    "GOCACHE": "go-build",
    "MAVEN_USER_HOME": "maven",
}


# These keep their settings, such as a private registry, in the same folder as their downloads.
_HOMES = {
    "CARGO_HOME": ("cargo", ["config", "config.toml", "credentials", "credentials.toml"]),
    "GRADLE_USER_HOME": ("gradle", ["gradle.properties", "init.gradle", "init.d"]),
}


# Browsers that a person installed, which a new XDG_CACHE_HOME would hide.
_BROWSERS = {"PLAYWRIGHT_BROWSERS_PATH": "ms-playwright", "CYPRESS_CACHE_FOLDER": "Cypress"}


def redirect_caches(env: dict[str, str], cache: Path) -> None:
    """Points package managers at `cache`, since the home folder cannot be written."""
    usual = Path(env.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    for name, folder in _BROWSERS.items():
        if (usual / folder).is_dir():
            env.setdefault(name, str(usual / folder))
    for name, (folder, files) in _HOMES.items():
        _link(Path(env.get(name) or Path.home() / f".{folder}"), cache / folder, files)
        env[name] = str(cache / folder)
    for name, folder in _CACHES.items():
        env.pop(name.upper(), None)
        env[name] = str(cache / folder)
    if "YARN_CACHE_FOLDER" in env:  # Unset, it is inside the project or a folder named above.
        env["YARN_CACHE_FOLDER"] = str(cache / "yarn/cache")
    repository = f"-Dmaven.repo.local={cache / 'maven/repository'}"
    variable = "MAVEN_OPTS"
    # Maven splits its own at spaces, whatever the quotes. Java's takes quotes, but prints a notice.
    if " " in repository:
        variable, repository = "JAVA_TOOL_OPTIONS", shlex.quote(repository)
    env[variable] = f"{env.get(variable, '')} {repository}".strip()


def _link(source: Path, target: Path, names: list[str]) -> None:
    if target.is_symlink():  # Jobs write the cache, and Colony does not follow where they point.
        return
    for name in names:
        if (source / name).exists():
            with suppress(FileExistsError):
                target.mkdir(exist_ok=True)
                (target / name).symlink_to(source / name)
