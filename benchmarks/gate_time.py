"""The gate's own time for one change in a project with a 50,000-test report.

    python benchmarks/gate_time.py

The sensor is real and sandboxed, and only copies a prepared JUnit report. Its time is taken off;
git, preparing the checkout, parsing, comparing and the journal all count. Exits with 1 if the
median for any kind of change is over a second.
"""

import resource
import statistics
import sys
import time
from pathlib import Path

from bench import scratch
from gating import Project, git

from colony.jobs.sensors import SensorJob
from colony.sensors.reading import Reading
from colony.settings import Sensor, Settings

FILES, TESTS_EACH, ROUNDS, MOST_SECONDS = 500, 100, 7, 1
# `edits.sed` is how a change alters the report.
SENSOR = Sensor(kind="junit", command='sed -f edits.sed results.txt > "$COLONY_REPORT"')


class Timed(Project):
    sensor_seconds = 0.0

    def measure(self, job: SensorJob) -> dict[str, Reading]:
        readings = super().measure(job)
        self.sensor_seconds += sum(reading.seconds for reading in readings.values())
        return readings


def make(folder: Path) -> Path:
    (folder / "tests").mkdir(parents=True)
    rows = []
    for file in range(FILES):
        names = [f"test_case_{file}_{number}" for number in range(TESTS_EACH)]
        source = "".join(f"def {name}():\n    assert run({name!r})\n" for name in names)
        (folder / f"tests/test_part_{file}.py").write_text(source)
        owner = f"tests.test_part_{file}"
        rows += [f'<testcase classname="{owner}" name="{name}" time="0.001"/>' for name in names]
    (folder / "results.txt").write_text("\n".join(["<testsuite>", *rows, "</testsuite>"]))
    (folder / "edits.sed").write_text("")
    for command in (["init", "-q"], ["add", "--all"], ["commit", "-q", "-m", "Many tests"]):
        git(folder, *command)
    return folder


def processor_seconds() -> float:
    """Returns the processor time of this process and its children, the sensor among them."""
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def timed(project: Timed, sed_script: str, expected: str) -> tuple[float, float]:
    checkout = project.checkout
    git(checkout, "reset", "-q", "--hard", project.branch.tip())
    (checkout / "code.py").write_text(f"VERSION = {project.submitted}\n")
    (checkout / "edits.sed").write_text(sed_script)
    git(checkout, "add", "--all")
    change = project.change(git(checkout, "write-tree"), "A change")
    project.sensor_seconds, wall, processor = 0, time.perf_counter(), processor_seconds()
    decided = project.submit(change)
    wall, processor = time.perf_counter() - wall, processor_seconds() - processor
    assert decided.result == expected, decided.reason
    return wall - project.sensor_seconds, processor


def main() -> int:
    changes = {
        "lands": ("", "landed"),
        "adds a failing test": (
            '2i<testcase classname="a" name="b"><failure/></testcase>',
            "refused",
        ),
        "loses 100 tests": ("2,101d", "held"),
        "loses all but one": (f"3,{FILES * TESTS_EACH + 1}d", "held"),
    }
    worst = 0.0
    with scratch() as folder:
        settings = Settings(sensors={"tests": SENSOR})
        project = Timed(make(folder / "source"), "HEAD", folder, settings)
        print(f"{project.gate.start().sensors[0].passed:,} tests, median of {ROUNDS}")
        for name, (sed_script, expected) in changes.items():
            rounds = [timed(project, sed_script, expected) for _ in range(ROUNDS)]
            wall, processor = map(statistics.median, zip(*rounds, strict=True))
            print(f"{name:22}{wall:.2f} s; with the sensor, {processor:.2f} s of processor time")
            worst = max(worst, wall)
    return int(worst > MOST_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
