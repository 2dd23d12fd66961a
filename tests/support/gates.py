"""A Gate on a real repository, and changes to give it."""

import os
import subprocess
from itertools import count

from colony.gate.gate import Gate
from colony.git.branch import Branch
from colony.git.repo import Repo
from colony.jobs.context import JobContext
from colony.jobs.sensors import run_sensors
from colony.journal.store import Journal
from colony.plan.models import Approval, Change, ChangeKind
from colony.settings import Settings
from tests.support.repos import git

BRANCH = "colony/work"


class Rig:
    """Sensors run for real and unconfined, unless `measure(repo, job)` stands in for them."""

    def __init__(self, checkout, settings=None, *, measure=None, secrets=()):
        self.checkout, self.secrets = checkout, secrets
        self.repo = Repo(checkout, checkout / ".git")
        self.branch = Branch(self.repo, BRANCH, "refs/colony/test/tip")
        self.branch.ensure()
        self.journal = Journal(checkout / ".git" / "colony" / "current", create=True)
        self.jobs = []
        self._stand_in = measure
        self._numbers = count(1)
        self.open(settings or {})

    def open(self, settings=None):
        """A new Gate on the same repository and journal, as after a restart."""
        if settings is not None:
            self.settings = Settings.model_validate(settings)
        self.gate = Gate(
            self.repo,
            self.branch,
            self.journal,
            self.settings,
            self._measure,
            protected=["goal.md"],
            secrets=self.secrets,
        )
        return self.gate

    def _measure(self, job):
        self.jobs.append(job)
        if self._stand_in:
            return self._stand_in(self.repo, job)
        work = self.checkout.with_name(f"{self.checkout.name}-work")
        context = JobContext(
            self.repo, self.checkout, self.repo.git, work, self.settings, sandboxed=False
        )
        return run_sensors(job, context, lambda: False)

    @property
    def tip(self):
        return git(self.checkout, "rev-parse", BRANCH)

    @property
    def suite_runs(self):
        return sum(not job.only for job in self.jobs)

    def read(self, path):
        return self.repo.snapshot(self.tip).read(path)

    def commit(self, files, on=None):
        """A commit on no branch. None deletes a file; a pair is a mode and the text."""
        parent = on or self.branch.tip()
        env = os.environ | {"GIT_INDEX_FILE": str(self.repo.git / "test-index")}

        def run(*args, text=""):
            options = {"cwd": self.checkout, "env": env, "input": text, "errors": "surrogateescape"}
            return subprocess.check_output(["git", *args], **options).strip()

        rows = []
        for path, content in files.items():
            mode, text = content if isinstance(content, tuple) else ("100644", content)
            blob = run("hash-object", "-w", "--stdin", text=text or "")
            rows.append(f"{0 if text is None else mode} {blob}\t{path}\n")
        run("read-tree", parent)
        run("update-index", "--index-info", text="".join(rows))
        return self.repo.commit(run("write-tree"), [parent], "Some work")

    def change(self, files, on=None, **fields):
        number = next(self._numbers)
        usual = {"role": "implementer", "task": f"T-{number:03}", "title": f"Change {number}"}
        return Change(iteration=number, commit=self.commit(files, on), **usual | fields)

    def submit(self, files, **fields):
        return self.gate.submit([self.change(files, **fields)])[0]

    def approve(self, held):
        change = held.change.model_copy(update={"holds": held.holds, "approval": Approval()})
        return self.gate.submit([change])[0]

    def revert(self, landed):
        fields = {"kind": ChangeKind.REVERT, "role": "colony", "commit": landed.commit, "holds": []}
        return self.gate.submit([landed.change.model_copy(update=fields)])[0]

    def person_commits(self, files):
        commit = self.commit(files, on=self.tip)
        git(self.checkout, "update-ref", f"refs/heads/{BRANCH}", commit)
        return commit
