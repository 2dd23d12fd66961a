"""What a job needs to know of the machine that it runs on."""

import os
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from colony.agents import conversations
from colony.agents.registry import withheld
from colony.git import job_view
from colony.git.repo import Repo
from colony.git.snapshot import Snapshot
from colony.jobs.missing_inputs import is_env_file, untracked_files
from colony.jobs.supplied_files import sibling_dependencies
from colony.sandbox.environment import Withheld
from colony.sandbox.sandbox import Sandbox
from colony.sandbox.secrets import known_secrets
from colony.sensors.project_files import named
from colony.sensors.toolchains.registry import TOOLCHAINS
from colony.sensors.toolchains.toolchain import Toolchain
from colony.settings import Settings


class Interrupted(Exception):
    """The job was cancelled, so it has no result."""


@dataclass(frozen=True)
class JobContext:
    """The repository, folders and settings with which this machine runs a project's jobs."""

    repo: Repo
    checkout: Path
    git: Path
    work: Path
    """The folder of the slots and their package caches."""
    settings: Settings
    sandboxed: bool
    project: str = ""
    """Tells apart the projects of a process that serves several, as a cluster's worker does."""
    private_ports: tuple[int, ...] | None = None
    """Ports that sensors must have to themselves, since something else has them."""

    @cached_property
    def siblings(self) -> dict[str, Path]:
        """The folders beside the checkout that its manifests depend on, by name."""
        return sibling_dependencies(self.repo)

    @cached_property
    def toolchains(self) -> list[Toolchain]:
        """The toolchains that may have the user's registry credentials.

        Only the user's own commit counts, so that no agent gets a token by adding a manifest. A
        cluster's worker has no such commit.
        """
        if (files := self._users_files) is None:
            return [each for each in TOOLCHAINS if self.repo.bare and each.registry_files]
        names = {path.rpartition("/")[2] for path in files.paths}
        return [each for each in TOOLCHAINS if any(map(named(*each.markers), names))]

    def sandbox(self, folder: Path, cache: Path) -> Sandbox:
        """Returns the sandbox of the job whose worktree and scratch space are in `folder`."""
        return Sandbox(
            worktree=folder / "tree",
            scratch=folder / "scratch",
            cache=cache,
            checkout=self.checkout,
            git=self.git,
            settings=self.settings,
            withheld=self._withheld,
            enabled=self.sandboxed,
            needs=self._git_needs,
            installs=tuple(each.name for each in self.toolchains if each.downloads_in_every_job),
            git_settings=job_view.global_settings(self.repo),
        )

    def secrets(self) -> list[str]:
        """Returns the values that no change may add, which are those that are masked."""
        return self.sandbox(self.work, self.work).secrets()

    @cached_property
    def _users_files(self) -> Snapshot | None:
        """The files of the user's HEAD. None in a bare or empty repository, such as a worker's."""
        head = None if self.repo.bare else self.repo.resolve("HEAD")
        return self.repo.snapshot(head) if head else None

    @cached_property
    def _git_directories(self) -> list[Path]:
        submodules = self._users_files.submodules if self._users_files else ()
        return job_view.git_directories(self.repo, submodules)

    @cached_property
    def _git_needs(self) -> tuple[Path, ...]:
        return (*self._git_directories, *job_view.borrowed_files(self.repo))

    @cached_property
    def _withheld(self) -> Withheld:
        """The keys, logins and project files that every job's sandbox withholds."""
        files = [] if self.repo.bare else filter(is_env_file, untracked_files(self.checkout))
        found = [self.checkout / name for name in files]
        found += [file for sibling in self.siblings.values() for file in sibling.glob(".env*")]
        for glob in self.settings.workspace.copy_files:
            with suppress(ValueError, NotImplementedError):  # the first worktree says what is wrong
                found += filter(Path.is_file, self.checkout.glob(glob))
        for git in (*self._git_directories, *(each / ".git" for each in self.siblings.values())):
            found += job_view.credential_files(git)
        agents = withheld(self.settings)
        result = replace(
            agents,
            login_folders=(*agents.login_folders, conversations.store_in(self.work)),
            project_files=tuple(found),
            remote_hosts=job_view.remote_hosts(self.repo),
        )
        if self._users_files is None:
            return result
        # A model's key is never a placeholder, and is not worth a search of the repository.
        keys = set(map(os.environ.get, result.key_variables))
        guessed = set(known_secrets(replace(result, login_files=()))) - keys
        committed = job_view.committed(self.repo, self._users_files.tree, guessed)
        return replace(result, committed=committed)
