"""Builds Claude's command line, so that its commands and tools keep to the job's sandbox."""

import json
import os
import re
import shlex
import signal
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from colony.agents import cli_sandbox
from colony.agents.adapter import Launch, TurnSpec
from colony.agents.claude import approve, sessions
from colony.agents.claude.config import SERVER_VARIABLE, Config, mcp_servers
from colony.agents.claude.instructions import Instructions
from colony.git import folders
from colony.sandbox import placeholders
from colony.sandbox.access import Access
from colony.sandbox.backends import bubblewrap
from colony.sandbox.environment import leads_to_credential
from colony.sandbox.registries import PROXY_VARIABLE
from colony.sandbox.sandbox import TMP, Sandbox
from colony.sensors.toolchains.registry import declared

COMMAND_SECONDS = 300
"""How long a command may run, unless the model asks for longer."""
PRIVATE = "colony"
"""The folder, in Claude's own, for a turn's files that hold secrets."""

# Empty files and folders that Claude's sandbox puts in the worktree while a command runs.
_AT_THE_TOP = """.bash_profile .bashrc .gitconfig .gitmodules .idea .mcp.json .profile .ripgreprc
    .vscode .zprofile .zshrc"""
_IN_ITS_FOLDER = """.cc-writes agents commands hooks launch.json loop.md output-styles routines
    scheduled_tasks.json settings.json settings.local.json skills workflows"""
PLACEHOLDERS = (*_AT_THE_TOP.split(), *(f".claude/{name}" for name in _IN_ITS_FOLDER.split()))

_OPTIONS = """--print --output-format stream-json --verbose --include-partial-messages
    --restricted --strict-mcp-config --permission-mode acceptEdits --permission-prompts none"""
_FILE_TOOLS = ("Read", "Edit", "Write", "NotebookEdit", "Glob", "Grep")
_EXPLAIN_STASH = """function git {
    command git "$@" && return
    set -- "$?" "$*"
    case " $2 " in *" stash "*) echo >&2 "git stash cannot work here, since .git is read-only. \
To set changes aside: git diff > \\$TMPDIR/p && git apply -R \\$TMPDIR/p" ;; esac
    return "$1"
}"""


def uses_own_sandbox(sandbox: Sandbox) -> bool:
    """Returns whether Claude's own sandbox confines its commands.

    On Linux that sandbox cuts off local services, so a job that may reach them gets Colony's.
    """
    asked = sandbox.settings.sandbox
    services = asked.local_services and asked.network is True and sys.platform == "linux"
    return sandbox.enabled and not services


@contextmanager
def prepare(
    command: list[str], spec: TurnSpec, sandbox: Sandbox, config: Config, *, bare: bool = False
) -> Iterator[Launch]:
    """Yields the launch of a turn. A `bare` one has no instructions, skills or MCP servers."""
    # What Claude reads from outside the sandbox goes where no command or tool can write.
    files = sandbox.scratch.resolve().with_name("claude")
    folders.delete(files)
    files.mkdir(parents=True, mode=0o700)
    sandbox = replace(sandbox, read_only=(*sandbox.read_only, files))
    with suppress(OSError):
        config.folder.mkdir(mode=0o700, exist_ok=True)
    with ExitStack() as stack:
        stack.callback(folders.delete, files)
        servers = {} if bare else mcp_servers(spec.agent, sandbox)
        argv = [*command, *_OPTIONS.split(), *_tool_options(sandbox, config, servers, files)]
        argv += stack.enter_context(sessions.options(config.folder, spec.conversation))
        if servers:
            argv += ["--mcp-config", stack.enter_context(_private_file(config, servers))]
        if not bare:
            argv += _instruction_options(Instructions(sandbox, config.folder), files)
        argv += ["--settings", json.dumps(settings(sandbox, config))]
        for folder in filter(None, (sandbox.scratch, sandbox.temporary, files)):
            argv += ["--add-dir", str(folder)]
        asked = {"--model": spec.model, "--effort": spec.effort, "--max-budget-usd": spec.max_cost}
        argv += [f"{name}={value}" for name, value in asked.items() if value is not None]
        env = _environment(sandbox, config)
        env["CLAUDE_ENV_FILE"] = _write(files / "environment.sh", _exports(sandbox, config, files))
        if sandbox.enabled:
            # Where the job needs to see Claude's usual folder, it is read-only, and nothing runs.
            if TMP / f"claude-{os.getuid()}" in sandbox.needed_in_tmp(argv, env):
                env["CLAUDE_CODE_TMPDIR"] = str(TMP / f"colony-{os.getuid()}")
            if not uses_own_sandbox(sandbox):
                env |= _in_colony_sandbox(sandbox, config, files, env)
            mounts = _private_home(sandbox, config.folder) if uses_own_sandbox(sandbox) else {}
            if spec.conversation and spec.conversation.is_relative_to(TMP):
                mounts = {**mounts, spec.conversation: "write"}
            argv = cli_sandbox.with_private_tmp(argv, sandbox, env, config.folder, mounts)
        stack.enter_context(placeholders.tidying(sandbox, [*PLACEHOLDERS, ".claude"]))
        stack.callback(_tidy_checkout, sandbox)
        yield Launch(argv, env, signal.SIGINT)  # After SIGINT it still reports its cost.


def settings(sandbox: Sandbox, config: Config) -> dict[str, Any]:
    """Returns all the settings of a turn."""
    own = [folder.resolve() for folder in sandbox.own_folders()]
    hook = shlex.join([sys.executable, "-I", "-S", approve.__file__, *map(str, own)])
    asking = {"matcher": "Bash|Edit|Write|NotebookEdit"}
    result = {
        **config.settings,
        "autoMemoryEnabled": False,
        "permissions": {"deny": [rule for rule in config.deny if not _names_packages(rule)]},
        "hooks": {
            "PermissionRequest": [asking | {"hooks": [{"type": "command", "command": hook}]}]
        },
    }
    if uses_own_sandbox(sandbox):
        result["sandbox"] = _sandbox_settings(sandbox, config)
    return result


def _tool_options(
    sandbox: Sandbox, config: Config, servers: Iterable[str], files: Path
) -> list[str]:
    """Returns the options that say which tools there are, and what they may do."""
    allowed = ["Bash", "Agent", "Skill"]
    # These reach further than any list: a search is not limited, and some sites are always open.
    if sandbox.settings.sandbox.network is True or not sandbox.enabled:
        allowed += ["WebSearch", "WebFetch"]
    options = ["--tools", ",".join([*_FILE_TOOLS, *allowed]), "--allowedTools", *allowed]
    options += [f"mcp__{re.sub(r'[^A-Za-z0-9_-]', '_', name)}" for name in servers]
    # An isolated subagent has git make a worktree, outside the sandbox, or runs in the cloud.
    denied = ["Agent(isolation:*)", *filter(_names_packages, config.deny)]
    own = [folder.resolve() for folder in sandbox.own_folders()]
    for path, access in (sandbox.access() if sandbox.enabled else {files: "read"}).items():
        if access != "write" and (path == files or any(top in path.parents for top in own)):
            pattern = re.sub(r"[][*?\\]", r"\\\g<0>", str(path))
            tools = ("Edit", "Read") if access == "none" else ("Edit",)
            denied += [f"{tool}(/{pattern}{below})" for tool in tools for below in ("", "/**")]
    return [*options, "--disallowedTools", *denied]


def _names_packages(rule: str) -> bool:
    """Returns whether a deny rule is for installed packages or build output, which commands need.

    Claude's sandbox hides from commands what a rule in its settings denies to the file tools.
    """
    needed = declared(lambda t: (*t.dependency_folders, *t.cache_folders, *t.build_output.values()))
    folder = rule.removesuffix(")").rstrip("*/").replace("(", "/").rpartition("/")[2]
    return rule.startswith(("Read(", "Edit(")) and folder in (*needed, "dist")


def _instruction_options(instructions: Instructions, files: Path) -> list[str]:
    """Writes the instructions and skills to `files`, and returns the options that load them."""
    options = []
    if text := instructions.text():
        file = _write(files / "instructions.md", text)
        options += ["--append-system-prompt-file", file]
        options += ["--append-subagent-system-prompt-file", file]
    if instructions.write_plugin(files / "user"):
        options += ["--plugin-dir", str(files / "user")]
    return options


def _environment(sandbox: Sandbox, config: Config) -> dict[str, str]:
    """Returns the environment of Claude's own process."""
    # A shell cannot unset a name that is no identifier, so such a credential is dropped here.
    env = {k: v for k, v in config.env.items() if k.isidentifier() or not leads_to_credential(k, v)}
    env.pop(SERVER_VARIABLE, None)
    for name in ("TMPDIR", "TMP", "TEMP"):
        env.pop(name, None)  # Its sockets go in /tmp, since their paths must be short.
    for name in ("CLAUDE_CODE_RETRY_WATCHDOG", "CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD"):
        env.pop(name, None)  # One sleeps out a usage limit, and one reads what agents can write.
    # A long test run stays in the foreground, where it counts as work and ends with the turn.
    env["CLAUDE_CODE_DISABLE_BACKGROUND_TASKS"] = "1"
    env["CLAUDE_CODE_DISABLE_IN_PROCESS_SHELL_READS"] = "1"
    longest = int(sandbox.settings.limits.iteration_seconds * 1000) + 10_000
    env.setdefault("BASH_MAX_TIMEOUT_MS", str(longest))
    env.setdefault("BASH_DEFAULT_TIMEOUT_MS", str(min(longest, COMMAND_SECONDS * 1000)))
    return env


def _withheld(sandbox: Sandbox, config: Config) -> list[str]:
    """Returns the variables that Claude may have and its commands may not."""
    # Its settings may add some that are not in Colony's environment.
    names = {name for name, value in config.env.items() if leads_to_credential(name, value)}
    names = {name for name in names if not sandbox.allows_variable(name)}
    return sorted(filter(str.isidentifier, names.union(sandbox.withheld_variables())))


def _exports(sandbox: Sandbox, config: Config, files: Path) -> str:
    """Returns the script that Claude runs before each command, in the command's shell."""

    def may_change(name: str) -> bool:
        """Returns False for a proxy variable, which Claude's sandbox sets to its own proxy."""
        return not (uses_own_sandbox(sandbox) and PROXY_VARIABLE.fullmatch(name))

    lines = [shlex.join(["unset", *filter(may_change, _withheld(sandbox, config))])]
    for name in filter(may_change, config.for_commands):
        lines.append(f"export {name}={shlex.quote(config.for_commands[name])}")
    if uses_own_sandbox(sandbox):
        setting = shlex.quote(placeholders.hide_from_git(sandbox, PLACEHOLDERS, files))
        earlier = '"${GIT_CONFIG_PARAMETERS:+$GIT_CONFIG_PARAMETERS }"'
        lines.append(f"export GIT_CONFIG_PARAMETERS={earlier}{setting}")
    return "\n".join([*lines, _EXPLAIN_STASH] if sandbox.enabled else lines)


def _sandbox_settings(sandbox: Sandbox, config: Config) -> dict[str, object]:
    """Returns the `sandbox` table of Claude's settings that enforces Colony's rules."""
    access = cli_sandbox.command_access(sandbox, config.folder)
    paths = {kind: [p for p in access if access[p] == kind] for kind in ("write", "read", "none")}
    # Here a denial beats a grant below it, and it is needed only below a grant.
    grants = sandbox.writable_folders()
    denied = [
        path
        for path in paths["read"]
        if any(map(path.is_relative_to, grants)) or not any(path in g.parents for g in grants)
    ]
    hidden = set(paths["none"])
    shown = [p for p in access if p not in hidden and hidden.intersection(p.parents)]
    asked = sandbox.settings.sandbox
    withheld = _withheld(sandbox, config)
    return {
        "enabled": True,
        "failIfUnavailable": True,
        "allowUnsandboxedCommands": False,
        "filesystem": {
            "allowWrite": list(map(str, paths["write"])),
            "denyWrite": list(map(str, denied)),
            "denyRead": list(map(str, paths["none"])),
            "allowRead": list(map(str, shown)),
        },
        "network": {
            "allowedDomains": ["*"] if asked.network is True else asked.network or [],
            "strictAllowlist": True,
            "allowLocalBinding": True,
            # Linux cannot allow sockets by path. There, the rules for files hide the user's.
            "allowAllUnixSockets": sys.platform == "linux",
            "allowUnixSockets": list(map(str, [*grants, *sandbox.readable_paths()])),
        },
        # On macOS, Go and pip check certificates through trustd, which may fetch from any host.
        "enableWeakerNetworkIsolation": sys.platform == "darwin" and asked.network is True,
        "credentials": {"envVars": [{"name": name, "mode": "deny"} for name in withheld]},
    }


def _in_colony_sandbox(
    sandbox: Sandbox, config: Config, files: Path, env: Mapping[str, str]
) -> dict[str, str]:
    """Returns the variables with which Claude starts each of its commands in bubblewrap.

    Claude itself stays outside, where it shares the lock for renewing its login with every other.
    """
    access = cli_sandbox.command_access(sandbox, config.folder)
    # Claude reads each command's output from there, so no command may leave a link in it.
    access[Path(env.get("CLAUDE_CODE_TMPDIR", TMP), f"claude-{os.getuid()}")] = "read"
    shell = ["/bin/sh", "-c", 'cd "$0" && exec /bin/bash --norc -c "$1"']
    confined = shlex.join(bubblewrap(shell, sandbox, {**env, **config.for_commands}, access))
    lines = ["#!/bin/sh", f'[ "${SERVER_VARIABLE}" ] && exec /bin/sh -c "$1"']
    lines += [shlex.join(["unset", *_withheld(sandbox, config)]), f'exec {confined} "$PWD" "$1"']
    _write(files / "confine", "\n".join(lines), 0o700)
    # The shell that starts it is outside, in the worktree. At level 2, bash reads no ~/.bashrc.
    outer = {"CLAUDE_CODE_SHELL": "/bin/bash", "SHLVL": "2"}
    return {"CLAUDE_CODE_SHELL_PREFIX": str(files / "confine"), **outer}


def _private_home(sandbox: Sandbox, home: Path) -> Mapping[Path, Access]:
    """Returns the mounts that give this turn its own view of Claude's folder, if it needs one.

    Below a writable folder, Claude's folder gets placeholders too, and other turns remove them. A
    folder with a login stays shared: renewing the login takes a lock there, which every turn must
    see.
    """
    exposed = any(map(home.is_relative_to, (TMP, *sandbox.writable_folders())))
    if not exposed or not home.is_dir() or (home / ".credentials.json").exists():
        return {}
    return {home: "empty", **dict.fromkeys(home.iterdir(), "write")}


@contextmanager
def _private_file(config: Config, servers: Mapping[str, object]) -> Iterator[str]:
    """Yields the path of a file that lists the MCP servers, and that no job can read."""
    (config.folder / PRIVATE).mkdir(mode=0o700, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", suffix=".json", dir=config.folder / PRIVATE) as file:
        json.dump({"mcpServers": servers}, file)
        file.flush()
        yield file.name


def _tidy_checkout(sandbox: Sandbox) -> None:
    """Removes the empty folder that Claude's sandbox makes in the repository's main checkout."""
    with suppress(OSError):
        (sandbox.git.parent / ".claude/.cc-writes").rmdir()
        (sandbox.git.parent / ".claude").rmdir()


def _write(path: Path, text: str, mode: int = 0o600) -> str:
    path.write_bytes(text.encode(errors="surrogateescape"))
    path.chmod(mode)
    return str(path)
