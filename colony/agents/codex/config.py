"""Reads the user's own set-up of Codex: its settings, its login and its skills."""

import os
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import reduce
from itertools import pairwise
from pathlib import Path
from typing import Any

from colony.agents.adapter import Login, section
from colony.errors import ColonyError
from colony.sandbox.process import probe
from colony.sandbox.secrets import assignments, read_table

Table = dict[str, Any]

SYSTEM_FILES = (Path("/etc/codex/config.toml"), Path("/etc/codex/managed_config.toml"))
_LOCAL_PROVIDERS = ("ollama", "lmstudio")
_PROFILE = ("-p", "--profile")
# What `codex login status` may say. The first that it says decides.
_STORED_LOGINS = {
    "Bedrock": Login("your AWS account", billed=True),
    "API key": Login("the API key that `codex login` stored", billed=True),
    "ChatGPT": Login("your ChatGPT subscription", billed=False),
}


def codex_home() -> Path:
    """Returns the folder of Codex's settings, login and sessions."""
    return Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex").resolve()


def settings_files() -> list[Path]:
    """Returns the user's config.toml, and the file of each profile."""
    return [codex_home() / "config.toml", *sorted(codex_home().glob("*.config.toml"))]


def user_settings(command: Sequence[str]) -> Table:
    """Returns the settings that Codex has when it is started by this command."""
    profiles = [f"{name}.config.toml" for name in _values_of(_PROFILE, command)]
    own = [codex_home() / name for name in ("config.toml", *profiles)]
    layers = [read_table(path) for path in (SYSTEM_FILES[0], *own)]
    layers += map(_override, _values_of(("-c", "--config"), command))
    return reduce(_merged, [*layers, read_table(SYSTEM_FILES[1])])


def provider_keys() -> Iterator[str]:
    """Yields the variables from which any configured provider takes a key."""
    for path in (*SYSTEM_FILES, *settings_files()):
        providers = section(read_table(path), "model_providers")
        for provider in (section(providers, name) for name in providers):
            names = [provider.get("env_key"), *section(provider, "env_http_headers").values()]
            yield from (name for name in names if name and isinstance(name, str))


def chosen_provider(settings: Table) -> tuple[str, Table]:
    """Returns the name of the model's provider, and its settings."""
    name = str(settings.get("model_provider", "openai"))
    if name == "openai":
        return name, {"requires_openai_auth": True, "supports_websockets": True}
    return name, section(section(settings, "model_providers"), name)


def find_login(command: Sequence[str], env: Mapping[str, str]) -> Login | None:
    """Returns the login that `codex exec` would use, or raises if it has none."""
    name, provider = chosen_provider(user_settings(command))
    variables = {**env, **dict(assignments(codex_home() / ".env"))}
    if name in _LOCAL_PROVIDERS or "--oss" in command:
        return Login("nobody: the model is local", billed=False)
    if key := provider.get("env_key"):
        if not variables.get(key):
            cause = f"Codex's provider {name} needs {key}, which is not set."
            raise ColonyError(cause, "Set that variable, or choose another agent with --agent.")
        return Login(f"the key in {key}", billed=True)
    if not provider.get("requires_openai_auth"):
        return Login(f"your account with the provider {name}", billed=True)
    # `codex login status` overlooks the first of these keys, and sends the second to be checked.
    for key in ("CODEX_API_KEY", "CODEX_ACCESS_TOKEN"):
        if env.get(key):
            return Login(f"the key in {key}", billed=True)
    _, said = probe([*_without_profile(command), "login", "status"], Path("/"), env)
    if "Not logged in" in said:
        fix = "Run `codex login`, or choose another agent with --agent."
        if env.get("OPENAI_API_KEY"):
            fix += " Codex ignores OPENAI_API_KEY: to pay with that key, set CODEX_API_KEY to it."
        raise ColonyError("Codex is not logged in.", fix)
    return next((login for words, login in _STORED_LOGINS.items() if words in said), None)


def skill_folders() -> list[Path]:
    """Returns the folders of the user's own skills, and where the links among those lead."""
    roots = [codex_home() / "skills", Path.home() / ".agents/skills"]
    linked = [file.parent for root in roots for file in root.glob("*/SKILL.md")]
    return [*roots, *(path.resolve() for path in linked if path.is_symlink())]


def _values_of(options: Sequence[str], command: Sequence[str]) -> list[str]:
    """Returns the value that follows each use of one of these options in the command."""
    return [value for option, value in pairwise(_words(command)) if option in options]


def _without_profile(command: Sequence[str]) -> list[str]:
    """Returns the command without its profile, which `codex login` refuses."""
    pairs = pairwise(["", *_words(command)])
    return [word for before, word in pairs if before not in _PROFILE and word not in _PROFILE]


def _words(command: Sequence[str]) -> list[str]:
    """Returns the command with each `--option=value` as two words."""
    return [part for word in command for part in word.split("=", 1 if word[:2] == "--" else 0)]


def _override(assignment: str) -> Table:
    """Returns the table that `-c KEY=VALUE` stands for. A value that is not TOML is a string."""
    key, _, value = assignment.partition("=")
    table: Any = value
    with suppress(ValueError):
        table = tomllib.loads(f"value = {value}")["value"]
    for name in reversed(key.strip().split(".")):
        table = {name: table}
    return dict(table)


def _merged(lower: Table, upper: Table) -> Table:
    return lower | {
        key: _merged(section(lower, key), value) if isinstance(value, dict) else value
        for key, value in upper.items()
    }
