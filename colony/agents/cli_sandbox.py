"""Starts a CLI that has a sandbox of its own. The CLI itself runs outside that sandbox."""

import json
import os
import shutil
import sys
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from pathlib import Path

from colony.errors import ColonyError
from colony.sandbox.access import Access, rule_for
from colony.sandbox.backends import mounts
from colony.sandbox.process import probe
from colony.sandbox.sandbox import TMP, Sandbox
from colony.sandbox.sockets import without_abstract_sockets

_OPEN = ["--dev-bind", "/", "/", "--die-with-parent"]


def environments(sandbox: Sandbox, keys: Collection[str]) -> tuple[dict[str, str], dict[str, str]]:
    """Returns the CLI's own environment, and the variables to set for its commands.

    The sandbox's PATH is for commands alone. It leads into the worktree, where an agent could leave
    a `git` or a `node` for the CLI to run unconfined.
    """
    own = sandbox.withheld.inherited_environment(keys)
    commands = {
        name: value for name, value in sandbox.environment().items() if own.get(name) != value
    }
    folders = own.get("PATH", os.defpath).split(os.pathsep)
    own["PATH"] = os.pathsep.join(filter(os.path.isabs, folders))
    own["PWD"] = commands.pop("PWD", str(sandbox.worktree))
    return own, commands


def command_access(sandbox: Sandbox, config: Path) -> dict[Path, Access]:
    """Returns the access rules for the commands of a CLI whose settings are in `config`."""
    rules = sandbox.access()
    # The CLI runs git here, which would obey whatever this file pointed to.
    if (pointer := sandbox.worktree.resolve() / ".git").exists():
        rules[pointer] = "read"
    if _bubblewrap():
        rules[TMP] = "write"
    # The CLI's folder has the user's earlier conversations.
    if config.exists() and config not in rules and rule_for(rules, config) != "none":
        rules[config] = "none"
    return dict(sorted(rules.items()))


def with_private_tmp(
    argv: Sequence[str],
    sandbox: Sandbox,
    env: Mapping[str, str],
    config: Path,
    more: Mapping[Path, Access] = {},
) -> list[str]:
    """Returns `argv` wrapped in a /tmp of its own, which its sandbox can open to commands."""
    if not (sandbox.enabled and (bwrap := _bubblewrap())):
        return list(argv)
    texts = [*_without_hidden_files(argv, sandbox), *sandbox.env.values(), *map(str, sandbox.path)]
    in_tmp = sandbox.needed_in_tmp(texts, env)
    writable = [path for path in (*sandbox.writable_folders(), config) if path.is_relative_to(TMP)]
    rules: dict[Path, Access] = dict.fromkeys(writable, "write")
    return [
        bwrap,
        *_OPEN,
        *mounts(in_tmp, {**rules, **more}),
        "--",
        *without_abstract_sockets(),
        *argv,
    ]


def _without_hidden_files(argv: Sequence[str], sandbox: Sandbox) -> Sequence[str]:
    """Returns `argv` without the quoted paths of the hidden files and sockets in /tmp.

    Whatever else `argv` names in /tmp is shown to the CLI, such as a script that prints its key. A
    rule that hides a file must not show its folder: once the file has gone from a read-only folder,
    Claude fails every command in trying to cover it.
    """
    for path, allowed in sandbox.access().items():
        if allowed == "none" and TMP in path.parents and not path.is_dir():
            argv = [word.replace(json.dumps(str(path)), "") for word in argv]
    return argv


def version(command: Sequence[str], env: Mapping[str, str], fix: str) -> str:
    """Returns the last line of `COMMAND --version`, or raises with `fix`."""
    code, output = probe([*command, "--version"], Path("/"), env)
    if code or not output:
        raise ColonyError(f"`{command[0]} --version` failed: {output}", fix)
    return output.splitlines()[-1]


def _bubblewrap() -> str | None:
    """Returns bubblewrap's path, if a CLI's sandbox can run inside it here."""
    bwrap = shutil.which("bwrap") if sys.platform == "linux" else None
    return bwrap if bwrap and _nests(bwrap) else None


@cache
def _nests(bwrap: str) -> bool:
    """Returns whether a second sandbox can run inside bubblewrap, which some systems forbid."""
    inner = [bwrap, "--unshare-user", "--unshare-net", "--ro-bind", "/", "/", "/bin/sh", "-c", ":"]
    return probe([bwrap, *_OPEN, *inner], Path("/"), {})[0] == 0
