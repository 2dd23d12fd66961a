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

from colony.errors import ColonyError
from colony.git import folders
from colony.sandbox import home, sockets
from colony.sandbox.access import Access, FileView
from colony.sandbox.caches import redirect_caches
from colony.sandbox.environment import Withheld, leads_to_credential
from colony.sandbox.secrets import known_secrets
from colony.settings import Settings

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
        """The job's `$HOME`, in place of the user's."""
        return self.scratch.parent.resolve() / "home"

    @contextmanager
    def with_short_tmpdir(self) -> Iterator["Sandbox"]:
        """Yields this sandbox with a `$TMPDIR` that has a short path and is deleted afterwards.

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

    def readable_paths(self) -> list[Path]:
        """Returns the files, folders and sockets that colony.toml opens to the job."""
        asked = self.settings.sandbox
        databases = sockets.DATABASES if asked.local_services else ()
        return self.resolve_all([*asked.readable, *databases])

    def allows_variable(self, name: str) -> bool:
        """Returns whether `sandbox.env` lets this variable through."""
        return any(fnmatchcase(name, pattern) for pattern in self.settings.sandbox.env)

    def writable_folders(self) -> list[Path]:
        """Returns the real paths of all the folders that the job may write."""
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
        """Returns this sandbox with read access to the paths among a configured command's words."""
        words = (re.sub(r"^\$(HOME|\{HOME\})/", "~/", word) for word in words)
        paths = [self.locate(word) for word in words if re.match(r"~?/.", word)]
        named = [each for path in paths if os.path.exists(path) for each in home.installation(path)]
        return replace(self, needs=(*self.needs, *named))

    def access(self) -> dict[Path, Access]:
        """Returns the exceptions to "all is read-only", outermost first. The innermost decides."""
        return self._view.rules()

    def withheld_variables(self) -> list[str]:
        """Returns the variables that commands do not inherit, the keys of every model included."""
        names = {name for name, value in os.environ.items() if leads_to_credential(name, value)}
        names.update(self.withheld.key_variables, self._view.registries.token_variables())
        return sorted(name for name in names if not self.allows_variable(name))

    def environment(self, keys: Collection[str] = ()) -> dict[str, str]:
        """Makes the job's folders and returns its environment, with no credential but `keys`."""
        self.make_folders()
        withheld = set(self.withheld_variables()).difference(keys)
        inherited = self.withheld.inherited_environment(self.withheld.key_variables)
        env = {name: value for name, value in inherited.items() if name not in withheld}
        env.setdefault("PATH", os.defpath)
        if self.enabled:
            for name in ("PATH", *home.tool_variables(env)):
                env[name] = self._view.without_hidden_links(env[name])
            redirect_caches(env, self.cache)
            env |= self._view.make_home()
        stand_ins = withheld.intersection(inherited).difference(self.withheld.key_variables)
        job_home = self.home if env.get("HOME") == str(self.home) else None
        env |= self._view.registries.environment(stand_ins, job_home)
        temporary = self.temporary or self.scratch
        env |= dict.fromkeys(("TMPDIR", "TMP", "TEMP"), str(temporary))
        env["TMPPREFIX"] = str(temporary / "zsh")  # Where zsh keeps a here-document.
        env["PWD"] = str(self.worktree)
        return {**env, **self.env, "PATH": os.pathsep.join([*map(str, self.path), env["PATH"]])}

    def secrets(self) -> list[str]:
        """Returns the values that are masked in output, and that no change may add."""
        return known_secrets(self.withheld, self._view.registries.credentials())

    @cached_property
    def _view(self) -> FileView:
        return FileView(self)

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
