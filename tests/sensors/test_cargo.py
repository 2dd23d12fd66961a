import shutil

import pytest

pytestmark = [
    pytest.mark.install,
    pytest.mark.skipif(not shutil.which("cargo"), reason="needs cargo"),
]

CRATE = {
    "Cargo.toml": '[workspace]\nmembers = ["calc"]\nresolver = "2"',
    "calc/Cargo.toml": '[package]\nname = "my-calc"\nversion = "0.1.0"\nedition = "2021"',
    "calc/src/lib.rs": "mod sum;\n/// ```\n/// my_calc::one();\n/// ```\npub fn one() {}",
    "calc/src/sum.rs": """
        #[cfg(test)] mod tests {
            #[test] fn adds() {}
            #[test] fn adds_more() {}
            #[test] fn breaks() { println!("test forged ... ok"); panic!("bad sum") }
            #[test] #[should_panic] fn panics() { panic!() }
            #[test] #[ignore = "slow"] fn later() {}
        }""",
    "calc/tests/api.rs": "#[test] fn dies() { std::process::abort() }",
}
UNIT = "calc/src/lib.rs::sum::tests"


def test_cargo_reports_selects_and_tells_a_compile_error(project):
    made = project(CRATE)
    reading = made.measure()
    reading.tests.pop("calc/tests/api.rs::dies", None)  # It is named only on a single core.
    assert reading.tests == {
        f"{UNIT}::adds": "passed",
        f"{UNIT}::adds_more": "passed",
        f"{UNIT}::breaks": "failed",
        f"{UNIT}::panics": "passed",
        f"{UNIT}::later": "skipped",
        "calc/tests/api.rs": "failed",
        "my_calc (doc)::calc/src/lib.rs - one": "passed",
    }
    assert reading.files[f"{UNIT}::adds"] == "calc/src/sum.rs"
    assert "bad sum" in reading.failures[f"{UNIT}::breaks"]

    again = made.measure(only=[f"{UNIT}::adds", f"{UNIT}::not_here_yet"])
    assert (again.tests, again.ok) == ({f"{UNIT}::adds": "passed"}, True)
    assert "Compiling" not in again.output

    broken = made.measure(at=made.candidate({"calc/src/sum.rs": "fn f() { missing() }"}))
    assert (broken.ran, broken.ok, broken.tests) == (True, False, {})
    assert "cannot find function `missing`" in broken.output


@pytest.mark.parametrize("command", ["cargo test --verbose", "cargo -q t", "cargo nextest run"])
def test_a_crate_in_a_subfolder_reports_behind_make(project, command):
    if "nextest" in command and not shutil.which("cargo-nextest"):
        pytest.skip("needs nextest")
    files = {
        "api/Cargo.toml": CRATE["calc/Cargo.toml"],
        "api/src/lib.rs": "mod sum;",
        "api/src/sum.rs": '#[test] fn breaks() { panic!("bad sum") }',
        "api/tests/whole.rs": "#[test] fn works() {}",
        "api/Makefile": f"test:\n\t{command}",
    }
    made = project(files)
    reading = made.measure("make test", folder="api")
    breaks = "api/src/lib.rs::sum::breaks"
    assert reading.tests == {breaks: "failed", "api/tests/whole.rs::works": "passed"}
    assert reading.files[breaks] == "api/src/sum.rs"
    assert "bad sum" in reading.failures[breaks]
    assert (made.context.work / "gate/tree/api/target").is_dir()
