"""Which of this machine's files a job sees, as rules that every sandbox can enforce."""

import os
import re
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from colony.paths import FOLDER, SETTINGS
from colony.sandbox import home, sockets
from colony.sandbox.registries import Registries

if TYPE_CHECKING:
    from colony.sandbox.sandbox import Sandbox

Access = Literal["write", "read", "none", "empty"]
"""`empty` is a folder of the job's own in place of the real one; only bubblewrap has it."""


class FileView:
    """The files that one job sees: of the user's folders, only what it needs or was allowed."""

    def __init__(self, job: "Sandbox") -> None:
        self._job = job
        self.registries = Registries(job.checkout, job.installs)

    def rules(self) -> dict[Path, Access]:
        """Returns the exceptions to "all is read-only", outermost first. The innermost decides."""
        job, asked = self._job, self._job.settings.sandbox
        rules: dict[Path, Access] = dict.fromkeys(self._private_folders, "none")
        rules |= dict.fromkeys(self._shown, "read")
        rules |= dict.fromkeys(job.writable_folders(), "write")
        fixed: dict[Path, Access] = {job.checkout: "none"}
        fixed |= dict.fromkeys((job.git, job.home, *job.read_only), "read")
        for path, allowed in fixed.items():
            if path.exists() and path.resolve() != job.worktree.resolve():
                rules[path.resolve()] = allowed
        readable = [path for path in job.readable_paths() if path.exists()]
        for path in self._credential_paths():
            if rule_for(rules, path) == "read" and not _is_in(path, readable):
                rules.setdefault(path, "none")
        rules |= {path: "read" for path in readable if rule_for(rules, path) != "write"}
        logins = [*job.withheld.login_files, *job.withheld.login_folders]
        # A command that was given a CLI's whole folder is that CLI, and needs its login.
        hidden = [path.resolve() for path in logins if path.parent not in job.writable]
        rules |= {path: "none" for path in (*hidden, *job.resolve_all(asked.hide)) if path.exists()}
        return _without_repeats(rules)

    def without_hidden_links(self, value: str) -> str:
        """Returns a variable's list of paths, with the links in private folders resolved."""
        private, paths = [Path.home(), *self._private_folders], value.split(os.pathsep)
        return os.pathsep.join(
            os.path.realpath(p) if _is_in(Path(p), private) else p for p in paths
        )

    def make_home(self) -> dict[str, str]:
        """Makes the job's home folder and returns its variables, unless it may see the user's."""
        job, asked = self._job, self._job.settings.sandbox
        granted = [*map(job.locate, [*asked.readable, *asked.writable]), *job.writable]
        if _is_in(Path.home().resolve(), map(Path.resolve, granted)):
            return {}
        shown = [*self._shown, *job.read_only, *granted]
        links = home.links_to(path for path in shown if not job.home.is_relative_to(path))
        usual = home.tool_folders() | self.registries.readable()
        links |= {name: path.resolve() for name, path in usual.items()}
        files = self.registries.copies(job.withheld.remote_hosts) | {".gitconfig": job.git_settings}
        for name in home.links_to(granted):
            files.pop(name, None)
        home.make_home(job.home, links, files)
        moved = {"HOME": "", "ZDOTDIR": "", **home.XDG_FOLDERS}
        del moved["XDG_CACHE_HOME"]  # That is in the package cache.
        return {name: str(job.home / path) for name, path in moved.items() if name in os.environ}

    @cached_property
    def _private_folders(self) -> list[Path]:
        job = self._job
        checkouts = [job.checkout, *([job.git.parent] if job.git.name == ".git" else [])]
        return [*home.private_folders(), *(path.resolve() for path in checkouts if path.exists())]

    @cached_property
    def _shown(self) -> list[Path]:
        """The parts of the private folders that a job needs, unless they are writable or hidden."""
        job, private = self._job, self._private_folders
        rules: dict[Path, Access] = dict.fromkeys(private, "none")
        decided = [*job.writable_folders(), *job.resolve_all(job.settings.sandbox.hide)]
        for path in filter(os.path.exists, sorted(set(self._needed()))):
            # A link stands beside its target, since programs may know the folder by either name.
            for each in {path.resolve(), *([path] if path.parent in private else ())}:
                if rule_for(rules, each) == "none" and not _is_in(each, decided):
                    rules.setdefault(each, "read")
        return [path for path in rules if path not in private]

    def _needed(self) -> list[Path]:
        """Returns what the job must be able to read, whether or not it is in a private folder."""
        job = self._job
        needed = [job.scratch.parent, job.checkout / FOLDER, job.checkout / SETTINGS, *job.needs]
        if plan := job.env.get("COLONY_PLAN_FILE"):
            needed += [Path(plan), Path(plan).parent]
        needed += [*home.always_needed(), *home.tool_folders().values()]
        needed += [*self.registries.readable().values(), *self.registries.certificates()]
        needed += home.named_by_variables(os.environ)
        # Writable folders on PATH are skipped, or a job could be shown a file by linking to it.
        writable = job.writable_folders()
        for folder in filter(Path.is_absolute, [*job.path, *map(Path, os.get_exec_path())]):
            if _is_in(folder, writable):
                continue
            real = folder.resolve()
            if _is_in(real, self._private_folders) and not _is_in(real, writable):
                needed += home.programs_in(real)
        return needed

    def _credential_paths(self) -> list[Path]:
        """Returns the sockets and the files with credentials, wherever they are."""
        # VAULT_CACERT and its like may name the certificates that every program needs.
        variables = [
            n for n in self._job.withheld_variables() if not re.search("_CA_?(CERT|PATH)", n)
        ]
        values = [os.environ.get(name, "") for name in variables]
        named = [part for value in values for part in value.split(os.pathsep)]
        names = [*named, *sockets.listening(), *sockets.DATABASES]
        paths = [Path(name) for name in names if re.match("/(?!dev/|proc/)", name)]
        paths += [*home.logins(), *self.registries.hidden(), *self._job.withheld.project_files]
        real = (path.resolve() for path in paths if os.path.exists(path))
        return [path for path in real if len(path.parts) > 2]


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
