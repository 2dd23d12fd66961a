"""One machine's side of a job."""

from dataclasses import dataclass
from pathlib import Path

from colony.settings import Settings
from colony.workspace.repo import Repo


class Interrupted(Exception):
    """The job was cancelled, so it has no result."""


@dataclass(frozen=True)
class Site:
    repo: Repo
    checkout: Path
    git: Path
    work: Path
    """Holds the slots and their package caches."""
    settings: Settings
    sandboxed: bool
