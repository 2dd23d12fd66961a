"""Cargo. Stable Rust has no machine-readable test report, so its text is read."""

import re

from colony.sensors.project_files import Files, strings, table, text
from colony.sensors.toolchains.toolchain import Found, per_test
from colony.settings import Sensor

NAME = "rust"
MANIFESTS: tuple[str, ...] = ("Cargo.toml", "Cargo.lock", "rust-toolchain*", ".cargo/config*")

_TEST = re.compile(r"#\[(\w+::)*\w*test\b|^\s*//[/!] ```", re.M)


def find(files: Files) -> Found:
    if "Cargo.toml" not in files:
        return Found()
    sources = sorted((p for p in files.paths if p.endswith(".rs")), key=lambda p: "test" not in p)
    has_tests = any(_TEST.search(text(files, path)) for path in sources)
    tests = per_test('cargo test --workspace --no-fail-fast > "$COLONY_REPORT" 2>&1')
    checks = {}
    if "clippy" in strings(table(files, "rust-toolchain.toml"), "toolchain", "components"):
        checks["lint"] = Sensor(command="cargo clippy --workspace --all-targets")
    return Found("cargo fetch", tests if has_tests else None, checks)
