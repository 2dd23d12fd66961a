"""A toy runner that reads a commit straight from git, for cases that need many sensor runs.

Each line of `checks/<sensor>` or `checks/<sensor>.*` is `name: expression`. In it, `f("path")` is a
file's text, `full` tells a whole run from a selection, and `chance(p)` is seeded. The test is
skipped if it comes to None. An exit sensor passes if all do; a number is its one line's value.
"""

import random

import pytest

from colony.sensors.reading import Reading
from tests.support.gates import Rig
from tests.support.repos import make_repo

RESULTS = {True: "passed", False: "failed", None: "skipped"}


class Toy:
    def __init__(self):
        self.random = random.Random(1)
        self.selects = True
        self.world = {}
        self.before_run = lambda job: None

    def __call__(self, repo, job):
        self.before_run(job)
        files = repo.snapshot(job.commit)
        only = job.only if self.selects else {}
        found = {n: self.read(files, n, s.kind, only.get(n)) for n, s in job.sensors.items()}
        for name in job.only.keys() - only.keys():
            found[name].ignored_selection = True
        return found

    def read(self, files, name, kind, only):
        if "cannot-run" in files or self.world.get("cannot-run"):
            return Reading(ran=False, output="toy: not found")
        scope = {
            "f": lambda path: files.read(path) or "",
            "full": not only,
            "chance": lambda p: self.random.random() < p,
            "world": self.world,
        }
        values, paths = {}, {}
        for path in files.paths:
            if path.partition(".")[0] == f"checks/{name}":
                for row in files.read(path).splitlines():
                    test, _, expression = row.partition(": ")
                    if not only or test in only:
                        values[test], paths[test] = eval(expression, scope), path
        if kind == "number":
            return Reading(ok=True, value=next(iter(values.values())))
        ok = False not in values.values() and "exit-1" not in files
        if kind == "exit":
            return Reading(ok=ok, output=f"{name} said no")
        tests = {test: RESULTS[value] for test, value in values.items()}
        failures = {test: f"{test} is false" for test in tests if tests[test] == "failed"}
        return Reading(ok=ok, tests=tests, files=paths, failures=failures)


@pytest.fixture
def toy():
    return Toy()


@pytest.fixture
def project(tmp_path, toy):
    """Starts a gate with a per-test sensor, whose test `a` passes while file `a` says ok."""

    def start(files=None, sensors=None, settings=None, **options):
        usual = {"a": "ok", "checks/tests": "a: f('a') == 'ok'\nsteady: True"}
        checkout = make_repo(tmp_path / "project", usual | (files or {}))
        tables = {"tests": {"kind": "junit"}} | (sensors or {})
        tables = {name: {"command": name} | table for name, table in tables.items()}
        rig = Rig(checkout, {"sensors": tables} | (settings or {}), measure=toy, **options)
        rig.gate.start()
        rig.jobs.clear()
        return rig

    return start
