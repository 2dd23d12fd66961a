"""Finds an agent's adapter by name, and gathers what all the adapters declare.

The CLIs that have an adapter are listed in `settings.AGENT_CLIS`.
"""

import pkgutil

from colony.agents.adapter import Adapter
from colony.agents.command import Command
from colony.errors import ColonyError
from colony.sandbox.environment import Withheld
from colony.sandbox.sandbox import Sandbox
from colony.settings import AGENT_CLIS, Settings

OTHER_KEYS = ("GEMINI_API_KEY", "OPENROUTER_API_KEY")
"""Well-known model keys that no adapter declares."""


def adapter(name: str, settings: Settings) -> Adapter:
    """Returns a new adapter for the agent, which serves one turn."""
    check_name(name, settings)
    return _built_in(name) if is_built_in(name) else Command(name)


def is_built_in(name: str) -> bool:
    """Returns whether the agent has its own adapter, and is not just a command in colony.toml."""
    return name in AGENT_CLIS


def check_name(name: str, settings: Settings) -> None:
    """Raises unless the name is that of a built-in agent or of one in colony.toml."""
    if problem := settings.unknown_agent(name):
        raise ColonyError(problem)


def check_agent(name: str, sandbox: Sandbox) -> str:
    """Returns the agent's version line, or raises if it or its sandbox cannot run."""
    return adapter(name, sandbox.settings).check(sandbox)


def reports(name: str, settings: Settings) -> frozenset[str]:
    """Returns which of "cost", "tokens" and "quota" the agent reports, and so can be capped."""
    return adapter(name, settings).reports


def agent_notes(name: str, sandbox: Sandbox) -> list[str]:
    """Returns what `colony doctor` should say about this agent in this sandbox."""
    return _built_in(name).notes(sandbox) if is_built_in(name) else []


def placeholders() -> list[str]:
    """Returns the empty files that any CLI's sandbox may leave in a worktree."""
    return [path for cli in map(_built_in, AGENT_CLIS) for path in cli.placeholders]


def withheld(settings: Settings) -> Withheld:
    """Returns the keys, logins and session variables of every agent, in use in this run or not."""
    clis = [_built_in(name) for name in AGENT_CLIS]
    keys = set(OTHER_KEYS)
    keys.update(key for cli in clis for key in cli.key_variables())
    keys.update(key for agent in settings.agents.values() for key in agent.keys)
    return Withheld(
        key_variables=tuple(sorted(keys)),
        session_variables=tuple(name for cli in clis for name in cli.session_variables),
        login_files=tuple(path for cli in clis for path in cli.login_files()),
        login_folders=tuple(path for cli in clis for path in cli.login_folders()),
    )


def _built_in(name: str) -> Adapter:
    adapter_class: type[Adapter] = pkgutil.resolve_name(AGENT_CLIS[name])
    return adapter_class(name)
