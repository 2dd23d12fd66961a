"""One machine's side of a job."""

from dataclasses import dataclass
from pathlib import Path

from colony.git.repo import Repo
from colony.settings import Settings


class Interrupted(Exception):
    """The job was cancelled, so it has no result."""


@dataclass(frozen=True)
class JobContext:
    repo: Repo
    checkout: Path
    git: Path
    work: Path
    """Holds the slots and their package caches."""
    settings: Settings
    sandboxed: bool
