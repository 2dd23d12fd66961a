"""What a turn takes from the user's own set-up of Claude: login, settings, rules and servers."""

import os
import re
import shlex
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from colony.agents import cli_sandbox
from colony.agents.adapter import Login, section
from colony.errors import ColonyError
from colony.sandbox.sandbox import Sandbox
from colony.sandbox.secrets import read_table

KEYS = (
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "ANTHROPIC_AWS_API_KEY",
    "ANTHROPIC_CUSTOM_HEADERS",
    "ANTHROPIC_FOUNDRY_API_KEY",
    "AWS_BEARER_TOKEN_BEDROCK",
    "CLAUDE_CODE_OAUTH_TOKEN",
    "CLAUDE_CODE_OAUTH_REFRESH_TOKEN",
)
SERVER_VARIABLE = "COLONY_MCP_SERVER"
"""Set for an allowed MCP server, to tell it from a command."""
_CLOUDS = {
    "CLAUDE_CODE_USE_BEDROCK": "Amazon Bedrock",
    "CLAUDE_CODE_USE_MANTLE": "Amazon Bedrock",
    "CLAUDE_CODE_USE_ANTHROPIC_AWS": "AWS",
    "CLAUDE_CODE_USE_VERTEX": "Google Vertex AI",
    "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD": "Google Cloud",
    "CLAUDE_CODE_USE_FOUNDRY": "Microsoft Foundry",
}
_HELPERS = """apiKeyHelper customHeadersHelper proxyAuthHelper awsAuthRefresh awsCredentialExport
    gcpAuthRefresh"""
_LOGIN_SETTINGS = "forceLoginMethod forceLoginOrgUUID modelOverrides skipWebFetchPreflight"
_MODEL_SETTINGS = """model fallbackModel effortLevel maxEffortLevel modelSettings
    alwaysThinkingEnabled autoCompactWindow language"""
_FROM_THE_TOP = re.compile(r"^(Read|Edit)\(/(?!/)")


def home() -> Path:
    """Returns the folder of the user's settings and login."""
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude").resolve()


@dataclass(frozen=True)
class Config:
    """The user's set-up, which `--restricted` keeps Claude from reading for itself."""

    folder: Path
    env: Mapping[str, str]
    """Claude's own environment."""
    for_commands: Mapping[str, str]
    """The variables to set for its commands."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    """The settings that are passed on. None of them grants a permission."""
    deny: tuple[str, ...] = ()
    """Permission rules that refuse a tool call."""

    @classmethod
    def read(cls, sandbox: Sandbox) -> "Config":
        """Reads the set-up from Claude's folder and the user's checkout, which no agent writes."""
        user = read_table(home() / "settings.json")
        project = [
            read_table(sandbox.checkout / ".claude" / name)
            for name in ("settings.json", "settings.local.json")
        ]
        env, for_commands = cli_sandbox.environments(sandbox, KEYS)
        misleading = sandbox.withheld.is_misleading
        env |= {name: str(v) for name, v in section(user, "env").items() if not misleading(name)}
        if _is_declined(env.get("ANTHROPIC_API_KEY", "")):
            del env["ANTHROPIC_API_KEY"]
        settings = {name: user[name] for name in _LOGIN_SETTINGS.split() if name in user}
        for table in (user, *project):
            settings |= {name: table[name] for name in _MODEL_SETTINGS.split() if name in table}
        # In the worktree, a helper such as `npx …` or `./key.sh` would run an agent's code.
        enter = f"cd {shlex.quote(str(sandbox.checkout))} || exit; "
        settings |= {name: f"{enter}{user[name]}" for name in _HELPERS.split() if user.get(name)}
        deny = [rule for table in (user, *project) for rule in _deny_rules(table, sandbox)]
        # A cluster worker's checkout has no source files, so the worktree's rules stand in. An
        # agent can write those, so the ones that make an exception are left out.
        in_worktree = sandbox.worktree.resolve() / ".claude/settings.json"
        if not project[0] and in_worktree.is_file() and in_worktree == in_worktree.resolve():
            deny += [r for r in _deny_rules(read_table(in_worktree), sandbox) if "(!" not in r]
        return cls(home(), env, for_commands, settings, tuple(dict.fromkeys(deny)))

    def login(self) -> Login | None:
        """Returns the login that Claude will choose, or None if there is none in the usual places.

        It reads files, since `claude auth status` can begin to renew a login and then lose it.
        """
        for variable, cloud in _CLOUDS.items():
            if self.env.get(variable, "").lower() in ("1", "true", "yes", "on"):
                return Login(f"your {cloud} account", billed=True)
        for variable in ("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY"):
            if self.env.get(variable):
                return Login(f"the key in {variable}", billed=True)
        if "apiKeyHelper" in self.settings:
            return Login("the key from Claude's apiKeyHelper", billed=True)
        if self.env.get("CLAUDE_CODE_OAUTH_TOKEN"):
            return Login("the Claude subscription in CLAUDE_CODE_OAUTH_TOKEN", billed=False)
        state = _state()
        saved = section(read_table(self.folder / ".credentials.json"), "claudeAiOauth")
        if "user:inference" in (saved.get("scopes") or ()):
            return Login("your Claude subscription", billed=False)
        if state.get("primaryApiKey"):
            return Login("your Claude Console account", billed=True)
        # macOS keeps the login in the Keychain, and the account beside the settings.
        account = section(state, "oauthAccount")
        if sys.platform != "darwin" or not account:
            return None
        if account.get("workspaceRole"):  # Only the Console has workspaces.
            return Login("your Claude Console account", billed=True)
        return Login("your Claude subscription", billed=False)


def mcp_servers(agent: str, sandbox: Sandbox) -> dict[str, dict[str, Any]]:
    """Returns the servers that `agents.NAME.mcp_servers` allows. Raises if one is unknown."""
    asked = sandbox.settings.agents.get(agent)
    names = asked.mcp_servers if asked else []
    if not names:
        return {}
    state, checkout = _state(), sandbox.checkout
    local = section(section(state, "projects"), str(checkout.resolve()))
    known: dict[str, Any] = {}
    # The user's own definitions go last, so that no merged change can redefine one of them.
    for table in (read_table(checkout / ".mcp.json"), state, local):
        known |= section(table, "mcpServers")
    if unknown := [name for name in names if not section(known, name)]:
        raise ColonyError(
            f"Claude has no MCP server named {', '.join(unknown)}. "
            f"It has: {', '.join(known) or 'none'}.",
            f"Add it with `claude mcp add`, or correct agents.{agent}.mcp_servers in colony.toml.",
        )
    return {name: _started_in(checkout, known[name]) for name in names}


def _started_in(folder: Path, server: dict[str, Any]) -> dict[str, Any]:
    """Returns the server with its programs started in `folder`, and so not in the worktree."""
    if helper := server.get("headersHelper"):
        server = server | {"headersHelper": f"cd {shlex.quote(str(folder))} || exit; {helper}"}
    if "command" not in server:
        return server
    script = 'cd "$0" && CLAUDE_PROJECT_DIR=$0 exec "$@"'
    arguments = ["-c", script, str(folder), server["command"], *(server.get("args") or ())]
    env = section(server, "env") | {SERVER_VARIABLE: "1"}
    return server | {"command": "/bin/sh", "args": arguments, "env": env}


def _state() -> dict[str, Any]:
    """Returns Claude's `.claude.json`, which has its account, projects and MCP servers."""
    folder = home() if os.environ.get("CLAUDE_CONFIG_DIR") else Path.home()
    return read_table(folder / ".claude.json")


def _is_declined(key: str) -> bool:
    """Returns whether the user has told Claude not to use this key. `--print` ignores that."""
    if not key:
        return False
    answers, ending = section(_state(), "customApiKeyResponses"), key.strip()[-20:]
    declined, approved = (answers.get(name) or () for name in ("rejected", "approved"))
    return ending in declined and ending not in approved


def _deny_rules(settings: dict[str, Any], sandbox: Sandbox) -> list[str]:
    """Returns the deny rules, with those for the user's checkout applied to the worktree too."""
    listed = section(settings, "permissions").get("deny")
    rules = [rule for rule in listed if isinstance(rule, str)] if isinstance(listed, list) else []
    top = f"(/{sandbox.worktree.resolve()}/"
    rules = [_FROM_THE_TOP.sub(lambda match: match[1] + top, rule) for rule in rules]
    checkout = f"(/{sandbox.checkout}/"
    spelled_out = [rule.replace("(~/", f"(/{Path.home()}/", 1) for rule in rules]
    return rules + [rule.replace(checkout, top, 1) for rule in spelled_out if checkout in rule]
