"""What untrusted code may read and write, whichever sandbox enforces it."""

import hashlib
import os
import re
import sys
import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Literal

from colony.errors import ColonyError
from colony.git import folders
from colony.paths import FOLDER, SETTINGS
from colony.sandbox import home, sockets
from colony.sandbox.caches import redirect_caches
from colony.sandbox.environment import Withheld, leads_to_credential
from colony.sandbox.registries import Registries
from colony.sandbox.secrets import known_secrets
from colony.settings import Settings

Access = Literal["write", "read", "none", "empty"]
"""`empty` is a folder of the job's own in place of the real one; only bubblewrap has it."""
TMP = Path("/tmp").resolve()
LONGEST_TMP = 16
"""The longest path of the user's temporary folder under which a job's own is made."""
_IN_TMP = re.compile(r"(?<![\w.-])(?:/private)?/tmp/+([^/:;,\s\"'`|&<>()]+)")


@dataclass(frozen=True)
class Sandbox:
    """The folders, access rules and environment of one job's untrusted code."""

    worktree: Path
    scratch: Path
    cache: Path
    """The folder of package caches, which outlives the job."""
    checkout: Path
    git: Path
    """The user's git folder, which is readable and never writable. Their `checkout` is hidden."""
    settings: Settings
    withheld: Withheld
    enabled: bool
    """False under --no-sandbox."""
    writable: tuple[Path, ...] = ()
    read_only: tuple[Path, ...] = ()
    """Paths that the job may read and not write, wherever they are."""
    env: Mapping[str, str] = field(default_factory=dict)
    path: tuple[Path, ...] = ()
    """Folders that go first on PATH."""
    temporary: Path | None = None
    """Its `$TMPDIR`, if that is not the scratch folder."""
    needs: tuple[Path, ...] = ()
    """Further paths that it may read, unless one is a whole private folder."""
    installs: tuple[str, ...] = ()
    """The toolchains whose registry credentials it gets."""
    git_settings: str = ""
    """Its `~/.gitconfig`."""

    @property
    def home(self) -> Path:
        """The folder that it has in place of the user's home folder."""
        return self.scratch.parent.resolve() / "home"

    @contextmanager
    def with_short_tmpdir(self) -> Iterator["Sandbox"]:
        """Yields this sandbox with a `$TMPDIR` that has a short path, and goes after the block.

        A Unix socket's path has about 100 bytes. A link would not do, since tools resolve it.
        """
        usual = Path(tempfile.gettempdir()).resolve()
        # Always the same for a slot, so that its next job removes what a crash has left.
        name = f"c-{hashlib.sha256(os.fsencode(self.scratch)).hexdigest()[:8]}"
        folder = (usual if len(str(usual)) <= LONGEST_TMP else TMP) / name
        try:
            folders.delete(folder)
            folder.mkdir(mode=0o700)
        except OSError:  # It is read-only there, or the name is someone else's.
            made = None
        else:
            made = folder
        try:
            yield replace(self, temporary=made)
        finally:
            with suppress(OSError):
                folders.delete(folder)

    def own_folders(self) -> list[Path]:
        """Returns the writable folders that no other job has."""
        return [self.worktree, self.scratch, *filter(None, [self.temporary])]

    def locate(self, name: str) -> Path:
        """Returns a path from colony.toml, which is absolute, from `~`, or from the checkout."""
        return self.checkout / os.path.expanduser(name)

    def resolve_all(self, names: Iterable[str]) -> list[Path]:
        """Returns these paths from colony.toml with their links resolved."""
        return [self.locate(name).resolve() for name in names]

    def writable_folders(self) -> list[Path]:
        own = [*self.own_folders(), self.cache, *self.writable]
        return [
            *(path.resolve() for path in own),
            *self.resolve_all(self.settings.sandbox.writable),
        ]

    def make_folders(self) -> None:
        """Makes the writable folders that do not exist yet."""
        for path in self.writable_folders():
            try:
                if not path.exists():
                    path.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise ColonyError(f"Cannot make the folder {path}: {error.strerror}.") from error

    def naming(self, words: Iterable[str]) -> "Sandbox":
        """Returns this sandbox with the files that a command in colony.toml names made readable."""
        paths = [self.locate(word) for word in words if re.match(r"~?/.", word)]
        named = [each for path in paths if os.path.exists(path) for each in home.installation(path)]
        return replace(self, needs=(*self.needs, *named))

    def access(self) -> dict[Path, Access]:
        """Returns the exceptions to "all is read-only", outermost first. The innermost decides."""
        asked, writable = self.settings.sandbox, self.writable_folders()
        rules: dict[Path, Access] = dict.fromkeys(self._private_folders, "none")
        rules |= dict.fromkeys(self._shown, "read")
        rules |= dict.fromkeys(writable, "write")
        if self.checkout.exists() and self.checkout != self.worktree:
            rules[self.checkout.resolve()] = "none"
        for path in (self.git, self.home, *self.read_only):
            if path.exists() and path.resolve() != self.worktree.resolve():
                rules[path.resolve()] = "read"
        allowed = [*asked.readable, *(sockets.DATABASES if asked.local_services else ())]
        readable = [path for path in self.resolve_all(allowed) if path.exists()]
        for path in self._credential_paths():
            if rule_for(rules, path) == "read" and not any(map(path.is_relative_to, readable)):
                rules.setdefault(path, "none")
        rules |= {path: "read" for path in readable if rule_for(rules, path) != "write"}
        logins = [*self.withheld.login_files, *self.withheld.login_folders]
        # A command that was given a CLI's whole folder is that CLI, and needs its login.
        logins = [path.resolve() for path in logins if path.parent not in self.writable]
        rules |= {p: "none" for p in (*logins, *self.resolve_all(asked.hide)) if p.exists()}
        return _without_repeats(rules)

    def withheld_variables(self) -> list[str]:
        """Returns the variables that commands do not inherit, the keys of every model included."""
        names = {name for name, value in os.environ.items() if leads_to_credential(name, value)}
        allowed = self.settings.sandbox.env
        return sorted(
            name
            for name in names.union(self.withheld.key_variables, self._registries.token_variables())
            if not any(fnmatchcase(name, pattern) for pattern in allowed)
        )

    def environment(self, keys: Collection[str] = ()) -> dict[str, str]:
        """Makes the job's folders and returns its environment, with no credential but `keys`."""
        self.make_folders()
        withheld = set(self.withheld_variables()).difference(keys)
        inherited = self.withheld.inherited_environment(self.withheld.key_variables)
        env = {name: value for name, value in inherited.items() if name not in withheld}
        if self.enabled:
            redirect_caches(env, self.cache)
        if self.enabled and not self._shows_whole_home():
            self._make_home()
            moved = {name: self.home / usual for name, usual in home.XDG_FOLDERS.items()}
            del moved["XDG_CACHE_HOME"]
            moved |= dict.fromkeys(("HOME", "ZDOTDIR"), self.home)
            env |= {name: str(path) for name, path in moved.items() if name in env}
        stand_ins = withheld.intersection(inherited).difference(self.withheld.key_variables)
        job_home = self.home if env.get("HOME") == str(self.home) else None
        env |= self._registries.environment(stand_ins, job_home)
        temporary = self.temporary or self.scratch
        env |= dict.fromkeys(("TMPDIR", "TMP", "TEMP"), str(temporary))
        env["TMPPREFIX"] = str(temporary / "zsh")  # Where zsh keeps a here-document.
        env["PWD"] = str(self.worktree)
        env |= self.env
        users = env.get("PATH", os.defpath).split(os.pathsep)
        if self.enabled:  # A link to a folder of programs may itself be hidden.
            private = self._private_folders
            users = [os.path.realpath(p) if _is_in(Path(p), private) else p for p in users]
        env["PATH"] = os.pathsep.join([*map(str, self.path), *users])
        return env

    def secrets(self) -> list[str]:
        """Returns the values that are masked in output, and that no change may add."""
        return known_secrets(self.withheld, self._registries.credentials())

    @cached_property
    def _registries(self) -> Registries:
        return Registries(self.checkout, self.installs)

    @cached_property
    def _private_folders(self) -> list[Path]:
        main = [self.git.parent] if self.git.name == ".git" else []
        return [
            *home.private_folders(),
            *(path.resolve() for path in (self.checkout, *main) if path.exists()),
        ]

    def _shows_whole_home(self) -> bool:
        asked = self.settings.sandbox
        allowed = [*self.resolve_all([*asked.readable, *asked.writable]), *self.writable]
        return _is_in(Path.home().resolve(), allowed)

    @cached_property
    def _shown(self) -> list[Path]:
        """The parts of the private folders that a job needs, unless the user has decided them."""
        private = self._private_folders
        rules: dict[Path, Access] = dict.fromkeys(private, "none")
        decided = [*self.writable_folders(), *self.resolve_all(self.settings.sandbox.hide)]
        for path in filter(os.path.exists, sorted(set(self._needed()))):
            # A link stands beside its target, since programs may know the folder by either name.
            for each in {path.resolve(), *([path] if path.parent in private else ())}:
                if (
                    each not in rules
                    and rule_for(rules, each) == "none"
                    and not _is_in(each, decided)
                ):
                    rules[each] = "read"
        return [path for path in rules if path not in private]

    def _needed(self) -> list[Path]:
        registries, private = self._registries, self._private_folders
        needed = [self.scratch.parent, self.checkout / FOLDER, self.checkout / SETTINGS]
        if plan := self.env.get("COLONY_PLAN_FILE"):
            needed += [Path(plan), Path(plan).parent]
        needed += [*self.needs, *home.always_needed(), *home.tool_folders().values()]
        needed += [*registries.readable().values(), *registries.certificates()]
        needed += home.named_by_variables(os.environ)
        # What a job can write has no say, or it could link to a file in order to be shown it.
        writable = self.writable_folders()
        for folder in filter(Path.is_absolute, [*self.path, *map(Path, os.get_exec_path())]):
            if not _is_in(folder, writable) and not _is_in(real := folder.resolve(), writable):
                needed += home.programs_in(real) if _is_in(real, private) else ()
        return needed

    def _credential_paths(self) -> list[Path]:
        """Returns the sockets and the files with credentials, wherever they are."""
        values = [os.environ.get(name, "") for name in self.withheld_variables()]
        named = [part for value in values for part in value.split(os.pathsep)]
        names = [*named, *sockets.listening(), *sockets.DATABASES]
        paths = [
            Path(name)
            for name in names
            if re.match("/(?!dev/|proc/)", name) and os.path.exists(name)
        ]
        paths += [*self._registries.hidden(), *self.withheld.project_files]
        return [path for path in map(Path.resolve, paths) if len(path.parts) > 2 and path.exists()]

    def _make_home(self) -> None:
        asked, registries = self.settings.sandbox, self._registries
        granted = [self.locate(name) for name in (*asked.readable, *asked.writable)]
        shown = [*self._shown, *self.writable, *self.read_only]
        around_itself = (self.home, *self.home.parents)
        links = home.links_to(path for path in (*shown, *granted) if path not in around_itself)
        links |= {name: path.resolve() for name, path in home.tool_folders().items()}
        links |= {name: path.resolve() for name, path in registries.readable().items()}
        files = registries.copies(self.withheld.remote_hosts) | {".gitconfig": self.git_settings}
        whole = home.links_to(granted)
        home.make_home(self.home, links, {n: text for n, text in files.items() if n not in whole})

    def needed_in_tmp(self, argv: Sequence[str], env: Mapping[str, str]) -> list[Path]:
        """Returns the entries of the real /tmp that the job, `argv` or `env` refer to."""
        texts = [*argv, *env.values()]
        paths = [self.checkout, self.git, *self.writable_folders(), *self.read_only, Path(__file__)]
        paths += self.needs
        paths += map(Path, (sys.prefix, sys.base_prefix, os.path.realpath(argv[0])))
        paths += [Path(text) for text in texts if text.startswith(f"{TMP}/") and len(text) < 1024]
        names = {name for text in texts for name in _IN_TMP.findall(text)}
        names |= {path.parts[len(TMP.parts)] for path in paths if TMP in path.parents}
        entries = [TMP / name for name in sorted(names - {".", ".."})]
        return [entry for entry in entries if os.path.exists(entry)]


def rule_for(access: Mapping[Path, Access], path: Path) -> Access:
    """Returns what the innermost rule around a path allows."""
    around = [folder for folder in access if _is_in(path, [folder])]
    return access[max(around)] if around else "read"


def _without_repeats(rules: Mapping[Path, Access]) -> dict[Path, Access]:
    """Returns the rules in order, less those that hide what is hidden already."""
    return {
        path: allowed
        for path, allowed in sorted(rules.items())
        if allowed != "none" or rule_for(rules, path.parent) != "none"
    }


def _is_in(path: Path, folders: Iterable[Path]) -> bool:
    return f"{path}/".startswith(tuple(os.path.join(folder, "") for folder in folders))
