import json

import pytest

from colony.jobs.setup import Fingerprint
from colony.sandbox.caches import redirect_caches
from colony.sensors.testfiles import is_test_file, is_test_module
from colony.sensors.toolchains.registry import TOOLCHAINS, matchers
from colony.sensors.toolchains.toolchain import Found, PackageCache, Toolchain, per_test
from tests.support.repos import write

REPORT = "<testsuite><testcase classname='sum' name='adds'/></testsuite>"
FILES = {"plum.project": "", "sum.plum": "", "sum.check.plum": REPORT}


def find(files):
    if "plum.project" not in files:
        return Found()
    setup = "mkdir plum_packages && touch plum_packages/one"
    return Found(setup, per_test('cp sum.check.plum "$COLONY_REPORT"'))


PLUM = Toolchain(
    name="plum",
    find=find,
    manifests=("plum.project",),
    source_files=("*.plum",),
    test_files=("*.check.plum",),
    dependency_folders=("plum_packages",),
    build_output={"plum.project": "baked"},
    package_caches=(PackageCache("PLUM_CACHE", "plum"),),
    missing_command_output=(r"^plum: no such recipe.*",),
)


@pytest.fixture
def plum():
    TOOLCHAINS.append(PLUM)
    matchers.cache_clear()
    yield
    TOOLCHAINS.remove(PLUM)
    matchers.cache_clear()


def test_a_registered_toolchain_is_detected_and_run(plum, project):
    made = project(FILES)
    assert made.detected().projects[0].setups[0].manifests == ["plum.project"]
    assert made.measure().tests == {"sum::adds": "passed"}
    assert made.measure("ls plum_packages", kind="exit").output == "one"
    assert not made.measure("echo 'plum: no such recipe'; false", kind="exit").ran


def test_a_registered_toolchains_tests_are_recognised(plum):
    assert is_test_module("lib/sum.check.plum")
    assert not is_test_file("lib/sum.plum")


def test_a_registered_toolchains_output_is_not_work(plum, project):
    made = project(FILES)
    slot = made.slot()
    write(slot.worktree.path, {"baked/sum": "", "lib/plum_packages/two": "", "new.plum": ""})
    assert made.captured(slot) == ["new.plum"]


def test_a_registered_toolchains_cache_is_redirected(plum, tmp_path):
    env = {"PLUM_CACHE": "elsewhere"}
    redirect_caches(env, tmp_path)
    assert env["PLUM_CACHE"] == str(tmp_path / "plum")


def test_a_slots_record_from_version_0_1_loads_and_leads_to_a_new_setup(project):
    made = project({"a": ""}, workspace={"setup": "echo new > made"})
    slot = made.slot()
    (slot.worktree.path / "made").write_text("old\n")
    recipe = {"configured": "echo new > made", "command": "echo new > made", "digest": "0"}
    seal = Fingerprint.of(slot.worktree.path, ["made"]).model_dump()
    record = {"recipe": recipe, "works": True, "start": made.repo.tree(made.head), "seal": seal}
    (slot.folder / "installed.json").write_text(json.dumps(record | {"made": ["made"]}))
    assert (slot.installed().setup.digest, slot.installed().made) == ("0", ["made"])
    assert (made.slot().worktree.path / "made").read_text() == "new\n"
