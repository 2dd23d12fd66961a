import shutil

import pytest

pytestmark = pytest.mark.skipif(not shutil.which("go"), reason="needs go")

TESTS = """package calc
import "testing"
func TestAdds(t *testing.T) {}
func TestBreaks(t *testing.T) { t.Error("bad sum") }
"""
MODULE = {
    "api/go.mod": "module example.com/m\n\ngo 1.19",
    "api/calc/calc_test.go": TESTS,
    "api/Makefile": "test:\n\tgo test -v ./...",
}


@pytest.mark.install
def test_go_behind_make_in_a_subfolder_reports_and_selects(project):
    made = project(MODULE)
    adds, breaks = (f"api/example.com/m/calc::Test{name}" for name in ("Adds", "Breaks"))
    reading = made.measure("make test", folder="api")
    assert reading.tests == {adds: "passed", breaks: "failed"}
    assert set(reading.files.values()) == {"api/calc/calc_test.go"}
    assert "--- FAIL: TestBreaks" in reading.output
    again = made.measure("make test", folder="api", only=[adds])
    assert (again.tests, again.ok) == ({adds: "passed"}, True)
