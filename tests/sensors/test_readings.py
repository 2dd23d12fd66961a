import json

import pytest

from colony.jobs.context import Interrupted
from colony.jobs.sensors import SensorJob, run_sensors
from colony.settings import Sensor

REPORT = '<testsuite><testcase classname="a" name="b"/></testsuite>'
BOMB = '<!DOCTYPE t [<!ENTITY a "aaaa"><!ENTITY b "&a;&a;">]><testsuite>&b;</testsuite>'
FILES = {"good.xml": REPORT, "bomb.xml": BOMB, "Makefile": "test:\n\tno-such-runner\n"}


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("no-such-runner", "not found"),
        ("true", "no report"),
        ("false", "no report"),
        ('touch "$R"', "no report"),
        ('cp good.xml "$R"; touch -t 202001010000 "$R"', "older than this run"),
        ('head -c 30 good.xml > "$R"', "not valid XML"),
        ('echo "<html/>" > "$R"', "not <testsuite>"),
        ('echo "{}" > "$R"', "not from Jest"),
        ('echo all passed > "$R"', "not JUnit XML"),
        ('cp bomb.xml "$R"', "DOCTYPE"),
        ('ln -s "$PWD/good.xml" "$R"', "symbolic link"),
        ('mkdir "$R"; ln -s "$PWD/good.xml" "$R/a.xml"', "not a regular file"),
        ('mkfifo "$R"', "not a regular file"),
        ('head -c 20000 /dev/zero > "$R"', "gate.max_report_mb"),
        ('cp good.xml "$R"; sleep 30', "ran out of time"),
    ],
)
def test_a_sensor_without_a_sound_report_could_not_run(project, command, cause):
    made = project(FILES, gate={"max_report_mb": 0.01})
    seconds = 0.5 if "sleep" in command else 60
    reading = made.measure(f'R="$COLONY_REPORT"; {command}', timeout_seconds=seconds)
    assert (reading.ran, reading.tests, reading.no_report) == (False, {}, cause == "no report")
    # With no report at all, `ok` keeps the exit code for the gate to fall back on.
    assert reading.ok == (reading.no_report and command != "false")
    assert cause in reading.output.splitlines()[0]


def test_an_earlier_report_is_not_read_again(project):
    made = project(FILES)
    assert made.measure('cp good.xml "$COLONY_REPORT"').tests == {"a::b": "passed"}
    assert not made.measure("true").ran


def test_a_folder_of_reports_is_read_whole(project):
    command = 'R="$COLONY_REPORT"; mkdir -p "$R/b"; cp good.xml Makefile "$R"; cp good.xml "$R/b"'
    assert project(FILES).measure(command).tests == {"a::b": "passed", "a::b (repeat 2)": "passed"}


@pytest.mark.parametrize(
    ("command", "ran", "ok"),
    [("true", True, True), ("false", True, False), ("./good.xml", False, False)],
)
def test_an_exit_code_is_a_result_unless_the_command_cannot_start(project, command, ran, ok):
    reading = project(FILES).measure(command, kind="exit")
    assert (reading.ran, reading.ok) == (ran, ok)


@pytest.mark.parametrize(
    ("printed", "value"),
    [
        ("working\\n87.5%%\\r\\n\\n", 87.5),
        ("\\033[32m-1e3\\033[0m", -1000),
        ("NaN", None),
        ("1e999", None),
        ("1,5", None),
        ("3\\n12 tests passed", None),
        ("", None),
    ],
)
def test_a_number_is_the_last_line_of_stdout(project, printed, value):
    reading = project(FILES).measure(f"printf '{printed}'; echo 7 >&2", kind="number")
    assert (reading.ran, reading.value) == (value is not None, value)


def test_secrets_in_a_report_are_masked(project):
    secret = "s3cr3t-value-0123456789"
    failing = '<testsuite><testcase classname="a" name="b"><failure>KEY</failure>'
    made = project({"report.xml": f"{failing}</testcase></testsuite>"})
    (made.path / ".env").write_text(f"API_TOKEN={secret}\n")
    reading = made.measure(f'sed s/KEY/{secret}/ report.xml > "$COLONY_REPORT"')
    assert reading.tests == {"a::b": "failed"}
    assert secret not in reading.model_dump_json()


def test_cancelling_interrupts_a_sensor(project):
    made = project(FILES)
    job = SensorJob(commit=made.head, sensors={"slow": Sensor(command="touch begun; sleep 30")})
    with pytest.raises(Interrupted):
        run_sensors(job, made.context, (made.context.work / "gate/tree/begun").exists)


def go_events(*rows):
    keys = ("Action", "Package", "Test", "Output")
    events = ({k: v for k, v in zip(keys, row, strict=False) if v} for row in rows)
    return "\n".join(json.dumps(event, separators=(",", ":")) for event in events)


def test_go_events_give_tests_files_and_broken_packages(project):
    events = go_events(
        ("run", "m/calc", "TestSum"),
        ("output", "m/calc", "TestSum/big", "bad sum\n"),
        ("fail", "m/calc", "TestSum/big"),
        ("fail", "m/calc", "TestSum"),
        ("skip", "m/calc", "TestLater"),
        ("fail", "m/calc"),
        ("output", "m/other", "", "FAIL m/other [build failed]\n"),
        ("fail", "m/other"),
        ("skip", "m/untested"),
    )
    files = {"go.mod": "module m", "calc/a_test.go": "func TestSum(t *testing.T) {}", "out": events}
    reading = project(files, workspace={"setup": ""}).measure('cp out "$COLONY_REPORT"')
    assert reading.tests == {
        "m/calc::TestSum/big": "failed",
        "m/calc::TestSum": "failed",
        "m/calc::TestLater": "skipped",
        "m/other": "failed",
    }
    assert reading.files["m/calc::TestSum/big"] == "calc/a_test.go"
    assert reading.failures["m/calc::TestSum/big"] == "bad sum"


@pytest.mark.parametrize(
    ("manifest", "runner", "folder"),
    [
        ("pom.xml", "mvnw", "target/surefire-reports"),
        ("build.gradle", "gradlew", "build/test-results/test"),
    ],
)
def test_jvm_reports_are_found_in_each_modules_build_folder(project, manifest, runner, folder):
    report = """<testsuite name="a.SumTest">
        <testcase classname="a.SumTest" name="adds"><flakyFailure message="once"/></testcase>
        <testcase classname="a.SumTest$Big" name="adds"><error message="bad sum"/></testcase>
        <testcase classname="a.SumTest" name="later"><skipped/></testcase></testsuite>"""
    source = "core/src/test/java/a/SumTest.java"
    script = f"mkdir -p core/{folder}; cp report core/{folder}/TEST-a.SumTest.xml"
    made = project({f"core/{manifest}": "", source: "", "report": report, runner: script})
    reading = made.measure(f"sh {runner} test")
    assert reading.tests == {
        "a.SumTest::adds": "passed",
        "a.SumTest$Big::adds": "failed",
        "a.SumTest::later": "skipped",
    }
    assert set(reading.files.values()) == {source}
    assert not reading.ok

    broken = made.candidate({runner: "echo '[ERROR] COMPILATION ERROR :'; exit 1"})
    reading = made.measure(f"sh {runner} test", at=broken)
    assert (reading.ran, reading.ok, reading.tests) == (True, False, {})

    committed = made.candidate({runner: "true", f"core/{folder}/TEST-a.SumTest.xml": report})
    assert "older than this run" in made.measure(f"sh {runner} test", at=committed).output
