"""Confines a command with bubblewrap on Linux, Seatbelt on macOS, or else Codex's sandbox."""

import json
import os
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from colony.errors import ColonyError
from colony.sandbox import home, placeholders, sockets
from colony.sandbox.access import Access
from colony.sandbox.codex_rules import SHARED_MEMORY, filesystem_table
from colony.sandbox.process import probe
from colony.sandbox.proxy import Proxy
from colony.sandbox.sandbox import TMP, Sandbox

SEATBELT = "/usr/bin/sandbox-exec"
CODEX_PLACEHOLDERS = (".agents", ".aws", ".codex", ".git")
"""Codex's sandbox puts these at the top of every writable folder while one command runs."""
TRIAL = ("/bin/sh", "-c", 'test -w "$TMPDIR" && echo confined')
"""The command with which a sandbox is tried."""
OR_NO_SANDBOX = "Or pass --no-sandbox, in a container or a machine that you can afford to lose."
NAMESPACES_FIX = (
    "Allow unprivileged user namespaces, and start Colony outside any other sandbox.\n"
    "In Docker, pass --security-opt seccomp=unconfined --security-opt systempaths=unconfined.\n"
    "On Ubuntu 24.04 and later, give bwrap an AppArmor profile:\n"
    "  echo 'abi <abi/4.0>, profile bwrap /usr/bin/bwrap flags=(unconfined) { userns, }' |"
    " sudo tee /etc/apparmor.d/bwrap\n"
    "  sudo apparmor_parser -r /etc/apparmor.d/bwrap\n" + OR_NO_SANDBOX
)
# Where macOS's own mktemp and compilers write, whatever $TMPDIR says: confstr(3).
_DARWIN_FOLDERS = (65537, 65538)
_KEYCHAIN = ("com.apple.SecurityServer", "com.apple.securityd.xpc", "com.apple.secd")


@contextmanager
def confine(
    argv: Sequence[str], sandbox: Sandbox, env: Mapping[str, str], refused: set[str] | None = None
) -> Iterator[list[str]]:
    """Yields the command line that runs `argv` in the sandbox. Run it within the block.

    The hosts that `sandbox.network` keeps it from are added to `refused`.
    """
    asked = sandbox.settings.sandbox
    with ExitStack() as stack:
        if sandbox.enabled and isinstance(asked.network, list):
            proxy = Proxy(asked.network, set() if refused is None else refused)
            argv = [*stack.enter_context(proxy.serving(local_services=asked.local_services)), *argv]
        yield stack.enter_context(_in_backend(argv, sandbox, env))


@contextmanager
def _in_backend(
    argv: Sequence[str], sandbox: Sandbox, env: Mapping[str, str]
) -> Iterator[list[str]]:
    """Yields the command line that runs `argv` in the first sandbox that this machine has."""
    if not sandbox.enabled:
        yield list(argv)
    elif sys.platform == "darwin":
        yield [SEATBELT, "-p", seatbelt_profile(sandbox, sandbox.needed_in_tmp(argv, env)), *argv]
    elif shutil.which("bwrap"):
        yield bubblewrap(argv, sandbox, env, sandbox.access())
    elif (codex := shutil.which("codex")) and isinstance(sandbox.settings.sandbox.network, bool):
        network = {"enabled": sandbox.settings.sandbox.network}
        sandbox = replace(sandbox, needs=(*sandbox.needs, *home.installation(Path(codex))))
        # Codex looks for node on PATH before anything is confined, so it gets Colony's own.
        outside, inside = (["/usr/bin/env", f"PATH={e.get('PATH', '')}"] for e in (os.environ, env))
        profile = codex_profile(sandbox.access(), network)
        shared = replace(sandbox, writable=(*sandbox.writable, SHARED_MEMORY))
        with placeholders.sharing(shared, CODEX_PLACEHOLDERS):
            yield [*outside, codex, "sandbox", *profile, "--", *inside, *argv]
    else:
        raise ColonyError(
            "There is no sandbox on this machine.",
            f"Install bubblewrap (apt install bubblewrap). {OR_NO_SANDBOX}",
        )


def check_sandbox(sandbox: Sandbox) -> None:
    """Raises unless a command can run in the sandbox on this machine."""
    if sandbox.enabled:
        env = sandbox.environment()
        with confine(TRIAL, sandbox, env) as argv:
            check_confinement(argv, sandbox, env)


def check_confinement(argv: Sequence[str], sandbox: Sandbox, env: Mapping[str, str]) -> None:
    """Raises unless `argv`, which runs TRIAL in some sandbox, prints what TRIAL should.

    The output decides, since a broken sandbox may exit 0.
    """
    _, output = probe(argv, sandbox.worktree, env)
    if "confined" not in output.splitlines():
        raise ColonyError(
            f"The sandbox does not work here: {output or 'no output'}", NAMESPACES_FIX
        )


def bubblewrap(
    argv: Sequence[str], sandbox: Sandbox, env: Mapping[str, str], access: Mapping[Path, Access]
) -> list[str]:
    """Returns the command line that runs `argv` in bubblewrap, under these access rules."""
    # Looked up on Colony's PATH: the job's has folders that agents write.
    options = [shutil.which("bwrap") or "/usr/bin/bwrap"]
    options += ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
    options += ["--unshare-pid", "--unshare-ipc", "--die-with-parent", "--cap-drop", "ALL"]
    if sandbox.settings.sandbox.network is not True:
        options.append("--unshare-net")
    else:
        argv = [*sockets.without_abstract_sockets(), *argv]
    options += mounts(sandbox.needed_in_tmp(argv, env), access)
    return [*options, "--chdir", str(sandbox.worktree.resolve()), "--", *argv]


def mounts(in_tmp: list[Path], access: Mapping[Path, Access]) -> list[str]:
    """Returns bubblewrap's options for a private /tmp that shows `in_tmp`, and for the rules."""
    options, last = ["--tmpfs", str(TMP)], []
    rules: dict[Path, Access] = {} if TMP in access else dict.fromkeys(in_tmp, "read")
    for path, allowed in sorted({**rules, **access}.items()):
        if allowed in ("write", "read"):
            bind = "--bind-try" if allowed == "write" else "--ro-bind-try"
            options += [bind, str(path), str(path)]
        elif path.is_dir():
            options += ["--tmpfs", str(path)]
            if allowed == "none":
                last += ["--remount-ro", str(path)]
        else:
            options += ["--ro-bind", "/dev/null", str(path)]
    return options + last


def seatbelt_profile(sandbox: Sandbox, in_tmp: list[Path]) -> str:
    """Returns the sandbox's rules as a Seatbelt profile, in which later rules win.

    Seatbelt cannot mount, so /tmp is the real one. What the job needs there is read-only.
    """
    verbs = {
        "write": "(allow file-read* file-write* {0})",
        "read": "(allow file-read* {0}) (deny file-write* {0})",
        "none": "(deny file-read* file-write* {0})",
    }
    access = sandbox.access()
    rules: dict[Path, Access] = dict.fromkeys([Path("/dev"), TMP, *_darwin_folders()], "write")
    rules |= dict.fromkeys(in_tmp, "read")
    lines = [
        "(version 1)",
        "(allow default)",
        "(deny file-write*)",
        "(deny appleevent-send lsopen)",
    ]
    lines += ["(deny signal)", "(allow signal (target same-sandbox))"]
    lines += [f'(deny mach-lookup (global-name "{name}"))' for name in _KEYCHAIN]
    for path, allowed in sorted((rules | access).items()):
        lines.append(verbs[allowed].format(_filter("subpath", path)))
    # Programs look at each folder on the way to a file.
    ways = {folder for path in access if access[path] != "none" for folder in path.parents}
    lines += [f"(allow file-read* {_filter('literal', folder)})" for folder in sorted(ways)]
    lines.append("(deny network-outbound (remote unix-socket))")
    system = sandbox.resolve_all(["/var/run/mDNSResponder", "/var/run/syslog"])
    for path in (*sandbox.writable_folders(), *sandbox.readable_paths(), *system):
        lines.append(f"(allow network-outbound (remote unix-socket {_filter('subpath', path)}))")
    if sandbox.settings.sandbox.network is not True:
        lines.append('(deny network-outbound (remote ip "*:*"))')
        lines.append('(allow network-outbound (remote ip "localhost:*"))')
    return "\n".join(lines)


def _filter(kind: str, path: Path) -> str:
    return f"({kind} {json.dumps(str(path), ensure_ascii=False)})"


def _darwin_folders() -> Iterator[Path]:
    for number in _DARWIN_FOLDERS:
        with suppress(OSError):
            if os.path.isabs(folder := os.confstr(number) or ""):
                yield Path(folder).resolve()


def codex_profile(access: Mapping[Path, Access], network: Mapping[str, object]) -> list[str]:
    """Returns Codex's options for a permission profile with these rules."""
    profile = {"filesystem": filesystem_table(access), "network": network}
    return ["-c", 'default_permissions="colony"', "-c", f"permissions.colony={toml(profile)}"]


def toml(value: object) -> str:
    """Returns the value as inline TOML, which differs from JSON only in its tables."""
    if isinstance(value, Mapping):
        return "{" + ",".join(f"{toml(key)}={toml(inner)}" for key, inner in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False)
