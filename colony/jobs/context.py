"""What a job needs to know of the machine that it runs on."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from colony.agents.registry import withheld
from colony.git.repo import Repo
from colony.jobs.supplied_files import sibling_dependencies
from colony.sandbox.sandbox import Sandbox
from colony.sandbox.secrets import known_secrets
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
    private_ports: tuple[int, ...] | None = None
    """Ports that sensors must have to themselves, since something else has them."""

    @cached_property
    def siblings(self) -> dict[str, Path]:
        """The folders beside the checkout that its manifests depend on, by name."""
        return sibling_dependencies(self.repo)

    def sandbox(self, folder: Path, cache: Path) -> Sandbox:
        """Returns the sandbox of the job whose worktree and scratch space are in `folder`."""
        return Sandbox(
            worktree=folder / "tree",
            scratch=folder / "scratch",
            cache=cache,
            checkout=self.checkout,
            git=self.git,
            settings=self.settings,
            withheld=withheld(self.settings),
            enabled=self.sandboxed,
        )

    def secrets(self) -> list[str]:
        """Returns the values that must not land: model keys, and secrets in the copied files."""
        copied: list[Path] = []
        for glob in self.settings.workspace.copy_files:
            with suppress(ValueError, NotImplementedError):  # the first worktree says what is wrong
                copied += self.checkout.glob(glob)
        return known_secrets(withheld(self.settings), copied)
