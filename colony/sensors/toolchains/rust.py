"""The toolchain for Cargo. Stable Rust has no machine-readable test report, so its text is read."""

import re
import shlex
from collections.abc import Sequence

from colony.sensors.formats import cargo
from colony.sensors.normalize import canonical, normalize_code
from colony.sensors.project_files import Files, at, name_of, strings, table, text
from colony.sensors.toolchains.launchers import NEW_REPORT, wrapper
from colony.sensors.toolchains.members import member_folders
from colony.sensors.toolchains.rust_functions import FUNCTIONS
from colony.sensors.toolchains.settings_files import keys, lines_with, settings_file
from colony.sensors.toolchains.toolchain import (
    Found,
    LockFile,
    PackageCache,
    Purpose,
    RunRequest,
    Suppression,
    Toolchain,
    UserSettings,
    per_test,
)
from colony.settings import Sensor

_CARGO = re.compile(r"\bcargo test\b(?:(?! -- | \d?>)[^;&|>])*( -- )?")
_TEST = re.compile(r"#\[(\w+::)*\w*test\b|^\s*//[/!] ```", re.M)
_PURPOSES = {
    Purpose.TESTS: r"(?:test|t|nextest run)(?: |$)(?!.*--no-run)",
    Purpose.LINT: r"clippy\b(?!.*--fix)|fmt\b.*--check",
    Purpose.BUILD: r"(?:build|check)\b",
    Purpose.SETUP: r"fetch\b",
}
# Builds beside the workspace at hand, and keeps the text of a test run as a report. Options that
# change that text, or stop at the first failure, are left out.
_LAUNCHER = """
manifest= last= verb=
for word; do
    [ "$last" = --manifest-path ] && manifest=$word
    case $word in --manifest-path=*) manifest=${word#*=} ;; [+-]*) ;; *) verb=${verb:-$word} ;; esac
    last=$word
done
case $CARGO_TARGET_DIR in "$COLONY_WORKTREE/target")
    root=$("$real" locate-project --workspace --message-format plain \\
        ${manifest:+--manifest-path "$manifest"} 2>/dev/null) &&
        export CARGO_TARGET_DIR="${root%/*}/target"
esac
case "$verb: $* " in
    *" --no-run "*|*" --list "*) exec "$real" "$@" ;;
    test:*|t:*|nextest:*" run "*) wants_report || exec "$real" "$@" ;;
    *) exec "$real" "$@" ;;
esac
[ "$verb" = nextest ] && verb=run
for word; do
    shift
    case $word in
        -q|--quiet|-v|-vv|--verbose|--no-fail-fast|--fail-fast) ;;
        "$verb") set -- "$@" "$word" --no-fail-fast; verb=--fail-fast ;;
        *) set -- "$@" "$word" ;;
    esac
done
new_report libtest
CARGO_TERM_VERBOSE=false CARGO_TERM_QUIET=false NEXTEST_STATUS_LEVEL=skip \\
    "$real" "$@" > "$report" 2>&1
code=$?
cat "$report"
exit $code
"""
_USER_SETTINGS = ("config", "config.toml", "credentials", "credentials.toml")


def find(files: Files) -> Found:
    """Returns the set-up command and sensors of a Cargo package or workspace."""
    if "Cargo.toml" not in files:
        return Found()
    sources = sorted((p for p in files.paths if p.endswith(".rs")), key=lambda p: "test" not in p)
    has_tests = any(_TEST.search(text(files, path)) for path in sources)
    tests = per_test('cargo test --workspace --no-fail-fast > "$COLONY_REPORT" 2>&1')
    checks = {}
    if "clippy" in strings(table(files, "rust-toolchain.toml"), "toolchain", "components"):
        checks["lint"] = Sensor(command="cargo clippy --workspace --all-targets")
    return Found("cargo fetch", tests if has_tests else None, checks, members=_members(files))


def _members(files: Files) -> list[str]:
    """Returns a workspace's crates: those that it lists, and those that it depends on by path."""
    manifest = table(files, "Cargo.toml")
    if "workspace" not in manifest:
        return []
    by_path = re.findall(r'\bpath\s*=\s*"([^"]+)"', text(files, "Cargo.toml"))
    globs = [*strings(manifest, "workspace", "members"), *by_path]
    return member_folders(files, "Cargo.toml", globs, strings(manifest, "workspace", "exclude"))


def _purpose_of(words: Sequence[str]) -> Purpose | None:
    if not words or name_of(words[0]) != "cargo":
        return None
    command = " ".join(word for word in words[1:] if not word.startswith("+"))
    return next((each for each, start in _PURPOSES.items() if re.match(start, command)), None)


def _select_tests(command: str, request: RunRequest) -> str:
    # Doc tests have spaces in their names, and rustdoc splits its arguments there.
    if not all(re.fullmatch(r"\w[\w:#]*", name) for name in request.names):
        return command
    exact = shlex.join(["--exact", *request.names])
    return _CARGO.sub(lambda m: f"{m[0]}{'' if m[1] else ' -- '}{exact} ", command)


def _cargo_targets(files: Files, path: str) -> str:
    """Returns the settings in a Cargo.toml that decide which targets are tested, and how."""
    manifest = table(files, path)
    switches = ("test", "doctest", "harness", "required-features")
    found = {"lib": {key: at(manifest, "lib", key) for key in switches}}
    for kind in ("test", "bin"):
        for target in manifest[kind] if isinstance(manifest.get(kind), list) else []:
            found[f"{kind}.{at(target, 'name')}"] = {key: at(target, key) for key in switches}
    rest = keys("package.autotests", "profile.test", "workspace.default-members")(files, path)
    return f"{canonical(found)}\n{rest}".strip()


def _programs(files: Files) -> list[str]:
    return ["cargo run"] if "Cargo.toml" in files and "src/main.rs" in files else []


TOOLCHAIN = Toolchain(
    name="rust",
    markers=("Cargo.toml",),
    find=find,
    programs=_programs,
    purpose_of=_purpose_of,
    manifests=("Cargo.toml", "Cargo.lock", "rust-toolchain*", ".cargo/config*"),
    lock_files=(LockFile("Cargo.lock", "cargo update --workspace"),),
    installers=("cargo",),
    source_files=("*.rs",),
    tool_files=("build.rs",),
    test_files=("tests.rs", "*_test.rs"),
    build_output={"Cargo.toml": "target"},
    keeps_build_output=True,
    output_markers=("target/CACHEDIR.TAG",),
    home_folders=(".rustup", ".cargo/bin"),
    location_variables=("RUSTUP_HOME",),
    user_settings=tuple(UserSettings(f".cargo/{name}", "CARGO_HOME") for name in _USER_SETTINGS),
    registry_variables=r"CARGO_REGISTRIES_.*",
    package_caches=(
        PackageCache(
            "CARGO_HOME",
            "cargo",
            settings=_USER_SETTINGS,
            filled_by="cargo fetch",
        ),
    ),
    # A user's own setting would have every slot build in one place.
    job_environment=lambda place: {"CARGO_TARGET_DIR": str(place.worktree / "target")},
    launchers=lambda place: wrapper("cargo", NEW_REPORT + _LAUNCHER, place),
    select_tests=_select_tests,
    report_formats=(cargo.FORMAT,),
    missing_command_output=(r"^error: no such command: .*", r"^error: rustup could not choose .*"),
    build_failure_output=("could not compile",),
    functions=(FUNCTIONS,),
    failed_assertion_output=(r"\bassertion\b.* failed",),
    settings_files=(
        settings_file("cargo", "Cargo.toml", _cargo_targets, "test targets"),
        settings_file(
            "cargo", ".cargo/config*", lines_with(r"runner|rustc|rustdoc|rustflags|alias|env\b")
        ),
        settings_file("clippy", "Cargo.toml", keys("lints", "workspace.lints"), "lints"),
        settings_file("clippy", "*clippy.toml"),
    ),
    shared_settings=("Cargo.toml",),
    normalizers={normalize_code: ("*.rs",)},
    inline_tests=r"#\[cfg\(test\)\]\s*mod \w+ *\{",
    suppressions=(Suppression(r"#!\[(?:cfg_attr\(.*)?(?:allow|expect)\([^\]]{0,500}"),),
    stack_frames=(
        r"stack backtrace:(?:\n +(?:\d+:|at) .*)*",
        r"note: .*`RUST_BACKTRACE=.*",
    ),
)
