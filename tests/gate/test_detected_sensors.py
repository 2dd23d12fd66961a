import pytest

from colony.errors import ColonyError
from colony.sensors.reading import Reading
from tests.support.gates import Rig
from tests.support.repos import make_repo

PYTHON = {
    "calc.py": "ONE = 1\n",
    "test_calc.py": "import calc\ndef test_it():\n    assert calc.ONE\n",
}
NODE = {"package.json": '{"scripts": {"test": "node --test"}}', "a.test.js": ""}
NO_SETUP = {"workspace": {"setup": ""}}


def runs_unless(*missing):
    def measure(repo, job):
        return {
            name: Reading(
                ran=not any(m in s.command for m in missing),
                ok=not job.broken,
                tests={"t": "failed" if job.broken else "passed"},
                files={"t": "test_calc.py" if "pytest" in s.command else "a.test.js"},
            )
            for name, s in job.sensors.items()
        }

    return measure


@pytest.mark.slow
def test_the_first_change_must_bring_a_passing_test_and_its_sensor_is_kept(repo):
    rig = Rig(repo, NO_SETUP)
    assert rig.gate.start().sensors == []
    assert "no tests" in rig.submit({"calc.py": "ONE = 1\n"}).reason
    assert rig.submit(PYTHON | {"calc.py": "ONE = 0\n"}).result == "refused"
    assert rig.submit(PYTHON).result == "landed"
    assert list(rig.open().sensors) == ["tests"]
    assert rig.submit({"test_calc.py": None}).result == "refused"
    assert rig.read("test_calc.py") == PYTHON["test_calc.py"]


def test_a_person_can_do_without_tests(repo):
    rig = Rig(repo, {"gate": {"require_tests": False}})
    rig.gate.start()
    assert rig.submit({"b": "new"}).commit == rig.tip


def test_a_detected_linter_that_cannot_run_is_dropped_but_tests_are_not(tmp_path):
    checkout = make_repo(
        tmp_path / "project", PYTHON | {"ruff.toml": "", "requirements.txt": "ruff\n"}
    )
    rig = Rig(checkout, measure=runs_unless("ruff"))
    assert [sensor.name for sensor in rig.gate.start().sensors] == ["tests"]
    assert [failed.purpose for failed in rig.gate.proven.evidence.failed] == ["lint"]
    with pytest.raises(ColonyError, match="Sensor tests"):
        Rig(checkout, measure=runs_unless("pytest")).gate.start()


@pytest.mark.parametrize(("first", "second"), [(PYTHON, NODE), (NODE, PYTHON)], ids=["py", "node"])
def test_the_tests_of_a_toolchain_that_comes_later_are_added(tmp_path, first, second):
    rig = Rig(make_repo(tmp_path / "project", first), measure=runs_unless())
    rig.gate.start()
    assert rig.submit(second).result == "landed"
    sensors = rig.gate.sensors
    assert len({sensor.command for sensor in sensors.values()}) == 2
    rig.open().start()
    assert rig.gate.sensors == sensors
