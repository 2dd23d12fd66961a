"""The toolchain for Go modules and workspaces."""

import re
from collections.abc import Sequence

from colony.sensors.formats import gotest
from colony.sensors.normalize import normalize_code
from colony.sensors.project_files import Files, name_of, text
from colony.sensors.toolchains.go_functions import FUNCTIONS
from colony.sensors.toolchains.launchers import NEW_REPORT, wrapper
from colony.sensors.toolchains.members import member_folders
from colony.sensors.toolchains.settings_files import blocks, settings_file
from colony.sensors.toolchains.toolchain import (
    MOST_ARGUMENT_BYTES,
    Found,
    LockFile,
    PackageCache,
    Purpose,
    RunRequest,
    Suppression,
    Toolchain,
    UserSettings,
    per_test,
    with_options,
)

_PURPOSES = {
    Purpose.TESTS: r"go test\b(?!.* -(?:c|fuzz)\b)|(?:go tool )?gotestsum\b",
    Purpose.LINT: r"go vet\b|(?:go tool )?(?:golangci-lint run|staticcheck|revive)\b"
    r"|go(?:fmt|fumpt|imports)\b(?!.* -w\b).* -[ld]\b",
    Purpose.BUILD: r"go build\b",
    Purpose.SETUP: r"go mod download\b",
}
# Keeps the events of `go test` as a report, and prints what the command would have printed.
_LAUNCHER = r"""
[ "$1" = -C ] && [ "$3" = test ] && cd "$2" && shift 2
[ "$1" = test ] && wants_report || exec "$real" "$@"
shift
case " $* " in *" -c "*|*" -list"*) exec "$real" test "$@" ;; esac
new_report jsonl
"$real" test -json -count=1 "$@" > "$report"
code=$?
case " $* " in
    *" -json"*|*" --json"*) cat "$report" ;;
    *) sed -n 's/.*"Output":"\(.*\)\\n".*/\1/p' "$report" | sed 's/\\t/ /g' ;;
esac
exit $code
"""


def find(files: Files) -> Found:
    """Returns the set-up command and test sensor of a module or workspace."""
    if "go.mod" not in files and "go.work" not in files:
        return Found()
    # `./...` stops at the edge of a module, and a workspace has several.
    packages = "$(go list -m -f '{{.Path}}/...')" if "go.work" in files else "./..."
    tests = per_test(f'go test -json -count=1 {packages} > "$COLONY_REPORT"')
    has_tests = any(path.endswith("_test.go") for path in files.paths)
    used = re.findall(r"^\s*(?:use\s+)?\"?([\w./-]+)\"?\s*(?://.*)?$", text(files, "go.work"), re.M)
    members = member_folders(files, "go.mod", used)
    return Found("go mod download", tests if has_tests else None, members=members)


def _purpose_of(words: Sequence[str]) -> Purpose | None:
    command = " ".join([name_of(words[0]), *words[1:]]) if words else ""
    return next((each for each, start in _PURPOSES.items() if re.match(start, command)), None)


def _runner_environment(request: RunRequest) -> dict[str, str]:
    """Returns the flags that select test functions. A subtest selects its whole function."""
    pattern = "|".join(sorted({name.partition("/")[0] for name in request.names}))
    if re.fullmatch(r"\w+(\|\w+)*", pattern) and len(pattern) < MOST_ARGUMENT_BYTES:
        return {"GOFLAGS": with_options("GOFLAGS", f"-run=^({pattern})$")}
    return {}


def _programs(files: Files) -> list[str]:
    paths = files.paths if "go.mod" in files else ()
    mains = (re.fullmatch(r"(cmd/[\w-]+/)?main\.go", path) for path in paths)
    return [f"go run ./{main[1] or ''}".rstrip("/") for main in mains if main]


TOOLCHAIN = Toolchain(
    name="go",
    markers=("go.mod", "go.work"),
    find=find,
    programs=_programs,
    purpose_of=_purpose_of,
    manifests=("go.mod", "go.sum", "go.work", "go.work.sum"),
    lock_files=(LockFile("go.sum", "go mod tidy"),),
    installers=("go",),
    source_files=("*.go",),
    tool_files=("tools.go", "magefile.go"),
    test_files=("*_test.go",),
    test_support=("*.golden",),
    home_folders=("sdk", ".goenv", ".gvm/gos"),
    location_variables=("GOROOT",),
    user_settings=(
        UserSettings(".config/go/env", "GOENV"),
        UserSettings("Library/Application Support/go/env"),
    ),
    registry_variables="GOPROXY",
    package_caches=(
        PackageCache("GOPATH", "go"),
        PackageCache("GOMODCACHE", "go/pkg/mod", filled_by="go mod download"),
        PackageCache("GOCACHE", "go-build"),
    ),
    launchers=lambda place: wrapper("go", NEW_REPORT + _LAUNCHER, place) if place.is_gate else {},
    runner_environment=_runner_environment,
    report_formats=(gotest.FORMAT,),
    build_failure_output=(r"\[(?:build|setup) failed\]",),
    selects_by_name=True,
    functions=(FUNCTIONS,),
    failed_assertion_output=(r"^\s*\w+_test\.go:\d+: ",),
    missing_name_output=(r"\.go:\d+:\d+: .*\bundefined\b",),
    settings_files=(
        settings_file("go", "*_test.go", blocks(r"func TestMain \([^)]*\)"), "TestMain"),
        settings_file("golangci-lint", ".golangci.*"),
    ),
    normalizers={normalize_code: ("*.go",)},
    suppressions=(
        Suppression(r"//lint:file-ignore"),
        Suppression(r"// ?nolint.*(?=(?:\n//.*){0,50}\npackage )"),
    ),
    stack_frames=(r"goroutine \d+ \[.*\]:", r"\S.*\n\t\S+\.go:\d+(?: \+0x\w+)?"),
)
