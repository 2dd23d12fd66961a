"""Passes the user's registry settings to jobs: whole for an install, otherwise without tokens."""

import glob
import netrc
import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path

from colony.credentials import credential_variables, credentials_in, without_credentials
from colony.files import MB
from colony.sandbox import home
from colony.sensors.toolchains.registry import TOOLCHAINS
from colony.sensors.toolchains.toolchain import Toolchain, UserSettings

_OF_ANY_TOOL = Toolchain(name="", user_settings=(UserSettings(".config/mise/config.toml"),))
PROXY_VARIABLE = re.compile(r"(?i:(https?|all)_proxy)")
# The rest of such a line, and the indented addresses that continue it.
_REGISTRY_SETTING = re.compile(r"(?im)(?:index|registry|proxy|^[ \t]*url).*(?:\n[ \t]+\w+://.*)*")
_HOST = re.compile(r"://(?:[^\s/@]*@)?([\w.-]+)")
_CERTIFICATE = re.compile(r"""[=:]\s*["']?([/~][^\n"']*\.(?:pem|crt|cer))\b""")


@dataclass(frozen=True)
class _File:
    """One of the user's settings files, as it is now."""

    declared: UserSettings
    toolchain: str
    path: Path
    text: str

    @property
    def is_login(self) -> bool:
        """Whether it holds nothing but credentials, under whatever names."""
        return self.path.stem in ("auth", "credentials", "settings-security")

    @cached_property
    def has_credentials(self) -> bool:
        return self.is_login or bool(credentials_in(self.text))


class Registries:
    """What one job gets of the settings and credentials of the user's package managers."""

    def __init__(self, checkout: Path, trusted: Collection[str] = ()) -> None:
        """Reads the user's settings. `trusted` names toolchains whose credentials the job gets."""
        self._checkout, self._trusted = checkout, trusted
        self._files = list(_user_files())

    def credentials(self) -> list[str]:
        """Returns every token and password in the user's settings files."""
        found = [value for file in self._files for value in credentials_in(file.text)]
        return [*found, *map(os.environ.__getitem__, self.token_variables())]

    def token_variables(self) -> set[str]:
        """Returns the variables that are set, and that some settings take a credential from."""
        return os.environ.keys() & {name for each in TOOLCHAINS for name in self._referenced(each)}

    def has_credentials(self, toolchain: Toolchain) -> bool:
        """Returns whether the user has registry credentials for this toolchain."""
        files = (file for file in self._files if file.toolchain == toolchain.name)
        texts = [f"{name}={os.environ[name]}" for name in self._variables(toolchain)]
        referenced = os.environ.keys() & self._referenced(toolchain)
        found = [*map(credentials_in, texts), *(file.has_credentials for file in files)]
        return any([referenced, *found, _netrc(self._hosts(toolchain))])

    def readable(self) -> dict[str, Path]:
        """Returns the settings files that the job may read as they are, by their usual place."""
        return {file.declared.path: file.path for file in self._files if self._is_shown(file)}

    def hidden(self) -> list[Path]:
        """Returns the settings files that hold a credential which is not for this job."""
        return [file.path for file in self._files if not self._is_shown(file)]

    def certificates(self) -> list[Path]:
        """Returns the certificate authorities that the settings files name."""
        names = (name for file in self._files for name in _CERTIFICATE.findall(file.text))
        return [path for name in names if not home.is_private_key(path := Path(name).expanduser())]

    def copies(self, remote_hosts: Collection[str]) -> dict[str, str]:
        """Returns the text of the files that the job's home has in place of the user's."""
        hidden = (file for file in self._files if not self._is_shown(file))
        texts = {
            file.declared.path: without_credentials(file.text)
            for file in hidden
            if not file.is_login
        }
        trusted = (each for each in TOOLCHAINS if each.name in self._trusted)
        logins = _netrc(set().union(*map(self._hosts, trusted)).difference(remote_hosts))
        return texts | ({".netrc": logins} if logins else {})

    def environment(self, withheld: Collection[str], job_home: Path | None) -> dict[str, str]:
        """Returns replacements for the `withheld` variables that package managers need.

        A private index keeps its URL, or a job would fetch a private package's name from the public
        registry.
        """
        env = {}
        for toolchain in TOOLCHAINS:
            is_trusted = toolchain.name in self._trusted
            for name in set(self._variables(toolchain)).intersection(withheld):
                if is_trusted:
                    env[name] = os.environ[name]
                elif "://" in os.environ[name]:
                    env.setdefault(name, without_credentials(os.environ[name]))
                elif name in self._referenced(toolchain):  # Yarn stops if it is not set.
                    env.setdefault(name, "")
        for file in self._files:
            if job_home and os.environ.get(file.declared.variable) == str(file.path):
                env[file.declared.variable] = str(job_home / file.declared.path)
        return env

    def _is_shown(self, file: _File) -> bool:
        return file.toolchain in self._trusted or not file.has_credentials

    def _settings(self, toolchain: Toolchain) -> str:
        """Returns the text of the user's settings and of the project's, as the user has them."""
        own = [file.text for file in self._files if file.toolchain == toolchain.name]
        return "\n".join([*own, *(_text(self._checkout / n) for n in toolchain.registry_files)])

    def _referenced(self, toolchain: Toolchain) -> set[str]:
        """Returns the variables from which the toolchain's settings take a credential."""
        return _variables_in(self._settings(toolchain))

    def _variables(self, toolchain: Toolchain) -> list[str]:
        """Returns the user's variables that the toolchain's registry settings may come from."""
        if not toolchain.registry_variables:
            return []
        own = re.compile(f"{toolchain.registry_variables}|{PROXY_VARIABLE.pattern}")
        referenced = self._referenced(toolchain)
        return [name for name in os.environ if own.fullmatch(name) or name in referenced]

    def _hosts(self, toolchain: Toolchain) -> set[str]:
        """Returns the hosts of the registries that the toolchain is set to use."""
        texts = [f"{name}={os.environ[name]}" for name in self._variables(toolchain)]
        settings = _REGISTRY_SETTING.findall("\n".join([*texts, self._settings(toolchain)]))
        return set(_HOST.findall("\n".join(settings)))


def _netrc(hosts: set[str]) -> str:
    """Returns the entries of `~/.netrc` for these hosts."""
    with suppress(OSError, ValueError, netrc.NetrcParseError):
        logins = netrc.netrc(os.environ.get("NETRC") or Path.home() / ".netrc")
        logins.hosts = {host: logins.hosts[host] for host in hosts & logins.hosts.keys()}
        logins.macros = {}
        return repr(logins)
    return ""


@lru_cache(maxsize=64)
def _variables_in(settings: str) -> set[str]:
    return set(credential_variables(settings))


def _user_files() -> Iterator[_File]:
    """Yields each of the user's settings files that a toolchain declares and that exists."""
    for toolchain in (_OF_ANY_TOOL, *TOOLCHAINS):
        for each in toolchain.user_settings:
            path = home.in_home(each.path)
            if chosen := os.environ.get(each.variable):
                path = f"{chosen}/{os.path.basename(path)}" if os.path.isdir(chosen) else chosen
            for file in map(Path, glob.glob(path) if path.endswith("/*") else [path]):
                if os.path.isfile(file):
                    declared = replace(each, path=each.path.replace("*", file.name))
                    yield _File(declared, toolchain.name, file, _text(file))


def _text(path: Path | str) -> str:
    with suppress(OSError), open(path, encoding="utf-8", errors="surrogateescape") as file:
        return file.read(MB)
    return ""
