"""A linter's findings are read from its output, without their line numbers."""

import pytest

from colony.sensors.findings import new_findings, read_findings

OUTPUTS = {
    "mypy": "a.py:3: error: Bad type  [misc]\na.py:3: note: See the docs\nFound 1 error in 1 file",
    "flake8": "./a.py:3:1: F401 'os' imported but unused",
    "ruff": "F401 [*] `os` imported but unused\n --> a.py:3:8\n  |\n3 | import os\nFound 1 error.",
    "tsc": "a.py(3,7): error TS2322: Type 'string' is not assignable to type 'number'.",
    "eslint": "\n{root}/api/a.py\n  3:1  error  No var  no-var\n  4:1  warning  Odd  odd",
    "black": "would reformat {root}/api/a.py\n\nOh no!\n1 file would be reformatted.",
    "prettier": "Checking formatting...\n[warn] a.py\n[warn] Code style issues found in the file.",
}


@pytest.mark.parametrize("tool", OUTPUTS)
def test_each_tool_s_one_finding_is_the_same_on_another_line(tmp_path, tool):
    (tmp_path / "api").mkdir()
    (tmp_path / "api/a.py").touch()
    output = OUTPUTS[tool].replace("{root}", str(tmp_path))
    found = read_findings([output, output], tmp_path, "api")
    assert [(finding.partition(": ")[0], count) for finding, count in found.items()] == [
        ("api/a.py", 1)
    ]
    moved = output.replace(":3", ":9").replace("(3,", "(9,").replace("  3:1", "  9:1")
    assert read_findings([moved], tmp_path, "api") == found


def test_output_that_names_no_file_of_the_project_lists_nothing(tmp_path):
    assert read_findings(["/etc/passwd:1: odd\nerror: no settings in x.toml"], tmp_path, "") is None


def test_a_new_package_adds_no_finding(tmp_path):
    lines = []
    for path in ("a.py", ".venv/lib/one.py", ".venv/lib/two.py"):
        (tmp_path / "api" / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "api" / path).touch()
        lines.append(f"./{path}:1:1: E501 line too long")
    before, after = (read_findings(["\n".join(lines[:n])], tmp_path, "api") for n in (2, 3))
    assert before == after
    assert [finding.partition(": ")[0] for finding in after] == ["api/a.py", "api/.venv"]


def test_one_more_of_an_old_finding_is_new():
    old = {"a.py: bad": 2, "gone.py: worse": 1}
    assert new_findings(old, {"a.py: bad": 2, "b.py: worse": 1}, ["a.py", "b.py"]) == []
    assert new_findings(old, {"a.py: bad": 3}, ["a.py"]) == ["a.py: bad"]
    assert new_findings(old, {"b.py: bad": 1}, ["a.py", "b.py"]) == ["b.py: bad"]
