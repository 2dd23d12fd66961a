import shutil

import pytest

from colony.git.repo import Repo
from colony.jobs.context import JobContext
from colony.jobs.sensors import SensorJob, run_sensors
from colony.jobs.slot import Slot
from colony.sensors.detect import detect
from colony.settings import Sensor, Settings
from tests.support.repos import commit, git, make_repo

CAN_CONFINE = bool(shutil.which("bwrap"))


class Project:
    """A real repository, and the jobs that Colony runs on it."""

    def __init__(self, folder, files, sandboxed, settings):
        self.path = make_repo(folder / "project", files)
        self.repo = Repo(self.path, self.path / ".git")
        # macOS keeps this folder under "Application Support".
        work = folder / "work area"
        settings = Settings.model_validate(settings)
        self.context = JobContext(self.repo, self.path, self.repo.git, work, settings, sandboxed)

    @property
    def head(self):
        return git(self.path, "rev-parse", "HEAD")

    def commit(self, files):
        return commit(self.path, files)

    def candidate(self, files):
        """A commit on top of HEAD that the checkout does not have."""
        before, made = self.head, self.commit(files)
        git(self.path, "reset", "-q", "--hard", before)
        return made

    def detected(self):
        return detect(self.repo.snapshot(self.head))

    def measure(self, command=None, *, kind="junit", at=None, only=None, files=None, **options):
        sensor = Sensor(kind=kind, command=command, **options) if command else None
        job = SensorJob(
            commit=at or self.head,
            sensors={"tests": sensor or self.detected().sensors["tests"]},
            only={"tests": only or []},
            files=files or {},
        )
        return run_sensors(job, self.context, lambda: False)["tests"]

    def slot(self, name="0", at=None, tree=None):
        slot = Slot(self.context, name)
        assert slot.prepare(at or self.head, tree, clean=False, cancelled=lambda: False) == {}
        return slot

    def captured(self, slot):
        return [change.path for change in self.repo.changes(self.head, slot.capture())]


@pytest.fixture
def project(tmp_path):
    def make(files, *, sandboxed=CAN_CONFINE, **settings):
        return Project(tmp_path, files, sandboxed, settings)

    return make
