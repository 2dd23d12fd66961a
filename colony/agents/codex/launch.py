"""Builds the command line and environment with which Codex keeps to a job's sandbox."""

import secrets
import shutil
import tempfile
import threading
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from colony.agents import cli_sandbox
from colony.agents.adapter import section
from colony.agents.codex.config import Table, codex_home, skill_folders, user_settings
from colony.errors import ColonyError
from colony.git import folders
from colony.sandbox import home, placeholders
from colony.sandbox.access import Access, rule_for
from colony.sandbox.backends import CODEX_PLACEHOLDERS, toml
from colony.sandbox.codex_rules import SHARED_MEMORY, divide, filesystem_table
from colony.sandbox.environment import leads_to_credential
from colony.sandbox.process import probe
from colony.sandbox.sandbox import TMP, Sandbox
from colony.sandbox.secrets import read_table

_ALWAYS_HIDDEN = "/nonexistent/colony"
"""While any path is hidden, Codex keeps in its sandbox even a command that a rule allows."""
_PROJECT_KEYS = """model model_reasoning_effort model_reasoning_summary model_verbosity personality
    developer_instructions web_search"""
"""What is kept of a trusted project's config.toml."""
# Each of these would run or keep, outside the sandbox, something that an agent can write.
_TURNED_OFF = """features.hooks features.plugins features.apps
    features.skill_mcp_dependency_install memories.generate_memories"""


class Launcher:
    """Starts Codex's subcommands for one job."""

    def __init__(
        self,
        command: Sequence[str],
        sandbox: Sandbox,
        keys: Collection[str],
        servers: Sequence[str],
    ) -> None:
        self._command, self._servers = command, servers
        self.settings = user_settings(command)
        if unknown := sorted(set(servers).difference(section(self.settings, "mcp_servers"))):
            raise ColonyError(
                f"Codex has no MCP server named {', '.join(unknown)}.",
                "Add it with `codex mcp add`, or correct agents.codex.mcp_servers in colony.toml.",
            )
        hidden = sandbox.resolve_all(sandbox.settings.sandbox.hide)
        skills = [p for p in skill_folders() if not any(map(p.resolve().is_relative_to, hidden))]
        for made in (codex_home() / "tmp", codex_home() / "skills"):
            with suppress(OSError):  # Codex fills these as it starts, and a rule needs a folder.
                made.mkdir(parents=True, exist_ok=True)
        self._sandbox = replace(sandbox, needs=(*sandbox.needs, *skills))
        self._shown = [*skills, codex_home() / "tmp", *_installation(Path(command[0]))]
        # Codex takes this for the settings of a project that lies around the worktree.
        self._folder = sandbox.scratch.parent.resolve() / ".codex"
        self.env, self._for_commands = cli_sandbox.environments(self._sandbox, keys)

    @contextmanager
    def starting(self, subcommand: str, *arguments: str) -> Iterator[list[str]]:
        """Yields the command line of `codex exec` or `codex sandbox`, to run with `env`."""
        sandbox, around = self._sandbox, dict[Path, Access]()
        with self._own_folder():
            values = self._command_environment()
            if not sandbox.enabled:
                values["default_permissions"] = ":danger-full-access"
            else:
                rules = self._access()
                if rules.get(TMP) == "write":
                    in_tmp = sandbox.needed_in_tmp(self._command, self.env)
                    rules, around = divide(rules, sandbox.checkout.resolve(), in_tmp)
                else:
                    sandbox = replace(sandbox, writable=(*sandbox.writable, SHARED_MEMORY))
                values |= self._permissions(rules) | self._project() | self._mcp_servers()
                values |= dict.fromkeys(_TURNED_OFF.split(), False)
            argv = [*self._command, subcommand, *config_options(values), *arguments]
            if around and TMP in self._folder.parents:
                around[self._folder] = "write"
            with placeholders.sharing(sandbox, CODEX_PLACEHOLDERS):
                yield cli_sandbox.with_private_tmp(argv, sandbox, self.env, codex_home(), around)

    def delete_thread(self, thread: str, lock: ExitStack) -> None:
        """Deletes a thread from Codex's databases, which keep copies of its session file.

        This runs in the background, and releases the conversation's `lock` when it is done. A
        follow-up waits for that, since the session that it restores would be deleted too.
        """
        options = config_options(dict.fromkeys(_TURNED_OFF.split(), False))
        argv = [*self._command, "delete", *options, "--force", thread]
        # The turn's TMPDIR is about to be deleted.
        env = {name: value for name, value in self.env.items() if name != "TMPDIR"}

        def delete() -> None:
            with lock, suppress(ColonyError):
                probe(argv, Path("/"), env)

        threading.Thread(target=delete, name="codex delete", daemon=False).start()

    @contextmanager
    def _own_folder(self) -> Iterator[None]:
        """Makes, for the block, a folder that Codex can write and its commands cannot."""
        folders.delete(self._folder)
        for name in ("tmp", "mcp"):
            (self._folder / name).mkdir(parents=True)
        self.env["TMPDIR"] = str(self._folder / "tmp")
        try:
            yield
        finally:
            folders.delete(self._folder)

    def _command_environment(self) -> Table:
        """Returns the user's `shell_environment_policy`, extended with the job's variables."""
        policy = section(self.settings, "shell_environment_policy")
        filters = section(policy, "filters")
        wanted = [*policy.get("include_only", []), *(p for p in filters if filters[p] == "include")]
        unwanted = [*policy.get("exclude", []), *(p for p in filters if filters[p] == "exclude")]
        withheld = self._sandbox.withheld_variables()
        added = {name: str(value) for name, value in section(policy, "set").items()}
        names = [name for name in self.env if name not in withheld] + [
            name
            for name, value in added.items()
            if not leads_to_credential(name, value) or self._sandbox.allows_variable(name)
        ]
        if wanted:
            names = [n for n in names if any(fnmatchcase(n.upper(), p.upper()) for p in wanted)]
        ours = {
            "inherit": "all",
            "exclude": [*unwanted, *withheld],
            "set": self._for_commands,
            # Also keeps out what Codex adds to its own environment from its .env file.
            "include_only": sorted({*names, *self._for_commands, "PATH", "HOME"}),
        }
        return {"shell_environment_policy": ours}

    def _access(self) -> dict[Path, Access]:
        """Returns the access rules for commands, with skills and Codex's own files readable."""
        rules = cli_sandbox.command_access(self._sandbox, codex_home())
        needed = [path.resolve() for path in self._shown if path.exists()]
        shown: dict[Path, Access] = {p: "read" for p in needed if rule_for(rules, p) == "none"}
        return shown | rules | {self._folder: "read"}

    def _permissions(self, rules: Mapping[Path, Access]) -> Table:
        """Returns the settings that enforce these rules and `sandbox.network`."""
        filesystem = filesystem_table(rules) | {_ALWAYS_HIDDEN: "none"}
        values: Table = {
            "default_permissions": "colony",
            "permissions.colony": {"filesystem": filesystem, "network": {"enabled": True}},
        }
        network = self._sandbox.settings.sandbox.network
        if network is not True:
            # Codex's own "no network" also breaks local test servers and Python's asyncio.
            values["features.network_proxy"] = {
                "enabled": True,
                "domains": dict.fromkeys(network or [], "allow"),
                "dangerously_allow_all_unix_sockets": True,  # The user's are hidden as files.
            }
            values["web_search"] = "disabled"
        return values

    def _project(self) -> Table:
        """Copies the checkout's rules and settings, and returns the options that load the copy.

        To trust the worktree would let an agent's own config.toml run programs outside the sandbox.
        """
        checkout, worktree = self._sandbox.checkout.resolve(), self._sandbox.worktree.resolve()
        source, patterns = checkout / ".codex", ["rules/*.rules"]
        trust = section(section(self.settings, "projects"), str(checkout)).get("trust_level")
        if trust == "trusted":
            patterns.append("agents/*.toml")
            project = read_table(source / "config.toml")
            kept = [f"{k} = {toml(project[k])}\n" for k in _PROJECT_KEYS.split() if k in project]
            (self._folder / "config.toml").write_text("".join(kept), encoding="utf-8")
        for path in (path for pattern in patterns for path in source.glob(pattern)):
            if path.is_file() and path.resolve().is_relative_to(source):
                (self._folder / path.parent.name).mkdir(exist_ok=True)
                shutil.copyfile(path, self._folder / path.relative_to(source))
        marker = self._folder / secrets.token_hex(8)  # A name that no worktree can have.
        marker.touch()
        levels = {self._folder.parent: "trusted", worktree: "untrusted"}
        return {
            "project_root_markers": [f"{self._folder.name}/{marker.name}"],
            "projects": {str(path): {"trust_level": level} for path, level in levels.items()},
        }

    def _mcp_servers(self) -> Table:
        """Returns the settings that turn on the allowed MCP servers, and turn off the rest."""
        servers = section(self.settings, "mcp_servers")
        changes: Table = {name: {"enabled": name in self._servers} for name in servers}
        for name in self._servers:
            server = section(servers, name)
            changes[name]["default_tools_approval_mode"] = "approve"
            if "command" in server:
                # In the worktree, `npx` or `python -m` would run what an agent left there.
                stated = server.get("cwd")
                folder = self._sandbox.locate(stated) if stated else self._folder / "mcp"
                changes[name]["cwd"] = str(folder)
                if "TMPDIR" not in section(server, "env"):  # A browser needs a short one.
                    changes[name]["env"] = {"TMPDIR": tempfile.gettempdir()}
        return {"mcp_servers": changes}


def config_options(values: Mapping[str, object]) -> list[str]:
    """Returns the options that override these settings of Codex."""
    return [part for key, value in values.items() for part in ("-c", f"{key}={toml(value)}")]


def _installation(program: Path) -> list[Path]:
    """Returns Codex's own files, since it starts each command through a second copy of itself."""
    packages = [p for p in program.resolve().parents if (p / "codex-package.json").exists()]
    return [*home.installation(program), *packages]
