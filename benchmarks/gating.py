"""What the gate's benchmarks share: a real Gate, with sandboxed sensors, on a private clone."""

import os
import subprocess
from pathlib import Path

from colony.gate.gate import Gate
from colony.git.branch import Branch
from colony.git.repo import Repo
from colony.jobs.context import JobContext
from colony.jobs.sensors import SensorJob, run_sensors
from colony.jobs.slot import Slot
from colony.journal.events import Decided
from colony.journal.store import Journal
from colony.plan.models import Change
from colony.sensors.reading import Reading
from colony.settings import Settings

BRANCH = "colony/benchmark"


def git(folder: Path, *arguments: str) -> str:
    return subprocess.check_output(["git", "-C", str(folder), *arguments], text=True).strip()


def processor_seconds() -> float:
    """The processor time of this process, and of the others that it has waited for."""
    return sum(os.times()[:4])


class Project:
    """A real Gate on a private clone of `source`, which is only read."""

    def __init__(self, source: Path, start: str, folder: Path, settings: Settings) -> None:
        self.checkout = checkout = folder / "project"
        git(folder, "clone", "-q", "--no-checkout", str(source.resolve()), str(checkout))
        git(checkout, "checkout", "-q", "--detach", start)
        self.repo = Repo(checkout, checkout / ".git")
        self.branch = Branch(self.repo, BRANCH, "refs/colony/benchmark/tip")
        self.branch.ensure()
        self.context = JobContext(
            self.repo, checkout, self.repo.git, folder / "work", settings, True
        )
        journal = Journal(folder / "journal", create=True)
        self.gate = Gate(
            self.repo, self.branch, journal, settings, self.measure, protected=[], secrets=[]
        )
        self.submitted = 0
        self.costs: list[tuple[SensorJob, float]] = []
        """Each job so far, with its processor time."""

    def measure(self, job: SensorJob) -> dict[str, Reading]:
        started = processor_seconds()
        readings = run_sensors(job, self.context, lambda: False)
        self.costs.append((job, processor_seconds() - started))
        return readings

    def checked(self, change: Change) -> tuple[Change, float]:
        """Returns the change with what the tests notice of it, and the processor time for that.

        The slot is set up beforehand, as the slot of a change's author is.
        """
        slot = Slot(self.context, "gate", self.gate.proven.setup)
        slot.prepare(change.commit, clean=True, cancelled=lambda: False)
        started = processor_seconds()
        found = self.gate.check_noticing(change, slot.name)
        return change.model_copy(update={"noticing": found}), processor_seconds() - started

    def change(self, tree: str, title: str) -> Change:
        """Returns an implementer's change that turns the tip into this tree."""
        self.submitted += 1
        commit = self.repo.commit(tree, [self.branch.tip()], title)
        task = f"T-{self.submitted:03}"
        return Change(
            iteration=self.submitted, role="implementer", task=task, title=title, commit=commit
        )

    def submit(self, change: Change) -> Decided:
        decided = self.gate.submit([change])[0]
        # An open breaker would put off the next change instead of judging it.
        self.gate.completed()
        return decided

    def force(self, commit: str) -> None:
        """Moves the branch as a person would, without asking the gate."""
        git(self.checkout, "update-ref", f"refs/heads/{BRANCH}", commit)
