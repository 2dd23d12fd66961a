"""The user's private folders, the tools in them that jobs need, and the home that jobs get.

A job's `$HOME` is a folder of links to what it may see. Every sandbox can enforce that, and a tool
finds a hidden file missing, which it expects, rather than forbidden.
"""

import os
import pwd
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import colony
from colony.git import folders
from colony.paths import file_signature
from colony.sensors.toolchains.registry import declared

XDG_FOLDERS = {
    "XDG_CONFIG_HOME": ".config",
    "XDG_DATA_HOME": ".local/share",
    "XDG_STATE_HOME": ".local/state",
    "XDG_CACHE_HOME": ".cache",
}
_OTHER_PRIVATE = ("/run", "/mnt/c/Users")
"""The sockets and secrets of services, and the Windows side of WSL."""
# What looks up names and users, and where NixOS keeps its programs.
_SYSTEM_NEEDS = """/etc/resolv.conf /run/systemd/resolve /run/systemd/userdb /run/nscd
    /run/current-system /run/opengl-driver"""
# Managers of several languages. Each toolchain declares its own.
_MANAGERS = """.asdf .tool-versions .local/share/mise .local/state/mise .conda/envs .pixi/envs
    .proto .nix-profile .local/lib"""
_LOGINS = ".ssh .netrc .git-credentials .gnupg .aws .kube .docker/config.json .config/gh"
_TOOL_VARIABLE = re.compile(
    r"(ASDF|MISE)_(DATA_)?DIR|CONDA_(PREFIX|EXE)|MAMBA_ROOT_PREFIX"
    r"|(LD_|DYLD_)?LIBRARY_PATH|CPATH|C(PLUS)?_INCLUDE_PATH|PKG_CONFIG_PATH|CMAKE_PREFIX_PATH"
    r"|.*(CERTS?|CERT_(FILE|DIR)|CA_BUNDLE|CAINFO|CAFILE|CERTS_FILE|ROOTS_FILE_PATH)",
    re.IGNORECASE,
)
_PREFIX_MARKERS = ("pyvenv.cfg", "conda-meta", "Cellar", "pkg/tool", "lib/jvm.cfg", "lib/rustlib")
_PREFIX_PARTS = ("bin", "lib", "lib64", "libexec", "include", "share")


def private_folders() -> list[Path]:
    """Returns the folders of this machine that hold the user's own files and sockets."""
    names = [str(Path.home()), *_OTHER_PRIVATE]
    names += filter(None, map(os.environ.get, (*XDG_FOLDERS, "XDG_RUNTIME_DIR")))
    with suppress(KeyError):  # ssh and Java ask the system, whatever $HOME says.
        names.append(pwd.getpwuid(os.getuid()).pw_dir)
    found = (Path(name).resolve() for name in names if os.path.isabs(name) and os.path.isdir(name))
    return [path for path in found if path not in (Path("/"), Path("/tmp").resolve())]


def in_home(name: str) -> str:
    """Returns where the user keeps a file that is usually at `~/name`."""
    for variable, usual in XDG_FOLDERS.items():
        if name.startswith(f"{usual}/") and os.path.isabs(folder := os.environ.get(variable, "")):
            return folder + name.removeprefix(usual)
    return os.path.expanduser(f"~/{name}")


def tool_folders() -> dict[str, Path]:
    """Returns the installed toolchains in the home folder, by their usual path from it."""
    names = [*_MANAGERS.split(), *declared(lambda t: t.home_folders)]
    return {name: Path(path) for name in names if os.path.exists(path := in_home(name))}


def logins() -> list[Path]:
    """Returns the usual logins in the home folder, any of which may be a link out of it."""
    return [Path(in_home(name)) for name in _LOGINS.split()]


def tool_variables(env: Mapping[str, str]) -> dict[str, str]:
    """Returns the variables that point at toolchains, libraries and certificates."""
    own = declared(lambda t: t.location_variables)
    return {name: env[name] for name in env if name in own or _TOOL_VARIABLE.fullmatch(name)}


def named_by_variables(env: Mapping[str, str]) -> Iterator[Path]:
    """Yields the files and folders that the tool variables point at."""
    for value in tool_variables(env).values():
        for path in map(Path, filter(os.path.isabs, value.split(os.pathsep))):
            if not is_private_key(path):
                yield from installation(path) if path.parent.name == "bin" else [path]


def is_private_key(path: Path) -> bool:
    """Returns whether a file that passes for a certificate has a key in it, as a client's may."""
    with suppress(OSError), path.open("rb") as file:
        return b"PRIVATE KEY-----" in file.read(16 * 1024)
    return False


def always_needed() -> list[Path]:
    """Returns Colony's own code, which runs in jobs, and what every program needs."""
    own = [Path(colony.__file__).parent, Path(sys.prefix), Path(sys.base_prefix)]
    return [*own, *map(Path, filter(os.path.exists, _SYSTEM_NEEDS.split()))]


def programs_in(folder: Path) -> list[Path]:
    """Returns a folder of the PATH, and the installations that its programs belong to."""
    return _programs_in(folder, file_signature(folder))


@lru_cache(maxsize=256)
def _programs_in(folder: Path, signature: object) -> list[Path]:
    found = _beside(folder)
    with suppress(OSError), os.scandir(folder) as entries:
        links = [Path(entry.path) for entry in entries if entry.is_symlink()]
        found += [path for link in links for path in installation(link)]
    return [path for path in set(found) if path.exists()]


def installation(program: Path) -> list[Path]:
    """Returns what a program needs in order to run: each link on the way, and the files around."""
    found = []
    for _ in range(8):
        program = program.parent.resolve() / program.name
        packages = [folder for folder in program.parents if folder.name == "node_modules"]
        is_installed = program.parent.name == "bin"
        found += packages[-1:] or (_beside(program.parent) if is_installed else [program])
        if not program.is_symlink():
            break
        program = program.parent / program.readlink()
    return found


def _beside(programs: Path) -> list[Path]:
    """Returns a folder of programs with its libraries, but not the settings beside them.

    `~/.docker/bin` and `~/.cargo/bin` lie beside logins, and `~/.local/share` is full of them.
    """
    prefix = programs.parent
    if prefix in (Path.home().resolve(), Path.home().resolve() / ".local"):
        return [programs, prefix / "lib"]
    if (settings := prefix / "pyvenv.cfg").is_file():
        base = re.findall(r"^home *= *(/.*?)\s*$", settings.read_text(errors="replace"), re.M)
        return [prefix, *(path for folder in base for path in _beside_base(Path(folder)))]
    return _beside_base(programs)


def _beside_base(programs: Path) -> list[Path]:
    """Returns a folder of programs with its libraries, without following a virtualenv's base."""
    prefix = programs.parent
    if programs.name == "shims" or any((prefix / marker).exists() for marker in _PREFIX_MARKERS):
        return [prefix]
    is_installed = programs.name in ("bin", "sbin") and prefix.name != ".local"
    return [programs, *(prefix / part for part in _PREFIX_PARTS if is_installed)]


def make_home(folder: Path, links: Mapping[str, Path], files: Mapping[str, str]) -> None:
    """Makes `folder` hold these links and files, by their paths in it, and nothing else."""
    folders.delete(folder)
    folder.mkdir(parents=True, mode=0o700)
    made: list[Path] = []
    for name in sorted({*links, *files}):
        path = folder / name
        if not any(map(path.is_relative_to, made)):  # That would write through a link.
            path.parent.mkdir(parents=True, exist_ok=True)
            if name in files:
                path.write_text(files[name], encoding="utf-8", errors="surrogateescape")
            else:
                path.symlink_to(links[name])
            made.append(path)


def links_to(paths: Iterable[Path]) -> dict[str, Path]:
    """Returns those of the paths that are in the home folder, by their path from it."""
    homes = {f"{Path.home()}/", f"{Path.home().resolve()}/"}
    return {
        str(path).removeprefix(home): path.resolve()
        for path in paths
        for home in homes
        if str(path).startswith(home)
    }
