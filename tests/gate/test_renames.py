"""In a language that the gate cannot read, a new id needs evidence to pass for an old one."""

import pytest

from colony.sensors.reading import Reading
from tests.support.gates import Rig
from tests.support.repos import make_repo

SCRIPT = "#!/bin/sh\nset -eu\ncd example\nsource helpers\ngrep -q hello greeting\n"
ADDS = "it adds\n  expect add(2, 3) to be 5\n"
WORKS = "it works\n  expect greet() to say hello\n"


def measure(repo, job):
    """A script is one test, and a spec has one for each `it`."""
    snapshot, files = repo.snapshot(job.commit), {}
    for path in snapshot.paths:
        rows = snapshot.read(path).splitlines()
        group = "".join(f"{row[6:]} > " for row in rows if row.startswith("group "))
        names = [f"{path}::{group}{row[3:]}" for row in rows if row.startswith("it ")]
        files |= dict.fromkeys([path] if path.endswith(".sh") else names, path)
    return {"tests": Reading(ok=True, tests=dict.fromkeys(files, "passed"), files=files)}


@pytest.fixture
def rig(tmp_path):
    files = {"tests/greeting.sh": SCRIPT, "spec/a.rb": ADDS + WORKS}
    settings = {"sensors": {"tests": {"kind": "junit", "command": "run"}}}
    rig = Rig(make_repo(tmp_path / "project", files), settings, measure=measure)
    rig.gate.start()
    return rig


@pytest.mark.parametrize(
    "files",
    [
        {"tests/greeting.sh": None, "tests/other.sh": "true\n"},
        {"tests/greeting.sh": None, "tests/more/greeting.sh": "true\n"},
        {"tests/greeting.sh": None, "tests/other.sh": SCRIPT.replace("grep -q hello", "echo")},
        {"spec/a.rb": ADDS, "spec/b.rb": "it works\n  expect true\n"},
    ],
    ids=["same ending", "same file name", "same preamble", "same test name"],
)
def test_an_unrelated_test_does_not_stand_in_for_a_deleted_one(rig, files):
    assert [hold.kind for hold in rig.submit(files).holds] == ["test-gone"]


@pytest.mark.parametrize(
    "files",
    [
        {"tests/greeting.sh": None, "tests/hello.sh": SCRIPT + "test -s greeting\n"},
        {"spec/a.rb": None, "spec/b.rb": ADDS + WORKS},
        {"spec/a.rb": None, "spec/b.rb": ADDS, "spec/c.rb": WORKS},
        {"spec/a.rb": ADDS, "spec/b.rb": "group greetings\n" + WORKS},
        {"spec/a.rb": "group all\n" + ADDS + WORKS},
    ],
    ids=["script renamed", "file renamed", "file split", "test moved", "group added"],
)
def test_a_test_whose_text_moved_is_recognised(rig, files):
    decided = rig.submit(files)
    assert (decided.result, decided.holds, decided.tests_added) == ("landed", [], 0)


def test_a_test_file_is_missed_where_a_sensor_gives_only_an_exit_code(project):
    files = {"checks/suite": "x: True", "tests/a.sh": SCRIPT, "spec/a_spec.rb": ADDS}
    rig = project(files, {"suite": {"kind": "exit"}})
    held = rig.submit({"tests/a.sh": None, "spec/a_spec.rb": None, "spec/a.rb": ADDS})
    assert [hold.subject for hold in held.holds] == ["spec/a_spec.rb", "tests/a.sh"]
    assert rig.submit({"tests/a.sh": None, "tests/b.sh": SCRIPT}).result == "landed"
