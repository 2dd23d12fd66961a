"""What untrusted code may read and write, whichever sandbox enforces it."""

import hashlib
import os
import re
import sys
import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from colony.errors import ColonyError
from colony.git import folders
from colony.sandbox.caches import redirect_caches
from colony.sandbox.environment import Withheld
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
    """The user's git folder. Like their `checkout`, it is readable and never writable."""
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

    def access(self) -> dict[Path, Access]:
        """Returns the exceptions to "all is read-only", outermost first. The innermost decides."""
        rules: dict[Path, Access] = dict.fromkeys(self.writable_folders(), "write")
        for path in map(Path.resolve, (self.checkout, self.git, *self.read_only)):
            if path.exists() and path != self.worktree.resolve():
                rules[path] = "read"
        hidden = [*self.withheld.login_files, *self.withheld.login_folders]
        for path in (*hidden, *self.resolve_all(self.settings.sandbox.hide)):
            # A command that was given a CLI's whole folder is that CLI, and needs its login.
            if path.exists() and not (path in hidden and path.parent in self.writable):
                rules[path.resolve()] = "none"
        return dict(sorted(rules.items()))

    def environment(self, keys: Collection[str] = ()) -> dict[str, str]:
        """Makes the job's folders and returns its environment, with no model key but `keys`."""
        self.make_folders()
        env = self.withheld.inherited_environment(keys)
        if self.enabled:
            redirect_caches(env, self.cache)
        env |= dict.fromkeys(("TMPDIR", "TMP", "TEMP"), str(self.temporary or self.scratch))
        env["PWD"] = str(self.worktree)
        env |= self.env
        env["PATH"] = os.pathsep.join([*map(str, self.path), env.get("PATH", os.defpath)])
        return env

    def secrets(self) -> list[str]:
        """Returns the values to mask in the job's output."""
        # A recursive glob would walk the user's whole checkout before every command.
        globs = [glob.replace("**/", "").strip("/") for glob in self.settings.workspace.copy_files]
        usable = [glob for glob in (".env", *globs) if glob.strip(".") and "**" not in glob]
        return known_secrets(self.withheld, [f for g in usable for f in self.checkout.glob(g)])

    def needed_in_tmp(self, argv: Sequence[str], env: Mapping[str, str]) -> list[Path]:
        """Returns the entries of the real /tmp that the job, `argv` or `env` refer to."""
        texts = [*argv, *env.values()]
        paths = [self.checkout, self.git, *self.writable_folders(), *self.read_only, Path(__file__)]
        paths += map(Path, (sys.prefix, sys.base_prefix, os.path.realpath(argv[0])))
        paths += [Path(text) for text in texts if text.startswith(f"{TMP}/") and len(text) < 1024]
        names = {name for text in texts for name in _IN_TMP.findall(text)}
        names |= {path.parts[len(TMP.parts)] for path in paths if TMP in path.parents}
        # Where PostgreSQL and MySQL listen by default on some systems.
        names |= {".s.PGSQL.5432", "mysql.sock"}
        entries = [TMP / name for name in sorted(names - {".", ".."})]
        return [entry for entry in entries if os.path.exists(entry)]
