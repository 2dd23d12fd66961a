import re
from pathlib import Path

from colony.holds import checks
from colony.holds.hold import FoundHold, HoldKind
from colony.plan.models import Approval, Change, Hold


def test_the_manual_lists_every_kind_with_its_meaning():
    manual = (Path(__file__).parents[2] / "docs" / "gate.md").read_text()
    table = manual.partition("## Holds\n\n")[2].partition("\n\n")[0]
    rows = re.findall(r"^\| `(.+?)` \| (.+) \|$", table, re.MULTILINE)
    assert rows == [(kind.value, kind.meaning) for kind in HoldKind]


def test_a_listed_check_of_the_diff_holds_only_its_own_change(project, request):
    def touches_c(given):
        return [FoundHold(HoldKind.LARGE_DIFF, "c", "")] if "c" in given.diff.paths else []

    checks.DIFF_CHECKS.append(touches_c)
    request.addfinalizer(checks.DIFF_CHECKS.pop)
    rig = project()
    decisions = rig.gate.submit([rig.change({name: "new"}) for name in "bcd"])
    assert [decided.result for decided in decisions] == ["landed", "held", "landed"]
    assert rig.approve(decisions[1]).result == "landed"


def test_a_listed_check_can_run_sensors_on_another_commit(project, request):
    def passes_without_the_code(given):
        diff, sensors = given.diff, {name: old.sensor for name, old in given.before.items()}
        tests = [path for path in diff.paths if path.startswith("checks/")]
        commit = diff.repo.commit(diff.repo.overlay(diff.old, diff.new, tests), [diff.old], "Tests")
        reading = given.run_sensors(commit, sensors)["tests"]
        added = given.after["tests"].tests.keys() - given.before["tests"].reading.tests.keys()
        idle = [test for test in added if reading.tests[test] == "passed"]
        return [FoundHold(HoldKind.TEST_WEAKENED, test, "") for test in idle]

    checks.SENSOR_CHECKS.append(passes_without_the_code)
    request.addfinalizer(checks.SENSOR_CHECKS.pop)
    rig = project()
    real = rig.change({"b": "new", "checks/tests.b": "b: f('b') == 'new'"})
    idle = rig.change({"c": "new", "checks/tests.c": "c: True"})
    landed, held = rig.gate.submit([real, idle])
    assert (landed.result, held.result) == ("landed", "held")
    assert [hold.subject for hold in held.holds] == ["c"]


def test_a_stored_hold_of_an_unknown_kind_reads_and_approves_nothing_else(project):
    rig = project()
    holds = [Hold(kind="from-another-version", subject="a")]
    change = rig.change({"checks/tests": "steady: True"}, holds=holds, approval=Approval())
    (decided,) = rig.gate.submit([Change.model_validate_json(change.model_dump_json())])
    assert decided.change.holds == holds
    assert (decided.result, [hold.kind for hold in decided.holds]) == ("held", ["test-gone"])
