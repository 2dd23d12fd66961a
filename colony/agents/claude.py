"""How to start Claude Code, confined and with the user's login."""

import json
import os
import shlex
import shutil
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from colony.agents import environment, host, logins, placeholders
from colony.agents.adapter import Launch, TurnSpec, executable
from colony.agents.box import TMP, Access, Box
from colony.agents.claude_events import UPDATE, ClaudeEvents
from colony.agents.instructions import CLAUDE_FILES, project_instructions
from colony.agents.sandbox import OR_NO_SANDBOX, TRIAL, bubblewrap, check_confinement
from colony.errors import ColonyError
from colony.files import write_atomic

INSTALL = "Install it with `npm install -g @anthropic-ai/claude-code`, or use another --agent."

_AT_THE_TOP = """.bash_profile .bashrc .gitconfig .gitmodules .idea .mcp.json .profile .ripgreprc
    .vscode .zprofile .zshrc"""
_IN_ITS_FOLDER = """.cc-writes agents commands hooks launch.json loop.md output-styles routines
    scheduled_tasks.json settings.json settings.local.json skills workflows"""
PLACEHOLDERS = (*_AT_THE_TOP.split(), *(f".claude/{name}" for name in _IN_ITS_FOLDER.split()))
"""Empty files and folders that Claude's sandbox puts in the worktree while a command runs."""

_EXPORTS, _INSTRUCTIONS = ".colony-environment.sh", ".colony-instructions.md"
# What --restricted would drop from the user's settings, and a login or an endpoint needs.
_USER_SETTINGS = """apiKeyHelper awsAuthRefresh awsCredentialExport gcpAuthRefresh forceLoginMethod
    forceLoginOrgUUID model modelOverrides effortLevel"""
_PAID_BY_USE = """ANTHROPIC_AUTH_TOKEN CLAUDE_CODE_USE_BEDROCK CLAUDE_CODE_USE_VERTEX
    CLAUDE_CODE_USE_FOUNDRY"""


class Claude(ClaudeEvents):
    reports = frozenset({"cost", "tokens", "quota"})

    def check(self, box: Box) -> str:
        env, _ = _environments(box)
        version = host.version(executable("claude", box, INSTALL), env, UPDATE)
        if box.enabled and sys.platform == "linux":
            needed = ["bwrap"] if _wrapped(box) else ["bwrap", "socat"]
            if missing := [name for name in needed if not shutil.which(name)]:
                raise ColonyError(
                    f"Claude's sandbox needs {' and '.join(missing)}.",
                    f"Run `apt install bubblewrap socat` or the like. {OR_NO_SANDBOX}",
                )
            # The namespaces that Claude asks for; it exits 0 when it cannot have them.
            env["TMPDIR"] = str(box.scratch)
            trial = bubblewrap(["/bin/sh", "-c", TRIAL], box, env, box.access())
            extra = [] if _wrapped(box) else ["--unshare-user", "--unshare-net"]
            check_confinement([trial[0], *extra, *trial[1:]], box, env)
        return version

    @contextmanager
    def launch(self, spec: TurnSpec, box: Box) -> Iterator[Launch]:
        env, for_commands = _environments(box)
        self.expects_sandbox = box.enabled and not _wrapped(box)
        self.may_subscribe = not any(map(env.get, _PAID_BY_USE.split()))
        argv = [*executable("claude", box, INSTALL), *_options(spec, box)]
        if instructions := project_instructions(box.worktree, CLAUDE_FILES):
            argv += ["--append-system-prompt-file", _note(box, _INSTRUCTIONS, instructions)]
        exports = [f"export {name}={shlex.quote(value)}" for name, value in for_commands.items()]
        exports.append(f"unset {shlex.join(logins.model_keys(box.settings))}")
        env["CLAUDE_ENV_FILE"] = _note(box, _EXPORTS, "\n".join(exports))
        # Where the job needs to see Claude's usual folder, it is read-only, and no command can run.
        if box.enabled and TMP / f"claude-{os.getuid()}" in box.needed_in_tmp(argv, env):
            env["CLAUDE_CODE_TMPDIR"] = str(TMP / f"colony-{os.getuid()}")
        if _wrapped(box):
            argv = _wrap(argv, box, env)
        elif box.enabled:
            with suppress(OSError):
                logins.claude_home().mkdir(mode=0o700, exist_ok=True)
            argv = host.with_private_tmp(argv, box, env, logins.claude_home(), _own_folder(box))
        with placeholders.tidying(box, [*PLACEHOLDERS, ".claude"]):
            yield Launch(argv, env, signal.SIGINT)  # After SIGINT it still reports its cost.


def _own_folder(box: Box) -> dict[Path, Access]:
    """Below a writable folder, Claude's folder gets placeholders too, and other turns remove them.

    So each turn has its own, with what is there now. Not if a login is: renewing it takes a lock
    there, which every turn must see.
    """
    home = logins.claude_home()
    exposed = any(map(home.is_relative_to, (TMP, *box.writable_folders())))
    if not exposed or not home.is_dir() or (home / ".credentials.json").exists():
        return {}
    return {home: "empty", **dict.fromkeys(home.iterdir(), "write")}


def _wrapped(box: Box) -> bool:
    """Claude's sandbox on Linux cannot reach this machine's services, so Colony's replaces it."""
    sandbox = box.settings.sandbox
    wanted = sandbox.local_services and sandbox.network is True
    return box.enabled and wanted and sys.platform == "linux"


def _wrap(argv: list[str], box: Box, env: dict[str, str]) -> list[str]:
    """Its folder is a throwaway, so that no command can leave a hook there. The login is real."""
    home = logins.claude_home()
    home.mkdir(mode=0o700, exist_ok=True)
    access: dict[Path, Access] = {
        path: allowed
        for path, allowed in box.access().items()
        if home not in path.parents or allowed != "none"
    }
    access |= {home: "empty", home / "local": "read", home / ".credentials.json": "write"}
    access |= dict.fromkeys([home / ".claude.json", Path.home().resolve() / ".claude.json"], "read")
    return bubblewrap(argv, box, env, access)


def _environments(box: Box) -> tuple[dict[str, str], dict[str, str]]:
    env, for_commands = host.environments(box, logins.CLAUDE_KEYS)
    user = logins.section(logins.claude_settings(), "env")
    env |= {name: str(value) for name, value in user.items() if name not in environment.DROPPED}
    for name in ("TMPDIR", "TMP", "TEMP", "CLAUDE_CODE_RETRY_WATCHDOG"):
        env.pop(name, None)  # Its sockets go in /tmp, since their paths must be short.
    # A long test run stays in the foreground, where it counts as work and ends with the turn.
    env["CLAUDE_CODE_DISABLE_BACKGROUND_TASKS"] = "1"
    milliseconds = str(int(box.settings.limits.iteration_seconds * 1000) + 10_000)
    env.setdefault("BASH_MAX_TIMEOUT_MS", milliseconds)
    env.setdefault("BASH_DEFAULT_TIMEOUT_MS", str(min(int(milliseconds), 1_800_000)))
    return env, for_commands


def _options(spec: TurnSpec, box: Box) -> list[str]:
    user = logins.claude_settings()
    settings = {name: user[name] for name in _USER_SETTINGS.split() if name in user}
    settings["permissions"] = {"deny": logins.section(user, "permissions").get("deny", [])}
    if box.enabled and not _wrapped(box):
        settings["sandbox"] = _sandbox(box)
    options = ["--print", "--output-format", "stream-json", "--verbose", "--no-session-persistence"]
    options += ["--restricted", "--strict-mcp-config", "--settings", json.dumps(settings)]
    options += ["--tools", "Bash,Read,Edit,Write,Glob,Grep", "--allowedTools", "Bash"]
    options += ["--add-dir", str(box.scratch)]
    options += ["--permission-mode", "acceptEdits", "--permission-prompts", "none"]
    options += ["--include-partial-messages"]
    chosen = {"--model": spec.model, "--effort": spec.effort, "--max-budget-usd": spec.max_cost}
    return options + [f"{name}={value}" for name, value in chosen.items() if value is not None]


def _sandbox(box: Box) -> dict[str, object]:
    access = host.command_access(box, logins.claude_home())
    paths = {kind: [p for p in access if access[p] == kind] for kind in ("write", "read", "none")}
    # Here a denial beats a grant below it, and it is needed only below a grant.
    grants = box.writable_folders()
    denied = [
        path
        for path in paths["read"]
        if any(map(path.is_relative_to, grants)) or not any(path in g.parents for g in grants)
    ]
    denied.append(box.scratch.resolve() / _EXPORTS)  # Claude reads it from outside the sandbox.
    network = box.settings.sandbox.network
    return {
        "enabled": True,
        "failIfUnavailable": True,
        "allowUnsandboxedCommands": False,
        "filesystem": {
            "allowWrite": list(map(str, paths["write"])),
            "denyWrite": list(map(str, denied)),
            "denyRead": list(map(str, paths["none"])),
        },
        "network": {
            "allowedDomains": ["*"] if network is True else network or [],
            "allowLocalBinding": True,
        },
        "credentials": {
            "envVars": [{"name": name, "mode": "deny"} for name in logins.model_keys(box.settings)]
        },
    }


def _note(box: Box, name: str, text: str) -> str:
    path = box.scratch / name
    write_atomic(path, text.encode(errors="surrogateescape"), durable=False, mode=0o600)
    return str(path)
