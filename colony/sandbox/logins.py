"""Where the agent CLIs keep their settings and keys. Damaged files are theirs to report."""

import json
import os
import tomllib
from pathlib import Path
from typing import Any

from colony.settings import Settings

CLAUDE_KEYS = (
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "ANTHROPIC_CUSTOM_HEADERS",
    "ANTHROPIC_FOUNDRY_API_KEY",
    "AWS_BEARER_TOKEN_BEDROCK",
    "CLAUDE_CODE_OAUTH_TOKEN",
    "CLAUDE_CODE_OAUTH_REFRESH_TOKEN",
)
CODEX_KEYS = ("OPENAI_API_KEY", "CODEX_API_KEY", "CODEX_ACCESS_TOKEN", "AZURE_OPENAI_API_KEY")
OTHER_KEYS = ("GEMINI_API_KEY", "OPENROUTER_API_KEY")


def codex_home() -> Path:
    return Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex").resolve()


def claude_home() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude").resolve()


def read_table(path: Path) -> dict[str, Any]:
    parse = tomllib.loads if path.suffix == ".toml" else json.loads
    try:
        table = parse(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError):
        return {}
    return table if isinstance(table, dict) else {}


def section(table: dict[str, Any], name: str) -> dict[str, Any]:
    return inner if isinstance(inner := table.get(name), dict) else {}


def codex_config() -> dict[str, Any]:
    return read_table(codex_home() / "config.toml")


def claude_settings() -> dict[str, Any]:
    return read_table(claude_home() / "settings.json")


def codex_keys() -> list[str]:
    names = list(CODEX_KEYS)
    providers = section(codex_config(), "model_providers")
    for provider in (section(providers, name) for name in providers):
        names += [provider.get("env_key", ""), *section(provider, "env_http_headers").values()]
    return [name for name in names if name and isinstance(name, str)]


def model_keys(settings: Settings) -> list[str]:
    """The environment variables that hold a key to a model."""
    named = [name for agent in settings.agents.values() for name in agent.keys]
    return sorted({*CLAUDE_KEYS, *codex_keys(), *OTHER_KEYS, *named})


def login_files() -> list[Path]:
    """The files in which a login or a key may be kept."""
    codex, claude = codex_home(), claude_home()
    return [
        codex / "auth.json",
        codex / ".credentials.json",
        codex / "config.toml",
        claude / ".credentials.json",
        claude / "settings.json",
        claude / ".claude.json",
        Path.home().resolve() / ".claude.json",
    ]


def login_copies() -> list[Path]:
    """Folders in which the CLIs keep copies of their environment and their login files."""
    return [codex_home() / "shell_snapshots", claude_home() / "backups"]
