"""The environment of agents, set-up and sensors."""

import os
import shlex
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from colony.sandbox.logins import model_keys
from colony.settings import Settings

# What points git at another repository; `git rev-parse --local-env-vars` lists most of them.
_GIT_LOCATIONS = """GIT_DIR GIT_WORK_TREE GIT_COMMON_DIR GIT_INDEX_FILE GIT_OBJECT_DIRECTORY
    GIT_ALTERNATE_OBJECT_DIRECTORIES GIT_NAMESPACE GIT_PREFIX GIT_GRAFT_FILE GIT_SHALLOW_FILE
    GIT_IMPLICIT_WORK_TREE GIT_QUARANTINE_PATH GIT_CONFIG GIT_REPLACE_REF_BASE"""
_ITERATION = """COLONY_PLAN_FILE COLONY_ITERATION COLONY_ROLE COLONY_TASK COLONY_SLOT COLONY_INBOX
    COLONY_PORT COLONY_PORTS COLONY_REPORT"""
_SURROUNDING_SESSION = """CLAUDECODE CLAUDE_PID CLAUDE_PROJECT_DIR CLAUDE_ENV_FILE CLAUDE_EFFORT
    CLAUDE_CODE_ENTRYPOINT CLAUDE_CODE_SSE_PORT CLAUDE_CODE_SESSION_ID CLAUDE_CODE_CHILD_SESSION
    CLAUDE_CODE_EXECPATH CLAUDE_CODE_TMPDIR CLAUDE_TMPDIR CLAUDE_CODE_SUBPROCESS_ENV_SCRUB
    CLAUDE_CODE_MESSAGING_SOCKET CLAUDE_CODE_MESSAGING_TOKEN CLAUDE_AGENT_SDK_VERSION AI_AGENT
    SANDBOX_RUNTIME CODEX_SANDBOX CODEX_SANDBOX_NETWORK_DISABLED CODEX_THREAD_ID CODEX_SESSION_ID
    CODEX_CI CODEX_INTERNAL_ORIGINATOR_OVERRIDE CODEX_PERMISSION_PROFILE CODEX_TOOL_CALL_ID
    CLAUDE_CODE_CHILD_NOTES_DIR CLAUDE_CODE_SESSION_ATTENDED
    CLAUDE_CODE_STARTER_READS_FOLDER_SETTINGS"""
DROPPED = frozenset(f"{_GIT_LOCATIONS} {_ITERATION} {_SURROUNDING_SESSION} OLDPWD".split())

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


def inherited(settings: Settings, keys: Collection[str] = ()) -> dict[str, str]:
    """Colony's own environment, with no model key but `keys`."""
    dropped = DROPPED | (set(model_keys(settings)) - set(keys))
    return {name: value for name, value in os.environ.items() if name not in dropped}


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
